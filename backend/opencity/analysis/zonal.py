"""Statistics of a band under each shape, gathered tile by tile."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.analysis.bands import Band, outline
from opencity.analysis.coverage import cover, full_weights
from opencity.analysis.layers import single_parts

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Statistics:
    """One value a shape, weighted by coverage. All are NaN for a shape with no valid cell."""

    mean: np.ndarray
    min: np.ndarray
    max: np.ndarray
    std: np.ndarray
    cover: np.ndarray
    """The share of the shape's area, length or points that lies on valid cells."""


class Zones:
    """Shapes in a band's cell space. They may overlap, and may be None."""

    def __init__(self, shapes: np.ndarray, aspect: float = 1) -> None:
        self.count = len(shapes)
        self._aspect = aspect
        self._parts, self._owners = single_parts(shapes)
        self._tree = shapely.STRtree(self._parts)

    def under(
        self, band: Band, tiles: Iterable[Window]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Batches of shape numbers, with the value and the weight of a valid cell under each."""
        for window in tiles:
            near = self._tree.query(outline(window))
            if len(near) == 0:
                continue
            values = band.read(window)
            for batch in self._batches(near, window):
                found = cover(self._parts[batch], window, self._aspect)
                under = values[found.rows, found.columns]
                valid = ~np.isnan(under)
                yield self._owners[batch][found.parts[valid]], under[valid], found.weights[valid]

    def share(self, weights: np.ndarray) -> np.ndarray:
        """`weights` as a share of each whole shape, or NaN where there is none."""
        whole = np.bincount(self._owners, full_weights(self._parts, self._aspect), self.count)
        share = np.divide(weights, whole, out=np.full(self.count, np.nan), where=weights > 0)
        return share.astype(np.float32).clip(max=1).astype(float).round(6).clip(min=1e-6)

    def _batches(self, near: np.ndarray, window: Window) -> list[np.ndarray]:
        """Keep memory bounded where many large shapes lie on top of each other."""
        west, south, east, north = shapely.bounds(self._parts[near]).T
        cells = (east - west + 2).clip(max=window.width) * (north - south + 2).clip(max=window.height)
        return np.split(near, np.flatnonzero(np.diff(np.cumsum(cells) // _CELLS_AT_ONCE)) + 1)


def zonal_statistics(band: Band, shapes: np.ndarray, tiles: Iterable[Window]) -> Statistics:
    """Summarise `band` under `shapes`, which are in its cell space."""
    zones = Zones(shapes, band.aspect)
    weight, first, second = np.zeros((3, zones.count))
    low, high, origin = np.full((3, zones.count), np.nan)
    for owners, values, weights in zones.under(band, tiles):
        # Sums run about one of the shape's own values: scores differ little, and squares would cancel.
        new = np.isnan(origin[owners])
        origin[owners[new]] = values[new]
        offsets = values - origin[owners]
        np.add.at(weight, owners, weights)
        np.add.at(first, owners, weights * offsets)
        np.add.at(second, owners, weights * offsets**2)
        np.fmin.at(low, owners, values)
        np.fmax.at(high, owners, values)
    total = np.where(weight > 0, weight, np.nan)
    variance = second / total - (first / total) ** 2
    return Statistics(origin + first / total, low, high, np.sqrt(variance.clip(0)), zones.share(weight))


@dataclass(frozen=True)
class Majority:
    """The class that covers most of each shape. None and NaN for a shape with no valid cell."""

    class_: np.ndarray
    share: np.ndarray
    """Of the shape's valid cells."""
    cover: np.ndarray


def zonal_majority(band: Band, shapes: np.ndarray, tiles: Iterable[Window]) -> Majority:
    """For a band of classes, whose numbers it would mean nothing to average."""
    zones = Zones(shapes, band.aspect)
    totals = np.zeros((zones.count, len(band.classes)))
    for owners, values, weights in zones.under(band, tiles):
        named = np.isin(values, np.arange(len(band.classes)) + 1)
        np.add.at(totals, (owners[named], values[named].astype(int) - 1), weights[named])
    weight = totals.sum(axis=1)
    names = np.array(band.classes, object)[totals.argmax(axis=1)]
    names[weight == 0] = None
    return Majority(names, totals.max(axis=1) / np.where(weight > 0, weight, np.nan), zones.share(weight))
