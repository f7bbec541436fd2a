"""Where a cloud has points."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from opencity.cloud.manifest import OUTLINE, Manifest
from opencity.io.outputs import write_text

_CELL = 2


def covered(xyz: np.ndarray) -> tuple[shapely.Geometry, float]:
    """Return the 2 m ground cells that hold any of the positions, as one shape, and the area of the 1 m
    cells.
    """
    metres = np.floor(xyz[:, :2]).astype(np.int64)
    first = metres.min(axis=0) // _CELL
    width, height = metres.max(axis=0) // _CELL - first + 1
    fine = np.zeros((height * _CELL, width * _CELL), bool)
    fine[tuple((metres - first * _CELL).T[::-1])] = True
    cells = fine.reshape(height, _CELL, width, _CELL).any(axis=(1, 3))
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    (west, east) = (edges + first[0]).reshape(-1, 2).T * _CELL
    south = (rows[::2] + first[1]) * _CELL
    return shapely.union_all(shapely.box(west, south, east, south + _CELL)).simplify(0), float(fine.sum())


def write_outline(cloud: Path, manifest: Manifest, pieces: Sequence[shapely.Geometry]) -> Path:
    """Write GeoJSON, and so in WGS 84."""
    shape = shapely.union_all(pieces).segmentize(200)
    shape = shapely.orient_polygons(
        shapely.transform(shape, lambda xy: manifest.frame.to_crs(xy, "OGC:CRS84"))
    )
    properties = {"cloud": cloud.name, "model": manifest.model.name, "method": manifest.method}
    feature = {"type": "Feature", "properties": properties, "geometry": shape.__geo_interface__}
    write_text(cloud / OUTLINE, json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return cloud / OUTLINE
