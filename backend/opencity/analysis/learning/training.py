"""From a layer with labels to a validated model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.quantities import are_totals
from opencity.analysis.labels.reading import read_labels
from opencity.analysis.labels.spelling import text_of
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.design import Design
from opencity.analysis.learning.gathering import InputPooling
from opencity.analysis.learning.inputs import SIZE
from opencity.analysis.learning.learners import candidates
from opencity.analysis.learning.offer import (
    TrainingConfig,
    are_buildings,
    offer_summary,
    offered_inputs,
    phrase_directions,
    readable_inputs,
)
from opencity.analysis.learning.pairing import Encoding
from opencity.analysis.learning.trained import TrainedModel
from opencity.analysis.learning.uncertainty import AreaOfApplicability, Interval, Sizes, Support
from opencity.analysis.learning.validation import FOLDS, Samples, Validation, cv_summary, validate
from opencity.analysis.learning.views import learnt_views
from opencity.cloud.placed import PlacedLayer, reach
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.layers import Layer, read_layer
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter

MIN_LABELS = 10
MAX_LABELS = 20_000
"""Beyond this many, a uniform sample is learnt from."""
FOOTPRINT_CELL_SIZE = 2.0
_FOOTPRINT_CLASSES = "outside", "inside"
_FOOTPRINT_CELLS = 4000


@dataclass(frozen=True)
class TrainingSet:
    """What to learn."""

    layer: Layer
    field: str
    labels: Labels
    support: Support | None = None
    cell_size: float | None = None
    """It is given where the layer's rows are raster cells."""

    @staticmethod
    def of_field(
        source: PathLike,
        name: str | None,
        field: str,
        quantity: str,
        reading: LabelOptions,
        reporter: Reporter,
    ) -> "TrainingSet":
        """Read the labels in a field of the layer `name`."""
        layer, labels = read_labels(source, name, field, reporter, **reading)
        _check_labels(f"{layer.path}, field {field}", labels)
        areas = layer.square_metres()[labels.known]
        if reading.get("per_km2") or labels.classes:
            totals = False
        elif quantity == "auto":
            totals = are_totals(field, labels.values[labels.known], areas)
        else:
            totals = quantity == "total"
        title = f"{field} per km²" if reading.get("per_km2") else field
        return TrainingSet(layer, title, labels, Support.of(areas, totals))

    @staticmethod
    def of_footprints(
        footprints: Layer,
        area: PathLike | None,
        clouds: Sequence[StoredCloud],
        cell_size: float | None,
        seed: int,
    ) -> "TrainingSet":
        """Label cells as inside a footprint or outside all, as the paper's tables 1 and 5 do.

        The cells are a uniform sample of where footprints were mapped: `area`, or else their convex hull.
        """
        size = cell_size or FOOTPRINT_CELL_SIZE
        rng = np.random.default_rng(seed)
        limits = PlacedLayer(read_layer(area), clouds).layer if area else None
        tables = []
        for cloud, placed in zip(clouds, PlacedLayer(footprints, clouds).shapes, strict=True):
            shapes = _polygons(footprints, placed)
            if limits is None:
                mapped = shapely.GeometryCollection(
                    list(shapes[shapely.intersects(reach(cloud), shapes)])
                ).convex_hull
            else:
                mapped = shapely.union_all(_polygons(limits, limits.shapes_in(cloud.frame)))
            x, y = _cell_centres(mapped & reach(cloud, 0), size, _FOOTPRINT_CELLS // len(clouds), rng).T
            inside = np.zeros(len(x))
            inside[shapely.STRtree(shapely.points(x, y)).query(shapes, "intersects")[1]] = 1
            corners = np.array([x, y, x, y]) + np.array([[-0.5], [-0.5], [0.5], [0.5]]) * size
            cells = shapely.box(*cloud.frame.to_crs(corners))
            table = gpd.GeoDataFrame({"inside": inside}, geometry=cells, crs=cloud.frame.crs)
            tables.append(table.to_crs(footprints.table.crs))
        table = pd.concat(tables, ignore_index=True)
        if table["inside"].nunique() < 2:
            cause = "on the cloud, the mapped area has no cells inside the footprints or none outside them"
            raise OpenCityError(footprints.path, cause, "Give the area in which all footprints were mapped.")
        labels = Labels(table["inside"].to_numpy(), _FOOTPRINT_CLASSES)
        return TrainingSet(
            Layer(footprints.path, footprints.name, table), footprints.title, labels, cell_size=size
        )


@dataclass(frozen=True)
class Training:
    """A model, with the labels and the validation that it came from."""

    trained: TrainedModel
    validation: Validation
    placed: PlacedLayer
    rows: np.ndarray
    """These rows of `placed` were learnt from."""

    def maps(self) -> list[tuple[str, np.ndarray]]:
        """Return each cloud's name, and the labels' positions in its CRS: NaN for those on another."""
        clouds = enumerate(self.placed.clouds)
        return [(cloud.path.name, self.placed.map_positions(self.rows, number)) for number, cloud in clouds]


def train(
    known: TrainingSet,
    clouds: Sequence[StoredCloud],
    config: TrainingConfig,
    reporter: Reporter,
    keep: bool = False,
) -> Training:
    """Fit and validate a model. With `keep`, all rows are read at once, to be predicted afterwards."""
    levels = clouds[0].levels(config.levels)
    for cloud in clouds[1:]:
        cloud.levels(levels)
    placed = PlacedLayer(known.layer, clouds)
    readable = readable_inputs(clouds, config, bool(known.cell_size), reporter)
    pooling = InputPooling(levels, config.radius, "top" if known.cell_size else "all", inputs=readable)
    reading, validating = reporter.split(3, 4)
    if keep:
        placed.keep(pooling, reading, readable.width / readable.dimensions)
    rows, values = _labelled_inputs(placed, known.labels, pooling, config.seed, reading)
    labels = _present(known.labels.take(rows))
    positions = placed.positions(rows)
    subject = f"{known.layer.path}, field {known.field}"
    _check_labels(subject, labels, " on the cloud")
    if (places := len(np.unique(positions.round(), axis=0))) < FOLDS:
        raise OpenCityError(
            subject, f"its labels lie at only {places} places", f"Spread them over {FOLDS} or more."
        )
    views = learnt_views(clouds, placed.home[rows])
    of_buildings = not known.cell_size and are_buildings(values, readable, labels)
    offered = offered_inputs(values, readable, config)
    directions = phrase_directions(clouds[0], levels, config, readable, labels, reporter)
    design = Design(readable.narrowed(values, offered), offered, directions)
    del values
    samples = Samples.clustered(design.embeddings, labels, positions, config.seed)
    validation = validate(
        samples, candidates(config.model, design, bool(labels.classes)), config.seed, validating
    )
    chosen = offered.only(validation.learner.inputs)
    placed.narrow(partial(readable.narrowed, fewer=chosen))
    trained = TrainedModel(
        model=samples.fit(validation.learner),
        field=known.field,
        classes=labels.classes,
        encoding=Encoding.of(clouds[0]),
        views=views,
        pooling=replace(pooling, inputs=chosen),
        cell_size=known.cell_size,
        interval=None if labels.classes else Interval.fit(validation.held_out()[:, 0], labels.values),
        applicability=AreaOfApplicability.fit(samples.embeddings, samples.folds),
        cv_summary=cv_summary(validation) | offer_summary(design, config),
        support=known.support,
        sizes=Sizes.of(offered.part(design.rows, "sizes")) if SIZE in chosen else None,
        of_buildings=of_buildings,
    )
    return Training(trained, validation, placed, rows)


def _labelled_inputs(
    placed: PlacedLayer, labels: Labels, pooling: InputPooling, seed: int, reporter: Reporter
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(labels.known & placed.near)
    if len(rows) > MAX_LABELS:
        reporter.info(f"Learning from {MAX_LABELS:,} of the {len(rows):,} labels, drawn at random.")
        rows = np.sort(np.random.default_rng(seed).choice(rows, MAX_LABELS, replace=False))
    values = np.zeros((len(rows), pooling.inputs.width), np.float32)
    for found in placed.pool(pooling, rows, reporter):
        values[np.searchsorted(rows, found.rows)] = found.embeddings
    seen = placed.points[rows] > 0
    if lost := int((labels.known & ~placed.near).sum() + (~seen).sum()):
        reporter.info(f"{lost:,} labels lie off the cloud and are left out.")
    return rows[seen], values[seen]


def _present(labels: Labels) -> Labels:
    """Leave out the classes that no row has."""
    if not labels.classes:
        return labels
    present, values = np.unique(labels.values.astype(int), return_inverse=True)
    return Labels(values.astype(float), tuple(labels.classes[place] for place in present))


def _check_labels(subject: str, labels: Labels, where: str = "") -> None:
    """Refuse too few labels, or labels that are all alike."""
    values = labels.values[labels.known]
    if len(values) < MIN_LABELS:
        remedy = f"At least {MIN_LABELS} are needed, and 50 or more are advisable."
        raise OpenCityError(subject, f"it has only {len(values)} labels{where}", remedy)
    if np.ptp(values) == 0:
        only = labels.classes[int(values[0])] if labels.classes else text_of(values[0])
        raise OpenCityError(subject, f"every label{where} is {only!r}", "Add labels with other values.")


def _polygons(layer: Layer, shapes: np.ndarray) -> np.ndarray:
    areas = shapely.get_dimensions(shapes) == 2
    if not areas.any():
        raise OpenCityError(layer.path, "it holds no polygon", "Choose polygons, or name the field to learn.")
    return shapes[areas]


def _cell_centres(
    area: shapely.Geometry, cell_size: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    if area.area == 0:
        return np.empty((0, 2))
    drawn = gpd.GeoSeries([area]).sample_points(count, rng=rng).get_coordinates().to_numpy()
    centres = (np.unique(drawn // cell_size, axis=0) + 0.5) * cell_size
    return centres[shapely.contains_xy(area, centres)]
