"""A question, made ready for one cloud: how much speaks for the thing at each point."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely

from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.cloud.tiles import TiledCloud
from opencity.cloud.view import Regions
from opencity.geometry import Box
from opencity.io.outputs import PathLike
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.resources import one_blas_thread
from opencity.scoring.contest import ASKING, FINDING, Contest, Scale
from opencity.scoring.correction import Correction, Scene
from opencity.scoring.examples import scene_of
from opencity.scoring.phrases import Phrases
from opencity.scoring.places import check_seen, checked_shapes, find_places
from opencity.scoring.question import Example, Question
from opencity.scoring.roofs import by_slope
from opencity.scoring.taught import place_digests
from opencity.scoring.verdicts import Verdicts, sealed_spot
from opencity.scoring.vocabulary import vocabulary

OUTLINE_LEVEL = 1.5
"""A find reaches as far as its extent stays above this."""

_EXAMPLE_ODDS = 2.2
_EXAMPLE_EXTENT = 1.8
"""An example's log odds are brought this far from even, and its extent this far from the outline's level."""
_EXAMPLE_LEEWAY = 10
"""Where a place looks like an example, the phrase's rivals have little say in its outline."""
_FAILING = np.float32(-3)
"""A point that fails a condition is a clear no, but not so strong that it wears away its neighbours."""
_SURELY_NOT = 1.5
_GENERAL_TRIM = 1.65
"""A general word's extent loses this many bonuses, since one of its many kinds fits the surroundings too."""
_LEEWAY_GAIN = 2.5
EXAMPLE_RADIUS = 1.0


class Evidence:
    """Two values for each point.

    The *evidence* says whether the thing is there, and comes mostly from the smallest regions, in which a
    small thing stands out. The *extent* says how far it reaches, and is steadied by the largest ones too.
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
        self.shapes = np.empty(0, object)
        """These are the shapes of the examples that were given for this cloud."""
        self._levels = sorted(cloud.manifest.properties.pooled_levels)
        asked = by_slope(cloud, question, reporter)
        self._conditions = asked.conditions
        wanted, unwanted = (Phrases.of(texts, asked.language) for texts in (asked.positive, asked.negative))
        self._contest = Contest.of(cloud, wanted, unwanted, vocabulary(question.vocabulary), reporter)
        if any_quality:
            self._contest = self._contest.without_contrasts()
        self._name = object()
        self._lesson = object()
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
        for is_yes, side in zip((True, False), places, strict=True):
            shapes = checked_shapes(side)
            if anywhere and len(shapes):
                spots = evidence.peaks(shapes, EXAMPLE_RADIUS, Reporter())[1]
                shapes = np.where(shapely.get_dimensions(shapes) == 2, shapely.points(spots), shapes)
                shapes[np.isnan(spots[:, 0])] = None
            examples = examples_at(cloud, shapes, is_yes)
            seen = np.array([example is not None for example in examples], bool)
            check_seen(side, seen, cloud, "top", reporter)
            evidence = evidence.taught(list(filter(None, examples)), shapes[seen])
        return evidence

    def taught(self, examples: Sequence[Example], shapes: np.ndarray) -> "Evidence":
        """Return the evidence with more `examples`, which lie at `shapes`. It shares the phrase's work."""
        if not examples:
            return self
        taught = copy(self)
        for name in "_correction", "verdicts":
            vars(taught).pop(name, None)
        taught._lesson = object()
        known = [*self.question.examples, *examples]
        taught.question = replace(self.question, examples=known, model=self.cloud.manifest.model.id)
        taught.shapes = np.append(self.shapes, shapes)
        return taught

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts.of(self.question.examples, self.cloud)

    def at_threshold(self, threshold: float) -> "Evidence":
        """Return the same evidence for a question with another threshold."""
        other = copy(self)
        other.question = replace(self.question, threshold=threshold)
        return other

    def at_points(self, overview: StoredCloud | None = None) -> Callable[[Chunk], np.ndarray]:
        """Return the function that gives a chunk's evidence and extent (points, 2).

        It is for the cloud and its tiles, or else for its `overview`. Threads may share it.
        """
        correction = self._correction
        passes = self._conditions.test(overview or self.cloud)
        memory = TiledCloud.of(self.cloud).memory
        name = self._name, self._lesson
        verdicts = self.verdicts

        def corrected(regions: Regions) -> np.ndarray:
            values = memory.recent((self._name, regions.name), lambda: self._of_phrase(regions))
            if correction:
                values = values + regions.mapped(correction, correction.directions, self._middle)
            both = values[:, :2].copy()
            np.minimum(both[:, 1], values[:, 2], out=both[:, 1])
            return both

        def of_view(regions: Regions) -> np.ndarray:
            return memory.recent((name, regions.name), lambda: corrected(regions))

        def of_chunk(chunk: Chunk) -> np.ndarray:
            values = chunk.lifted(of_view)
            if self.scale == FINDING:
                verdicts.confirm(chunk, values)
            if passes:
                np.minimum(values, _FAILING, out=values, where=~passes(chunk.positions)[:, None])
            return values

        return of_chunk

    def hold(self, area: Box) -> None:
        """Keep in memory what the next example or phrase needs in `area`."""
        TiledCloud.of(self.cloud).hold(area, self._name)

    def peaks(self, shapes: np.ndarray, radius: float, reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        """Return the highest evidence on each shape, and where (shapes, 2) that is.

        Both are NaN if unseen.
        """
        values = self.at_points()
        return Pooling(self._levels, radius, "top").peaks(
            self.cloud, shapes, lambda chunk: values(chunk)[:, 0], reporter
        )

    @property
    def _middle(self) -> int:
        """This level's regions are like the mean of all levels', and far fewer."""
        return self._levels[len(self._levels) // 2]

    def _of_phrase(self, regions: Regions) -> np.ndarray:
        small = regions.mapped(self._contested, self._vectors, self._levels[-1])
        large = (
            regions.mapped(self._contested, self._vectors, self._middle) if self.scale.steadying else small
        )
        return self._values(small, large, regions.similarities(self._vectors[-1:], self._levels)[:, 0])

    def _of_embeddings(self, fine: np.ndarray, broad: np.ndarray) -> np.ndarray:
        small, large = (self._contested((self._vectors @ it.T).T) for it in (fine, broad))
        return self._values(small, large, broad @ self._contest.lead)

    def _contested(self, similarities: np.ndarray) -> np.ndarray:
        return np.array(self._contest.evidence(similarities, self.scale)).T

    def _values(self, small: np.ndarray, large: np.ndarray, broad_lead: np.ndarray) -> np.ndarray:
        """Return (n, 3): the evidence, and two extents, of which the lower counts. Examples correct each."""
        evidence, leeway = (small + self.scale.steadying * (large - small)).T
        values = np.empty((len(evidence), 3), np.float32)
        values[:, 0] = evidence
        values[:, 1] = np.minimum(
            (evidence + broad_lead) / 2 - _GENERAL_TRIM * self._contest.bonus, evidence + 1
        )
        values[:, 2] = OUTLINE_LEVEL + _LEEWAY_GAIN * leeway
        return values

    @cached_property
    def _correction(self) -> Correction | None:
        if not (examples := self.question.examples):
            return None
        fine, broad, departures = (
            np.array([getattr(it, name) for it in examples], np.float32)
            for name in ("fine", "broad", "departure")
        )
        values = self._of_embeddings(fine, broad)
        is_yes = np.array([[example.is_yes] for example in examples])
        even = np.array([self.scale.even, OUTLINE_LEVEL, OUTLINE_LEVEL])
        step = np.array([self.scale.spread * _EXAMPLE_ODDS, _EXAMPLE_EXTENT, _EXAMPLE_LEEWAY])
        residuals = np.where(is_yes, (even + step - values).clip(min=0), (even - step - values).clip(max=0))
        residuals[:, 2] = residuals[:, 2].clip(min=0)
        scene = top_scene(self.cloud)
        with one_blas_thread():
            beyond = ((self._of_embeddings(scene.sample, scene.sample) - even) / step)[:, :2]
            sure = np.asarray((beyond > 1).all(axis=1) | (beyond < -_SURELY_NOT).all(axis=1))
            return Correction.fit(departures, residuals, scene, sure)


def top_scene(cloud: StoredCloud) -> Scene:
    """Return the ordinary points that examples are compared with."""
    return scene_of(cloud, Pooling(sorted(cloud.manifest.properties.pooled_levels), EXAMPLE_RADIUS, "top"))


def examples_at(cloud: StoredCloud, shapes: np.ndarray, is_yes: bool) -> list[Example | None]:
    """Return what each of `shapes` looks like, or None where the cloud has no points."""
    levels = sorted(cloud.manifest.properties.pooled_levels)
    fine, broad = (
        Pooling(own, EXAMPLE_RADIUS, "top").embeddings(TiledCloud.of(cloud), shapes, Reporter())
        for own in (levels[-1:], levels)
    )
    examples: list[Example | None] = [None] * len(shapes)
    if len(seen := np.flatnonzero(np.isfinite(fine[:, 0]))):
        for row, place in zip(seen, place_digests(shapes[seen], cloud), strict=True):
            vectors = fine[row], broad[row], broad[row] - top_scene(cloud).mean
            first, second, third = (vector.astype(float).round(5).tolist() for vector in vectors)
            examples[row] = Example(
                is_yes, first, second, third, place, sealed_spot(shapes[row], place, cloud)
            )
    return examples
