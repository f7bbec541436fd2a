"""Smoothing a map of classes among cells of one colour, which removes specks and keeps the image's edges.

This is a joint bilateral filter, run along the rows and then along the columns.
"""

import numpy as np
from rasterio.windows import Window

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.scoring.cells import CellMeans, PointValues, slices_in

_OPPONENTS = np.array([[0.117, 0.230, 0.045], [0.38, -0.52, 0.14], [0.14, 0.38, -0.52]], np.float32)
_REACH_METRES = 3
_WIDTH_METRES = 2
_COLOUR_WIDTHS = np.array([15, 7.5, 7.5], np.float32)
"""At this distance, and at these differences of colour, a cell's weight has fallen to 0.6."""


def opponent_colours(colours: np.ndarray) -> np.ndarray:
    """Return lightness, redness and yellowness (n, 3) for sRGB `colours`, on about the scales of CIELAB."""
    return colours.astype(np.float32) @ _OPPONENTS.T


class SmoothMeans(CellMeans):
    """The means of `values` on the top surfaces, smoothed."""

    def __init__(self, cloud: StoredCloud, values: PointValues, count: int, cell_size: float) -> None:
        def with_colours(chunk: Chunk) -> np.ndarray:
            return np.column_stack([values(chunk), opponent_colours(chunk.colours) / _COLOUR_WIDTHS])

        super().__init__(cloud, with_colours, count + 3, cell_size, "top")
        self._steps = sorted({int(metres / cell_size) for metres in range(_REACH_METRES + 1)} - {0})

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        wider = self.clipped(window, max(self._steps, default=0))
        means, views = super().read(wider)
        seen = np.isfinite(means[0])
        values, colours = np.split(np.where(seen, means, 0), [-3])
        values = self._down_columns(values, colours, seen)
        values = self._down_columns(values.swapaxes(1, 2), colours.swapaxes(1, 2), seen.T).swapaxes(1, 2)
        inside = slices_in(window, wider)
        return np.where(seen, values, np.nan)[:, *inside], views[inside]

    def _down_columns(self, values: np.ndarray, colours: np.ndarray, seen: np.ndarray) -> np.ndarray:
        sums = values.copy(order="K")
        weights = np.ones_like(values[0])
        for step in self._steps:
            apart = ((colours[:, step:] - colours[:, :-step]) ** 2).sum(axis=0)
            apart += (step * self.grid.cell_size / _WIDTH_METRES) ** 2
            weight = np.exp(-apart / 2) * (seen[step:] & seen[:-step])
            for own, other in (np.s_[step:], np.s_[:-step]), (np.s_[:-step], np.s_[step:]):
                sums[:, own] += weight * values[:, other]
                weights[own] += weight
        return sums / weights
