"""How long a build will take on this machine, and how large its cloud will be. It needs no model."""

import time
from dataclasses import dataclass

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from opencity.building.areas import part_boxes
from opencity.options import packaged
from opencity.resources import Resources
from opencity.sources.model import Source
from opencity.views.lattice import lattices

# A view's cost is in the float32 operations that one core does in the same time.
_OPERATIONS_A_VIEW = 106e9
_OPERATIONS_TO_START = 200e9
_MEGABYTES_A_VIEW = 0.18
MAX_VERTICES = 1000


@dataclass(frozen=True)
class Estimate:
    seconds: float
    megabytes: float
    views: int


def estimate(source: Source, area: shapely.Geometry | None = None) -> Estimate:
    """Estimate the cost for the default method and model on the CPU, over `area` in the frame's metres or the
    whole source.
    """
    covered = ground(source, area)
    views = 0.0
    for lattice in lattices(packaged("fast"), source.flat, 1):
        views += _with_margin(covered, lattice.metres / 2).area * lattice.views_a_square_metre
    operations = (
        views * _OPERATIONS_A_VIEW / Resources.of_this_machine().threads("cpu") + _OPERATIONS_TO_START
    )
    return Estimate(operations / operations_a_second(), views * _MEGABYTES_A_VIEW, round(views))


def _with_margin(shape: shapely.Geometry, metres: float) -> shapely.Geometry:
    """Views are square, hence the mitres. An exact buffer of a jagged outline would take gigabytes."""
    if shapely.get_num_coordinates(shape) <= MAX_VERTICES:
        return shape.buffer(metres, join_style="mitre")
    from opencity.cloud.margins import with_margin

    return with_margin(shape, metres)


def ground(source: Source, area: shapely.Geometry | None) -> shapely.Geometry:
    """Return what the source covers of `area`."""
    covered = source.outline() if source.outline else shapely.union_all(part_boxes(source))
    return covered if area is None else covered & area


def operations_a_second() -> float:
    """Return one core's best pace at a matrix product like the encoder's."""
    tokens = np.ones((200, 768), np.float32)
    weights = np.ones((768, 768), np.float32)
    seconds = []
    with threadpool_limits(1, "blas"):
        for _ in range(60):
            start = time.perf_counter()
            tokens @ weights
            seconds.append(time.perf_counter() - start)
    return 2 * tokens.size * len(weights) / min(seconds)
