"""What each view says about a place: the score that the place would get from that view alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from opencity.analysis.learning.pooling import Pooling
from opencity.cloud.reader import Cloud
from opencity.cloud.view import Sight, load_regions
from opencity.features.lifting import link
from opencity.scoring.scorer import Scorer
from opencity.views.camera import Camera

_GLIMPSE = 0.25
"""A view with less than this share of the weightiest one's say is not worth a picture."""


@dataclass(eq=False)
class Testimony:
    camera: Camera
    weight: float = 0
    """The view's say in the place's score."""
    window: np.ndarray = field(default_factory=lambda: np.array([[np.inf] * 2, [-np.inf] * 2]))
    """The least and the greatest pixel coordinates of the place's points."""
    _sum: float = 0
    _scored: float = 0

    @property
    def score(self) -> float:
        """NaN if the view has no feature there at the chosen levels, or none of the thing that is ranked."""
        return self._sum / self._scored if self._scored else math.nan

    def add(self, xyz: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        pixels, known = self.camera.project(xyz)[0], np.isfinite(scores)
        self.window = np.array(
            [np.minimum(self.window[0], pixels.min(0)), np.maximum(self.window[1], pixels.max(0))]
        )
        self.weight += float(weights.sum())
        self._sum += float(weights[known] @ scores[known].astype(float))
        self._scored += float(weights[known].sum())


def testimonies(cloud: Cloud, shapes: np.ndarray, pooling: Pooling, scorer: Scorer) -> list[list[Testimony]]:
    """For each of `shapes`, those of all views that see any of its points."""

    @lru_cache(256)
    def view(key: str) -> tuple[Sight, np.ndarray]:
        return cloud.sight(key), scorer.scores(
            _patch_similarities(cloud, key, scorer.vectors, pooling.levels)
        )

    found: list[dict[str, Testimony]] = [{} for _ in shapes]
    for chunk in cloud.chunks():
        for rows, members in pooling.members(shapes, chunk):
            sightings = chunk.sightings.tocsr()
            for row, points in zip(rows, np.split(members.indices, members.indptr[1:-1]), strict=True):
                xyz, seen = chunk.xyz[points], sightings[points].tocsc()
                for key, start, stop in zip(chunk.views, seen.indptr, seen.indptr[1:], strict=False):
                    if start < stop and key in chunk.photographs:
                        sight, scores = view(key)
                        own = xyz[seen.indices[start:stop]]
                        links = link(key, sight, own, np.arange(len(own)), math.inf)
                        if len(links.points):
                            testimony = found[row].setdefault(key, Testimony(sight.camera))
                            testimony.add(
                                own[links.points], seen.data[start:stop][links.points], scores[links.patches]
                            )
    return [list(by_view.values()) for by_view in found]


def telling(views: Sequence[Testimony], count: int) -> list[Testimony]:
    """The views with the highest and the lowest score, and then those with the most say."""
    by_weight = sorted(views, key=lambda view: -view.weight)
    fair = [view for view in by_weight if view.weight >= _GLIMPSE * by_weight[0].weight]
    scored = sorted((view for view in fair if math.isfinite(view.score)), key=lambda view: -view.score)
    first = scored[:1] + scored[1:][-1:]
    return [*first, *(view for view in fair if view not in first)][:count]


def _patch_similarities(cloud: Cloud, key: str, vectors: np.ndarray, levels: Sequence[int]) -> np.ndarray:
    """(patches, k), combined over the levels as the cloud's method does."""
    regions = load_regions(cloud.manifest.view_path(cloud.path, key))
    products = np.vstack([regions.features.dot(vectors), np.full(len(vectors), np.nan)])
    by_level = np.ma.masked_invalid([products[regions.at(level)] for level in levels])
    combined = by_level.max(axis=0) if cloud.manifest.combine == "max" else by_level.mean(axis=0)
    return combined.filled(np.nan)
