"""Short names for content, which change when it does, and not when it is moved or copied."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from opencity.sources import limits
from opencity.sources.files import Entry

BUDGET_BYTES = 128_000_000
BLOCK_BYTES = 4096


def digest(items: Iterable[object]) -> str:
    """Return a digest of bytes, and of values that print the same in every run."""
    summary = hashlib.sha256()
    for item in items:
        summary.update(item if isinstance(item, bytes | memoryview) else ascii(item).encode())
    return summary.hexdigest()[:32]


def files_digest(files: Sequence[Entry]) -> str:
    """Return a digest of every byte, up to a budget.

    A larger city is judged by file sizes and evenly spread samples.
    """
    share = min(BUDGET_BYTES / max(sum(file.size for file in files), 1), 1)
    return digest(item for file in files for item in _samples(file, share))


def _samples(file: Entry, share: float) -> Iterator[object]:
    if file.data is None and file.version:
        yield file.version
        return
    yield file.size
    if file.archive and file.data is None:
        yield file.archive.members[file.path].CRC
        return
    with limits.reading(file), file.open() as stream:
        if share == 1:
            yield stream.read()
            return
        # Few and long, since a seek costs as much as many kilobytes, most of all on a network drive.
        length = max(int(file.size * share / 8), BLOCK_BYTES)
        count = int(np.clip(file.size * share / length, 2, 8))
        for start in np.linspace(0, max(file.size - length, 0), count).astype(int).tolist():
            stream.seek(start)
            yield stream.read(length)
