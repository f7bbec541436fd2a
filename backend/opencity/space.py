"""Where things are: boxes in ground metres, and the frame that ties those metres to a map."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from itertools import product
from math import inf

import numpy as np


@dataclass(frozen=True)
class Frame:
    """Every stage's space: x and y are the results' CRS scaled to ground metres, and z is metres up.

    `crs` is a projected, two-dimensional CRS as WKT, in east, north order. `metres_per_unit` is 1 for UTM,
    0.3048 for a CRS in feet, and about the cosine of the scene's latitude where Web Mercator was asked for.
    """

    crs: str
    metres_per_unit: float = 1.0


@dataclass(frozen=True)
class Box:
    """An axis-aligned box in a frame's metres. With no heights it stands for an area."""

    west: float
    south: float
    east: float
    north: float
    bottom: float = -inf
    top: float = inf

    @staticmethod
    def around(xyz: np.ndarray) -> "Box":
        """The smallest box that holds the (n, 3) positions."""
        (west, south, bottom), (east, north, top) = xyz.min(axis=0).tolist(), xyz.max(axis=0).tolist()
        return Box(west, south, east, north, bottom, top)

    @staticmethod
    def union(boxes: Iterable["Box"]) -> "Box":
        west, south, east, north, bottom, top = zip(*map(astuple, boxes), strict=True)
        return Box(min(west), min(south), max(east), max(north), min(bottom), max(top))

    @property
    def area(self) -> float:
        return max(self.east - self.west, 0) * max(self.north - self.south, 0)

    def corners(self) -> np.ndarray:
        """The eight corners, (8, 3)."""
        return np.array(
            list(product((self.west, self.east), (self.south, self.north), (self.bottom, self.top)))
        )

    def overlaps(self, other: "Box") -> bool:
        """Whether the two meet on the map, whatever their heights."""
        return (
            self.west <= other.east
            and other.west <= self.east
            and self.south <= other.north
            and other.south <= self.north
        )

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """Which positions lie on the box's area. Its east and north edges belong to its neighbours."""
        x, y = xyz[:, 0], xyz[:, 1]
        return (self.west <= x) & (x < self.east) & (self.south <= y) & (y < self.north)

    def clipped(self, other: "Box") -> "Box":
        """The part of this box inside `other`."""
        return Box(
            max(self.west, other.west),
            max(self.south, other.south),
            min(self.east, other.east),
            min(self.north, other.north),
            max(self.bottom, other.bottom),
            min(self.top, other.top),
        )

    def grown(self, metres: float) -> "Box":
        """Wider by `metres` on each side, at the same heights."""
        west, south, east, north = (
            self.west - metres,
            self.south - metres,
            self.east + metres,
            self.north + metres,
        )
        return Box(west, south, east, north, self.bottom, self.top)

    def in_crs(self, frame: Frame) -> tuple[float, float, float, float]:
        """West, south, east and north in the units of the frame's CRS."""
        unit = frame.metres_per_unit
        return self.west / unit, self.south / unit, self.east / unit, self.north / unit
