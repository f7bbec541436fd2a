"""Objects as cells and not as polygons, which is many times as fast, to show while the outlines are made.

It follows the rules of `outlines.py`, but knows nothing beyond its window.
"""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window, subdivide
from scipy import ndimage

from opencity.geometry import Grid
from opencity.resources import bounded_thread_map
from opencity.scoring.cells import CellMeans
from opencity.scoring.evidence import Evidence
from opencity.scoring.outlines import HOLE_STEP, SMALL_HOLE, heights, speaks_against
from opencity.scoring.verdicts import rejected


@dataclass(frozen=True)
class Sketch:
    """The candidates in a window."""

    percents: np.ndarray
    """It holds (rows, columns) uint8: the confidence of each cell's candidate, or 0."""
    seen: np.ndarray
    confidence: np.ndarray
    """It holds each candidate's, as `areas` holds its square metres."""
    areas: np.ndarray


def in_percents(confidence: np.ndarray) -> np.ndarray:
    """Return whole percents, rounded down, so that one compares with a threshold as the confidence does."""
    return (confidence * 100).clip(0, 100).astype(np.uint8)


def read_cells(means: CellMeans, window: Window) -> np.ndarray:
    """Return the evidence and the extent (2, rows, columns), read on two threads."""
    halves = subdivide(window, window.height // 2 + 1, window.width)
    return np.hstack(list(bounded_thread_map(lambda half: means.read(half)[0], halves)))


def sketch(
    cells: np.ndarray, grid: Grid, window: Window, asked: Evidence, least: float, min_area: float
) -> Sketch:
    """Return the candidates in a window's `cells` that reach the confidence `least` and `min_area` m²."""
    evidence, extent = cells
    cell_area = grid.cell_size**2
    inside = heights(extent, grid.cell_size) > 0
    holes, count = ndimage.label(~inside)
    step = max(round(HOLE_STEP / grid.cell_size), 1)
    against = holes[::step, ::step][speaks_against(extent[::step, ::step])]
    is_real = np.bincount(against, minlength=count + 1) * step**2 * cell_area >= SMALL_HOLE
    is_real[np.concatenate([holes[0], holes[-1], holes[:, 0], holes[:, -1]])] = True
    is_real[0] = False
    labels, count = ndimage.label(~is_real.take(holes))
    own = labels[inside]
    peaks = np.full(count + 1, -np.inf, np.float32)
    np.maximum.at(peaks, own, evidence[inside])
    areas = np.bincount(own, minlength=count + 1) * cell_area
    confidence = asked.scale.confidence(peaks)
    given = (_near(xy, labels, count, grid, window) for xy in (asked.verdicts.yes, asked.verdicts.no))
    kept = (areas >= min_area) & (confidence >= least) & ~rejected(next(given), next(given), areas)
    return Sketch(
        in_percents(confidence * kept).take(labels), np.isfinite(extent), confidence[kept], areas[kept]
    )


def _near(positions: np.ndarray, labels: np.ndarray, count: int, grid: Grid, window: Window) -> np.ndarray:
    """Return which labels lie in or beside the cell of any of `positions`."""
    is_near = np.zeros(count + 1, bool)
    rows, columns = grid.cells(positions)
    for row, column in zip(rows - window.row_off, columns - window.col_off, strict=True):
        is_near[labels[max(row - 1, 0) : max(row + 2, 0), max(column - 1, 0) : max(column + 2, 0)]] = True
    return is_near
