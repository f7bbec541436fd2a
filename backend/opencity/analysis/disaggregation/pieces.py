"""Targets cut along the zones' borders."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

_REACH_METRES = 25
"""A point stands for what lies within this distance, and nearer to it than to any other."""
_SLIVER_METRES = 2
_SLIVER_SHARE = 0.2


@dataclass(frozen=True)
class Pieces:
    """Each array has an entry for each pair of a target and a zone that holds some of it."""

    target: np.ndarray
    zone: np.ndarray
    shapes: np.ndarray
    square_metres: np.ndarray
    """Targets of one shape, such as the flats of a house, divide its area among them."""

    def __len__(self) -> int:
        return len(self.target)


def cut(targets: np.ndarray, zones: np.ndarray) -> Pieces:
    """Return the parts of `targets`, which are polygons, points or None, in each of `zones`."""
    zone, target = shapely.STRtree(targets).query(zones, "intersects")
    is_point = shapely.get_dimensions(targets) == 0
    shapes = targets.copy()
    shapes[is_point] = _catchments(shapely.get_coordinates(targets[is_point]))
    parts = shapes[target]
    shapely.prepare(zones)
    straddles = ~is_point[target] & ~shapely.contains_properly(zones[zone], parts)
    parts[straddles] = shapely.intersection(parts[straddles], zones[zone[straddles]])
    areas = shapely.area(parts)
    # Layers that were drawn apart leave slivers. A zone with no target of its own would heap its count there.
    smaller = np.minimum(shapely.area(shapes)[target], shapely.area(zones)[zone])
    is_thin = 2 * areas <= _SLIVER_METRES * shapely.length(parts)
    kept = (areas > 0) & ~(is_thin & (areas < _SLIVER_SHARE * smaller))
    # A point on a border belongs to one side.
    kept &= ~(is_point[target] & pd.Index(target).duplicated())
    return Pieces(target[kept], zone[kept], parts[kept], (areas / _copies(shapes)[target])[kept])


def _copies(shapes: np.ndarray) -> np.ndarray:
    """Return how many rows have each row's shape."""
    numbers = pd.factorize(shapely.to_wkb(shapely.normalize(shapes)), use_na_sentinel=False)[0]
    return np.bincount(numbers)[numbers]


def _catchments(xy: np.ndarray) -> np.ndarray:
    """Return the polygon that each point stands for. Points at one place have the same."""
    places, numbers = np.unique(xy.round(1), axis=0, return_inverse=True)
    discs = shapely.buffer(shapely.points(places), _REACH_METRES, quad_segs=4)
    if len(places) > 1:
        everything = shapely.box(*shapely.total_bounds(discs))
        cells = shapely.voronoi_polygons(shapely.multipoints(places), extend_to=everything, ordered=True)
        discs = shapely.intersection(discs, shapely.convex_hull(shapely.get_parts(cells)))
    return discs[numbers]
