"""From a file's name to its rows, whatever the format, and also inside a zip archive."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from xml.parsers import expat  # nosec B407: it builds no tree, and loads no external entity.

import pyarrow as pa
from pyogrio.errors import CRSError

from opencity.errors import OpenCityError
from opencity.io.names import VectorFile
from opencity.io.vectors.gdal import GDAL_ERRORS, all_gml_geometries, choose_layer, read_dataset
from opencity.io.vectors.geojson import SEQUENCES, read_geojson
from opencity.io.vectors.parquet import PARQUET, read_parquet
from opencity.io.vectors.points import POINTS_HEADER, as_layer
from opencity.io.vectors.shapefile import find_damage
from opencity.io.vectors.stored import Member, Stored, UndecodableError, find_sidecar, layer_choice_error
from opencity.io.vectors.tables import WORKBOOKS, Header, Table, column_name, read_table

_TABLES = (".csv", ".tsv", ".psv", ".txt", *WORKBOOKS)
_GEOJSON = (".geojson", ".json", *SEQUENCES)
_XML = (".gml", ".citygml", ".xml", ".kml", ".gpx")
_ZIPPED_LAYERS = (".shp", ".gpkg", ".geojson", ".fgb", ".gml", ".kml", ".tab", ".mif", ".dxf", ".gdb")
_GDAL_TABLES = (*_ZIPPED_LAYERS, ".dbf", ".ods", ".sqlite", ".json", *PARQUET)
_READ_ERRORS = (*GDAL_ERRORS, CRSError, OSError, pa.ArrowInvalid, zipfile.BadZipFile, zlib.error)


def read_stored(file: VectorFile, with_fields: bool = True) -> Stored:
    """Read a layer. Without `with_fields`, formats that can leave their fields undecoded do so."""
    with _opened(file) as (member, file):
        if _suffix(member) not in _TABLES:
            return _read_layer(member, file, with_fields)
        table = read_table(member.read_bytes(), _suffix(member), file, POINTS_HEADER)
        csvt = None if table.sheet else _sidecar(member, ".csvt")
        return as_layer(table, file, member.stem, _sidecar(member, ".prj"), csvt)


def read_rows(file: VectorFile, header: Header) -> Table:
    """Read a table that has the columns of `header`: a CSV file, a sheet, or the fields of any layer."""
    with _opened(file) as (member, file):
        if _suffix(member) == ".xls":
            raise OpenCityError(file, "Excel's old format is not read", "Save it as XLSX.")
        if _suffix(member) not in _GDAL_TABLES:
            return read_table(member.read_bytes(), _suffix(member), file, header)
        stored = _read_layer(member, file, with_fields=True)
    names = stored.fields.column_names
    if not header.accepts(set(map(column_name, names))):
        cause = f"it does not have {header.described}"
        raise OpenCityError(file, cause, f"Its columns are: {', '.join(names[:30]) or 'none'}.")
    rows = zip(*(column.to_pylist() for column in stored.fields.columns), strict=True)
    return Table(stored.name, names, dict(enumerate(rows, 1)))


def _read_layer(member: Member, file: VectorFile, with_fields: bool) -> Stored:
    """What is UTF-8 by its format or its .cpg file is read so, since --encoding may be meant for a table."""
    if _suffix(member) in (".shp", ".dbf") and (damage := find_damage(member)):
        raise OpenCityError(file, damage, "Copy or download all of the shapefile's parts again.")
    stated = "utf" in (_sidecar(member, ".cpg") or "").lower() or _suffix(member) not in (".shp", ".dbf")
    try:
        return _read_format(member, replace(file, encoding=None) if stated else file, with_fields)
    except UndecodableError:
        if not (stated and file.encoding):
            raise
        return _read_format(member, file, with_fields)


def _read_format(member: Member, file: VectorFile, with_fields: bool) -> Stored:
    if _suffix(member) in _GEOJSON:
        return read_geojson(member.read_bytes(), member.stem, _suffix(member), file)
    if _suffix(member) in PARQUET:
        return read_parquet(member.read_bytes(), member.stem, file)
    if _suffix(member) in _XML:
        _check_xml(member, file)
    dataset = str(member) if isinstance(member, Path) else f"/vsizip/{file.path}/{member.at.rstrip('/')}"
    try:
        with all_gml_geometries() if _is_citygml(member) else nullcontext():
            return read_dataset(dataset, choose_layer(dataset, file), file, with_fields)
    except UnicodeDecodeError as error:
        raise UndecodableError(file, "the name of a field") from error


@contextmanager
def _opened(file: VectorFile) -> Iterator[tuple[Member, VectorFile]]:
    """Yield the file, or the member of its archive, and what is left to choose in it. Explain failures."""
    if not file.path.exists():
        raise OpenCityError(file, "there is no such file", "Check the path.")
    try:
        if _suffix(file.path) != ".zip" or file.path.is_dir():
            yield file.path, file
            return
        with zipfile.ZipFile(file.path) as archive:
            yield _member(archive, file)
    except (*_READ_ERRORS, UnicodeEncodeError) as error:
        cause = f"cannot be read as a vector layer or table ({str(error).partition('; ')[0]})"
        remedy = "Choose a whole GeoPackage, shapefile, GeoJSON, CSV or other file that QGIS opens."
        raise OpenCityError(file, cause, remedy) from error


def _member(archive: zipfile.ZipFile, file: VectorFile) -> tuple[Member, VectorFile]:
    """A layer's name is that of its file, in any folder of the archive, or else its path there."""
    paths = {PurePosixPath(entry.filename) for entry in archive.infolist()}
    paths |= {path.parent for path in paths if path.parent.suffix.lower() == ".gdb"}
    visible = sorted(path for path in paths if not path.name.startswith("._"))
    layers = [path for path in visible if path.suffix.lower() in _ZIPPED_LAYERS]
    layers = layers or [path for path in visible if path.suffix.lower() in (*_TABLES, *_GEOJSON)]
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise OpenCityError(file, "the archive has a password", "Unpack it, and choose the layer's file.")
    named = [path for path in layers if file.layer in (path.stem, str(path))]
    if len(named or layers) != 1:
        raise layer_choice_error(file, map(str, layers))
    member = zipfile.Path(archive, str((named or layers)[0]))
    return member, replace(file, layer=None) if named else file


def _check_xml(member: Member, file: VectorFile) -> None:
    """GDAL stops at a fault in XML, and passes the features before it off as the layer."""
    with (
        member.open("rb") as content,
        suppress(ValueError, LookupError),
    ):  # Python's expat lacks multi-byte encodings.
        try:
            expat.ParserCreate().ParseFile(content)
        except expat.ExpatError as error:
            remedy = "Copy it again if it is cut off. Its first line has to state its true encoding."
            raise OpenCityError(file, f"it is not valid XML ({error})", remedy) from error


def _is_citygml(member: Member) -> bool:
    if not member.is_file():
        return False
    with member.open("rb") as content:
        return b"opengis.net/citygml" in content.read(4096)


def _sidecar(member: Member, suffix: str) -> str | None:
    sidecar = find_sidecar(member, suffix)
    return sidecar.read_bytes().decode("utf-8-sig", "replace") if sidecar else None


def _suffix(member: Member) -> str:
    return member.suffix.lower()
