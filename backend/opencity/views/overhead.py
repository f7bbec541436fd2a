"""A source seen from straight above, block by block: its true orthophoto, and the height of its surface."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.windows import Window

from opencity.geometry import Box, Grid
from opencity.io.geotiff import write_photo
from opencity.io.raster import BLOCK
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map
from opencity.sources.model import Source
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

FINEST_METRES = 0.01
_COARSEST_OF_A_MESH = 0.5
"""A mesh's edges are sharp even where its textures are not."""
_SCENE_BYTES = 4e8
"""This holds the parts under the blocks at work, so that the next block finds those along its edge."""


def own_pixel(source: Source) -> float:
    """Return the metres a pixel that keep the detail of `source`, which was opened at its finest."""
    texel = max(source.texel(), FINEST_METRES)
    return float(f"{texel:.3g}" if source.flat else f"{min(texel, _COARSEST_OF_A_MESH):.2g}")


def preview_pixel(bounds: Box, finest: float) -> float:
    """Return the metres a pixel at which all of `bounds` fits into one block."""
    return max(max(bounds.east - bounds.west, bounds.north - bounds.south) / (BLOCK - 1), finest)


@dataclass(frozen=True)
class Block:
    window: Window
    rgb: np.ndarray
    """It holds (rows, columns, 3) uint8."""
    surface: np.ndarray
    """It holds (rows, columns) metres up, with NaN where nothing shows."""


class Overhead:
    """The view of `area`, or of all of a source, on a north-up grid. Areas are in the frame's metres.

    It also draws `margin` metres round the area, in blocks that may lie beyond the grid.
    """

    def __init__(
        self, source: Source, pixel: float, area: shapely.Geometry | None = None, margin: float = 0
    ) -> None:
        self._area = area
        bounds = source.bounds
        box = bounds if area is None else bounds.clipped(Box(*area.bounds))
        # An edge that lies on a line of the grid is not to add a row of empty pixels.
        inset = min(pixel, box.east - box.west, box.north - box.south) / 4
        self.grid = Grid.snapped(source.frame, box.grown(-inset), pixel)
        self._margin = 0 if area is None else math.ceil(margin / pixel)
        if area is not None:
            shapely.prepare(area)
            near = [part for part in source.parts if self._is_near(part.bounds, margin)]
            source = replace(source, parts=near, beyond=())
        self._scene = Scene(source, _SCENE_BYTES)
        self.windows = [
            window
            for window in self._tiling()
            if self._scene.parts_in(self._box(window)) and self._is_near(self._box(window), margin)
        ]

    def blocks(self, reporter: Reporter) -> Iterator[Block]:
        """Yield a block for each of `windows`."""
        drawn = bounded_thread_map(self._draw, self.windows)
        for _, block in zip(reporter.track(self.windows, "Rendering"), drawn, strict=True):
            yield block

    def is_on_grid(self, window: Window) -> bool:
        """Return whether one of `windows` belongs to the grid, and not to the margin round it."""
        return 0 <= window.row_off < self.grid.height and 0 <= window.col_off < self.grid.width

    def wanted(self, window: Window) -> np.ndarray:
        """Return which pixels of a window have their centre in the area."""
        shape = window.height, window.width
        box = self._box(window)
        if self._area is None or self._area.covers(shapely.box(*box.edges)):
            return np.ones(shape, bool)
        pixel = self.grid.cell_size
        place = Affine(pixel, 0, box.west, 0, -pixel, box.north)
        near = shapely.clip_by_rect(self._area, *box.grown(pixel).edges)
        return geometry_mask([near], shape, place, invert=True) if near.area else np.zeros(shape, bool)

    def measured(self, block: Block) -> np.ndarray:
        """Return a block's surface, with NaN also where the source has only filled a hole in its heights."""
        rows, columns = np.nonzero(np.isfinite(block.surface))
        surface = block.surface.copy()
        if len(rows):
            box = self._box(block.window)
            steps = np.column_stack([columns + 0.5, -0.5 - rows]) * self.grid.cell_size
            guessed = ~self._scene.source.has_height(steps + np.array([box.west, box.north]))
            surface[rows[guessed], columns[guessed]] = np.nan
        return surface

    def write_photo(self, blocks: Iterable[Block], path: Path) -> None:
        """Write red, green, blue and alpha."""
        inside = (block for block in blocks if self.is_on_grid(block.window))
        write_photo(path, self.grid, ((block.window, self._rgba(block)) for block in inside))

    def _rgba(self, block: Block) -> np.ndarray:
        shown = np.isfinite(block.surface) & self.wanted(block.window)
        rgba = np.full((4, *shown.shape), 255, np.uint8)
        rgba[:3] = block.rgb.transpose(2, 0, 1)
        return rgba * shown

    def _tiling(self) -> Iterator[Window]:
        """Yield windows that tile the grid and the margin, row by row. None lies on both."""
        for top, height in self._spans(self.grid.height):
            for left, width in self._spans(self.grid.width):
                yield Window(left, top, width, height)

    def _spans(self, length: int) -> Iterator[tuple[int, int]]:
        for start, end in ((-self._margin, 0), (0, length), (length, length + self._margin)):
            for first in range(start, end, BLOCK):
                yield first, min(BLOCK, end - first)

    def _box(self, window: Window) -> Box:
        return self.grid.box(window.row_off, window.col_off, window.height, window.width)

    def _is_near(self, box: Box, metres: float) -> bool:
        return self._area is None or self._area.intersects(shapely.box(*box.grown(metres).edges))

    def _draw(self, window: Window) -> Block:
        box = self._box(window)
        pixel = self.grid.cell_size
        side = max(window.width, window.height)
        top = self._scene.bounds.top
        centre = box.west + side * pixel / 2, box.north - side * pixel / 2, top
        picture = RayCaster(self._scene).render(Camera(centre, 0, 90, side, 1 / pixel))
        kept = np.s_[: window.height, : window.width]
        surface = np.where(picture.shown, np.float32(top) - picture.depth, np.float32("nan"))
        return Block(window, picture.rgb[kept], surface[kept])
