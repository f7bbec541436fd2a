"""Height above ground and slope, for a view from above that is too large to hold in memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.windows import Window
from scipy import ndimage

from opencity.io.geotiff import scratch_raster, write_geotiff
from opencity.io.qml import ramp_style
from opencity.io.raster import BLOCK, UNITS_TAG
from opencity.reporting import Reporter
from opencity.views.overhead import Block, Overhead
from opencity.views.terrain import MARGIN_METRES, ground_level, slope_degrees

BANDS = "height", "slope"
_TAGS = {"TITLE": "Height above ground", UNITS_TAG: "metres above ground"}
_STEPS_A_METRE = 64
_STEPS_A_DEGREE = 4
"""Values are rounded to these binary fractions, which makes the file several times smaller."""
_RAMP_ENDS = np.array([5, 10, 15, 20, 30, 50, 100, 200])
_RAMP_SHARE = 0.99
"""The ramp ends at the first of its ends that this share of the pixels lies below."""


class Relief:
    """Keeps the surface of the blocks that pass through it on disk, and then finds the ground under it.

    The ground and the slope are found on cells of about 1 m, each a square of whole pixels, as they are for
    a cloud. The height is that of each pixel above this ground.
    """

    def __init__(self, view: Overhead, path: Path) -> None:
        self._view = view
        self._path = path
        self._factor = max(round(1 / view.grid.cell_size), 1)
        self._cell = self._factor * view.grid.cell_size
        self._margin = math.ceil(MARGIN_METRES / self._cell)
        self._pad = self._margin * self._factor
        self._counts = np.zeros(len(_RAMP_ENDS), np.int64)
        self._surface: Any = None

    @contextmanager
    def opened(self) -> Iterator["Relief"]:
        """Hold the scratch file for the surface. It is the view's grid with a margin on each side."""
        grid = self._view.grid
        height, width = (side + 2 * self._pad + self._factor for side in grid.shape)
        corner = grid.transform @ Affine.translation(-self._pad, -self._pad)
        wide = replace(grid, transform=corner, shape=(height, width))
        with scratch_raster(self._path, wide, 1) as self._surface:
            yield self

    def keep(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Yield `blocks`, and keep their surface."""
        for block in blocks:
            self._surface.write(self._view.measured(block), 1, window=self._padded(block.window))
            yield block

    def write(self, reporter: Reporter) -> None:
        """Write the heights and slopes of all that was kept."""
        blocks = self._blocks(reporter)
        write_geotiff(self._path, self._view.grid, blocks, BANDS, _TAGS, self._style, "average")

    def _blocks(self, reporter: Reporter) -> Iterator[tuple[Window, np.ndarray]]:
        side = BLOCK * self._factor
        districts = defaultdict(list)
        for window in filter(self._view.is_on_grid, self._view.windows):
            districts[window.row_off // side * side, window.col_off // side * side].append(window)
        for (top, left), windows in reporter.track(districts.items(), "Finding the ground"):
            ground, slope = self._terrain(top, left)
            for window in windows:
                padded = self._padded(window)
                rows = (np.arange(window.height) + padded.row_off - top + 0.5) / self._factor
                columns = (np.arange(window.width) + padded.col_off - left + 0.5) / self._factor
                height = self._surface.read(1, window=padded) - _interpolated(ground, rows, columns)
                height[~self._view.wanted(window)] = np.nan
                yield window, self._bands(height, slope[np.ix_(rows.astype(int), columns.astype(int))])

    def _terrain(self, top: int, left: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ground and the slope in a district's cells and its margin, with their holes filled."""
        rows, columns = (
            min(math.ceil(pixels / self._factor), BLOCK) + 2 * self._margin
            for pixels in np.subtract(self._view.grid.shape, (top, left))
        )
        window = Window(left, top, columns * self._factor, rows * self._factor)
        surface = self._surface.read(1, window=window, out_shape=(rows, columns))
        unseen = np.isnan(surface)
        nearest = tuple(ndimage.distance_transform_edt(unseen, return_distances=False, return_indices=True))
        return ground_level(surface, self._cell)[nearest], slope_degrees(surface, self._cell)[nearest]

    def _bands(self, height: np.ndarray, slope: np.ndarray) -> np.ndarray:
        height = np.round(np.maximum(height, 0) * _STEPS_A_METRE) / _STEPS_A_METRE
        slope = np.round(slope * _STEPS_A_DEGREE) / _STEPS_A_DEGREE
        self._counts += np.histogram(height[:: self._factor, :: self._factor], [0, *_RAMP_ENDS])[0]
        return np.stack([height, np.where(np.isnan(height), np.nan, slope)])

    def _padded(self, window: Window) -> Window:
        return Window(window.col_off + self._pad, window.row_off + self._pad, window.width, window.height)

    def _style(self) -> str:
        below = np.cumsum(self._counts)
        end = int(_RAMP_ENDS[np.searchsorted(below, _RAMP_SHARE * below[-1])])
        return ramp_style(0, end, ("0 m", f"{end} m above ground"))


def _interpolated(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return bilinear values (rows, columns) at positions in cell space, clear of the outermost cells."""
    for positions in (rows, columns):
        first, share = np.divmod(positions - 0.5, 1)
        before = cells[first.astype(int)]
        after = cells[first.astype(int) + 1]
        cells = (before + (after - before) * share.astype(np.float32)[:, None]).T
    return cells
