"""Weights corrected by the zones' totals, where held-out zones show that this helps.

A zone's count is taken to be the sum of its pieces' weights, each times exp(looks · coefficients). That is a
Poisson regression on aggregated data. It is judged on totals, since nothing finer is known.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import minimize

LEAST_ZONES = 30
_FOLDS = 5
_PENALTIES = 100, 10
_MOST_PIECES = 20_000
_MOST_FACTOR = 30
"""No weight is changed by more than this factor, however far a look lies from those that were learnt from."""
_LEAST_GAIN = 0.1
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Validation:
    """The errors are absolute ones in the totals of held-out zones, as a share of their sum."""

    zones: int
    before: float
    after: float
    helps: bool


@dataclass(frozen=True)
class _Sample:
    """These are the pieces of some zones, and the totals of those zones."""

    weights: np.ndarray
    looks: np.ndarray
    zone: np.ndarray
    totals: np.ndarray

    def of_zones(self, chosen: np.ndarray) -> "_Sample":
        own = chosen[self.zone]
        numbers = np.cumsum(chosen) - 1
        return _Sample(self.weights[own], self.looks[own], numbers[self.zone[own]], self.totals[chosen])

    def sums(self, coefficients: np.ndarray) -> np.ndarray:
        return np.bincount(self.zone, self.weights * _factors(self.looks, coefficients), len(self.totals))

    def fit(self, penalty: float) -> np.ndarray:
        """Return the coefficients. Totals are scaled to a mean of 1, so that their unit does not matter."""
        totals = self.totals / self.totals.mean()

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            weights = self.weights * _factors(self.looks, coefficients)
            sums = np.bincount(self.zone, weights, len(totals))
            misfit = totals.sum() * np.log(sums.sum()) - totals @ np.log(sums)
            slopes = totals.sum() / sums.sum() - totals / sums
            gradient = (weights * slopes[self.zone]) @ self.looks
            return misfit + penalty / 2 * coefficients @ coefficients, gradient + penalty * coefficients

        return minimize(loss, np.zeros(self.looks.shape[1]), jac=True, method="L-BFGS-B").x


def learnt(
    weights: np.ndarray, looks: np.ndarray, zone: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, Validation | None]:
    """Return the weights to use, and how learning did. With too few zones it is not tried.

    `weights`, `looks` (pieces, phrases) and `zone` describe the pieces. `totals` is NaN for a zone that must
    not be learnt from.
    """
    usable = np.isfinite(totals) & (np.bincount(zone, weights, len(totals)) > 0)
    if np.count_nonzero(totals[usable]) < LEAST_ZONES:
        return weights, None
    looks = looks - np.average(looks, axis=0, weights=weights)
    looks /= np.sqrt(np.average(looks**2, axis=0, weights=weights).mean()) + 1e-9
    sample = _thinned(_Sample(weights, looks, zone, totals).of_zones(usable))
    before, *tried = _held_out_errors(sample)
    best = int(np.argmin([errors.sum() for errors in tried]))
    gains = before - tried[best]
    least = max(_LEAST_GAIN * before.mean(), _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
    whole = sample.totals.sum()
    validation = Validation(len(gains), before.sum() / whole, tried[best].sum() / whole, gains.mean() > least)
    if not validation.helps:
        return weights, validation
    return weights * _factors(looks, sample.fit(_PENALTIES[best])), validation


def _factors(looks: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp((looks @ coefficients).clip(-np.log(_MOST_FACTOR), np.log(_MOST_FACTOR)))


def _thinned(sample: _Sample) -> _Sample:
    """Return about `_MOST_PIECES`. Those drawn from a large zone stand for all of its weight."""
    count = len(sample.totals)
    each = max(_MOST_PIECES // count, 10)
    sums = np.bincount(sample.zone, sample.weights, count)
    order = np.argsort(sample.zone, kind="stable")
    is_large = np.bincount(sample.zone, minlength=count) > each
    large = np.flatnonzero(is_large)
    # Evenly spaced marks along the running weight draw each piece in proportion to its own.
    marks = np.cumsum(sums)[large, None] - sums[large, None] * (np.arange(each) + 0.5) / each
    drawn = order[np.searchsorted(np.cumsum(sample.weights[order]), marks.ravel())]
    kept = np.flatnonzero(~is_large[sample.zone])
    weights = np.concatenate([sample.weights[kept], np.repeat(sums[large] / each, each)])
    zone = np.concatenate([sample.zone[kept], np.repeat(large, each)])
    return _Sample(weights, sample.looks[np.concatenate([kept, drawn])], zone, sample.totals)


def _held_out_errors(sample: _Sample) -> np.ndarray:
    """Return (1 + penalties, zones): each total's error with the weights as given, and then as learnt."""
    folds = np.empty(len(sample.totals), int)
    # Dealing the zones out by their totals leaves people in every fold.
    folds[np.argsort(sample.totals, kind="stable")] = np.arange(len(folds)) % _FOLDS
    errors = np.empty((1 + len(_PENALTIES), len(folds)))
    for fold, (row, penalty) in product(range(_FOLDS), enumerate((None, *_PENALTIES))):
        known = sample.of_zones(folds != fold)
        held = sample.of_zones(folds == fold)
        coefficients = known.fit(penalty) if penalty else np.zeros(sample.looks.shape[1])
        scale = known.totals.sum() / known.sums(coefficients).sum()
        errors[row, folds == fold] = np.abs(scale * held.sums(coefficients) - held.totals)
    return errors
