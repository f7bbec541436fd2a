"""The part of a cloud that is in view, and the way from a raster's cells to its pixels."""

import math
from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio.windows import Window

from opencity.cloud.reader import StoredCloud
from opencity.geometry import Box, Grid

MOST_EXACT_M2 = 2.5e6
"""A wider view is answered from the cloud's overview."""


@dataclass(frozen=True)
class Screen:
    box: Box
    """This is where the view and the cloud meet."""
    grid: Grid
    """These are the view's own pixels over `box`."""

    @staticmethod
    def of(cloud: StoredCloud, view: Box, pixel_metres: float) -> "Screen | None":
        """Return None where the view misses the cloud."""
        box = view.clipped(cloud.box.grown(0.5))
        if not box.area:
            return None
        left = math.floor((box.west - view.west) / pixel_metres)
        top = math.floor((view.north - box.north) / pixel_metres)
        width = math.ceil((box.east - view.west) / pixel_metres - 1e-6) - left
        height = math.ceil((view.north - box.south) / pixel_metres - 1e-6) - top
        west = view.west + left * pixel_metres
        north = view.north - top * pixel_metres
        edges = np.array([pixel_metres, 0, west, 0, -pixel_metres, north]) / cloud.frame.metres_per_unit
        return Screen(box, Grid(cloud.frame, Affine(*edges), (max(height, 1), max(width, 1))))

    @property
    def is_wide(self) -> bool:
        """Whether it is too wide for an exact answer."""
        return self.box.area > MOST_EXACT_M2

    def blank(self) -> np.ndarray:
        """Return a byte of 0 for each pixel."""
        return np.zeros(self.grid.shape, np.uint8)

    def paint(self, pixels: np.ndarray, cells: np.ndarray, grid: Grid, window: Window, highest: bool) -> None:
        """Raise `pixels` to the `cells` of a window. A pixel takes its first cell, or its `highest`."""
        corner = grid.from_crs(self.grid.to_crs(np.zeros((1, 2))))[0] - (window.col_off, window.row_off)
        ratio = self.grid.transform.a / grid.transform.a
        part = []
        for axis, start in enumerate(corner[::-1]):
            edges = start + np.arange(pixels.shape[axis] + 1) * ratio
            first = np.floor(edges[:-1] + min(ratio, 1) / 2).astype(np.intp)
            last = np.maximum(np.floor(edges[1:] - 0.5).astype(np.intp), first) if highest else first
            own = np.flatnonzero((last >= 0) & (first < cells.shape[axis]))
            if not len(own):
                return
            first, last = (ends[own].clip(0, cells.shape[axis] - 1) for ends in (first, last))
            taken = cells.take(first, axis)
            for step in range(1, (last - first).max() + 1):
                np.maximum(taken, cells.take(np.minimum(first + step, last), axis), out=taken)
            cells = taken
            part.append(slice(own[0], own[-1] + 1))
        np.maximum(pixels[*part], cells, out=pixels[*part])
