"""The default method's views: parallel projections, tiled on lattices that are fixed to the map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opencity.geometry import Box
from opencity.views.camera import Camera


@dataclass(frozen=True)
class Lattice:
    """One direction's image plane, cut into square views. Every position falls into exactly one of them."""

    heading: float
    pitch: float
    metres: float
    shift: tuple[float, float]
    """This is the shift of the lattice, in views to the right and down, so that the borders of two lattices
    do not coincide.
    """
    pixels: int
    draft: bool = False
    """It says whether a draft has these views."""

    @property
    def views_a_square_metre(self) -> float:
        """Return their number on level ground."""
        return float(np.sin(np.radians(self.pitch))) / self.metres**2

    def views(self, xyz: np.ndarray, source: Box) -> Iterator[tuple[str, Camera, np.ndarray]]:
        """Yield the key and camera of each view that some of the positions fall into, and the indices of
        those.
        """
        cells = np.floor((self._plane.project(xyz)[0] - 1e-4) / self.pixels - self.shift)
        corners = self._slid((cells + self.shift) * self.pixels, source).round().astype(np.int64)
        packed = (corners[:, 0] << 32) + corners[:, 1]
        order = np.argsort(packed, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(packed[order])) + 1):
            left, top = corners[members[0]].tolist()
            key = f"{self.heading:g}_{self.pitch:g}_{self.metres:g}_{left}_{top}"
            yield key, self._camera(left, top), members

    @cached_property
    def _plane(self) -> Camera:
        """Return a camera whose pixel (0, 0) shows the map's origin."""
        return Camera((0, 0, 0), self.heading, self.pitch, 0, self.pixels / self.metres)

    def _slid(self, corners: np.ndarray, source: Box) -> np.ndarray:
        """Views straight down slide in from the source's edge, as half-empty views encode badly."""
        if self.pitch < 90:
            return corners
        covered = self._plane.project(source.corners())[0]
        first = np.floor(covered.min(axis=0))
        last = np.ceil(covered.max(axis=0)) - self.pixels
        return np.maximum(np.minimum(corners, last), first)

    def _camera(self, left: int, top: int) -> Camera:
        (origin,), (step,) = self._plane.rays(np.array([[left, top]]) + self.pixels / 2)
        x, y, _ = (origin - step * origin[2] / step[2]).tolist()
        return replace(self._plane, position=(x, y, 0.0), pixels=self.pixels)


def lattices(settings: dict[str, Any], flat: bool, pixels: int) -> list[Lattice]:
    """Return the default method's directions.

    A flat image is turned and shifted, as it has no sides to see.
    """
    return [
        Lattice(**lattice, pixels=pixels) for lattice in settings["lattices"]["flat" if flat else "relief"]
    ]
