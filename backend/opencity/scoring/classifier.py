"""From classes and examples to a map of the class that each place looks most like."""

import json
from collections.abc import Sequence
from copy import copy

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.cloud.chunk import Chunk
from opencity.cloud.embeddings import unit_length
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.io.qml import class_style
from opencity.io.raster import CLASSES_TAG, Raster
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans
from opencity.scoring.choices import Choices, choice_residuals
from opencity.scoring.classes import Legend
from opencity.scoring.contest import aerial_vectors
from opencity.scoring.correction import Correction, Scene
from opencity.scoring.covers import Cover, CoverScores, land_covers, phrase_vectors
from opencity.scoring.examples import scene_of
from opencity.scoring.heights import Heights
from opencity.scoring.phrases import SHARPNESS, Phrases, is_same_phrase
from opencity.scoring.places import check_seen, checked_shapes
from opencity.scoring.rasters import best_class
from opencity.scoring.smoothing import SmoothMeans
from opencity.scoring.taught import taught_tags

_NEAR = 0.5
"""From this cosine to one of a cover's phrases, once all are centred, a thing is a kind of that cover."""
_OWN_HANDICAP = 1.0
"""Its own phrase, less this, counts where that is higher than the cover's score."""
_EXAMPLE_RADIUS = 1.0
_EXAMPLE_MARGIN = 1.5
"""An example's class is brought to lead by this much, and places that lead by as much hold their class."""
_ALIKE = 0.8
_SPOTS = 300
_MOST_SPOTS = 12
_SPOT_M2 = 10
"""Polygons stand for about `_SPOTS` spots in all, and each for one in so many square metres."""
_CONFIDENCE_GAIN = 1.5


class Classifier:
    """A score for each class at each point.

    A thing that is a kind of land cover starts from that cover's score, with all its phrases and cues. So
    “road” takes all that is sealed, unless the list also has “parking lot”, with which it then shares it.
    Walls, and embeddings of whole images, are compared with the plain phrases.
    """

    def __init__(
        self,
        cloud: StoredCloud,
        legend: Legend,
        levels: Sequence[int] | None,
        surfaces: str,
        reporter: Reporter,
        covers: Sequence[Cover] = (),
    ) -> None:
        self._cloud = cloud
        self._points = cloud
        self._legend = legend
        self._covers = covers or land_covers()
        self._pooling = Pooling(cloud.levels(levels), _EXAMPLE_RADIUS, surfaces)
        self._starts = np.cumsum([0, *(len(it.members) for it in legend.classes[:-1])])
        self._correction: Correction | None = None
        self._examples = np.empty(0, object)
        levels = self._pooling.levels
        self._from_above = surfaces == "top" and set(levels) <= cloud.manifest.properties.pooled_levels
        own = aerial_vectors(cloud, legend.members, legend.language, reporter)
        named = self._named_covers()
        self._kinds = np.where(named >= 0, named, self._nearest_covers(own, reporter))
        self._handicaps = np.where(named >= 0, np.inf, _OWN_HANDICAP * (self._kinds >= 0)).astype(np.float32)
        self._cover_scores = None
        if self._from_above or legend.is_preset:
            self._cover_scores = CoverScores(cloud, self._covers, levels, reporter)
            self._vectors = np.vstack([self._cover_scores.vectors, SHARPNESS * own])
        else:
            self._vectors = SHARPNESS * Phrases(legend.members, legend.language).vectors(
                cloud, levels, Reporter()
            )

    def on(self, points: StoredCloud) -> "Classifier":
        """Return this classifier for another form of its cloud: its tiles, or its overview."""
        other = copy(self)
        other._points = points
        if self._cover_scores and points.manifest.properties != self._cloud.manifest.properties:
            other._cover_scores = self._cover_scores.with_heights(Heights.of(points))
        return other

    def learn(self, examples: Choices, reporter: Reporter) -> None:
        """Correct the scores by `examples`, in place of any earlier ones."""
        self._correction = None
        shapes = checked_shapes([examples.places])
        spots, owners = _spots(shapes)
        embeddings = self._pooling.embeddings(self._points, spots, Reporter())
        seen = np.isfinite(embeddings[:, 0])
        has_spots = np.isin(np.arange(len(shapes)), owners[seen])
        check_seen([examples.places], has_spots, self._cloud, self._pooling.surfaces, reporter)
        sums = self._pooling.sums(
            self._points,
            spots[seen],
            lambda chunk: np.column_stack([np.ones(len(chunk)), self(chunk)]),
            len(self._starts) + 1,
            Reporter(),
        )
        residuals = choice_residuals(
            sums[:, 1:] / sums[:, :1], examples.numbers[owners[seen]], _EXAMPLE_MARGIN
        )
        scene = scene_of(self._cloud, self._pooling)
        departures = embeddings[seen] - scene.mean
        sure = self._holding(scene, departures, examples.numbers[owners[seen]])
        self._correction = Correction.fit(departures, residuals, scene, sure)
        self._examples = shapes[has_spots]

    def __call__(self, chunk: Chunk) -> np.ndarray:
        """Return the scores (points, classes) of a chunk's points."""
        levels = self._pooling.levels
        scores = self._scores(chunk.similarities(self._vectors, levels), chunk)
        if correction := self._correction:
            scores += correction(chunk.similarities(correction.directions, levels))
        return scores

    def raster(self, cell_size: float, reporter: Reporter) -> Raster:
        """Return the bands class, confidence and views. Confidence is the best class's share of a softmax."""
        names = self._legend.names
        means = (
            SmoothMeans(self._points, self, len(names), cell_size)
            if self._from_above
            else CellMeans(self._points, self, len(names), cell_size, self._pooling.surfaces)
        )

        def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
            values, views = means.read(window)
            confidence = 1 / np.exp(_CONFIDENCE_GAIN * (values - values.max(axis=0))).sum(axis=0)
            return [(best_class(values), confidence, views)[band] for band in bands]

        kinds = self._kinds[self._starts]
        colours = self._legend.colours([self._covers[kind].colour if kind >= 0 else None for kind in kinds])
        tags = {
            "TITLE": self._legend.title,
            CLASSES_TAG: json.dumps(names, ensure_ascii=False),
            "COLOURS": json.dumps(colours),
            "HOW": self._method(),
            "LEVELS": str(self._pooling.levels),
            "LANGUAGE": self._legend.language,
        }
        tags |= taught_tags(self._examples, self._cloud.frame)
        bands = "class", "confidence", "views"
        return means.raster(
            bands, read, tags, lambda: class_style(names, colours), reporter, is_thread_safe=True
        )

    def _scores(self, products: np.ndarray, chunk: Chunk | None = None) -> np.ndarray:
        """Return (n, classes) from dot products (n, k) with the vectors, and the cues of a `chunk`."""
        if self._cover_scores:
            covers, own = np.split(products, [len(self._cover_scores.vectors)], axis=1)
            products = own - self._handicaps
            covers = self._cover_scores(covers, chunk)
            names = [cover.name for cover in self._covers]
            for kind, cover in enumerate(self._covers):
                if cover.otherwise and kind not in self._kinds:
                    heir = names.index(cover.otherwise)
                    covers[:, heir] = np.maximum(covers[:, heir], covers[:, kind])
            for kind in range(len(self._covers)):
                siblings = np.flatnonzero(self._kinds == kind)
                if len(siblings):
                    leads = own[:, siblings] - own[:, siblings].max(axis=1, keepdims=True)
                    products[:, siblings] = np.maximum(covers[:, [kind]] + leads, products[:, siblings])
        return np.maximum.reduceat(products, self._starts, axis=1)

    def _holding(self, scene: Scene, departures: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Return the scene's points that are sure of their class, and that no example contradicts."""
        scores = self._scores(scene.sample @ self._vectors.T)
        ordered = np.sort(scores, axis=1)
        alike = unit_length(scene.sample - scene.mean) @ unit_length(departures).T > _ALIKE
        contradicted = (alike & (scores.argmax(axis=1)[:, None] != numbers)).any(axis=1)
        return (ordered[:, -1] - ordered[:, -2] > _EXAMPLE_MARGIN) & ~contradicted

    def _nearest_covers(self, own: np.ndarray, reporter: Reporter) -> np.ndarray:
        """Return the number of the cover that each thing is a kind of, or -1."""
        groups = phrase_vectors(self._cloud, self._covers, reporter)
        centre = np.vstack(groups).mean(axis=0)
        cosines = np.array(
            [(unit_length(it - centre) @ unit_length(own - centre).T).max(axis=0) for it in groups]
        )
        return np.where(cosines.max(axis=0) >= _NEAR, cosines.argmax(axis=0), -1)

    def _named_covers(self) -> np.ndarray:
        """Return the number of the cover that has each thing among its words, or -1."""
        names = [(word, kind) for kind, cover in enumerate(self._covers) for word in cover.words]
        language = self._legend.language
        return np.array(
            [
                next((kind for word, kind in names if is_same_phrase(member, word, language)), -1)
                for member in self._legend.members
            ]
        )

    def _method(self) -> str:
        """Return how the map was made, in words for a sheet."""
        sentences = ["A vision-language model compared each place with phrases for each class."]
        if self._cover_scores and self._cover_scores.standing:
            sentences.append("Height above ground helped to tell buildings and trees.")
        else:
            sentences.append("No heights were used.")
        if count := len(self._examples):
            sentences.append(f"The result was corrected with {count:,} example{'s' * (count > 1)}.")
        return " ".join(sentences)


def _spots(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return shapes to learn from, and the row of `shapes` that each stands for.

    A polygon's mean would hide the part of it that the map has wrong, so spots are spread over it.
    """
    import geopandas

    most = np.clip(_SPOTS // len(shapes), 1, _MOST_SPOTS)
    inner = shapely.buffer(shapes, -_EXAMPLE_RADIUS, quad_segs=1)
    counts = np.nan_to_num(shapely.area(inner) // _SPOT_M2).clip(max=most).astype(int)
    wide = np.flatnonzero(counts > 1)
    spread = shapes.copy()
    if len(wide):
        spread[wide] = geopandas.GeoSeries(inner[wide]).sample_points(counts[wide], rng=0).to_numpy()
    return shapely.get_parts(spread, return_index=True)
