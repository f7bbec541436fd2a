"""Two columns of a table, matched to a layer's rows by a key."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from opencity.analysis.labels.spelling import folded, text_of
from opencity.errors import OpenCityError
from opencity.io.names import VectorFile
from opencity.io.outputs import PathLike
from opencity.io.vectors.reading import read_rows
from opencity.io.vectors.tables import Header, column_name


def read_columns(source: PathLike, key: str, field: str) -> pd.DataFrame:
    """Return the columns `key` and `value` as stored, by row number. Rows with no key are left out."""
    file = VectorFile.of(source)
    wanted = {column_name(key), column_name(field)}
    table = read_rows(file, Header(wanted.issubset, f"both {key!r} and {field!r}"))
    places = [table.find(file, key), table.find(file, field)]
    kept = {
        number: [row[place] for place in places]
        for number, row in table.rows.items()
        if len(row) == len(table.header) and text_of(row[places[0]])
    }
    if not kept:
        raise OpenCityError(file, f"no row has a {key!r}", "Choose a table with keys and values.")
    return pd.DataFrame(list(kept.values()), list(kept), ["key", "value"], object)


def match_rows(path: Path, keys: Iterable[object], table: pd.DataFrame) -> pd.Series:
    """Return the table's value for each of `keys`, indexed by its row there; None and row 0 where it has
    none.
    """
    wanted = [folded(key) for key in keys]
    offered = [folded(key) for key in table["key"]]
    if _lost_zeros(wanted, offered) or _lost_zeros(offered, wanted):
        wanted = _without_zeros(path, wanted)
        offered = _without_zeros(path, offered)
    rows: dict[str, tuple[int, object]] = {}
    known = set(wanted) - {""}
    for number, key, value in zip(table.index, offered, table["value"], strict=True):
        if key in known and text_of(value):
            first, earlier = rows.setdefault(key, (number, value))
            if folded(earlier) != folded(value):
                cause = f"rows {first} and {number} give the key {key!r} different values"
                raise OpenCityError(path, cause, "Keep one row for each key.")
    if known.isdisjoint(offered):
        cause = f"none of its keys, such as {offered[:3]}, is among the layer's, such as {wanted[:3]}"
        raise OpenCityError(path, cause, "Choose the columns that hold the same codes.")
    matched = [rows.get(key, (0, None)) for key in wanted]
    return pd.Series([value for _, value in matched], [number for number, _ in matched], object)


def _lost_zeros(keys: Sequence[str], others: Sequence[str]) -> bool:
    """Return whether `keys` look like `others` after a spreadsheet has taken them for numbers."""
    padded = re.compile(r"0\d+").fullmatch
    return any(map(padded, others)) and not any(map(padded, keys))


def _without_zeros(path: Path, keys: Sequence[str]) -> list[str]:
    short = [re.sub(r"^0+(?=\d+$)", "", key) for key in keys]
    spelt = dict[str, str]()
    for key, number in zip(keys, short, strict=True):
        if spelt.setdefault(number, key) != key:
            cause = f"one side has no leading zeros, so {spelt[number]!r} and {key!r} cannot be told apart"
            raise OpenCityError(path, cause, "Store the keys as text in both the table and the layer.")
    return short
