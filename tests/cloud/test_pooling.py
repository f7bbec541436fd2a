"""Pooling by shape, on chunks whose points each hold their own embedding."""

from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from opencity.cloud import pooling
from opencity.geometry import Box
from opencity.reporting import Reporter


class PlainChunk(SimpleNamespace):
    """Points that each hold their own feature."""

    def __len__(self):
        return len(self.positions)

    def has_embedding(self, levels):
        return self.features[:, 0] > 0.1

    def on(self, surfaces):
        return True

    def narrowed(self, surfaces):
        return self

    def pooled(self, weights, levels):
        return weights @ self.features


def plain_cloud(chunks, monkeypatch):
    """Each chunk is its own entry in the manifest."""
    monkeypatch.setattr(pooling, "Chunks", lambda cloud, entries: entries)
    return SimpleNamespace(manifest=SimpleNamespace(chunks=chunks))


@given(st.integers(0, 10**6), st.integers(4, 40), st.integers(1, 5))
def test_pooling_does_not_depend_on_chunks_or_batches(seed, size, batch):
    rng = np.random.default_rng(seed)
    xyz, features = rng.uniform(0, 30, (900, 3)), rng.random((900, 3))
    keys = xyz[:, 0] // size * 100 + xyz[:, 1] // size
    parts = (keys == key for key in np.unique(keys))
    chunks = [
        PlainChunk(positions=xyz[own], features=features[own], box=Box.around(xyz[own])) for own in parts
    ]
    corners = rng.uniform(0, 30, (6, 2))
    shapes = [shapely.Polygon(corners[:3]), shapely.LineString(corners[3:5]), shapely.Point(corners[5])]
    areas = [
        shape.buffer(metres + 1e-4, quad_segs=4) for shape, metres in zip(shapes, (1, 3, 3), strict=True)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooling, "ROWS_AT_ONCE", batch)
        cloud = plain_cloud(chunks, patch)
        rows = np.array([*shapes, None, shapely.Point(99, 99)])
        found = list(pooling.Pooling([1], 3).pool(cloud, rows, Reporter()))
    rows, means, counts = map(np.concatenate, zip(*found, strict=True))
    assert sorted(rows) == [0, 1, 2]
    for row, mean, count in zip(rows, means, counts, strict=True):
        inside = shapely.contains_xy(areas[row], xyz[:, :2]) & (features[:, 0] > 0.1)
        assert count == inside.sum()
        np.testing.assert_allclose(mean, features[inside].mean(axis=0))


def test_a_shape_across_two_chunks_is_answered_before_the_last_is_opened(monkeypatch, log):
    monkeypatch.setattr("opencity.resources._most_threads", 4)  # Each thread reads a chunk ahead.
    places = [np.array([[x, 0.0, 0]]) for x in (9, 11, *range(90, 99))]
    chunks = [PlainChunk(positions=xyz, features=xyz[:, :1], box=Box.around(xyz)) for xyz in places]
    found = pooling.Pooling([1], 3).pool(
        plain_cloud(chunks, monkeypatch), shapely.points([[x, 0] for x in (10, *range(90, 99))]), log
    )
    assert next(found).embeddings.tolist() == [[10]]
    assert log.fractions[-1] < 0.8
