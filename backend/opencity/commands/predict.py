"""`predict` learns from a few labels, predicts the rest, and says how far to trust the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.reading import check_unused
from opencity.analysis.learning.inputs import SIZE
from opencity.analysis.learning.offer import TrainingConfig
from opencity.analysis.learning.pairing import check_alike
from opencity.analysis.learning.prediction import (
    FIELD_CELL_SIZE,
    are_alike,
    check_sizes,
    predict_rows,
    prediction_raster,
    prediction_report,
)
from opencity.analysis.learning.trained import load_model
from opencity.analysis.learning.trained import save_model as write_model
from opencity.analysis.learning.training import TrainingSet, train
from opencity.analysis.report.prediction import prediction_page
from opencity.api.cloud import CloudLike, open_cloud
from opencity.cloud.placed import PlacedLayer
from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.columns import write_with_columns
from opencity.io.html import write_report
from opencity.io.layers import read_layer
from opencity.io.names import LayerLike
from opencity.io.outputs import PathLike, as_path
from opencity.options.table.layers import NEW_RASTER, RADIUS, SEED
from opencity.options.table.learning import LEARNER, PREDICTED_PREFIX, QUANTITY, SURROUNDINGS
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.phrases import Phrases


@dataclass(frozen=True)
class Prediction:
    """What `predict` wrote."""

    output: Path | None
    """This is the layer with the new columns, or None where only a raster was asked for."""
    columns: list[str] | None
    raster: Path | None
    title: str
    categorical: bool
    report: Path
    html: Path
    saved_model: Path | None
    caveat: str | None
    """It says what validation found wrong, for a map to carry."""


@command
def predict(
    cloud: CloudLike,
    vector: "LayerLike | None" = None,
    *,
    output: PathLike,
    field: str | None = None,
    layer: str | None = None,
    labels: "LayerLike | None" = None,
    area: "LayerLike | None" = None,
    more_clouds: Sequence[CloudLike] = (),
    model: str = LEARNER.default,
    prompts: Sequence[str] = (),
    language: str | None = None,
    quantity: str = QUANTITY.default,
    levels: Sequence[int] | None = None,
    without: Sequence[str] = (),
    surroundings: float = SURROUNDINGS.default,
    radius: float = RADIUS.default,
    seed: int = SEED.default,
    save_model: PathLike | None = None,
    saved_model: PathLike | None = None,
    raster: PathLike | None = None,
    cell_size: float | None = None,
    everywhere: bool = False,
    prefix: str = PREDICTED_PREFIX.default,
    report: PathLike | None = None,
    html: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
    **reading: Unpack[LabelOptions],
) -> Prediction:
    """Learn `field` where it is filled, in `vector` or in the layer `labels`, and predict all of `vector`.

    With no `field`, `vector` holds footprints that were mapped in `area`, and `output` is a raster of their
    probability. A `raster` covers `cloud`, and not `more_clouds`. `Predictor` does the same in memory.

    Example:
        >>> opencity.predict(cloud, "town/buildings.gpkg", field="year", output="age.gpkg").columns[0]
        'predicted'
    """
    new_layer = None if Path(output).suffix.lower() in NEW_RASTER.suffixes else Path(output)
    if not new_layer and raster:
        raise OpenCityError(raster, "the output is a raster already", "Name one raster.")
    new_raster = as_path(raster if new_layer else output)
    config = TrainingConfig(model, Phrases.of(prompts, language), levels, radius, seed, without, surroundings)
    _check_request(new_layer, vector, field, labels, area, saved_model)
    if not field:
        check_unused(reading)
    clouds = [open_cloud(each) for each in (cloud, *more_clouds)]
    check_alike(clouds, reporter)
    own_labels = bool(new_layer and field and not labels)
    placed = (
        PlacedLayer(read_layer(vector, layer), clouds) if vector and new_layer and not own_labels else None
    )
    if placed:
        placed.layer.check_fields()
    cells = (cell_size or FIELD_CELL_SIZE) if new_raster else None
    learning, by_row, by_cell, writing = reporter.split(
        14 * (not saved_model), 3 * bool(new_layer), 3 * bool(cells), 1
    )

    training = None
    if saved_model:
        trained = load_model(Path(saved_model).absolute())
        trained.check(clouds, Path(saved_model).name, reporter)
        support = trained.support
        if support and quantity != "auto":
            support = replace(support, totals=quantity == "total")
        check_sizes(support, trained.field, placed, cells)
    else:
        source, name = (labels, None) if labels else (vector or "", layer)
        if field:
            known = TrainingSet.of_field(source, name, field, quantity, reading, reporter)
        else:
            known = TrainingSet.of_footprints(read_layer(source, name), area, clouds, cell_size, seed)
        check_sizes(known.support, known.field, placed, cells)
        if own_labels:
            known.layer.check_fields()
        elif not are_alike(known.support, placed):
            config = replace(config, without=[*without, SIZE])
        training = train(known, clouds, config, learning, keep=own_labels)
        trained = training.trained
        placed = training.placed if own_labels else placed

    predictions = predict_rows(trained, placed, training, by_row) if placed else None
    figures = prediction_report(trained, training, predictions)
    caveat = " ".join(figures["cautions"]) or None
    if new_raster:
        prediction_raster(trained, clouds[0], cell_size, everywhere, caveat, by_cell).write(new_raster)
    writing.progress("Writing", 0)
    columns = None
    if predictions and new_layer:
        columns = write_with_columns(
            predictions.placed.layer, prefix, predictions.columns, new_layer, reporter
        )
    if save_model:
        write_model(trained, Path(save_model))
    files = write_report(report, html, figures, prediction_page(figures, training))
    writing.progress("Writing", 1)
    for line in figures["verdict"]:
        reporter.info(line)
    for line in figures["cautions"]:
        reporter.warn(line)
    is_categorical = bool(trained.classes)
    return Prediction(
        new_layer, columns, new_raster, trained.title, is_categorical, *files, as_path(save_model), caveat
    )


def _check_request(
    new_layer: Path | None,
    vector: "LayerLike | None",
    field: str | None,
    labels: "LayerLike | None",
    area: "LayerLike | None",
    saved_model: PathLike | None,
) -> None:
    if saved_model and (field or labels or area):
        raise OpenCityError(
            saved_model, "a saved model learns nothing more", "Name it or the labels, not both."
        )
    if not vector and (new_layer or not (saved_model or labels)):
        raise OpenCityError("vector", "no layer is named", "Name the layer to learn from or to predict.")
    if field and area:
        raise OpenCityError(area, "an area belongs to footprints with no field", "Leave one of them out.")
    if not (field or saved_model) and (new_layer or labels):
        remedy = "Name the field to learn. To learn from footprints, let the output be a .tif file."
        raise OpenCityError(labels or vector, "no field is named", remedy)
