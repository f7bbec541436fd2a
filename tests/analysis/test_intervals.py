"""The estimator and its intervals, against figures that were computed in other ways."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from opencity import estimate_area
from opencity.analysis.checking.intervals import Interval, Rates, Strata, part_of_sum
from support.covers import class_raster, points_at, stripes


def shares(areas, hits, counts):
    return Rates(
        Strata(np.array(areas, float)), np.divide([hits], counts), np.array([counts], float)
    ).shares()


def test_the_worked_example_of_olofsson_and_others(log):
    """Their section 5: 900,000 ha in four classes, 640 points, and areas with 1.96 standard errors."""
    names = ["deforestation", "gain", "stable forest", "stable non-forest"]
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped = stripes([4, 3, 64, 129], height=50)
    random = np.random.default_rng(0)
    cells = [
        random.permutation(np.argwhere(own == mapped.T))[:count] for own, count in enumerate(counts.sum(1))
    ]
    points = points_at(np.vstack(cells) + 0.5, label=np.repeat(names * 4, counts.ravel()))
    figures = estimate_area(class_raster(mapped, names), points, reporter=log)
    rows = figures["classes"].values()
    assert [round(9000 * row["pct"]) for row in rows] == [21_158, 11_686, 285_770, 581_386]
    assert [round(9000 * 1.96 * row["standard_error"]) for row in rows] == [6_158, 3_756, 15_510, 16_282]
    accuracy = figures["accuracy"]
    assert [round(row["pct"]) for row in accuracy["users"].values()] == [88, 73, 93, 96]
    assert [round(row["pct"]) for row in accuracy["producers"].values()] == [75, 85, 93, 96]
    for row, margin in ((accuracy["overall"], 2), (accuracy["users"][names[0]], 7)):
        assert round(1.96 * row["standard_error"]) == margin
    assert round(1.96 * accuracy["producers"][names[0]]["standard_error"]) == 21
    assert round(accuracy["overall"]["pct"]) == 95
    assert [list(row.values()) for row in accuracy["points"].values()] == counts.tolist()
    assert not log.warnings


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (0, 20), (7, 20), (20, 20), (3, 100_000)])
def test_one_stratum_has_wilsons_interval(hits, count):
    found = shares([5], [hits], [count])
    expected = stats.binomtest(hits, count).proportion_ci(2 * stats.norm.cdf(1.96) - 1, "wilson")
    assert (found.low[0], found.high[0]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("hits", [[25, 4, 2], [30, 0, 0], [0, 0, 1]])
def test_the_score_test_just_rejects_each_limit(hits):
    """A general optimiser finds the likeliest rates at each limit, and Pearson's statistic must be 1.96²."""
    weights, counts, hits = np.array([0.1, 0.3, 0.6]), np.array([30, 50, 70]), np.array(hits)
    found = shares(weights, hits, counts)
    for limit in (found.low[0], found.high[0]):
        rates = optimize.minimize(
            lambda rates: -stats.binom.logpmf(hits, counts, rates).sum(),
            np.full(3, limit),
            method="SLSQP",
            bounds=[(1e-9, 1 - 1e-9)] * 3,
            constraints=optimize.LinearConstraint(weights, limit, limit),
            tol=1e-12,
        ).x
        assert ((hits - counts * rates) ** 2 / (counts * rates * (1 - rates))).sum() == pytest.approx(
            1.96**2, 0.01
        )


def test_the_confidence_is_used_as_in_a_least_squares_line():
    random = np.random.default_rng(1)
    confidence = random.random(60)
    hits = random.random(60) < confidence
    rates = Strata(np.ones(1), np.array([0.45])).rates(
        np.zeros(60, int), hits[:, None], confidence, np.ones((1, 1))
    )
    line = stats.linregress(confidence - 0.45, hits)
    assert rates.values[0, 0] == pytest.approx(line.intercept)
    assert rates.shares().standard_error[0] == pytest.approx(line.intercept_stderr, 0.02)
    assert rates.counts[0, 0] > 60


def test_a_part_of_a_sum_has_fiellers_limits():
    part, rest = (Interval(*np.array([[it], [it - 0.02], [it + 0.03], [0.01]])) for it in (0.2, 0.1))
    _, (low,), (high,), _ = part_of_sum(part, rest)
    assert (1 - low) * 0.2 - low * 0.1 == pytest.approx(np.hypot((1 - low) * 0.02, low * 0.03))
    assert high * 0.1 - (1 - high) * 0.2 == pytest.approx(np.hypot((1 - high) * 0.03, high * 0.02))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.floats(1e-3, 1e6), st.integers(0, 50), st.integers(0, 50)), min_size=1, max_size=6)
)
def test_an_interval_never_collapses_and_shrinks_with_more_points(strata):
    areas, hits, misses = np.transpose(strata)
    counts = (hits + misses).clip(min=1)
    found, later = shares(areas, hits, counts), shares(areas, 4 * hits, 4 * counts)
    assert 0 <= found.low <= later.low + 1e-9 and later.high - 1e-9 <= found.high <= 1
    assert later.low <= found.value <= later.high + 1e-9
    assert found.high - found.low > 0.5 / counts.sum()


def test_the_intervals_hold_where_a_large_stratum_seldom_shows_an_error():
    """A find of 1% of the area, with as much again missed. Half of these samples hit none of that."""
    areas, true_rates, counts = np.array([0.01, 0.99]), np.array([0.7, 0.006]), np.array([30, 120])
    rates = np.random.default_rng(0).binomial(counts, true_rates, (2000, 2)) / counts
    found = Rates(Strata(areas), rates, np.broadcast_to(counts, rates.shape)).shares()
    truth = areas @ true_rates
    assert 0.92 < ((found.low <= truth) & (truth <= found.high)).mean() < 0.98
    assert (abs(found.value - truth) <= 1.96 * found.standard_error).mean() < 0.6
