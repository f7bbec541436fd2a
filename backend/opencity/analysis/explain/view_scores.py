"""What each view says about a place: the score that the place would get from that view alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from opencity.cloud.links import link
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.cloud.view import ViewGeometry, load_regions
from opencity.scoring.query import Scorer
from opencity.views.camera import Camera

_GLIMPSE = 0.25
"""A view with less than this share of the weightiest one's say is not worth an image."""


@dataclass(eq=False)
class ViewScore:
    camera: Camera
    weight: float = 0
    """The view's say in the place's score."""
    window: np.ndarray = field(default_factory=lambda: np.array([[np.inf] * 2, [-np.inf] * 2]))
    """These are the least and the greatest pixel coordinates of the place's points."""
    _sum: float = 0
    _scored: float = 0

    @property
    def score(self) -> float:
        """It is NaN if the view has no embedding there at the chosen levels, or none of the thing that is
        ranked.
        """
        return self._sum / self._scored if self._scored else math.nan

    def add(self, xyz: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        pixels = self.camera.project(xyz)[0]
        known = np.isfinite(scores)
        self.window = np.array(
            [np.minimum(self.window[0], pixels.min(0)), np.maximum(self.window[1], pixels.max(0))]
        )
        self.weight += float(weights.sum())
        self._sum += float(weights[known] @ scores[known].astype(float))
        self._scored += float(weights[known].sum())


def view_scores(
    cloud: StoredCloud, shapes: np.ndarray, pooling: Pooling, scorer: Scorer
) -> list[list[ViewScore]]:
    """Return for each of `shapes` the scores of all views that see any of its points."""

    @lru_cache(256)
    def view(key: str) -> tuple[ViewGeometry, np.ndarray]:
        return cloud.geometry(key), scorer.scores(
            _patch_similarities(cloud, key, scorer.vectors, pooling.levels)
        )

    found: list[dict[str, ViewScore]] = [{} for _ in shapes]
    for chunk in cloud.chunks():
        for rows, members in pooling.members(shapes, chunk):
            visibility = chunk.visibility.tocsr()
            for row, points in zip(rows, np.split(members.indices, members.indptr[1:-1]), strict=True):
                xyz = chunk.positions[points]
                seen = visibility[points].tocsc()
                for key, start, stop in zip(chunk.views, seen.indptr, seen.indptr[1:], strict=False):
                    if start < stop and key in chunk.photographs:
                        geometry, scores = view(key)
                        own = xyz[seen.indices[start:stop]]
                        links = link(key, geometry, own, np.arange(len(own)), math.inf)
                        if len(links.points):
                            view_score = found[row].setdefault(key, ViewScore(geometry.camera))
                            view_score.add(
                                own[links.points], seen.data[start:stop][links.points], scores[links.patches]
                            )
    return [list(by_view.values()) for by_view in found]


def telling(views: Sequence[ViewScore], count: int) -> list[ViewScore]:
    """Return the views with the highest and the lowest score, and then those with the most say."""
    by_weight = sorted(views, key=lambda view: -view.weight)
    fair = [view for view in by_weight if view.weight >= _GLIMPSE * by_weight[0].weight]
    scored = sorted((view for view in fair if math.isfinite(view.score)), key=lambda view: -view.score)
    first = scored[:1] + scored[1:][-1:]
    return [*first, *(view for view in fair if view not in first)][:count]


def _patch_similarities(
    cloud: StoredCloud, key: str, vectors: np.ndarray, levels: Sequence[int]
) -> np.ndarray:
    """Return (patches, k), combined over the levels as the cloud's method does."""
    regions = load_regions(cloud.manifest.view_path(cloud.path, key))
    products = np.vstack([regions.embeddings.dot(vectors), np.full(len(vectors), np.nan)])
    by_level = np.ma.masked_invalid([products[regions.at(level)] for level in levels])
    combined = by_level.max(axis=0) if cloud.manifest.combine == "max" else by_level.mean(axis=0)
    return combined.filled(np.nan)
