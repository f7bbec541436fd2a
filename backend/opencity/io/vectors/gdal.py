"""Calling GDAL through pyogrio, with paths taken literally and nothing written beside an input."""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from opencity.errors import OpenCityError
from opencity.io.names import VectorFile
from opencity.io.vectors.stored import Stored, UndecodableError, decode, layer_choice_error

GDAL_ERRORS = (DataSourceError, DataLayerError)

_OPEN_OPTIONS = {"WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO"}
_SURFACE_TYPES = {
    kind + dimensions: "Unknown" for kind in (15, 16, 17) for dimensions in (0, 1000, 2000, 3000)
}
_BYTES_AS_TEXT = "ISO-8859-1"  # One character a byte, so that GDAL's recoding can be undone.
_PATCHING = threading.RLock()


@contextmanager
def plain_pyogrio() -> Iterator[None]:
    """Switch off two of pyogrio's habits, for which it has no option.

    It reads a path as a URI, so that `/a/!b.csv` becomes `b.csv`. It also refuses a layer whose type is a
    polyhedral surface, a TIN or a triangle.
    """
    with (
        _PATCHING,
        mock.patch("pyogrio.util.vsi_path", os.fspath),
        mock.patch("pyogrio.raw.vsi_path", os.fspath),
        mock.patch.dict("pyogrio._geometry.GEOMETRY_TYPES", _SURFACE_TYPES),
    ):
        yield


@contextmanager
def all_gml_geometries() -> Iterator[None]:
    """Merge a GML feature's geometries. Of a CityGML building GDAL else takes one wall, or an empty solid."""
    option = "GML_FETCH_ALL_GEOMETRIES"
    with _PATCHING:
        before = pyogrio.get_gdal_config_option(option)
        pyogrio.set_gdal_config_options({option: True})
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options({option: before})


@dataclass(frozen=True)
class LayerInfo:
    index: int
    name: str
    rows: int = -1
    """It is -1 where the format does not state it."""
    key: str = ""
    has_geometry: bool = True
    is_shapefile: bool = False


def list_layers(dataset: str | bytes) -> list[LayerInfo]:
    """Describe each layer. `pyogrio.list_layers` takes no open options, and would write a .gfs file."""
    layers: list[LayerInfo] = []
    while True:
        try:
            with _quietly():
                info = pyogrio.read_info(dataset, len(layers), _BYTES_AS_TEXT, **_OPEN_OPTIONS)
        except DataLayerError as error:
            if "could not be opened" not in str(error):
                raise
            return layers
        layers.append(
            LayerInfo(
                index=len(layers),
                name=info["layer_name"],
                rows=info["features"],
                key=info["fid_column"],
                has_geometry=bool(info["geometry_type"]),
                is_shapefile=info["driver"] == "ESRI Shapefile",
            )
        )


def choose_layer(dataset: str | bytes, file: VectorFile) -> LayerInfo:
    """Return the layer that `file` names, or else the only one with geometry."""
    layers = list_layers(dataset)
    if file.layer:
        chosen = [layer for layer in layers if layer.name == file.layer]
    else:
        chosen = [layer for layer in layers if layer.has_geometry] or layers
    if len(chosen) != 1:
        raise layer_choice_error(file, (layer.name for layer in chosen or layers))
    return chosen[0]


def read_dataset(dataset: str | bytes, layer: LayerInfo, file: VectorFile, with_fields: bool) -> Stored:
    """Read a layer of `dataset`, which is a path of GDAL's or the content of `file`."""
    recoded = layer.is_shapefile and (bool(file.encoding) or not with_fields)
    with _quietly():
        meta, table = pyogrio.read_arrow(
            dataset,
            layer=layer.index,
            encoding=_BYTES_AS_TEXT if recoded else None,
            columns=None if with_fields else [],
            return_fids=True,
            **_OPEN_OPTIONS,
        )
    if layer.rows > len(table) and not layer.is_shapefile:  # Its count includes deleted rows.
        cause = f"only {len(table):,} of its {layer.rows:,} rows can be read"
        raise OpenCityError(file, cause, "Copy or export the layer again.")
    wkb = None
    if meta["geometry_type"]:
        geometry = max(table.schema.get_all_field_indices(meta["geometry_name"] or "wkb_geometry"))
        wkb = table.column(geometry)
        table = table.remove_column(geometry)
    # The row number comes first. It is a field only in formats that store it under a name of its own.
    key = layer.key if layer.key not in ("", *meta["fields"]) else None
    fields = _decoded(table if key else table.remove_column(0), file, recoded)
    kind = meta["geometry_type"] or "Unknown"
    return Stored(layer.name, fields, wkb, kind, meta["crs"], key, has_fields=with_fields)


def straightened(wkb: pa.Array) -> list[bytes]:
    """Have GDAL turn the curves in geometries into short straight pieces, in 2D."""
    buffer = io.BytesIO()
    table = pa.table({"geometry": wkb})
    with _quietly():
        pyogrio.write_arrow(table, buffer, driver="GPKG", geometry_name="geometry", geometry_type="Unknown")
        return list(pyogrio.raw.read(buffer, force_2d=True)[2])


@contextmanager
def _quietly() -> Iterator[None]:
    """Drop GDAL's remarks on open options of other formats, and on geometry that is repaired anyway."""
    with plain_pyogrio(), warnings.catch_warnings(action="ignore"):
        yield


def _decoded(table: pa.Table, file: VectorFile, recoded: bool) -> pa.Table:
    """Decode the names and texts in the user's encoding, or prove that they are UTF-8."""
    if not file.encoding:
        try:
            table.validate(full=True)
        except pa.ArrowInvalid as error:
            raise UndecodableError(file) from error
        return table

    def text(raw: bytes) -> str:
        return decode(raw.decode().encode(_BYTES_AS_TEXT) if recoded else raw, file)

    def column(values: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        if not pa.types.is_string(values.type):
            return values
        cells = values.cast(pa.binary()).to_pylist()
        return pa.array([None if cell is None else text(cell) for cell in cells], pa.string())

    return pa.table(list(map(column, table.columns)), [text(name.encode()) for name in table.column_names])
