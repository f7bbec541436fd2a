"""A layer as its file holds it, and what all formats share."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import geopandas as gpd
import pyarrow as pa
import shapely

from opencity.errors import OpenCityError
from opencity.io.names import VectorFile

Member = Path | zipfile.Path
"""This is a file on disk or in a zip archive."""


@dataclass(frozen=True)
class Stored:
    """Every row and column of a layer or table, in the file's order."""

    name: str
    fields: pa.Table
    wkb: pa.ChunkedArray | None
    """This holds the geometries, or None for a plain table."""
    geometry_type: str = "Unknown"
    crs: str | None = None
    key: str | None = None
    """This is the field that the format keeps as its row id, such as a GeoPackage's `fid`."""
    feature_id: str | None = None
    """This is the field that holds the `id` members of GeoJSON features."""
    table_rows: list[int] | None = None
    """For a CSV file or a sheet it holds the number that a spreadsheet shows beside each row."""
    has_fields: bool = True
    """It is False where the fields were left unread."""

    @staticmethod
    def of_frame(frame: gpd.GeoDataFrame, name: str) -> "Stored":
        fields = pa.Table.from_pandas(frame.drop(columns=frame.geometry.name), preserve_index=False)
        wkb = pa.chunked_array([pa.array(shapely.to_wkb(frame.geometry.to_numpy()), pa.binary())])
        kinds = set(frame.geom_type.dropna())
        kind = kinds.pop() if len(kinds) == 1 and not frame.has_z.any() else "Unknown"
        return Stored(
            name, without_dictionaries(fields), wkb, kind, frame.crs.to_wkt() if frame.crs else None
        )


class UndecodableError(OpenCityError):
    """A file's text is not in the encoding that it was read with."""

    def __init__(self, file: VectorFile, where: str = "its text") -> None:
        remedy = "Name its encoding with --encoding, such as cp1252, cp1250 or utf-16, or save it as UTF-8."
        super().__init__(file, f"{where} is not in the encoding {file.encoding or 'UTF-8'}", remedy)


def decode(raw: bytes, file: VectorFile) -> str:
    """Decode text from `file` in its encoding, and drop a byte order mark."""
    try:
        return raw.decode(file.encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        raise UndecodableError(file) from error
    except LookupError as error:
        cause = f"{file.encoding!r} is not a known encoding"
        raise OpenCityError("--encoding", cause, "Name one such as cp1252, cp1250 or utf-16.") from error


def find_sidecar(member: Member, suffix: str) -> Member | None:
    """Return the file of the same name that ends in `suffix`, in lower or in upper case."""
    folder = cast(Member, member.parent)
    spellings = (folder / f"{member.stem}{ending}" for ending in (suffix, suffix.upper()))
    return next((one for one in spellings if one.is_file()), None)


def layer_choice_error(file: VectorFile, names: Iterable[str]) -> OpenCityError:
    """Return the error for a file whose layers are `names`, of which the user has named none."""
    names = list(names)
    cause = f"it has no layer {file.layer!r}" if file.layer else f"it holds {len(names)} layers"
    listed = ", ".join(names) or "none"
    return OpenCityError(
        file, cause, f"Name one, as in '{file.path.name}|layername=NAME'. Its layers are: {listed}."
    )


def free_names(prefix: str, suffixes: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Return `prefix` with each suffix; or `prefix2` and so on, until none is taken in any letter case.

    Without a prefix the number goes last, as in `answer_2`.
    """
    used = {name.casefold() for name in taken}
    suffixes = list(suffixes)
    number = 1
    names = [prefix + suffix for suffix in suffixes]
    while not used.isdisjoint(name.casefold() for name in names):
        number += 1
        names = [f"{prefix}{number}{suffix}" if prefix else f"{suffix}_{number}" for suffix in suffixes]
    return names


def plain_values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a field's own values. GDAL gives a field with a list of coded values as a dictionary."""
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array([chunk.indices for chunk in column.chunks], column.type.index_type)


def without_dictionaries(table: pa.Table) -> pa.Table:
    """Return the values of columns that pandas or Parquet keep as dictionaries, only because they repeat."""
    columns = [it.cast(it.type.value_type) if pa.types.is_dictionary(it.type) else it for it in table.columns]
    return pa.table(columns, table.column_names)
