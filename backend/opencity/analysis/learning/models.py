"""The kinds of model, and the ways to fit them.

A fitted model is a few plain arrays, so that it is stored with no pickle. It maps embeddings (n, d) to
numbers (n, 1), or to probabilities (n, classes).
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import NearestNeighbors

from opencity.analysis.labels.values import Labels
from opencity.analysis.metrics import bin_edges, bin_means, bin_of
from opencity.errors import OpenCityError
from opencity.options.table.measuring import BINS

NEIGHBOURS = 5
_NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}
"""Threads that spin while they wait make it many times slower when another program wants a core."""
_PENALTIES = (1000.0, 10.0, 100.0, 10_000.0)
"""They are for standardised embeddings. Where nothing can be validated, the first is used."""
_LOGISTIC_SCALE = 10
"""Log-odds range more widely than a standardised number, so the same penalty has to weigh less."""
_NEVER = -1e4


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    bias: np.ndarray
    limits: np.ndarray
    """These are the least and the greatest label. A number never leaves them, so no price is negative."""

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        sums = embeddings @ self.weights + self.bias
        return softmax(sums, axis=1) if len(self.bias) > 1 else sums.clip(*self.limits)


@dataclass(frozen=True)
class Neighbours:
    """The paper's unweighted KNN."""

    features: np.ndarray
    """These are the training embeddings, under the name that a saved model gives them."""
    targets: np.ndarray

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        return self.targets[nearest(self.features, embeddings, NEIGHBOURS)[1]].mean(axis=1)


@dataclass(frozen=True)
class Trees:
    """Boosted trees that give the probabilities of groups: classes, or quantile bins.

    The first five arrays have an entry for each node. A leaf is its own left and right child.
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    roots: np.ndarray
    """Its shape is (rounds, groups)."""
    outputs: np.ndarray
    """It holds (groups, outputs): a bin's mean, or a class's row of the identity."""

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        rows = np.arange(len(embeddings))[:, None]
        sums = np.zeros((len(embeddings), len(self.outputs)))
        for roots in self.roots:
            nodes = np.tile(roots, (len(embeddings), 1))
            while (self.left[nodes] != nodes).any():
                low = embeddings[rows, self.feature[nodes]] <= self.threshold[nodes]
                nodes = np.where(low, self.left[nodes], self.right[nodes])
            sums += self.value[nodes]
        return softmax(sums, axis=1) @ self.outputs


FittedModel = Linear | Neighbours | Trees


def nearest(reference: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances to, and the rows of, each query's `count` nearest in `reference`."""
    centre = reference.mean(axis=0)  # Embeddings are much alike, and their squares would cancel in float32.
    index = NearestNeighbors(n_neighbors=min(count, len(reference))).fit(reference - centre)
    return index.kneighbors((queries - centre).astype(reference.dtype, copy=False))


def fit_trees(embeddings: np.ndarray, labels: Labels) -> Trees:
    """Fit the paper's LightGBM: a classifier with default settings, over quantile bins for numbers.

    It runs in a process of its own, because it and torch bring two OpenMP runtimes that crash together.
    A number is then estimated as its expected value: each bin's mean, weighted by its probability.
    """
    if labels.classes:
        present, groups = np.unique(labels.values.astype(int), return_inverse=True)
        outputs = np.eye(len(labels.classes))[present]
    else:
        groups = bin_of(labels.values, bin_edges(labels.values, BINS.default))
        outputs = bin_means(labels.values, groups)[:, None]
    grown = []
    if len(outputs) > 1:
        process = get_reusable_executor(max_workers=1, env=_NO_SPINNING)
        grown = process.submit(grow_trees, embeddings, groups).result()
    nodes: list[tuple[int, float, int, int, float]] = []
    roots = np.array([_flatten(tree, nodes) for tree in grown], int).reshape(-1, len(outputs))
    feature, threshold, left, right, value = np.array(nodes).reshape(-1, 5).T
    return Trees(feature.astype(int), threshold, left.astype(int), right.astype(int), value, roots, outputs)


def _flatten(tree: dict[str, Any], nodes: list[tuple[int, float, int, int, float]]) -> int:
    """Append the nodes of a tree as LightGBM dumps it, and return the place of its root."""
    if "leaf_value" in tree:
        nodes.append((0, 0, len(nodes), len(nodes), tree["leaf_value"]))
    else:
        left = _flatten(tree["left_child"], nodes)
        right = _flatten(tree["right_child"], nodes)
        nodes.append((tree["split_feature"], tree["threshold"], left, right, 0))
    return len(nodes) - 1


def grow_trees(embeddings: np.ndarray, groups: np.ndarray) -> list[dict[str, Any]]:
    """Return the trees of a classifier for groups 0, 1, …: round by round, with one tree a group."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        remedy = "On macOS it needs libomp (brew install libomp). The other models work without it."
        raise OpenCityError("LightGBM", f"cannot be loaded ({error})", remedy) from error
    settings = {
        "objective": "multiclass",
        "num_class": int(groups.max()) + 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(embeddings, groups))
    return [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]


@dataclass(frozen=True)
class Learner:
    name: str
    fit: Callable[[np.ndarray, Labels], FittedModel]
    slow: bool = False


def learners(model: str, prompts: np.ndarray | None = None) -> list[Learner]:
    """Return the candidates for `model`. (k, d) `prompts` add a linear model on the similarities to them."""
    linear = [
        Learner(f"linear, penalty {value:g}", partial(fit_linear, penalty=value)) for value in _PENALTIES
    ]
    if prompts is not None:
        linear.append(Learner("linear on the prompts' scores", partial(_fit_on_prompts, prompts=prompts)))
    return {
        "auto": [*linear, NEAREST],
        "linear": linear,
        "knn": [NEAREST],
        "lightgbm": [Learner("LightGBM", fit_trees, slow=True)],
        "dummy": [DUMMY],
    }[model]


def fit_linear(embeddings: np.ndarray, labels: Labels, penalty: float) -> Linear:
    """Fit ridge regression for numbers, logistic regression for categories."""
    mean = embeddings.mean(axis=0)
    scale = embeddings.std(axis=0)
    scale = np.maximum(scale, 1e-3 * scale.max() + 1e-6)
    standard = (embeddings - mean) / scale
    if labels.classes:
        weights, bias = _logistic(standard, labels, penalty)
    else:
        ridge = Ridge(penalty, solver="cholesky", copy_X=False).fit(
            standard.astype(float), labels.values[:, None]
        )
        weights = ridge.coef_.reshape(-1, 1)
        bias = ridge.intercept_
    weights = (weights / scale[:, None]).astype(np.float32)
    return Linear(weights, bias - mean @ weights, _limits(labels))


def _fit_on_prompts(embeddings: np.ndarray, labels: Labels, prompts: np.ndarray) -> Linear:
    model = fit_linear(embeddings @ prompts.T, labels, 1)
    return replace(model, weights=(prompts.T @ model.weights).astype(np.float32))


def _fit_neighbours(embeddings: np.ndarray, labels: Labels) -> Neighbours:
    return Neighbours(embeddings, labels.targets())


def _fit_dummy(embeddings: np.ndarray, labels: Labels) -> Linear:
    """Return the median, or the classes' shares, whatever the embeddings."""
    if labels.classes:
        bias = np.log(labels.targets().mean(axis=0).clip(1e-300))
    else:
        bias = np.median(labels.values, keepdims=True)
    return Linear(np.zeros((embeddings.shape[1], len(bias)), np.float32), bias, _limits(labels))


NEAREST = Learner("5 nearest neighbours", _fit_neighbours)
DUMMY = Learner("dummy", _fit_dummy)


def _logistic(standard: np.ndarray, labels: Labels, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """A class that is missing from these rows gets no probability."""
    present = np.unique(labels.values).astype(int)
    weights = np.zeros((standard.shape[1], len(labels.classes)))
    bias = np.full(len(labels.classes), _NEVER)
    bias[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = LogisticRegression(C=_LOGISTIC_SCALE / penalty, tol=1e-3).fit(standard, labels.values)
        columns = present[-len(fitted.coef_) :]  # Two classes share one row, which is the second's.
        weights[:, columns] = fitted.coef_.T
        bias[columns] = fitted.intercept_
    return weights, bias


def _limits(labels: Labels) -> np.ndarray:
    return np.array([labels.values.min(), labels.values.max()])
