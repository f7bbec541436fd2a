"""The ways in which people write a number or a date in a cell."""

import re
import unicodedata
from datetime import date

import numpy as np
import pandas as pd

Day = tuple[int, int, int]
"""This is a year, and then its month and day with the smaller first, since their order cannot be told."""

_UNIT = re.compile(r"[$€£¥₹₩₺₽%]|(?<=\d )[^\W\d][^\s]*$|(?<=\d)(?:[kKM]|m[²2]?)$|^[A-Z]{3}(?= -?\d)")
CURRENCY = re.compile(r"[$€£¥₹₩₺₽]|EUR|USD|GBP|CHF|zł|Kč|kr\.?")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:G\d{2,3})*G\d{3})(?:D\d*)?|D\d+)(?:[eE][+-]?\d+)?"
_NUMBERS = {
    decimal: re.compile(_NUMBER.replace("G", re.escape(group)).replace("D", re.escape(decimal)))
    for decimal, group in (".,", ",.")
}
_MONTH = r"(?:\d\d?|[^\W\d]{3,10}\.?)"
_TIME = r"(?:[T ,]+\d\d?:\d\d.*)?"
_DATES = [
    re.compile(pattern + _TIME)
    for pattern in (
        rf"(\d{{4}})[-/.]{_MONTH}[-/.]\d\d?",
        r"(\d{4})[-/](?:0[1-9]|1[0-2])",
        r"(\d{4})年(?:\d\d?月(?:\d\d?日)?)?",
        rf"{_MONTH}(?:st|nd|rd|th)?[-/., ]+{_MONTH}(?:st|nd|rd|th)?[-/., ]+(\d{{4}})",
        r"(?:0[1-9]|1[0-2])[-/](\d{4})",
    )
]
SHORT_DATE = re.compile(rf"\d\d?([-/.]){_MONTH}\1\d\d{_TIME}")
"""This is a date whose century is not written."""
COMPACT_DATE = re.compile(r"(1\d|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")


def text_of(cell: object) -> str:
    """Return a cell as plain text: empty where missing, whole numbers with no decimals, and dates as
    years.
    """
    if isinstance(cell, str):
        return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").split())
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < 1e18:
        return str(int(cell))
    return str(cell.year if isinstance(cell, date) else cell)


def folded(cell: object) -> str:
    """Return what stays the same when a name or a key is typed again, or passes through a spreadsheet."""
    text = text_of(cell).casefold()
    return re.sub(r'^(?:="(.*)"|\'(\d+)|(\d+)\.0)$', lambda match: "".join(match.groups("")), text)


def unit_of(text: str) -> str:
    """Return the currency sign or unit beside a number, if any."""
    return "".join(_UNIT.findall(text))


def day_of(cell: object) -> Day | None:
    """Return the day that a cell stores or spells. A month's name counts as 0."""
    if isinstance(cell, date) and cell is not pd.NaT:
        return cell.year, min(cell.month, cell.day), max(cell.month, cell.day)
    if isinstance(cell, str) and (
        match := _DATES[0].fullmatch(cell.strip()) or _DATES[3].fullmatch(cell.strip())
    ):
        untimed = re.sub(_TIME + "$", "", cell.strip())
        first, second = sorted([0, 0, *map(int, re.findall(r"(?<!\d)\d\d?(?!\d)", untimed))])[-2:]
        return int(match[1]), first, second
    return None


def number_in(text: str, decimal: str) -> float | None:
    """Return the number, or the year of the date, that `text` spells with `decimal` as its decimal mark."""
    bare = unicodedata.normalize("NFKC", _UNIT.sub("", text)).replace("−", "-").replace("–", "-").strip()
    bare = re.sub(
        r"^\((.+)\)$|^([\d.,]*\d)-$", lambda match: "-" + "".join(match.groups("")), _GROUPING.sub("", bare)
    )
    if _NUMBERS[decimal].fullmatch(bare):
        return float(bare.replace("," if decimal == "." else ".", "").replace(",", "."))
    return next((float(match[1]) for pattern in _DATES if (match := pattern.fullmatch(text))), None)
