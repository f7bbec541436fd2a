"""The cloud as Python's users meet it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from opencity.api.entry import public
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.geometry import Bounds
from opencity.io.html import notebook_table
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.options.table.asking import AMONG, CELL_SIZE, EXAMPLE_RADIUS, SURFACES
from opencity.options.table.finding import MIN_AREA
from opencity.options.table.layers import RADIUS
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.anchor import score_anchor
from opencity.scoring.conditions import Conditions
from opencity.scoring.phrases import Phrases, Prompts, prompt_list
from opencity.scoring.query import Query, Scorer
from opencity.scoring.question import Question, make_question
from opencity.scoring.rasters import coverage_raster, ranking_raster

if TYPE_CHECKING:
    import geopandas
    import pyproj

Positions = Sequence[Sequence[float]] | Sequence[float] | None
"""This is one (x, y), or several."""
Photos = Sequence[PathLike] | PathLike | None


class Cloud(StoredCloud):
    """Points on a city's surface with vision-language embeddings, which `open_cloud` returns.

    Its methods write no file. They take layers as paths or GeoDataFrames, in any CRS.

    Example:
        >>> cloud.dimensions
        768
    """

    @property
    def crs(self) -> "pyproj.CRS":
        """Return the CRS of the cloud's coordinates, and of its rasters."""
        import pyproj

        return pyproj.CRS(self.frame.crs)

    @property
    def bounds(self) -> Bounds:
        """Return west, south, east and north, in the CRS."""
        return self.box.in_crs(self.frame)

    @public("find")
    def find(
        self,
        positive: Prompts = None,
        negative: Prompts = None,
        *,
        yes: "LayerLike | None" = None,
        no: "LayerLike | None" = None,
        question: "Question | PathLike | None" = None,
        vocabulary: PathLike | None = None,
        language: str | None = None,
        threshold: float | None = None,
        min_height: float | None = None,
        max_height: float | None = None,
        min_slope: float | None = None,
        max_slope: float | None = None,
        min_area: float = MIN_AREA.default,
        encoding: str | None = None,
        layer_crs: "CrsLike | None" = None,
        reporter: Reporter = PROGRESS_BAR,
    ) -> "geopandas.GeoDataFrame":
        """Return a polygon for each find, the surest first, with rank, confidence, area_m2, lon and lat.

        It has no rows where there is no such thing. A find of confidence 0.8 is right about eight times in
        ten. Things that touch, such as terraced houses, are one find.

        Example:
            >>> list(cloud.find("tree").columns)
            ['rank', 'confidence', 'area_m2', 'lon', 'lat', 'geometry']
        """
        from opencity.analysis.finds import find_things

        conditions = Conditions(min_height, max_height, min_slope, max_slope)
        asked = make_question(self, positive, negative, question, vocabulary, language, threshold, conditions)
        return find_things(self, asked, yes, no, min_area, reporter).table

    @public("find")
    def question(
        self,
        positive: Prompts = None,
        negative: Prompts = None,
        *,
        yes: "LayerLike | None" = None,
        no: "LayerLike | None" = None,
        question: "Question | PathLike | None" = None,
        vocabulary: PathLike | None = None,
        language: str | None = None,
        threshold: float | None = None,
        min_height: float | None = None,
        max_height: float | None = None,
        min_slope: float | None = None,
        max_slope: float | None = None,
        encoding: str | None = None,
        layer_crs: "CrsLike | None" = None,
        reporter: Reporter = PROGRESS_BAR,
    ) -> Question:
        """Return the phrases, the threshold and what the examples look like, to put to this or another cloud.

        Example:
            >>> len(cloud.question("red roof", yes=buildings.head(2)).examples)
            2
        """
        from opencity.scoring.evidence import Evidence

        conditions = Conditions(min_height, max_height, min_slope, max_slope)
        asked = make_question(self, positive, negative, question, vocabulary, language, threshold, conditions)
        return Evidence.of(self, asked, yes, no, reporter).question

    @public("score")
    def score(
        self,
        positive: Prompts = None,
        negative: Prompts = None,
        *,
        preset: str | None = None,
        language: str | None = None,
        among: str = AMONG.default,
        levels: Sequence[int] | None = None,
        cell_size: float = CELL_SIZE.default,
        surfaces: str = SURFACES.default,
        reporter: Reporter = PROGRESS_BAR,
    ) -> Raster:
        """Return a raster of how much each place looks like `positive` rather than `negative`.

        Its bands are the score, its percentile within the scene, and the number of views. Scores rank places:
        they lie in a narrow range, and are no probabilities. Where the phrases are kinds of one thing, such
        as flat and pitched roofs, only that thing is ranked.

        Example:
            >>> roofs = cloud.score("flat roof", "pitched roof", cell_size=2)
        """
        query = Query.of(positive, negative, preset, language, among)
        scorer = Scorer.of(query, self, levels, reporter)
        means = scorer.by_cell(self, cell_size, surfaces)
        anchor = score_anchor(scorer, self, cell_size)
        return ranking_raster(means, scorer.tags(), reporter, query.legend, anchor=anchor)

    @public("classify")
    def classify(
        self,
        classes: Prompts = None,
        *,
        preset: str | None = None,
        examples: "LayerLike | None" = None,
        field: str | None = None,
        encoding: str | None = None,
        layer_crs: "CrsLike | None" = None,
        language: str | None = None,
        levels: Sequence[int] | None = None,
        cell_size: float = CELL_SIZE.default,
        surfaces: str = SURFACES.default,
        reporter: Reporter = PROGRESS_BAR,
    ) -> Raster:
        """Return a raster of land cover, or of the class among your own that each place looks most like.

        Its bands are the class, from 1 in the order given, the confidence and the number of views. The
        confidence shows how clear the choice is, not that it is right.

        Example:
            >>> cloud.classify(preset="land-cover").classes
            ('building', 'sealed', 'tree', 'low vegetation', 'bare ground', 'water')
            >>> cloud.classify(["built: building; road", "green: tree; grass"]).classes
            ('built', 'green')
        """
        from opencity.scoring.classes import Legend
        from opencity.scoring.classifier import Classifier

        legend = Legend.of(classes, preset, language)
        choices = None
        if examples or field:
            from opencity.analysis.choices import read_choices

            choices = read_choices(self, examples, field, legend.names)
        classifier = Classifier(self, legend, levels, surfaces, reporter)
        if choices:
            classifier.learn(choices, reporter)
        return classifier.raster(cell_size, reporter)

    @public("similar")
    def similar(
        self,
        *,
        at: Positions = None,
        features: "LayerLike | None" = None,
        photo: Photos = None,
        not_at: Positions = None,
        not_features: "LayerLike | None" = None,
        not_photo: Photos = None,
        at_crs: "CrsLike | None" = None,
        encoding: str | None = None,
        layer_crs: "CrsLike | None" = None,
        radius: float = EXAMPLE_RADIUS.default,
        levels: Sequence[int] | None = None,
        cell_size: float = CELL_SIZE.default,
        surfaces: str = SURFACES.default,
        reporter: Reporter = PROGRESS_BAR,
    ) -> Raster:
        """Return a raster of how much each place looks like any example, and not like a counter-example.

        Its bands are those of `score`.

        Example:
            >>> alike = cloud.similar(features=buildings.head(3))
        """
        from opencity.cloud.pooling import Pooling
        from opencity.scoring.examples import Examples, similarity_raster
        from opencity.scoring.places import find_places

        like = Examples(find_places(self, at, at_crs, features), _listed(photo))
        unlike = Examples(find_places(self, not_at, at_crs, not_features), _listed(not_photo))
        pooling = Pooling(self.levels(levels), radius, surfaces)
        return similarity_raster(self, like, unlike, pooling, cell_size, reporter)

    @public("coverage")
    def coverage(
        self,
        *,
        cell_size: float = CELL_SIZE.default,
        surfaces: str = SURFACES.default,
        reporter: Reporter = PROGRESS_BAR,
    ) -> Raster:
        """Return a raster of the number of views of each cell. Scores rest on less where it is low.

        Example:
            >>> cloud.coverage().bands
            ('views',)
        """
        return coverage_raster(self, cell_size, surfaces, reporter)

    @public("embed")
    def embed(
        self,
        vector: "LayerLike",
        *,
        layer: str | None = None,
        encoding: str | None = None,
        layer_crs: "CrsLike | None" = None,
        radius: float = RADIUS.default,
        levels: Sequence[int] | None = None,
        reporter: Reporter = PROGRESS_BAR,
    ) -> np.ndarray:
        """Return each feature's embedding, as a float32 array (rows, dimensions) in the layer's order.

        It is the mean over the points on the feature, walls included, and is not scaled to unit length. A
        feature that the cloud has not seen gets a row of NaN.

        Example:
            >>> cloud.embed(buildings).shape == (len(buildings), cloud.dimensions)
            True
        """
        from opencity.cloud.pooling import Pooling
        from opencity.io.layers import MANY_VERTICES, read_layer

        features = read_layer(vector, layer)
        shapes = features.shapes_in(self.frame, MANY_VERTICES)
        embeddings = Pooling(self.levels(levels), radius).embeddings(self, shapes, reporter)
        if len(features) and np.isnan(embeddings[:, 0]).all():
            raise features.apart_from(self.path, self.frame.crs, self.bounds)
        return embeddings

    @public("score")
    def embed_phrase(
        self,
        positive: str | Sequence[str],
        *,
        language: str | None = None,
        levels: Sequence[int] | None = None,
        reporter: Reporter = PROGRESS_BAR,
    ) -> np.ndarray:
        """Return the vectors (phrases, dimensions) that `score` compares the embeddings with.

        Example:
            >>> (cloud.embed(buildings) @ cloud.embed_phrase(["flat roof", "red roof"]).T).shape[1]
            2
        """
        phrases = Phrases.of(positive, language)
        if not phrases.texts:
            raise OpenCityError("--positive", "no phrase was given", "Type what to look for.")
        texts = prompt_list(positive)
        return phrases.vectors(self, self.levels(levels), reporter)[list(map(phrases.texts.index, texts))]

    def __repr__(self) -> str:
        return f"<Cloud {self.path.name!r}: {', '.join(self._facts().values())}>"

    def _repr_html_(self) -> str:
        more = {
            "Bounds": ", ".join(f"{edge:.0f}" for edge in self.bounds),
            "Source": self.manifest.source.path,
        }
        return notebook_table(f"Cloud: {self.path.name}", self._facts() | more)

    def _facts(self) -> dict[str, str]:
        chunks = self.manifest.chunks
        return {
            "Area": f"{sum(entry.square_metres for entry in chunks) / 1e6:,.3f} km²",
            "Points": f"{sum(entry.points for entry in chunks):,} points",
            "CRS": self.frame.name,
            "Model": self.manifest.model.name,
        } | ({"State": "a draft"} if self.is_draft else {})


def _listed(photos: Photos) -> list[PathLike]:
    return [photos] if isinstance(photos, str | os.PathLike) else list(photos or ())


CloudLike = Cloud | PathLike


def open_cloud(path: CloudLike) -> Cloud:
    """Open a finished cloud. Its files are checked against their checksums as they are read.

    Args:
        path: The folder that `build` made. A cloud that is open already is returned as it is.

    Example:
        >>> cloud = opencity.open_cloud("town.opencity")
    """
    return path if isinstance(path, Cloud) else Cloud.open(path)
