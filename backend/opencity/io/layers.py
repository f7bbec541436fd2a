"""Reading users' vector layers, in any CRS, into the space of a cloud or a raster."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import shapely

from opencity.errors import OpenCityError
from opencity.geometry import Bounds, Frame
from opencity.io.datum import check_datum_shift
from opencity.io.names import VectorFile
from opencity.io.outputs import PathLike
from opencity.io.vectors.reading import read_stored
from opencity.io.vectors.shapes import from_wkb
from opencity.io.vectors.stored import Stored, plain_values
from opencity.io.vectors.tables import column_name

if TYPE_CHECKING:
    from opencity.io.raster import Raster

MANY_VERTICES = 10_000
EQUAL_AREA = "EPSG:6933"


@dataclass(frozen=True)
class Layer:
    """A layer's rows in their stored order. Curves are short straight pieces, and solids their footprints."""

    path: Path
    name: str
    table: gpd.GeoDataFrame
    """It holds the geometry, and the fields that were asked for, under the names they were asked by."""
    read_all: Callable[[], Stored] | None = None
    """It gives `stored`. A layer without it is stored as its `table`."""
    table_rows: Sequence[int] | None = None
    """For a CSV file or a sheet it holds the number that a spreadsheet shows beside each feature."""
    frame: gpd.GeoDataFrame | None = None
    """This is the user's own GeoDataFrame, where the layer came from one."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def title(self) -> str:
        """The name for people to read. The plugin puts a space before one that a GeoPackage would refuse."""
        return self.name.strip()

    @property
    def row_numbers(self) -> Sequence[int]:
        """Return what a message calls each row."""
        return self.table_rows or range(1, len(self) + 1)

    @property
    def stored(self) -> Stored:
        """Return every field and the untouched geometry, to be copied."""
        stored = self.read_all() if self.read_all else Stored.of_frame(self.table, self.name)
        # A shapefile calls itself Polygon and holds multipolygons too.
        is_mixed = not set(self.table.geom_type.dropna()) <= {stored.geometry_type.split()[0]}
        kind = "Unknown" if is_mixed else stored.geometry_type
        return replace(stored, geometry_type=kind, crs=self.table.crs.to_wkt())

    def check_fields(self) -> None:
        """Fail now, before the long work, if the fields cannot be read for copying."""
        if self.read_all:
            self.read_all()

    def shapes_in(self, frame: Frame, most_vertices: float = np.inf) -> np.ndarray:
        """Return valid 2D geometries in `frame`'s metres: None where missing, empty or impossible to place.

        One of more than `most_vertices` is not repaired, since checking a jagged one takes quadratic time.
        """
        shapes = self._converted(frame, most_vertices)
        corners = self.table.geometry.bounds.to_numpy()[~shapely.is_missing(shapes), :2]
        if len(corners):
            middle = np.median(corners, axis=0).tolist()
            check_datum_shift(self.path, self.table.crs, frame.crs, middle, "--layer-crs")
        return shapes

    def shapes_on(self, raster: "Raster") -> np.ndarray:
        """Return the geometries in the raster's cell space. At least one touches its grid."""
        grid = raster.grid
        shapes = shapely.transform(self.shapes_in(Frame(grid.frame.crs)), grid.from_crs)
        if not shapely.intersects(shapes, shapely.box(0, 0, grid.width, grid.height)).any():
            raise self.apart_from(raster.name, grid.frame.crs, grid.bounds)
        return shapes

    def square_metres(self) -> np.ndarray:
        """Return each feature's area on the ellipsoid, whatever the layer's CRS; 0 for all but polygons."""
        return np.nan_to_num(shapely.area(self._converted(Frame(EQUAL_AREA), MANY_VERTICES)))

    def apart_from(self, other: object, crs: str, bounds: Bounds) -> OpenCityError:
        """Return the error for a layer that misses `other`, whose extent in `crs` is `bounds`."""
        own = _extent(self.table.total_bounds, self.table.crs)
        others = _extent(bounds, pyproj.CRS(crs))
        return OpenCityError(
            self.path,
            f"no feature overlaps {other}. The layer spans {own}, and the other {others}",
            "Check that they show the same place, and that each has its true CRS (--layer-crs).",
        )

    def _converted(self, frame: Frame, most_vertices: float) -> np.ndarray:
        if len(self) == 0:
            return np.empty(0, object)
        try:
            moved = self.table.geometry.to_crs(frame.crs).to_numpy()
        except pyproj.exceptions.ProjError as error:
            cause = f"its CRS ({self.table.crs.name}) cannot be converted to {pyproj.CRS(frame.crs).name}"
            raise OpenCityError(self.path, cause, "Name its true CRS with --layer-crs.") from error
        coordinates, rows = shapely.get_coordinates(moved, return_index=True)
        shapes = shapely.set_coordinates(moved.copy(), frame.from_crs(coordinates))
        shapes[rows[~np.isfinite(coordinates).all(axis=1)]] = None
        checked = np.flatnonzero(shapely.get_num_coordinates(shapes) <= most_vertices)
        invalid = checked[~shapely.is_valid(shapes[checked])]
        shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
        shapes[shapely.is_empty(shapes)] = None
        return shapes


def read_layer(
    source: PathLike, layer: str | None = None, fields: Sequence[str] = (), optional: Sequence[str] = ()
) -> Layer:
    """Read the geometry and `fields` of a vector file, a table of points or a GeoDataFrame.

    `source` may be a `VectorFile`, or end in `|layername=NAME`. Field names match in any letter case.
    The `optional` fields are read where the layer has them.
    """
    file = VectorFile.of(source)
    file = replace(file, layer=layer or file.layer)
    if file.frame is not None:
        return _of_frame(file, [*fields, *_present(optional, file.frame.columns)])
    stored = read_stored(file, with_fields=bool(fields or optional))
    fields = [*fields, *_present(optional, stored.fields.column_names)]
    read_all = cache(lambda: stored if stored.has_fields else read_stored(file))
    return Layer(file.path, stored.name, _as_frame(stored, file, fields), read_all, stored.table_rows)


def read_polygons(source: PathLike, frame: Frame, layer: str | None = None) -> np.ndarray:
    """Return the layer's valid polygons and multipolygons in `frame`'s metres, one a feature; at least
    one.
    """
    read = read_layer(source, layer)
    parts, rows = single_parts(read.shapes_in(frame))
    areas = shapely.get_dimensions(parts) == 2
    if not areas.any():
        raise OpenCityError(read.path, "it holds no polygon", "Choose a polygon layer with its true CRS.")
    return shapely.multipolygons(parts[areas], indices=np.unique(rows[areas], return_inverse=True)[1])


def single_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return plain polygons, lines and points, and the row of each.

    A collection counts by its highest dimension.
    """
    parts, rows = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, inner = shapely.get_parts(parts, return_index=True)
        rows = rows[inner]
    keep = (shapely.get_dimensions(parts) == shapely.get_dimensions(shapes)[rows]) & ~shapely.is_empty(parts)
    return parts[keep], rows[keep]


def _of_frame(file: VectorFile, fields: Sequence[str]) -> Layer:
    """Only the columns that are asked for are converted, since the others may hold any Python object."""
    frame = file.frame
    if frame.active_geometry_name is None:
        raise OpenCityError(file, "it has no geometry", "Choose its column with set_geometry.")
    names = [name for name in frame.columns if isinstance(name, str)]
    values = {field: frame[_find_field(file, field, names)].array for field in fields}
    crs = _crs(frame.crs and frame.crs.to_wkt(), file)
    shapes = shapely.force_2d(frame.geometry.to_numpy())
    table = gpd.GeoDataFrame(pd.DataFrame(values, range(len(frame))), geometry=shapes, crs=crs)
    return Layer(file.path, file.path.name, table, cache(lambda: _stored(file)), frame=frame)


def _stored(file: VectorFile) -> Stored:
    try:
        return Stored.of_frame(file.frame, file.path.name)
    except (pa.ArrowException, ValueError) as error:
        remedy = "Give each column one name of its own and one type, such as text."
        raise OpenCityError(file, f"it cannot be written to a file ({error})", remedy) from error


def _as_frame(stored: Stored, file: VectorFile, fields: Sequence[str]) -> gpd.GeoDataFrame:
    shapes = None if stored.wkb is None else from_wkb(stored.wkb)
    if shapes is None or (len(shapes) and shapely.is_missing(shapes).all()):
        raise OpenCityError(file, "it has no geometry", "Choose a layer of polygons, lines or points.")
    columns = {
        field: plain_values(stored.fields[_find_field(file, field, stored.fields.column_names)])
        for field in fields
    }
    values = {field: column.to_pandas(integer_object_nulls=True) for field, column in columns.items()}
    return gpd.GeoDataFrame(
        pd.DataFrame(values, range(len(shapes))), geometry=shapes, crs=_crs(stored.crs, file)
    )


def _crs(stated: str | None, file: VectorFile) -> pyproj.CRS:
    """Return the first of the user's CRS, the file's and the default that ties the layer to the Earth."""
    remedy = "Name its CRS with --layer-crs, such as EPSG:25832."
    for given in filter(None, (file.crs, stated, file.default_crs)):
        try:
            crs = pyproj.CRS.from_user_input(given)
        except pyproj.exceptions.CRSError as error:
            raise OpenCityError(file, f"the CRS {str(given)[:60]!r} is unknown", remedy) from error
        if crs.geodetic_crs is not None and not crs.name.startswith("Undefined"):
            return crs
    raise OpenCityError(file, "the layer has no CRS", remedy)


def _present(wanted: Sequence[str], names: Iterable[object]) -> list[str]:
    known = set(map(column_name, names))
    return [name for name in wanted if column_name(name) in known]


def _find_field(file: VectorFile, wanted: str, names: Sequence[str]) -> str:
    alike = [name for name in names if column_name(name) == column_name(wanted)]
    if wanted in names or len(alike) == 1:
        return wanted if wanted in names else alike[0]
    raise OpenCityError(file, f"it has no field {wanted!r}", f"Its fields are: {', '.join(names) or 'none'}.")


def _extent(bounds: Sequence[float], crs: pyproj.CRS) -> str:
    if not np.isfinite(bounds).all():
        return "nothing"
    west, south, east, north = (f"{value:.{5 if crs.is_geographic else 0}f}" for value in bounds)
    return f"{west}, {south} to {east}, {north} in {crs.name}"
