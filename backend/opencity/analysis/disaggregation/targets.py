"""The features that receive the counts: a user's layer, or the buildings that `find` sees."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.finds import find_things
from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.reading import read_labels
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.layers import Layer, read_layer
from opencity.io.names import VectorFile
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.language import ENGLISH
from opencity.scoring.question import make_question

MOST_TARGETS = 1_000_000
_STOREY_METRES = 3
_LEAST_BUILDING_M2 = 20


@dataclass(frozen=True)
class Targets:
    """Each array has an entry for each row of the layer."""

    layer: Layer
    shapes: np.ndarray
    """These are polygons and points in the cloud's frame, or None."""
    floors: np.ndarray
    """These come from a field, and are NaN where it gives none."""
    are_found: bool = False
    """Buildings that were found end where the cloud does."""


def floors_of(metres: np.ndarray) -> np.ndarray:
    """Return the floors of buildings of these heights. They are not rounded, so floor area is as volume."""
    return np.maximum(metres / _STOREY_METRES, 1)


def read_targets(
    source: PathLike,
    floors: str | None,
    height: str | None,
    options: LabelOptions,
    cloud: StoredCloud,
    reporter: Reporter,
) -> Targets:
    """Read a layer, with its field of `floors` or of `height` in metres. There 0 and less mean no value."""
    if field := floors or height:
        layer, labels = read_labels(
            source,
            None,
            field,
            reporter,
            kind="number",
            holds="counts",
            decimal=options.get("decimal"),
            unknown=options.get("unknown", ()),
            genuine=options.get("genuine", ()),
        )
        values = np.where(labels.values > 0, labels.values, np.nan)
    else:
        layer = read_layer(source)
        values = np.full(len(layer), np.nan)
    if not 0 < len(layer) <= MOST_TARGETS:
        remedy = f"Choose a layer of 1 to {MOST_TARGETS:,} features."
        raise OpenCityError(layer.path, f"it has {len(layer):,} features", remedy)
    shapes = layer.shapes_in(cloud.frame)
    dimensions = shapely.get_dimensions(shapes)
    if set(dimensions) - {-1} == {1}:
        raise OpenCityError(
            layer.path, "lines cannot hold a count", "Choose polygons or points, or buffer them."
        )
    shapes[dimensions < 2] = shapely.point_on_surface(shapes[dimensions < 2])
    return Targets(layer, shapes, floors_of(values) if height else values)


def found_buildings(cloud: StoredCloud, reporter: Reporter) -> Targets:
    """Return what `find` gives for “building”, with its columns. Buildings that touch are one."""
    question = make_question(cloud, "building", None, None, None, ENGLISH, None)
    table = find_things(cloud, question, None, None, _LEAST_BUILDING_M2, reporter).table
    if not len(table):
        raise OpenCityError(cloud.path, "no building was found in it", "Give buildings, parcels or a grid.")
    layer = read_layer(VectorFile.of(table))
    return Targets(layer, layer.shapes_in(cloud.frame), np.full(len(layer), np.nan), are_found=True)
