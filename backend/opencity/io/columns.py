"""Copying a layer with new columns."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa

from opencity.errors import OpenCityError
from opencity.io.layers import Layer
from opencity.io.outputs import PathLike, check_output
from opencity.io.vectors.gdal import GDAL_ERRORS, list_layers
from opencity.io.vectors.shapes import from_wkb
from opencity.io.vectors.stored import free_names
from opencity.io.vectors.writing import DRIVERS, layer_name, write_stored, written_names
from opencity.reporting import Reporter

Columns = Mapping[str, np.ndarray]

_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def check_layer_output(output: PathLike, suffixes: Collection[str] = ()) -> Path:
    """Fail now if `output` cannot be written, or if replacing it would lose other layers."""
    path = check_output(output, suffixes or list(DRIVERS))
    if path.suffix.lower() != ".gpkg" or not path.exists():
        return path
    if path.with_name(f"{path.name}-wal").exists():
        raise OpenCityError(path, "another program has it open", "Close it there, or choose another name.")
    try:
        held = {layer.name for layer in list_layers(str(path))}
    except GDAL_ERRORS:
        return path
    if others := sorted(held - {path.stem, layer_name(path), "layer_styles"}):
        raise OpenCityError(
            path, f"replacing it would lose its layers {', '.join(others)}", "Name a new file."
        )
    return path


def with_columns(
    layer: Layer, prefix: str, columns: Columns, more: Columns | None = None
) -> gpd.GeoDataFrame:
    """Return `layer` with each of `columns` as `prefix + suffix`, and then `more` under their own names.

    A GeoDataFrame keeps its index.
    """
    if layer.frame is None:
        stored = layer.stored
        fields = stored.fields.to_pandas(types_mapper=_NULLABLE.get)
        name = free_names("geometry", [""], list(fields))[0]
        fields[name] = from_wkb(stored.wkb)
        frame = gpd.GeoDataFrame(fields, geometry=name, crs=layer.table.crs)
    else:
        frame = layer.frame.set_crs(layer.table.crs, allow_override=True)
    added = _named(prefix, columns, more or {}, list(map(str, frame.columns)))
    return frame.assign(
        **{name: values.to_pandas(types_mapper=_NULLABLE.get).array for name, values in added.items()}
    )


def write_with_columns(
    layer: Layer, prefix: str, columns: Columns, output: Path, reporter: Reporter, more: Columns | None = None
) -> list[str]:
    """Write what `with_columns` returns to `output`, and return the new columns' names there.

    NaN, None and masked values become NULL. Where a name is taken, they all get a number.
    """
    stored = layer.stored
    added = _named(prefix, columns, more or {}, stored.fields.column_names)
    schema = pa.schema([*stored.fields.schema, *((name, values.type) for name, values in added.items())])
    fields = pa.Table.from_arrays([*stored.fields.columns, *added.values()], schema=schema)
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        write_stored(replace(stored, fields=fields), output)
    for remark in list(dict.fromkeys(str(remark.message) for remark in remarks))[:10]:
        reporter.warn(f"{output.name}: {remark}")
    return written_names(fields.column_names, output)[stored.fields.num_columns :]


def _named(prefix: str, columns: Columns, more: Columns, taken: list[str]) -> dict[str, pa.Array]:
    names = free_names(prefix, columns, taken)
    names += free_names("", more, [*taken, *names])
    return dict(zip(names, map(_as_arrow, [*columns.values(), *more.values()]), strict=True))


def _as_arrow(values: np.ndarray) -> pa.Array:
    """A row of a two-dimensional array becomes a list, or NULL if it holds NaN."""
    if values.ndim == 2:
        ends = np.arange(len(values) + 1) * values.shape[1]
        return pa.LargeListArray.from_arrays(ends, values.ravel(), mask=pa.array(np.isnan(values[:, 0])))
    return pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
