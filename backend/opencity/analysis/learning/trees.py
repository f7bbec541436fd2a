"""LightGBM's boosted trees: grown in a process of their own, and kept as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy.special import softmax

from opencity.analysis.labels.values import Labels
from opencity.analysis.metrics import bin_edges, bin_means, bin_of
from opencity.errors import OpenCityError
from opencity.options.table.measuring import BINS

_NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}
"""Threads that spin while they wait make it many times slower when another program wants a core."""
_BINS_A_COLUMN = 31
_COLUMNS_A_TREE = 77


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


def fit_trees(embeddings: np.ndarray, labels: Labels) -> Trees:
    """Fit the paper's LightGBM: a classifier, over quantile bins for numbers.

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
        grown = process.submit(grow_trees, embeddings, groups, tree_settings(embeddings.shape[1])).result()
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


def tree_settings(columns: int) -> dict[str, Any]:
    """Return the settings that are not LightGBM's defaults.

    Those would try 255 thresholds in each of 768 columns at every node. An embedding's columns say much the
    same, so one random threshold in a few of them does as well (Geurts, Ernst and Wehenkel, 2006).
    """
    return {
        "extra_trees": True,
        "max_bin": _BINS_A_COLUMN,
        "feature_fraction": min(_COLUMNS_A_TREE / columns, 1),
    }


def grow_trees(embeddings: np.ndarray, groups: np.ndarray, own: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the trees of a classifier for groups 0, 1, …: round by round, with one tree a group.

    The `own` settings replace LightGBM's defaults.
    """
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
        **own,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(embeddings, groups))
    return [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
