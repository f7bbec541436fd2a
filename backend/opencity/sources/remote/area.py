"""The area of interest in a tree of tiles: what meets it is read, and the rest waits for a view."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Generic, TypeVar

import numpy as np
import shapely

from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.sources.model import Branch, Part
from opencity.sources.place.placement import EARTH_RADIUS, Placement
from opencity.sources.tiles.detail import Detail, Node

Tile = TypeVar("Tile", bound=Node)
FLAT_METRES = 5000
"""Within this the Earth's curve does not move a box's faces by more than its margin."""


class TreeInArea(Generic[Tile]):
    """`corners` gives those (n, 3) of a tile's volume, in the file's coordinates, or None if unknown."""

    def __init__(
        self,
        area: shapely.Geometry,
        placement: Placement,
        corners: Callable[[Tile], np.ndarray | None],
        resolution: float,
    ) -> None:
        self._area = area
        self._placement = placement
        self._corners = corners
        self.detail = Detail[Tile](resolution, self.is_outside)

    def is_outside(self, tile: Tile) -> bool:
        corners = self._corners(tile)
        if corners is None:
            return False
        outline = shapely.convex_hull(shapely.multipoints(self._placement.to_frame(corners)[:, :2]))
        # A volume's edges are curved on the map.
        return not shapely.dwithin(self._area, outline, outline.length**2 / 16 / EARTH_RADIUS)

    def branches(self, parts: Callable[[Tile], Sequence[Part]]) -> list[Branch]:
        """Return what `detail.chosen` has passed by. `parts` fetches a tile of the chosen level."""
        return [self._branch(tile, parts, np.empty((0, 3))) for tile in self.detail.passed]

    def _branch(self, tile: Tile, parts: Callable[[Tile], Sequence[Part]], above: np.ndarray) -> Branch:
        """A tile with no known volume has that of the tile `above` it."""
        own = self._corners(tile)
        corners = above if own is None else own

        @cache  # Several scenes may share a source.
        def unfold() -> list[Part | Branch]:
            is_shown, children = self.detail.step(tile)
            below = [self._branch(child, parts, corners) for child in children]
            return [*(parts(tile) if is_shown else ()), *below]

        in_frame = self._placement.to_frame(corners)
        is_small_box = len(corners) == 8 and np.ptp(in_frame, axis=0).max() < FLAT_METRES
        return Branch(tile.key, self._placement.bounds(corners), unfold, in_frame if is_small_box else None)


def misses(subject: object, source: object, boxes: Iterable[Box], frame: Frame) -> OpenCityError:
    """Return the error for an area that lies beside `source`, whose pieces have `boxes`."""
    spans = ", ".join(f"{value:.0f}" for value in Box.union(boxes).in_crs(frame))
    return OpenCityError(
        subject,
        f"the area misses {source}, which spans {spans} in {frame.name}",
        "Give an area within that, and check its CRS.",
    )
