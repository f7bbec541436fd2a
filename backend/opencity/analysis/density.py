"""Event points become a density: each is a Gaussian, as in the paper's section 4.3."""

from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from opencity.analysis.bands import Band

_REACH = 5
"""In standard deviations. Further off, an event adds less than four millionths of its peak."""
_EVENTS_AT_ONCE = 2048


def event_density(band: Band, xy: np.ndarray, counts: np.ndarray, sigma: float) -> Band:
    """Events a km² at the centre of `band`'s valid cells. `xy` is in its cell space, `sigma` in metres."""
    spread = sigma / band.cell_metres()

    def read(window: Window) -> np.ndarray:
        corner, size = np.array([window.col_off, window.row_off]), np.array([window.width, window.height])
        near = np.flatnonzero((np.abs(xy - corner - size / 2) < size / 2 + _REACH * spread).all(axis=1))
        total = np.zeros((window.height, window.width))
        for start in range(0, len(near), _EVENTS_AT_ONCE):
            batch = near[start : start + _EVENTS_AT_ONCE]
            across, down = (
                _bell(xy[batch, axis] - corner[axis], size[axis], spread[axis]) for axis in (0, 1)
            )
            total += (down.T * counts[batch]) @ across
        return np.where(np.isnan(band.read(window)), np.nan, total * 1e6 / (2 * np.pi * sigma**2))

    return replace(band, read=read)


def _bell(positions: np.ndarray, cells: int, spread: float) -> np.ndarray:
    """(events, cells) along one axis. The cut-off lies here so that it is the same for any tiling."""
    distance = np.abs(np.arange(cells) + 0.5 - positions[:, None]) / spread
    return np.where(distance < _REACH, np.exp(-0.5 * np.minimum(distance, _REACH) ** 2), 0)
