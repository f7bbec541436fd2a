"""How far to trust a prediction: its interval, and whether its place is like those that were learnt from."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from opencity.analysis.learning.models import nearest
from opencity.cloud.embeddings import unit_length
from opencity.errors import OpenCityError

COVERAGE = 0.9
_ROWS_FOR_A_SLOPE = 50
_MAX_REFERENCE = 2000
_FAMILIAR_SHARE = 0.99


@dataclass(frozen=True)
class Interval:
    """Half an interval's width is `max(constant + slope * estimate, least)`."""

    constant: float
    slope: float
    least: float
    never_negative: bool = False

    @staticmethod
    def fit(estimates: np.ndarray, truth: np.ndarray) -> "Interval":
        """Fit normalised conformal prediction from held-out estimates.

        Errors often grow with the value, as with prices, so each is measured against a line through them.
        """
        misses = np.abs(estimates - truth)
        typical = float(misses.mean())
        slope = 0.0
        if typical == 0:
            return Interval(0, 0, 0)
        if len(misses) >= _ROWS_FOR_A_SLOPE and np.ptp(estimates) > 0:
            slope = float(np.cov(estimates, misses, bias=True)[0, 1] / estimates.var())
        line = Interval(typical - slope * float(estimates.mean()), slope, typical / 2)
        rank = min(ceil(COVERAGE * (len(misses) + 1)), len(misses))
        factor = float(np.sort(misses / line.half_width(estimates))[rank - 1])
        return Interval(
            line.constant * factor, line.slope * factor, line.least * factor, bool(truth.min() >= 0)
        )

    def half_width(self, estimates: np.ndarray) -> np.ndarray:
        return np.maximum(self.constant + self.slope * estimates, self.least)

    def ends(self, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        half = self.half_width(estimates)
        return (estimates - half).clip(0 if self.never_negative else None), estimates + half


@dataclass(frozen=True)
class AreaOfApplicability:
    """A place is unfamiliar if it looks less like any training row than 99% of held-out labels did."""

    embeddings: np.ndarray
    distance: float

    @staticmethod
    def fit(embeddings: np.ndarray, folds: np.ndarray) -> "AreaOfApplicability":
        kept = np.random.default_rng(0).permutation(len(embeddings))[:_MAX_REFERENCE]
        embeddings = unit_length(embeddings[kept])
        folds = folds[kept]
        apart = [folds == fold for fold in np.unique(folds) if (folds != fold).any()]
        distances = [nearest(embeddings[~held], embeddings[held], 1)[0][:, 0] for held in apart]
        return AreaOfApplicability(
            embeddings, float(np.quantile(np.concatenate(distances or [np.zeros(1)]), _FAMILIAR_SHARE))
        )

    def excludes(self, embeddings: np.ndarray) -> np.ndarray:
        return nearest(self.embeddings, unit_length(embeddings), 1)[0][:, 0] > self.distance


_ALIKE = 1.5
"""Typical areas within this factor of each other count as one size."""


@dataclass(frozen=True)
class Support:
    square_metres: list[float]
    """This holds the quartiles of the labelled features' true areas, which are 0 for points and lines."""
    totals: bool
    """It says whether a label is a sum over its polygon, such as a population."""

    @staticmethod
    def of(square_metres: np.ndarray, totals: bool) -> "Support":
        return Support(np.quantile(square_metres, [0.25, 0.5, 0.75]).tolist(), totals)

    @property
    def is_points(self) -> bool:
        return self.square_metres[1] == 0

    def is_like(self, square_metres: float) -> bool:
        """Return whether places of this typical area are about as large as the labelled features."""
        low, median, high = self.square_metres
        return min(low, median / _ALIKE) <= square_metres <= max(high, median * _ALIKE)

    def check(self, field: str, subject: object, places: str, square_metres: float) -> None:
        """Refuse to give totals to `places` whose typical area is unlike that of the labelled polygons."""
        median = self.square_metres[1]
        if self.totals and not self.is_like(square_metres):
            size = f"{square_metres:,.0f} m²" if square_metres else "no area"
            raise OpenCityError(
                subject,
                f"{field} looks like a count or total for polygons of about {median:,.0f} m². Each of these "
                f"{places} of {size} would get a whole polygon's total, and their sum would be wrong",
                "Learn it per km² (--per-km2). If it is a mean or a rate, say so (--quantity mean).",
            )


@dataclass(frozen=True)
class Sizes:
    """The range of the labelled features' sizes, as the model takes them. It knows of no others."""

    least: list[float]
    mean: list[float]
    most: list[float]

    @staticmethod
    def of(sizes: np.ndarray) -> "Sizes":
        return Sizes(*(measure(sizes, axis=0).tolist() for measure in (np.min, np.mean, np.max)))

    def known(self, sizes: np.ndarray, is_alike: bool) -> np.ndarray:
        """Return `sizes` within the range. Places of another kind all get the mean, so size plays no part."""
        return sizes.clip(self.least, self.most) if is_alike else np.broadcast_to(self.mean, sizes.shape)
