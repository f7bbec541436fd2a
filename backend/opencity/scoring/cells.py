"""From values at a cloud's points to their means by cell, with small gaps interpolated."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Self

import numpy as np
from rasterio.windows import Window, union

from opencity.cloud.chunk import Chunk
from opencity.cloud.manifest import ChunkEntry
from opencity.cloud.memory import Memory
from opencity.cloud.reader import Chunks, StoredCloud, cloud_dependencies
from opencity.geometry import Box, Grid
from opencity.io.raster import BLOCK, CLASSES_TAG, Raster
from opencity.io.spool import Spool, Spooled
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map

PointValues = Callable[[Chunk], np.ndarray]
"""It returns a chunk's values (points,) or (points, k), NaN where there is none. Threads call it at once."""

_RUNS_AHEAD = 3
_SHARED_BYTES = 100e6
"""This holds the products of the views along a row of chunks, where the town is 7 km wide."""


@dataclass(frozen=True)
class _Sums:
    """A chunk's sums (rows, layers, columns), and the range of its means."""

    window: Window
    cells: np.ndarray | Spooled
    lowest: float
    highest: float


class CellMeans:
    """The means of `values` by cell, over the points on `surfaces`.

    A chunk is scored once, when a window first needs it. Its sums wait in memory, and once that is full in a
    temporary file.
    """

    def __init__(
        self, cloud: StoredCloud, values: PointValues, count: int, cell_size: float, surfaces: str
    ) -> None:
        self.cloud = cloud
        self.grid = Grid.snapped(cloud.frame, cloud.box, cell_size)
        self.surfaces = surfaces
        self.lowest = math.inf
        self.highest = -math.inf
        """Once all is computed, no cell's first value lies outside these two."""
        self._values = values
        self._layers = count + 2
        self._gap = 0 if surfaces == "facades" else math.floor(cloud.manifest.gap_metres / cell_size + 1e-9)
        self.margin = 2 * self._gap + 3
        """A cell's value depends on the points within so many cells."""
        self._stored: dict[str, _Sums | None] = {}
        self._lock = threading.Lock()
        self._whole = Window(0, 0, self.grid.width, self.grid.height)
        self._spool = Spool()

    def raster(
        self,
        bands: Sequence[str],
        read: Callable[[Window, Sequence[int]], Sequence[np.ndarray]],
        tags: Mapping[str, str],
        style: Callable[[], str],
        reporter: Reporter,
        is_thread_safe: bool = False,
    ) -> Raster:
        """Return a raster whose bands `read` makes of these means. `tags` must hold a `TITLE`."""
        return Raster(
            grid=self.grid,
            bands=tuple(bands),
            read_window=read,
            tags=self.cloud.tags(self.surfaces) | dict(tags),
            name=tags["TITLE"],
            style=style,
            compute=self.compute,
            depends_on=partial(cloud_dependencies, self.cloud.path),
            reporter=reporter,
            resampling="nearest" if CLASSES_TAG in tags else "average",
            is_thread_safe=is_thread_safe,
        )

    def compute(self, reporter: Reporter) -> list[Window]:
        """Score every chunk, and return the blocks that may hold data."""
        self._score(self.cloud.manifest.chunks, reporter)
        if not (near := self.blocks(BLOCK)):
            raise self.cloud.no_values(self.surfaces)
        return [self.block(*place, BLOCK) for place in sorted(near)]

    def score(self, windows: Sequence[Window], reporter: Reporter) -> None:
        """Score the chunks that `windows` depend on ahead of reading them, to report progress."""
        windows = [self.clipped(window, self.margin) for window in windows]
        names = {entry.name for window in windows for entry in self._entries(window)}
        whole = Window(*map(int, union(*windows).flatten()))
        self._score([entry for entry in self._entries(whole) if entry.name in names], reporter)

    def unscored(self, area: Box) -> list[ChunkEntry]:
        """Return the chunks in `area` that are still to be scored."""
        return [entry for entry in self.cloud.chunks(area).entries if entry.name not in self._stored]

    def _entries(self, window: Window) -> Sequence[ChunkEntry]:
        box = self.grid.box(window.row_off, window.col_off, window.height, window.width).grown(0.02)
        return self.cloud.chunks(box).entries

    def _score(self, entries: Sequence[ChunkEntry], reporter: Reporter) -> None:
        with self._lock:
            if runs := self.cloud.runs([entry for entry in entries if entry.name not in self._stored]):
                sums_of_run = partial(self._sums_of_run, Memory(_SHARED_BYTES))
                with closing(bounded_thread_map(sums_of_run, runs, _RUNS_AHEAD)) as summed:
                    for run, sums in zip(reporter.track(runs, "Scoring"), summed, strict=True):
                        for entry, cells in zip(run, sums, strict=True):
                            self._stored[entry.name] = cells and self._store(cells)

    def blocks(self, side: int, least: float = -math.inf) -> set[tuple[int, int]]:
        """Return the rows and columns of the blocks in which a cell's first value may reach `least`."""
        found: set[tuple[int, int]] = set()
        for sums in self._stored.values():
            if sums and sums.highest >= least:
                margin = self._gap if least == -math.inf else self.margin
                found |= blocks_in(self.clipped(sums.window, margin), side)
        return found

    def within(self, window: Window) -> Self:
        """Return these means as if the cloud ended at `window`, which saves the margin round it."""
        part = copy(self)
        part._whole = window
        return part

    def block(self, row: int, column: int, side: int) -> Window:
        """Return the cells of one block."""
        return self.clipped(Window(column * side, row * side, side, side))

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return the means (k, rows, columns), and the mean number of views, which is 0 in a filled gap."""
        wider = self.clipped(window, 2 * self._gap + 3)
        sums = self._sums(wider)
        inside = slices_in(window, wider)
        with np.errstate(invalid="ignore"):
            filled = fill_gaps(sums[2:] / sums[0], self._gap)
        if self.cloud.manifest.properties.point_spacing == round(self.grid.cell_size) == 1:
            filled = cell_means(filled)
        filled = filled[:, *inside]
        views = sums[1][inside] / np.maximum(sums[0][inside], 1)
        views[np.isnan(filled[0])] = np.nan
        return filled, views

    def _sums(self, window: Window) -> np.ndarray:
        entries = self._entries(window)
        self._score(entries, Reporter())
        total = np.zeros((self._layers, window.height, window.width), np.float32)
        for stored in filter(None, (self._stored[entry.name] for entry in entries)):
            if shared := _shared(stored.window, window):
                rows, columns = slices_in(shared, stored.window)
                with self._lock:
                    sums = stored.cells[rows]
                total[:, *slices_in(shared, window)] += sums[..., columns].swapaxes(0, 1)
        return total

    def _store(self, sums: _Sums) -> _Sums:
        self.lowest = min(self.lowest, sums.lowest)
        self.highest = max(self.highest, sums.highest)
        return replace(sums, cells=self._spool.keep(np.asarray(sums.cells)))

    def _sum_by_cell(self, chunk: Chunk, shared: Memory) -> _Sums | None:
        if not len(chunk := chunk.narrowed(self.surfaces)):
            return None
        chunk.shared = shared
        if not (
            found := chunk.cell_sums(self.grid, self._values(chunk).reshape(len(chunk), -1), self.surfaces)
        ):
            return None
        window, sums = found
        with np.errstate(invalid="ignore"):
            means = (sums[2] / sums[0]).ravel()
        by_row = np.ascontiguousarray(sums.swapaxes(0, 1))
        return _Sums(window, by_row, float(np.fmin.reduce(means)), float(np.fmax.reduce(means)))

    def _sums_of_run(self, shared: Memory, run: Sequence[ChunkEntry]) -> list[_Sums | None]:
        return [self._sum_by_cell(chunk, shared) for chunk in Chunks(self.cloud, run)]

    def clipped(self, window: Window | None = None, margin: int = 0) -> Window:
        """Return the part of `window`, wider by `margin` cells, that lies on the grid, or else all of it."""
        column, row, width, height = (window or self._whole).flatten()
        wider = Window(column - margin, row - margin, width + 2 * margin, height + 2 * margin)
        return _shared(wider, self._whole) or Window(0, 0, 0, 0)


def window_of(grid: Grid, box: Box) -> Window | None:
    """Return the cells of a snapped grid that `box` reaches into, or None if it lies beside the grid."""
    if not (part := box.clipped(grid.box(0, 0, *grid.shape))).area:
        return None
    rows, columns = grid.cells(np.array([[part.west, part.north], [part.east, part.south]]))
    top, bottom = rows.tolist()
    left, right = columns.tolist()
    return _shared(
        Window(left, top, right - left + 1, bottom - top + 1), Window(0, 0, grid.width, grid.height)
    )


def blocks_in(window: Window, side: int) -> set[tuple[int, int]]:
    """Return the rows and columns of the blocks that `window` reaches into."""
    rows, columns = (range(start // side, (stop - 1) // side + 1) for start, stop in window.toranges())
    return set(product(rows, columns))


def slices_in(part: Window, whole: Window) -> tuple[slice, slice]:
    """Return the rows and columns of `part` in an array that covers `whole`."""
    top = part.row_off - whole.row_off
    left = part.col_off - whole.col_off
    return slice(top, top + part.height), slice(left, left + part.width)


def _shared(first: Window, second: Window) -> Window | None:
    left = max(first.col_off, second.col_off)
    top = max(first.row_off, second.row_off)
    width = min(first.col_off + first.width, second.col_off + second.width) - left
    height = min(first.row_off + first.height, second.row_off + second.height) - top
    return Window(left, top, width, height) if width > 0 and height > 0 else None


def fill_gaps(bands: np.ndarray, widest: int) -> np.ndarray:
    """Fill runs of at most `widest` NaN cells that have values at both ends, in `bands` (k, rows, columns).

    A cell takes the mean of what its row and its column give. With cells finer than the points, most rows
    are empty, so a second round fills them from the first. It needs `2 * widest + 2` cells of margin.
    """
    bands = bands.copy()
    for _ in range(2):
        unknown = np.isnan(bands[0])
        if not widest or not unknown.any():
            break
        rows, columns, along = _along_rows(bands, unknown, widest)
        other_columns, other_rows, across = _along_rows(bands.transpose(0, 2, 1), unknown.T, widest)
        if not len(rows) + len(other_rows):
            break
        bands[:, rows, columns] = along
        first = bands[:, other_rows, other_columns]
        bands[:, other_rows, other_columns] = np.where(np.isnan(first), across, (first + across) / 2)
    return bands


def cell_means(bands: np.ndarray) -> np.ndarray:
    """Return each cell's mean of the bilinear surface through the values at the cells' centres.

    One point a cell would give a cell that is half roof either all or none of the roof's score. Empty cells
    stay empty. It needs one cell of margin.
    """
    bands = bands.copy()
    for band in bands:
        for before, after in (band[:, :-1], band[:, 1:]), (band[:-1], band[1:]):
            steps = after - before
            steps[np.isnan(steps)] = 0
            steps /= 8
            before += steps
            after -= steps
    return bands


def _along_rows(
    bands: np.ndarray, unknown: np.ndarray, widest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows and columns of the cells in short gaps of a row, and their values (k, cells)."""
    changes = _true_places(unknown[:, 1:] != unknown[:, :-1])
    row, start = np.divmod(changes[:-1], max(unknown.shape[1] - 1, 1))
    start += 1
    length = np.diff(changes)
    gaps = np.flatnonzero((length <= widest) & (start + length < unknown.shape[1]) & unknown[row, start])
    step = np.arange(length[gaps].sum()) - (length[gaps].cumsum() - length[gaps]).repeat(length[gaps])
    row, start, length = (own[gaps].repeat(length[gaps]) for own in (row, start, length))
    share = (step + 1) / (length + 1)
    return row, start + step, bands[:, row, start - 1] * (1 - share) + bands[:, row, start + length] * share


def _true_places(cells: np.ndarray) -> np.ndarray:
    """Return `np.flatnonzero` of `cells` (rows, columns), without its slow copy of a transposed array."""
    if cells.flags.c_contiguous:
        return np.flatnonzero(cells)
    columns, rows = np.divmod(np.flatnonzero(cells.T), len(cells))
    return np.sort(rows * cells.shape[1] + columns)
