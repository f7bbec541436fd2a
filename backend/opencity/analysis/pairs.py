"""Scores beside the truth at the same places: one pair a feature, or one a cell."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.analysis.zonal import zonal_statistics
from opencity.io.burning import burn
from opencity.io.layers import single_parts
from opencity.io.raster import Raster

MAX_CELLS = 2_000_000
"""Beyond this many, a uniform sample of the cells stands for them all."""


@dataclass(frozen=True)
class Pairs:
    scores: np.ndarray
    truth: np.ndarray
    xy: np.ndarray
    """It holds (n, 2) in the raster's CRS."""
    available: int
    """It says how many pairs there were before sampling."""


def by_feature(band: Raster, shapes: np.ndarray, truth: np.ndarray, tiles: Iterable[Window]) -> Pairs:
    """Return each shape's mean score, for the shapes that have both a score and a truth."""
    known = ~np.isnan(truth)
    scores = zonal_statistics(band, shapes[known], tiles).mean
    seen = ~np.isnan(scores)
    centres = shapely.get_coordinates(shapely.centroid(shapes[known][seen]))
    return Pairs(scores[seen], truth[known][seen], band.grid.to_crs(centres), int(seen.sum()))


def by_cell(band: Raster, truth: Raster, tiles: Iterable[Window]) -> Pairs:
    """Return every cell that is valid in both bands."""
    rng = np.random.default_rng(0)
    kept = np.empty((0, 5))
    available = 0
    for window in tiles:
        scores = band.read(1, window)
        values = truth.read(1, window)
        rows, columns = np.nonzero(~np.isnan(scores + values))
        xy = band.grid.to_crs(np.column_stack([columns + window.col_off + 0.5, rows + window.row_off + 0.5]))
        lots = rng.random(len(rows))
        kept = np.vstack([kept, np.column_stack([lots, scores[rows, columns], values[rows, columns], xy])])
        available += len(rows)
        if len(kept) > MAX_CELLS:
            kept = kept[np.argpartition(kept[:, 0], MAX_CELLS)[:MAX_CELLS]]
    return Pairs(kept[:, 1], kept[:, 2], kept[:, 3:], available)


def rasterize_values(band: Raster, shapes: np.ndarray, values: np.ndarray, elsewhere: float) -> Raster:
    """Return `values` on `band`'s grid, as `burn` draws them. Shapes whose value is NaN are left out."""
    known = ~np.isnan(values)
    parts, rows = single_parts(shapes[known])
    return band.with_band(burn(parts, values[known][rows], elsewhere))


def within(band: Raster, shapes: np.ndarray) -> Raster:
    """Return `band` with NoData outside the polygons."""
    mask = rasterize_values(band, shapes, np.zeros(len(shapes)), np.nan)
    return band.with_band(lambda window: band.read(1, window) + mask.read(1, window))


_REACH = 5
"""It is in standard deviations. Further off, an event adds less than four millionths of its peak."""
_EVENTS_AT_ONCE = 2048


def event_density(band: Raster, xy: np.ndarray, counts: np.ndarray, sigma: float) -> Raster:
    """Return events per km² at the centre of `band`'s valid cells.

    `xy` is in its cell space, `sigma` in metres.
    """
    spread = sigma / band.grid.ground_size

    def read(window: Window) -> np.ndarray:
        corner = np.array([window.col_off, window.row_off])
        size = np.array([window.width, window.height])
        near = np.flatnonzero((np.abs(xy - corner - size / 2) < size / 2 + _REACH * spread).all(axis=1))
        total = np.zeros((window.height, window.width))
        for start in range(0, len(near), _EVENTS_AT_ONCE):
            batch = near[start : start + _EVENTS_AT_ONCE]
            across, down = (
                _bell(xy[batch, axis] - corner[axis], size[axis], spread[axis]) for axis in (0, 1)
            )
            total += (down.T * counts[batch]) @ across
        return np.where(np.isnan(band.read(1, window)), np.nan, total * 1e6 / (2 * np.pi * sigma**2))

    return band.with_band(read)


def _bell(positions: np.ndarray, cells: int, spread: float) -> np.ndarray:
    """Return (events, cells) along one axis. The cut-off lies here so that it is the same for any tiling."""
    distance = np.abs(np.arange(cells) + 0.5 - positions[:, None]) / spread
    return np.where(distance < _REACH, np.exp(-0.5 * np.minimum(distance, _REACH) ** 2), 0)
