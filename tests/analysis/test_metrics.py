"""Each metric against values worked out on paper, or by its definition written as a plain loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencity.analysis import metrics
from opencity.analysis.metrics import QuantileMatch, bin_edges, bin_of


def test_separation():
    # Of the 3 × 4 pairs the true case wins 4 + 3.5 + 2. From 0.9 up one is found and no other taken.
    scores, truth = np.array([0.9, 0.7, 0.7, 0.6, 0.5, 0.2, 0.1]), np.array([1, 1, 0, 0, 1, 0, 0], bool)
    expected = {"roc_auc": 9.5 / 12, "best_accuracy": 5 / 7, "f1": 6 / 8, "threshold": 0.9}
    assert metrics.binary_metrics(scores, truth) == pytest.approx(expected)
    dummy = {"roc_auc": 0.5, "best_accuracy": 4 / 7, "f1": 6 / 10, "threshold": None}
    assert metrics.dummy_binary_metrics(truth) == pytest.approx(dummy)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=25))
def test_separation_by_its_definition(rows):
    rows = [*rows, (3, True), (2, False)]
    wins = [(a > b) + (a == b) / 2 for a, yes in rows if yes for b, other in rows if not other]
    accuracies, f1s = [], []
    for threshold in range(8):
        hits = sum(score >= threshold and yes for score, yes in rows)
        wrong = sum((score >= threshold) != yes for score, yes in rows)
        accuracies.append(1 - wrong / len(rows))
        f1s.append(2 * hits / (2 * hits + wrong))
    found = metrics.binary_metrics(*map(np.array, zip(*rows, strict=True)))
    expected = [sum(wins) / len(wins), max(accuracies), max(f1s)]
    assert [found["roc_auc"], found["best_accuracy"], found["f1"]] == pytest.approx(expected)


def test_errors():
    # Ranks 2 1 3 4 against 1 2 3 4: 1 − 6·2 / (4·15). The bins split at 15: low has F1 4/5, high 2/3.
    truth, estimates = np.array([0.0, 10, 20, 40]), np.array([8.0, 5, 12, 44])
    expected = {
        "spearman": 0.8,
        "f1": (4 / 5 + 2 / 3) / 2,
        "mae": 25 / 4,
        "rmse": (169 / 4) ** 0.5,
        "mape": (50 + 40 + 10) / 3,
    }
    assert metrics.regression_metrics(estimates, truth, 2) == pytest.approx(expected)
    dummy = {"spearman": 0, "f1": 0.5, "mae": 50 / 4, "rmse": (875 / 4) ** 0.5, "mape": (50 + 25 + 62.5) / 3}
    assert metrics.dummy_regression_metrics(truth, 2) == pytest.approx(dummy)


def test_spearman_with_ties_and_with_nothing_to_rank():
    # Ranks 1.5 1.5 3 against 1 2 3: covariance 1.5 over the root of 1.5 × 2.
    assert metrics.spearman(np.array([5, 5, 9]), np.array([1, 2, 3])) == pytest.approx(1.5 / 3**0.5)
    assert metrics.spearman(np.array([5, 5, 5]), np.array([1, 2, 3])) is None


def test_agreement_and_confusion():
    probabilities, truth = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]]), np.array([0.0, 0, 1])
    expected = {"accuracy": 2 / 3, "f1": 2 / 3, "brier": 0.82 / 3, "roc_auc": 1, "best_accuracy": 1}
    assert metrics.classification_metrics(probabilities, truth) == pytest.approx(expected)
    assert metrics.confusion(probabilities.argmax(axis=1), truth, 2).tolist() == [[1, 1], [0, 1]]


def test_quantile_matching_gives_each_fifth_of_the_scores_the_mean_of_that_fifth_of_the_truth():
    truth = np.array([100.0, 1, 3, 50, 10, 20, 5, 7, 70, 300])
    match = QuantileMatch.fit(np.arange(10.0), truth, 5)
    scores = np.array([*range(10), -5, 99, np.nan])
    np.testing.assert_array_equal(match(scores), [2, 2, 6, 6, 15, 15, 60, 60, 200, 200, 2, 200, np.nan])


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(2, 9))
def test_ties_leave_no_bin_empty_and_matching_keeps_the_mean(values, bins):
    scores, truth = np.array(values, float), np.arange(len(values)) ** 2.0
    edges = bin_edges(scores, bins)
    assert set(bin_of(scores, edges)) == set(range(len(edges) + 1))
    assert QuantileMatch.fit(scores, truth, bins)(scores).mean() == pytest.approx(truth.mean())
