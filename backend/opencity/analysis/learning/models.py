"""The kinds of model, and the ways to fit them.

A fitted model is a few plain arrays, so that it is stored with no pickle. It maps rows of inputs (n, d) to
numbers (n, 1), or to probabilities (n, classes).
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.trees import Trees

NEIGHBOURS = 5
_LOGISTIC_SCALE = 10
"""Log-odds range more widely than a standardised number, so the same penalty has to weigh less."""
_NEVER = -1e4


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    bias: np.ndarray
    limits: np.ndarray
    """These are the least and the greatest label. A number never leaves them, so no price is negative."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        sums = rows @ self.weights + self.bias
        return softmax(sums, axis=1) if len(self.bias) > 1 else sums.clip(*self.limits)


class Squared(Linear):
    """A linear model of the square root of a number's excess over the least label."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        roots = (rows @ self.weights + self.bias).clip(0)
        return (self.limits[0] + roots**2).clip(*self.limits)


class Shares(Linear):
    """A linear model of each class's certainty, which is quick to fit and only serves to compare inputs."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        shares = (rows @ self.weights + self.bias).clip(0)
        return shares / shares.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Neighbours:
    """The paper's unweighted KNN."""

    features: np.ndarray
    """These are the training embeddings, under the name that a saved model gives them."""
    targets: np.ndarray

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        return self.targets[nearest(self.features, embeddings, NEIGHBOURS)[1]].mean(axis=1)


FittedModel = Linear | Neighbours | Trees


def nearest(reference: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances to, and the rows of, each query's `count` nearest in `reference`."""
    centre = reference.mean(axis=0)  # Embeddings are much alike, and their squares would cancel in float32.
    index = NearestNeighbors(n_neighbors=min(count, len(reference))).fit(reference - centre)
    return index.kneighbors((queries - centre).astype(reference.dtype, copy=False))


def fit_ridge(rows: np.ndarray, labels: Labels, penalty: float) -> Linear:
    """Fit ridge regression to columns that are scaled already."""
    kind = Shares if labels.classes else Linear
    return kind(*_ridge(rows, labels.targets(), penalty), _limits(labels))


def fit_roots(rows: np.ndarray, labels: Labels, penalty: float) -> Linear:
    """Fit ridge regression to square roots, where a few large values do not outweigh all the others.

    Squares of estimated roots fall short on average, so they are scaled to have the labels' sum.
    """
    excess = labels.targets() - labels.values.min()
    weights, bias = _ridge(rows, np.sqrt(excess), penalty)
    factor = np.sqrt(excess.sum() / (((rows @ weights + bias).clip(0) ** 2).sum() or 1))
    return Squared(factor * weights, factor * bias, _limits(labels))


def fit_logistic(rows: np.ndarray, labels: Labels, penalty: float) -> Linear:
    """A class that is missing from these rows gets no probability."""
    present = np.unique(labels.values).astype(int)
    weights = np.zeros((rows.shape[1], len(labels.classes)))
    bias = np.full(len(labels.classes), _NEVER)
    bias[present] = 0
    mean = rows.mean(axis=0)
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = LogisticRegression(C=_LOGISTIC_SCALE / penalty, tol=1e-3).fit(rows - mean, labels.values)
        columns = present[-len(fitted.coef_) :]  # Two classes share one row, which is the second's.
        weights[:, columns] = fitted.coef_.T
        bias[columns] = fitted.intercept_
    return Linear(weights, bias - mean @ weights, _limits(labels))


def fit_neighbours(embeddings: np.ndarray, labels: Labels) -> Neighbours:
    return Neighbours(np.ascontiguousarray(embeddings), labels.targets())


def fit_dummy(rows: np.ndarray, labels: Labels) -> Linear:
    """Return the median, or the classes' shares, whatever the rows."""
    if labels.classes:
        bias = np.log(labels.targets().mean(axis=0).clip(1e-300))
    else:
        bias = np.median(labels.values, keepdims=True)
    return Linear(np.zeros((rows.shape[1], len(bias)), np.float32), bias, _limits(labels))


def _ridge(rows: np.ndarray, targets: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Return weights and bias. Validation fits thousands, and scikit-learn's checks would take longer."""
    mean = rows.mean(axis=0, dtype=float)
    centred = rows - mean
    departures = targets - targets.mean(axis=0)
    is_wide = len(rows) < rows.shape[1]
    products = centred @ centred.T if is_wide else centred.T @ centred
    products[np.diag_indices_from(products)] += penalty
    solved = cho_solve(cho_factor(products), departures if is_wide else centred.T @ departures)
    weights = centred.T @ solved if is_wide else solved
    return weights, targets.mean(axis=0) - mean @ weights


def _limits(labels: Labels) -> np.ndarray:
    return np.array([labels.values.min(), labels.values.max()])
