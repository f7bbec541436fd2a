"""Sharpening a map along the edges of the image that it was made of.

An embedding blends several metres of its surroundings, and the image's lightness does not. Where the map and
the lightness rise together over some tens of metres, the lightness's own fine detail is added to the map in
that proportion. This is the detail term of a guided filter (He, Sun and Tang, 2013), so it suits dark things
too.
"""

import numpy as np
from rasterio.windows import Window
from scipy import ndimage

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.scoring.cells import CellMeans, PointValues, slices_in

_DETAIL_METRES = 6
_CONTEXT_METRES = 28
RANKING_GAIN = 0.7
OUTLINING_GAIN = 1.8
"""An outline takes more of the detail than a ranking, since only the cells near its level are changed."""
_LEAST_VARIANCE = 20
"""Less variance of lightness, on its scale to 100, is noise."""
_LUMA = np.array([0.299, 0.587, 0.114], np.float32) * (100 / 255)


class SharpMeans(CellMeans):
    """The means of `values` on the top surfaces, of which the last is sharpened."""

    def __init__(
        self, cloud: StoredCloud, values: PointValues, count: int, cell_size: float, gain: float
    ) -> None:
        def with_light(chunk: Chunk) -> np.ndarray:
            return np.column_stack([values(chunk), chunk.colours @ _LUMA])

        super().__init__(cloud, with_light, count + 1, cell_size, "top")
        self._gain = gain

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        size = self.grid.cell_size
        wider = self.clipped(window, 2 * _cells(_DETAIL_METRES, size) + _cells(_CONTEXT_METRES, size))
        means, views = super().read(wider)
        means[-2] += self._gain * _detail(means[-2], means[-1], size)
        inside = slices_in(window, wider)
        return means[:-1, *inside], views[inside]


def _detail(values: np.ndarray, light: np.ndarray, cell_size: float) -> np.ndarray:
    """Return the detail of `light`, in the units of `values` (rows, columns). NaN counts for nothing."""
    seen = np.isfinite(values)

    def mean(cells: np.ndarray, metres: float) -> np.ndarray:
        return ndimage.uniform_filter(cells, 2 * _cells(metres, cell_size) + 1, mode="constant")

    weight = np.maximum(mean(seen.astype(np.float32), _DETAIL_METRES), 1e-6)
    own, guide = (
        np.where(seen, cells - mean(np.where(seen, cells, 0), _DETAIL_METRES) / weight, 0)
        for cells in (values, light)
    )
    slope = mean(own * guide, _CONTEXT_METRES) / (mean(guide * guide, _CONTEXT_METRES) + _LEAST_VARIANCE)
    return slope * guide


def _cells(metres: float, cell_size: float) -> int:
    return round(metres / cell_size)
