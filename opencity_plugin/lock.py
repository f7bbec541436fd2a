"""Keeping a second run out of a folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.PyQt.QtCore import QLockFile


@contextmanager
def locked(path: Path, refusal: Exception) -> Iterator[None]:
    """Hold the lock file `path` within the block, or raise `refusal` if that cannot be had at once."""
    lock = QLockFile(str(path))
    lock.setStaleLockTime(0)  # It is stale once its process has ended, and not before.
    if not lock.tryLock(0):
        raise refusal
    try:
        yield
    finally:
        lock.unlock()
