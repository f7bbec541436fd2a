"""The places that a user points at: positions on the map, or the features of a layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.geometry import Frame, convert
from opencity.io.names import CrsLike
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter

MOST_EXAMPLES = 50_000


@dataclass(frozen=True)
class Places:
    """One position, or one layer."""

    subject: str
    """It says what a message calls them."""
    title: str
    shapes: np.ndarray
    """It is in the cloud's frame; None for a feature with no geometry."""
    names: Sequence[str]


def find_places(
    cloud: StoredCloud,
    at: Any,
    at_crs: "CrsLike | None",
    vector: PathLike | None,
    label: str | None = None,
    may_be_empty: bool = False,
) -> list[Places]:
    """`at` is a list of positions in `at_crs`, by default that of the results.

    The field `label` names `vector`'s features.
    """
    if label and vector is None:
        raise OpenCityError("--label", "no features were given", "Choose the layer that has this field.")
    places = [_position(xy, at_crs, cloud.frame) for xy in at or ()]
    if vector is None:
        return places
    features = _features(vector, label, cloud.frame)
    if not (len(features.shapes) or may_be_empty):
        raise OpenCityError(
            features.subject, "it holds no feature", "Choose a layer or a selection with features."
        )
    return [*places, features] if len(features.shapes) else places


def all_shapes(asked: Sequence[Places]) -> np.ndarray:
    return np.concatenate([np.empty(0, object), *(places.shapes for places in asked)])


def checked_shapes(examples: Sequence[Places]) -> np.ndarray:
    """Return the shapes of all examples, unless they are too many."""
    shapes = all_shapes(examples)
    if len(shapes) > MOST_EXAMPLES:
        remedy = f"Choose at most {MOST_EXAMPLES:,}, or give them to predict as labels."
        raise OpenCityError(examples[-1].subject, f"there are {len(shapes):,} examples", remedy)
    return shapes


def check_seen(
    asked: Sequence[Places], seen: np.ndarray, cloud: StoredCloud, surfaces: str, reporter: Reporter
) -> None:
    """Refuse a position or a whole layer that the cloud has not `seen`, and warn of single features."""
    for places, own in zip(asked, np.split(seen, np.cumsum([len(it.shapes) for it in asked])), strict=False):
        if not own.any():
            spans = "{:.0f}, {:.0f} to {:.0f}, {:.0f}".format(*cloud.box.in_crs(cloud.frame))
            raise OpenCityError(
                places.subject,
                f"{cloud.path.name} has no points there on the surfaces '{surfaces}' at these levels",
                f"Choose a place that it covers, and check the CRS. In its own it spans {spans}.",
            )
        if not own.all():
            counts = f"{(~own).sum():,} of {len(own):,}"
            reporter.warn(
                f"{places.title}: the cloud has no points for {counts} features. They are left out."
            )


def _position(xy: tuple[float, float], crs: "CrsLike | None", frame: Frame) -> Places:
    subject = "The position {:.10g}, {:.10g}".format(*xy)
    xy = xy if crs is None else _converted(xy, crs, frame)
    name = "{:.0f}, {:.0f}".format(*xy)
    shape = shapely.Point(frame.from_crs(np.array(xy))) if np.isfinite(xy).all() else None
    return Places(subject, name, np.array([shape]), [name])


def _converted(xy: tuple[float, float], crs: "CrsLike", frame: Frame) -> tuple[float, float]:
    import pyproj

    from opencity.io.datum import check_datum_shift

    try:
        check_datum_shift("--at", crs, frame.crs, xy, "--at-crs")
        return tuple(convert(np.array([xy]), crs, frame.crs)[0])
    except pyproj.exceptions.ProjError as error:
        cause = f"{str(crs)[:60]!r} is unknown, or cannot be converted to the cloud's CRS"
        raise OpenCityError("--at-crs", cause, "Give a code such as EPSG:4326.") from error


def _features(vector: PathLike, label: str | None, frame: Frame) -> Places:
    from opencity.io.layers import read_layer

    layer = read_layer(vector, fields=[label] if label else [])
    given = layer.table[label].convert_dtypes().astype("string").fillna("") if label else [""] * len(layer)
    names = [name.strip() or f"Row {row}" for row, name in enumerate(given, 1)]
    return Places(str(layer.path), layer.title, layer.shapes_in(frame), names)
