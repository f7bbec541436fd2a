"""The steps of the paper's method that need no model."""

from itertools import islice

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from opencity.building.paper import segments as crops
from opencity.building.paper.cameras import CameraRules, candidates, choose_viewpoints
from opencity.building.paper.segments import stored_view
from opencity.building.paper.vertices import EVERY, Vertices
from opencity.geometry import Box
from opencity.options import packaged
from opencity.views.camera import Camera, Rendering
from opencity.views.raycast import RayCaster
from support import yard

RULES = CameraRules(**packaged("paper")["fixed"]["cameras"])
CAMERA = Camera((0, 0, 80), 0, 90, 10, 600, perspective=True)
WEST, SOUTH, GROUND = yard.ORIGIN
YARD = WEST, SOUTH, WEST + yard.SIZE, SOUTH + yard.SIZE


def test_cameras_are_drawn_as_in_section_3():
    cameras = list(islice(candidates(shapely.box(0, 0, 500, 500), RULES, 0), 4000))
    heights, headings, pitches = np.array([(it.position[2], it.heading, it.pitch) for it in cameras]).T
    quartiles = [0, 25, 50, 75, 100]
    np.testing.assert_allclose(np.percentile(heights, quartiles), np.linspace(15, 100, 5), atol=2.5)
    np.testing.assert_allclose(np.percentile(headings, quartiles), np.linspace(0, 360, 5), atol=10)
    np.testing.assert_allclose(np.percentile(pitches[pitches < 90], quartiles), np.linspace(0, 90, 5), atol=3)
    assert (pitches == 90).mean() == pytest.approx(0.3, abs=0.02)
    assert RULES.usual_count(shapely.box(0, 0, 500, 500)) == 850


@pytest.mark.parametrize(("nearest", "empty", "kept"), [(50, 20, True), (49.9, 0, False), (50, 21, False)])
def test_the_rejection_rules(nearest, empty, kept):
    depth = np.r_[nearest, [np.inf] * empty, [80] * (99 - empty)].reshape(10, 10)
    assert RULES.accept(Rendering(CAMERA, np.zeros((10, 10, 3), np.uint8), depth)) is kept


def test_heights_count_from_the_ground_at_2900_metres(yard_scene):
    renderer = RayCaster(yard_scene)
    viewpoints = choose_viewpoints(candidates(shapely.box(*YARD), RULES, 1), 6, RULES, renderer)
    assert [it.ground for it in viewpoints] == pytest.approx([GROUND] * 6, abs=0.01)
    for camera in (it.camera for it in viewpoints):
        depth = renderer.render(camera).depth
        assert 15 <= camera.position[2] - GROUND <= 100
        assert depth.min() >= 50 and np.isinf(depth).mean() <= 0.2


@pytest.fixture
def square():
    """A grey image, and a mask of 20 by 30 pixels in it."""
    mask = np.zeros((100, 100), bool)
    mask[40:60, 10:40] = True
    return np.full((100, 100, 3), 90, np.uint8), mask


def test_a_highlighted_crop(square):
    crop = crops.highlighted(*square)
    assert crop.shape == (25 + 20 + 25, 10 + 30 + 25, 3)
    faded, red, own = [[90 / 3 + 255 * 2 / 3] * 3], [[255, 0, 0]], [[90] * 3]
    assert crop[35].tolist() == faded * 9 + red * 3 + own * 26 + red * 3 + faded * 24


def test_a_blanked_crop(square):
    rgb, mask = square
    mask[40:50, 10:20] = False
    crop = crops.blanked(rgb, mask)
    assert crop.shape == (20, 30, 3)
    assert crop[0, :, 0].tolist() == [255] * 10 + [90] * 20


@given(st.integers(0, 999), st.integers(0, 5))
def test_a_pixel_has_the_feature_of_its_smallest_mask_at_each_level(seed, count):
    random = np.random.default_rng(seed)
    levels = random.random((3, count, 10, 10)) < random.random((3, count, 1, 1))
    depth = np.where(random.random((10, 10)) < 0.9, 70, np.inf)
    picture = Rendering(CAMERA, np.zeros((10, 10, 3), np.uint8), depth)
    geometry, regions = stored_view(picture, np.array([-1.0]), levels, lambda mask: np.array([mask.sum()]))
    values = np.append(regions.embeddings.dot(np.ones((1, 1)))[:, 0], np.inf)
    sizes = np.where(levels, levels.sum(axis=(2, 3), keepdims=True), np.inf)
    expected = np.vstack([np.full((1, 10, 10), -1), sizes.min(axis=1, initial=np.inf)])
    np.testing.assert_array_equal(geometry.patches >= 0, picture.shown)
    found = values[regions.rows[:, geometry.patches[picture.shown]]]
    np.testing.assert_array_equal(found, expected[:, picture.shown])


def test_points_are_the_vertices_thinned_whatever_the_chunks(yard_scene):
    vertices, box = Vertices(yard_scene, 0), Box(*YARD)
    every = vertices.points(box, EVERY)
    assert (np.abs(every.xyz - yard.ORIGIN - yard.TOWER[1]).max(axis=1) < 0.01).sum() == 1
    under = (np.abs(every.xyz - yard.ORIGIN - (80, 78, 0)) < (8, 6, 0.1)).all(axis=1)
    assert under.any() and not every.top[under].any()

    cut = vertices.cut(shapely.box(*YARD).buffer(-0.001), 500)
    halves = Box(WEST, SOUTH, WEST + 77, box.north), Box(WEST + 77, SOUTH, box.east, box.north)
    whole = {tuple(it) for it in vertices.points(box, cut).xyz}
    assert {tuple(it) for half in halves for it in vertices.points(half, cut).xyz} == whole
    assert sum(x > WEST and y > SOUTH for x, y, _ in whole) == 500
