"""A column of cells becomes numbers or categories. What is ambiguous stops the run; nothing is guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from opencity.analysis.labels.codes import (
    Holds,
    find_codes,
    find_odd_days,
    find_odd_values,
    is_spelt_like_a_code,
)
from opencity.analysis.labels.spelling import (
    COMPACT_DATE,
    CURRENCY,
    SHORT_DATE,
    day_of,
    folded,
    number_in,
    text_of,
    unit_of,
)
from opencity.errors import OpenCityError

MAX_CLASSES = 50
_MAX_NAMED = 20
"""These are the most values that a message names for one cause, and the most rows for one value."""
_STANDS_OUT = "stands out from the other values, as a code for unknown, a slip or another unit would"
_BLANKS = {
    "",
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    "...",
    "?",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "unknown",
}


@dataclass(frozen=True)
class Labels:
    values: np.ndarray
    """This holds one float a row: the number, or the place of its category in `classes`. NaN where unknown.
    """
    classes: tuple[str, ...] = ()

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def take(self, rows: np.ndarray) -> "Labels":
        return Labels(self.values[rows], self.classes)

    def targets(self) -> np.ndarray:
        """Return known values as a model should answer them: (n, 1) numbers, or (n, classes) certainties."""
        return np.eye(len(self.classes))[self.values.astype(int)] if self.classes else self.values[:, None]


@dataclass(frozen=True)
class Column:
    """Cells indexed by the row number that a message should give, and what the user says about them."""

    subject: str
    cells: pd.Series
    unknown: Collection[str] = ()
    genuine: Collection[str] = ()
    decimal: str | None = None
    holds: Holds = None

    def labels(self, kind: str) -> Labels:
        """`kind` is number, category or auto. Auto takes codes such as 01, and two values, for categories."""
        texts = self._filled()
        numbers = self._numbers(texts) if kind != "category" else {}
        if kind == "auto" and self._looks_categorical(texts, numbers):
            kind = "category"
        return self._categories(texts) if kind == "category" else self._measures(texts, numbers)

    def _filled(self) -> pd.Series:
        """Return the cells as text, with every kind of blank and every declared code made empty."""
        blanks = _BLANKS | {folded(code) for code in self.unknown}
        texts = self.cells.map(text_of).astype(object)
        blank = {text for text in set(texts) if folded(text) in blanks}
        return texts.map(lambda text: "" if text in blank else text)

    def _numbers(self, texts: pd.Series) -> dict[str, float]:
        """Return the value of each distinct text that spells a number."""
        typed = np.array([isinstance(cell, str) for cell in self.cells], bool)
        stored = {text: number for text in set(texts[~typed]) if (number := number_in(text, ".")) is not None}
        spelt = set(texts[typed]) - {""}
        point, comma = ({text: number_in(text, self.decimal or mark) for text in spelt} for mark in ".,")
        readable = sorted(text for text in spelt if point[text] is not None or comma[text] is not None)
        fitting = [
            reading for reading in (point, comma) if all(reading[text] is not None for text in readable)
        ]
        if not fitting:
            odd = [next(text for text in readable if reading[text] is None) for reading in (point, comma)]
            raise self._error(
                texts, odd[0], f"has a decimal comma, but {odd[1]!r} a point", "Write them alike."
            )
        if unclear := [text for text in readable if fitting[0][text] != fitting[-1][text]]:
            remedy = "Say whether the decimal mark is a point or a comma."
            raise self._error(texts, unclear[0], "may have decimals or thousands", remedy)
        return stored | {text: number for text, number in fitting[0].items() if number is not None}

    def _looks_categorical(self, texts: pd.Series, numbers: dict[str, float]) -> bool:
        filled = [text for text in texts if text]
        counted = sum(text in numbers or bool(SHORT_DATE.fullmatch(text)) for text in filled)
        coded = any(re.fullmatch(r"0\d+", text) for text in numbers) and all(map(str.isdigit, numbers))
        # A few words, however often they stand for "unknown", leave a column of many numbers one of numbers.
        words = 2 * counted < len(filled) and len(numbers) <= 3 * len({*filled} - {*numbers})
        return words or len(set(filled)) == 2 or (coded and len(numbers) <= MAX_CLASSES)

    def _measures(self, texts: pd.Series, numbers: dict[str, float]) -> Labels:
        texts = texts.mask(self._declared_unknown(texts, numbers), "")
        spelt = [text for text in dict.fromkeys(texts) if text]
        faults = _unreadable(spelt, numbers)
        numbers = {text: numbers[text] for text in spelt if text not in faults}
        faults |= _in_another_unit(texts[texts.isin(numbers)])
        numbers = {text: number for text, number in numbers.items() if text not in faults}
        compact = {text: float(text[:4]) for text in numbers if COMPACT_DATE.fullmatch(text)}
        if 2 * len(compact) > len(numbers):
            numbers |= compact
        values = np.array([numbers.get(text, np.nan) for text in texts], float)
        genuine = _as_numbers(self.genuine)
        days = [
            day_of(cell) if text in numbers else None for cell, text in zip(self.cells, texts, strict=True)
        ]
        dates = 4 * sum(map(bool, days)) > np.count_nonzero(~np.isnan(values))
        odd = set(find_odd_values(values, genuine, "years" if dates else self.holds).tolist())
        faults |= {text: _STANDS_OUT for text, number in numbers.items() if number in odd}
        if first_days := {day for day in find_odd_days(filter(None, days)) if day[0] not in genuine}:
            coded = np.array([day in first_days for day in days])
            texts[coded] = [str(cell) for cell in self.cells[coded]]
            faults |= dict.fromkeys(texts[coded], _STANDS_OUT)
        self._refuse(texts, faults)
        return Labels(values)

    def _declared_unknown(self, texts: pd.Series, numbers: dict[str, float]) -> np.ndarray:
        """A code matches in any spelling. A year stands for all its days, and a day only for itself."""
        days = set(filter(None, map(day_of, self.unknown)))
        declared = texts.map(numbers).isin(_as_numbers([code for code in self.unknown if not day_of(code)]))
        return declared.to_numpy() | ([day_of(cell) in days for cell in self.cells] if days else False)

    def _categories(self, texts: pd.Series) -> Labels:
        """Spellings that differ in case, width or a final full stop are one, named by the commonest."""
        names: dict[str, str] = {}
        for text, _ in Counter(text for text in texts if text).most_common():
            names.setdefault(_category_key(text), text)
        if len(names) > MAX_CLASSES:
            cause = f"it has {len(names):,} categories, such as {list(names.values())[:3]}"
            raise OpenCityError(
                self.subject, cause, f"Choose a field with numbers, or with at most {MAX_CLASSES}."
            )
        self._refuse(texts, dict.fromkeys(self._codes_among(list(names.values())), _STANDS_OUT))
        places = {name: place for place, name in enumerate(sorted(names))}
        values = np.array([places.get(_category_key(text), np.nan) for text in texts], float)
        return Labels(values, tuple(names[name] for name in places))

    def _codes_among(self, classes: list[str]) -> list[str]:
        """Among words, a category's spelling alone marks it as a code for unknown."""
        numbers = {name: float(name) for name in classes if re.fullmatch(r"-?\d+", name)}
        genuine = _as_numbers(self.genuine)
        if sum(not re.search(r"\d", name) for name in classes) >= max(len(numbers), 2):
            codes = list(filter(is_spelt_like_a_code, {*numbers.values()} - {*genuine}))
        else:
            codes = find_codes(np.array(list(numbers.values())), genuine)
        return [name for name, value in numbers.items() if value in codes]

    def _refuse(self, texts: pd.Series, faults: Mapping[str, str]) -> None:
        """Stop with one message that names the rows of every text in `faults`, which gives the causes."""
        if not faults:
            return
        rows: dict[str, dict[str, list[str]]] = {}
        for row, text in sorted(set(texts[texts.isin(faults)].items())):
            rows.setdefault(faults[text], {}).setdefault(text, []).append(str(row))
        causes = [_name_cells(cells, cause) for cause, cells in rows.items()]
        remedy = "Repair these cells, or declare their values as unknown (--unknown)."
        if _STANDS_OUT in rows:
            remedy += " Declare those that are true as genuine (--genuine)."
        if set(rows) != {_STANDS_OUT} and self.holds != "counts":
            remedy += " If the field holds categories, say so (--kind category)."
        raise OpenCityError(self.subject, "; ".join(causes), remedy)

    def _error(self, texts: pd.Series, text: str, cause: str, remedy: str) -> OpenCityError:
        return OpenCityError(self.subject, f"{text!r} in row {texts.index[texts == text][0]} {cause}", remedy)


def _unreadable(texts: list[str], numbers: Mapping[str, float]) -> dict[str, str]:
    """Return the cause for each text that gives no number."""
    return {
        text: "is a date with no century" if SHORT_DATE.fullmatch(text) else "is not a number"
        for text in texts
        if SHORT_DATE.fullmatch(text) or not np.isfinite(numbers.get(text, np.nan))
    }


def _in_another_unit(texts: pd.Series) -> dict[str, str]:
    """Return the cause for each text whose unit is not the column's, which is that of most cells.

    A bare number may have any unit. Beside bare numbers, one currency changes nothing, but `1.2 M` does.
    """
    units = texts.map({text: unit_of(text) for text in set(texts)})
    ranked = [unit for unit, _ in Counter(units).most_common()]
    if len(ranked) < 2:
        return {}
    usual = ranked[0] or next(filter(CURRENCY.fullmatch, ranked), "")
    cause = f"has another unit than {texts[units == ranked[0]].iloc[0]!r}"
    return dict.fromkeys(texts[~units.isin(["", usual])], cause)


def _name_cells(rows: Mapping[str, list[str]], cause: str) -> str:
    cells = [f"{text!r} in row{'s' * (len(own) > 1)} {_first_few(own)}" for text, own in rows.items()]
    return f"{cells[0]} {cause}" if len(cells) == 1 else f"each of {_first_few(cells)} {cause}"


def _first_few(items: list[str]) -> str:
    more = f" and {len(items) - _MAX_NAMED:,} more" if len(items) > _MAX_NAMED else ""
    return ", ".join(items[:_MAX_NAMED]) + more


def _category_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def _as_numbers(codes: Collection[str]) -> list[float]:
    return [number for code in codes if (number := number_in(text_of(code), ".")) is not None]
