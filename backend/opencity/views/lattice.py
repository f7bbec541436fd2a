"""The default method's views: parallel projections, tiled on lattices that are fixed to the map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opencity.geometry import Box
from opencity.views.camera import Camera

MOST_FITTED = 8
"""Past so many views in a row a fit saves little, and views fixed to the map suit two dates better."""


@dataclass(frozen=True)
class Lattice:
    """One direction's image plane, cut into square views. Every position belongs to exactly one of them."""

    heading: float
    pitch: float
    metres: float
    shift: tuple[float, float]
    """This is the shift of the lattice, in views to the right and down, so that the borders of two lattices
    do not coincide.
    """
    tile_pixels: int
    """This is the size of image that the encoder takes."""
    tiles: int = 2
    """A view is so many of the encoder's images wide."""
    fitted: bool = False
    """It says whether a small piece of imagery gets the fewest views that cover it, evenly spaced."""
    draft: bool = False
    """It says whether a draft has these views."""

    @property
    def views_a_square_metre(self) -> float:
        """Return their number on level ground."""
        return float(np.sin(np.radians(self.pitch))) / self.metres**2

    @property
    def pixels(self) -> int:
        return self.tiles * self.tile_pixels

    def views(
        self, xyz: np.ndarray, source: Box, pieces: Sequence[Box] = ()
    ) -> Iterator[tuple[str, Camera, np.ndarray]]:
        """Yield the key and camera of each view that some of the positions belong to, and the indices of
        those. `pieces` are the separate stretches of an orthophoto.
        """
        on_plane = self._plane.project(xyz)[0] - 1e-4
        fixed = (np.floor(on_plane / self.pixels - self.shift) + self.shift) * self.pixels
        corners = self._slid(fixed, source)
        for piece in pieces if self.fitted else ():
            own = piece.holds(xyz)
            corners[own] = self._fitted(self._slid(fixed[own], piece), on_plane[own], piece)
        corners = corners.round().astype(np.int64)
        packed = (corners[:, 0] << 32) + corners[:, 1]
        order = np.argsort(packed, kind="stable")
        size = f"{self.metres:g}" if self.tiles == 2 else f"{self.metres:g}x{self.tiles}"
        for members in np.split(order, np.flatnonzero(np.diff(packed[order])) + 1):
            left, top = corners[members[0]].tolist()
            yield f"{self.heading:g}_{self.pitch:g}_{size}_{left}_{top}", self._camera(left, top), members

    @cached_property
    def _plane(self) -> Camera:
        """Return a camera whose pixel (0, 0) shows the map's origin."""
        return Camera((0, 0, 0), self.heading, self.pitch, 0, self.pixels / self.metres)

    def _slid(self, corners: np.ndarray, source: Box) -> np.ndarray:
        """Views straight down slide in from the source's edge, as half-empty views encode badly."""
        if self.pitch < 90:
            return corners
        first, last = self._outermost(source)
        return np.maximum(np.minimum(corners, last), first)

    def _fitted(self, corners: np.ndarray, on_plane: np.ndarray, piece: Box) -> np.ndarray:
        """Along a short side of `piece`, give each position the nearest of evenly spaced views."""
        for axis, (first, last) in enumerate(zip(*self._outermost(piece), strict=True)):
            count = 1 + int(np.ceil(max(last - first, 0) / self.pixels))
            if count <= MOST_FITTED:
                starts = np.linspace(first, last, count).round()
                borders = (starts[:-1] + self.pixels + starts[1:]) / 2
                corners[:, axis] = starts[np.searchsorted(borders, on_plane[:, axis])]
        return corners

    def _outermost(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """Return the corners of the first and the last view that lie on `box`, as columns and rows."""
        covered = self._plane.project(box.corners())[0]
        return np.floor(covered.min(axis=0)), np.ceil(covered.max(axis=0)) - self.pixels

    def _camera(self, left: int, top: int) -> Camera:
        (origin,), (step,) = self._plane.rays(np.array([[left, top]]) + self.pixels / 2)
        x, y, _ = (origin - step * origin[2] / step[2]).tolist()
        return replace(self._plane, position=(x, y, 0.0), pixels=self.pixels)


def lattices(settings: dict[str, Any], flat: bool, tile_pixels: int) -> list[Lattice]:
    """Return the default method's directions.

    A flat image is turned and shifted, as it has no sides to see.
    """
    recorded = settings["lattices"]["flat" if flat else "relief"]
    return [Lattice(**lattice, tile_pixels=tile_pixels) for lattice in recorded]
