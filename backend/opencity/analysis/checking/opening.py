"""Opening the map that a user names: a raster, or the polygons that `find` wrote."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import shapely

from opencity.analysis.checking.class_map import ClassMap
from opencity.analysis.zonal import open_raster
from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame, Grid
from opencity.io.burning import burn
from opencity.io.layers import Layer, read_layer, read_polygons, single_parts
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.reporting import Reporter

_CELL_METRES = 1.0


@contextmanager
def open_map(source: Raster | PathLike, area: PathLike | None, reporter: Reporter) -> Iterator[ClassMap]:
    """Yield the map in a raster, or that of polygons which were searched for in `area`."""
    with ExitStack() as stack:
        try:
            raster = stack.enter_context(open_raster(source))
        except OpenCityError as no_raster:
            if isinstance(source, Raster):
                raise
            try:
                finds = read_layer(source)
            except OpenCityError:
                raise no_raster from None
            raster = _as_raster(finds, area, reporter)
        yield ClassMap.of(raster)


def _as_raster(finds: Layer, area: PathLike | None, reporter: Reporter) -> Raster:
    """Return 1 in the polygons and 0 round them, on a grid that covers `area`."""
    if (shapely.get_dimensions(finds.table.geometry.to_numpy()) == 0).any():
        raise OpenCityError(
            finds.path, "it holds points, and no map", "Name the map first, and then the points."
        )
    if not area:
        raise OpenCityError(
            finds.path,
            "polygons do not say which ground was searched",
            "Give the confidence raster of find in their place, or give that ground as --area, such as the "
            "outline.geojson in the cloud's folder.",
        )
    reporter.warn("Polygons do not say which examples taught them. Make sure that no such point checks them.")
    frame = Frame(read_layer(area).table.estimate_utm_crs().to_wkt())
    grid = Grid.snapped(frame, Box(*shapely.total_bounds(read_polygons(area, frame))), _CELL_METRES)
    parts = single_parts(shapely.transform(finds.shapes_in(frame), grid.from_crs))[0]
    read = burn(parts, np.ones(len(parts)), 0)
    tags = {"TITLE": finds.title, "THRESHOLD": "1"}
    return Raster(grid, ("confidence",), lambda window, _: [read(window)], tags, str(finds.path))
