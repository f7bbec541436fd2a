"""From values at a cloud's points to their means by cell, with small gaps interpolated."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window, intersect

from opencity.cloud.chunk import Chunk
from opencity.cloud.manifest import ChunkEntry
from opencity.cloud.reader import Chunks, StoredCloud, cloud_dependencies
from opencity.geometry import Grid
from opencity.io.outputs import writing
from opencity.io.raster import BLOCK, CLASSES_TAG, Raster
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map

PointValues = Callable[[Chunk], np.ndarray]
"""It returns a chunk's values (points,) or (points, k), NaN where there is none. Threads call it at once."""

_BYTES_IN_MEMORY = 64 << 20


class CellMeans:
    """The means of `values` by cell, over the points on `surfaces`.

    A chunk is scored once, when a window first needs it. Its sums wait in a temporary file.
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
        self._stored: dict[str, tuple[Window, int] | None] = {}
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def raster(
        self,
        bands: Sequence[str],
        read: Callable[[Window, Sequence[int]], Sequence[np.ndarray]],
        tags: Mapping[str, str],
        style: Callable[[], str],
        reporter: Reporter,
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
        )

    def compute(self, reporter: Reporter) -> list[Window]:
        """Score every chunk, and return the blocks that may hold data."""
        self._score(self.cloud.manifest.chunks, reporter)
        near = {block for stored in self._stored.values() if stored for block in self._blocks_near(stored[0])}
        if not near:
            raise self.cloud.no_values(self.surfaces)
        return [
            self.clipped(Window(column * BLOCK, row * BLOCK, BLOCK, BLOCK)) for row, column in sorted(near)
        ]

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return the means (k, rows, columns), and the mean number of views, which is 0 in a filled gap."""
        wider = self.clipped(window, 2 * self._gap + 3)
        with np.errstate(invalid="ignore"):
            sums = self._sums(wider)
            means = sums[1:] / sums[0]
        filled = fill_gaps(means[1:], self._gap)
        if self.cloud.manifest.properties.point_spacing == round(self.grid.cell_size):
            filled = cell_means(filled)
        inside = slices_in(window, wider)
        filled = filled[:, *inside]
        return filled, np.where(np.isnan(filled[0]), np.nan, np.nan_to_num(means[0][inside]))

    def _sums(self, window: Window) -> np.ndarray:
        box = self.grid.box(window.row_off, window.col_off, window.height, window.width).grown(0.02)
        entries = self.cloud.chunks(box).entries
        self._score(entries, Reporter())
        total = np.zeros((self._layers, window.height, window.width), np.float32)
        for own, start in filter(None, (self._stored[entry.name] for entry in entries)):
            if intersect(own, window):
                shared = own.intersection(window)
                rows, columns = slices_in(shared, own)
                sums = np.empty((shared.height, self._layers, own.width), np.float32)
                with self._lock:
                    self._file.seek(start + rows.start * sums[0].nbytes)
                    self._file.readinto(sums.data)
                total[:, *slices_in(shared, window)] += sums[..., columns].transpose(1, 0, 2)
        return total

    def _score(self, entries: Sequence[ChunkEntry], reporter: Reporter) -> None:
        with self._lock:
            new = [entry for entry in entries if entry.name not in self._stored]
            summed = bounded_thread_map(self._sum_by_cell, Chunks(self.cloud, new))
            for entry, cells in zip(reporter.track(new, "Scoring"), summed, strict=True):
                self._stored[entry.name] = cells and self._store(*cells)

    def _store(self, window: Window, sums: np.ndarray) -> tuple[Window, int]:
        means = sums[2][sums[0] > 0] / sums[0][sums[0] > 0]
        self.lowest = min(self.lowest, float(means.min()))
        self.highest = max(self.highest, float(means.max()))
        with writing(Path(tempfile.gettempdir())):
            start = self._file.seek(0, 2)
            self._file.write(sums.transpose(1, 0, 2).tobytes())
            self._file.flush()
        return window, start

    def _sum_by_cell(self, chunk: Chunk) -> tuple[Window, np.ndarray] | None:
        """Return the number of points in each cell, and the sums of their views and of their values."""
        values = self._values(chunk).reshape(len(chunk), -1)
        used = np.flatnonzero(chunk.on(self.surfaces) & np.isfinite(values[:, 0]))
        if not len(used):
            return None
        rows, columns = (index[used] for index in self.grid.cells(chunk.positions))
        window = Window(int(columns.min()), int(rows.min()), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1)
        cell = (rows - window.row_off) * window.width + columns - window.col_off
        layers = None, chunk.view_count[used], *values[used].T
        sums = [np.bincount(cell, layer, window.width * window.height).astype(np.float32) for layer in layers]
        return window, np.reshape(sums, (-1, window.height, window.width))

    def _blocks_near(self, window: Window) -> Iterator[tuple[int, int]]:
        ranges = self.clipped(window, self._gap).toranges()
        rows, columns = (range(start // BLOCK, (stop - 1) // BLOCK + 1) for start, stop in ranges)
        return ((row, column) for row in rows for column in columns)

    def clipped(self, window: Window, margin: int = 0) -> Window:
        """Return the part of `window`, wider by `margin` cells, that lies on the grid."""
        column, row, width, height = window.flatten()
        wider = Window(column - margin, row - margin, width + 2 * margin, height + 2 * margin)
        return wider.intersection(Window(0, 0, self.grid.width, self.grid.height))


def slices_in(part: Window, whole: Window) -> tuple[slice, slice]:
    """Return the rows and columns of `part` in an array that covers `whole`."""
    return Window(
        part.col_off - whole.col_off, part.row_off - whole.row_off, part.width, part.height
    ).toslices()


def fill_gaps(bands: np.ndarray, widest: int) -> np.ndarray:
    """Fill runs of at most `widest` NaN cells that have values at both ends, in `bands` (k, rows, columns).

    A cell takes the mean of what its row and its column give. With cells finer than the points, most rows
    are empty, so a second round fills them from the first. It needs `2 * widest + 2` cells of margin.
    """
    for _ in range(2):
        if not widest or not np.isnan(bands[0]).any():
            break
        along = _along_rows(bands, widest)
        across = _along_rows(bands.transpose(0, 2, 1), widest).transpose(0, 2, 1)
        bands = np.where(np.isnan(along), across, np.where(np.isnan(across), along, (along + across) / 2))
    return bands


def cell_means(bands: np.ndarray) -> np.ndarray:
    """Return each cell's mean of the bilinear surface through the values at the cells' centres.

    One point a cell would give a cell that is half roof either all or none of the roof's score. Empty cells
    stay empty. It needs one cell of margin.
    """
    for _ in range(2):
        steps = np.nan_to_num(np.diff(bands, axis=2)) / 8
        bands = bands.copy()
        bands[..., :-1] += steps
        bands[..., 1:] -= steps
        bands = bands.transpose(0, 2, 1)
    return bands


def _along_rows(bands: np.ndarray, widest: int) -> np.ndarray:
    known = np.isfinite(bands[0])
    width = bands.shape[2]
    columns = np.arange(width, dtype=np.int32)
    before = np.maximum.accumulate(np.where(known, columns, -width - widest), axis=1)
    after = np.minimum.accumulate(np.where(known, columns, 2 * width + widest)[:, ::-1], axis=1)[:, ::-1]
    row, column = np.nonzero(~known & (after - before <= widest + 1))
    before = before[row, column]
    after = after[row, column]
    share = (column - before) / (after - before)
    filled = bands.copy()
    filled[:, row, column] = bands[:, row, before] * (1 - share) + bands[:, row, after] * share
    return filled
