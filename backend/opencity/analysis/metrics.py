"""The paper's metrics, and its matching of scores to real units (appendix B.5).

A metric that the data leave undefined is None.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import auc, confusion_matrix, f1_score, roc_curve


def bin_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Return the inner edges of up to `bins` equally filled bins. Ties merge bins; none is empty."""
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins))
    filled = np.bincount(bin_of(values, edges), minlength=len(edges) + 1) > 0
    return edges[np.flatnonzero(filled)[:-1]]


def bin_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Bins count from 0, and a value on an edge belongs to the lower."""
    return np.searchsorted(edges, values)


def bin_means(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.bincount(bins, values) / np.bincount(bins)


@dataclass(frozen=True)
class QuantileMatch:
    """A score in the i-th quantile of the scores becomes the mean of the i-th quantile of the truth."""

    edges: np.ndarray
    values: np.ndarray

    @staticmethod
    def fit(scores: np.ndarray, truth: np.ndarray, bins: int) -> "QuantileMatch":
        """Only the two distributions count, not which score goes with which truth."""
        edges = bin_edges(scores, bins)
        return QuantileMatch(edges, bin_means(np.sort(truth), bin_of(np.sort(scores), edges)))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(scores), np.nan, self.values[bin_of(scores, self.edges)])


Metrics = dict[str, float | None]


def binary_metrics(scores: np.ndarray, truth: np.ndarray) -> Metrics:
    """Return how well high scores pick out the true cases.

    Accuracy and F1 are each at their own best threshold.
    """
    false_rate, true_rate, thresholds = roc_curve(truth, scores, drop_intermediate=False)
    positives = truth.sum()
    hits = true_rate * positives
    false_alarms = false_rate * (len(truth) - positives)
    accuracy = 1 - (positives - hits + false_alarms) / len(truth)
    threshold = float(thresholds[accuracy.argmax()])
    return {
        "roc_auc": float(auc(false_rate, true_rate)),
        "best_accuracy": float(accuracy.max()),
        "f1": float((2 * hits / (hits + false_alarms + positives)).max()),
        "threshold": threshold if np.isfinite(threshold) else None,
    }


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(spearmanr(first, second).statistic)


def regression_metrics(estimates: np.ndarray, truth: np.ndarray, bins: int) -> Metrics:
    """Return estimates in the truth's units.

    F1 is over the truth's quantile bins; MAPE, in percent, skips zeros.
    """
    edges = bin_edges(truth, bins)
    misses = np.abs(estimates - truth)
    relative = misses[truth != 0] / np.abs(truth[truth != 0])
    return {
        "spearman": spearman(estimates, truth),
        "f1": macro_f1(bin_of(estimates, edges), bin_of(truth, edges)),
        "mae": float(misses.mean()),
        "rmse": float(np.sqrt(np.mean(misses**2))),
        "mape": float(100 * relative.mean()) if len(relative) else None,
    }


def classification_metrics(probabilities: np.ndarray, truth: np.ndarray) -> Metrics:
    """Return (n, classes) probabilities against class numbers.

    Two classes add the metrics of `binary_metrics`.
    """
    chosen = probabilities.argmax(axis=1)
    metrics: Metrics = {
        "accuracy": float(np.mean(chosen == truth)),
        "f1": macro_f1(chosen, truth.astype(int)),
        "brier": float(brier(probabilities, truth).mean()),
    }
    if probabilities.shape[1] == 2 and np.ptp(truth) > 0:
        split = binary_metrics(probabilities[:, 1], truth == 1)
        metrics |= {name: split[name] for name in ("roc_auc", "best_accuracy")}
    return metrics


def brier(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return each row's squared distance from certainty in the right class, from 0 to 2."""
    return ((probabilities - np.eye(probabilities.shape[1])[truth.astype(int)]) ** 2).sum(axis=1)


def macro_f1(chosen: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean F1 of the classes that occur in `truth`."""
    return float(f1_score(truth, chosen, labels=np.unique(truth), average="macro", zero_division=0))


def confusion(chosen: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    """Return counts, with a row for each true class and a column for each chosen one."""
    return confusion_matrix(truth.astype(int), chosen.astype(int), labels=range(classes))


def dummy_binary_metrics(truth: np.ndarray) -> Metrics:
    """Return what a raster with one value everywhere achieves."""
    return binary_metrics(np.zeros(len(truth)), truth) | {"threshold": None}


def dummy_regression_metrics(truth: np.ndarray, bins: int) -> Metrics:
    """Return the best that ignoring the place can do: bins at random, the median for MAE and the mean for
    RMSE.
    """
    median = regression_metrics(np.full(len(truth), np.median(truth)), truth, bins)
    return median | {"spearman": 0.0, "f1": 1 / (len(bin_edges(truth, bins)) + 1), "rmse": float(truth.std())}
