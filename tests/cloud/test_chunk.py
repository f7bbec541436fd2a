"""The factorised query against the dense computation, written out point by point."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import opencity
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.reader import StoredCloud
from opencity.cloud.view import load_geometry, load_regions, save_view
from opencity.scoring.cells import cell_means, fill_gaps
from opencity.scoring.query import Query


def unpacked(features):
    codes = features.codes * features.scales[: len(features.codes), None]
    basis = features.basis * features.scales[len(features.codes) :, None]
    return np.vstack([features.exact[1:], features.exact[0] + codes @ basis]).astype(float)


def dense(cloud):
    """(points, levels, dimensions) from the files, as docs/cloud-format.md describes them."""
    (entry,) = cloud.manifest.chunks
    with np.load(cloud.manifest.chunk_path(cloud.path, entry.name)) as file:
        stored = dict(file)
    sums, totals = np.zeros((entry.points, 4, 768)), np.zeros((entry.points, 4, 1))
    ends = stored["counts"].cumsum()[:-1]
    links = [np.split(it, ends) for it in (stored["points"].cumsum(), stored["patches"], stored["weights"])]
    for key, *own in zip(stored["views"], *links, strict=True):
        regions = load_regions(cloud.manifest.view_path(cloud.path, key.decode()))
        features = unpacked(regions.embeddings)
        for point, patch, weight in zip(*own, strict=True):
            present = regions.rows[:, patch] >= 0
            sums[point, present] += weight * features[regions.rows[present, patch]]
            totals[point, present] += weight
    return sums / np.where(totals > 0, totals, np.nan)


@pytest.fixture(params=["whole", "with regions missing"])
def cloud(request, own_cloud):
    cloud, random = opencity.open_cloud(own_cloud), np.random.default_rng(0)
    for path in own_cloud.glob("*/views/*/*.npz") if request.param != "whole" else ():
        regions = load_regions(path)
        rows = np.where(random.random(regions.rows.shape) < 0.5, regions.rows, -1)
        save_view(path, load_geometry(path), replace(regions, rows=rows))
    return cloud


@pytest.mark.filterwarnings("ignore:Mean of empty slice", "ignore:All-NaN")
def test_the_factorised_query_equals_the_dense_one(cloud):
    features, random = dense(cloud), np.random.default_rng(1)
    vectors = random.normal(size=(3, 768)) / 28
    (chunk,) = cloud.chunks()
    (by_maximum,) = StoredCloud(cloud.path, replace(cloud.manifest, combine="max")).chunks()
    weights = sparse.random_array((5, len(chunk)), density=0.02, rng=random)
    for levels in ([1, 2, 3], [0], [0, 3]):
        products = features[:, levels] @ vectors.T
        np.testing.assert_allclose(
            chunk.similarities(vectors, levels), np.nanmean(products, axis=1), atol=1e-5
        )
        np.testing.assert_allclose(
            by_maximum.similarities(vectors, levels), np.nanmax(products, axis=1), atol=1e-5
        )
        means = np.nanmean(features[:, levels], axis=1)
        np.testing.assert_array_equal(chunk.has_embedding(levels), np.isfinite(means[:, 0]))
        np.testing.assert_allclose(chunk.pooled(weights, levels), weights @ np.nan_to_num(means), atol=1e-3)


def test_equation_two():
    similarities = np.log([[2.0, 1, 3, 4], [1, 1, 1, 1], [np.nan] * 4])
    scores = Query.of(["a", "b"], ["c", "d"]).scores(similarities)
    np.testing.assert_allclose(scores, [0.3, 0.5, np.nan])


@given(st.integers(1, 60), st.integers(0, 999))
def test_features_of_low_rank_survive_storage(rows, seed):
    random = np.random.default_rng(seed)
    given_rows = (random.normal(size=(rows, 6)) @ random.normal(size=(6, 64)) / 20 + 0.1).astype(np.float32)
    stored = Embeddings.of(given_rows[:1], given_rows, rank=8)
    assert len(stored) == rows + 1
    np.testing.assert_allclose(stored.dot(np.eye(64, dtype=np.float32))[1:], given_rows, atol=0.01)


@given(st.integers(0, 999), st.integers(1, 4))
def test_gaps_in_a_plane_are_filled_with_the_plane(seed, widest):
    random = np.random.default_rng(seed)
    plane = np.tensordot(random.normal(size=(2, 2)), np.indices((20, 30)), 1)
    holed = np.where(random.random((20, 30)) < 0.4, np.nan, plane)
    filled = fill_gaps(holed, widest)
    assert np.isfinite(filled).sum() > np.isfinite(holed).sum()
    np.testing.assert_allclose(filled[np.isfinite(filled)], plane[np.isfinite(filled)], atol=1e-9)


def test_a_cell_is_the_mean_of_the_bilinear_surface_and_holes_stay():
    peak = np.zeros((1, 5, 7))
    peak[0, 2, 2], peak[0, 2, 6] = 64, np.nan
    means = cell_means(peak)[0]
    np.testing.assert_allclose(means[1:4, 1:4], [[1, 6, 1], [6, 36, 6], [1, 6, 1]])
    np.testing.assert_array_equal(np.isnan(means), np.isnan(peak[0]))


def test_wide_gaps_and_the_outside_stay_empty():
    island = np.full((1, 20, 20), np.nan)
    island[0, 2:18, 2:18] = 1
    island[0, 8:12, 8:12] = np.nan
    np.testing.assert_array_equal(fill_gaps(island, 3), island)
    assert np.isfinite(fill_gaps(island, 4)).sum() == 16 * 16
