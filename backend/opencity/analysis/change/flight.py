"""One date's scores, colours and heights, in cells of one metre on any grid."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import shapely
from rasterio.windows import Window, union
from scipy import ndimage

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.cloud.tiles import TiledCloud
from opencity.geometry import Box, Grid
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map
from opencity.scoring.cells import CellMeans, PointValues, blocks_in, slices_in, window_of
from opencity.scoring.heights import Heights

T = TypeVar("T")

BLOCK = 384
"""A block has this many cells along a side."""
MARGIN = 64
"""It reads so many cells of its neighbours."""
TILE = 32
"""Blocks and their margins begin on multiples of this, and each such square has one shift."""


@dataclass(frozen=True)
class Cells:
    """Layers (k, rows, columns) of one date, which are 0 where it saw nothing."""

    layers: np.ndarray
    seen: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return self.layers[:-5]

    @property
    def colours(self) -> np.ndarray:
        return self.layers[-5:-2]

    @property
    def surface(self) -> np.ndarray:
        """The height of the top surface in the source's own datum, or 0 where heights do not count."""
        return self.layers[-2]

    @property
    def ground(self) -> np.ndarray:
        return self.layers[-1]

    def at(self, places: np.ndarray) -> "Cells":
        """Return the layers interpolated at `places` (2, rows, columns), which are rows and columns."""

        def sampled(layer: np.ndarray) -> np.ndarray:
            if not layer.any():
                return np.zeros(places.shape[1:], np.float32)
            return ndimage.map_coordinates(layer, places, np.float32, order=1, mode="grid-constant")

        weight = sampled(self.seen.astype(np.float32))
        seen = weight > 0.5
        return Cells(np.array([sampled(it) for it in self.layers]) * (seen / np.maximum(weight, 0.5)), seen)


class Flight:
    """A cloud's top surfaces with `count` scores. Each part is scored once, when a block first needs it."""

    def __init__(self, cloud: StoredCloud, scores: PointValues, count: int, with_heights: bool) -> None:
        def values(chunk: Chunk) -> np.ndarray:
            levels = np.zeros((len(chunk), 2), np.float32)
            if with_heights:
                levels[:] = chunk.positions[:, 2:]
                levels[:, 1] -= Heights.of(cloud).at(chunk.positions).height
            return np.column_stack([scores(chunk), chunk.colours, levels])

        self.cloud = cloud
        self._count = count + 5
        self._means = CellMeans(TiledCloud.of(cloud), values, self._count, 1, "top")
        self.grid = self._means.grid

    def score(self, grid: Grid, windows: Iterable[Window], reporter: Reporter) -> None:
        """Score what `windows` of `grid` need ahead of reading them, to report progress."""
        own = [self._means.clipped(self._around(self._corners(grid, it))) for it in windows]
        if own := [window for window in own if window.width]:
            self._means.score(own, reporter)

    def cells(self, grid: Grid, window: Window) -> Cells:
        """Return a window of `grid`, which may be another cloud's, and may reach beyond this one."""
        corners = self._corners(grid, window)
        if grid.frame == self.grid.frame:
            return self._read(Window(*corners[0].round().astype(int).tolist(), window.width, window.height))
        # Over one block, two projections differ from an affine map by far less than a cell.
        around = self._around(corners)
        down, right = np.indices((window.height, window.width)) + 0.5
        places = [
            start + right * (east - start) / window.width + down * (south - start) / window.height - 0.5
            for start, east, south, _ in (corners - (around.col_off, around.row_off)).T[::-1]
        ]
        return self._read(around).at(np.array(places))

    def _corners(self, grid: Grid, window: Window) -> np.ndarray:
        """Return a window's corners (4, 2) in this cloud's cell space, row by row."""
        (top, bottom), (left, right) = window.toranges()
        xy = grid.to_crs(np.array([[left, top], [right, top], [left, bottom], [right, bottom]]))
        if grid.frame != self.grid.frame:
            xy = self.grid.frame.to_crs(self.grid.frame.from_crs(xy, grid.frame.crs))
        return self.grid.from_crs(xy)

    @staticmethod
    def _around(corners: np.ndarray) -> Window:
        first = np.floor(corners.min(axis=0)).astype(int) - 1
        return Window(*first.tolist(), *(np.ceil(corners.max(axis=0)).astype(int) + 1 - first).tolist())

    def _read(self, window: Window) -> Cells:
        layers = np.zeros((self._count, window.height, window.width), np.float32)
        seen = np.zeros(layers.shape[1:], bool)
        if (own := self._means.clipped(window)).width:
            means, views = self._means.read(own)
            inside = slices_in(own, window)
            seen[inside] = views > 0  # A gap that was interpolated has none.
            layers[:, *inside] = np.where(seen[inside], means, 0)
        return Cells(layers, seen)


@dataclass(frozen=True)
class Block:
    """The cells that one step of the work answers for, and those that it reads."""

    own: Window
    wider: Window

    @property
    def inside(self) -> tuple[slice, slice]:
        """The rows and columns of `own` in an array that covers `wider`."""
        return slices_in(self.own, self.wider)


def blocks_over(grid: Grid, area: shapely.Geometry) -> list[Block]:
    """Return the blocks that `area`, in the frame's metres, reaches into. Each is cut down to its part."""
    windows = [window_of(grid, Box(*part.bounds)) for part in shapely.get_parts(area) if part.area]
    parts = shapely.STRtree(shapely.get_parts(area))
    blocks = []
    for row, column in sorted({place for it in filter(None, windows) for place in blocks_in(it, BLOCK)}):
        square = grid.box(row * BLOCK, column * BLOCK, BLOCK, BLOCK)
        own, wider = (_tiles_under(grid, parts, square.grown(margin - 0.01)) for margin in (0, MARGIN))
        if own and wider:
            blocks.append(Block(own, wider))
    return blocks


def in_blocks(
    work: Callable[[Block], T], flights: Sequence[Flight], blocks: Sequence[Block], reporter: Reporter
) -> list[T]:
    """Score the flights, and return the result of `work` for each block of the last one's grid."""
    *scoring, comparing = reporter.split(*[1] * (len(flights) + 1))
    for flight, stage in zip(flights, scoring, strict=True):
        flight.score(flights[-1].grid, [block.wider for block in blocks], stage)
    with closing(bounded_thread_map(work, blocks)) as results:
        return [result for _, result in zip(comparing.track(blocks, "Comparing"), results, strict=True)]


def _tiles_under(grid: Grid, parts: shapely.STRtree, box: Box) -> Window | None:
    """Return the whole tiles that hold what `parts` have in `box`."""
    square = shapely.box(*box.edges)
    inside = shapely.intersection(parts.geometries[parts.query(square)], square)
    if not (windows := [it for part in inside if part.area and (it := window_of(grid, Box(*part.bounds)))]):
        return None
    (top, bottom), (left, right) = (
        (int(start) // TILE * TILE, -(-int(stop) // TILE) * TILE)
        for start, stop in union(*windows).toranges()
    )
    return Window(left, top, right - left, bottom - top)
