"""Where things are: the frame that ties ground metres to a map, boxes in those metres, and grids of cells."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import product
from math import inf
from typing import Any

import numpy as np
from affine import Affine

from opencity.errors import OpenCityError

Bounds = tuple[float, float, float, float]
"""These are west, south, east and north."""

MOST_CELLS = 20e9


@dataclass(frozen=True)
class Frame:
    """Every stage's space: x and y are the results' CRS scaled to ground metres, and z is metres up.

    `crs` is a projected, two-dimensional CRS as WKT, in east, north order. `metres_per_unit` is 1 for UTM,
    0.3048 for a CRS in feet, and about the cosine of the scene's latitude where Web Mercator was asked for.
    """

    crs: str
    metres_per_unit: float = 1.0

    @property
    def name(self) -> str:
        """The CRS's name."""
        return self.crs.split('"')[1]

    def from_crs(self, xy: np.ndarray, crs: Any = None) -> np.ndarray:
        """Return the frame's metres for coordinates (n, 2) in `crs`, by default the frame's own."""
        return convert(xy, crs, self.crs) * self.metres_per_unit

    def to_crs(self, xy: np.ndarray, crs: Any = None) -> np.ndarray:
        """Return the coordinates in `crs`, by default the frame's own, of positions (n, 2) in its metres."""
        return convert(xy / self.metres_per_unit, self.crs, crs)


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
        """Return the smallest box that holds the (n, 3) positions."""
        (west, south, bottom) = xyz.min(axis=0).tolist()
        (east, north, top) = xyz.max(axis=0).tolist()
        return Box(west, south, east, north, bottom, top)

    @staticmethod
    def union(boxes: Iterable["Box"]) -> "Box":
        west, south, east, north, bottom, top = zip(*map(astuple, boxes), strict=True)
        return Box(min(west), min(south), max(east), max(north), min(bottom), max(top))

    @property
    def area(self) -> float:
        return max(self.east - self.west, 0) * max(self.north - self.south, 0)

    @property
    def edges(self) -> Bounds:
        """Return west, south, east and north, in the frame's metres."""
        return self.west, self.south, self.east, self.north

    def corners(self) -> np.ndarray:
        """Return the eight corners, (8, 3)."""
        return np.array(
            list(product((self.west, self.east), (self.south, self.north), (self.bottom, self.top)))
        )

    def overlaps(self, other: "Box") -> bool:
        """Return whether the two meet on the map, whatever their heights."""
        return (
            self.west <= other.east
            and other.west <= self.east
            and self.south <= other.north
            and other.south <= self.north
        )

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """Return which positions lie on the box's area. Its east and north edges belong to its neighbours."""
        x = xyz[:, 0]
        y = xyz[:, 1]
        return (self.west <= x) & (x < self.east) & (self.south <= y) & (y < self.north)

    def clipped(self, other: "Box") -> "Box":
        """Return the part of this box inside `other`."""
        return Box(
            max(self.west, other.west),
            max(self.south, other.south),
            min(self.east, other.east),
            min(self.north, other.north),
            max(self.bottom, other.bottom),
            min(self.top, other.top),
        )

    def grown(self, metres: float) -> "Box":
        """Return a box that is wider by `metres` on each side, at the same heights."""
        return Box(
            self.west - metres,
            self.south - metres,
            self.east + metres,
            self.north + metres,
            self.bottom,
            self.top,
        )

    def in_crs(self, frame: Frame) -> Bounds:
        """Return west, south, east and north in the units of the frame's CRS."""
        unit = frame.metres_per_unit
        return self.west / unit, self.south / unit, self.east / unit, self.north / unit


@dataclass(frozen=True)
class Grid:
    """The cells of a raster. Its *cell space* counts columns and rows from the first cell's outer corner."""

    frame: Frame
    transform: Affine
    """It leads from cell space to the CRS."""
    shape: tuple[int, int]
    """These are the numbers of rows and of columns."""

    @staticmethod
    def snapped(frame: Frame, box: Box, cell_size: float) -> "Grid":
        """Cover `box` with north-up cells on multiples of their size, so that any two rasters line up."""
        west, south, east, north = (math.floor(edge / cell_size) for edge in box.edges)
        shape = north - south + 1, east - west + 1
        if math.prod(shape) > MOST_CELLS:
            cause = f"the raster would have over {MOST_CELLS:,.0f} cells"
            raise OpenCityError("--cell-size", cause, "Choose larger cells.")
        size = cell_size / frame.metres_per_unit
        return Grid(frame, Affine(size, 0, west * size, 0, -size, (north + 1) * size), shape)

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1]

    @property
    def cell_size(self) -> float:
        """Return the width of a snapped grid's cells, in metres."""
        return round(self.transform.a * self.frame.metres_per_unit, 12)

    @property
    def bounds(self) -> Bounds:
        """Return west, south, east and north, in the CRS."""
        corners = self.to_crs(np.array(list(product((0, self.width), (0, self.height)))))
        (west, south) = corners.min(axis=0).tolist()
        (east, north) = corners.max(axis=0).tolist()
        return west, south, east, north

    @cached_property
    def ground_size(self) -> np.ndarray:
        """Return a cell's width and height on the ground, at the centre, in metres.

        They are NaN in a local CRS.
        """
        import pyproj

        if pyproj.CRS(self.frame.crs).geodetic_crs is None:
            return np.full(2, np.nan)
        corners = self.to_crs(np.array([[0, 0], [1, 0], [0, 1]]) + np.divide(self.shape[::-1], 2))
        lon, lat = convert(corners, self.frame.crs, "+proj=longlat +ellps=WGS84").T
        return pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]

    @property
    def aspect(self) -> float:
        """Return a cell's height over its width on the ground, where a square of degrees is no square."""
        across, down = self.ground_size
        return down / across if 0 < across < inf else 1

    def to_crs(self, cells: np.ndarray) -> np.ndarray:
        """Return the coordinates (n, 2) of positions in cell space."""
        return apply_affine(self.transform, cells)

    def from_crs(self, xy: np.ndarray) -> np.ndarray:
        """Return the positions (n, 2) in cell space of coordinates."""
        return apply_affine(~self.transform, xy)

    def cells(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns of a snapped grid that hold `positions` in the frame's metres."""
        columns, rows = np.floor(positions.T[:2] / self.cell_size).astype(np.int64)
        size = self.transform.a
        return round(self.transform.f / size) - 1 - rows, columns - round(self.transform.c / size)

    def box(self, row: int, column: int, height: int = 1, width: int = 1) -> Box:
        """Return the box of a cell of a snapped grid, or of a block of cells from there."""
        corners = self.to_crs(np.array([[column, row + height], [column + width, row]]))
        return Box(*self.frame.from_crs(corners).round(9).ravel().tolist())


def apply_affine(transform: Affine, xy: np.ndarray) -> np.ndarray:
    """Return the positions (n, 2) after `transform`."""
    a, b, c, d, e, f = transform[:6]
    return np.column_stack([a * xy[:, 0] + b * xy[:, 1] + c, d * xy[:, 0] + e * xy[:, 1] + f])


def convert(xy: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """Return the coordinates (n, 2), east first, in `target`. With only one CRS they stay as they are."""
    if source is None or target is None:
        return xy
    import pyproj  # A query needs none of it, and would take a tenth longer.

    return np.column_stack(pyproj.Transformer.from_crs(source, target, always_xy=True).transform(*xy.T))
