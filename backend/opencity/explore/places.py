"""The places that a user points at: positions on the map, or the features of a layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.learning.pooling import Pooling
from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import Cloud
from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.grid import Grid
from opencity.space import Frame

Positions = Sequence[Sequence[float]] | Sequence[float] | None
"""One (x, y), or several."""


@dataclass(frozen=True)
class Places:
    """One position, or one layer."""

    subject: str
    """What a message calls them."""
    title: str
    shapes: np.ndarray
    """In the cloud's frame; None for a feature with no geometry."""
    names: Sequence[str]


def find_places(
    cloud: Cloud, at: Positions, at_crs: str | None, vector: PathLike | None, label: str | None = None
) -> list[Places]:
    """`at` is in `at_crs`, by default that of the results. The field `label` names `vector`'s features."""
    if label and vector is None:
        raise OpenCityError("--label", "no features were given", "Choose the layer that has this field.")
    places = [_position(xy, at_crs, cloud.frame) for xy in _pairs(at)]
    return places if vector is None else [*places, _features(vector, label, cloud.frame)]


def all_shapes(asked: Sequence[Places]) -> np.ndarray:
    return np.concatenate([np.empty(0, object), *(places.shapes for places in asked)])


def check_seen(
    asked: Sequence[Places], seen: np.ndarray, cloud: Cloud, grid: Grid, reporter: Reporter
) -> None:
    """Refuse a position or a whole layer that the cloud has not `seen`, and warn of single features."""
    for places, own in zip(asked, np.split(seen, np.cumsum([len(it.shapes) for it in asked])), strict=False):
        if not own.any():
            spans = "{:.0f}, {:.0f} to {:.0f}, {:.0f}".format(*cloud.bounds.in_crs(cloud.frame))
            raise OpenCityError(
                places.subject,
                f"{cloud.path.name} has no points there on the surfaces '{grid.surfaces}' at these levels",
                f"Choose a place that it covers, and check the CRS. In its own it spans {spans}.",
            )
        if not own.all():
            counts = f"{(~own).sum():,} of {len(own):,}"
            reporter.warn(
                f"{places.title}: the cloud has no points for {counts} features. They are left out."
            )


def pooling_for(grid: Grid, levels: Sequence[int], radius: float) -> Pooling:
    """A place has the points that a raster would show there, or within `radius` of a point or line."""
    return _OnSurfaces(levels, radius, grid.cell if grid.surfaces == "top" else None, grid=grid)


def no_values(cloud: Cloud, grid: Grid) -> OpenCityError:
    cause = f"no point on the surfaces '{grid.surfaces}' has a value"
    return OpenCityError(cloud.path, cause, "Choose other surfaces or levels.")


@dataclass(frozen=True, kw_only=True)
class _OnSurfaces(Pooling):
    grid: Grid

    def usable(self, chunk: Chunk) -> np.ndarray:
        return chunk.featured(self.levels) & self.grid.counts(chunk)


def _pairs(at: Positions) -> list[tuple[float, float]]:
    try:
        pairs = np.array([] if at is None else at, float, ndmin=2)
        return [(x, y) for x, y in pairs.tolist()] if pairs.size else []
    except (ValueError, TypeError) as error:
        raise OpenCityError("--at", "a position is not two numbers", "Give east and north.") from error


def _position(xy: tuple[float, float], crs: str | None, frame: Frame) -> Places:
    subject = "The position {:.10g}, {:.10g}".format(*xy)
    xy = xy if crs is None else _converted(xy, crs, frame)
    name = "{:.0f}, {:.0f}".format(*xy)
    shape = shapely.Point(np.multiply(xy, frame.metres_per_unit)) if np.isfinite(xy).all() else None
    return Places(subject, name, np.array([shape]), [name])


def _converted(xy: tuple[float, float], crs: str, frame: Frame) -> tuple[float, float]:
    import pyproj

    from opencity.sources.place.datum import check_datum_shift

    try:
        check_datum_shift("--at", crs, frame.crs, xy, "--at-crs")
        return pyproj.Transformer.from_crs(crs, frame.crs, always_xy=True).transform(*xy)
    except pyproj.exceptions.ProjError as error:
        cause = f"{crs[:60]!r} is unknown, or cannot be converted to the cloud's CRS"
        raise OpenCityError("--at-crs", cause, "Give a code such as EPSG:4326.") from error


def _features(vector: PathLike, label: str | None, frame: Frame) -> Places:
    from opencity.analysis.layers import read_layer  # geopandas takes as long to import as the search takes.

    layer = read_layer(vector, fields=[label] if label else [])
    if not len(layer):
        raise OpenCityError(layer.path, "it holds no feature", "Choose a layer or a selection with features.")
    given = layer.table[label].convert_dtypes().astype("string").fillna("") if label else [""] * len(layer)
    names = [name.strip() or f"Row {row}" for row, name in enumerate(given, 1)]
    return Places(str(layer.path), layer.title, layer.shapes_in(frame), names)
