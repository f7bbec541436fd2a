"""Which cells of a tile a shape covers, and by how much: area for polygons, length for lines, 1 for points.

Shapes are single parts in a band's cell space.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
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
        index, rows, columns, weights = method(local, window.width, window.height)
        kept = weights > (_SLIVER * np.minimum(full_weights(local, aspect), 1))[index]
        found.append((chosen[index[kept]], rows[kept], columns[kept], weights[kept]))
    return Cover(*map(np.concatenate, zip(*found, strict=True)))


def full_weights(parts: np.ndarray, aspect: float = 1) -> np.ndarray:
    """Return what each part's weights add up to on an endless grid."""
    dimensions = shapely.get_dimensions(parts)
    lines = shapely.transform(np.where(dimensions == 1, parts, np.array(None)), lambda xy: xy * (1, aspect))
    return np.choose(dimensions, [1, shapely.length(lines), shapely.area(parts)])


def _points(points: np.ndarray, width: int, height: int) -> tuple[np.ndarray, ...]:
    return _in_cells(
        np.arange(len(points)), shapely.get_coordinates(points), np.ones(len(points)), width, height
    )


def _lines(lines: np.ndarray, width: int, height: int, aspect: float) -> tuple[np.ndarray, ...]:
    index, middles, steps = _pieces(lines, width, height)
    return _in_cells(index, middles, np.hypot(*(steps * (1, aspect)).T), width, height)


def _in_cells(
    index: np.ndarray, xy: np.ndarray, weights: np.ndarray, width: int, height: int
) -> tuple[np.ndarray, ...]:
    inside = ((xy >= 0) & (xy < (width, height))).all(axis=1)
    columns, rows = xy[inside].astype(int).T
    return index[inside], rows, columns, weights[inside]


def _pieces(lines: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each segment where it crosses the grid. Return each piece's line, its middle and its step."""
    xy, index = shapely.get_coordinates(lines, return_index=True)
    joined = index[:-1] == index[1:]
    start = xy[:-1][joined]
    step = np.diff(xy, axis=0)[joined]
    index = index[1:][joined]
    ends = np.tile(np.arange(len(start)), 2), np.repeat([0.0, 1.0], len(start))
    crossings = (_crossings(start[:, axis], step[:, axis], size) for axis, size in enumerate((width, height)))
    segment, along = map(np.concatenate, zip(ends, *crossings, strict=True))
    order = np.argsort(segment + 1j * along, kind="stable")  # This merges sorted runs, unlike lexsort.
    segment = segment[order]
    along = along[order]
    piece = np.flatnonzero(segment[:-1] == segment[1:])
    segment = segment[piece]
    first = along[piece, None]
    last = along[piece + 1, None]
    step = step.take(segment, axis=0)
    return index[segment], start.take(segment, axis=0) + step * ((first + last) / 2), step * (last - first)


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
    """Add up the signed area to the right of each piece of the outline, in the cells of each polygon's box.

    A piece covers a part of its own cell, and all the cells after it in its row. So two differences stand for
    it, and one running sum gives the areas: the pieces of a row cancel out by its end.
    """
    rings, owners = shapely.get_rings(shapely.orient_polygons(polygons, exterior_cw=True), return_index=True)
    ring, middles, steps = _pieces(rings, width, height)
    on_rows = np.flatnonzero((middles[:, 1] >= 0) & (middles[:, 1] < height))
    owner = owners[ring[on_rows]]
    x = middles[on_rows, 0].clip(0, width)
    rises = steps[on_rows, 1]
    left, top, right, bottom = np.floor(shapely.bounds(polygons).clip(0, (width, height) * 2)).astype(int).T
    widths = right - left + 2
    sizes = widths * (bottom - top + 1)
    starts = sizes.cumsum() - sizes
    columns = x.astype(int).clip(left[owner], right[owner])
    rows = middles[on_rows, 1].astype(int).clip(top[owner], bottom[owner])
    places = (starts - top * widths - left)[owner] + rows * widths[owner] + columns
    beyond = rises * (x - columns)
    differences = np.bincount(np.append(places, places + 1), np.append(rises - beyond, beyond), sizes.sum())
    areas = differences.cumsum()
    # What the others left over would swamp a tiny one.
    areas -= (areas[starts] - differences[starts]).repeat(sizes)
    covered = np.flatnonzero(areas > _SLIVER * np.minimum(shapely.area(polygons), 1).repeat(sizes))
    counts = np.diff(covered.searchsorted(starts), append=len(covered))
    rows, columns = np.divmod(covered - starts.repeat(counts), widths.repeat(counts))
    rows += top.repeat(counts)
    columns += left.repeat(counts)
    index = np.arange(len(polygons)).repeat(counts)
    inside = (rows < height) & (columns < width)
    return index[inside], rows[inside], columns[inside], areas[covered[inside]]
