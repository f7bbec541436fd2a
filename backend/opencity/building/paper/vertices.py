"""The mesh's vertices as points, thinned to a number (appendix B.2)."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import shapely

from opencity.building.fast.points import spread_points
from opencity.cloud.links import Points
from opencity.geometry import Box
from opencity.views.part import LoadedPart
from opencity.views.scene import Scene

EVERY = 1 << 63
"""This is the cut that keeps every point."""
_BARE_METRES = 3
_UNDER_COVER = 0.5
_COUNTING_METRES = 250
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


@dataclass(frozen=True)
class Vertices:
    """Each point draws a lot from its own position, so thinning does not depend on chunks."""

    scene: Scene
    seed: int
    plane: float | None = None
    """This is the height of the flat grid that stands in for the mesh in the ablation of appendix A.3."""
    map: Callable[..., Iterable[Points]] = map

    def cut(self, area: shapely.Geometry, most: int) -> int:
        """Return the lot below which `area` has at most `most` points."""
        west, south, east, north = (math.floor(edge / _COUNTING_METRES) for edge in area.bounds)
        lowest = np.empty(0, np.uint64)
        for row, column in product(range(south, north + 1), range(west, east + 1)):
            square = [_COUNTING_METRES * step for step in (column, row, column + 1, row + 1)]
            if area.intersects(shapely.box(*square)):
                xyz = self._all(Box(*square)).xyz
                lots = self._lots(xyz[shapely.intersects_xy(area, *xyz[:, :2].T)])
                lowest = np.sort(np.concatenate([lowest, lots]))[: most + 1]
        return int(lowest[most]) if len(lowest) > most else EVERY

    def points(self, box: Box, cut: int) -> Points:
        points = self._all(box)
        points = points[self._lots(points.xyz) < np.uint64(cut)]
        return points if self.plane is not None else replace(points, top=self._uncovered(points.xyz, box))

    def _all(self, box: Box) -> Points:
        """Return all vertices, and on large triangles, as in an orthophoto or a city model, the default
        method's points besides.
        """
        spread = spread_points(self.scene, box, self.map)
        if self.plane is not None:
            grid = spread[spread.top]
            return replace(grid, xyz=grid.xyz * (1, 1, 0) + (0, 0, self.plane))
        wider = box.grown(_BARE_METRES)
        found = Points.joined(self.map(partial(self._on_part, wider), self.scene.parts_in(wider)))
        found = found[np.unique(self._lots(found.xyz), return_index=True)[1]]
        cubes, spread_cubes = (self._hashed(np.floor(it.xyz / _BARE_METRES)) for it in (found, spread))
        points = Points.joined([found[box.holds(found.xyz)], spread[~np.isin(spread_cubes, cubes)]])
        return points[np.lexsort([points.xyz[:, 0], np.floor(points.xyz[:, 1])])]

    def _on_part(self, box: Box, part: int) -> Points:
        return Points.joined(_corners(surface, box) for surface in self.scene.surfaces([part]))

    def _uncovered(self, xyz: np.ndarray, box: Box) -> np.ndarray:
        """Return which positions have nothing above them."""
        free = np.ones(len(xyz), bool)
        for surface in self.scene.surfaces(self.scene.parts_in(box)):
            if len(under := np.flatnonzero(surface.bounds.holds(xyz) & free)):
                starts = xyz[under] + (0, 0, _UNDER_COVER)
                free[under] = surface.cast(starts, np.broadcast_to((0, 0, 1), starts.shape))[0] < 0
        return free

    def _lots(self, xyz: np.ndarray) -> np.ndarray:
        return self._hashed((xyz * 100).round())

    def _hashed(self, steps: np.ndarray) -> np.ndarray:
        """Return evenly spread numbers below `EVERY` for rows of three whole numbers."""
        mixed = np.full(len(steps), self.seed, np.uint64)
        for column, odd in zip(steps.astype(np.int64).view(np.uint64).T, _ODD, strict=True):
            mixed = (mixed + column) * odd
            mixed ^= mixed >> 32
        return (mixed * _ODD[0]) >> 1


def _corners(surface: LoadedPart, box: Box) -> Points:
    """Return the vertices in `box`, each with the colour and normal of its first triangle."""
    vertices, first = np.unique(surface.faces, return_index=True)
    xyz = (surface.vertices[vertices] + surface.origin).round(2)
    inside = box.holds(xyz)
    if not inside.any():
        return Points.joined([])
    face, corner = np.divmod(first[inside], 3)
    rgba = surface.colours(face, np.eye(3, dtype=np.float32)[corner, 1:], 0.5)
    points = Points(xyz[inside], rgba[:, :3], surface.normals[face], np.zeros(len(face), bool))
    return points[rgba[:, 3] >= 128]
