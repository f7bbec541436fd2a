"""What a raster is held against: footprints, a field, or the density of events."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from opencity.analysis import pairs
from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.reading import check_unused, read_labels
from opencity.analysis.labels.spelling import folded
from opencity.analysis.labels.values import Labels
from opencity.analysis.pairs import event_density
from opencity.analysis.zonal import zonal_statistics
from opencity.errors import OpenCityError
from opencity.io.layers import Layer, read_layer, single_parts
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.reporting import Reporter

MIN_PAIRS = 3
_YES = ("1", "true", "yes", "y", "t")


@dataclass(frozen=True)
class Comparison:
    """A raster's scores beside the truth."""

    pairs: pairs.Pairs
    name: str
    """This is the truth, in words."""
    by: str
    binary: bool


@dataclass(frozen=True)
class Truth:
    """The user's description of the truth. `evaluate` explains each part."""

    vector: PathLike
    layer: str | None
    field: str | None
    labels: LabelOptions
    by: str | None
    area: PathLike | None
    positive: str | None = None
    sigma: float | None = None
    """It is given where the layer's points are events."""

    def compare(self, band: Raster, reporter: Reporter) -> Comparison:
        """Pair `band` with the truth."""
        by = self.by or ("feature" if self.field and self.sigma is None else "cell")
        if band.classes:
            raise OpenCityError(band.name, "its values number classes", "Choose a raster of scores.")
        layer, labels = self._read(reporter)
        shapes = layer.shapes_on(band)
        zones = _polygons(band, read_layer(self.area), "Choose a polygon layer.") if self.area else None
        scores = band if zones is None else pairs.within(band, zones)
        tiles = reporter.track(band.windows(), "Comparing")
        if self.sigma is not None:
            name = f"{layer.title}: events per km²"
            binary = False
            density = self._density(scores, layer, shapes, labels)
            if by == "cell":
                found = pairs.by_cell(scores, density, tiles)
            elif zones is None:
                raise OpenCityError("--by", "events by feature need districts", "Give them as the area.")
            else:
                found = pairs.by_feature(
                    scores, zones, zonal_statistics(density, zones, band.windows()).mean, tiles
                )
        elif labels is None:
            name = f"inside {layer.title}"
            binary = True
            found = pairs.by_cell(scores, self._footprints(band, layer, by), tiles)
            self._check_reach(band, shapes, found, reporter)
        else:
            name, values, binary = self._values(layer, labels)
            if by == "cell":
                found = pairs.by_cell(scores, pairs.rasterize_values(band, shapes, values, np.nan), tiles)
            else:
                found = pairs.by_feature(scores, shapes, values, tiles)
        _check_pairs(layer, band, found, by)
        return Comparison(found, name, by, binary)

    def _read(self, reporter: Reporter) -> tuple[Layer, Labels | None]:
        if self.field:
            numeric: LabelOptions = {} if self.sigma is None else {"kind": "number"}
            named: LabelOptions = {"kind": "category"} if self.positive else {}
            return read_labels(
                self.vector, self.layer, self.field, reporter, **(self.labels | numeric | named)
            )
        check_unused(self.labels)
        if self.positive:
            raise OpenCityError(
                "--positive", "this is a value of a field, and none is named", "Name the field."
            )
        return read_layer(self.vector, self.layer), None

    def _density(self, band: Raster, layer: Layer, shapes: np.ndarray, labels: Labels | None) -> Raster:
        sigma = self.sigma or 0
        points, rows = single_parts(shapes)
        if shapely.get_dimensions(points).any():
            raise OpenCityError(layer.path, "events must be points", "Choose a point layer.")
        counts = np.ones(len(layer)) if labels is None else np.nan_to_num(labels.values)
        return event_density(band, shapely.get_coordinates(points), counts[rows], sigma)

    def _footprints(self, band: Raster, layer: Layer, by: str) -> Raster:
        if by == "feature":
            raise OpenCityError("--by", "footprints with no field are compared by cell", "Name a field.")
        shapes = _polygons(
            band, layer, "Name the field that holds the truth, or say that the points are events."
        )
        return pairs.rasterize_values(band, shapes, np.ones(len(shapes)), 0)

    def _check_reach(self, band: Raster, shapes: np.ndarray, found: pairs.Pairs, reporter: Reporter) -> None:
        """Footprints of one district would make every other district's buildings count as false alarms."""
        west, south, east, north = shapely.total_bounds(shapes)
        reach = shapely.MultiPoint(
            band.grid.to_crs(np.array([[west, east] * 2, np.repeat([south, north], 2)]).T)
        )
        inside = shapely.contains_xy(reach.convex_hull, found.xy[:: len(found.xy) // 10_000 + 1])
        if not self.area and len(inside) and inside.mean() < 0.5:
            reporter.warn(
                f"The footprints span {inside.mean():.0%} of the raster, and all the rest counts as outside "
                "them. If they were mapped for a part only, give that part as the area."
            )

    def _values(self, layer: Layer, labels: Labels) -> tuple[str, np.ndarray, bool]:
        if not labels.classes:
            return (
                f"{self.field} per km²" if self.labels.get("per_km2") else str(self.field),
                labels.values,
                False,
            )
        place = self._positive_class(layer, labels.classes)
        name = f"{self.field} is {labels.classes[place]}"
        return name, np.where(labels.known, labels.values == place, np.nan), True

    def _positive_class(self, layer: Layer, classes: tuple[str, ...]) -> int:
        names = [folded(name) for name in classes]
        if self.positive and folded(self.positive) in names:
            return names.index(folded(self.positive))
        if not self.positive and len(names) <= 2:
            if all(name.lstrip("-").replace(".", "", 1).isdigit() for name in names):
                return int(np.argmax([float(name) for name in names]))
            if yes := [name for name in names if name in _YES]:
                return names.index(yes[0])
        cause = f"no row has {self.positive!r}" if self.positive else "it holds categories"
        remedy = f"Name the positive value, which high scores should mean: one of {', '.join(classes)}."
        raise OpenCityError(f"{layer.path}, field {self.field}", cause, remedy)


def _polygons(band: Raster, layer: Layer, remedy: str) -> np.ndarray:
    shapes = layer.shapes_on(band)
    areas = shapely.get_dimensions(shapes) == 2
    if not areas.any():
        raise OpenCityError(layer.path, "it holds no polygon", remedy)
    return shapes[areas]


def _check_pairs(layer: Layer, band: Raster, found: pairs.Pairs, by: str) -> None:
    if len(found.truth) < MIN_PAIRS:
        cause = (
            f"only {len(found.truth)} {by}s have both a known value and a valid cell of "
            f"{Path(band.name).name}"
        )
        raise OpenCityError(layer.path, cause, f"At least {MIN_PAIRS} are needed.")
    if np.ptp(found.truth) == 0:
        cause = f"the truth is the same in every {by} that {Path(band.name).name} covers"
        raise OpenCityError(layer.path, cause, "Choose a truth that varies there.")
