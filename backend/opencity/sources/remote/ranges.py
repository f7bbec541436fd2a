"""A large file at a URL, such as a Cloud Optimized GeoTIFF, of which only the blocks in use are fetched."""

import io
import re
import threading
from collections import defaultdict
from contextlib import ExitStack
from itertools import groupby
from typing import Any

from opencity.errors import OpenCityError
from opencity.sources.fingerprint import digest
from opencity.sources.remote.cache import Copy
from opencity.sources.remote.connection import Reply
from opencity.sources.remote.site import ABSENT, Site

BLOCK_BYTES = 1 << 16
BLOCKS_A_REQUEST = 256


class RangedFile:
    """Its first block is fetched at once, and says which version the server holds. It is thread-safe."""

    def __init__(self, site: Site, target: str) -> None:
        self._site = site
        self._subject = site.origin + target
        self._target = target
        first = site.current(target, _first_block, range(BLOCK_BYTES))
        self.head = first.content
        self.size: int | None = first.notes["size"]
        """It is None if the server sends no ranges."""
        self._state: str = first.notes["state"]
        self.version = ABSENT if self._state == ABSENT else digest([self._state, first.digest])
        self._lock = threading.Lock()
        self._locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def read(self, start: int, stop: int) -> bytes:
        stop = min(stop, self.size or 0)
        if stop <= start:
            return b""
        numbers = range(start // BLOCK_BYTES, (stop - 1) // BLOCK_BYTES + 1)
        with self._lock:
            locks = [self._locks[number] for number in numbers if number]
        with ExitStack() as held:
            for lock in locks:  # Always in rising order, so that two threads never wait for each other.
                held.enter_context(lock)
            blocks = {number: self._kept(number) for number in numbers}
            absent = {number for number, block in blocks.items() if block is None}
            for is_lacking, run in groupby(numbers, absent.__contains__):
                lacking = list(run) if is_lacking else []
                for first in range(0, len(lacking), BLOCKS_A_REQUEST):
                    blocks |= self._fetched(lacking[first : first + BLOCKS_A_REQUEST])
        offset = numbers[0] * BLOCK_BYTES
        return b"".join(block or b"" for block in blocks.values())[start - offset : stop - offset]

    def _key(self, number: int) -> str:
        return digest([self._site.key(self._target), self.version, number])

    def _kept(self, number: int) -> bytes | None:
        if number == 0:
            return self.head
        copy = self._site.cache.read(self._key(number))
        return copy.content if copy else None

    def _fetched(self, numbers: list[int]) -> dict[int, bytes]:
        span = range(numbers[0] * BLOCK_BYTES, min((numbers[-1] + 1) * BLOCK_BYTES, self.size or 0))
        reply = self._site.ask(self._target, {}, span)
        if reply.status == 200:
            raise no_ranges(self._subject)
        if _state(reply) != self._state:
            remedy = "Run it again. A cloud that was built from the earlier file needs --overwrite."
            raise OpenCityError(self._subject, "has changed on the server", remedy)
        if _stated_range(reply)[0] != span.start or len(reply.content) != len(span) or reply.is_cut:
            cause = "the server sent other bytes than were asked for"
            raise OpenCityError(self._subject, cause, "Download the file, and choose it on disk.")
        blocks = {}
        for index, number in enumerate(numbers):
            blocks[number] = reply.content[index * BLOCK_BYTES : (index + 1) * BLOCK_BYTES]
            self._site.cache.write(self._key(number), blocks[number])
        return blocks


class RangeStream(io.RawIOBase):
    """A `RangedFile` as a file object."""

    def __init__(self, file: RangedFile) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size or 0)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(self._position, self._position + len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def no_ranges(subject: object) -> OpenCityError:
    return OpenCityError(
        subject,
        "its server sends only whole files (it has no support for HTTP ranges)",
        "Download the file and choose it on disk, or ask for a server that sends ranges.",
    )


def _first_block(reply: Reply) -> Copy:
    """A file that fits into one block needs no ranges."""
    start, size = _stated_range(reply)
    if reply.status == 200 and not reply.is_cut:
        size = len(reply.content)
    elif start != 0 or len(reply.content) != min(size or 0, BLOCK_BYTES):
        size = None
    return Copy(reply.content, {"size": size, "state": _state(reply)}, "")


def _stated_range(reply: Reply) -> tuple[int | None, int | None]:
    """Return the first byte of the reply, and the size of the whole file."""
    stated = re.fullmatch(r"bytes (\d{1,18})-\d+/(\d{1,18})", reply.headers.get("content-range", ""))
    return (int(stated[1]), int(stated[2])) if stated and reply.status == 206 else (None, None)


def _state(reply: Reply) -> str:
    """Return what the server says of the file's version."""
    if reply.status == 404:
        return ABSENT
    tag = reply.headers.get("etag", "").removeprefix("W/") or reply.headers.get("last-modified")
    return digest([_stated_range(reply)[1], tag])
