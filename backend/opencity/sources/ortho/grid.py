"""One grid of pixels for a whole mosaic, cut into squares."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
from affine import Affine
from pyproj import CRS

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.ortho.sheets import Sheet, applied, converted

SIDE = 1024

Square = tuple[int, int]
"""Its column and row among the squares."""


@dataclass(frozen=True)
class Grid:
    crs: CRS
    transform: Affine

    def to_sheet(self, sheet: Sheet, pixels: np.ndarray) -> np.ndarray:
        return applied(~sheet.transform, converted(applied(self.transform, pixels), self.crs, sheet.crs))

    def outline(self, sheet: Sheet) -> np.ndarray:
        """Return points on and within the sheet's edge, as columns and rows of this grid."""
        points = converted(applied(sheet.transform, sheet.outline()), sheet.crs, self.crs)
        if not np.isfinite(points).all():
            raise OpenCityError(
                sheet.file, "lies too far from the other rasters", "Check its CRS and extent."
            )
        return applied(~self.transform, points).round(6)

    def box(self, sheet: Sheet) -> np.ndarray:
        """The sheet's lowest and highest column and row on this grid, (2, 2)."""
        pixels = self.outline(sheet)
        return np.array([pixels.min(axis=0), pixels.max(axis=0)])

    def pixel_area(self, sheet: Sheet) -> float:
        """Return about how many pixels of this grid one pixel of the sheet covers."""
        return float(np.ptp(self.box(sheet), axis=0).prod() / sheet.width / sheet.height)

    def step(self, sheet: Sheet, pixels: float = 1) -> tuple[int, int]:
        """How many whole columns and rows of the sheet fit into `pixels` of this grid."""
        centre = self.box(sheet).mean(axis=0)
        start, *ends = self.to_sheet(sheet, centre + np.array([[0, 0], [pixels, 0], [0, pixels]]))
        across, down = np.linalg.norm(np.array(ends) - start, axis=1)
        return max(int(across + 1e-3), 1), max(int(down + 1e-3), 1)

    def squares(self, sheets: list[Sheet]) -> dict[Square, list[tuple[Sheet, np.ndarray]]]:
        """Each square that a sheet touches, with those sheets and their boxes."""
        found: dict[Square, list[tuple[Sheet, np.ndarray]]] = defaultdict(list)
        for sheet in sheets:
            box = self.box(sheet)
            low, high = np.floor(box[0] / SIDE), np.ceil(box[1] / SIDE)
            SQUARES.check(len(found) + np.prod(high - low), sheet.file)
            for column, row in product(*map(range, low.astype(int), high.astype(int))):
                found[column, row].append((sheet, box))
        return dict(found)


SQUARES = limits.Limit(250_000, f"squares of {SIDE} pixels", "Clip the raster to the city.")
