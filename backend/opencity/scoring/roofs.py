"""Flat and pitched roofs, told by their slope where a cloud has their shapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.conditions import Conditions
from opencity.scoring.covers import CoverScores, land_covers
from opencity.scoring.heights import Heights, has_heights
from opencity.scoring.phrases import is_same_phrase
from opencity.scoring.question import Question

FLAT = "flat"
MOST_FLAT_DEGREES = 10
_WALL_DEGREES = 60
_LEAST_METRES = 1.5
_BUILDING = "building"
_LEAST_POINTS = 3
_GAIN = 12
"""A roof of which two thirds are flat is flat with a confidence of 0.88."""
_FLAT = Conditions(_LEAST_METRES, max_slope=MOST_FLAT_DEGREES)
_PITCHED = Conditions(_LEAST_METRES, min_slope=MOST_FLAT_DEGREES, max_slope=_WALL_DEGREES)
_FORMS = packaged("vocabulary")["roof_forms"]


class Roofs:
    """The roofs of a cloud in which buildings stand up."""

    def __init__(self, cloud: StoredCloud, reporter: Reporter) -> None:
        self._cloud = cloud
        self._levels = sorted(cloud.manifest.properties.pooled_levels)
        self._covers = CoverScores(cloud, land_covers(), self._levels, reporter)

    @staticmethod
    def of(cloud: StoredCloud, reporter: Reporter) -> "Roofs | None":
        """Return the roofs, or None where the cloud has no heights, or only the terrain's."""
        if not has_heights(cloud):
            return None
        roofs = cloud.memory.lasting("roofs", lambda: Roofs(cloud, reporter))
        if _BUILDING not in roofs._covers.standing:
            return None
        reporter.info(f"Roofs are told by their slope: a flat one has at most {MOST_FLAT_DEGREES}°.")
        return roofs

    def flatness(
        self, shapes: np.ndarray, radius: float, reporter: Reporter
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return how likely each shape's roof is flat, or NaN where it has none, and whether it was seen."""
        heights = Heights.of(self._cloud)

        def counts(chunk: Chunk) -> np.ndarray:
            relief = heights.at(chunk.positions)
            scores = self._covers(chunk.similarities(self._covers.vectors, self._levels), chunk)
            on_roof = (scores.argmax(axis=1) == 0) & (relief.height > _LEAST_METRES)
            on_roof &= relief.slope < _WALL_DEGREES
            is_flat = on_roof & (relief.slope <= MOST_FLAT_DEGREES)
            return np.column_stack([np.ones(len(chunk)), on_roof, is_flat])

        pooling = Pooling(self._levels, radius, "top")
        seen, roof, flat = pooling.sums(self._cloud, shapes, counts, 3, reporter).T
        shares = flat / np.where(roof >= _LEAST_POINTS, roof, np.nan)
        return expit(_GAIN * (shares - 0.5)), seen > 0


def roof_forms(phrases: Sequence[str], language: str) -> list[str]:
    """Return the form that each phrase names, or nothing unless all name one."""
    named = [(word, form) for form, words in _FORMS.items() for word in words]
    forms = [next((form for word, form in named if is_same_phrase(it, word, language)), "") for it in phrases]
    return forms if all(forms) else []


def asked_form(question: Question) -> str | None:
    """Return the one form of roof that `question` asks for, if it asks for nothing else."""
    forms = roof_forms([*question.positive, *question.negative], question.language)
    wanted = set(forms[: len(question.positive)])
    return wanted.pop() if len(wanted) == 1 else None


def by_slope(cloud: StoredCloud, question: Question, reporter: Reporter) -> Question:
    """Return a question for flat or pitched roofs as one for roofs of some slope, if the cloud can tell."""
    if not ((form := asked_form(question)) and Roofs.of(cloud, reporter)):
        return question
    slope = _FLAT if form == FLAT else _PITCHED
    conditions = slope.updated(question.conditions)
    return replace(question, positive=["roof"], negative=[], conditions=conditions)
