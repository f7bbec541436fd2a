"""A chunk's points, and the patch that each falls on in every view that sees it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opencity.cloud.view import ViewGeometry
from opencity.io.arrays import save_arrays


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray
    """It holds (n, 3) float64, in the frame's metres."""
    colours: np.ndarray
    """It holds (n, 3) uint8 sRGB."""
    normals: np.ndarray
    """It holds (n, 3) float32, of unit length."""
    top: np.ndarray
    """It holds (n,) bool: seen from straight above."""

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, which: np.ndarray) -> "Points":
        return Points(self.xyz[which], self.colours[which], self.normals[which], self.top[which])

    @staticmethod
    def joined(groups: Iterable["Points"]) -> "Points":
        none = np.empty((0, 3)), np.empty((0, 3), np.uint8), np.empty((0, 3), np.float32), np.empty(0, bool)
        columns = zip(none, *((it.xyz, it.colours, it.normals, it.top) for it in groups), strict=True)
        return Points(*map(np.concatenate, columns))


STEPS_A_METRE = 100


@dataclass(frozen=True)
class Links:
    """The points of a chunk that one view sees."""

    view: str
    points: np.ndarray
    """It holds (n,) ascending indices of points."""
    patches: np.ndarray
    """It holds (n,) the patch that each falls on."""
    weights: np.ndarray
    """It holds (n,) from 0 to 1: how much this view counts in the point's mean."""


def save_chunk(path: Path, points: Points, links: Sequence[Links]) -> None:
    """Positions and point numbers are stored as differences from the one before, to compress well."""
    steps = (points.xyz * STEPS_A_METRE).round().astype(np.int64)

    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *arrays])

    arrays = {
        "start": steps[:1].sum(axis=0)[:, None],
        "steps": np.diff(steps, axis=0, prepend=steps[:1]).T.astype(np.int32),
        "colours": points.colours.T,
        "normals": (points.normals.T * 127).round().astype(np.int8),
        "top": points.top,
        "views": np.array([it.view for it in links], "S"),
        "counts": np.array([len(it.points) for it in links], np.int32),
        "points": np.diff(joined([it.points for it in links]), prepend=0).astype(np.int32),
        "patches": joined([it.patches for it in links]).astype(np.int16),
        "weights": np.ceil(joined([it.weights for it in links]) * 15).astype(np.uint8),
    }
    save_arrays(path, arrays)


_LEAST_WEIGHT = 0.1


def link(
    key: str, geometry: ViewGeometry, xyz: np.ndarray, among: np.ndarray, tolerance: float, fade: float = 0
) -> Links:
    """Link those of the points `xyz[among]` that lie within `tolerance` metres of what the view shows.

    Weights fade over the outer `fade` of the image's width, so that its border leaves no seam in a map.
    """
    pixels, depth = geometry.camera.project(xyz[among])
    across = pixels / geometry.camera.pixels
    margin = np.minimum(across, 1 - across).min(axis=1)
    inside = np.flatnonzero(margin > -1e-6)
    column, row = (across[inside] * len(geometry.patches)).astype(int).clip(0, len(geometry.patches) - 1).T
    patches = geometry.patches[row, column]
    seen = (patches >= 0) & (np.abs(depth[inside] - geometry.depth[row, column]) <= tolerance)
    inside = inside[seen]
    weights = (margin[inside] / fade).clip(_LEAST_WEIGHT, 1) if fade else np.ones(len(inside))
    return Links(key, among[inside], patches[seen], weights)
