"""The mean embedding of the cloud's points in each shape or cell, gathered chunk by chunk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import shapely
from scipy import sparse

from opencity.cloud.chunk import Chunk
from opencity.cloud.manifest import ChunkEntry
from opencity.cloud.margins import with_margin
from opencity.cloud.reader import Chunks, StoredCloud, meeting
from opencity.geometry import Box, Grid
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map

T = TypeVar("T")

WALL_MARGIN = 1.0
"""This is a margin in metres round a polygon. A facade stands on its footprint's edge, and a mesh is never
exactly there.
"""
_HAIR = 1e-4
"""This keeps a shape's reach off the lattice of points, where the rounding of a reprojection would decide."""
ROWS_AT_ONCE = 20_000
_PEAK_POINTS = 16
"""The mean of so many stands for a shape. A few points alone are noise, where few views see them."""
_PAIRS_AT_ONCE = 4_000_000


class Pooled(NamedTuple):
    rows: np.ndarray
    embeddings: np.ndarray
    points: np.ndarray
    """It says how many points each embedding is the mean of; at least one."""


@dataclass(frozen=True)
class Pooling:
    """Which points stand for a shape, and which of their levels."""

    levels: Sequence[int]
    radius: float
    """This many metres round a point or a line belong to it."""
    surfaces: str = "all"
    """A polygon on the top surfaces has only the points inside it, as a raster's cells do."""

    def embeddings(self, cloud: StoredCloud, shapes: np.ndarray, reporter: Reporter) -> np.ndarray:
        """Return the mean embedding (shapes, dimensions) of each shape, which is NaN where it has no
        points.
        """
        embeddings = np.full((len(shapes), cloud.dimensions), np.nan, np.float32)
        for found in self.pool(cloud, shapes, reporter):
            embeddings[found.rows] = found.embeddings
        return embeddings

    def peaks(
        self,
        cloud: StoredCloud,
        shapes: np.ndarray,
        values: Callable[[Chunk], np.ndarray],
        reporter: Reporter,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of each shape's few highest point `values`, and the position of the highest."""
        best = np.full((len(shapes), _PEAK_POINTS, 3), np.nan)
        for rows, members, (found, xy) in self._with(
            cloud, shapes, lambda chunk: (values(chunk), chunk.positions[:, :2]), reporter
        ):
            for row, points in zip(rows, np.split(members.indices, members.indptr[1:-1]), strict=True):
                highest = points[np.argsort(-found[points], kind="stable")[:_PEAK_POINTS]]
                both = np.vstack([best[row], np.column_stack([found[highest], xy[highest]])])
                best[row] = both[np.argsort(-both[:, 0], kind="stable")[:_PEAK_POINTS]]
        return np.ma.masked_invalid(best[..., 0]).mean(axis=1).filled(np.nan), best[:, 0, 1:]

    def sums(
        self,
        cloud: StoredCloud,
        shapes: np.ndarray,
        values: Callable[[Chunk], np.ndarray],
        count: int,
        reporter: Reporter,
    ) -> np.ndarray:
        """Return each shape's sums (shapes, count) of its points' `values`."""
        sums = np.zeros((len(shapes), count))
        for rows, members, found in self._with(cloud, shapes, values, reporter):
            sums[rows] += members @ np.nan_to_num(found)
        return sums

    def _with(
        self, cloud: StoredCloud, shapes: np.ndarray, function: Callable[[Chunk], T], reporter: Reporter
    ) -> Iterator[tuple[np.ndarray, sparse.csr_array, T]]:
        """Yield the batches of `members` in each chunk that the shapes reach, with `function` of that
        chunk.
        """
        reach, bounds = self._reach(shapes)
        entries = [entry for entry, _ in _reached(cloud, bounds)]

        def of_chunk(chunk: Chunk) -> list[tuple[np.ndarray, sparse.csr_array, T]]:
            chunk = chunk.narrowed(self.surfaces)
            batches = list(self._members(chunk, shapes, reach, bounds))
            return [
                (*batch, result) for result in ([function(chunk)] if batches else []) for batch in batches
            ]

        for batches in bounded_thread_map(of_chunk, reporter.track(Chunks(cloud, entries), "Scoring")):
            yield from batches

    def by_cell(
        self, chunk: Chunk, grid: Grid, function: Callable[[np.ndarray], np.ndarray], count: int
    ) -> np.ndarray:
        """Return for each point the `count` values that `function` gives for the mean embedding of its
        cell.
        """
        used = np.flatnonzero(self.usable(chunk))
        rows, columns = grid.cells(chunk.positions[used])
        _, cell, counts = np.unique(rows * grid.width + columns, return_inverse=True, return_counts=True)
        weights = sparse.csr_array((1 / counts[cell], (cell, used)), (len(counts), len(chunk)))
        values = np.full((len(chunk), count), np.nan, np.float32)
        if len(used):
            batches = (weights[first : first + ROWS_AT_ONCE] for first in range(0, len(counts), ROWS_AT_ONCE))
            values[used] = np.concatenate([function(chunk.pooled(batch, self.levels)) for batch in batches])[
                cell
            ]
        return values

    def pool(self, cloud: StoredCloud, shapes: np.ndarray, reporter: Reporter) -> Iterator[Pooled]:
        """Yield every shape that has points, once. `shapes` are in the cloud's frame, and may be None.

        Only the chunks that they reach are read. A shape that spans several is kept until its last one.
        """
        reach, bounds = self._reach(shapes)
        unfinished: dict[int, np.ndarray] = {}
        last = np.full(len(shapes), np.inf)
        entries: list[ChunkEntry] = []
        for entry, rows in _reached(cloud, bounds):
            last[rows] = len(entries)
            entries.append(entry)
        chunks = reporter.track(Chunks(cloud, entries), "Reading embeddings")
        summed = bounded_thread_map(lambda chunk: list(self._sums(chunk, shapes, reach, bounds)), chunks)
        for number, batches in enumerate(summed):
            for rows, sums, whole in batches:
                for row, part in zip(rows[~whole].tolist(), sums[~whole], strict=True):
                    unfinished[row] = unfinished.get(row, 0) + part
                yield from _means(rows[whole], sums[whole])
            yield from _finish(unfinished, [row for row in unfinished if last[row] == number])

    def members(self, shapes: np.ndarray, chunk: Chunk) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
        """Yield batches of rows of `shapes`, with a (rows, points) matrix of ones."""
        return self._members(chunk, shapes, *self._reach(shapes))

    def usable(self, chunk: Chunk) -> np.ndarray:
        """Return (n,) bool: the points that may stand for a shape."""
        return chunk.has_embedding(self.levels) & chunk.on(self.surfaces)

    def _reach(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the metres round each shape, and its bounds with them."""
        margin = 0 if self.surfaces == "top" else WALL_MARGIN + _HAIR
        reach = np.where(shapely.get_dimensions(shapes) == 2, margin, self.radius + _HAIR)
        return reach, shapely.bounds(shapes) + reach[:, None] * [-1, -1, 1, 1]

    def _sums(
        self, chunk: Chunk, shapes: np.ndarray, reach: np.ndarray, bounds: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield batches of rows, their sums with the number of points last, and which lie in this chunk
        alone.
        """
        chunk = chunk.narrowed(self.surfaces)
        low = (chunk.box.west, chunk.box.south)
        high = (chunk.box.east, chunk.box.north)
        for rows, weights in self._members(chunk, shapes, reach, bounds):
            sums = np.column_stack([chunk.pooled(weights, self.levels), weights.sum(axis=1)])
            yield rows, sums, np.logical_and.reduce((bounds[rows, :2] > low) & (bounds[rows, 2:] < high), 1)

    def _members(
        self, chunk: Chunk, shapes: np.ndarray, reach: np.ndarray, bounds: np.ndarray
    ) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
        rows = meeting(bounds, chunk.box)
        if len(rows) == 0:
            return
        usable = np.flatnonzero(self.usable(chunk))
        usable = usable[np.argsort(chunk.positions[:, 0][usable])]
        x, y = chunk.positions.T[:2].take(usable, axis=1)
        found: dict[int, np.ndarray] = {}
        pairs = 0
        for row, shape, metres in zip(rows.tolist(), shapes[rows], reach[rows].tolist(), strict=True):
            # Even a margin of 0 gives a copy, which this thread may prepare while another reads the shape.
            if len(inside := _inside(with_margin(shape, metres, chunk.box), x, y)):
                found[row] = usable[inside]
                pairs = pairs + len(inside)
            if found and (row == rows[-1] or pairs > _PAIRS_AT_ONCE or len(found) == ROWS_AT_ONCE):
                starts = np.cumsum([0, *map(len, found.values())])
                ones = np.ones(pairs, np.float32), np.concatenate(list(found.values())), starts
                yield np.array(list(found)), sparse.csr_array(ones, (len(found), len(chunk)))
                found = {}
                pairs = 0


def _reached(cloud: StoredCloud, bounds: np.ndarray) -> Iterator[tuple[ChunkEntry, np.ndarray]]:
    """Yield each chunk that any of `bounds` reach into, with their rows."""
    whole = Box(
        *np.fmin.reduce(bounds[:, :2], initial=np.inf), *np.fmax.reduce(bounds[:, 2:], initial=-np.inf)
    )
    for entry in cloud.manifest.chunks:
        if whole.overlaps(entry.box) and len(rows := meeting(bounds, entry.box)):
            yield entry, rows


def _finish(unfinished: dict[int, np.ndarray], rows: list[int]) -> Iterator[Pooled]:
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = rows[start : start + ROWS_AT_ONCE]
        yield from _means(np.array(batch), np.array([unfinished.pop(row) for row in batch]))


def _inside(area: shapely.Geometry, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the places in the sorted `x` of the points that `area` holds."""
    west, south, east, north = area.bounds
    first, last = np.searchsorted(x, (west, east))
    boxed = first + np.flatnonzero((y[first:last] >= south) & (y[first:last] <= north))
    shapely.prepare(area)
    return boxed[shapely.intersects_xy(area, x[boxed], y[boxed])]


def _means(rows: np.ndarray, sums: np.ndarray) -> Iterator[Pooled]:
    """The last column of `sums` counts the points."""
    if len(rows):
        yield Pooled(rows, sums[:, :-1] / sums[:, -1:], sums[:, -1].astype(int))
