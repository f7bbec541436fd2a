"""The terrain that a city model implies, for an orthophoto that comes with no terrain model."""

import threading
from collections.abc import Callable

import numpy as np

from opencity.geometry import Box
from opencity.sources.citymodel.city import firsts

CELL = 4.0
"""One point is kept in each square of this width, in metres or feet."""
MOST_POINTS = 300_000
_LEVEL = 0.05


def lowest_corners(rows: np.ndarray) -> np.ndarray:
    """Return those rows of x, y, z and a building's number that are as low as their building."""
    _, buildings = np.unique(rows[:, 3], return_inverse=True)
    lowest = np.full(len(rows), np.inf)
    np.minimum.at(lowest, buildings, rows[:, 2])
    return rows[rows[:, 2] <= lowest[buildings] + _LEVEL]


def thinned(points: np.ndarray, cell: float = CELL) -> np.ndarray:
    """Return the lowest of the points (n, 3) in each square."""
    return points[firsts(list(np.floor(points[:, :2] / cell).T), [points[:, 2]])]


class Footing:
    """A surface of triangles through points on the terrain, which goes on level to the edges of `box`."""

    def __init__(self, points: np.ndarray, box: Box) -> None:
        cell = CELL
        while len(points) > MOST_POINTS:
            cell *= 2
            points = thinned(points, cell)
        self.bottom = float(points[:, 2].min())
        self.top = float(points[:, 2].max())
        self._points = points
        self._origin = np.array([box.west, box.south])
        self._size = np.array([box.east, box.north]) - self._origin
        self._lock = threading.Lock()
        self._surface: Callable[[np.ndarray], np.ndarray] | None = None

    def heights(self, xy: np.ndarray) -> np.ndarray:
        """Return metres at (n, 2) positions. Outside the box they are those at its edge."""
        with self._lock:
            self._surface = self._surface or self._triangulated()
            return self._surface((xy - self._origin).clip(0, self._size)).clip(self.bottom, self.top)

    def _triangulated(self) -> Callable[[np.ndarray], np.ndarray]:
        from scipy.interpolate import LinearNDInterpolator
        from scipy.spatial import KDTree

        known = self._points[:, :2] - self._origin
        steps = np.linspace(0, 1, 65)
        edge = np.concatenate([np.column_stack([steps, np.full(len(steps), side)]) for side in (0, 1)])
        rim = np.concatenate([edge, edge[:, ::-1]]) * self._size
        nearest = KDTree(known).query(rim)[1]
        heights = np.concatenate([self._points[:, 2], self._points[nearest, 2]])
        return LinearNDInterpolator(np.concatenate([known, rim]), heights, fill_value=self.bottom)
