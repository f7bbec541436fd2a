"""The ground filter and the slope, on surfaces whose answers are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencity.views.terrain import ground_at_feet, ground_level, slope_degrees

ROWS, COLUMNS = np.indices((240, 260), np.float32)


@settings(max_examples=12)
@given(
    st.floats(-0.2, 0.2), st.floats(0, 6), st.integers(6, 90), st.floats(4, 40), st.sampled_from([0, 2900])
)
def test_a_building_stands_its_height_above_sloping_and_rolling_ground(slope, swell, width, height, sea):
    ground = sea + slope * COLUMNS + swell * np.sin(ROWS / 60)
    roof = np.s_[70 : 70 + width, 90:130]
    surface = ground.copy()
    surface[roof] = ground[roof].max() + height
    error = np.abs(ground_level(surface, 1) - ground)
    assert np.median(error[roof]) < 1.2
    assert np.percentile(error, 80) < 0.6


def test_a_wide_low_hall_is_no_hill_and_a_hill_is_no_building():
    hall = np.zeros(ROWS.shape, np.float32)
    hall[70:170, 60:200] = 4
    assert ground_level(hall, 1).max() < 0.1
    hill = 20 * np.exp(-((ROWS - 120) ** 2 + (COLUMNS - 130) ** 2) / 2 / 50**2)
    assert (hill - ground_level(hill, 1)).max() < 1.5


def test_what_was_not_seen_stays_so_and_a_pit_pulls_no_ground_down():
    surface = np.full(ROWS.shape, 10, np.float32)
    surface[:50, :70] = np.nan
    surface[100, 100] = -40
    ground = ground_level(surface, 1)
    np.testing.assert_array_equal(np.isnan(ground), np.isnan(surface))
    assert np.nanmax(surface - ground) < 0.01
    assert np.isnan(ground_level(surface[:50, :70], 1)).all()
    assert ground_level(np.ones((1, 1), np.float32), 1) == 1


def test_buildings_alone_stand_on_the_feet_of_their_walls_but_land_with_a_skirt_does_not():
    ground = 30 + COLUMNS / 20
    roofs = np.where((ROWS % 40 < 20) & (COLUMNS % 50 < 30), ground + 9, np.nan)
    feet = np.where(np.isfinite(roofs), ground, np.inf)
    assert np.nanmax(np.abs(roofs - ground_at_feet(roofs, feet, 1) - 9)) < 0.6
    assert ground_at_feet(roofs, np.full_like(roofs, np.inf), 1) is None
    assert ground_at_feet(ground, ground - 10, 1) is None


@pytest.mark.parametrize("cell", [0.5, 1, 4])
def test_a_roof_has_its_slope_up_to_its_edge_and_its_ridge(cell):
    surface = np.zeros((40, 40), np.float32)
    surface[5:15, 5:15] = 9
    surface[20:30, 5:15] = 9 - np.abs(np.arange(10) - 4.0) * cell * np.tan(np.radians(20))
    slope = slope_degrees(surface, cell)
    assert slope[:19].max() == 0
    np.testing.assert_allclose(slope[20:30, 6:14], 20, atol=0.01)
