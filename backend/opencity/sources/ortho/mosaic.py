"""Sheets joined into one image, and its squares as textured grids of triangles."""

from dataclasses import dataclass, replace

import numpy as np
from affine import Affine
from rasterio.enums import Resampling
from rasterio.warp import reproject

from opencity.geometry import Box, apply_affine
from opencity.sources.model import Mesh
from opencity.sources.ortho.collars import SheetReader
from opencity.sources.ortho.colours import Stretch
from opencity.sources.ortho.grid import SIDE, SheetGrid, Square
from opencity.sources.ortho.heights import HeightModel
from opencity.sources.ortho.sheets import Sheet, outline
from opencity.sources.place.placement import Placement

APRON = 16
"""These are the pixels that a square shares with each neighbour, so that filtering sees no seam."""


@dataclass(frozen=True)
class Mosaic:
    grid: SheetGrid
    placement: Placement
    stretch: Stretch
    spacing: int
    surface: HeightModel | None

    def to_frame(self, pixels: np.ndarray, heights: np.ndarray | float) -> np.ndarray:
        return on_map(self.placement, self.grid.transform, pixels, heights)

    def has_height(self, xy: np.ndarray) -> np.ndarray:
        """Return which positions (n, 2) in the frame have a height in the surface model."""
        if self.surface is None:
            return np.zeros(len(xy), bool)
        place = self.placement.place
        own = self.placement.frame.to_crs(xy, place.crs) - place.matrix[:2, 3]
        return np.isfinite(self.surface.measured(self.grid.from_crs(own)))

    def picture(self, sheets: list[Sheet], low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return (4, rows, columns) of the grid. Where sheets overlap, the first that has data shows."""
        picture = np.zeros((4, *(high - low)[::-1]), np.uint8)
        for sheet in reversed(sheets):
            pixels = self.grid.to_sheet(sheet, outline(*low, *high))
            for read in self._reader(sheet).layers(pixels):
                self._paint(picture, self.grid.transform @ Affine.translation(*low), *read, sheet)
        return picture

    def has_blanks(self, sheet: Sheet, low: np.ndarray, high: np.ndarray) -> bool:
        """Return whether `picture` leaves out pixels of this sheet that the file does not declare NoData."""
        return self._reader(sheet).has_blanks(self.grid.to_sheet(sheet, outline(*low, *high)))

    def _reader(self, sheet: Sheet) -> SheetReader:
        corners = self.grid.span(sheet).mean(axis=0) + np.array([[0, 0], [1, 0], [0, 1]])
        square_metres, pixels = (
            abs(np.linalg.det(points[1:, :2] - points[0, :2]))
            for points in (self.to_frame(corners, 0), self.grid.to_sheet(sheet, corners))
        )
        return SheetReader(sheet, self.stretch, self.grid.step(sheet), float(np.sqrt(square_metres / pixels)))

    def _paint(
        self, picture: np.ndarray, place: Affine, rgba: np.ndarray, source: Affine, sheet: Sheet
    ) -> None:
        shift = ~place @ source
        column = round(shift.c)
        row = round(shift.f)
        if sheet.crs == self.grid.crs and shift.almost_equals(Affine.translation(column, row), 1e-5):
            target = picture[:, max(row, 0) :, max(column, 0) :]
            rgba = rgba[:, max(-row, 0) :, max(-column, 0) :][:, : target.shape[1], : target.shape[2]]
            np.copyto(target[:, : rgba.shape[1], : rgba.shape[2]], rgba, where=rgba[3] > 0)
            return
        warped = np.zeros_like(picture)
        reproject(
            rgba,
            warped,
            src_transform=source,
            src_crs=sheet.crs.to_wkt(),
            dst_transform=place,
            dst_crs=self.grid.crs.to_wkt(),
            src_alpha=4,
            dst_alpha=4,
            resampling=Resampling.bilinear,
        )
        warped[3] = np.where(warped[3] > 0, 255, 0)
        np.copyto(picture, warped, where=warped[3] > 0)


@dataclass(frozen=True)
class OrthoPart:
    key: str
    bounds: Box
    mosaic: Mosaic
    sheets: list[Sheet]
    box: np.ndarray
    """These are its lowest and highest column and row on the grid, (2, 2)."""

    def has_blanks(self) -> bool:
        return any(self.mosaic.has_blanks(sheet, *self.box) for sheet in self.sheets)

    def load(self) -> list[Mesh]:
        low = np.floor(self.box[0]).astype(int) - APRON
        high = np.ceil(self.box[1]).astype(int) + APRON
        picture = self.mosaic.picture(self.sheets, low, high)
        if not picture[3, APRON:-APRON, APRON:-APRON].any():
            return []
        columns, rows = (_lines(start, end, self.mosaic.spacing) for start, end in self.box.T)
        pixels = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
        vertices = self.mosaic.to_frame(
            pixels, self.mosaic.surface.heights(pixels) if self.mosaic.surface else 0
        )
        faces = _faces(len(rows), len(columns), self.mosaic.grid.transform.determinant > 0)
        texture = np.dstack(list(picture[:3] if picture[3].all() else picture))
        return [Mesh(vertices, faces, ((pixels - low) / (high - low)).astype(np.float32), texture)]


def square_part(
    mosaic: Mosaic, square: Square, squares: dict[Square, list[tuple[Sheet, np.ndarray]]]
) -> OrthoPart:
    boxes = np.array([box for _, box in squares[square]])
    low = np.array(square) * SIDE
    box = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)]).clip(low, low + SIDE)
    corners = mosaic.to_frame(outline(*box.ravel()), 0)
    bottom, top = mosaic.surface.range(square) if mosaic.surface else (0, 0)
    bounds = replace(Box.around(corners).grown(0.01), bottom=bottom - 0.01, top=top + 0.01)
    return OrthoPart(f"{square[0]},{square[1]}", bounds, mosaic, [sheet for sheet, _ in squares[square]], box)


def on_map(
    placement: Placement, transform: Affine, pixels: np.ndarray, heights: np.ndarray | float
) -> np.ndarray:
    xyz = placement.to_frame(np.column_stack([apply_affine(transform, pixels), np.zeros(len(pixels))]))
    xyz[:, 2] = heights
    return xyz


def _lines(start: float, end: float, spacing: int) -> np.ndarray:
    """`start`, `end` and the multiples of `spacing` between them."""
    return np.unique(
        (np.arange(np.floor(start / spacing), np.ceil(end / spacing) + 1) * spacing).clip(start, end)
    )


def _faces(rows: int, columns: int, rows_go_north: bool) -> np.ndarray:
    """Return two triangles a cell, facing up."""
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)
    return faces[:, ::-1].copy() if rows_go_north else faces
