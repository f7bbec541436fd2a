"""One answer for each shape: whether a thing is anywhere on it, or which of several options it shows."""

import numpy as np
from scipy.special import expit, softmax

from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring.choices import Choices, choice_residuals
from opencity.scoring.contest import aerial_vectors
from opencity.scoring.correction import Correction
from opencity.scoring.evidence import Evidence
from opencity.scoring.examples import background_sample
from opencity.scoring.phrases import SHARPNESS, check_different
from opencity.scoring.places import check_seen, checked_shapes
from opencity.scoring.question import Question
from opencity.scoring.roofs import FLAT, Roofs, asked_form, roof_forms

MOST_OPTIONS = 32
_SOFTNESS = 0.7
"""The options' similarities are divided by this, so that their shares are about as often right."""
_MARGIN = 3
"""An example's own option is brought to lead the others by this much."""
_LEAST_WEIGHT = 4
"""With less than about this many square metres that look like any option, a shape gets none."""
_SHOWS = 3
"""From this evidence on, a point looks like one of the options."""


def yes_shares(evidence: Evidence, shapes: np.ndarray, radius: float, reporter: Reporter) -> np.ndarray:
    """Return how likely the thing is on each shape, or NaN for one that was not seen.

    The highest evidence counts, since a mean would hide a pool in a large block. But a roof is flat or
    pitched by the larger part of it.
    """
    question = evidence.question
    form = None if question.examples or question.conditions else asked_form(question)
    if form and (roofs := Roofs.of(evidence.cloud, Reporter())):
        flatness, seen = roofs.flatness(shapes, radius, reporter)
        return np.where(seen, np.nan_to_num(flatness if form == FLAT else 1 - flatness), np.nan)
    return evidence.scale.confidence(evidence.peaks(shapes, radius, reporter)[0])


class Options:
    """Phrases to choose among. Only the parts of a shape that look like any of them have a say."""

    def __init__(self, cloud: StoredCloud, question: Question, radius: float, reporter: Reporter) -> None:
        self.names = question.positive
        if not 2 <= len(self.names) <= MOST_OPTIONS:
            raise OpenCityError(
                "--options", f"{len(self.names)} were given", f"Give 2 to {MOST_OPTIONS} different phrases."
            )
        for number, name in enumerate(self.names):
            check_different("--options", self.names[:number], [name], question.language)
        self._cloud = cloud
        self._forms = roof_forms(self.names, question.language)
        self._any = Evidence(cloud, question, reporter, any_quality=True).at_points()
        self._vectors = aerial_vectors(cloud, self.names, question.language, Reporter()) * (
            SHARPNESS / _SOFTNESS
        )
        self._pooling = Pooling(sorted(cloud.manifest.properties.pooled_levels), radius, "top")
        self._correction: Correction | None = None

    def learn(self, examples: Choices, reporter: Reporter) -> None:
        """Correct the choice by `examples`, each with the number of its right option."""
        shapes = checked_shapes([examples.places])
        embeddings = self._pooling.embeddings(self._cloud, shapes, Reporter())
        seen = np.isfinite(embeddings[:, 0])
        check_seen([examples.places], seen, self._cloud, "top", reporter)
        leads = self._leads(shapes[seen], Reporter())[0]
        residuals = choice_residuals(leads, examples.numbers[seen], _MARGIN)
        sample = background_sample(self._cloud, self._pooling)
        self._correction = Correction.fit(
            embeddings[seen] - sample.mean(axis=0), residuals, sample, np.zeros(len(sample), bool)
        )

    def shares(self, shapes: np.ndarray, reporter: Reporter) -> np.ndarray:
        """Return how likely each option is (shapes, options), or NaN where none of them shows."""
        is_of_form = len(self._forms) == len(set(self._forms)) == len(self.names) and not self._correction
        if is_of_form and (roofs := Roofs.of(self._cloud, reporter)):
            flatness = roofs.flatness(shapes, self._pooling.radius, reporter)[0]
            return np.column_stack([flatness if form == FLAT else 1 - flatness for form in self._forms])
        choosing, correcting = reporter.split(1, bool(self._correction))
        leads, shows_any = self._leads(shapes, choosing)
        if correction := self._correction:
            for found in self._pooling.pool(self._cloud, shapes, correcting):
                leads[found.rows] += correction(found.embeddings @ correction.directions.T)
        return np.where(shows_any[:, None], softmax(leads, axis=1), np.nan)

    def _leads(self, shapes: np.ndarray, reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        def weighted(chunk: Chunk) -> np.ndarray:
            weights = expit(self._any(chunk)[:, :1] - _SHOWS) + 1e-6
            values = np.column_stack(
                [np.ones(len(chunk)), chunk.similarities(self._vectors, self._pooling.levels)]
            )
            return np.column_stack([np.ones(len(chunk)), weights * values])

        sums = self._pooling.sums(self._cloud, shapes, weighted, len(self.names) + 2, reporter)
        points, weights = sums[:, :2].T
        return sums[:, 2:] / np.maximum(weights, 1e-12)[:, None], weights > np.minimum(
            _LEAST_WEIGHT, points / 4
        )
