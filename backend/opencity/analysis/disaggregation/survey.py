"""What the cloud shows of the buildings in some polygons: their roofs, their floors and their look."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.disaggregation.targets import floors_of
from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.reporting import Reporter
from opencity.scoring.contest import aerial_vectors
from opencity.scoring.covers import CoverScores, land_covers
from opencity.scoring.heights import Heights
from opencity.scoring.language import ENGLISH
from opencity.scoring.phrases import SHARPNESS

_BUILDING = "building"
_SPOT_METRES = 1.5
_SPOT_M2 = 9
"""A smaller polygon may hold no point, so the points within `_SPOT_METRES` of its middle stand for it."""
_SPECK_M2 = 8
"""So little roof in a wider polygon is a neighbour's eaves, or a mistake."""


@dataclass(frozen=True)
class Survey:
    """Each array has a row for each polygon."""

    seen: np.ndarray
    """It is the share of the area that the cloud has seen from above."""
    built: np.ndarray
    """It is the share of that which is roof."""
    floors: np.ndarray
    """It is the mean under the roofs, and NaN where there is no roof or the cloud has no heights."""
    looks: np.ndarray
    """It holds (polygons, phrases): the mean similarity, less that to all phrases.

    It takes in the ground too, since gardens and car parks tell more of a use than roofs do.
    """

    def split(self, count: int) -> list["Survey"]:
        """Return the survey of the first `count` polygons, and that of the others."""
        return [Survey(*(it[rows] for it in vars(self).values())) for rows in (np.s_[:count], np.s_[count:])]


def survey(cloud: StoredCloud, shapes: np.ndarray, phrases: list[str], reporter: Reporter) -> Survey:
    """Measure `shapes`, which are polygons in the cloud's frame or None, in one pass over their chunks."""
    levels = sorted(cloud.manifest.properties.pooled_levels)
    covers = land_covers()
    cover_scores = CoverScores(cloud, covers, levels, reporter)
    building = [cover.name for cover in covers].index(_BUILDING)
    heights = Heights.of(cloud) if _BUILDING in cover_scores.standing else None
    own = SHARPNESS * aerial_vectors(cloud, phrases, ENGLISH, reporter)
    vectors = np.vstack([cover_scores.vectors, own - own.mean(axis=0)])

    def values(chunk: Chunk) -> np.ndarray:
        products, looks = np.split(chunk.similarities(vectors, levels), [len(cover_scores.vectors)], axis=1)
        roof = cover_scores(products, chunk).argmax(axis=1) == building
        floors = floors_of(heights.at(chunk.positions).height) if heights else np.zeros_like(roof)
        return np.column_stack([np.ones_like(roof), roof, roof * floors, looks])

    areas = np.nan_to_num(shapely.area(shapes))
    is_small = areas < _SPOT_M2
    sampled = shapes.copy()
    sampled[is_small] = shapely.centroid(shapes[is_small])
    sums = Pooling(levels, _SPOT_METRES, "top").sums(cloud, sampled, values, 3 + len(phrases), reporter)
    points, roofs, floors = sums[:, :3].T
    point_m2 = (cloud.manifest.properties.point_spacing or 1) ** 2
    seen = np.where(is_small, points > 0, np.minimum(points * point_m2 / np.maximum(areas, _SPOT_M2), 1))
    built = np.where((roofs * point_m2 < _SPECK_M2) & (2 * roofs < points), 0, roofs / np.maximum(points, 1))
    mean_floors = np.where(floors > 0, floors / np.maximum(roofs, 1), np.nan)
    return Survey(seen, built, mean_floors, sums[:, 3:] / np.maximum(points, 1)[:, None])
