"""Footprints become labels by cell, as in the paper's tables 1 and 5: inside one, or outside all."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from opencity.analysis.labels.values import Labels
from opencity.analysis.layers import Layer
from opencity.analysis.learning.clouds import Placed, reach
from opencity.cloud.reader import Cloud
from opencity.errors import OpenCityError

CLASSES = "outside", "inside"
CELLS = 4000


def labelled_cells(
    footprints: Layer, area: Layer | None, clouds: Sequence[Cloud], cell_size: float, seed: int
) -> tuple[Layer, Labels]:
    """A uniform sample of the cells where footprints were mapped: `area`, or else their convex hull."""
    rng, tables = np.random.default_rng(seed), []
    outlines = [_polygons(footprints, shapes) for shapes in Placed(footprints, clouds).shapes]
    if area is not None:
        Placed(area, clouds)  # This refuses an area that misses every cloud.
    for cloud, shapes in zip(clouds, outlines, strict=True):
        if area is None:
            mapped = shapely.GeometryCollection(
                list(shapes[shapely.intersects(reach(cloud), shapes)])
            ).convex_hull
        else:
            mapped = shapely.union_all(_polygons(area, area.shapes_in(cloud.frame)))
        x, y = _centres(mapped & reach(cloud, 0), cell_size, CELLS // len(clouds), rng).T
        inside = np.zeros(len(x))
        inside[shapely.STRtree(shapely.points(x, y)).query(shapes, "intersects")[1]] = 1
        corners = np.array([x, y, x, y]) + np.array([[-0.5], [-0.5], [0.5], [0.5]]) * cell_size
        cells = shapely.box(*corners / cloud.frame.metres_per_unit)
        table = gpd.GeoDataFrame({"inside": inside}, geometry=cells, crs=cloud.frame.crs)
        tables.append(table.to_crs(footprints.table.crs))
    table = pd.concat(tables, ignore_index=True)
    if table["inside"].nunique() < 2:
        cause = "on the cloud, the mapped area has no cells inside the footprints or none outside them"
        raise OpenCityError(footprints.path, cause, "Give the area in which all footprints were mapped.")
    return Layer(footprints.path, footprints.name, table), Labels(table["inside"].to_numpy(), CLASSES)


def _polygons(layer: Layer, shapes: np.ndarray) -> np.ndarray:
    areas = shapely.get_dimensions(shapes) == 2
    if not areas.any():
        raise OpenCityError(layer.path, "it holds no polygon", "Choose polygons, or name the field to learn.")
    return shapes[areas]


def _centres(area: shapely.Geometry, cell_size: float, count: int, rng: np.random.Generator) -> np.ndarray:
    if area.area == 0:
        return np.empty((0, 2))
    drawn = gpd.GeoSeries([area]).sample_points(count, rng=rng).get_coordinates().to_numpy()
    centres = (np.unique(drawn // cell_size, axis=0) + 0.5) * cell_size
    return centres[shapely.contains_xy(area, centres)]
