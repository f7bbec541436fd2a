"""A layer with its known values, taken from one of its fields or from a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.codes import Holds
from opencity.analysis.labels.quantities import holds_by_name
from opencity.analysis.labels.spelling import folded, text_of
from opencity.analysis.labels.tables import match_rows, read_columns
from opencity.analysis.labels.values import Column, Labels
from opencity.errors import OpenCityError
from opencity.io.layers import Layer, read_layer
from opencity.io.names import VectorFile
from opencity.io.outputs import PathLike
from opencity.options.table.measuring import KIND, LABEL_READING
from opencity.reporting import Reporter

_DECIMAL_MARKS = {"point": ".", "comma": ","}


def read_labels(
    source: PathLike,
    layer: str | None,
    field: str,
    reporter: Reporter,
    *,
    table: PathLike | None = None,
    key: str | None = None,
    table_key: str | None = None,
    kind: str = KIND.default,
    decimal: str | None = None,
    unknown: Sequence[str] = (),
    genuine: Sequence[str] = (),
    per_km2: bool = False,
    holds: Holds = None,
    **_: object,
) -> tuple[Layer, Labels]:
    """Read `field` for each row of a layer.

    With a `table`, `field` is a column there, and its `table_key` (by default `key`) meets the layer's `key`.
    `kind` is auto, number or category, and `decimal` is point or comma. Values in `unknown` count as empty,
    and those in `genuine` are never taken for such codes. `per_km2` divides by each polygon's area.
    `holds` says what kind of quantity it is, where the field's name must not decide that.
    """
    if bool(table) != bool(key):
        raise OpenCityError(table or "--key", "a table and a key go together", "Name both, or neither.")
    features = read_layer(source, layer, [key or field])
    if table and key:
        path = VectorFile.of(table).path
        cells = _from_table(VectorFile.of(table), features.table[key], table_key or key, field, reporter)
    else:
        path = features.path
        cells = features.table[field].astype(object).set_axis(features.row_numbers)
    column = Column(
        f"{path}, field {field}",
        cells,
        unknown=list(map(text_of, unknown)),
        genuine=list(map(text_of, genuine)),
        decimal=_DECIMAL_MARKS.get(decimal or ""),
        holds="counts" if per_km2 else holds or holds_by_name(field),
    )
    labels = column.labels("number" if per_km2 else kind)
    if not labels.known.any():
        raise OpenCityError(column.subject, "it is empty in every row", "Choose a field that has values.")
    return features, replace(labels, values=labels.values / _square_km(features)) if per_km2 else labels


def check_unused(options: LabelOptions) -> None:
    """Refuse options that describe a field where there is none, since they would do nothing."""
    for option in LABEL_READING:
        if option.kind not in ("encoding", "crs") and (options.get(option.name) or None) not in (
            None,
            option.default,
        ):
            raise OpenCityError(
                option.flag, "this option describes a field, and none is named", "Name the field."
            )


def _from_table(file: VectorFile, keys: pd.Series, key: str, field: str, reporter: Reporter) -> pd.Series:
    path = file.path
    table = read_columns(file, key, field)
    cells = match_rows(path, keys, table)
    used = {folded(one) for one in table["key"][table.index.isin(cells.index)]}
    left = [text_of(one) for one, value in table.to_numpy() if text_of(value) and folded(one) not in used]
    reporter.info(f"{path.name} gives a value to {(cells.index > 0).sum():,} of {len(keys):,} features.")
    if left:
        reporter.warn(f"{len(left):,} of the keys in {path.name} match no feature, such as {left[:3]}.")
    return cells


def _square_km(layer: Layer) -> np.ndarray:
    area = layer.square_metres() / 1e6
    if not (area > 0).any():
        raise OpenCityError(layer.path, "it has no polygons to divide counts by", "Choose a polygon layer.")
    return np.where(area > 0, area, np.nan)
