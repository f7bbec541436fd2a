"""URLs as a user names them, with their secrets kept apart, and the rules that hold for any web source.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import base64
import json
import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from ..errors import OpenCityError

TOKEN_VARIABLE = "OPENCITY_SOURCE_TOKEN"  # nosec B105
LOGIN_VARIABLE = "OPENCITY_LOGIN"

_URL = re.compile(r"\s*(/vsicurl/)?(https?:[/\\]|(?!file:)[a-z][a-z0-9+.-]+://)", re.IGNORECASE)
_PORTS = {"http": 80, "https": 443}
_GOOGLE_HOST = re.compile(
    r"(.+\.)?(google\.(com?\.)?[a-z]{2,3}|(tile|maps|khms?\d*|mts?\d*)\.googleapis\.com)"
)
_GOOGLE_PATH = re.compile(r"/v1/(3dtiles/(root\.json|datasets/)|2dtiles/\d)")
_GOOGLE_ION_ASSET = "2275207"
_HEADER_NAME = re.compile(r"[\w-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")


class Address(str):
    """A URL. As text it has no query and no user part, so it may be shown and stored anywhere.

    Only `of` makes one that the user has named. Plain text, such as a URL in a cloud's manifest, is no
    permission to contact a server.
    """

    query = ""
    """It is sent with every request to the origin, and may hold a token."""
    headers: dict[str, str]
    is_named = False
    site: Any = None
    """A run keeps here its connection and what it has fetched, so that it asks for no file twice."""

    @staticmethod
    def of(name: str | os.PathLike[str]) -> Address:
        """Take a URL that the user has named, with any login that the environment holds for its origin."""
        if isinstance(name, Address):
            return name
        text = re.sub(r"(?i)^(?:/vsicurl/)?(https?):[/\\]+", r"\1://", os.fspath(name).strip())
        text = text if isinstance(name, str) else text.replace("\\", "/")  # A Path has mangled it.
        address = Address.remembered(text)
        parts = urlsplit(text)
        query, address.headers = _login(address.origin)
        address.query = "&".join(filter(None, (parts.query, query)))
        if parts.username:
            pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            address.headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        address.is_named = True
        return address

    @staticmethod
    def remembered(text: str) -> Address:
        """Take a URL that a file has named. An `Address` stays as it is."""
        if isinstance(text, Address):
            return text
        origin = origin_of(text)
        if origin is None:
            # It is not quoted, since a mistyped password may be anywhere in it.
            raise OpenCityError(
                "The URL",
                "this is no http:// or https:// address",
                "Copy the address anew. In a password, write / as %2F, ? as %3F and # as %23.",
            )
        address = Address(origin + (urlsplit(text).path or "/"))
        address.headers = {}
        refuse_google(address)
        return address

    @property
    def origin(self) -> str:
        """Return the scheme, host and port."""
        return "/".join(self.split("/")[:3])

    @property
    def path(self) -> str:
        return self[len(self.origin) :]

    def _add_token(self) -> None:
        """Add the token of `TOKEN_VARIABLE`, in the way that this kind of service expects it."""
        token = os.environ.get(TOKEN_VARIABLE, "").strip().strip("\"'").removeprefix("Bearer ")
        if not re.fullmatch(r"[!-~]*", token):
            cause = "it holds spaces or characters that no token has"
            raise OpenCityError(TOKEN_VARIABLE, cause, "Copy the token anew.")
        if token and not is_scene_service(self):
            self.headers.setdefault("Authorization", f"Bearer {token}")
        elif token and not re.search(r"(^|&)token=", self.query):
            self.query = "&".join(filter(None, (self.query, f"token={quote(token, safe='')}")))

    def __str__(self) -> str:
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A copy, such as the one that goes to a cluster, is plain text with no secrets."""
        return str, (self.origin + self.path,)


def named_addresses(names: list[Any]) -> list[Any]:
    """Return the names of a run's source and rasters, with each URL as one that the user has named.

    The token of `TOKEN_VARIABLE` is for the origin of the first of those alone.
    """
    converted = [Address.of(name) if is_url(name) else name for name in names]
    addresses = [name for name in converted if isinstance(name, Address)]
    for address in addresses:
        if address.origin == addresses[0].origin:
            address._add_token()
    return converted


def is_url(name: object) -> bool:
    """Return whether a name is a URL of any scheme but `file:`, and not a path."""
    return isinstance(name, (str, os.PathLike)) and bool(_URL.match(os.fspath(name)))


def is_scene_service(url: str) -> bool:
    """Return whether a URL has the form of an I3S service's."""
    return "sceneserver" in url.lower().split("/")


def origin_of(url: str) -> str | None:
    """Return scheme, host and port in one spelling, or None for anything but a sound HTTP address."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme in _PORTS and re.fullmatch(r"[\w.:-]+", host):
            port = "" if parts.port in (None, _PORTS[parts.scheme]) else f":{parts.port}"
            return f"{parts.scheme}://[{host}]{port}" if ":" in host else f"{parts.scheme}://{host}{port}"
    return None


def refuse_google(url: str) -> None:
    """Refuse Google's tiles by their name: at Google, through Cesium ion, or behind a proxy."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    path = unquote(parts.path)
    through_ion = host.endswith(".cesium.com") and _GOOGLE_ION_ASSET in path.split("/")
    if _GOOGLE_HOST.fullmatch(host) or _GOOGLE_PATH.search(path) or through_ion:
        raise OpenCityError(
            host,
            "Google's terms forbid image analysis and offline use of its tiles, so they are not read",
            "Use imagery or a mesh whose terms allow analysis, such as your city's own.",
        )


def retry_after(header: str) -> float | None:
    """Return the seconds to wait. `Retry-After` holds seconds or a date (RFC 9110, 10.2.3)."""
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    with suppress(TypeError, ValueError, OverflowError):
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    return None


def _login(origin: str) -> tuple[str, dict[str, str]]:
    """Return the query and the headers that `LOGIN_VARIABLE` holds for `origin`."""
    with suppress(ValueError, TypeError, AttributeError):
        logins = json.loads(os.environ.get(LOGIN_VARIABLE) or "{}")
        login: Any = next((login for url, login in logins.items() if origin_of(url) == origin), {})
        headers = {name.title(): value.strip() for name, value in login.get("headers", {}).items()}
        if all(_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(headers[name]) for name in headers):
            return login.get("query", "").lstrip("?"), headers
    raise OpenCityError(
        LOGIN_VARIABLE,
        "it is not JSON with a login for each server, in plain ASCII",
        'Write it as {"https://server": {"query": "token=…", "headers": {"Name": "value"}}}, or unset it.',
    )
