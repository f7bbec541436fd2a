"""Polygons in space, concave or with holes, cut into triangles."""

from itertools import pairwise

import numpy as np
from mapbox_earcut import triangulate_float64

from opencity.sources.citymodel.city import spans

_HOLE_SLACK = 0.05


def triangulate(
    points: np.ndarray, ring_starts: np.ndarray, polygon_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return faces (n, 3) that turn as their polygon's outline does, and the polygon of each, in order.

    Every outline has three corners or more. Convex polygons become fans all at once, and earcut takes the
    others one by one.
    """
    first = ring_starts[polygon_starts[:-1]]
    end = ring_starts[polygon_starts[:-1] + 1]
    flat = _flattened(points, first, end, ring_starts[polygon_starts[1:]])
    corner, owner = spans(first, end)
    following = _following(corner, first[owner], end[owner])
    turns = _turns(flat, corner, following, _following(following, first[owner], end[owner]))
    is_convex = np.bincount(owner, turns <= 0, len(first)) == 0
    is_fan = is_convex & (np.diff(polygon_starts) == 1)
    second, fan = spans(first[is_fan] + 1, end[is_fan] - 1)
    faces = [np.column_stack([first[is_fan][fan], second, second + 1])]
    for polygon in np.flatnonzero(~is_fan).tolist():
        faces.append(
            _clipped_ears(flat, ring_starts[polygon_starts[polygon] : polygon_starts[polygon + 1] + 1])
        )
    found = np.concatenate(faces)
    turns = _turns(flat, *found.T)
    found = np.where(turns[:, None] < 0, found[:, ::-1], found)[np.abs(turns) > 1e-10]
    owners = np.searchsorted(first, found[:, 0], side="right") - 1
    order = np.argsort(owners, kind="stable")
    return found[order], owners[order]


def _following(corner: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.where(corner + 1 == end, first, corner + 1)


def _flattened(points: np.ndarray, first: np.ndarray, end: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return (n, 2): each polygon along the axis that it faces most, so that its outline turns left."""
    polygon = np.repeat(np.arange(len(first)), last - first)
    local = points - points[first][polygon]
    corner, owner = spans(first, end)
    areas = np.cross(local[corner], local[_following(corner, first[owner], end[owner])])
    normals = np.column_stack([np.bincount(owner, column, len(first)) for column in areas.T])
    axis = np.abs(normals).argmax(axis=1)
    is_mirrored = normals[np.arange(len(first)), axis] < 0
    across = (axis[:, None] + np.where(is_mirrored[:, None], (2, 1), (1, 2))) % 3
    return np.take_along_axis(local, across[polygon], axis=1)


def _turns(flat: np.ndarray, first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    along = flat[second] - flat[first]
    across = flat[third] - flat[first]
    return along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]


def _clipped_ears(flat: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A hole that lies outside its outline is passed over, since earcut would join the two."""
    corners = np.arange(starts[0], starts[1])
    ends = [len(corners)]
    if len(starts) > 2:
        low = flat[corners].min(axis=0) - _HOLE_SLACK
        high = flat[corners].max(axis=0) + _HOLE_SLACK
        holes = [np.arange(start, end) for start, end in pairwise(starts[1:])]
        holes = [it for it in holes if len(it) >= 3 and ((flat[it] >= low) & (flat[it] <= high)).all()]
        ends = np.cumsum([len(corners), *map(len, holes)]).tolist()
        corners = np.concatenate([corners, *holes])
    return corners[triangulate_float64(flat[corners], np.array(ends, np.uint32))].reshape(-1, 3)
