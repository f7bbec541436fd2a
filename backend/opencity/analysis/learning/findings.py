"""What a validation shows, as the figures of the JSON report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from opencity.analysis import metrics
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.models import nearest
from opencity.analysis.learning.validation import Samples, Trial, Validation
from opencity.analysis.quantiles import bin_edges, bin_of
from opencity.defaults import defaults

BASELINES = ("dummy", "coordinates")
_BINS = defaults("evaluate")["bins"]
_LEAST_GAIN = 0.05
_CONFIDENCE = 0.9
_LEAST_CURVE_GAIN = 0.02


def findings(validation: Validation) -> dict[str, Any]:
    samples, curve = validation.samples, validation.curve
    return {
        "model": validation.learner.name,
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
        return metrics.agreement(estimates, labels.values) | chance
    if name == "dummy":
        return metrics.dummy_errors(labels.values, _BINS)
    return metrics.errors(estimates[:, 0], labels.values, _BINS)


def _spatial(validation: Validation) -> dict[str, Any]:
    """Metrics over all the held-out estimates together."""
    samples, trials, estimates = validation.samples, validation.spatial, validation.held_out()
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


def _fold(samples: Samples, trial: Trial) -> dict[str, Any]:
    losses = samples.losses(trial.estimates["model"], trial.test)
    fold = {"labels": len(trial.test), "model": trial.learner.name, "error": float(losses.mean())}
    if trial.half_widths is not None:
        fold["coverage"] = float(np.mean(losses <= trial.half_widths))
        fold["interval_width"] = float(2 * trial.half_widths.mean())
    return fold


def _random(validation: Validation) -> dict[str, Any]:
    """The mean of each metric over the draws."""
    samples, trials = validation.samples, validation.random

    def mean(name: str) -> metrics.Metrics:
        draws = [_measure(name, trial.estimates[name], samples.labels.take(trial.test)) for trial in trials]
        values = {key: [value for draw in draws if (value := draw.get(key)) is not None] for key in draws[0]}
        return {key: float(np.mean(found)) if found else None for key, found in values.items()}

    return {
        **mean("model"),
        **{name: mean(name) for name in BASELINES},
        **_against_baselines(samples, trials, by_district=False),
    }


def _against_baselines(samples: Samples, trials: Sequence[Trial], by_district: bool) -> dict[str, Any]:
    """The pictures help if they cut the better baseline's error clearly, and by more than chance would."""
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
    """A confidence interval for the ratio of two sums over the rows.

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
    """Wilson's interval, which has a width even where all are right, or that by district if it is wider."""
    wilson = stats.binomtest(int(right.sum()), len(right)).proportion_ci(_CONFIDENCE, "wilson")
    low, high = _ratio_range(right, np.ones(len(right)), folds)
    return [float(min(low, wilson.low)), float(min(max(high, wilson.high), 1))]


def _test_distances(samples: Samples, trials: Sequence[Trial]) -> np.ndarray:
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
    labels, estimates = validation.samples.labels, validation.held_out()
    if labels.classes:
        counts = metrics.confusion(estimates.argmax(axis=1), labels.values, len(labels.classes))
        return {"classes": labels.classes, "counts": counts.tolist()}
    edges = bin_edges(labels.values, _BINS)
    counts = metrics.confusion(bin_of(estimates[:, 0], edges), bin_of(labels.values, edges), len(edges) + 1)
    return {"edges": edges.tolist(), "counts": counts.tolist()}
