"""One pass over a cloud: the mean score of each square of a lattice, and of each of the user's shapes."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.geometry import Grid
from opencity.reporting import Reporter
from opencity.scoring.cells import PointValues

_APART = 4
"""This many squares lie between two that are shown, or the five best would all lie on one roof."""


@dataclass(frozen=True)
class CellScores:
    grid: Grid
    """Its cells are the squares."""
    squares: np.ndarray
    """It holds (n, 2) rows and columns, from the lowest score to the highest."""
    square_scores: np.ndarray
    shape_scores: np.ndarray
    """It is NaN for a shape with no scored points."""
    shapes_seen: np.ndarray
    """It says whether each shape has points, scored or not."""

    def percentile(self, score: float) -> float:
        """The share of the squares that score lower, in per cent."""
        return 100 * float(np.searchsorted(self.square_scores, score)) / len(self.square_scores)

    def extremes(self, count: int) -> list[int]:
        """Up to `count` of the best squares and as many of the worst, kept apart; the highest first."""
        free = np.ones(len(self.squares), bool)
        chosen = list[int]()
        while free.any() and len(chosen) < 2 * count:
            chosen.append(int(np.flatnonzero(free)[0 if len(chosen) % 2 else -1]))
            free &= np.abs(self.squares - self.squares[chosen[-1]]).max(axis=1) > _APART
        return sorted(chosen, reverse=True)

    def outline(self, square: int) -> shapely.Polygon:
        return shapely.box(*self.grid.box(*self.squares[square]).edges)


def score_cells(
    cloud: StoredCloud,
    grid: Grid,
    scores: PointValues,
    shapes: np.ndarray,
    pooling: Pooling,
    reporter: Reporter,
) -> CellScores:
    """Return the mean of `scores` in each cell of `grid`, and in each of `shapes`."""
    squares = []
    of_shapes = np.zeros((len(shapes), 2))
    seen = np.zeros(len(shapes), bool)
    for chunk in reporter.track(cloud.chunks(), "Scoring"):
        values = scores(chunk)
        used = chunk.on(pooling.surfaces) & np.isfinite(values)
        summed = np.column_stack([np.where(used, values, 0), used]).astype(float)
        rows, columns = grid.cells(chunk.positions[used])
        squares.append(_totals(rows * grid.width + columns, summed[used]))
        for found, members in pooling.members(shapes, chunk):
            of_shapes[found] += members @ summed
            seen[found] |= members @ np.ones(len(chunk)) > 0
    keys, totals = _totals(*map(np.concatenate, zip(*squares, strict=True)))
    if not len(keys):
        raise cloud.no_values(pooling.surfaces)
    # A square at the city's edge has few points, and would reach either end by chance.
    full = totals[:, 1] >= np.median(totals[:, 1]) / 2
    keys = keys[full]
    means = _means(totals[full])
    order = np.argsort(means, kind="stable")
    places = np.column_stack(np.divmod(keys[order], grid.width))
    return CellScores(grid, places, means[order], _means(of_shapes), seen)


def _totals(keys: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unique, index = np.unique(keys, return_inverse=True)
    return unique, np.column_stack([np.bincount(index, column) for column in rows.T])


def _means(totals: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return totals[:, 0] / totals[:, 1]
