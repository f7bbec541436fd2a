"""How much of each shape each class of a raster covers, and how much of it was not seen."""

from collections.abc import Iterable

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.analysis.zonal import Zones, cell_areas, seen_cell_areas
from opencity.geometry import Grid
from opencity.io.columns import Columns
from opencity.io.field_names import field_stems
from opencity.io.raster import Raster

_UNSEEN = "unseen"
_ALL_SEEN = 1 - 1e-6
"""The cells' weights have single precision, so a shape that is seen to this share is seen whole."""


def class_shares(band: Raster, shapes: np.ndarray, tiles: Iterable[Window]) -> tuple[Columns, Columns]:
    """Return the commonest class under `shapes`, which are in cell space, and the figures of every class.

    The first has `class`, `share` and `cover`. The second has `NAME_m2` and `NAME_pct` for each class and
    then for the unseen part. A class's percent is of what was seen, and the unseen percent of the whole
    shape. Lines and points have no square metres.
    """
    zones = Zones(shapes, band.grid.aspect)
    totals = np.zeros((zones.count, len(band.classes)))
    for owners, values, weights in zones.under(band, tiles):
        named = np.isin(values, np.arange(len(band.classes)) + 1)
        np.add.at(totals, (owners[named], values[named].astype(int) - 1), weights[named])
    weight = totals.sum(axis=1)
    shares = totals / np.where(weight > 0, weight, np.nan)[:, None]
    names = np.array(band.classes, object)[totals.argmax(axis=1)]
    names[weight == 0] = None
    majority = {"class": names, "share": shares.max(axis=1), "cover": zones.share(weight)}

    whole, seen = _ground_sizes(band.grid, shapes, zones.whole_weights(), weight)
    to_square_metres = np.where(shapely.get_dimensions(shapes) == 2, 1, np.nan)
    columns = {}
    for stem, share in zip(field_stems(band.classes, [_UNSEEN]), shares.T, strict=True):
        columns[f"{stem}_m2"] = share * seen * to_square_metres
        columns[f"{stem}_pct"] = 100 * share
    columns[f"{_UNSEEN}_m2"] = (whole - seen) * to_square_metres
    columns[f"{_UNSEEN}_pct"] = 100 * (1 - seen / whole)
    return majority, columns


def _ground_sizes(
    grid: Grid, shapes: np.ndarray, whole: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the weights of each whole shape, and of its seen part, into square metres on the ellipsoid.

    Lines and points keep their weights. A missing shape has NaN.
    """
    whole = np.where(whole > 0, whole, np.nan)
    is_all_seen = seen >= _ALL_SEEN * whole
    seen = seen.copy()
    polygons = np.flatnonzero((shapely.get_dimensions(shapes) == 2) & (whole > 0))
    whole[polygons] *= cell_areas(grid, shapely.get_coordinates(shapely.centroid(shapes[polygons])))
    seen[polygons] *= seen_cell_areas(grid, shapes[polygons])
    return whole, np.where(is_all_seen, whole, np.minimum(seen, whole))
