"""Which cells of a tile a shape covers, and by how much: area for polygons, length for lines, 1 for points.

Shapes are single parts in a band's cell space.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import Feature, FeatureSource
from exactextract.raster import NumPyRasterSource
from rasterio.windows import Window

_SLIVER = 1e-6
"""Less than this of a cell, or of a smaller shape, is rounding error. It must set no minimum or maximum."""


class Cover(NamedTuple):
    """Four arrays with an entry for each pair of a part and a cell that it covers."""

    parts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


def cover(parts: np.ndarray, window: Window, aspect: float = 1) -> Cover:
    """Rows and columns are counted from the window's corner. `aspect` is a cell's height over its width."""
    dimensions = shapely.get_dimensions(parts)
    found = []
    methods: list[Callable[..., tuple[np.ndarray, ...]]] = [
        _points,
        partial(_lines, aspect=aspect),
        _polygons,
    ]
    for dimension, method in enumerate(methods):
        chosen = np.flatnonzero(dimensions == dimension)
        local = shapely.transform(parts[chosen], lambda xy: xy - (window.col_off, window.row_off))
        index, xy, weights = method(local, window.width, window.height)
        least = _SLIVER * np.minimum(full_weights(local, aspect), 1)[index]
        inside = ((xy >= 0) & (xy < (window.width, window.height))).all(axis=1) & (weights > least)
        columns, rows = xy[inside].astype(int).T
        found.append((chosen[index[inside]], rows, columns, weights[inside]))
    return Cover(*map(np.concatenate, zip(*found, strict=True)))


def full_weights(parts: np.ndarray, aspect: float = 1) -> np.ndarray:
    """Return what each part's weights add up to on an endless grid."""
    dimensions = shapely.get_dimensions(parts)
    lines = shapely.transform(np.where(dimensions == 1, parts, np.array(None)), lambda xy: xy * (1, aspect))
    return np.choose(dimensions, [1, shapely.length(lines), shapely.area(parts)])


def _points(points: np.ndarray, width: int, height: int) -> tuple[np.ndarray, ...]:
    return np.arange(len(points)), shapely.get_coordinates(points), np.ones(len(points))


def _lines(lines: np.ndarray, width: int, height: int, aspect: float) -> tuple[np.ndarray, ...]:
    """Cut each segment where it crosses the grid. exactextract misses lines that run along an axis."""
    xy, index = shapely.get_coordinates(lines, return_index=True)
    joined = index[:-1] == index[1:]
    start = xy[:-1][joined]
    step = np.diff(xy, axis=0)[joined]
    index = index[1:][joined]
    ends = np.tile(np.arange(len(start)), 2), np.repeat([0.0, 1.0], len(start))
    crossings = (_crossings(start[:, axis], step[:, axis], size) for axis, size in enumerate((width, height)))
    segment, along = map(np.concatenate, zip(ends, *crossings, strict=True))
    order = np.lexsort((along, segment))
    segment = segment[order]
    along = along[order]
    piece = np.flatnonzero(segment[:-1] == segment[1:])
    segment = segment[piece]
    first = along[piece]
    last = along[piece + 1]
    middles = start[segment] + step[segment] * ((first + last) / 2)[:, None]
    return index[segment], middles, (last - first) * np.hypot(*(step[segment] * (1, aspect)).T)


def _crossings(start: np.ndarray, step: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each segment that passes a whole number from 0 to `size`, and how far along it does, from 0 to
    1.
    """
    first = np.ceil(np.minimum(start, start + step)).clip(0, size + 1).astype(int)
    last = np.floor(np.maximum(start, start + step)).clip(-1, size).astype(int)
    counts = np.where(step == 0, 0, (last - first + 1).clip(0))
    segment = np.repeat(np.arange(len(start)), counts)
    line = first[segment] + np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment]
    return segment, (line - start[segment]) / step[segment]


def _polygons(polygons: np.ndarray, width: int, height: int) -> tuple[np.ndarray, ...]:
    grid = NumPyRasterSource(np.zeros((height, width), np.int8), 0, 0, width, height)
    found = [one["properties"] for one in exact_extract(grid, _Shapes(polygons), ["cell_id", "coverage"])]
    cells = np.concatenate([[], *(one["cell_id"] for one in found)]).astype(int)
    index = np.repeat(np.arange(len(found)), [len(one["cell_id"]) for one in found])
    # exactextract numbers its rows from the greatest y.
    xy = np.column_stack([cells % width, height - 1 - cells // width])
    return index, xy, np.concatenate([[], *(one["coverage"] for one in found)])


class _Shape(Feature):
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self._wkb = wkb

    def geometry(self) -> bytes:
        return self._wkb

    def fields(self) -> list[str]:
        return []


class _Shapes(FeatureSource):
    """Hands polygons over as WKB; exactextract's own GeoPandas source goes through GeoJSON text."""

    def __init__(self, polygons: np.ndarray) -> None:
        super().__init__()
        self._polygons = polygons

    def __iter__(self) -> Iterator[_Shape]:
        return map(_Shape, shapely.to_wkb(self._polygons))

    def count(self) -> int:
        return len(self._polygons)

    def srs_wkt(self) -> None:
        return None
