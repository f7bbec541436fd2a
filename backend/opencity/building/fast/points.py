"""Points spread evenly over a surface: about one a square metre, and one on top of every ground cell.

They are where lines through the centres of a 1 m lattice, along each of the three axes, meet the triangles
that face that axis most. So they depend on the mesh and the map alone.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from opencity.cloud.links import Points
from opencity.geometry import Box
from opencity.views.part import LoadedPart
from opencity.views.scene import Scene

_UP = 2
_ON_EDGE = 1e-6
_CANDIDATES_AT_ONCE = 500_000


def spread_points(scene: Scene, box: Box, mapper: Callable[..., Iterable[Points]] = map) -> Points:
    """Return the points with `west <= x < east` and `south <= y < north`. `mapper` may work in parallel."""
    found = Points.joined(mapper(partial(_on_part, scene, box), scene.parts_in(box)))
    found = found[box.holds(found.xyz)]
    return Points.joined([_highest(found[found.top]), _distinct(found[~found.top])])


def _on_part(scene: Scene, box: Box, part: int) -> Points:
    surfaces = scene.surfaces([part])
    return Points.joined(points for surface in surfaces for points in _on_surface(surface, box))


def _on_surface(surface: LoadedPart, box: Box) -> Iterable[Points]:
    """Every crossing of a vertical line is marked `top` here, as only the whole scene tells the highest."""
    corners = surface.vertices.take(surface.faces.T, axis=0)
    limits = box.clipped(surface.bounds).corners()[[0, -1]] - surface.origin
    first = np.maximum(np.ceil(corners.min(axis=0) - 0.5), np.floor(limits[0])).astype(np.int64)
    last = np.minimum(np.floor(corners.max(axis=0) - 0.5), np.floor(limits[1])).astype(np.int64)
    spans = np.maximum(last - first + 1, 0)
    facing = np.abs(surface.normals).argmax(axis=1)
    for axis, across in enumerate(([1, 2], [0, 2], [0, 1])):
        counts = spans[:, across[0]] * spans[:, across[1]] * ((facing == axis) | (axis == _UP))
        for face, rank in _candidates(counts):
            steps = np.column_stack(np.divmod(rank, spans[face, across[1]]))
            yield _crossings(surface, face, first[face][:, across] + steps + 0.5, axis, across)


def _candidates(counts: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Each face with each number below its count, in batches of bounded size."""
    ends = np.cumsum(counts)
    for start in range(0, ends[-1], _CANDIDATES_AT_ONCE):
        numbers = np.arange(start, min(start + _CANDIDATES_AT_ONCE, ends[-1]))
        face = np.searchsorted(ends, numbers, side="right")
        yield face, numbers - ends[face] + counts[face]


def _crossings(
    surface: LoadedPart, face: np.ndarray, line: np.ndarray, axis: int, across: list[int]
) -> Points:
    """Return where lines along `axis`, at `line` (n, 2) on the other two axes, pass through their faces."""
    corner, second, third = surface.vertices.take(surface.faces[face].T, axis=0).astype(np.float64)
    second = second - corner
    third = third - corner
    (a, b) = second[:, across].T
    (c, d) = third[:, across].T
    (x, y) = (line - corner[:, across]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        u = (x * d - y * c) / (a * d - b * c)
        v = (a * y - b * x) / (a * d - b * c)
        hit = np.flatnonzero((u >= -_ON_EDGE) & (v >= -_ON_EDGE) & (u + v <= 1 + _ON_EDGE))
    xyz = np.empty((len(hit), 3))
    xyz[:, across] = line[hit]
    xyz[:, axis] = (corner[hit, axis] + u[hit] * second[hit, axis] + v[hit] * third[hit, axis]).round(2)
    rgba = surface.colours(face[hit], np.column_stack([u[hit], v[hit]]).astype(np.float32), 0.5)
    points = Points(
        xyz + surface.origin, rgba[:, :3], surface.normals[face[hit]], np.full(len(hit), axis == _UP)
    )
    return points[rgba[:, 3] >= 128]


def _highest(points: Points) -> Points:
    """Keep `top` for the highest point of each ground cell, and the others only if they face up or down."""
    x, y, z = points.xyz.T
    points = points[np.lexsort([-z, x, y])]
    step = np.diff(points.xyz, axis=0, prepend=np.inf)
    top = (step[:, :2] != 0).any(axis=1)
    below = (step[:, 2] < -0.5) & (np.abs(points.normals).argmax(axis=1) == _UP)
    return Points(points.xyz, points.colours, points.normals, top)[top | below]


def _distinct(points: Points) -> Points:
    """Drop the doubles that lines through a shared edge give."""
    points = points[np.lexsort(points.xyz.T[[2, 0, 1]])]
    return points[np.abs(np.diff(points.xyz, axis=0, prepend=np.inf)).max(axis=1) > 0.005]
