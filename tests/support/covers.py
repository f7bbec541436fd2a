"""Small maps of classes whose truth is known, and a user who labels points from that truth."""

import json

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from affine import Affine

from opencity.geometry import Frame, Grid
from opencity.io.raster import Raster

CRS = "EPSG:25832"
WEST, NORTH = 500_000, 5_800_000
"""The central meridian lies here, so a cell has 1 / 0.9996² square metres."""
NAMES = ["building", "low vegetation", "tree"]
_FRAME = Frame(pyproj.CRS(CRS).to_wkt())


def raster_of(values, confidence=None, **tags):
    cells = np.array([values] if confidence is None else [values, confidence], np.float32)
    grid = Grid(_FRAME, Affine(1, 0, WEST, 0, -1, NORTH), cells.shape[1:])
    bands = ("class", "confidence")[: len(cells)]
    return Raster(grid, bands, lambda at, asked: cells[:, *at.toslices()][list(asked)], tags, "map")


def class_raster(classes, names=NAMES, confidence=None, **tags):
    """`classes` counts from 0."""
    return raster_of(np.add(classes, 1), confidence, CLASSES=json.dumps(names), TITLE="Cover", **tags)


def stripes(widths, height=100):
    return np.tile(np.repeat(np.arange(len(widths)), widths), (height, 1))


MAPPED = stripes([10, 60, 30])
TRUTH = stripes([20, 45, 35])
"""So the map is right on 85% of the area, and shows half of the buildings."""


def points_at(cells, **columns):
    """Return points at (column, row) in cell space."""
    return gpd.GeoDataFrame(
        columns, geometry=shapely.points(np.multiply(cells, (1, -1)) + np.array([WEST, NORTH])), crs=CRS
    )


def boxes(*edges, **columns):
    """Return polygons from (left, top, right, bottom) in cell space."""
    shapes = [shapely.box(WEST + a, NORTH - d, WEST + c, NORTH - b) for a, b, c, d in edges]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)


def values_at(points, cells):
    xy = points.to_crs(CRS).get_coordinates()
    return cells[(NORTH - xy.y).astype(int), (xy.x - WEST).astype(int)]


def labelled(points, truth=TRUTH, names=NAMES):
    return points.assign(label=np.array(names, object)[values_at(points, truth)])


def plain_sample(count=150, seed=0):
    return labelled(points_at(np.random.default_rng(seed).uniform(0, 100, (count, 2))))
