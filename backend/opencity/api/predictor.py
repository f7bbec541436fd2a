"""Learning from a few labels, as Python's users meet it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, Unpack

import geopandas as gpd

from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.reading import check_unused
from opencity.analysis.learning.offer import TrainingConfig
from opencity.analysis.learning.pairing import check_alike
from opencity.analysis.learning.prediction import (
    FIELD_CELL_SIZE,
    check_sizes,
    predict_rows,
    prediction_raster,
    prediction_report,
)
from opencity.analysis.learning.trained import TrainedModel, load_model, save_model
from opencity.analysis.learning.training import Training, TrainingSet, train
from opencity.api.cloud import Cloud, CloudLike, open_cloud
from opencity.api.entry import public
from opencity.cloud.placed import PlacedLayer
from opencity.cloud.reader import cloud_dependencies
from opencity.errors import OpenCityError
from opencity.io.columns import with_columns
from opencity.io.guard import guard
from opencity.io.html import notebook_table
from opencity.io.layers import read_layer
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, check_output
from opencity.io.raster import Raster
from opencity.options.table import COMMANDS
from opencity.options.table.layers import RADIUS, SEED
from opencity.options.table.learning import LEARNER, PREDICTED_PREFIX, QUANTITY, SURROUNDINGS
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.phrases import Phrases


class Predictor:
    """A model that learns a field from the features that have it, and predicts it for others.

    It is validated on districts that it has not seen, beside baselines that ignore the images.

    Example:
        >>> model = opencity.Predictor().fit(cloud, buildings, "year")
        >>> "predicted_low" in model.predict()
        True
    """

    @public("predict")
    def __init__(
        self,
        *,
        model: str = LEARNER.default,
        prompts: Sequence[str] = (),
        language: str | None = None,
        quantity: str = QUANTITY.default,
        levels: Sequence[int] | None = None,
        without: Sequence[str] = (),
        surroundings: float = SURROUNDINGS.default,
        radius: float = RADIUS.default,
        seed: int = SEED.default,
        reporter: Reporter = PROGRESS_BAR,
    ) -> None:
        """Choose how to learn."""
        phrases = Phrases.of(prompts, language)
        self._config = TrainingConfig(model, phrases, levels, radius, seed, without, surroundings)
        self._quantity = quantity
        self._reporter = reporter
        self._clouds: list[Cloud] = []
        self._training: Training | None = None
        self._trained: TrainedModel | None = None

    @staticmethod
    def load(path: PathLike) -> "Predictor":
        """Return the model that `save` or the command `predict` wrote to `path`.

        Example:
            >>> model = opencity.Predictor.load(model.save("year.npz"))
            >>> len(model.predict(cloud, buildings)) == len(buildings)
            True
        """
        predictor = Predictor()
        predictor._trained = load_model(Path(path).absolute())
        return predictor

    @public("predict")
    def fit(
        self,
        cloud: CloudLike,
        vector: LayerLike,
        field: str | None = None,
        *,
        layer: str | None = None,
        area: "LayerLike | None" = None,
        more_clouds: Sequence[CloudLike] = (),
        cell_size: float | None = None,
        **reading: Unpack[LabelOptions],
    ) -> Self:
        """Learn `field` where it is filled, and return this predictor.

        With no `field`, `vector` holds the footprints that were mapped in `area`, and the model learns which
        cells lie inside one.

        Example:
            >>> model = opencity.Predictor(model="linear").fit(cloud, buildings, "year")
        """
        clouds = [open_cloud(each) for each in (cloud, *more_clouds)]
        check_alike(clouds, self._reporter)
        if field:
            known = TrainingSet.of_field(vector, layer, field, self._quantity, reading, self._reporter)
        else:
            check_unused(reading)
            known = TrainingSet.of_footprints(
                read_layer(vector, layer), area, clouds, cell_size, self._config.seed
            )
        self._training = train(known, clouds, self._config, self._reporter, keep=bool(field))
        self._trained = self._training.trained
        self._clouds = clouds
        return self

    @property
    def validation(self) -> dict[str, Any]:
        """Return the figures of `predict`'s JSON report: `spatial` has the headline, and `verdict` says it in
        words.
        """
        return prediction_report(self._model, self._training)

    @public("predict")
    def predict(
        self,
        cloud: CloudLike | None = None,
        vector: "LayerLike | None" = None,
        *,
        layer: str | None = None,
        encoding: str | None = None,
        layer_crs: "CrsLike | None" = None,
        prefix: str = PREDICTED_PREFIX.default,
    ) -> gpd.GeoDataFrame:
        """Return the rows of `vector` with predictions.

        By default the cloud and the layer are those of `fit`.

        Example:
            >>> parcels_with_year = model.predict(vector=parcels, prefix="year")
        """
        clouds = self._checked_clouds(cloud)
        if vector is not None:
            placed = PlacedLayer(read_layer(vector, layer), clouds)
            check_sizes(self._model.support, self._model.field, placed, None)
        elif self._training and not self._model.cell_size:
            placed = (
                self._training.placed if cloud is None else PlacedLayer(self._training.placed.layer, clouds)
            )
        else:
            raise OpenCityError("--vector", "no layer is named", "Give the features to predict.")
        predictions = predict_rows(self._model, placed, self._training, self._reporter)
        for caution in prediction_report(self._model, self._training, predictions)["cautions"]:
            self._reporter.warn(caution)
        return with_columns(placed.layer, prefix, predictions.columns)

    @public("predict")
    def predict_raster(
        self, cloud: CloudLike | None = None, *, cell_size: float | None = None, everywhere: bool = False
    ) -> Raster:
        """Return a raster with a prediction for each cell of `cloud`, by default that of `fit`.

        Example:
            >>> model.predict_raster().bands
            ('predicted', 'low', 'high')
        """
        check_sizes(self._model.support, self._model.field, None, cell_size or FIELD_CELL_SIZE)
        caveat = " ".join(self.validation["cautions"])
        return prediction_raster(
            self._model, self._checked_clouds(cloud)[0], cell_size, everywhere, caveat, self._reporter
        )

    def save(self, path: PathLike) -> Path:
        """Write the model to `path`, a .npz file with no pickle in it, and return that path.

        Example:
            >>> model.save("year.npz").name
            'year.npz'
        """
        outputs = [Path(path).absolute()]
        guard(outputs, [file for cloud in self._clouds for file in cloud_dependencies(cloud.path, outputs)])
        output = check_output(path, COMMANDS["predict"].options["save_model"].suffixes)
        save_model(self._model, output)
        return output

    def __repr__(self) -> str:
        if self._trained is None:
            return f"<Predictor {self._config.model!r}, not fitted>"
        summary = self._trained.cv_summary
        return f"<Predictor of {self._trained.field!r}: {summary['model']}, {summary['labels']:,} labels>"

    def _repr_html_(self) -> str:
        report = self.validation if self._trained else {}
        facts = {
            name.capitalize(): " ".join(report[name]) for name in ("verdict", "cautions") if report.get(name)
        }
        return notebook_table(repr(self)[1:-1], facts)

    @property
    def _model(self) -> TrainedModel:
        if self._trained is None:
            raise OpenCityError("Predictor", "it has learnt nothing yet", "Call fit, or Predictor.load.")
        return self._trained

    def _checked_clouds(self, cloud: CloudLike | None) -> list[Cloud]:
        trained = self._model
        clouds = self._clouds if cloud is None else [open_cloud(cloud)]
        if not clouds:
            raise OpenCityError("--cloud", "a loaded model has no cloud of its own", "Give the cloud.")
        trained.check(clouds, "the model", self._reporter)
        return clouds
