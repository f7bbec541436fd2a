"""Going through a wide view in the cloud's overview, also while that is still being made."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window, subdivide

from opencity.analysis.viewing.screen import Screen
from opencity.cloud.overview import Overview, trim_cache
from opencity.geometry import Grid
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map
from opencity.scoring.cells import CellMeans, window_of
from opencity.scoring.sketch import read_cells

APPROXIMATE = "This is an approximate overview, which misses small things. Zoom in for the exact map."
_SECONDS_A_MAP = 3
_SIDE = 2048
"""A wider view is mapped in blocks of so many cells, to bound the memory."""


def growing(overview: Overview, screen: Screen, reporter: Reporter) -> Iterator[tuple[Overview, float]]:
    """Yield the part of the overview that is ready, and its share of the view, until that is 1.

    What is lacking is made from the middle outwards. A view that holds no chunk yields nothing.
    """
    entries = overview.chunks(screen.box).entries
    ready = list(filter(overview.has, entries))
    names = {entry.name for entry in ready}
    middle = screen.box.corners()[:, :2].mean(axis=0)
    lacking = sorted(
        (entry for entry in entries if entry.name not in names),
        key=lambda entry: math.dist(entry.box.corners()[:, :2].mean(axis=0), middle),
    )
    due = time.monotonic() + (0 if ready else _SECONDS_A_MAP / 3)
    with closing(bounded_thread_map(overview.chunk, lacking)) as making:
        for entry in reporter.track(lacking, "Making the overview"):
            if ready and time.monotonic() >= due:
                yield overview.part(ready), len(ready) / len(entries)
                due = time.monotonic() + _SECONDS_A_MAP
            next(making)
            ready.append(entry)
    if lacking:
        trim_cache()
    if entries:
        yield overview, 1


class Cells(NamedTuple):
    """The evidence and the extent (2, rows, columns) in a window of a grid."""

    values: np.ndarray
    grid: Grid
    window: Window


def cells_in_view(means: CellMeans, screen: Screen, reporter: Reporter) -> Iterator[Cells]:
    """Yield the cells in view, block by block. Nothing beyond a block's edge is scored for it."""
    window = window_of(means.grid, screen.box)
    for block in subdivide(window, _SIDE, _SIDE) if window else ():
        part = means.within(block)
        part.score([block], reporter)
        yield Cells(read_cells(part, block), means.grid, block)


def foreseen(cells: Cells, before: CellMeans, after: CellMeans) -> Cells:
    """Return `cells` plus what has changed there in the overview, which is known long before they are."""
    column, row, width, height = cells.window.flatten()
    box = cells.grid.box(row, column, height, width)
    if not (window := window_of(after.grid, box)):
        return cells
    change = np.nan_to_num(after.read(window)[0] - before.read(window)[0])
    x = box.west + 0.5 + np.arange(width)
    y = box.north - 0.5 - np.arange(height)
    columns = after.grid.cells(np.column_stack([x, x * 0]))[1] - window.col_off
    rows = after.grid.cells(np.column_stack([y * 0, y]))[0] - window.row_off
    return cells._replace(
        values=cells.values + change.take(columns, 2, mode="clip").take(rows, 1, mode="clip")
    )


def overview_note(share: float) -> str:
    """Return what a user must know of a map from so much of the overview."""
    return APPROXIMATE if share == 1 else f"The overview is being made, once: {share:.0%} of the view so far."
