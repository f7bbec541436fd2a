"""The files behind one URL during one run: each is asked for once, and kept in the cache."""

import posixpath
import re
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

import httpx2

from opencity.errors import OpenCityError
from opencity.io.addresses import Address, retry_after
from opencity.io.web import crosses_in_clear
from opencity.sources.fingerprint import digest
from opencity.sources.remote.cache import SIZE_VARIABLE, Cache, Copy
from opencity.sources.remote.connection import Connection, Reply, UnavailableError
from opencity.sources.remote.ledger import Ledger

THREADS = 6
ABSENT = "absent"

_SECRET_NAME = re.compile(
    r"(?i).*(token|key|sig|signature|secret|password|auth|session|credential|expires|policy|jwt)(-?id|-pair-id)?"
    r"|x-(amz|goog)-.*|s[vpetr]|s(pr|ip|dd|rt|s)|sk(oid|tid|[tesv])"
)
"""These parameters grant access, and do not choose the data. The short ones are those of Azure's SAS."""


@dataclass(frozen=True)
class Known:
    """What a run has learnt of a file."""

    version: str
    """It changes with the content, and is `ABSENT` where there is no such file."""
    size: int
    path: str
    """This is where the file lies after any redirects, which its references start from."""


class Site:
    """An address that the user has named is checked against the server. One that a cloud remembers is not.

    The latter is read from the cache. What that lacks is fetched only if this user has named the address
    before, and with no secret: so a cloud from elsewhere reaches no server, and draws no token to one.
    """

    def __init__(self, address: Address, option: str) -> None:
        self.origin = address.origin
        self.path = address.path
        self.cache = Cache()
        self.warnings: list[str] = []
        self.option = option
        """It names the address again in a command that starts from a cloud."""
        self._name = digest(["named", address.origin, address.path])
        self._naming = {
            "scope": digest(_choosing(address.query)),
            "is_open": not (address.query or address.headers),
        }
        self._secrets = [value.encode() for value in _granting(address.query) if len(value) > 7]
        self._is_named = address.is_named
        if not address.is_named:
            earlier = self.cache.read(self._name)
            self._naming = earlier.notes if earlier else {"scope": "", "is_open": False}
        elif not self._naming["is_open"] and crosses_in_clear(httpx2.URL(self.origin)):
            self.warnings.append(f"{self.origin} is not https, so any token or password travels unencrypted.")
        self._connection = Connection(address) if address.is_named or self._naming["is_open"] else None
        self._checks = address.is_named
        self._known: dict[str, Known] = {}
        self._failed: dict[str, OpenCityError] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._expected: deque[str] = deque()
        self._threads = 0
        self._bytes = 0
        self._read: dict[str, tuple[str, str]] = {}
        self._ledger: Ledger | None = None
        self.folder = posixpath.dirname(self.path)
        """The ledger names files from here, so that a mirror of the data passes."""

    @staticmethod
    def of(address: Address, option: str = "--source") -> "Site":
        address.site = address.site or Site(address, option)
        return address.site

    def known(self, target: str) -> Known:
        """Return what is known of a whole file, which is fetched if need be."""
        key = self.key(target)
        if key not in self._known:
            self._fetched(target)
        self.note(target, self._known[key].version)
        return self._known[key]

    def content(self, target: str) -> bytes | None:
        """Return a whole file, or None if there is none."""
        copy = self._fetched(target)
        return None if self.known(target).version == ABSENT else copy.content

    def expect(self, target: str) -> None:
        """Fetch a file in the background. An error waits for whoever needs the file."""
        with self._lock:
            self._expected.append(target)
            if self._threads < THREADS:
                self._threads += 1
                # As daemons, they do not hold up a Cancel.
                threading.Thread(target=self._fetch_expected, daemon=True).start()

    def forget_expected(self) -> None:
        self._expected.clear()

    def key(self, target: str) -> str:
        """Return the file's name in the cache, which is the same with any token or none."""
        path, _, query = target.partition("?")
        return digest([self.origin, unquote(path), _choosing(query), self._naming["scope"]])

    def ask(self, target: str, headers: dict[str, str], span: range | None = None) -> Reply:
        """Make one request, if that is allowed."""
        if self._connection is None:
            raise OpenCityError(
                self.origin + self.path,
                "the cloud was built from this, and the cache lacks a part that is needed",
                f"Give the URL again, with any token, as {self.option}.",
            )
        return self._connection.get(target, headers, span)

    def current(self, target: str, keep: Callable[[Reply], Copy], span: range | None = None) -> Copy:
        """Return the cache's copy if the server confirms it or cannot, and else `keep` of the reply."""
        key = self.key(target) if span is None else digest([self.key(target), span])
        kept = self.cache.read(key)
        if kept and (key in self._known or not self._checks):
            return kept
        try:
            reply = self.ask(target, kept.notes["conditions"] if kept else {}, span)
        except UnavailableError as error:
            if kept is None:
                raise
            self._checks = False
            self.warnings.append(f"The copy in the cache is used, and may be out of date: {error.cause}.")
            return kept
        if self._is_named and reply.status != 404:
            self._is_named = False
            self.cache.write(self._name, b"", **self._naming)
        if reply.status == 304 and kept:
            return kept
        new = keep(reply)
        if reply.status == 404 and kept:
            return new  # A cloud that was built from the file may still need it.
        return self.cache.write(key, new.content, conditions=_conditions(reply), **new.notes)

    def note(self, target: str, version: str) -> None:
        """Record that a file has been read, and refuse it if the cloud was built from another version."""
        path, _, query = target.partition("?")
        name = "" if path == self.path else unquote(posixpath.relpath(path, self.folder))
        key = digest([self.option, name, _choosing(query)])
        if self._read.get(key, ("",))[0] != version:
            found = version, self.origin + path
            if self._ledger:
                self._ledger.hold({key: found})
            self._read[key] = found

    def hold_to(self, ledger: Ledger) -> None:
        """Hold all that has been read, and all that will be, to `ledger`."""
        ledger.hold(dict(self._read))
        self._ledger = ledger

    def version(self) -> str:
        """Return a digest of all that has been read so far."""
        return digest(sorted((key, version) for key, (version, _) in self._read.items()))

    def _fetched(self, target: str, in_background: bool = False) -> Copy:
        key = self.key(target)
        with self._lock:
            fetching = self._locks[key]
        with fetching:
            if key in self._failed and not in_background:
                raise self._failed.pop(key)
            if key in self._known and self._known[key].version == ABSENT:
                return Copy(b"", {}, "")
            try:
                copy = self.current(target, self._whole)
                self._count(key, len(copy.content))
            except OpenCityError as error:
                self.forget_expected()
                if in_background:
                    self._failed[key] = error
                raise
            self._known[key] = Known(copy.notes["version"], len(copy.content), copy.notes["path"])
            return copy

    def _whole(self, reply: Reply) -> Copy:
        """A server may write the token into a file's references, which is no change of the data."""
        content = reply.content
        for secret in self._secrets:
            content = content.replace(secret, b"")
        version = ABSENT if reply.status == 404 else digest([content])
        return Copy(reply.content, {"version": version, "path": reply.target.partition("?")[0]}, "")

    def _count(self, key: str, size: int) -> None:
        """A mesh's tiles are read several times, so all that a run needs must fit into the cache."""
        with self._lock:
            self._bytes += 0 if key in self._known else size
        if self._bytes > self.cache.most_bytes:
            raise OpenCityError(
                self.origin + self.path,
                f"this area of it needs more than the cache's {self.cache.most_bytes / 1e9:g} GB",
                f"Choose a smaller area with --extent, or set {SIZE_VARIABLE} to more gigabytes.",
            )

    def _fetch_expected(self) -> None:
        while True:
            with self._lock:
                try:
                    target = self._expected.popleft()
                except IndexError:
                    self._threads -= 1
                    return
            if self.key(target) not in self._known:
                with suppress(OpenCityError):
                    self._fetched(target, in_background=True)


def _choosing(query: str) -> list[str]:
    """Return the parameters that may choose the data."""
    return sorted(
        pair for pair in query.split("&") if pair and not _SECRET_NAME.fullmatch(pair.partition("=")[0])
    )


def _granting(query: str) -> list[str]:
    """Return the values of the parameters that grant access."""
    pairs = (pair.partition("=") for pair in query.split("&"))
    return [value for name, _, value in pairs if _SECRET_NAME.fullmatch(name)]


def _conditions(reply: Reply) -> dict[str, str]:
    """Return the headers that ask whether this file has changed.

    A time counts only in seconds, so it does not tell a file that was written in the second of the reply.
    """
    if reply.status == 404:
        return {}
    if (tag := reply.headers.get("etag", "")) and tag.isascii():
        return {"If-None-Match": tag}
    changed = reply.headers.get("last-modified", "")
    is_settled = retry_after(changed) is not None and changed != reply.headers.get("date")
    return {"If-Modified-Since": changed} if is_settled and changed.isascii() else {}
