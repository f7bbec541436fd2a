"""The user's building outlines: read, kept in the cloud, and drawn onto a plan block by block."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from skimage.segmentation import expand_labels

from opencity.cloud.manifest import digest
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.arrays import load_arrays, save_arrays
from opencity.io.layers import read_polygons
from opencity.io.outputs import PathLike, check_folder
from opencity.options import packaged
from opencity.sources.model import Source
from opencity.views.camera import Camera

_SETTINGS = packaged("footprints")


def read_outlines(path: PathLike, source: Source) -> np.ndarray:
    """Return the distinct single polygons on the source, largest first, whatever their order in the file."""
    outlines = shapely.get_parts(read_polygons(path, source.frame))
    box = source.bounds
    outlines = outlines[shapely.intersects(outlines, shapely.box(*box.edges))]
    outlines = outlines[shapely.area(outlines) >= _SETTINGS["least_square_metres"]]
    if not len(outlines):
        cause = f"no polygon of {_SETTINGS['least_square_metres']} m² or more lies on {source.path}"
        remedy = "Check that they show the same place, and that each has its true CRS."
        raise OpenCityError(path, cause, remedy)
    if (widest := _widths(outlines).max()) > _SETTINGS["most_metres"]:
        cause = f"a polygon is {widest:,.0f} m across, and the limit is {_SETTINGS['most_metres']:,} m"
        raise OpenCityError(path, cause, "Choose a layer of buildings.")
    outlines = shapely.from_wkb(sorted(set(shapely.to_wkb(shapely.normalize(outlines)))))
    return outlines[np.argsort(-shapely.area(outlines), kind="stable")]


def store_outlines(outlines: np.ndarray, folder: Path) -> str:
    """The name of their file in `folder`."""
    path = folder / f"footprints-{name_of(outlines)}.npz"
    _, corners, (rings, polygons) = shapely.to_ragged_array(outlines)
    check_folder(folder, path)
    save_arrays(path, {"corners": corners, "rings": rings, "polygons": polygons})
    return path.name


def load_outlines(path: Path) -> np.ndarray:
    corners, *offsets = load_arrays(path, ["corners", "rings", "polygons"]).values()
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, offsets)


def name_of(*groups: np.ndarray) -> str:
    """It changes with any of the outlines, and with the settings."""
    return digest([_SETTINGS, *(shapely.to_wkb(outlines, hex=True).tolist() for outlines in groups)])


def blocks(outlines: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the numbers of the outlines centred in each square of the map, row by row."""
    bounds = shapely.bounds(outlines)
    column, row = np.floor((bounds[:, :2] + bounds[:, 2:]) / 2 / _SETTINGS["block_metres"]).T
    order = np.lexsort([column, row])
    yield from np.split(order, np.flatnonzero((np.diff(row[order]) != 0) | (np.diff(column[order]) != 0)) + 1)


def reach(outlines: np.ndarray) -> shapely.Polygon:
    """Return the box beyond which no place belongs to one of them."""
    return shapely.box(*shapely.total_bounds(outlines)).buffer(2 * _SETTINGS["margin_metres"]).envelope


def plan_of(outlines: np.ndarray, box: Box) -> tuple[Camera, np.ndarray]:
    """Return a camera above `box`, and the number of the outline at each of its pixels, or -1.

    Later outlines cover earlier ones. Each grows a little into open ground, to take in eaves and facades.
    """
    cell = _SETTINGS["cell_metres"]
    west = math.floor(box.west / cell) * cell
    north = math.ceil(box.north / cell) * cell
    pixels = math.ceil(max(box.east - west, north - box.south) / cell)
    numbered = zip(outlines, range(1, len(outlines) + 1), strict=True)
    drawn = rasterize(
        numbered, (pixels, pixels), transform=Affine(cell, 0, west, 0, -cell, north), dtype="int32"
    )
    camera = Camera((west + pixels * cell / 2, north - pixels * cell / 2, 0), 0, 90, pixels, 1 / cell)
    return camera, expand_labels(drawn, _SETTINGS["margin_metres"] / cell) - 1


def _widths(outlines: np.ndarray) -> np.ndarray:
    bounds = shapely.bounds(outlines)
    return (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
