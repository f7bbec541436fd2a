"""What kind of quantity a field holds, judged by its name and its values."""

import re

import numpy as np
from scipy.stats import spearmanr

from opencity.analysis.labels.codes import Holds, are_years, reaches_zero

_PART = re.compile(r"\b(pct|percent\w*|share|km|sqkm|ha)\b|densi|dichte|\bdens\b|%")
_RATIO = re.compile(r"\b(per|pro|rate|ratio|mean|avg|average|med|median|index)\b")
_TOTAL = re.compile(
    r"\b(n|num|number|count|cnt|sum|tot|total\w*|(tot)?pop|population\w*|people|persons|residents|inhabitants"
    r"|households|dwellings|units|jobs|anzahl|einwohner\w*|aantal|inwoners|habitant\w*|poblaci\w+)\b"
)
_PRICE = re.compile(r"price|preis|prijs|prix|precio|prezzo|\b(rent|miete|huur|loyer)\b")
_MEAN = re.compile(
    r"value|income|year|jahr|jaar|height|wert|waarde"
    r"|\b(age|floors|levels|storeys|stories|noise|db|score|rating)\b"
)
_DISTRICT = 500
"""It is in square metres. Smaller polygons are buildings or plots, whose whole numbers are seldom head
counts.
"""


def holds_by_name(field: str) -> Holds:
    """Return what a field's name says about its smallest values: a count may be 0, and a price may not."""
    words = _words(field)
    if _PRICE.search(words):
        return None if _TOTAL.search(words) or _PART.search(words) else "prices"
    return "counts" if (_TOTAL.search(words) or _PART.search(words)) and not _MEAN.search(words) else None


def names_a_rate(field: str) -> bool:
    """Return whether a field's name is that of a density, a share, a rate or a mean."""
    words = _words(field)
    return bool(_PART.search(words) or _RATIO.search(words))


def are_totals(field: str, values: np.ndarray, square_metres: np.ndarray) -> bool:
    """Return whether `values` add up over their polygons, as people do, and a mean price or a year does not.

    Where the name does not say, totals are values that grow with the area, and whole numbers by district
    unless they are all rounded and far from zero.
    """
    if not square_metres.any() or names_a_rate(field):
        return False
    words = _words(field)
    if _TOTAL.search(words):
        return True
    if _PRICE.search(words) or _MEAN.search(words):
        return False
    if values.min() < 0 or are_years(values) or np.median(square_metres) < _DISTRICT:
        return False
    if square_metres.max() > 2 * square_metres.min():
        link = spearmanr(values, square_metres, alternative="greater")
        if link.statistic > 0.6 and link.pvalue < 0.001:
            return True
    if (values % 1).any():
        return False
    return bool((values % 10).any() or values.min() == 0 or reaches_zero(values))


def _words(field: str) -> str:
    """Turn `totalPop_2020` into `total pop`."""
    return re.sub(r"[\d_²]+|(?<=[a-z])(?=[A-Z])", " ", field).casefold()
