"""Estimates for labels that the model has not seen, by spatial folds and by the paper's random draws.

Neighbours share views and often values, so a random split rewards a model for recognising the place.
Whole districts are therefore held out for the headline. Every choice of a learner and its inputs is made
again inside each training part, and never sees the rows that it is scored on.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import stats
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from opencity.analysis import metrics
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.learners import DUMMY, NEAREST, Candidates, Learner
from opencity.analysis.learning.models import FittedModel, nearest
from opencity.analysis.learning.uncertainty import Interval
from opencity.analysis.metrics import bin_edges, bin_of, brier
from opencity.options.table.measuring import BINS
from opencity.reporting import Reporter

FOLDS = 5
DRAWS = 5
TRAINING_SHARE = 0.3
_CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_MAX_ROWS_TO_CHOOSE_BY = 3000
_LEAST_TRAINING = 3
BASELINES = ("dummy", "coordinates")
_BINS = BINS.default
_LEAST_GAIN = 0.05
_CONFIDENCE = 0.9
_LEAST_CURVE_GAIN = 0.02


@dataclass(frozen=True)
class Samples:
    """The labelled rows."""

    embeddings: np.ndarray
    labels: Labels
    positions: np.ndarray
    """It holds (n, 3) Earth-centred metres, so that rows from several clouds can be compared."""
    folds: np.ndarray

    @staticmethod
    @threadpool_limits.wrap(1)
    def clustered(embeddings: np.ndarray, labels: Labels, positions: np.ndarray, seed: int) -> "Samples":
        """The folds are clusters of the positions."""
        folds = KMeans(FOLDS, n_init=4, random_state=seed).fit_predict(positions - positions.mean(axis=0))
        return Samples(embeddings, labels, positions, folds)

    def __len__(self) -> int:
        return len(self.folds)

    def estimate(self, learner: Learner, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        columns = learner.columns or self.embeddings
        return learner.fit(columns[train], self.labels.take(train))(columns[test])

    def fit(self, learner: Learner) -> FittedModel:
        """Return the model of all the rows, which takes rows of the learner's inputs."""
        if learner.columns is None:
            return learner.fit(self.embeddings, self.labels)
        return learner.columns.unfolded(learner.fit(learner.columns[np.arange(len(self))], self.labels))

    def losses(self, estimates: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each row's error: absolute for numbers, and the Brier score for categories."""
        truth = self.labels.values[rows]
        return brier(estimates, truth) if self.labels.classes else np.abs(estimates[:, 0] - truth)


@dataclass(frozen=True)
class FoldResult:
    """One split, with the estimates for its test rows under the names model, dummy and coordinates."""

    train: np.ndarray
    test: np.ndarray
    learner: Learner
    estimates: dict[str, np.ndarray]
    half_widths: np.ndarray | None
    """They are those of intervals that were fitted on the training rows alone."""


@dataclass(frozen=True)
class Validation:
    samples: Samples
    spatial: list[FoldResult]
    random: list[FoldResult]
    curve: list[dict[str, float]]
    """This is the spatial error of the model and the dummy with ever more training labels."""
    learner: Learner
    """This is the one chosen on all the rows."""

    def held_out(self, name: str = "model") -> np.ndarray:
        """Return each row's estimate from the spatial fold that held it out."""
        order = np.argsort(np.concatenate([trial.test for trial in self.spatial]))
        return np.concatenate([trial.estimates[name] for trial in self.spatial])[order]


# These are hundreds of small fits. A library's threads gain little on them, and stall on a busy machine.
@threadpool_limits.wrap(1)
def validate(samples: Samples, candidates: Candidates, seed: int, reporter: Reporter) -> Validation:
    """Try the candidates on held-out districts and on random draws, and choose one on all the rows."""
    rng = np.random.default_rng(seed)
    rows = np.arange(len(samples))
    by_district, at_random, by_size, _ = reporter.split(11, 4, 3, 2)
    folds = by_district.track(list(_folds(rows, samples.folds)), "Validating by district")
    spatial = [_trial(samples, candidates, *split, rows, not samples.labels.classes) for split in folds]
    cut = max(round(TRAINING_SHARE * len(rows)), _LEAST_TRAINING)
    draws = [(order[:cut], order[cut:]) for order in (rng.permutation(rows) for _ in range(DRAWS))]
    random = [
        _trial(samples, candidates, train, test, test, False)
        for train, test in at_random.track(draws, "Validating at random")
    ]
    curve = _curve(samples, spatial, rng, by_size)
    learner = _choose(samples, candidates, rows)[0] if candidates.has_choice else candidates.learners[0]
    return Validation(samples, spatial, random, curve, learner)


def _folds(rows: np.ndarray, folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for fold in np.unique(folds):
        yield rows[folds != fold], rows[folds == fold]


def _trial(
    samples: Samples,
    candidates: Candidates,
    train: np.ndarray,
    test: np.ndarray,
    scored: np.ndarray,
    intervals: bool,
) -> FoldResult:
    """The dummy is the best single guess for all the rows that are `scored` together.

    One fitted to the training rows would lean away from each held-out district, and do worse than chance.
    """
    learner = candidates.learners[0]
    interval = None
    if (intervals or candidates.has_choice) and len(np.unique(samples.folds[train])) > 1:
        learner, rows, inner = _choose(samples, candidates, train)
        interval = Interval.fit(inner[:, 0], samples.labels.values[rows]) if intervals else None
    estimates = {
        "model": samples.estimate(learner, train, test),
        "dummy": samples.estimate(DUMMY, scored, test),
        "coordinates": replace(samples, embeddings=samples.positions).estimate(NEAREST, train, test),
    }
    return FoldResult(
        train, test, learner, estimates, interval.half_width(estimates["model"][:, 0]) if interval else None
    )


def _choose(
    samples: Samples, candidates: Candidates, rows: np.ndarray
) -> tuple[Learner, np.ndarray, np.ndarray]:
    """Return the best learner over the spatial folds among `rows`, the rows it was tried on, and its
    estimates.
    """
    rows = _thinned(rows, samples.folds[rows])
    folds = np.unique(samples.folds[rows], return_inverse=True)[1]
    splits = list(_folds(rows, folds % 2 if candidates.is_slow else folds))
    tried = np.concatenate([test for _, test in splits])

    @cache
    def estimates(learner: Learner) -> np.ndarray:
        return np.concatenate([samples.estimate(learner, *split) for split in splits])

    best = candidates.best(lambda learner: samples.losses(estimates(learner), tried))
    return best, tried, estimates(best)


def _thinned(rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return an even sample that still has a row of every fold."""
    kept = np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS_TO_CHOOSE_BY]
    return rows[np.union1d(kept, np.unique(folds, return_index=True)[1])]


def _curve(
    samples: Samples,
    spatial: Sequence[FoldResult],
    rng: np.random.Generator,
    reporter: Reporter,
) -> list[dict[str, float]]:
    orders = [rng.permutation(trial.train) for trial in spatial]
    curve = []
    size = float(np.mean([len(order) for order in orders]))
    for share in reporter.track(
        [*(share for share in _CURVE_SHARES if share * size >= _LEAST_TRAINING), 1], "Learning curve"
    ):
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


def cv_summary(validation: Validation) -> dict[str, Any]:
    """Return what a validation shows, as the figures of the JSON report."""
    samples = validation.samples
    curve = validation.curve
    return {
        "model": validation.learner.name,
        "inputs": validation.learner.inputs,
        "labels": len(samples),
        "classes": _class_counts(samples.labels),
        "spatial": _spatial(validation),
        "random": _random(validation),
        "confusion": _confusion(validation),
        "learning_curve": curve,
        "more_labels_help": bool(
            len(curve) > 1
            and curve[-1]["model"] < min((1 - _LEAST_CURVE_GAIN) * curve[-2]["model"], curve[-1]["dummy"])
        ),
    }


def _measure(name: str, estimates: np.ndarray, labels: Labels) -> metrics.Metrics:
    """The dummy has the best that ignoring the place can achieve in each metric, as in `evaluate`."""
    if labels.classes:
        chance = {"f1": 1 / len(np.unique(labels.values))} if name == "dummy" else {}
        return metrics.classification_metrics(estimates, labels.values) | chance
    if name == "dummy":
        return metrics.dummy_regression_metrics(labels.values, _BINS)
    return metrics.regression_metrics(estimates[:, 0], labels.values, _BINS)


def _spatial(validation: Validation) -> dict[str, Any]:
    """Return metrics over all the held-out estimates together."""
    samples = validation.samples
    trials = validation.spatial
    estimates = validation.held_out()
    found: dict[str, Any] = {
        **_measure("model", estimates, samples.labels),
        **{name: _measure(name, validation.held_out(name), samples.labels) for name in BASELINES},
        **_against_baselines(samples, trials, by_district=True),
    }
    found["folds"] = [_fold(samples, trial) for trial in trials]
    if samples.labels.classes:
        right = estimates.argmax(axis=1) == samples.labels.values
        return found | {
            "accuracy_range": _accuracy_range(right, samples.folds),
            "mean_probability": float(estimates.max(axis=1).mean()),
        }
    misses = np.abs(estimates[:, 0] - samples.labels.values)
    found["mae_range"] = _ratio_range(misses, np.ones(len(misses)), samples.folds)
    weights = [len(trial.test) for trial in trials]
    return found | {
        name: float(np.average([fold[name] for fold in found["folds"]], weights=weights))
        for name in ("coverage", "interval_width")
    }


def _fold(samples: Samples, trial: FoldResult) -> dict[str, Any]:
    losses = samples.losses(trial.estimates["model"], trial.test)
    fold: dict[str, Any] = {
        "labels": len(trial.test),
        "model": trial.learner.name,
        "error": float(losses.mean()),
    }
    fold["inputs"] = trial.learner.inputs
    if trial.half_widths is not None:
        fold["coverage"] = float(np.mean(losses <= trial.half_widths))
        fold["interval_width"] = float(2 * trial.half_widths.mean())
    return fold


def _random(validation: Validation) -> dict[str, Any]:
    """The mean of each metric over the draws."""
    samples = validation.samples
    trials = validation.random

    def mean(name: str) -> metrics.Metrics:
        draws = [_measure(name, trial.estimates[name], samples.labels.take(trial.test)) for trial in trials]
        values = {key: [value for draw in draws if (value := draw.get(key)) is not None] for key in draws[0]}
        return {key: float(np.mean(found)) if found else None for key, found in values.items()}

    return {
        **mean("model"),
        **{name: mean(name) for name in BASELINES},
        **_against_baselines(samples, trials, by_district=False),
    }


def _against_baselines(samples: Samples, trials: Sequence[FoldResult], by_district: bool) -> dict[str, Any]:
    """The images help if they cut the better baseline's error clearly, and by more than chance would."""
    losses = {name: np.zeros((len(trials), len(samples))) for name in ("model", *BASELINES)}
    for name, table in losses.items():
        for own, trial in zip(table, trials, strict=True):
            own[trial.test] = samples.losses(trial.estimates[name], trial.test)
    rival = min(BASELINES, key=lambda name: losses[name].sum())
    model, baseline = (losses[name].sum(axis=0) for name in ("model", rival))
    gain = least = most = 0.0
    if baseline.any():
        gain = float(1 - model.sum() / baseline.sum())
        groups = samples.folds if by_district else np.arange(len(samples))
        most, least = (1 - end for end in _ratio_range(model, baseline, groups))
    return {
        "best_baseline": rival,
        "gain": gain,
        "gain_range": [least, most],
        "wins": int((losses["model"].sum(axis=1) < losses[rival].sum(axis=1)).sum()),
        "pictures_help": gain >= _LEAST_GAIN and least > 0,
        "metres_to_training": float(np.median(_test_distances(samples, trials))),
    }


def _ratio_range(above: np.ndarray, below: np.ndarray, groups: np.ndarray) -> list[float]:
    """Return a confidence interval for the ratio of two sums over the rows.

    Rows of one group may err together, so it is the wider of the intervals by row and by group.
    """
    ratio = above.sum() / below.sum()
    by_row = above - ratio * below
    half = max(
        stats.t.ppf((1 + _CONFIDENCE) / 2, len(parts) - 1) * parts.std(ddof=1) * np.sqrt(len(parts))
        for parts in (by_row, np.bincount(groups, by_row))
    )
    return [float(max(ratio - half / below.sum(), 0)), float(ratio + half / below.sum())]


def _accuracy_range(right: np.ndarray, folds: np.ndarray) -> list[float]:
    """Return Wilson's interval, which has a width even where all are right, or that by district if it is
    wider.
    """
    wilson = stats.binomtest(int(right.sum()), len(right)).proportion_ci(_CONFIDENCE, "wilson")
    low, high = _ratio_range(right, np.ones(len(right)), folds)
    return [float(min(low, wilson.low)), float(min(max(high, wilson.high), 1))]


def _test_distances(samples: Samples, trials: Sequence[FoldResult]) -> np.ndarray:
    return np.concatenate(
        [_distances(samples.positions[one.train], samples.positions[one.test]) for one in trials]
    )


def _distances(reference: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return nearest(reference, queries, 1)[0][:, 0]


def gaps(validation: Validation, unlabelled: np.ndarray) -> dict[str, float | None]:
    """The share of the Earth-centred `unlabelled` positions that fill gaps.

    They lie as near to a label as nine in ten test rows of the random draws did.
    """
    samples = validation.samples
    reach = float(np.quantile(_test_distances(samples, validation.random), 0.9))
    share = float(np.mean(_distances(samples.positions, unlabelled) <= reach)) if len(unlabelled) else None
    return {"within_metres": reach, "share": share}


def _class_counts(labels: Labels) -> dict[str, int]:
    return {name: int((labels.values == place).sum()) for place, name in enumerate(labels.classes)}


def _confusion(validation: Validation) -> dict[str, Any]:
    labels = validation.samples.labels
    estimates = validation.held_out()
    if labels.classes:
        counts = metrics.confusion(estimates.argmax(axis=1), labels.values, len(labels.classes))
        return {"classes": labels.classes, "counts": counts.tolist()}
    edges = bin_edges(labels.values, _BINS)
    counts = metrics.confusion(bin_of(estimates[:, 0], edges), bin_of(labels.values, edges), len(edges) + 1)
    return {"edges": edges.tolist(), "counts": counts.tolist()}
