"""The height above ground and the slope at a cloud's points."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from opencity.cloud.memory import Memory
from opencity.cloud.reader import StoredCloud
from opencity.geometry import Box
from opencity.views.terrain import MARGIN_METRES, ground_at_feet, ground_level, interpolated, slope_degrees

_TILE_METRES = 1024
"""The ground is found in squares that lie on multiples of this, whatever the cloud's chunks."""
_ALIGNMENT_METRES = 64
_KEPT_BYTES = 120e6
_TILES_AHEAD = 3
_LEAST_RELIEF = 0.5
_BUMP_METRES = 1.5

Place = tuple[int, int]
"""These are a tile's column and row."""


@dataclass(frozen=True)
class Relief:
    """The shape of the surface at some points. Each array is (points,)."""

    height: np.ndarray
    """It is in metres above the ground."""
    slope: np.ndarray
    """It is that of the top surface there, in degrees."""
    bumpiness: np.ndarray
    """It is how far the surface departs from a smooth one, in metres. A crown does, even a leafless one."""


def has_heights(cloud: StoredCloud) -> bool:
    """Return whether the cloud was built from a mesh, or from an orthophoto with heights."""
    return cloud.box.top - cloud.box.bottom > _LEAST_RELIEF


class Heights:
    """The ground under one cloud, found where it is first needed. Threads may share it."""

    def __init__(self, cloud: StoredCloud) -> None:
        self._cloud = cloud
        self._cell = cloud.manifest.properties.point_spacing or 1
        self._tiles = Memory(_KEPT_BYTES)
        self._making: dict[Place, threading.Lock] = {}

    @staticmethod
    def of(cloud: StoredCloud) -> "Heights":
        """Return the heights that `cloud` keeps from one question for the next."""
        return cloud.memory.lasting("heights", lambda: Heights(cloud))

    def at(self, positions: np.ndarray) -> Relief:
        """Return the relief at `positions` (n, 3), which are the cloud's points."""
        values = np.empty((3, len(positions)), np.float32)
        for place, own in _by_tile(positions):
            self._work_ahead(place)
            bands = self._tile(place)
            rows, columns = self._cells(positions[own], self._box(place, 0))
            values[:, own] = bands.reshape(3, -1).take(rows * bands.shape[2] + columns, axis=1)
        ground, *shape = values
        return Relief((positions[:, 2] - ground).clip(min=0).astype(np.float32), *shape)

    def _tile(self, place: Place) -> np.ndarray:
        with self._making.setdefault(place, threading.Lock()):
            return self._tiles.recent(place, partial(self._make_tile, place))

    def _work_ahead(self, place: Place) -> None:
        """While another thread makes this tile, make one to the east, where the next chunks lie."""
        for column in range(place[0] + 1, place[0] + 1 + _TILES_AHEAD):
            other = column, place[1]
            if place in self._tiles or place not in self._making or not self._making[place].locked():
                return
            if (
                other not in self._making
                and self._box(other, 0).area
                and self._cloud.chunks(self._box(other, 0))
            ):
                self._tile(other)

    def _box(self, place: Place, margin: float) -> Box:
        """Return the part of a tile, with a margin round it, that the cloud reaches into."""
        square = Box(*(_TILE_METRES * np.array([*place, *np.add(place, 1)])))
        edges = np.floor(np.divide(self._cloud.box.edges, _ALIGNMENT_METRES)) + np.array([0, 0, 1, 1])
        return square.grown(margin).clipped(Box(*(edges * _ALIGNMENT_METRES)))

    def _make_tile(self, place: Place) -> np.ndarray:
        """Return the ground, the slope and the bumpiness (3, rows, columns) of a tile, from its south."""
        box = self._box(place, MARGIN_METRES)
        surface, lowest = self._surfaces(box)
        width = _BUMP_METRES / self._cell
        weight = np.maximum(ndimage.gaussian_filter(np.isfinite(surface).astype(np.float32), width), 1e-6)

        def mean(cells: np.ndarray) -> np.ndarray:
            return ndimage.gaussian_filter(np.nan_to_num(cells), width) / weight

        slope = _without_specks(slope_degrees(surface, self._cell))
        bumpiness = mean(np.abs(surface - mean(surface)))
        ground = ground_at_feet(surface, lowest, self._cell)
        if ground is None:
            ground = ground_level(surface, self._cell)
        # A wall may stand in a cell beside those that have a top.
        ground = interpolated(ground)
        rows, columns = self._cells(np.reshape(self._box(place, 0).edges, (2, 2)), box)
        inside = slice(*rows), slice(*columns)
        return np.stack([ground[inside], slope[inside], bumpiness[inside]], dtype=np.float32)

    def _surfaces(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """Return the height of each cell's top point, or NaN, and of its lowest other one, or infinity."""
        shape = round((box.north - box.south) / self._cell), round((box.east - box.west) / self._cell)
        highest = np.full(shape, -np.inf, np.float32)
        lowest = np.full(shape, np.inf, np.float32)
        for chunk in self._cloud.chunks(box):
            inside = box.holds(chunk.positions)
            for cells, keep, which in ((highest, np.maximum, chunk.top), (lowest, np.minimum, ~chunk.top)):
                positions = chunk.positions[inside & which]
                places = np.ravel_multi_index(self._cells(positions, box), shape)
                keep.at(cells.reshape(-1), places, positions[:, 2].astype(np.float32))
        return np.where(np.isfinite(highest), highest, np.nan), lowest

    def _cells(self, positions: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
        rows = (positions[:, 1] - box.south) / self._cell
        columns = (positions[:, 0] - box.west) / self._cell
        return rows.astype(np.intp), columns.astype(np.intp)


def _by_tile(positions: np.ndarray) -> Iterator[tuple[Place, np.ndarray]]:
    """Yield each tile that holds any of `positions`, with their numbers."""
    columns, rows = np.floor(positions.T[:2] / _TILE_METRES).astype(np.int64)
    left = np.ones(len(positions), bool)
    while left.any():
        place = int(columns[left.argmax()]), int(rows[left.argmax()])
        own = np.flatnonzero((columns == place[0]) & (rows == place[1]))
        left[own] = False
        yield place, own


def _without_specks(cells: np.ndarray) -> np.ndarray:
    """Return medians of three along each axis in turn, so that a chimney has its roof's slope."""
    for _ in range(2):
        padded = np.pad(cells, ((1, 1), (0, 0)), "edge")
        lower = np.fmin(padded[:-2], padded[2:])
        higher = np.fmax(padded[:-2], padded[2:])
        cells = np.fmax(lower, np.fmin(higher, cells)).T
    return cells
