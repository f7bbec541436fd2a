"""Finding the shift between two pictures, and telling whether they show the same things."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from opencity.analysis.change.edges import edges_of, likeness, shared_edges, shifts_between

SEEN = np.ones((96, 96), bool)


def picture(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SEEN.shape), 1.2) * 3


def edges(cells):
    return edges_of(cells[None].astype(np.float32), SEEN)


@settings(max_examples=10)
@given(st.floats(-3.5, 3.5), st.floats(-3.5, 3.5))
def test_a_shift_is_found_to_a_fraction_of_a_cell(down, right):
    moved = 0.6 * ndimage.shift(picture(0), (down, right), mode="reflect") + 1
    shifts = shifts_between(edges(moved), edges(picture(0))) - np.indices(SEEN.shape)
    assert np.abs(shifts - np.reshape([down, right], (2, 1, 1))).max() < 0.25


def test_unrelated_and_plain_pictures_are_not_moved():
    for other in picture(1), np.zeros(SEEN.shape):
        assert (shifts_between(edges(other), edges(picture(0))) == np.indices(SEEN.shape)).all()


def test_lines_survive_a_swap_of_light_and_dark_and_nothing_survives_another_picture():
    def alike(other):
        return likeness(shared_edges(edges(picture(0)), edges(other)).mean(axis=(1, 2))).tolist()

    assert alike(picture(0)) == pytest.approx([1, 1], abs=0.01)
    assert alike(-picture(0)) == pytest.approx([-1, 1], abs=0.01)
    assert alike(picture(1)) == pytest.approx([0, 0], abs=0.1)
