"""The short cuts of a question to a whole city give what the plain way gives."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from rasterio.windows import Window
from threadpoolctl import threadpool_info

import opencity
from opencity.cloud import chunk as chunk_module
from opencity.io import spool
from opencity.resources import one_blas_thread
from opencity.scoring import cells, heights, objects
from support.explore import QUIET

WITH_WALLS = Path(__file__).parents[1] / "cloud" / "stored" / "format1"


@pytest.mark.parametrize("tops", [0, 1, 30, 56])
def test_a_chunk_without_its_walls_has_the_same_top_points(tops):
    (whole,) = opencity.open_cloud(WITH_WALLS).chunks()
    whole.top[np.flatnonzero(whole.top)[tops:]] = False
    part = whole.narrowed("top")
    assert part.top.sum() == tops <= len(part) < len(whole)
    assert whole.narrowed("facades") is whole
    vectors = np.random.default_rng(0).normal(size=(2, 768))
    for values in (
        lambda chunk: np.c_[chunk.positions, chunk.colours, chunk.normals, chunk.view_count],
        lambda chunk: chunk.visibility.toarray(),
        lambda chunk: chunk.similarities(vectors),
        lambda chunk: chunk.has_embedding(),
    ):
        np.testing.assert_array_equal(values(part)[part.top], values(whole)[whole.top])


def test_neighbours_read_a_common_view_once(cloud, monkeypatch):
    reads = Counter()
    load = chunk_module.load_regions
    monkeypatch.setattr(chunk_module, "load_regions", lambda path: reads.update([path]) or load(path))
    monkeypatch.setattr(cells, "bounded_thread_map", lambda work, runs, _: (work(run) for run in runs))
    shared = cloud.score("yellow", **QUIET).read()
    assert set(reads.values()) == {1}
    monkeypatch.setattr(cells, "_SHARED_BYTES", 0)
    np.testing.assert_array_equal(cloud.score("yellow", **QUIET).read(), shared)
    assert max(reads.values()) > 2


@pytest.mark.parametrize("bytes_in_memory", [0, 1e9])
def test_ranked_blocks_are_kept_unchanged(cloud, monkeypatch, bytes_in_memory):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", bytes_in_memory)
    raster = cloud.score("yellow", **QUIET)
    part = raster.read(window=Window(100, 10, 300, 40))
    (block,) = raster.windows()
    raster.read_window(block, [0])[0][:] = 0
    np.testing.assert_array_equal(raster.read()[:, 10:50, 100:400], part)


def test_a_large_cloud_gives_the_same_finds_without_tiles(cloud, monkeypatch):
    tiled = cloud.find("yellow", **QUIET)
    monkeypatch.setattr(objects, "_MOST_KEPT_POINTS", 0)
    plain = cloud.find("yellow", **QUIET)
    assert len(plain) == len(tiled) == 3
    assert plain.geom_equals_exact(tiled, 1e-2).all()
    np.testing.assert_allclose(plain.confidence, tiled.confidence, atol=1e-3)


def test_a_thread_that_would_wait_for_the_ground_finds_that_of_the_next_tile(cloud, monkeypatch):
    monkeypatch.setattr(heights, "_TILE_METRES", 256)
    ground = heights.Heights(cloud)
    column, row = np.floor(np.divide(cloud.box.edges[:2], 256)).astype(int).tolist()
    ground._work_ahead((column, row))
    assert not ground._making
    with ground._making.setdefault((column, row), heights.threading.Lock()):
        ground._work_ahead((column, row))
    assert (column + 1, row) in ground._tiles and (column + 4, row) not in ground._tiles


def test_the_last_holder_lifts_the_limit_on_matrix_threads():
    def threads():
        return [it["num_threads"] for it in threadpool_info() if it["user_api"] == "blas"]

    before = threads()
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert set(threads()) == {1}
    assert threads() == before
