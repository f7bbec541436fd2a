"""Known values, as registers and spreadsheets hold them, become clean numbers or categories."""

from collections.abc import Sequence
from typing import TypedDict

from opencity.io.names import CrsLike
from opencity.io.outputs import PathLike


class LabelOptions(TypedDict, total=False):
    """The keywords of `read_labels`, which `evaluate`, `calibrate` and `predict` take too."""

    table: PathLike | None
    key: str | None
    table_key: str | None
    kind: str
    decimal: str | None
    unknown: Sequence[str]
    genuine: Sequence[str]
    per_km2: bool
    encoding: str | None
    layer_crs: "CrsLike | None"
