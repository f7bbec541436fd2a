"""Requests to one origin, with its token, and what the replies mean."""

import itertools
import json
import logging
import re
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, urljoin, urlsplit

import httpx2

from opencity.errors import OpenCityError
from opencity.io.addresses import TOKEN_VARIABLE, Address, origin_of
from opencity.io.web import excerpt, open_client, seconds_to_wait, status_words
from opencity.sources.limits import Limit

TIMEOUT_SECONDS = 30
PAUSES = (0.5, 1, 2, 4, 8)
"""These are the seconds between the tries of one request, where the server names none."""
LONGEST_PAUSE = 120
SLOWEST_BYTES_A_SECOND = 2000
REPLY_BYTES = Limit(
    250_000_000, "bytes in one file at a URL", "Download the data set, and choose it on disk."
)
REDIRECTS = Limit(5, "redirects", "Check the address in a browser.")
GIVE_TOKEN = (
    f"Give a valid token: in the URL, as ?token=…, in the variable {TOKEN_VARIABLE}, or as the layer's "
    "login in QGIS."
)

_ABSENT = (404, 410)
_DENIED = (401, 403, 498, 499)
"""The last two are ArcGIS's, for a token that is invalid and for none."""
_PAGE = re.compile(
    rb"(?is)(\xef\xbb\xbf)?(\s|<\?xml.*?>|<!--.*?-->)*+<(!doctype\s+html|html|head|body|script|meta)"
)
_SERVICE_ERROR = re.compile(rb'\s*\{\s*"error"\s*:')
_SAFE_IN_URL = "%/?:@!$&'()*+,;=[]~"


class UnavailableError(OpenCityError):
    """The server is out of reach, or wants a login. A copy in the cache may stand in."""


class _RetryableError(Exception):
    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    """It is 200, 206 for a range, 304 for a file that has not changed, or 404."""
    headers: httpx2.Headers
    target: str
    """This is the path and query that answered, after any redirects."""
    content: bytes = field(default=b"")
    is_cut: bool = False
    """It says that the server ignored the range, and that the rest of its reply was not read."""


class Connection:
    """Every request goes to the origin of `address`, so its token goes nowhere else. It is thread-safe.

    A *target* is a path with any query of its own. Errors name the path alone.
    """

    def __init__(self, address: Address) -> None:
        self._origin = address.origin
        self._query = address.query
        headers = {"User-Agent": "OpenCity", "Accept-Encoding": "gzip", **address.headers}
        self._client = open_client(httpx2.URL(self._origin), headers, TIMEOUT_SECONDS)
        weakref.finalize(self, self._client.close)
        self._was_reached = False
        self._has_failed = False
        self._quiet_until = 0.0

    def get(self, target: str, headers: dict[str, str], span: range | None = None) -> Reply:
        """Fetch a file, or the bytes `span` of it. What may pass is tried again."""
        subject = self._origin + target.partition("?")[0]
        if span:
            headers = headers | {
                "Range": f"bytes={span.start}-{span.stop - 1}",
                "Accept-Encoding": "identity",
            }
        for tries in itertools.count(1):
            time.sleep(max(self._quiet_until - time.monotonic(), 0))
            try:
                reply = _judged(self._followed(target, headers, span, subject), subject)
                self._has_failed = False
                return reply
            except _RetryableError as error:
                self._pause(error, tries, subject)
        raise AssertionError

    def _pause(self, error: _RetryableError, tries: int, subject: str) -> None:
        """A pause that the server asks for holds for all threads. Once one has given up, so do the rest."""
        remedy = "Run it again later. What has been fetched is kept."
        if (error.seconds or 0) > LONGEST_PAUSE:
            cause = f"{error}, and asks for a pause of {(error.seconds or 0) / 60:,.0f} minutes"
            raise UnavailableError(subject, cause, remedy) from None
        if tries > len(PAUSES) or self._has_failed:
            self._has_failed = True
            raise UnavailableError(subject, f"{error}, again and again", remedy) from None
        if error.seconds is None:
            time.sleep(PAUSES[tries - 1])
        else:
            self._quiet_until = max(self._quiet_until, time.monotonic() + error.seconds)

    def _followed(self, target: str, headers: dict[str, str], span: range | None, subject: str) -> Reply:
        for redirects in itertools.count(1):
            reply = self._request(target, headers, span, subject)
            if reply.status not in (301, 302, 303, 307, 308):
                break
            REDIRECTS.check(redirects, subject)
            target = resolved(
                self._origin, target, reply.headers.get("location", ""), subject, "redirects to"
            )
        return reply

    def _request(self, target: str, headers: dict[str, str], span: range | None, subject: str) -> Reply:
        _thread.is_fetching = True
        try:
            with self._client.stream("GET", self._with_query(target), headers=headers) as response:
                self._was_reached = True
                content, is_cut = _body(response, span, subject)
                return Reply(response.status_code, response.headers, target, content, is_cut)
        except httpx2.InvalidURL:
            raise OpenCityError(subject, "is no valid address", "Check how it is spelt.") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            cause = f"the server cannot be reached ({excerpt(str(error))})"
            if self._was_reached:
                raise _RetryableError(cause) from None
            remedy = "Check the address, the network and the proxy."
            if "certificate" in cause.lower():
                remedy = "If you trust its issuer, add that certificate to the system's store."
            raise UnavailableError(subject, cause, remedy) from None
        except httpx2.TimeoutException:
            raise _RetryableError("the server did not answer in time") from None
        except httpx2.HTTPError as error:
            # Its words may quote the server, which may quote the token.
            raise _RetryableError(f"the connection broke ({type(error).__name__})") from None
        finally:
            _thread.is_fetching = False

    def _with_query(self, target: str) -> str:
        """Return the whole URL. The user's parameters go last, in place of any of the same name."""
        path, _, own = target.partition("?")
        given = {pair.partition("=")[0] for pair in self._query.split("&")}
        kept = [pair for pair in own.split("&") if pair.partition("=")[0] not in given]
        query = "&".join(filter(None, [*kept, self._query]))
        return self._origin + quote(
            f"{path}?{query}" if query else path, _SAFE_IN_URL, errors="surrogateescape"
        )


def resolved(origin: str, target: str, reference: str, subject: object, verb: str) -> str:
    """Return the target that `reference` leads to from `target`, or refuse one at another origin."""
    elsewhere = None
    with suppress(ValueError):
        url = urljoin(origin + target, reference.replace("\\", "/"))
        if (elsewhere := origin_of(url)) == origin:
            parts = urlsplit(url)
            return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    raise OpenCityError(
        subject,
        f"{verb} {elsewhere or 'a place outside its server'}, and only {origin} was named",
        "Nothing was sent there. If the data are there, give that address. If it is a login, give a token.",
    )


def _body(response: httpx2.Response, span: range | None, subject: str) -> tuple[bytes, bool]:
    """Return the content, and whether it was cut because it goes beyond `span`."""
    if response.status_code not in (200, 206, 304):
        return b"", False
    if not span:
        REPLY_BYTES.check(int(response.headers.get("content-length", 0)), subject)
    start = time.monotonic()
    content = bytearray()
    for piece in response.iter_bytes():
        content += piece
        if span and len(content) > len(span):
            return bytes(content[: len(span)]), True
        REPLY_BYTES.check(len(content), subject)
        if time.monotonic() - start > TIMEOUT_SECONDS + len(content) / SLOWEST_BYTES_A_SECOND:
            raise httpx2.ReadTimeout("")
    return bytes(content), False


def _judged(reply: Reply, subject: str) -> Reply:
    """Return a reply that holds the file, or says that it is unchanged or absent. Refuse any other."""
    status = _status(reply)
    if status == 200 and _PAGE.match(reply.content[:2000]):
        remedy = f"Give the address of the data, not of a viewer. If it is a login page: {GIVE_TOKEN}"
        raise UnavailableError(subject, "the server sent a web page in place of the data", remedy)
    if status in (200, 206, 304):
        return reply
    if status in _ABSENT:
        return Reply(404, reply.headers, reply.target)
    if status in _DENIED:
        need = "does not allow it" if status == 403 else "wants a login, or the token has expired"
        raise UnavailableError(subject, f"the server {need} ({status_words(status)})", GIVE_TOKEN)
    if status == 407:
        raise UnavailableError(subject, "the proxy wants a login", "Give it in the proxy's settings.")
    if status in (408, 429) or status >= 500:
        raise _RetryableError(status_words(status), seconds_to_wait(reply.headers))
    raise OpenCityError(subject, status_words(status), "Check the address in a browser.")


def _status(reply: Reply) -> int:
    """ArcGIS reports an error under 200, with its true status in the body."""
    if reply.status == 200 and _SERVICE_ERROR.match(reply.content):
        with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
            return max(int(json.loads(reply.content)["error"]["code"]), 400)
    return reply.status


_thread = threading.local()
# httpx logs each whole URL, token and all, for any program that has switched logging on.
logging.getLogger("httpx2").addFilter(lambda _: not getattr(_thread, "is_fetching", False))
