"""Writing vector files under any name. A file takes its place only once it is known to be whole."""

import io
import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyogrio
import pyproj
import shapely

from opencity.errors import OpenCityError
from opencity.io.drafts import draft_tags
from opencity.io.field_names import shapefile_names
from opencity.io.names import VectorFile
from opencity.io.outputs import atomic_write
from opencity.io.renaming import rename
from opencity.io.vectors.gdal import GDAL_ERRORS, plain_pyogrio
from opencity.io.vectors.parquet import parquet_bytes
from opencity.io.vectors.reading import read_stored
from opencity.io.vectors.shapes import with_plain_faces
from opencity.io.vectors.stored import Stored, free_names, plain_values

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".shp": "ESRI Shapefile",
    ".csv": "CSV",
    ".xlsx": "XLSX",
    ".parquet": "Parquet",
}
_OWN_CODE = {"authority": "OpenCity", "code": 100_000}
"""GDAL gives a UTM zone that has no code that of the zone in metres, even where its unit is the foot."""
_FORMULA = r"^\s*([=@]|[+-].*[^\d.,\s])"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]+([eE][+-]?\d+|\s*%)\s*$"


def write_frame(frame: gpd.GeoDataFrame, path: Path, geometry_type: str | None = None) -> None:
    """Write a GeoDataFrame in the format that the name's ending gives.

    `geometry_type`, such as `MultiPolygon`, is the layer's even where no row shows it. Without one, polygons
    among multipolygons become multipolygons.
    """
    if geometry_type is None and set(frame.geom_type.dropna()) == {"Polygon", "MultiPolygon"}:
        geometry_type = "MultiPolygon"
    if geometry_type == "MultiPolygon":
        frame = frame.set_geometry([_as_multipolygon(shape) for shape in frame.geometry], crs=frame.crs)
    stored = Stored.of_frame(frame, path.stem)
    write_stored(replace(stored, geometry_type=geometry_type or stored.geometry_type), path)


def _as_multipolygon(shape: shapely.Geometry | None) -> shapely.Geometry | None:
    return shapely.MultiPolygon([shape]) if isinstance(shape, shapely.Polygon) else shape


def write_stored(stored: Stored, path: Path) -> None:
    """Write a layer in the format that the name's ending gives.

    GDAL does not report a disk that fills while it closes a file. So it writes to memory, and Python to the
    disk. A shapefile cannot be written that way, and is read back.
    """
    driver = DRIVERS[path.suffix.lower()]
    with atomic_write(path) as scratch:
        try:
            if driver == "CSV":
                _write_csv(stored.fields, scratch)
            elif driver == "XLSX":
                scratch.write_bytes(_workbook(stored.fields, path))
            elif driver == "Parquet":
                scratch.write_bytes(parquet_bytes(stored))
            elif driver == "ESRI Shapefile":
                _write_shapefile(stored, scratch)
            else:
                content = io.BytesIO()
                _write_layer(replace(stored, name=layer_name(path)), driver, content)
                scratch.write_bytes(content.getbuffer())
        except GDAL_ERRORS as error:
            remedy = "Write a .gpkg file, which holds any layer, to a folder with free space."
            raise OpenCityError(path, f"cannot be written ({error})", remedy) from error


def layer_name(path: Path) -> str:
    """Name a layer as its file. An underscore goes before a name that a GeoPackage would refuse."""
    return re.sub(r"(?i)^(?=gpkg|sqlite_|rtree_|\W)", "_", path.stem)


def _write_layer(stored: Stored, driver: str, target: Path | io.BytesIO) -> None:
    names = stored.fields.column_names
    (geometry,) = free_names("geom", [""], names)
    options: dict[str, dict[str, Any]] = {
        "GPKG": {"FID": stored.key or free_names("fid", [""], names)[0], "GEOMETRY_NAME": geometry},
        "FlatGeobuf": {"SPATIAL_INDEX": "NO"},  # An index would sort the rows.
        "ESRI Shapefile": {"ENCODING": "UTF-8"},
        "GeoJSON": {},
    }
    table = stored.fields if driver == "GeoJSON" else _flat(stored.fields)
    if driver == "GeoJSON" and stored.feature_id and not table[stored.feature_id].null_count:
        (member,) = free_names("feature_id", [""], names)
        options[driver] = {"ID_FIELD": member}
        table = table.append_column(member, table[stored.feature_id])
    crs = stored.crs
    if crs and (system := pyproj.CRS(crs)).is_projected and system.to_epsg() is None:
        options["GeoJSON"]["RFC7946"] = "YES"  # It can name a CRS only by a code, so it gets degrees.
        if system.utm_zone and "id" not in (described := system.to_json_dict()):
            crs = pyproj.CRS.from_json_dict(described | {"id": _OWN_CODE}).to_wkt()
    wkb = stored.wkb
    if driver != "GPKG" and stored.geometry_type == "Unknown" and wkb is not None:
        wkb = pa.array([one and with_plain_faces(one) for one in wkb.to_pylist()], pa.binary())
    with plain_pyogrio():
        pyogrio.write_arrow(
            table.append_column(geometry, wkb) if table.num_columns else pa.table({geometry: wkb}),
            target,
            layer=stored.name,
            driver=driver,
            geometry_name=geometry,
            geometry_type=stored.geometry_type,
            crs=crs,
            layer_options=options[driver],
            layer_metadata=draft_tags() if driver in ("GPKG", "FlatGeobuf") else None,
        )


def _write_shapefile(stored: Stored, path: Path) -> None:
    """GDAL gives the parts lower-case endings, and loses a backslash in the name. So they are named after."""
    plain = path.with_name("layer.shp")
    names = stored.fields.column_names
    short = shapefile_names(names)
    if changes := [f"{name} to {cut}" for name, cut in zip(names, short, strict=True) if name != cut]:
        warnings.warn(
            f"A shapefile's names have ten bytes at most, so these are cut: {', '.join(changes)}.",
            stacklevel=1,
        )
    fields = stored.fields.rename_columns(short)
    _write_layer(replace(stored, name=plain.stem, fields=fields), "ESRI Shapefile", plain)
    if not _is_whole(plain, stored):
        raise OSError("the shapefile came out incomplete")
    for part in list(path.parent.iterdir()):
        rename(part, path if part == plain else path.with_suffix(part.suffix))


def written_names(names: list[str], path: Path) -> list[str]:
    """Return what the columns `names` of a layer are called once it is written to `path`."""
    return shapefile_names(names) if path.suffix.lower() == ".shp" else names


def _is_whole(shapefile: Path, stored: Stored) -> bool:
    """Read it back. A failed write can leave headers that agree with what little was written."""
    try:
        found = read_stored(VectorFile(shapefile))
    except OpenCityError:
        return False
    return (
        len(found.wkb or ()) == len(stored.wkb or ())
        and found.fields.num_columns >= stored.fields.num_columns
        and bool(found.crs or not shapefile.with_suffix(".prj").exists())
        and shapefile.with_suffix(".cpg").read_bytes() == b"UTF-8"
    )


def _write_csv(fields: pa.Table, path: Path) -> None:
    """Write UTF-8 with a byte order mark, by which spreadsheets know it, and quotes round all text."""
    columns = [_inert(_utc_as_text(_as_text(column))) for column in _flat(fields).columns]
    names = _inert(pa.chunked_array([fields.column_names], pa.string())).to_pylist()
    with path.open("wb") as file:
        file.write("\ufeff".encode())
        pyarrow.csv.write_csv(pa.table(columns, names), file)


def _workbook(fields: pa.Table, path: Path) -> bytes:
    from opencity.io.vectors.workbook import workbook_bytes

    columns = [_as_text(column) for column in _flat(fields).columns]
    return workbook_bytes(pa.table(columns, fields.column_names), path)


def _flat(fields: pa.Table) -> pa.Table:
    """Turn lists, which only GeoJSON holds, into JSON text."""
    for place, column in enumerate(fields.columns):
        if pa.types.is_nested(column.type):
            texts = (
                None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in column.to_pylist()
            )
            fields = fields.set_column(place, fields.column_names[place], _text_column(texts))
    return fields


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return bytes as hexadecimal text and coded values as their codes. Other columns need no change."""
    if pa.types.is_binary(column.type):
        return _text_column(None if cell is None else cell.hex() for cell in column.to_pylist())
    if isinstance(column.type, pa.BaseExtensionType):
        return column.cast(column.type.storage_type)
    return plain_values(column)


def _utc_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow would look even UTC up in the system's table of time zones, which older Windows lacks."""
    if not pa.types.is_timestamp(column.type) or column.type.tz != "UTC":
        return column
    return pc.binary_join_element_wise(column.cast(pa.timestamp(column.type.unit)).cast(pa.string()), "Z", "")


def _text_column(texts: Iterable[str | None]) -> pa.ChunkedArray:
    return pa.chunked_array([list(texts)], pa.string())


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula, and before no other."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    formula = pc.and_not(
        pc.match_substring_regex(column, f"(?s){_FORMULA}"), pc.match_substring_regex(column, _SIGNED_NUMBER)
    )
    return pc.if_else(formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)
