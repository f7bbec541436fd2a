"""`predict`: learn from a few labels, predict the rest, and say how far to trust the result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from opencity.analysis.columns import check_prefix
from opencity.analysis.labels.reading import LabelOptions, check_unused
from opencity.analysis.layers import read_layer
from opencity.analysis.learning.clouds import Encoding, Placed
from opencity.analysis.learning.delivery import Delivery, Prediction
from opencity.analysis.learning.lesson import Lesson
from opencity.analysis.learning.predictor import Predictor, load_predictor
from opencity.analysis.learning.support import Support
from opencity.analysis.learning.targets import Targets
from opencity.analysis.options import check_choice, check_range
from opencity.cloud.reader import Cloud, open_cloud
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.phrases import Phrases

_DEFAULTS = defaults("predict")


def predict(
    cloud: PathLike,
    vector: PathLike | None = None,
    *,
    output: PathLike,
    field: str | None = None,
    layer: str | None = None,
    labels: PathLike | None = None,
    area: PathLike | None = None,
    more_clouds: Sequence[PathLike] = (),
    model: str = _DEFAULTS["model"],
    prompts: Sequence[str] = (),
    language: str | None = None,
    quantity: str = _DEFAULTS["quantity"],
    levels: Sequence[int] | None = None,
    radius: float = _DEFAULTS["radius"],
    seed: int = _DEFAULTS["seed"],
    save_model: PathLike | None = None,
    saved_model: PathLike | None = None,
    raster: PathLike | None = None,
    cell_size: float | None = None,
    prefix: str = _DEFAULTS["prefix"],
    report: PathLike | None = None,
    html: PathLike | None = None,
    reporter: Reporter | None = None,
    **reading: Unpack[LabelOptions],
) -> Prediction:
    """Learn `field` where it is filled, in `vector` or in the layer `labels`, and predict all of `vector`.

    With no `field`, `vector` holds footprints that were mapped in `area`, and `output` is a raster of their
    probability. With a `saved_model` nothing is learnt. A `raster` covers `cloud`, and not `more_clouds`.
    `quantity` is auto, total or mean: a total by polygon is not predicted for places of another size.
    `language` is that of the `prompts`, by default the system's.
    """
    reporter = reporter or TerminalReporter()
    targets = Targets.checked(output, raster, save_model, report, html)
    check_prefix(prefix)
    check_choice("quantity", quantity, _DEFAULTS["quantities"])
    phrases = Phrases.of(prompts, language)
    if cell_size is not None:
        check_range("cell size", cell_size, 1, 1000)
    _check_request(targets, vector, field, labels, area, saved_model)
    if not field:
        check_unused(reading)
    clouds = _open_alike([cloud, *more_clouds], reporter)
    own_labels = bool(field and not labels)
    placed = None
    if vector and targets.layer and not own_labels:
        placed = Placed(read_layer(vector, layer), clouds)
        placed.layer.check_fields()
    check = partial(_check_sizes, placed, targets.raster, cell_size or _DEFAULTS["cell_sizes"]["field"])
    training = None
    if saved_model:
        predictor = _load_for(clouds, Path(saved_model).absolute(), reporter)
        if support := predictor.support:
            check(
                predictor.field,
                support if quantity == "auto" else replace(support, totals=quantity == "total"),
            )
    else:
        lesson = Lesson(
            clouds, model, phrases, levels, radius, seed, reporter, own_labels and bool(targets.layer)
        )
        source, name = (labels, None) if labels else (vector or "", layer)
        training = (
            lesson.of_field(source, name, field, quantity, reading, check)
            if field
            else lesson.of_footprints(source, name, area, cell_size or _DEFAULTS["cell_sizes"]["footprints"])
        )
        predictor = training.predictor
        placed = training.placed if own_labels else placed
    cell_size = cell_size or predictor.pooling.cell_size or _DEFAULTS["cell_sizes"]["field"]
    return Delivery(targets, prefix, cell_size, reporter).deliver(predictor, training, clouds[0], placed)


def _check_sizes(
    placed: Placed | None, raster: Path | None, cell_size: float, field: str, support: Support
) -> None:
    """Refuse to carry totals to another layer's features, or to a raster's cells, of another size."""
    if placed and support.totals:
        typical = float(np.median(placed.layer.square_metres()[placed.near]))
        support.check(field, placed.layer.path, "features", typical)
    if raster:
        support.check(field, raster, "cells", cell_size**2)


def _check_request(
    targets: Targets,
    vector: PathLike | None,
    field: str | None,
    labels: PathLike | None,
    area: PathLike | None,
    saved_model: PathLike | None,
) -> None:
    if saved_model and (field or labels or area):
        raise OpenCityError(
            saved_model, "a saved model learns nothing more", "Name it or the labels, not both."
        )
    if not vector and (targets.layer or not (saved_model or labels)):
        raise OpenCityError("vector", "no layer is named", "Name the layer to learn from or to predict.")
    if field and area:
        raise OpenCityError(area, "an area belongs to footprints with no field", "Leave one of them out.")
    if not (field or saved_model) and (targets.layer or labels):
        remedy = "Name the field to learn. To learn from footprints, let the output be a .tif file."
        raise OpenCityError(labels or vector, "no field is named", remedy)


def _open_alike(paths: Sequence[PathLike], reporter: Reporter) -> list[Cloud]:
    first, *others = map(open_cloud, paths)
    for other in others:
        Encoding.of(first).check(other, first.path.name, reporter)
    return [first, *others]


def _load_for(clouds: Sequence[Cloud], path: Path, reporter: Reporter) -> Predictor:
    predictor = load_predictor(path)
    for cloud in clouds:
        predictor.encoding.check(cloud, f"the cloud that trained {path.name}", reporter)
        if absent := set(predictor.pooling.levels) - set(cloud.manifest.levels):
            remedy = "Build it as the cloud that trained the model was built, footprints included."
            raise OpenCityError(cloud.path, f"it has no level {min(absent)}, which {path.name} needs", remedy)
    return predictor
