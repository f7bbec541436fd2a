"""A model's predictions: columns for the rows of a layer, or a raster for the cells of a cloud."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.analysis.learning.descriptors import BUILDING
from opencity.analysis.learning.inputs import COVER_SHARES
from opencity.analysis.learning.trained import TrainedModel
from opencity.analysis.learning.training import Training
from opencity.analysis.learning.uncertainty import Support
from opencity.analysis.learning.validation import gaps
from opencity.analysis.report.verdict import cautions, verdict
from opencity.cloud.chunk import Chunk
from opencity.cloud.placed import PlacedLayer
from opencity.cloud.reader import StoredCloud
from opencity.io.html import readable
from opencity.io.qml import class_style, ramp_style
from opencity.io.raster import CLASSES_TAG, UNITS_TAG, Raster
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans
from opencity.scoring.rasters import best_class

FIELD_CELL_SIZE = 4.0
_BUILT_CELL = 0.5
"""A cell is on a building if it has this share of one."""


@dataclass(frozen=True)
class Predictions:
    """The predictions for each row of a layer."""

    placed: PlacedLayer
    columns: Mapping[str, np.ndarray]
    """The keys are the ends of the columns' names. Rows with no points are masked."""
    covered: np.ndarray
    trained_on: np.ndarray
    unfamiliar: np.ndarray
    ignores_size: bool
    """It says whether the model learnt from sizes, and these rows are too unlike the labelled ones."""


def predict_rows(
    trained: TrainedModel, placed: PlacedLayer, training: Training | None, reporter: Reporter
) -> Predictions:
    """Predict every row. `training` is None for a saved model."""
    names = ("", "_probability") if trained.classes else ("", "_low", "_high")
    values = np.zeros((len(placed.layer), len(names)))
    unfamiliar = np.zeros(len(placed.layer), bool)
    is_own = training is not None and training.placed is placed
    ignores_size = bool(trained.sizes) and not is_own and not are_alike(trained.support, placed)
    for found in placed.pool(trained.pooling, np.flatnonzero(placed.near), reporter):
        values[found.rows] = trained.predict(_with_known_sizes(trained, found.embeddings, not ignores_size))
        embeddings = trained.inputs.part(found.embeddings, "embedding")
        unfamiliar[found.rows] = trained.applicability.excludes(embeddings)
    covered = placed.points > 0
    if not covered.any():
        raise placed.apart()
    trained_on = _trained_on(placed, training) & covered
    if is_own:
        unfamiliar &= ~trained_on
    if trained.support and trained.support.is_points:
        # A whole building, walls and all, is unlike any spot on a roof, so compare a spot with the spots.
        rows = np.flatnonzero(unfamiliar & (shapely.get_dimensions(placed.shapes[0]) == 2))
        image_alone = replace(trained.pooling, inputs=trained.inputs.only(()))
        for found in placed.centres().pool(image_alone, rows, Reporter()):
            unfamiliar[found.rows] = trained.applicability.excludes(found.embeddings)
    columns = dict(zip(names, values.T, strict=True))
    columns |= {"_training": trained_on, "_unfamiliar": unfamiliar, "_points": placed.points}
    if trained.classes:
        columns[""] = _typed(trained.classes)[columns[""].astype(int)]
    masked = {name: np.ma.array(column, mask=~covered) for name, column in columns.items()}
    return Predictions(placed, masked, covered, trained_on, unfamiliar, ignores_size)


def prediction_raster(
    trained: TrainedModel,
    cloud: StoredCloud,
    cell_size: float | None,
    everywhere: bool,
    caveat: str | None,
    reporter: Reporter,
) -> Raster:
    """Return the bands predicted, low and high; or class and probability; or, for footprints, probability.

    A model of buildings gives a value only to cells on one, unless it is wanted `everywhere`. A large cell
    then has the mean of the small ones in it that are.
    """

    def estimate(rows: np.ndarray) -> np.ndarray:
        own = pooling.inputs.narrowed(rows, trained.inputs)
        estimates = trained.model(_with_known_sizes(trained, own, is_alike=False))
        if on_buildings:
            estimates[pooling.inputs.part(rows, "covers")[:, BUILDING] < _BUILT_CELL] = np.nan
        return estimates

    def by_point(chunk: Chunk) -> np.ndarray:
        width = min(size, FIELD_CELL_SIZE) if on_buildings else size
        return pooling.by_cells(cloud, chunk, width, estimate, count)

    def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
        values = means.read(window)[0]
        if trained.cell_size:
            cells = [values[1].clip(0, 1)]
        elif trained.interval is None:
            cells = [best_class(values), values.max(axis=0)]
        else:
            cells = [values[0], *trained.interval.ends(values[0])]
        return [cells[band] for band in bands]

    def style() -> str:
        if trained.cell_size:
            return ramp_style(0, 1, ("unlikely", "likely"))
        if trained.classes:
            return class_style(trained.classes)
        return ramp_style(means.lowest, means.highest, [readable(means.lowest), readable(means.highest)])

    on_buildings = trained.of_buildings and not everywhere
    pooling = trained.pooling
    if on_buildings:
        pooling = replace(pooling, inputs=trained.inputs.with_also(COVER_SHARES))
        reporter.info(
            "The labels were buildings, so only cells on a building get a value (see --everywhere)."
        )
    count = len(trained.classes) or 1
    size = cell_size or trained.cell_size or FIELD_CELL_SIZE
    means = CellMeans(cloud, by_point, count, size, trained.pooling.surfaces)
    tags = {"TITLE": trained.title} | ({"CAVEAT": caveat} if caveat else {})
    if trained.cell_size:
        names = ["probability"]
    elif trained.classes:
        names = ["class", "probability"]
        tags[CLASSES_TAG] = json.dumps(trained.classes, ensure_ascii=False)
    else:
        names = ["predicted", "low", "high"]
        tags[UNITS_TAG] = trained.field
    return means.raster(names, read, tags, style, reporter)


def check_sizes(
    support: Support | None, field: str, placed: PlacedLayer | None, cell_size: float | None
) -> None:
    """Refuse to carry totals to another layer's features, or to a raster's cells, of another size."""
    if support and support.totals and placed:
        support.check(field, placed.layer.path, "features", _typical_area(placed))
    if support and cell_size:
        support.check(field, "--raster", "cells", cell_size**2)


def are_alike(support: Support | None, placed: PlacedLayer | None) -> bool:
    """Return whether the features of `placed` are about as large as the labelled ones."""
    return bool(support and placed and support.is_like(_typical_area(placed)))


def prediction_report(
    trained: TrainedModel, training: Training | None, predictions: Predictions | None = None
) -> dict[str, Any]:
    """Return the figures of the validation and of the predictions, with the verdict on them in words."""
    report = {"field": trained.field, **trained.cv_summary, "saved_model": training is None}
    report["rows"] = len(predictions.covered) if predictions else 0
    report["covered"] = int(predictions.covered.sum()) if predictions else 0
    report["unfamiliar"] = int(predictions.unfamiliar.sum()) if predictions else 0
    report["ignores_size"] = bool(predictions and predictions.ignores_size)
    report.setdefault("inputs", list(trained.inputs.names))
    if predictions and training:
        new = np.flatnonzero(predictions.covered & ~predictions.trained_on)
        report["gaps"] = gaps(training.validation, predictions.placed.positions(new))
    return report | {"verdict": verdict(report), "cautions": cautions(report)}


def _typical_area(placed: PlacedLayer) -> float:
    return float(np.median(placed.layer.square_metres()[placed.near]))


def _with_known_sizes(trained: TrainedModel, rows: np.ndarray, is_alike: bool) -> np.ndarray:
    if not trained.sizes:
        return rows
    rows = rows.copy()
    sizes = trained.inputs.part(rows, "sizes")
    sizes[:] = trained.sizes.known(sizes, is_alike)
    return rows


def _trained_on(placed: PlacedLayer, training: Training | None) -> np.ndarray:
    """Where another layer held the labels, flag the rows that one of them lies in."""
    flags = np.zeros(len(placed.layer), bool)
    if training and training.placed is placed:
        flags[training.rows] = True
    elif training and list(placed.clouds) == list(training.placed.clouds):
        for shapes, labelled in zip(placed.shapes, training.placed.shapes, strict=True):
            inner = shapely.point_on_surface(labelled[training.rows])
            flags[shapely.STRtree(inner).query(shapes, "dwithin", 0.01)[0]] = True
    return flags


def _typed(classes: Sequence[str]) -> np.ndarray:
    """Categories that are whole numbers, or true and false, go out as such."""
    if tuple(classes) == ("false", "true"):
        return np.array([False, True])
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.ASCII) for name in classes):
        return np.array([int(name) for name in classes])
    return np.array(classes, object)
