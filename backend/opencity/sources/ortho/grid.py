"""One grid of pixels for a whole mosaic, cut into squares."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from affine import Affine
from pyproj import CRS

from opencity.errors import OpenCityError
from opencity.geometry import Frame, Grid, apply_affine
from opencity.sources import limits
from opencity.sources.ortho.sheets import Sheet, converted

SIDE = 1024

Square = tuple[int, int]
"""These are its column and row among the squares."""


@dataclass(frozen=True)
class SheetGrid(Grid):
    """The grid of one sheet, carried on beyond its edges to hold the others."""

    crs: CRS

    @staticmethod
    def of(sheet: Sheet, step: Sequence[float] = (1, 1)) -> "SheetGrid":
        """Return the grid whose cells are `step` columns and rows of the sheet."""
        shape = math.ceil(sheet.height / step[1]), math.ceil(sheet.width / step[0])
        return SheetGrid(Frame(sheet.crs.srs), sheet.transform @ Affine.scale(*step), shape, sheet.crs)

    def to_sheet(self, sheet: Sheet, pixels: np.ndarray) -> np.ndarray:
        return apply_affine(~sheet.transform, converted(self.to_crs(pixels), self.crs, sheet.crs))

    def outline(self, sheet: Sheet) -> np.ndarray:
        """Return points on and within the sheet's edge, as columns and rows of this grid."""
        points = converted(apply_affine(sheet.transform, sheet.outline()), sheet.crs, self.crs)
        if not np.isfinite(points).all():
            raise OpenCityError(
                sheet.file, "lies too far from the other rasters", "Check its CRS and extent."
            )
        return self.from_crs(points).round(6)

    def span(self, sheet: Sheet) -> np.ndarray:
        """Return the sheet's lowest and highest column and row on this grid, (2, 2)."""
        pixels = self.outline(sheet)
        return np.array([pixels.min(axis=0), pixels.max(axis=0)])

    def pixel_area(self, sheet: Sheet) -> float:
        """Return about how many pixels of this grid one pixel of the sheet covers."""
        return float(np.ptp(self.span(sheet), axis=0).prod() / sheet.width / sheet.height)

    def step(self, sheet: Sheet, pixels: float = 1) -> tuple[int, int]:
        """Return how many whole columns and rows of the sheet fit into `pixels` of this grid."""
        centre = self.span(sheet).mean(axis=0)
        start, *ends = self.to_sheet(sheet, centre + np.array([[0, 0], [pixels, 0], [0, pixels]]))
        across, down = np.linalg.norm(np.array(ends) - start, axis=1)
        return max(int(across + 1e-3), 1), max(int(down + 1e-3), 1)

    def squares(
        self, sheets: list[Sheet], within: np.ndarray | None = None
    ) -> dict[Square, list[tuple[Sheet, np.ndarray]]]:
        """Return each square that a sheet touches, with those sheets and their boxes.

        Only squares `within` these lowest and highest columns and rows (2, 2) count, if they are given.
        """
        found: dict[Square, list[tuple[Sheet, np.ndarray]]] = defaultdict(list)
        for sheet in sheets:
            box = self.span(sheet)
            wanted = box if within is None else box.clip(*within)
            low = np.floor(wanted[0] / SIDE)
            high = np.ceil(wanted[1] / SIDE)
            SQUARES.check(len(found) + np.prod(high - low), sheet.file)
            for column, row in product(*map(range, low.astype(int), high.astype(int))):
                found[column, row].append((sheet, box))
        return dict(found)


SQUARES = limits.Limit(
    250_000, f"squares of {SIDE} pixels", "Clip the raster to the city, or at a URL give an --extent."
)
