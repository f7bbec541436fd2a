"""A CSV file or a sheet as a layer: its rows have coordinates, or a geometry as WKT."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import shapely

from opencity.errors import OpenCityError
from opencity.io.names import VectorFile
from opencity.io.vectors.stored import Stored, free_names
from opencity.io.vectors.tables import Header, Table, column_name

_DEGREES = [(x, y) for x in ("lon", "lng", "long", "longitude") for y in ("lat", "latitude")]
_GEOMETRY_COLUMNS = [("wkt",), *_DEGREES, ("x", "y"), ("easting", "northing")]
_WGS84 = "EPSG:4326"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
_CSVT_TYPES = {"integer": pa.int64(), "integer64": pa.int64(), "real": pa.float64(), "date": pa.date32()}

POINTS_HEADER = Header(
    lambda names: any(names.issuperset(columns) for columns in _GEOMETRY_COLUMNS),
    "lon and lat, x and y, or WKT",
)


def as_layer(table: Table, file: VectorFile, stem: str, prj: str | None, csvt: str | None) -> Stored:
    """Give each row its geometry. `prj` and `csvt` are the text of the sidecars that GDAL and QGIS write."""
    for number, row in table.rows.items():
        if len(row) < len(table.header):
            cause = f"row {number} has 1 cell and the header {len(table.header)}"
            raise OpenCityError(file, cause, "Complete the row, or remove it if it is a note.")
    named = set(map(column_name, table.header))
    chosen = next(names for names in _GEOMETRY_COLUMNS if named.issuperset(names))
    places = [table.find(file, name) for name in chosen]
    cells = list(zip(*table.rows.values(), strict=True))
    types = next(csv.reader((csvt or "").splitlines()), [])
    columns = [_typed(one, types[place] if place < len(types) else "") for place, one in enumerate(cells)]
    if chosen == ("wkt",):
        shapes = _from_wkt(file, table, cells[places[0]])
    else:
        xy = np.column_stack([_coordinates(file, table, place) for place in places])
        shapes = _points(file, table, xy)
        for place, values in zip(places, xy.T, strict=True):
            columns[place] = pa.array(values, from_pandas=True)
    crs = _crs(file, table, chosen, shapes, prj)
    wkb = pa.chunked_array([pa.array(shapely.to_wkb(shapes), pa.binary())])
    kind = "Unknown" if chosen == ("wkt",) else "Point"
    return Stored(
        table.sheet or stem, _named(table.header, columns), wkb, kind, crs, table_rows=list(table.rows)
    )


def _coordinates(file: VectorFile, table: Table, place: int) -> list[float]:
    """Coordinates have no thousands separators, so a comma is a decimal mark."""
    values = []
    for number, row in table.rows.items():
        text = "" if row[place] is None else unicodedata.normalize("NFKC", str(row[place])).strip().casefold()
        bare = text.replace("−", "-").replace(",", ".").removesuffix("°")
        if not _NUMBER.fullmatch(bare) and text not in _BLANKS:
            cause = f"{row[place]!r} in row {number}, column {table.header[place]}, is not a coordinate"
            raise OpenCityError(file, cause, "Write plain degrees such as -9.735, or plain metres.")
        values.append(np.nan if text in _BLANKS else float(bare))
    return values


def _points(file: VectorFile, table: Table, xy: np.ndarray) -> np.ndarray:
    missing = np.isnan(xy)
    if len(halves := np.flatnonzero(missing[:, 0] != missing[:, 1])):
        cause = f"row {list(table.rows)[halves[0]]} has only one of its two coordinates"
        raise OpenCityError(file, cause, "Give both, or leave both empty.")
    return np.where(missing[:, 0], np.array(None), shapely.points(xy))


def _from_wkt(file: VectorFile, table: Table, cells: Sequence[object]) -> np.ndarray:
    shapes = []
    for number, cell in zip(table.rows, cells, strict=True):
        try:
            shapes.append(shapely.from_wkt(str(cell or "").strip() or None))
        except (shapely.errors.GEOSException, NotImplementedError) as error:
            cause = f"the WKT in row {number} cannot be read ({error})"
            raise OpenCityError(file, cause, "Correct it, or save the layer as a GeoPackage.") from error
    return np.array(shapes, object)


def _crs(
    file: VectorFile, table: Table, columns: Sequence[str], shapes: np.ndarray, prj: str | None
) -> str | None:
    """A projected layer may be exported with its .prj file and with fields of longitude and latitude."""
    beyond_degrees = np.flatnonzero((np.abs(shapely.bounds(shapes)) > [360, 90, 360, 90]).any(axis=1))
    if columns not in _DEGREES:
        return prj or (_WGS84 if columns == ("wkt",) and not len(beyond_degrees) else None)
    if not len(beyond_degrees):
        return prj if prj and prj.startswith("GEOG") else _WGS84
    if prj or file.crs:
        return prj
    first = beyond_degrees[0]
    cause = f"row {list(table.rows)[first]} has {shapes[first].wkt}, which is not in degrees"
    raise OpenCityError(file, cause, "Correct the row, or name the CRS of the table with --layer-crs.")


def _typed(cells: Sequence[object], stated: str) -> pa.Array:
    """Keep text as text, so that codes keep their zeros, unless all cells have the .csvt file's type."""
    try:
        column = pa.array(cells)
    except (pa.ArrowException, OverflowError):  # A sheet's column may mix numbers and words.
        column = pa.array([None if cell is None else str(cell) for cell in cells])
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    if kind := _CSVT_TYPES.get(stated.partition("(")[0].strip().lower()):
        with suppress(pa.ArrowInvalid):
            return pa.array([cell or None for cell in cells], pa.string()).cast(kind)
    return column


def _named(header: list[str], columns: list[pa.Array]) -> pa.Table:
    """Give each column a name of its own, and leave out those with neither a name nor a value."""
    named: dict[str, pa.Array] = {}
    for place, (name, column) in enumerate(zip(header, columns, strict=True), 1):
        if name or any(cell not in (None, "") for cell in column.to_pylist()):
            named[free_names(name or f"field_{place}", [""], named)[0]] = column
    return pa.table(named)
