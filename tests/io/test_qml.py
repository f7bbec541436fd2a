"""The ends of a ramp."""

from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

from opencity.io.qml import point_style, ramp_ends

ANCHOR = 10, 90


def scene(*shares):
    """Return 10,000 values that are 0 but for each (value, number of cells) in `shares`."""
    values = np.concatenate([np.full(cells, value) for value, cells in shares])
    return np.pad(values, (0, 10_000 - len(values))).astype(float)


@pytest.mark.parametrize(
    ("values", "high"),
    [
        pytest.param(scene((30, 300)), 90, id="absent"),
        pytest.param(scene((40, 300), (110, 3)), 90, id="very rare"),
        pytest.param(scene((100, 300), (200, 20)), 200, id="striking"),
        pytest.param(scene((15, 2000), (40, 20)), 70, id="faint"),
        pytest.param(scene((30, 2000), (40, 20)), 40, id="common"),
    ],
)
def test_an_anchored_ramp(values, high):
    assert ramp_ends(partial(np.percentile, values), ANCHOR) == (10, high)


@pytest.mark.parametrize(("anchor", "ends"), [(None, (20, 999)), ((990, 2000), (990, 2000))])
def test_points_get_the_same_ramp(anchor, ends):
    renderer = ElementTree.fromstring(point_style(np.arange(1001.0), anchor=anchor)).find("renderer")
    assert (float(renderer.get("min")), float(renderer.get("max"))) == pytest.approx(ends)
