"""The six kinds of land cover: what each looks like, in weighted phrases and in cues of colour and shape.

`options/data/land_cover.json` holds them, and `benchmarks/cover_weights.py` fits its numbers.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import expit

from opencity.cloud.chunk import Chunk
from opencity.cloud.embeddings import unit_length
from opencity.cloud.reader import StoredCloud
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.contest import aerial_vectors
from opencity.scoring.heights import Heights, has_heights
from opencity.scoring.language import ENGLISH
from opencity.scoring.phrases import SHARPNESS
from opencity.scoring.smoothing import opponent_colours

CUES = "bias", "yellow", "has heights", "low", "low and smooth", "high and bumpy"
"""The last four need heights. They mostly rule out: a roof is not low, and a lawn is no crown."""
_OF_RELIEF = np.arange(len(CUES)) >= CUES.index("has heights")
_TALL = "building", "tree"
_WINTER_BIAS = 0.4
_POINTS_SURVEYED = 300_000
_SURE_LEAD = 1.0
_LEAST_SURE = 200
_RAISED_METRES = 2
_LEAST_RAISED = 0.15


@dataclass(frozen=True)
class Cover:
    """One kind of land cover."""

    name: str
    colour: str
    also: Sequence[str]
    """These are other words for the whole of it."""
    phrases: Mapping[str, float]
    """Each phrase has a weight. Their mean is 1."""
    cues: Mapping[str, float]
    """These are the weights of some of `CUES`."""
    in_winter: Sequence[str] = ()
    """These phrases show a look that is too unlike the others to share their mean."""
    otherwise: str | None = None
    """Where a list of classes lacks this cover, its places count as that one."""

    @property
    def words(self) -> list[str]:
        """All that surely names this cover, or a kind of it."""
        return [self.name, *self.also, *self.phrases]


def land_covers(entries: Mapping[str, Any] | None = None) -> list[Cover]:
    """Return the kinds of land cover in the preset's order, from the packaged `entries` or from others."""
    return [Cover(name, **entry) for name, entry in (entries or packaged("land_cover")["classes"]).items()]


def phrase_vectors(cloud: StoredCloud, covers: Sequence[Cover], reporter: Reporter) -> list[np.ndarray]:
    """Return each cover's vectors (phrases, dimensions)."""
    vectors = aerial_vectors(
        cloud, [phrase for cover in covers for phrase in cover.phrases], ENGLISH, reporter
    )
    return np.split(vectors, np.cumsum([len(cover.phrases) for cover in covers])[:-1])


def cue_values(chunk: Chunk, heights: Heights | None) -> np.ndarray:
    """Return (points, cues). Those of relief run from 0 to 1, and are 0 without `heights`."""
    cues = np.zeros((len(chunk), len(CUES)), np.float32)
    cues[:, 0] = 1
    cues[:, 1] = np.tanh((opponent_colours(chunk.colours)[:, 2] - 5) / 8)
    if heights:
        relief = heights.at(chunk.positions)
        cues[:, 2] = 1
        cues[:, 3] = expit((1.2 - relief.height) / 0.4)
        cues[:, 4] = expit((1.5 - relief.height) / 0.4) * expit((0.15 - relief.bumpiness) / 0.04)
        cues[:, 5] = expit((relief.height - 4) / 0.7) * expit((relief.bumpiness - 0.85) / 0.1)
    return cues


class CoverScores:
    """The covers, made ready for one cloud. A cover's score is a dot product plus its weighted cues."""

    def __init__(
        self, cloud: StoredCloud, covers: Sequence[Cover], levels: Sequence[int], reporter: Reporter
    ) -> None:
        vectors = [
            np.array(list(cover.phrases.values())) @ own / np.linalg.norm(own.sum(axis=0))
            for cover, own in zip(covers, phrase_vectors(cloud, covers, reporter), strict=True)
        ]
        self._wintry = [number for number, cover in enumerate(covers) if cover.in_winter]
        for number in self._wintry:
            winter = aerial_vectors(cloud, covers[number].in_winter, ENGLISH, reporter)
            vectors.append(unit_length(winter.mean(axis=0)))
        self.vectors = SHARPNESS * np.array(vectors, np.float32)
        self._weights = np.array([[it.cues.get(cue, 0) for it in covers] for cue in CUES], np.float32)
        self.standing: list[str] = []
        """These covers stand up in the cloud's heights. With none, the heights are not used."""
        self._heights = Heights.of(cloud) if has_heights(cloud) else None
        if self._heights:
            lies_flat = self._lying_flat(cloud, levels, self._heights)
            is_tall = np.array([cover.name in _TALL for cover in covers])
            self._weights[np.ix_(_OF_RELIEF, is_tall & lies_flat)] = 0
            self.standing = [cover.name for cover in compress(covers, is_tall & ~lies_flat)]

    def __call__(self, products: np.ndarray, chunk: Chunk | None = None) -> np.ndarray:
        """Return the scores (n, covers) from dot products with `vectors`, with the cues of a `chunk`."""
        scores, in_winter = np.split(products, [self._weights.shape[1]], axis=1)
        scores = scores + self._weights[0]
        scores[:, self._wintry] = np.maximum(scores[:, self._wintry], in_winter + _WINTER_BIAS)
        if chunk is not None:
            scores += cue_values(chunk, self._heights if self.standing else None)[:, 1:] @ self._weights[1:]
        return scores

    def with_heights(self, heights: Heights) -> "CoverScores":
        """Return the same scores for a coarser form of the cloud, which has these `heights`."""
        other = copy(self)
        other._heights = heights
        return other

    def _lying_flat(self, cloud: StoredCloud, levels: Sequence[int], heights: Heights) -> np.ndarray:
        """Return which covers do not stand up where they surely are.

        A terrain model has neither roofs nor crowns, and a city model no crowns. Their heights would mislead.
        """
        sure = np.zeros(self._weights.shape[1])
        raised = np.zeros_like(sure)
        surveyed = 0
        for chunk in cloud.shuffled_chunks():
            scores = self(chunk.similarities(self.vectors, levels))
            ordered = np.sort(scores, axis=1)
            used = chunk.top & (ordered[:, -1] - ordered[:, -2] > _SURE_LEAD)
            best = scores[used].argmax(axis=1)
            sure += np.bincount(best, minlength=len(sure))
            raised += np.bincount(best, heights.at(chunk.positions[used]).height > _RAISED_METRES, len(sure))
            surveyed += len(chunk)
            if surveyed >= _POINTS_SURVEYED:
                break
        return np.where(sure >= _LEAST_SURE, raised < _LEAST_RAISED * sure, raised.sum() == 0)
