"""How many people a square metre of building holds, judged by how it looks.

`options/data/building_uses.json` holds the phrases and numbers. `benchmarks/disaggregation.py` tests them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from opencity.options import packaged

_NEIGHBOURS = 12
_NEIGHBOUR_METRES = 60
_NEIGHBOURS_M2 = 300
"""One roof says little about a building's use. Its neighbours count as much as this area of its own."""


@dataclass(frozen=True)
class Uses:
    """The uses that a building may have, such as houses and industry."""

    phrases: list[str]
    averaging: np.ndarray
    """It holds (phrases, uses), and turns similarities to the phrases into each use's log odds."""
    occupancy: np.ndarray
    """It is each use's residents per floor area, where that of houses is 1."""
    floors: np.ndarray
    """These are each use's usual floors, for where none are known."""

    @staticmethod
    def of(entries: Mapping[str, Any] | None = None) -> "Uses":
        """Return the packaged uses, or those of other `entries`."""
        entries = entries or packaged("building_uses")
        uses = list(entries["uses"].values())
        sizes = [len(use["phrases"]) for use in uses]
        return Uses(
            [phrase for use in uses for phrase in use["phrases"]],
            entries["gain"] * np.repeat(np.eye(len(uses)) / sizes, sizes, axis=0),
            np.array([use["occupancy"] for use in uses]),
            np.array([use["floors"] for use in uses]),
        )

    def residents(self, looks: np.ndarray, has_floors: bool) -> np.ndarray:
        """Return the relative residents per floor area, or without `has_floors` per area of roof."""
        return softmax(looks @ self.averaging, axis=1) @ (self.occupancy * (1 if has_floors else self.floors))


def steadied(looks: np.ndarray, roof_m2: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Return `looks` (n, phrases) drawn towards those of the roofs nearby, the more the less roof one has."""
    roofed = np.flatnonzero(roof_m2 > 0)
    if not len(roofed):
        return looks
    distances, nearest = KDTree(xy[roofed]).query(xy, _NEIGHBOURS, distance_upper_bound=_NEIGHBOUR_METRES)
    nearest = roofed[nearest.clip(max=len(roofed) - 1)]
    weights = np.isfinite(distances) * roof_m2[nearest].clip(max=_NEIGHBOURS_M2)
    # A target with no roof in reach looks like the average.
    around = np.tile(np.average(looks, axis=0, weights=roof_m2), (len(looks), 1))
    for rows, weight in zip(nearest.T, weights.T, strict=True):
        around += weight[:, None] * looks[rows]
    around /= 1 + weights.sum(axis=1, keepdims=True)
    own = (roof_m2 / (roof_m2 + _NEIGHBOURS_M2))[:, None]
    return own * looks + (1 - own) * around
