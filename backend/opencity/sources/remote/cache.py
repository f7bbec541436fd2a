"""What has been fetched, kept on disk up to a size. What has not been used for the longest goes first."""

import json
import math
import os
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opencity.errors import OpenCityError
from opencity.resources import cache_folder
from opencity.sources.fingerprint import digest

SIZE_VARIABLE = "OPENCITY_WEB_CACHE_GB"
USUAL_GIGABYTES = 10
_KEPT_SHARE = 0.9
"""A full cache is cut to this share of its size, so that it is not listed again for every new file."""
_OWN_FILES = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 32 + "*"


@dataclass(frozen=True)
class Copy:
    content: bytes = field(repr=False)
    notes: dict[str, Any]
    digest: str


class Cache:
    """Names are digests, and hold no part of a URL. Several threads and processes may share it."""

    def __init__(self) -> None:
        self.folder = cache_folder("web")
        self.most_bytes = _most_bytes()
        self._bytes: int | None = None
        self._lock = threading.Lock()

    def read(self, key: str) -> Copy | None:
        """Return the copy, unless it is absent or damaged."""
        path = self._path(key)
        with suppress(OSError, ValueError, TypeError):
            head, _, content = path.read_bytes().partition(b"\n")
            stated, notes = json.loads(head)
            if stated == digest([content]):
                with suppress(OSError):
                    os.utime(path)
                return Copy(content, notes, stated)
        return None

    def write(self, key: str, content: bytes, **notes: Any) -> Copy:
        """A copy that a crash cuts off fails its digest, so nothing waits for the disk."""
        copy = Copy(content, notes, digest([content]))
        path = self._path(key)
        stored = b"%b\n%b" % (json.dumps([copy.digest, notes]).encode(), content)
        scratch = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            self._make_room(len(stored))
            scratch.write_bytes(stored)
            with suppress(PermissionError):  # On Windows another process may be reading its own copy.
                scratch.replace(path)
        except OSError as error:
            raise OpenCityError(
                self.folder,
                f"cannot be written ({error.strerror or error})",
                "Free some space, or set OPENCITY_CACHE to another folder.",
            ) from error
        finally:
            with suppress(OSError):
                scratch.unlink()
        return copy

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _make_room(self, size: int) -> None:
        with self._lock:
            if self._bytes is None or self._bytes + size > self.most_bytes:
                self._bytes = self._trimmed(size)
            self._bytes += size

    def _trimmed(self, needed: int) -> int:
        """Delete the oldest copies if `needed` bytes do not fit, and return the bytes that are left."""
        files = []
        for path in self.folder.glob(_OWN_FILES):
            with suppress(OSError):
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
        total = sum(size for _, size, _ in files)
        if total + needed <= self.most_bytes:
            return total
        for _, size, path in sorted(files):
            if total + needed <= self.most_bytes * _KEPT_SHARE:
                break
            with suppress(OSError):
                path.unlink()
                total -= size
        return total


def _most_bytes() -> float:
    text = os.environ.get(SIZE_VARIABLE) or str(USUAL_GIGABYTES)
    with suppress(ValueError):
        if 0 < (gigabytes := float(text.replace(",", "."))) < math.inf:
            return gigabytes * 1e9
    raise OpenCityError(SIZE_VARIABLE, f"{text!r} is not a size", "Give a number of gigabytes, such as 20.")
