"""The pieces of objects in one block of cells.

An object is a connected area whose extent is above a level, and it is found if its evidence is high anywhere.
So it is found strictly and outlined loosely.
"""

from dataclasses import dataclass

import contourpy
import numpy as np
import shapely
from rasterio.windows import Window
from scipy import ndimage

from opencity.scoring.cells import CellMeans, slices_in
from opencity.scoring.edges import over_squares
from opencity.scoring.evidence import OUTLINE_LEVEL

SMALL_HOLE = 30
"""A hole of fewer square metres is filled, and so is one in which nothing speaks against the thing."""
HOLE_STEP = 4
_PEAK_METRES = 4
OVERLAP = _PEAK_METRES + 2
"""A block reads so many cells of its neighbours."""
_PEAK_SHARE = 0.42
"""Beside a strong peak the outline lies at this share of it, or the halo of a pool would count as water."""
_AGAINST = -1.5
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Block:
    pieces: np.ndarray
    """These are polygons in cell space that hold a seed, or that go on in another block."""
    peaks: np.ndarray
    """It holds (pieces, 3): each one's highest evidence, and where that is. With no seed it is -inf."""
    is_cut: np.ndarray
    """It holds (pieces, 4): whether each reaches the block's left, top, right and bottom edge."""
    against: np.ndarray
    """It says at every `HOLE_STEP`-th cell whether that is unseen, or clearly not the thing."""


def heights(extent: np.ndarray, cell_size: float) -> np.ndarray:
    """Return how far each cell's `extent` lies above the level of an outline, or NaN if it is unseen."""
    peaks = over_squares(np.fmax, extent, round(_PEAK_METRES / cell_size), np.nan)
    return extent - np.maximum(OUTLINE_LEVEL, _PEAK_SHARE * peaks)


def speaks_against(extent: np.ndarray) -> np.ndarray:
    """Return which cells are unseen, or clearly not the thing."""
    return ~(extent - OUTLINE_LEVEL > _AGAINST)


def outline(means: CellMeans, window: Window, least: float) -> Block:
    """Contour from this block's cell centres to the first of the next block's, so that their pieces meet."""
    wider = means.clipped(window, OVERLAP)
    evidence, extent = means.read(wider)[0]
    height = np.pad(heights(extent, 1), 1, constant_values=np.nan)
    # Beyond the data a cell mirrors its neighbour below zero, so that an outline ends on the data's edge.
    unseen = np.isnan(height)
    height[unseen] = -np.fmax(over_squares(np.fmax, height, 1, np.nan)[unseen], 0.1)
    rows, columns = (
        slice(own.start + (offset > 0), own.stop + 2)
        for own, offset in zip(slices_in(window, wider), (window.row_off, window.col_off), strict=True)
    )
    x = np.arange(columns.start, columns.stop) + wider.col_off - 0.5
    y = np.arange(rows.start, rows.stop) + wider.row_off - 0.5
    own = height[rows, columns]
    pieces = _contours(x, y, own)
    values = np.pad(evidence, 1)[rows, columns].ravel()
    peaks = np.full((len(pieces), 3), -np.inf)
    if (seeds := np.flatnonzero((values >= least) & (own > 0).ravel())).size:
        labels = ndimage.label(own > 0)[0].ravel()[seeds]
        seeds = seeds[highest_of_each(labels, values[seeds])]
        found = np.column_stack([values[seeds], x[seeds % len(x)], y[seeds // len(x)]])
        piece, seed = shapely.STRtree(shapely.points(found[:, 1:])).query(pieces, "intersects")
        best = highest_of_each(piece, found[seed, 0])
        peaks[piece[best]] = found[seed[best]]
    is_cut = np.abs(shapely.bounds(pieces) - (x[0], y[0], x[-1], y[-1])) < _ROUNDING
    kept = is_cut.any(axis=1) | (peaks[:, 0] >= least)
    against = speaks_against(extent[slices_in(window, wider)][::HOLE_STEP, ::HOLE_STEP])
    return Block(pieces[kept], peaks[kept], is_cut[kept], against)


def highest_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the place of the first highest of `values` in each of the numbered `groups`, in their order."""
    highest = np.full(groups.max(initial=0) + 1, -np.inf, values.dtype)
    np.maximum.at(highest, groups, values)
    places = np.flatnonzero(values == highest[groups])
    return places[np.unique(groups[places], return_index=True)[1]]


def _contours(x: np.ndarray, y: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the polygons in which `heights` (y, x) is above 0."""
    generator = contourpy.contour_generator(x, y, heights, fill_type="ChunkCombinedOffsetOffset")
    (points,), (rings,), (polygons,) = generator.filled(0, np.inf)  # type: ignore[misc]
    if points is None:
        return np.empty(0, object)
    found = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, polygons))
    invalid = ~shapely.is_valid(found)
    found[invalid] = shapely.make_valid(found[invalid], method="structure", keep_collapsed=False)
    return shapely.get_parts(found[~shapely.is_empty(found)])
