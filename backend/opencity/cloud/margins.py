"""A shape with a margin round it, at a cost that does not depend on how jagged it is."""

import threading

import numpy as np
import shapely
from affine import Affine
from rasterio import features
from scipy.ndimage import distance_transform_edt

from opencity.geometry import Box

_MAX_VERTICES = 1000
"""The time and memory of an exact buffer grow with the square of a jagged outline's vertices."""
_CELL = 0.25
_MAX_CELLS = 2000
"""This many lie along one side of the grid. A larger shape gets larger cells."""
_tracing = threading.Lock()
"""rasterio changes the process's warning filters while it works on an array."""


def with_margin(shape: shapely.Geometry, metres: float, within: Box | None = None) -> shapely.Geometry:
    """Return a new polygon that holds all within `metres` of `shape`, at least inside the box `within`.

    A shape of many vertices is traced on a grid of 0.25 m, and is right to about one cell.
    """
    if shapely.get_num_coordinates(shape) <= _MAX_VERTICES:
        return shape.buffer(metres, quad_segs=4)
    low, high = np.reshape(shape.bounds, (2, 2))
    if within is not None:
        low = np.maximum(low, (within.west, within.south))
        high = np.minimum(high, (within.east, within.north))
    cell = max(_CELL, ((high - low).max() + 2 * metres) / _MAX_CELLS)
    first = np.floor((low - metres) / cell) - 1
    width, height = (np.ceil((high + metres) / cell) + 1 - first).clip(1).astype(int)
    transform = Affine(cell, 0, first[0] * cell, 0, cell, first[1] * cell)
    with _tracing:
        held = features.rasterize([shape], (height, width), transform=transform, all_touched=metres > 0) > 0
        if not held.any():
            return shapely.Polygon()
        near = distance_transform_edt(~held) <= max(metres / cell - 0.5, 0)
        traced = features.shapes(near.astype(np.uint8), near, transform=transform)
        return shapely.MultiPolygon([shapely.geometry.shape(part) for part, _ in traced])
