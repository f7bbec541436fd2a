"""Finding the numbers that are no measurements: codes for "unknown", slips, and cells in another unit.

A number is odd if it lies outside the range that the column's bulk makes plausible. The bulk is the densest
half of the distinct values, so no code, however frequent, and no minority of slips can move it. A number that
is spelt like a code, or heaped, is given less room: it only has to stand alone.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date
from typing import Literal

import numpy as np

from opencity.analysis.labels.spelling import Day, text_of

Holds = Literal["years", "prices", "counts"] | None
"""Counts take in their densities and shares."""

_NINES = re.compile(r"-?(9{2,}[78]?|8{4,})(\.9+)?")
_OTHER_CODES = {-1, -9, -32768, 32767, 65535, -2147483648, 2147483647, 4294967295}
_FIRST_DAYS = {(1899, 12, 30), (1899, 12, 31), (1900, 1, 1), (1970, 1, 1), (1753, 1, 1), (1601, 1, 1)}
"""It says what spreadsheets and databases show for a date of 0."""
_FIRST_YEAR = 1006
"""Registers write 1000, 1001 and, in the Netherlands, 1005 for an unknown year."""
_YEARS_AHEAD = 10
_ROOM = 40
"""An honest value lies within this factor of the bulk's edge. Units mostly differ by 100 or 1,000."""
_TAIL_STEP = 5
_HEAP = 4
"""A heap is this many times as frequent as any of the values next to it."""
_FEW = 5
"""So few values do not show where a column ends."""


def find_odd_values(values: np.ndarray, genuine: Collection[float] = (), holds: Holds = None) -> np.ndarray:
    """Return the distinct `values` that are no measurements. `holds` is what else is known of the column."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    coded = np.array([is_spelt_like_a_code(value) for value in distinct.tolist()], bool)
    plain = distinct[~coded]
    years = holds == "years" or (holds is None and are_years(plain))
    if years:
        low = float(_FIRST_YEAR)
        high = float(_last_year())
    elif np.count_nonzero(plain) >= 2 and counts.sum() > _FEW:
        low, high = _plausible_range(plain, genuine)
    else:
        low = -np.inf
        high = np.inf
    odd = (distinct < low) | (distinct > high)
    odd |= _stand_alone(distinct, counts, coded, ~odd & ~coded, years)
    if holds == "prices" and not (plain < 0).any():
        odd |= distinct == 0
    elif holds == "counts" and len(plain):
        # A district may be all but empty. Only a fraction among whole numbers is in another unit.
        whole = distinct % 1 == 0
        odd &= ~((distinct >= 0) & (distinct < np.median(plain)) & ~coded & (whole | (whole.mean() < 0.5)))
    return distinct[odd & ~np.isin(distinct, list(genuine))]


def find_codes(values: np.ndarray, genuine: Collection[float] = ()) -> list[float]:
    """Return the codes for unknown among numbers that name categories, and so may be of any size."""
    return [value for value in find_odd_values(values, genuine).tolist() if is_spelt_like_a_code(value)]


def find_odd_days(days: Iterable[Day]) -> set[Day]:
    """Return the calendars' first days among `days`. A New Year's Day has to be heaped above the others."""
    counts = Counter(days)
    usual = max(
        (count for day, count in counts.items() if day[1:] == (1, 1) and day not in _FIRST_DAYS), default=0
    )
    return {
        day for day in _FIRST_DAYS & set(counts) if day[1:] != (1, 1) or counts[day] > max(_HEAP * usual, 1)
    }


def is_spelt_like_a_code(value: float) -> bool:
    return value in _OTHER_CODES or abs(value) > 1e30 or bool(_NINES.fullmatch(text_of(value)))


def are_years(values: np.ndarray) -> bool:
    """Years crowd into the last two centuries and stop at the present, where other quantities run on."""
    distinct = np.unique(values[values > 0])
    edges = [-np.inf, 700, 1000, 1800, _last_year() + 1, 2500, np.inf]
    _, before, old, recent, after, _ = np.histogram(distinct, edges)[0]
    return bool(recent >= max(2, 6 * (before + after), old / 2) and 5 * (old + recent) >= len(distinct))


def reaches_zero(values: np.ndarray) -> bool:
    """Return whether positive `values` run down towards zero, as counts and densities do and prices do not.

    The larger the numbers, the nearer to zero their lowest twentieth has to come, relative to their median.
    """
    low, median = np.quantile(values, [0.05, 0.5], method="lower")
    nearest = min(1.1 - np.log10(low) / 5, 0.65 if (values % 1).any() else 1)
    return bool(low < 10_000 and low / median < nearest)


def _last_year() -> int:
    return date.today().year + _YEARS_AHEAD


def _plausible_range(plain: np.ndarray, genuine: Collection[float]) -> tuple[float, float]:
    """Return the least and the greatest honest value.

    The range takes in any `genuine` value of `plain` but zero.
    """
    sizes = np.abs(plain[plain != 0])
    logs = np.log(np.unique(sizes))
    half = len(logs) // 2
    start = int(np.argmin(logs[half:] - logs[: len(logs) - half]))
    centre = (logs[start] + logs[start + half]) / 2
    room = np.log(_ROOM) + 1.5 * (logs[start + half] - logs[start])
    upper = np.quantile(logs[logs <= centre + room], 0.9) - centre + np.log(_ROOM)
    declared = sizes[np.isin(sizes, np.abs(list(genuine)))]
    high = declared.max(initial=np.exp(centre + _along_tail(logs - centre, max(room, upper))))
    low = declared.min(initial=np.exp(centre - _along_tail(centre - logs, room)))
    sound = plain[(np.abs(plain) >= low) & (np.abs(plain) <= high)]
    positive = sound[sound > 0]
    negative = sound[sound < 0]
    if len(negative) >= len(positive):
        return -high, high
    if len(positive) > _FEW and len(negative) < 0.1 * len(sound) and not reaches_zero(positive):
        return low, high
    signed = (
        (plain[plain < 0] % 1).any() or len(negative) >= 3 or -negative.min(initial=0) > positive[-1] / 10
    )
    return (-high if signed or positive[-1] <= 2 else 0), high


def _along_tail(distances: np.ndarray, room: float) -> float:
    """Widen `room` for as long as the values thin out with no break, as those of a heavy tail do."""
    step = np.log(_TAIL_STEP)
    while True:
        inner, outer = np.histogram(distances, [room - step, room, room + step])[0]
        if inner == 0 or outer > inner:
            return room
        room += step


def _stand_alone(
    distinct: np.ndarray, counts: np.ndarray, coded: np.ndarray, sound: np.ndarray, years: bool
) -> np.ndarray:
    """Return which values are heaped or isolated if spelt like a code, and otherwise both."""
    odd = np.zeros(len(distinct), bool)
    others = np.flatnonzero(sound)
    if len(others) < 2:
        return odd
    ordered = distinct[others]
    low, high = np.quantile(ordered, [0.1, 0.9])
    outer = (distinct < low) | (distinct > high)
    for place in np.flatnonzero(coded | (sound & outer & (counts >= _HEAP))):
        value = distinct[place]
        at = np.searchsorted(others, place)
        around = np.setdiff1d(others[max(at - 3, 0) : at + 4], place)
        heaped = len(others) > _FEW and counts[place] >= _HEAP * counts[around].max()
        nearest = distinct[around[np.abs(distinct[around] - value).argmin()]]
        gap = abs(value - nearest)
        if not coded[place]:
            odd[place] = heaped and gap > (100 if years else 2 * max(abs(nearest), high - low))
        elif len(others) <= _FEW:
            odd[place] = gap > 2 * np.ptp(ordered) or (value < -1 and ordered[0] >= 0)
        else:
            # Chance seldom gives 9999, but often 99, which therefore has to stand further off.
            room = min(abs(value), abs(nearest)) * (0.2 if abs(value) >= 9997 else 1)
            odd[place] = heaped or (outer[place] and gap > max(room, 2))
    return odd
