"""Shares of an area from a stratified random sample, with 95% intervals.

The estimator and its standard error are those of Olofsson et al. (2014), "Good practices for estimating area
and assessing accuracy of land change". Within a stratum it is a regression estimator on the map's confidence.
The paper's interval, of 1.96 standard errors, shrinks to nothing for a stratum in which no error was seen. So
the interval here is the score interval for a linear combination of proportions (Martín Andrés, Herranz
Tejedor and Álvarez Hernández, 2012), which for one stratum is Wilson's.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

Z = 1.96
LEAST_TO_REGRESS = 12
"""With fewer points in a stratum, a slope on the confidence adds more noise than it removes."""
_LEAST_RESIDUAL = 0.3
"""A regression is never credited with removing more of a stratum's variance than leaves this share."""
_LOG_MULTIPLIERS = 0.0, 48.0
_HALVINGS = 34
_GROWTH = np.geomspace(1, 1e8, 81)


class Interval(NamedTuple):
    """Arrays of shares from 0 to 1, with an entry for each thing that was counted."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray


@dataclass(frozen=True)
class Strata:
    """Parts of an area, within each of which every place had the same chance to be drawn."""

    areas: np.ndarray
    mean_confidence: np.ndarray | None = None
    area_variances: np.ndarray | float = 0.0
    """They are 0 where the areas were measured on the map, and not estimated from the points."""

    def within(self, members: np.ndarray, inside: np.ndarray) -> "Strata":
        """Estimate the part of each stratum in which the points that are `inside` lie.

        `members` holds each point's stratum. This is how Stehman (2014) treats a map that is not the strata.
        """
        counts = np.bincount(members, minlength=len(self.areas)).clip(min=1)
        part = np.bincount(members[inside], minlength=len(self.areas)) / counts
        variances = self.areas**2 * part * (1 - part) / counts + self.area_variances * part**2
        return Strata(self.areas * part, None, variances)

    def rates(
        self, members: np.ndarray, hits: np.ndarray, confidence: np.ndarray, assumed: np.ndarray
    ) -> "Rates":
        """Return how often each of some things is hit in each stratum.

        Args:
            members: The stratum of each of n points.
            hits: Whether each point is each thing, as (n, things).
            confidence: The map's confidence at each point.
            assumed: The rates (things, strata) of a stratum with no point. They count as a single point.
        """
        values = assumed.astype(float)
        counts = np.ones_like(values)
        for stratum in np.unique(members):
            own = members == stratum
            mean = None if self.mean_confidence is None else self.mean_confidence[stratum]
            values[:, stratum], counts[:, stratum] = _rate(hits[own].astype(float), confidence[own], mean)
        return Rates(self, values, counts)


@dataclass(frozen=True)
class Rates:
    """The share of each thing in each stratum, and how many plain random points that is worth."""

    strata: Strata
    values: np.ndarray
    """It holds (things, strata), and so does `counts`."""
    counts: np.ndarray

    def shares(self, of: np.ndarray | bool = True) -> Interval:
        """Return each thing's share of the whole area. Only the strata `of` (things, strata) count for it."""
        total = self.strata.areas.sum()
        weights = self.strata.areas / total * of
        value = (weights * self.values).sum(axis=-1)
        between = (self.strata.area_variances * (self.values - value[..., None]) ** 2).sum(axis=-1) / total**2
        below = np.hypot(_reach_down(weights, self.values, self.counts), Z * np.sqrt(between))
        above = np.hypot(_reach_down(weights, 1 - self.values, self.counts), Z * np.sqrt(between))
        within = (weights**2 * self.values * (1 - self.values) / (self.counts - 1).clip(min=1)).sum(axis=-1)
        return Interval(
            value, (value - below).clip(min=0), (value + above).clip(max=1), np.sqrt(within + between)
        )

    def growth_for(self, margin: float) -> np.ndarray:
        """Return how many times as many points bring half of each thing's interval down to `margin`."""
        strata = replace(self.strata, area_variances=self.strata.area_variances / _GROWTH[:, None, None])
        grown = Rates(strata, self.values, self.counts * _GROWTH[:, None, None]).shares()
        halves = np.log((grown.high - grown.low) / 2)
        return np.exp([np.interp(-np.log(margin), -half, np.log(_GROWTH)) for half in halves.T])


def part_of_sum(part: Interval, rest: Interval) -> Interval:
    """Return `part / (part + rest)` for two independent estimates, or NaN where both are 0.

    Each limit is Fieller's, with the variances that the two intervals imply on that side.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        total = part.value + rest.value
        error = np.hypot(rest.value * part.standard_error, part.value * rest.standard_error) / total**2
        return Interval(part.value / total, _least_part(part, rest), 1 - _least_part(rest, part), error)


def _least_part(part: Interval, rest: Interval) -> np.ndarray:
    product = part.value * rest.value
    constant = part.low * (2 * part.value - part.low)
    root = np.sqrt((product**2 - constant * rest.high * (2 * rest.value - rest.high)).clip(min=0))
    return np.nan_to_num(constant / (constant + product + root))


def _rate(hits: np.ndarray, confidence: np.ndarray, mean: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return one stratum's rates and effective counts. `mean` is its confidence over the whole map."""
    count = len(hits)
    rates = hits.mean(axis=0)
    plain = rates, np.full(len(rates), count)
    if mean is None or count < LEAST_TO_REGRESS or np.ptp(confidence) < 1e-6:
        return plain
    offsets = confidence - confidence.mean()
    spread = offsets @ offsets
    weights = 1 / count + (mean - confidence.mean()) * offsets / spread
    if weights.min() <= 0:  # The line would be followed beyond the points, and could leave 0 to 1.
        return plain
    variation = count * rates * (1 - rates)
    explained = (offsets @ hits) ** 2 / spread / np.where(variation > 0, variation, 1)
    residual = np.where(variation > 0, (1 - explained) * (count - 1) / (count - 2), 1)
    return (weights @ hits).clip(0, 1), 1 / (weights @ weights) / residual.clip(min=_LEAST_RESIDUAL)


def _reach_down(weights: np.ndarray, rates: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return how far the weighted sum of `rates` can fall before the score test rejects it.

    For a Lagrange multiplier, the likeliest lower rate of each stratum is the root of a quadratic. The test's
    statistic is the multiplier times the fall, and grows with it.
    """
    low, high = (np.full((*counts.shape[:-1], 1), end) for end in _LOG_MULTIPLIERS)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        pull = np.exp(middle) * weights / counts
        likeliest = 2 * rates / (1 + pull + np.sqrt((1 - pull) ** 2 + 4 * pull * (1 - rates)))
        fall = (weights * (rates - likeliest)).sum(axis=-1, keepdims=True)
        is_rejected = np.exp(middle) * fall > Z**2
        high = np.where(is_rejected, middle, high)
        low = np.where(is_rejected, low, middle)
    return np.minimum(Z**2 / np.exp(high[..., 0]), (weights * rates).sum(axis=-1))
