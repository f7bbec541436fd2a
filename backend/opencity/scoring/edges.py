"""Sharpening a map along the edges of the image that it was made of.

An embedding blends several metres of its surroundings, and the image's lightness does not. Where the map and
the lightness rise together over some tens of metres, the lightness's own fine detail is added to the map in
that proportion. This is the detail term of a guided filter (He, Sun and Tang, 2013), so it suits dark things
too.
"""

import numpy as np
from scipy import ndimage

_DETAIL_METRES = 6
_CONTEXT_METRES = 28
_GAIN = 1.5
_LEAST_VARIANCE = 20
"""Less variance of lightness, on its scale to 100, is noise."""
_LUMA = np.array([0.299, 0.587, 0.114], np.float32) * (100 / 255)


def lightness(colours: np.ndarray) -> np.ndarray:
    """Return the lightness (n,), from 0 to 100, of sRGB colours (n, 3)."""
    return colours @ _LUMA


def sharpening_margin(cell_size: float) -> int:
    """Return how many cells round a window `sharpened` needs."""
    return _cells(_DETAIL_METRES, cell_size) + _cells(_CONTEXT_METRES, cell_size)


def sharpened(values: np.ndarray, light: np.ndarray, cell_size: float) -> np.ndarray:
    """Return `values` (rows, columns) with the detail of `light`. NaN stays NaN, and counts for nothing."""
    seen = np.isfinite(values)

    def mean(cells: np.ndarray, metres: float) -> np.ndarray:
        return ndimage.uniform_filter(cells, 2 * _cells(metres, cell_size) + 1, mode="constant")

    weight = np.maximum(mean(seen.astype(np.float32), _DETAIL_METRES), 1e-6)
    own, guide = (
        np.where(seen, cells - mean(np.where(seen, cells, 0), _DETAIL_METRES) / weight, 0)
        for cells in (values, light)
    )
    slope = mean(own * guide, _CONTEXT_METRES) / (mean(guide * guide, _CONTEXT_METRES) + _LEAST_VARIANCE)
    return values + _GAIN * slope * guide


def _cells(metres: float, cell_size: float) -> int:
    return round(metres / cell_size)
