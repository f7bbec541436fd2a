"""One or several clouds whose features can be compared, and a layer's features on them."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
import shapely

from opencity.analysis.layers import MANY_VERTICES, Layer
from opencity.analysis.learning.pooling import Pooled, Pooling
from opencity.cloud.reader import Cloud
from opencity.errors import OpenCityError
from opencity.reporting import Reporter

_EARTH_CENTRED = "EPSG:4978"
MAX_KEPT = 100_000
"""The most rows whose features stay in memory: 300 MB at 768 dimensions."""


@dataclass(frozen=True)
class Encoding:
    """How a cloud's features came about. Those of another encoder or method lie in another space."""

    model_id: str
    model_name: str
    method: str
    settings: dict[str, Any]

    @staticmethod
    def of(cloud: Cloud) -> "Encoding":
        manifest = cloud.manifest
        return Encoding(manifest.model.id, manifest.model.name, manifest.method, manifest.settings)

    def check(self, cloud: Cloud, other: str, reporter: Reporter) -> None:
        """Refuse a `cloud` that does not share this encoding, which is that of `other`."""
        own = Encoding.of(cloud)
        if (own.model_id, own.method) != (self.model_id, self.method):
            cause = f"it was built with {own.in_words()}, and {other} with {self.in_words()}"
            raise OpenCityError(cloud.path, cause, "Build both with the same encoder and method.")
        if names := [name for name, value in self.settings.items() if own.settings.get(name) != value]:
            reporter.warn(
                f"{cloud.path.name} and {other} differ in these build settings: {', '.join(names)}."
            )

    def in_words(self) -> str:
        return f"the encoder {self.model_name} ({self.model_id[:6]}) and the method {self.method}"


class Placed:
    """A layer's rows on the clouds. A row on several belongs to the one with the most points for it."""

    def __init__(self, layer: Layer, clouds: Sequence[Cloud]) -> None:
        self.layer, self.clouds = layer, clouds
        self.shapes = [layer.shapes_in(cloud.frame, MANY_VERTICES) for cloud in clouds]
        self.near = np.any(
            [shapely.intersects(*pair) for pair in zip(self.shapes, map(reach, clouds), strict=True)], axis=0
        )
        """Whether each row may have points."""
        if not self.near.any():
            raise self.apart()
        self.points, self.home = np.zeros(len(layer), int), np.full(len(layer), -1)
        self._kept: list[Pooled] | None = None

    def apart(self) -> OpenCityError:
        first = self.clouds[0]
        return self.layer.apart_from(first.path, first.frame.crs, first.bounds.in_crs(first.frame))

    def keep(self, pooling: Pooling, reporter: Reporter, start: float, end: float) -> None:
        """Read all rows now, if they fit in memory, so that learning and predicting share one pass."""
        if len(rows := np.flatnonzero(self.near)) <= MAX_KEPT:
            self._kept = list(self.pool(pooling, rows, reporter, "Reading the places", start, end))

    def pool(
        self, pooling: Pooling, rows: np.ndarray, reporter: Reporter, stage: str, start: float, end: float
    ) -> Iterator[Pooled]:
        """The features of `rows`; a later answer for a row replaces an earlier. Sets `points` and `home`."""
        if self._kept is not None:
            for found in self._kept:
                if (asked := np.isin(found.rows, rows)).any():
                    yield Pooled(*(part[asked] for part in found))
            return
        marks = np.linspace(start, end, len(self.clouds) + 1).tolist()
        self.points[rows], self.home[rows] = 0, -1
        for number, cloud in enumerate(self.clouds):
            chunks = reporter.track(cloud.chunks(), stage, *marks[number : number + 2])
            boxes = [entry.box for entry in cloud.manifest.chunks]
            for found in pooling.pool(self.shapes[number][rows], chunks, boxes):
                better = found.points > self.points[rows[found.rows]]
                kept = Pooled(rows[found.rows[better]], found.features[better], found.points[better])
                self.points[kept.rows], self.home[kept.rows] = kept.points, number
                if len(kept.rows):
                    yield kept

    def centres(self) -> "Placed":
        """The same rows, each as a point that lies on it."""
        points = copy(self)
        points.shapes = [shapely.point_on_surface(shapes) for shapes in self.shapes]
        points.points = self.points.copy()
        points.home = self.home.copy()
        points._kept = None
        return points

    def map_positions(self, rows: np.ndarray, number: int) -> np.ndarray:
        """(rows, 2) centres in the CRS of cloud `number`, NaN for rows that belong to another."""
        xy, here = np.full((len(rows), 2), np.nan), self.home[rows] == number
        xy[here] = shapely.get_coordinates(shapely.centroid(self.shapes[number][rows[here]]))
        return xy / self.clouds[number].frame.metres_per_unit

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 3) Earth-centred metres, for rows that have points."""
        positions = np.zeros((len(rows), 3))
        for number, cloud in enumerate(self.clouds):
            here = self.home[rows] == number
            x, y = self.map_positions(rows[here], number).T
            to_earth = pyproj.Transformer.from_crs(cloud.frame.crs, _EARTH_CENTRED, always_xy=True)
            positions[here] = np.column_stack(to_earth.transform(x, y, np.zeros_like(x)))
        return positions


def reach(cloud: Cloud, margin: float = 100) -> shapely.Geometry:
    """The boxes of a cloud's chunks as one shape, wider by `margin` metres."""
    boxes = (entry.box.grown(margin) for entry in cloud.manifest.chunks)
    area = shapely.union_all([shapely.box(box.west, box.south, box.east, box.north) for box in boxes])
    shapely.prepare(area)
    return area
