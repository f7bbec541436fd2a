"""Sharpening a map along the edges of the image that it was made of.

An embedding blends several metres of its surroundings, and the image's lightness does not. Where the map and
the lightness rise together over some tens of metres, the lightness's own fine detail is added to the map in
that proportion. This is the detail term of a guided filter (He, Sun and Tang, 2013), so it suits dark things
too.
"""

import numpy as np
from rasterio.windows import Window

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.scoring.cells import CellMeans, PointValues, slices_in

_DETAIL_METRES = 6
_CONTEXT_METRES = 28
RANKING_GAIN = 0.7
OUTLINING_GAIN = 1.2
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
            return np.column_stack([values(chunk), chunk.colours.astype(np.float32) @ _LUMA])

        super().__init__(cloud, with_light, count + 1, cell_size, "top")
        self._gain = gain
        self._reach = 2 * _cells(_DETAIL_METRES, cell_size) + _cells(_CONTEXT_METRES, cell_size)
        self.margin += self._reach

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        wider = self.clipped(window, self._reach)
        means, views = super().read(wider)
        means[-2] += self._gain * _detail(means[-2], means[-1], self.grid.cell_size)
        inside = slices_in(window, wider)
        return means[:-1, *inside], views[inside]


def _detail(values: np.ndarray, light: np.ndarray, cell_size: float) -> np.ndarray:
    """Return the detail of `light`, in the units of `values` (rows, columns). NaN counts for nothing."""
    unseen = np.isnan(values)

    def mean(cells: np.ndarray, metres: float) -> np.ndarray:
        return (
            over_squares(np.add, cells, _cells(metres, cell_size), 0)
            / (2 * _cells(metres, cell_size) + 1) ** 2
        )

    def departures(cells: np.ndarray) -> np.ndarray:
        cells = cells.copy()
        cells[unseen] = 0
        cells -= mean(cells, _DETAIL_METRES) / weight
        cells[unseen] = 0
        return cells

    weight = np.maximum(mean((~unseen).astype(np.float32), _DETAIL_METRES), 1e-6)
    guide = departures(light)
    covariance = mean(departures(values) * guide, _CONTEXT_METRES)
    return covariance / (mean(guide * guide, _CONTEXT_METRES) + _LEAST_VARIANCE) * guide


def over_squares(combine: np.ufunc, cells: np.ndarray, reach: int, beyond: float) -> np.ndarray:
    """Return the sum or the maximum of the square of `2 * reach + 1` cells round each of `cells`.

    It doubles runs of cells, which is about twice as fast as SciPy's filters. And unlike their running
    sums it rounds alike wherever the array begins, so a part of a map equals the whole.
    """
    side = 2 * reach + 1
    height, width = cells.shape
    padded = np.full((height + side, width + side - 1), beyond, cells.dtype)
    padded[reach : reach + height, reach : reach + width] = cells
    runs = padded.ravel()
    for step in padded.shape[1], 1:
        count = len(runs) - (side - 1) * step
        total = runs[:count].copy()
        done = 1
        for length in (1 << power for power in range(1, side.bit_length())):
            runs = combine(runs[: -length // 2 * step], runs[length // 2 * step :])
            if side & length:
                combine(total, runs[done * step :][:count], out=total)
                done += length
        runs = total
    return runs[: height * padded.shape[1]].reshape(height, -1)[:, :width]


def _cells(metres: float, cell_size: float) -> int:
    return round(metres / cell_size)
