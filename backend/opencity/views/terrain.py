"""The bare ground under a surface of roofs and crowns, and the surface's slope.

The ground is found by the Simple Morphological Filter (Pingel, Clarke and McBride, 2013): the surface is
opened with ever wider windows, and what one step takes off abruptly stands on the ground. The step that
counts as abrupt has an upper limit, as in Zhang et al. (2003), or a wide, low hall would pass for a hill. The
filter runs twice: leniently, to find the lie of the land, and then strictly on what is left without that.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

MARGIN_METRES = 128
"""A block needs this much of the surface round it."""

_CELL_METRES = 2
_WIDEST_METRES = 120
"""A roof that is wider than this in every direction is taken for ground."""
_LEAST_STEP = 0.3
_TREND_METRES = 15
_WALL_METRES = 1.5
_WALLED_SHARE = 0.6
_FEET_METRES = 8
_DEEPEST_METRES = 40
"""This is the most area for each metre of outline that buildings have. Land with a skirt has more."""
_PIT_METRES = 3
"""A single cell that lies this far below its neighbours is a flaw of the mesh."""


class _Tolerance(NamedTuple):
    slope: float
    most_step: float


_LENIENT = _Tolerance(0.15, 2.0)
_STRICT = _Tolerance(0.03, 1.0)


def ground_level(surface: np.ndarray, cell_size: float) -> np.ndarray:
    """Return the ground's height under `surface` (rows, columns), in metres. Both are NaN where unseen."""
    if np.isnan(surface).all():
        return surface.copy()
    factor = max(round(_CELL_METRES / cell_size), 1)
    lowest = np.fmin.reduce(_blocks(surface, factor), axis=(1, 3))
    closed = ndimage.grey_closing(np.nan_to_num(lowest, nan=-np.inf), 2)
    lowest = np.where(closed - lowest > _PIT_METRES, closed, lowest)
    size = factor * cell_size
    trend = ndimage.gaussian_filter(_filtered(lowest, size, _LENIENT), _TREND_METRES / size, mode="nearest")
    ground = trend + _filtered(lowest - trend, size, _STRICT)
    return np.minimum(_enlarged(ground, factor, surface.shape), surface)


def ground_at_feet(surface: np.ndarray, lowest: np.ndarray, cell_size: float) -> np.ndarray | None:
    """Return the ground between the feet of the walls if `surface` holds buildings alone, and else None.

    Such a surface comes in narrow pieces with walls nearly all round. `lowest` has the lowest point below the
    surface in each cell, or infinity.
    """
    seen = np.isfinite(surface)
    rim = seen & ~ndimage.binary_erosion(seen)
    feet = ndimage.minimum_filter(lowest, 3)
    walled = rim & (surface - feet > _WALL_METRES)
    if walled.sum() <= _WALLED_SHARE * rim.sum() or cell_size * seen.sum() > _DEEPEST_METRES * rim.sum():
        return None
    # Beside a canopy the nearest wall that reaches the ground is some metres away.
    feet = ndimage.minimum_filter(feet, 2 * round(_FEET_METRES / cell_size) + 1)
    return np.minimum(interpolated(np.where(walled, feet, np.nan)), surface)


def slope_degrees(surface: np.ndarray, cell_size: float) -> np.ndarray:
    """Return the slope of `surface` (rows, columns), from 0 to 90.

    Along each axis the gentler of a cell's two steps counts, so a flat roof is flat up to its edge, and a
    pitched one is pitched up to its ridge.
    """
    rises = []
    for axis in (0, 1):
        steps = np.abs(np.diff(surface, axis=axis, prepend=np.nan, append=np.nan))
        rises.append(np.fmin(np.delete(steps, 0, axis), np.delete(steps, -1, axis)))
    slope = np.degrees(np.arctan(np.hypot(*np.nan_to_num(rises)) / cell_size))
    return np.where(np.isnan(surface), np.nan, slope).astype(np.float32)


def _filtered(surface: np.ndarray, cell_size: float, tolerance: _Tolerance) -> np.ndarray:
    """Return the surface with the ground interpolated under all that stands on it."""
    unseen = np.isnan(surface)
    stands = np.zeros(surface.shape, bool)
    former = surface
    eroded = np.where(unseen, np.inf, surface)
    for radius in range(1, round(_WIDEST_METRES / 2 / cell_size) + 1):
        eroded = ndimage.minimum_filter(eroded, 3, mode="nearest")
        opened = ndimage.maximum_filter(np.where(unseen, -np.inf, eroded), 2 * radius + 1, mode="nearest")
        stands |= former - opened > min(
            _LEAST_STEP + tolerance.slope * radius * cell_size, tolerance.most_step
        )
        former = np.where(unseen, np.nan, opened)
    # The feet of walls are no ground either.
    return interpolated(np.where(ndimage.binary_dilation(stands), np.nan, surface))


def interpolated(values: np.ndarray) -> np.ndarray:
    """Fill the NaN cells smoothly, from ever coarser means of the others."""
    unknown = np.isnan(values)
    if not unknown.any() or unknown.all():
        return values
    blocks = _blocks(values, 2)
    with np.errstate(invalid="ignore"):
        coarse = np.nansum(blocks, axis=(1, 3)) / np.isfinite(blocks).sum(axis=(1, 3), dtype=np.float32)
    filled = np.where(unknown, _enlarged(interpolated(coarse), 2, values.shape), values)
    for _ in range(3):
        filled = np.where(unknown, ndimage.uniform_filter(filled, 3, mode="nearest"), values)
    return filled


def _blocks(values: np.ndarray, factor: int) -> np.ndarray:
    """Return (rows, factor, columns, factor), with NaN beyond the edges."""
    padded = np.pad(values, [(0, -side % factor) for side in values.shape], constant_values=np.nan)
    return padded.reshape(len(padded) // factor, factor, -1, factor)


def _enlarged(values: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return ndimage.zoom(values, factor, order=1, mode="nearest", grid_mode=True)[: shape[0], : shape[1]]
