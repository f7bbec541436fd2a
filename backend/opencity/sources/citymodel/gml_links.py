"""The `gml:id`s of a file, and the xlinks and appearances that refer to them from before or after."""

from array import array

import numpy as np

from opencity.sources import limits
from opencity.sources.citymodel.city import firsts, positions, spans, table
from opencity.sources.files import Entry

_STRIDE = 0x2545F4914F6CDD1D
"""A large odd number, which makes one key of an id's hash and its member."""


class Names:
    """Ids as hashes of 64 bits, since a large file has millions.

    Files that were joined repeat their ids, so one in the same member of the model goes first.
    """

    def __init__(self) -> None:
        self._rows = array("q")

    def add(self, name: str, member: int, start: int, end: int) -> None:
        self._rows.extend((hash(name), member, start, end))

    def find(self, keys: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and end of what each key names. Both are -1 where it names nothing."""
        known, homes, starts, ends = table(self._rows, 4).T
        rows = positions(known + homes * _STRIDE, keys + members * _STRIDE)
        rows[rows < 0] = positions(known, keys[rows < 0])
        return np.append(starts, -1)[rows], np.append(ends, -1)[rows]


def key_of(reference: str) -> int:
    """Return the key of the id that a reference names. One into another file names none."""
    return hash(reference.strip().removeprefix("#"))


class Surfaces:
    """Polygons and the links to surfaces, in the order of the file. Any geometry is a span of them."""

    def __init__(self, file: Entry) -> None:
        self._file = file
        self.entries = array("q")
        """An entry is a polygon's number, or else the complement of a link's."""
        self.names = Names()
        self._links = array("q")

    def add_link(self, reference: str, member: int) -> None:
        self.entries.append(~(len(self._links) // 2))
        self._links.extend((key_of(reference), member))

    def broken_links(self) -> int:
        return int(np.count_nonzero(self.names.find(*table(self._links, 2).T)[0] < 0))

    def polygons(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs of a span's number and a polygon in it, with links followed."""
        entries = table(self.entries)
        link_starts, link_ends = self.names.find(*table(self._links, 2).T)
        owners = np.arange(len(starts))
        found = [np.empty((2, 0), np.int64)]
        count = 0
        while len(owners):
            limits.DEPTH.check(len(found), self._file)
            count += int((ends - starts).sum())
            limits.TRIANGLES.check(count, self._file)
            rows, within = spans(starts, ends)
            pairs = np.array([owners[within], entries[rows]])
            found.append(pairs[:, pairs[1] >= 0])
            pairs = pairs[:, pairs[1] < 0]
            owners = pairs[0]
            starts = link_starts[~pairs[1]]
            ends = link_ends[~pairs[1]]
            distinct = firsts([owners, starts, ends])
            owners, starts, ends = (column[distinct] for column in (owners, starts, ends))
        owners, polygons = np.concatenate(found, axis=1)
        return owners, polygons
