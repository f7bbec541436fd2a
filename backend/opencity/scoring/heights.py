"""The height above ground and the slope at a cloud's points."""

import threading
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from opencity.cloud.reader import StoredCloud
from opencity.geometry import Box
from opencity.views.terrain import MARGIN_METRES, ground_at_feet, ground_level, interpolated, slope_degrees

_TILE_METRES = 1024
"""The ground is found in squares that lie on multiples of this, whatever the cloud's chunks."""
_ALIGNMENT_METRES = 64
_TILES_KEPT = 6
_LEAST_RELIEF = 0.5
_BUMP_METRES = 1.5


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
        self._lock = threading.Lock()
        self._tile = lru_cache(round(_TILES_KEPT * self._cell**2))(self._make_tile)

    @staticmethod
    def of(cloud: StoredCloud) -> "Heights":
        """Return the heights that `cloud` keeps from one question for the next."""
        return cloud.memory.lasting("heights", lambda: Heights(cloud))

    def at(self, positions: np.ndarray) -> Relief:
        """Return the relief at `positions` (n, 3), which are the cloud's points."""
        values = np.empty((3, len(positions)), np.float32)
        columns, rows = np.floor(positions.T[:2] / _TILE_METRES).astype(np.int64)
        keys = (columns << 32) + rows
        for first in np.unique(keys, return_index=True)[1]:
            own = np.flatnonzero(keys == keys[first])
            with self._lock:
                box, bands = self._tile(int(columns[first]), int(rows[first]))
            values[:, own] = bands[:, *self._cells(positions[own], box)]
        ground, *shape = values
        return Relief((positions[:, 2] - ground).clip(min=0).astype(np.float32), *shape)

    def _make_tile(self, column: int, row: int) -> tuple[Box, np.ndarray]:
        square = Box(*(_TILE_METRES * np.array([column, row, column + 1, row + 1])))
        edges = np.floor(np.divide(self._cloud.box.edges, _ALIGNMENT_METRES)) + np.array([0, 0, 1, 1])
        box = square.grown(MARGIN_METRES).clipped(Box(*(edges * _ALIGNMENT_METRES)))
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
        return box, np.stack([ground, slope, bumpiness])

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


def _without_specks(cells: np.ndarray) -> np.ndarray:
    """Return medians of three along each axis in turn, so that a chimney has its roof's slope."""
    for _ in range(2):
        padded = np.pad(cells, ((1, 1), (0, 0)), "edge")
        lower = np.fmin(padded[:-2], padded[2:])
        higher = np.fmax(padded[:-2], padded[2:])
        cells = np.fmax(lower, np.fmin(higher, cells)).T
    return cells
