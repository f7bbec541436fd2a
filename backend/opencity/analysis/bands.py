"""One band of a raster, read tile by tile, so that memory does not grow with the city."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import shapely
from affine import Affine
from rasterio.errors import RasterioError
from rasterio.windows import Window, subdivide

from opencity.analysis.layers import Bounds, Layer
from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.sources.ortho.placing import named_sheet
from opencity.space import Frame

TILE = 1024
UNITS_TAG = "UNITS"
"""A raster with this tag holds estimates of the quantity that it names, and not scores."""
CLASSES_TAG = "CLASSES"
"""A JSON list: the names of the classes that the first band numbers from 1."""
_GDAL_CACHE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Band:
    """Values on a grid. Its *cell space* counts columns and rows from the first cell's outer corner."""

    path: Path
    crs: str
    transform: Affine
    width: int
    height: int
    tags: dict[str, str]
    read: Callable[[Window], np.ndarray]
    """A window's values as float64, with NaN for NoData."""
    classes: tuple[str, ...] = ()
    """Their names, where the values are the numbers of classes."""
    aspect: float = 1
    """A cell's height over its width on the ground. A square of degrees is no square there."""

    @property
    def bounds(self) -> Bounds:
        x, y = self.positions(np.array([0, self.width] * 2), np.array([0, 0, self.height, self.height])).T
        return x.min(), y.min(), x.max(), y.max()

    def tiles(self) -> list[Window]:
        return subdivide(Window(0, 0, self.width, self.height), TILE, TILE)

    def positions(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Cell space to the CRS, (n, 2)."""
        return _moved(self.transform, np.column_stack([columns, rows]))

    def cell_metres(self) -> np.ndarray:
        """A cell's width and height on the ground, at the raster's centre. NaN in a local CRS."""
        crs = pyproj.CRS(self.crs)
        if crs.geodetic_crs is None:
            return np.full(2, np.nan)
        corners = self.positions(self.width / 2 + np.array([0, 1, 0]), self.height / 2 + np.array([0, 0, 1]))
        to_degrees = pyproj.Transformer.from_crs(crs, "+proj=longlat +ellps=WGS84", always_xy=True)
        lon, lat = to_degrees.transform(*corners.T)
        return pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]

    def shapes_of(self, layer: Layer) -> np.ndarray:
        """The layer's geometries in cell space. At least one touches the grid."""
        shapes = shapely.transform(layer.shapes_in(Frame(self.crs)), lambda xy: _moved(~self.transform, xy))
        if not shapely.intersects(shapes, shapely.box(0, 0, self.width, self.height)).any():
            raise layer.apart_from(self.path, self.crs, self.bounds)
        return shapes


def outline(window: Window) -> shapely.Polygon:
    """A window's edge in cell space."""
    return shapely.box(
        window.col_off, window.row_off, window.col_off + window.width, window.row_off + window.height
    )


@contextmanager
def open_band(raster: PathLike, number: int) -> Iterator[Band]:
    """Open band `number`, counted from 1, of a raster that is named as `RasterFile.of` accepts."""
    sheet = named_sheet(raster)
    path = sheet.file.path
    if sheet.stated_crs is None:
        raise OpenCityError(path, "the raster has no CRS", "Assign it one in QGIS.")
    with sheet.open() as dataset, rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES):
        if not 1 <= number <= dataset.count:
            raise OpenCityError(path, f"it has no band {number}", f"Choose one from 1 to {dataset.count}.")

        def read(window: Window) -> np.ndarray:
            with _explained(path):
                stored = dataset.read(number, window=window, masked=True).astype(np.float64).filled(np.nan)
            stored[np.isinf(stored)] = np.nan
            return stored * dataset.scales[number - 1] + dataset.offsets[number - 1]

        tags = dataset.tags()
        classes = _classes(tags) if number == 1 else ()
        crs = sheet.stated_crs.to_wkt()
        band = Band(path, crs, sheet.transform, sheet.width, sheet.height, tags, read, classes)
        across, down = band.cell_metres()
        yield replace(band, aspect=down / across if 0 < across < np.inf else 1)


def _classes(tags: dict[str, str]) -> tuple[str, ...]:
    """Another program may use the tag's name for something else."""
    try:
        names = json.loads(tags.get(CLASSES_TAG, "[]"))
    except ValueError:
        return ()
    return tuple(map(str, names)) if isinstance(names, list) else ()


def _moved(transform: Affine, xy: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = transform[:6]
    return np.column_stack([a * xy[:, 0] + b * xy[:, 1] + c, d * xy[:, 0] + e * xy[:, 1] + f])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        cause = f"cannot be read as a raster ({error.__cause__ or error})"
        raise OpenCityError(path, cause, "Choose a whole GeoTIFF, such as one that score wrote.") from error
