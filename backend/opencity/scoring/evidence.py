"""A question, made ready for one cloud: how much speaks for the thing at each point."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.cloud.view import Regions
from opencity.io.outputs import PathLike
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.contest import ASKING, FINDING, Contest, Scale
from opencity.scoring.correction import Correction
from opencity.scoring.examples import background_sample
from opencity.scoring.phrases import Phrases
from opencity.scoring.places import Places, check_seen, checked_shapes, find_places
from opencity.scoring.question import Example, Question
from opencity.scoring.vocabulary import vocabulary

OUTLINE_LEVEL = 1.5
"""A find reaches as far as its extent stays above this."""

_EXAMPLE_ODDS = 2.2
_EXAMPLE_EXTENT = 1.8
"""An example's log odds are brought this far from even, and its extent this far from the outline's level."""
_EXAMPLE_LEEWAY = 10
"""Where a place looks like an example, the phrase's rivals have little say in its outline."""
_SURELY_NOT = 1.5
_GENERAL_TRIM = 1.5
"""A general word's extent loses this many bonuses, since one of its many kinds fits the surroundings too."""
_LEEWAY_GAIN = 2.5
_EXAMPLE_RADIUS = 1.0


class Evidence:
    """Two values for each point.

    The *evidence* says whether the thing is there, and comes from the smallest regions, in which a small
    thing stands out. The *extent* says how far it reaches, and is steadied by the larger ones.
    """

    def __init__(
        self,
        cloud: StoredCloud,
        question: Question,
        reporter: Reporter,
        scale: Scale = FINDING,
        any_quality: bool = False,
    ) -> None:
        self.cloud = cloud
        self.question = question
        self.scale = scale
        self._levels = sorted(cloud.manifest.properties.pooled_levels)
        wanted, unwanted = (
            Phrases.of(texts, question.language) for texts in (question.positive, question.negative)
        )
        self._contest = Contest.of(cloud, wanted, unwanted, vocabulary(question.vocabulary), reporter)
        if any_quality:
            self._contest = self._contest.without_contrasts()
        self._vectors = np.vstack([self._contest.vectors, self._contest.lead])
        if cloud.manifest.model.name != packaged("models")["default"] and cloud.manifest.model.revision:
            reporter.warn(
                "Confidence was measured with the default model only. Check this one's finds yourself."
            )

    @staticmethod
    def of(
        cloud: StoredCloud,
        question: Question,
        yes: PathLike | None,
        no: PathLike | None,
        reporter: Reporter,
        anywhere: bool = False,
    ) -> "Evidence":
        """Add two layers of examples to `question`.

        With `anywhere` the evidence is for features, and a polygon stands for its likeliest spot.
        """
        places = [find_places(cloud, None, None, layer, may_be_empty=True) for layer in (yes, no)]
        evidence = Evidence(cloud, question, reporter, ASKING if anywhere else FINDING)
        evidence._add_examples(places[0], places[1], reporter, anywhere)
        return evidence

    def _add_examples(
        self, yes: Sequence[Places], no: Sequence[Places], reporter: Reporter, anywhere: bool
    ) -> None:
        added = []
        for is_yes, places in ((True, yes), (False, no)):
            shapes = checked_shapes(places)
            if anywhere and len(shapes):
                spots = self.peaks(shapes, _EXAMPLE_RADIUS, Reporter())[1]
                shapes = np.where(shapely.get_dimensions(shapes) == 2, shapely.points(spots), shapes)
                shapes[np.isnan(spots[:, 0])] = None
            fine, broad = (
                Pooling(levels, _EXAMPLE_RADIUS, "top").embeddings(self.cloud, shapes, Reporter())
                for levels in (self._levels[-1:], self._levels)
            )
            seen = np.isfinite(fine[:, 0])
            check_seen(places, seen, self.cloud, "top", reporter)
            for pair in zip(fine[seen], broad[seen], strict=True):
                vectors = (*pair, pair[1] - self._scene_mean)
                added.append(Example(is_yes, *(vector.astype(float).round(5).tolist() for vector in vectors)))
        if added:
            examples = [*self.question.examples, *added]
            self.question = replace(self.question, examples=examples, model=self.cloud.manifest.model.id)
            vars(self).pop("_correction", None)

    def at_points(self) -> Callable[[Chunk], np.ndarray]:
        """Return the function that gives a chunk's evidence and extent (points, 2). Threads may share it."""
        correction = self._correction
        broad = np.vstack([self._contest.lead, *([correction.directions] if correction else [])])

        def of_view(regions: Regions) -> np.ndarray:
            products = regions.similarities(broad, self._levels)
            values = self._values(regions.similarities(self._vectors, self._levels[-1:]), products[:, 0])
            if correction:
                values += correction(products[:, 1:])
            return np.column_stack([values[:, 0], values[:, 1:].min(axis=1)])

        return lambda chunk: chunk.lifted(of_view)

    def peaks(self, shapes: np.ndarray, radius: float, reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        """Return the highest evidence on each shape, and where (shapes, 2) that is.

        Both are NaN if unseen.
        """
        values = self.at_points()
        return Pooling(self._levels, radius, "top").peaks(
            self.cloud, shapes, lambda chunk: values(chunk)[:, 0], reporter
        )

    def _values(self, fine: np.ndarray, broad_lead: np.ndarray) -> np.ndarray:
        """Return (n, 3): the evidence, and two extents, of which the lower counts. Examples correct each."""
        evidence, leeway = self._contest.evidence(fine, self.scale)
        extent = (evidence + broad_lead) / 2 - _GENERAL_TRIM * self._contest.bonus
        extents = np.minimum(extent, evidence + 1), OUTLINE_LEVEL + _LEEWAY_GAIN * leeway
        return np.column_stack([evidence, *extents]).astype(np.float32)

    @cached_property
    def _sample(self) -> np.ndarray:
        return background_sample(self.cloud, Pooling(self._levels, _EXAMPLE_RADIUS, "top"))

    @cached_property
    def _scene_mean(self) -> np.ndarray:
        return self._sample.mean(axis=0)

    @cached_property
    def _correction(self) -> Correction | None:
        if not (examples := self.question.examples):
            return None
        fine, broad, departures = (
            np.array([getattr(it, name) for it in examples], np.float32)
            for name in ("fine", "broad", "departure")
        )
        values = self._values(fine @ self._vectors.T, broad @ self._contest.lead)
        is_yes = np.array([[example.is_yes] for example in examples])
        even = np.array([self.scale.even, OUTLINE_LEVEL, OUTLINE_LEVEL])
        step = np.array([self.scale.spread * _EXAMPLE_ODDS, _EXAMPLE_EXTENT, _EXAMPLE_LEEWAY])
        residuals = np.where(is_yes, (even + step - values).clip(min=0), (even - step - values).clip(max=0))
        residuals[:, 2] = residuals[:, 2].clip(min=0)
        usual = self._values(self._sample @ self._vectors.T, self._sample @ self._contest.lead)
        beyond = ((usual - even) / step)[:, :2]
        sure = np.asarray((beyond > 1).all(axis=1) | (beyond < -_SURELY_NOT).all(axis=1))
        with threadpool_limits(1, "blas"):
            return Correction.fit(departures, residuals, self._sample, sure)
