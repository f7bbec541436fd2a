"""Sheets that show one place differently, such as colour beside infrared, two years, or a DSM and a DTM."""

from collections.abc import Callable, Iterator

import numpy as np
import shapely

from opencity.errors import OpenCityError
from opencity.sources.ortho.grid import SheetGrid
from opencity.sources.ortho.heights import HeightModel
from opencity.sources.ortho.mosaic import Mosaic
from opencity.sources.ortho.sheets import Sheet

SAME_PLACE = 0.8
"""Neighbours share less of a sheet than this, even the strips of a flight."""
FINER = 2
"""A small sheet with less than half the pixel area of a large one is an inset, and is meant to show."""
COMPARED_PAIRS = 12
WINDOW = 32
SAME_COLOUR = 6
"""This is the difference, out of 255, between the means of windows. Compressing or resampling an image
changes them less.
"""
SAME_HEIGHT_METRES = 0.25

WindowReader = Callable[[Sheet, np.ndarray], np.ndarray]
"""It reads (bands, pixels) of a sheet, from a window's lowest column and row on the grid. NoData is NaN."""


def check_one_picture(subject: object, mosaic: Mosaic, sheets: list[Sheet]) -> None:
    """Refuse a delivery in which only the order of the names would decide what is read."""

    def colours(sheet: Sheet, low: np.ndarray) -> np.ndarray:
        picture = mosaic.picture([sheet], low, low + WINDOW).reshape(4, -1)
        return np.where(picture[3] > 0, picture[:3], np.nan)

    for pair, box in _on_one_place(mosaic.grid, sheets):
        if _difference(colours, pair, box) > SAME_COLOUR:
            raise _rivals(subject, pair, "images")


def check_one_surface(subject: object, grid: SheetGrid, surface: HeightModel, sheets: list[Sheet]) -> None:
    """Refuse such a delivery of heights."""

    def heights(sheet: Sheet, low: np.ndarray) -> np.ndarray:
        return surface.sheet_heights(sheet, low + np.indices((WINDOW, WINDOW)).reshape(2, -1).T)[None]

    for pair, box in _on_one_place(grid, sheets):
        if _difference(heights, pair, box) > SAME_HEIGHT_METRES:
            raise _rivals(subject, pair, "heights")


def _on_one_place(grid: SheetGrid, sheets: list[Sheet]) -> Iterator[tuple[list[Sheet], shapely.Polygon]]:
    """Yield a sample of the pairs of sheets that are neither neighbours nor insets, with their shared box."""
    boxes = shapely.box(*np.array([grid.span(sheet).ravel() for sheet in sheets]).T)
    first, second = shapely.STRtree(boxes).query(boxes)
    pairs = np.column_stack([first, second])[first < second]
    shared = shapely.intersection(*boxes[pairs].T)
    areas = shapely.area(boxes)
    pixels = (areas / [sheet.width * sheet.height for sheet in sheets])[pairs]
    alike = pixels.max(axis=1) < FINER * pixels.min(axis=1)
    whole = np.where(alike, areas[pairs].min(axis=1), areas[pairs].max(axis=1))
    suspects = np.flatnonzero(shapely.area(shared) > SAME_PLACE * whole)
    for index in suspects[:: len(suspects) // COMPARED_PAIRS + 1]:
        yield [sheets[number] for number in pairs[index]], shared[index]


def _difference(read: WindowReader, pair: list[Sheet], box: shapely.Polygon) -> float:
    """Sheets that share a box but little data, as the halves of a clipped photo do, differ by 0."""
    corner, opposite = np.reshape(box.bounds, (2, 2))
    covered = np.zeros(2)
    shared = 0
    differences = []
    for place in np.ndindex(4, 4):
        low = (corner + (opposite - corner) * (np.array(place) + 0.5) / 4).astype(int) - WINDOW // 2
        values = np.array([read(sheet, low) for sheet in pair])
        valid = np.isfinite(values[:, 0])
        both = valid.all(axis=0)
        covered += valid.sum(axis=1)
        shared += both.sum()
        if both.any():
            differences.append(np.ptp(values[:, :, both].mean(axis=2), axis=0).max())
    return float(np.mean(differences)) if shared > SAME_PLACE * covered.min() else 0.0


def _rivals(subject: object, pair: list[Sheet], what: str) -> OpenCityError:
    first, second = (sheet.file for sheet in pair)
    names = (first, second) if first.path.name == second.path.name else (first.path.name, second.path.name)
    return OpenCityError(
        subject,
        f"{names[0]} and {names[1]} are different {what} of the same place",
        f"Choose one, as in {second}, or put the sheets of each kind in a folder of their own.",
    )
