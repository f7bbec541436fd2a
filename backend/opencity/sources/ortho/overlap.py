"""Sheets that show one place differently, such as colour beside infrared, or two years."""

import numpy as np
import shapely

from opencity.errors import OpenCityError
from opencity.sources.files import Entry
from opencity.sources.ortho.mosaic import Mosaic
from opencity.sources.ortho.sheets import Sheet

SAME_PLACE = 0.8
"""Neighbours share less of a sheet than this, even the strips of a flight."""
FINER = 2
"""A small sheet with less than half the pixel area of a large one is an inset, and is meant to show."""
COMPARED_PAIRS = 12
WINDOW = 32
SAME_COLOUR = 6
"""Of 255, between the means of windows. Compressing or resampling a picture changes them less."""


def check_one_picture(subject: Entry, mosaic: Mosaic, sheets: list[Sheet]) -> None:
    """Refuse a delivery in which only the order of the names would decide what is read."""
    corners = np.array([mosaic.grid.box(sheet).ravel() for sheet in sheets])
    boxes = shapely.box(*corners.T)
    first, second = shapely.STRtree(boxes).query(boxes)
    pairs = np.column_stack([first, second])[first < second]
    shared = shapely.intersection(*boxes[pairs].T)
    areas = shapely.area(boxes)
    pixels = (areas / [sheet.width * sheet.height for sheet in sheets])[pairs]
    alike = pixels.max(axis=1) < FINER * pixels.min(axis=1)
    whole = np.where(alike, areas[pairs].min(axis=1), areas[pairs].max(axis=1))
    suspects = np.flatnonzero(shapely.area(shared) > SAME_PLACE * whole)
    for index in suspects[:: len(suspects) // COMPARED_PAIRS + 1]:
        pair = [sheets[number] for number in pairs[index]]
        if _differ(mosaic, pair, shared[index]):
            names = [sheet.file.path.relative_to(subject.path).as_posix() for sheet in pair]
            raise OpenCityError(
                subject,
                f"{names[0]} and {names[1]} are different pictures of the same place",
                f"Choose one, as in {pair[1].file}, or put the sheets of each kind in a folder of their own.",
            )


def _differ(mosaic: Mosaic, pair: list[Sheet], box: shapely.Polygon) -> bool:
    """Sheets that share a box but little data, as the halves of a clipped photo do, are neighbours."""
    left, top, right, bottom = box.bounds
    covered = np.zeros(2)
    shared = 0
    differences = []
    for across, down in np.ndindex(4, 4):
        centre = (left + (right - left) * (across + 0.5) / 4, top + (bottom - top) * (down + 0.5) / 4)
        low = np.array(centre).astype(int) - WINDOW // 2
        pictures = np.array([mosaic.picture([sheet], low, low + WINDOW) for sheet in pair])
        valid = pictures[:, 3] > 0
        both = valid.all(axis=0)
        covered += valid.sum(axis=(1, 2))
        shared += both.sum()
        if both.any():
            differences.append(np.ptp(pictures[:, :3, both].mean(axis=2), axis=0).max())
    return bool(shared > SAME_PLACE * covered.min() and np.mean(differences) > SAME_COLOUR)
