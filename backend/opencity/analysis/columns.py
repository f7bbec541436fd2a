"""Copying a layer with new columns."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from opencity.analysis.layer_output import DRIVERS, layer_name, write_stored
from opencity.analysis.layers import Layer
from opencity.analysis.vectors.gdal import GDAL_ERRORS, list_layers
from opencity.analysis.vectors.stored import free_names
from opencity.errors import OpenCityError
from opencity.outputs import PathLike, check_output
from opencity.reporting import Reporter


def check_layer_output(output: PathLike) -> Path:
    """Fail now if `output` cannot be written, or if replacing it would lose other layers."""
    path = check_output(output, list(DRIVERS))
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


def check_prefix(prefix: str) -> None:
    if not prefix.strip():
        raise OpenCityError("prefix", "it is empty", "Give the new columns a name, such as score.")


def write_with_columns(
    layer: Layer, prefix: str, columns: Mapping[str, np.ndarray], output: Path, reporter: Reporter
) -> list[str]:
    """Write `layer` to `output` with each of `columns` as `prefix + suffix`, and return those names.

    NaN, None and masked values become NULL. Where a name is taken, the prefix gets a number.
    """
    stored = layer.stored
    names = free_names(prefix, columns, stored.fields.column_names)
    added = [pa.array(values, _text_if_objects(values), from_pandas=True) for values in columns.values()]
    schema = pa.schema([*stored.fields.schema, *zip(names, (one.type for one in added), strict=True)])
    fields = pa.Table.from_arrays([*stored.fields.columns, *added], schema=schema)
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        write_stored(replace(stored, fields=fields), output)
    for remark in list(dict.fromkeys(str(remark.message) for remark in remarks))[:10]:
        reporter.warn(f"{output.name}: {remark}")
    return names


def _text_if_objects(values: np.ndarray) -> pa.DataType | None:
    return pa.string() if values.dtype == object else None
