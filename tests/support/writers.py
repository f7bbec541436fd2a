"""One quick command for each kind of file that OpenCity writes."""

import opencity
from support import project
from support.explore import QUIET

SUFFIXES = [".tif", ".laz", ".gpkg", ".shp", ".geojson", ".fgb", ".csv", ".xlsx", ".parquet"]


def writer(suffix, folder):
    """Return a function that writes such a file to the path that it gets. Its inputs go into `folder`."""
    if suffix in (".tif", ".laz"):
        command = opencity.coverage if suffix == ".tif" else opencity.export_points
        return lambda path: command(project.STORED_CLOUD, path, **QUIET)
    inputs = project.raster(folder / "score.tif"), project.layer(folder / "parcels.gpkg").path
    return lambda path: opencity.join(*inputs, path, **QUIET)
