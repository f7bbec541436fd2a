"""What can be said of a shape in a few numbers: its shares of land cover, its height and its size."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.special import softmax

from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.reporting import Reporter
from opencity.scoring.covers import CoverScores, land_covers
from opencity.scoring.heights import Heights, has_heights

COVERS = tuple(cover.name for cover in land_covers())
BUILDING = COVERS.index("building")
_SHARPNESS = 3
"""A point is shared among the covers by a softmax of its scores, times this."""


@dataclass(frozen=True)
class Descriptors:
    """Each array has a row for each shape. All but `square_metres` are NaN where no point was seen."""

    covers: np.ndarray
    """It holds (shapes, covers) shares of the area seen from above, in the order of `COVERS`."""
    height: np.ndarray
    """It is the mean in metres above the ground, and NaN on a cloud with no heights."""
    built_height: np.ndarray
    """It is the volume of buildings over the area seen, in metres, and NaN on a cloud with no heights."""
    square_metres: np.ndarray
    """It is the shape's own area, which is 0 for a point or a line."""


class PointDescriptors:
    """The values (points, `COUNT`) of a chunk's points, whose sums over a shape describe it.

    They are 1, the shares of the covers, the height and the built height. All are 0 below the top surfaces.
    """

    COUNT = len(COVERS) + 3

    def __init__(self, cloud: StoredCloud, reporter: Reporter) -> None:
        self._levels = cloud.levels(None)
        self._scores = CoverScores(cloud, land_covers(), self._levels, reporter)
        self._heights = Heights.of(cloud) if has_heights(cloud) else None

    @staticmethod
    def of(cloud: StoredCloud, reporter: Reporter) -> "PointDescriptors":
        """Return those that `cloud` keeps from one question for the next."""
        return cloud.memory.lasting("descriptors", lambda: PointDescriptors(cloud, reporter))

    @property
    def has_heights(self) -> bool:
        """Whether buildings or trees stand up in the cloud, which they do not on a terrain model."""
        return bool(self._scores.standing)

    def __call__(self, chunk: Chunk) -> np.ndarray:
        scores = self._scores(chunk.similarities(self._scores.vectors, self._levels), chunk)
        used = np.flatnonzero(chunk.top & np.isfinite(scores[:, 0]))
        shares = softmax(_SHARPNESS * scores[used], axis=1)
        height = self._heights.at(chunk.positions[used]).height if self._heights else np.zeros(len(used))
        values = np.zeros((len(chunk), self.COUNT), np.float32)
        values[used] = np.column_stack([np.ones(len(used)), shares, height, height * shares[:, BUILDING]])
        return values

    def of_sums(self, sums: np.ndarray, square_metres: np.ndarray) -> Descriptors:
        """Return the descriptors of shapes whose points' values have these `sums`."""
        with np.errstate(invalid="ignore", divide="ignore"):
            means = sums[:, 1:] / sums[:, :1]
        if not self.has_heights:
            means[:, -2:] = np.nan
        return Descriptors(means[:, :-2], means[:, -2], means[:, -1], square_metres)


def describe(cloud: StoredCloud, shapes: np.ndarray, radius: float, reporter: Reporter) -> Descriptors:
    """Describe `shapes`, which are in the cloud's frame and may be None, in one pass over their chunks.

    A polygon has the top surfaces inside it, and a point or a line those within `radius` metres.
    """
    values = PointDescriptors.of(cloud, reporter)
    sums = Pooling(cloud.levels(None), radius, "top").sums(cloud, shapes, values, values.COUNT, reporter)
    return values.of_sums(sums, np.nan_to_num(shapely.area(shapes)))
