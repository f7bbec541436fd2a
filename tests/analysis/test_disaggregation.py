"""The arithmetic of spreading counts, and learning from totals whose truth is known."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from opencity.analysis.disaggregation.allocation import shares, whole_numbers
from opencity.analysis.disaggregation.learning import learnt
from opencity.analysis.disaggregation.pieces import cut
from opencity.analysis.disaggregation.uses import steadied

WEIGHTS = st.sampled_from([0, np.nan]) | st.floats(1e-3, 1e6)
PIECES = st.lists(st.tuples(WEIGHTS, st.floats(1e-3, 1e6), st.integers(0, 4)), min_size=1, max_size=30)


@given(PIECES, st.lists(st.integers(0, 10**7), min_size=5, max_size=5))
def test_every_zone_keeps_its_total_also_in_whole_numbers(pieces, counts):
    weights, sizes, zone = map(np.array, zip(*pieces, strict=True))
    amounts = shares(weights, sizes, zone) * np.take(counts, zone)
    whole = whole_numbers(amounts, zone)
    expected = np.where(np.isin(range(5), zone), counts, 0)
    assert np.bincount(zone, amounts, 5) == pytest.approx(expected)
    assert np.bincount(zone, whole, 5).tolist() == expected.tolist()
    assert (whole % 1 == 0).all() and (abs(whole - amounts) < 1).all() and not whole[amounts == 0].any()


def test_points_on_a_lattice_divide_the_ground_and_one_on_a_border_has_one_zone():
    corner = np.array([550_000.0, 5_800_000.0])
    points = shapely.points(corner + 10 * np.array(list(np.ndindex(11, 11))))
    zones = shapely.box(*(np.array([[0, 0, 50, 100], [50, 0, 100, 100]]) + np.tile(corner, 2)).T)
    pieces = cut(points, zones)
    assert sorted(pieces.target) == list(range(121))
    assert np.median(pieces.square_metres) == pytest.approx(100)
    assert shapely.contains(pieces.shapes, points[pieces.target]).all()


def test_a_small_roof_takes_on_its_neighbours_look_and_a_large_one_keeps_its_own():
    looks = np.array([[1.0], [1], [1], [-1], [-1], [0]])
    xy = np.array([[0, 0], [10, 0], [20, 0], [30, 0], [40, 0], [5, 5]])
    *_, small, large, hidden = steadied(looks, np.array([300, 300, 300, 20, 20_000, 0]), xy)[:, 0]
    assert small > 0.3 and hidden > 0.3 and large < -0.9


def city(zones, each, effect):
    """Return weights, looks, zones and true counts. The first look changes a count by `effect`."""
    rng = np.random.default_rng(0)
    zone = np.repeat(np.arange(zones), each)
    looks = rng.normal(size=(zones, 6))[zone] + rng.normal(size=(len(zone), 6))
    weights = rng.lognormal(5, 0.5, len(zone))
    rates = weights / 50 * np.exp(effect * looks[:, 0]) * rng.lognormal(0, 0.2, zones)[zone]
    return weights, looks, zone, rng.poisson(rates)


@pytest.mark.parametrize(("zones", "each"), [(60, 20), (40, 1500)])
def test_totals_teach_which_looks_hold_people(zones, each):
    weights, looks, zone, truth = city(zones, each, 0.6)
    totals = np.bincount(zone, truth)
    better, validation = learnt(weights, looks, zone, totals)
    before, after = (abs(shares(it, weights, zone) * totals[zone] - truth).mean() for it in (weights, better))
    assert validation.helps and validation.after < validation.before and after < 0.8 * before


def test_nothing_is_learnt_from_looks_that_say_nothing_or_from_few_zones():
    weights, looks, zone, truth = city(60, 20, 0)
    same, validation = learnt(weights, looks, zone, np.bincount(zone, truth))
    assert not validation.helps and same is weights
    weights, looks, zone, truth = city(60, 20, 0.6)
    totals = np.where(np.arange(60) < 20, np.bincount(zone, truth), np.nan)
    assert learnt(weights, looks, zone, totals)[1] is None
