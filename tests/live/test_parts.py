"""Tiles, blocks and views each give what the whole cloud gives."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window
from scipy import ndimage

from opencity.analysis.viewing.wide import Cells, foreseen
from opencity.cloud.memory import Memory
from opencity.cloud.overview import Overview
from opencity.cloud.tiles import TiledCloud
from opencity.geometry import Box
from opencity.io import spool
from opencity.reporting import Reporter
from opencity.scoring import objects
from opencity.scoring.cells import CellMeans
from opencity.scoring.edges import over_squares
from opencity.scoring.evidence import Evidence


def outliner(cloud, field):
    """`field` holds the evidence and the extent (2, rows, columns), from the cloud's south-west corner."""

    def values(chunk):
        columns, rows = (chunk.positions[:, :2] - (cloud.box.west, cloud.box.south)).round().astype(int).T
        return field[:, rows, columns].T

    evidence = Evidence(cloud, cloud.question("yellow"), Reporter())
    return objects.Outliner(evidence, CellMeans(TiledCloud.of(cloud), values, 2, 1, "top"))


def in_view(cloud, field, west, south, east, north):
    """Return the view's objects, once they are known to be the whole cloud's."""
    box = Box(*np.add((west, south, east, north), (cloud.box.west, cloud.box.south) * 2))
    whole, part = (outliner(cloud, field).objects(it, 5, Reporter()) for it in (None, box))
    expected = shapely.intersects(whole.outlines, shapely.box(*box.edges))
    np.testing.assert_array_equal(part.confidence, whole.confidence[expected])
    assert (shapely.area(shapely.symmetric_difference(part.outlines, whole.outlines[expected])) < 1e-6).all()
    return part


@pytest.mark.parametrize("seed", range(3))
def test_a_view_and_blocks_of_any_size_have_the_whole_clouds_objects(cloud, seed, monkeypatch):
    random = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(random.normal(size=(2, 62, 602)), (0, 2.5, 2.5))
    field = (noise / noise.std() * [[[1.8]], [[0.8]]] + [[[0]], [[1.5]]]).astype(np.float32)
    expected = outliner(cloud, field).objects(None, 5, Reporter())
    monkeypatch.setattr(objects, "_SIDE", 40)
    assert len(in_view(cloud, field, 90 + 40 * seed, 10, 130 + 40 * seed, 50).outlines)
    found = outliner(cloud, field).objects(None, 5, Reporter())
    np.testing.assert_allclose(found.confidence, expected.confidence)
    np.testing.assert_allclose(shapely.area(found.outlines), shapely.area(expected.outlines), 0.02, 2)


def test_a_view_inside_a_filled_hole_has_the_object_and_its_far_islands_confidence(cloud, monkeypatch):
    monkeypatch.setattr(objects, "_SIDE", 16)
    field = np.full((2, 62, 602), -3, np.float32)
    field[1, 3:57, 5:200] = 3
    field[1, 7:53, 9:196] = 1
    field[0, 3:7, 190:196] = 6
    field[:, 25:35, 150:160] = [[[9]], [[3]]]
    (confidence,) = in_view(cloud, field, 38, 28, 42, 32).confidence
    assert confidence == pytest.approx(1 / (1 + np.exp(-4.5 / 1.2)))


@pytest.mark.parametrize("cell_size", [1, 3])
def test_tiles_answer_as_the_cloud_does_however_little_stays_in_memory(cloud, cell_size, monkeypatch):
    vectors = cloud.embed_phrase(["yellow", "green"])

    def cells(points):
        means = CellMeans(points, lambda it: np.c_[it.similarities(vectors), it.colours], 5, cell_size, "top")
        return np.vstack([(read := means.read(means.clipped()))[0], read[1][None]])

    expected = cells(cloud)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 200_000)
    TiledCloud.of(cloud).memory.most_bytes = 500_000
    np.testing.assert_allclose(cells(TiledCloud.of(cloud)), expected, atol=1e-4)


def test_a_change_in_the_overview_lands_on_the_same_ground(cloud):
    def means(points, size, gain):
        def values(chunk):
            return np.float32(gain) * (chunk.positions[:, :2] // 4 % 50).astype(np.float32)

        return CellMeans(points, values, 2, size, "top")

    fine = means(TiledCloud.of(cloud), 1, 1)
    window = Window(37, 9, 200, 40)
    expected = fine.read(window)[0]
    before, after = (means(Overview.of(cloud), 4, gain) for gain in (1, 2))
    guessed = foreseen(Cells(np.zeros_like(expected), fine.grid, window), before, after).values
    assert (np.abs(guessed - expected) < 0.2).mean() > 0.95


def test_memory_drops_what_was_used_longest_ago_unless_it_is_held():
    memory = Memory()
    memory.most_bytes = 30
    memory.hold("a")
    for key in "abcbd":
        memory.recent(key, lambda: np.zeros(10, np.uint8))
    assert [key in memory for key in "abcd"] == [True, True, False, True]


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 30))
def test_sums_and_maxima_over_squares_are_scipys(height, width, reach):
    cells = np.random.default_rng(0).random((height, width))
    side = 2 * reach + 1
    means = ndimage.uniform_filter(cells, side, mode="constant")
    np.testing.assert_allclose(over_squares(np.add, cells, reach, 0) / side**2, means)
    np.testing.assert_array_equal(
        over_squares(np.fmax, cells, reach, np.nan), ndimage.maximum_filter(cells, side)
    )
