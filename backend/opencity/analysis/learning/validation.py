"""Estimates for labels that the model has not seen, by spatial folds and by the paper's random draws.

Neighbours share views and often values, so a random split rewards a model for recognising the place.
Whole districts are therefore held out for the headline. Every choice among learners is made again inside
each training part, and never sees the rows that it is scored on.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.learners import DUMMY, NEAREST, Learner
from opencity.analysis.learning.trust import Interval
from opencity.analysis.metrics import brier
from opencity.reporting import Reporter

FOLDS = 5
DRAWS = 5
TRAINING_SHARE = 0.3
_CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_MAX_ROWS_TO_CHOOSE_BY = 3000
_LEAST_TRAINING = 3


@dataclass(frozen=True)
class Samples:
    """The labelled rows."""

    features: np.ndarray
    labels: Labels
    positions: np.ndarray
    """(n, 3) Earth-centred metres, so that rows from several clouds can be compared."""
    folds: np.ndarray

    @staticmethod
    @threadpool_limits.wrap(1)
    def clustered(features: np.ndarray, labels: Labels, positions: np.ndarray, seed: int) -> "Samples":
        """The folds are clusters of the positions."""
        folds = KMeans(FOLDS, n_init=4, random_state=seed).fit_predict(positions - positions.mean(axis=0))
        return Samples(features, labels, positions, folds)

    def __len__(self) -> int:
        return len(self.folds)

    def estimate(self, learner: Learner, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return learner.fit(self.features[train], self.labels.take(train))(self.features[test])

    def losses(self, estimates: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's error: absolute for numbers, and the Brier score for categories."""
        truth = self.labels.values[rows]
        return brier(estimates, truth) if self.labels.classes else np.abs(estimates[:, 0] - truth)


@dataclass(frozen=True)
class Trial:
    """One split, with the estimates for its test rows under the names model, dummy and coordinates."""

    train: np.ndarray
    test: np.ndarray
    learner: Learner
    estimates: dict[str, np.ndarray]
    half_widths: np.ndarray | None
    """Of intervals that were fitted on the training rows alone."""


@dataclass(frozen=True)
class Validation:
    samples: Samples
    spatial: list[Trial]
    random: list[Trial]
    curve: list[dict[str, float]]
    """The spatial error of the model and the dummy with ever more training labels."""
    learner: Learner
    """The one chosen on all the rows."""

    def held_out(self, name: str = "model") -> np.ndarray:
        """Each row's estimate from the spatial fold that held it out."""
        order = np.argsort(np.concatenate([trial.test for trial in self.spatial]))
        return np.concatenate([trial.estimates[name] for trial in self.spatial])[order]


# These are hundreds of small fits. A library's threads gain little on them, and stall on a busy machine.
@threadpool_limits.wrap(1)
def validate(
    samples: Samples, candidates: Sequence[Learner], seed: int, reporter: Reporter, start: float, end: float
) -> Validation:
    """Progress moves from `start` to `end`."""
    rng, rows = np.random.default_rng(seed), np.arange(len(samples))
    marks = (start + (end - start) * np.array([0, 0.55, 0.75, 0.9])).tolist()
    folds = reporter.track(list(_folds(rows, samples.folds)), "Validating by district", *marks[:2])
    spatial = [_trial(samples, candidates, *split, rows, not samples.labels.classes) for split in folds]
    cut = max(round(TRAINING_SHARE * len(rows)), _LEAST_TRAINING)
    draws = [(order[:cut], order[cut:]) for order in (rng.permutation(rows) for _ in range(DRAWS))]
    random = [
        _trial(samples, candidates, train, test, test, False)
        for train, test in reporter.track(draws, "Validating at random", *marks[1:3])
    ]
    curve = _curve(samples, spatial, rng, lambda shares: reporter.track(shares, "Learning curve", *marks[2:]))
    learner = candidates[0] if len(candidates) == 1 else _choose(samples, candidates, rows)[0]
    return Validation(samples, spatial, random, curve, learner)


def _folds(rows: np.ndarray, folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for fold in np.unique(folds):
        yield rows[folds != fold], rows[folds == fold]


def _trial(
    samples: Samples,
    candidates: Sequence[Learner],
    train: np.ndarray,
    test: np.ndarray,
    scored: np.ndarray,
    intervals: bool,
) -> Trial:
    """The dummy is the best single guess for all the rows that are `scored` together.

    One fitted to the training rows would lean away from each held-out district, and do worse than chance.
    """
    learner, interval = candidates[0], None
    if (intervals or len(candidates) > 1) and len(np.unique(samples.folds[train])) > 1:
        learner, rows, inner = _choose(samples, candidates, train)
        interval = Interval.fit(inner[:, 0], samples.labels.values[rows]) if intervals else None
    estimates = {
        "model": samples.estimate(learner, train, test),
        "dummy": samples.estimate(DUMMY, scored, test),
        "coordinates": replace(samples, features=samples.positions).estimate(NEAREST, train, test),
    }
    return Trial(
        train, test, learner, estimates, interval.half_width(estimates["model"][:, 0]) if interval else None
    )


def _choose(
    samples: Samples, candidates: Sequence[Learner], rows: np.ndarray
) -> tuple[Learner, np.ndarray, np.ndarray]:
    """The best learner over the spatial folds among `rows`, the rows it was tried on, and its estimates."""
    rows = _thinned(rows, samples.folds[rows])
    folds = np.unique(samples.folds[rows], return_inverse=True)[1]
    splits = list(_folds(rows, folds % 2 if candidates[0].slow else folds))
    tried = np.concatenate([test for _, test in splits])
    estimates = [np.concatenate([samples.estimate(one, *split) for split in splits]) for one in candidates]
    best = int(np.argmin([samples.losses(one, tried).mean() for one in estimates]))
    return candidates[best], tried, estimates[best]


def _thinned(rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """An even sample that still has a row of every fold."""
    kept = np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS_TO_CHOOSE_BY]
    return rows[np.union1d(kept, np.unique(folds, return_index=True)[1])]


def _curve(
    samples: Samples,
    spatial: Sequence[Trial],
    rng: np.random.Generator,
    track: Callable[[Sequence[float]], Iterator[float]],
) -> list[dict[str, float]]:
    orders, curve = [rng.permutation(trial.train) for trial in spatial], []
    size = float(np.mean([len(order) for order in orders]))
    for share in track([*(share for share in _CURVE_SHARES if share * size >= _LEAST_TRAINING), 1]):
        point: dict[str, float] = defaultdict(float, labels=round(share * size))
        for trial, order in zip(spatial, orders, strict=True):
            train = order[: max(round(share * len(order)), 1)]
            model = (
                trial.estimates["model"] if share == 1 else samples.estimate(trial.learner, train, trial.test)
            )
            for name, found in (("model", model), ("dummy", trial.estimates["dummy"])):
                point[name] += float(samples.losses(found, trial.test).sum()) / len(samples)
        curve.append(dict(point))
    return curve
