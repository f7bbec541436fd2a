"""A layer's features on one or several clouds."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy

import numpy as np
import pyproj
import shapely

from opencity.cloud.pooling import Pooled, Pooling
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.layers import MANY_VERTICES, Layer
from opencity.reporting import Reporter

_EARTH_CENTRED = "EPSG:4978"
MAX_KEPT = 100_000
"""These are the most rows whose embeddings stay in memory: 300 MB at 768 dimensions."""


class PlacedLayer:
    """A layer's rows on the clouds. A row on several belongs to the one with the most points for it."""

    def __init__(self, layer: Layer, clouds: Sequence[StoredCloud]) -> None:
        self.layer = layer
        self.clouds = clouds
        self.shapes = [layer.shapes_in(cloud.frame, MANY_VERTICES) for cloud in clouds]
        self.near = np.any(
            [shapely.intersects(*pair) for pair in zip(self.shapes, map(reach, clouds), strict=True)], axis=0
        )
        """It says whether each row may have points."""
        if not self.near.any():
            raise self.apart()
        self.points = np.zeros(len(layer), int)
        self.home = np.full(len(layer), -1)
        self._kept: list[Pooled] | None = None

    def apart(self) -> OpenCityError:
        first = self.clouds[0]
        return self.layer.apart_from(first.path, first.frame.crs, first.box.in_crs(first.frame))

    def keep(self, pooling: Pooling, reporter: Reporter, length: float = 1) -> None:
        """Read all rows now, if they fit in memory, so that learning and predicting share one pass.

        Each is as long as `length` embeddings.
        """
        if len(rows := np.flatnonzero(self.near)) * length <= MAX_KEPT:
            self._kept = list(self.pool(pooling, rows, reporter))

    def narrow(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        """Keep only the columns that `function` gives of the rows that are kept."""
        if self._kept is not None:
            self._kept = [found._replace(embeddings=function(found.embeddings)) for found in self._kept]

    def pool(self, pooling: Pooling, rows: np.ndarray, reporter: Reporter) -> Iterator[Pooled]:
        """Yield the embeddings of `rows`; a later answer for a row replaces an earlier.

        Sets `points` and `home`.
        """
        if self._kept is not None:
            for found in self._kept:
                if (asked := np.isin(found.rows, rows)).any():
                    yield Pooled(*(part[asked] for part in found))
            return
        self.points[rows] = 0
        self.home[rows] = -1
        stages = reporter.split(*(len(cloud.manifest.chunks) for cloud in self.clouds))
        for number, (cloud, stage) in enumerate(zip(self.clouds, stages, strict=True)):
            for found in pooling.pool(cloud, self.shapes[number][rows], stage):
                better = found.points > self.points[rows[found.rows]]
                kept = Pooled(rows[found.rows[better]], found.embeddings[better], found.points[better])
                self.points[kept.rows] = kept.points
                self.home[kept.rows] = number
                if len(kept.rows):
                    yield kept

    def centres(self) -> "PlacedLayer":
        """Return the same rows, each as a point that lies on it."""
        points = copy(self)
        points.shapes = [shapely.point_on_surface(shapes) for shapes in self.shapes]
        points.points = self.points.copy()
        points.home = self.home.copy()
        points._kept = None
        return points

    def map_positions(self, rows: np.ndarray, number: int) -> np.ndarray:
        """Return (rows, 2) centres in the CRS of cloud `number`, NaN for rows that belong to another."""
        xy = np.full((len(rows), 2), np.nan)
        here = self.home[rows] == number
        xy[here] = shapely.get_coordinates(shapely.centroid(self.shapes[number][rows[here]]))
        return self.clouds[number].frame.to_crs(xy)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Return (rows, 3) Earth-centred metres, for rows that have points."""
        positions = np.zeros((len(rows), 3))
        for number, cloud in enumerate(self.clouds):
            here = self.home[rows] == number
            x, y = self.map_positions(rows[here], number).T
            to_earth = pyproj.Transformer.from_crs(cloud.frame.crs, _EARTH_CENTRED, always_xy=True)
            positions[here] = np.column_stack(to_earth.transform(x, y, np.zeros_like(x)))
        return positions


def reach(cloud: StoredCloud, margin: float = 100) -> shapely.Geometry:
    """Return the boxes of a cloud's chunks as one shape, wider by `margin` metres."""
    boxes = (entry.box.grown(margin) for entry in cloud.manifest.chunks)
    area = shapely.union_all([shapely.box(*box.edges) for box in boxes])
    shapely.prepare(area)
    return area
