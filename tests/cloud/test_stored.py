"""Clouds that a release stored open, whole, in this one. Never rebuild the folders in `stored`."""

from pathlib import Path

import numpy as np

import opencity
from support import coded
from support.running import bands

STORED = Path(__file__).with_name("stored")


def test_format_1_keeps_its_points_views_and_features(tmp_path):
    cloud = opencity.open_cloud(STORED / "format1")
    (chunk,) = cloud.chunks()
    assert (len(chunk), chunk.top.sum(), chunk.view_count.sum(), len(chunk.views)) == (183, 56, 408, 6)
    np.testing.assert_allclose(
        (chunk.positions - coded.ORIGIN).mean(axis=0), [20.708, 20.861, 6.230], atol=1e-3
    )
    np.testing.assert_allclose(chunk.colours.mean(axis=0), [82.831, 83.443, 128], atol=1e-3)
    np.testing.assert_allclose(chunk.normals.mean(axis=0), [-0.284, -0.284, 0.344], atol=1e-3)
    by_level = [chunk.similarities(np.cos(np.arange(768))[None], [level]).mean() for level in range(4)]
    np.testing.assert_allclose(by_level, [-0.27289, -0.09547, -0.16854, -0.18278], atol=1e-4)
    assert {cloud.geometry(key).camera.heading for key in chunk.views} == {0, 15, 135, 255}
    assert np.isfinite(bands(cloud.path, tmp_path)[0]).sum() == 56
