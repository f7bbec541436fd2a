"""The heights under an orthophoto, from a surface model."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from rasterio.enums import Resampling
from scipy import ndimage

from opencity.errors import OpenCityError
from opencity.geometry import apply_affine
from opencity.reporting import Reporter
from opencity.sources.ortho.grid import SIDE, SheetGrid, Square
from opencity.sources.ortho.sheets import Sheet, outline
from opencity.sources.place.georeference import metres_per_height_unit
from opencity.sources.store import Record, stored

LOWEST = -500
HIGHEST = 9000
"""It is in metres. Beyond them a value is a NoData that the file forgot to declare, such as -9999."""
FEET = ("ft", "foot", "feet", "us survey foot", "us-ft", "ftus")


@dataclass(frozen=True)
class _Layer:
    sheet: Sheet
    box: np.ndarray
    step: tuple[int, int]
    scale: float
    offset: float


class HeightModel:
    """A height is a function of its place alone, so that neighbouring squares meet exactly.

    Holes take the ground level of the squares round them. `spacing` is the mesh's, in pixels of `grid`.
    """

    def __init__(
        self, sheets: list[Sheet], grid: SheetGrid, spacing: int, squares: list[Square], reporter: Reporter
    ) -> None:
        self._grid = grid
        self._spacing = spacing
        self._layers = [_layer(sheet, grid, spacing) for sheet in sheets]
        self._boxes = np.array([layer.box for layer in self._layers])
        stamps = [
            [file.stamp for file in sheet.files] + [sheet.crs.srs, sheet.transform[:6], sheet.table]
            for sheet in sheets
        ]
        key = ["surface", stamps, grid.crs.srs, grid.transform[:6], spacing, squares]
        _, record = stored(key, partial(self._survey, squares, reporter))
        self._ranges = dict(zip(squares, np.array(record["ranges"], float), strict=True))
        self.uncovered = sum(bool(np.isnan(levels[0])) for levels in self._ranges.values()) / len(squares)
        if self.uncovered == 1:
            raise OpenCityError(
                sheets[0].file,
                "has no heights under the orthophoto",
                "Choose a surface model of the same area.",
            )
        self._first = np.min(squares, axis=0)
        self._ground = self._ground_levels(squares)

    def heights(self, pixels: np.ndarray) -> np.ndarray:
        """Return metres, at (n, 2) columns and rows of the grid."""
        heights = self.measured(pixels)
        return np.where(np.isnan(heights), self._fill(pixels), heights)

    def measured(self, pixels: np.ndarray) -> np.ndarray:
        """Return `heights` with NaN in the holes."""
        heights = np.full(len(pixels), np.nan)
        for layer in self._layers_near(pixels):
            heights = np.where(np.isnan(heights), self._sampled(layer, pixels), heights)
        return heights

    def sheet_heights(self, sheet: Sheet, pixels: np.ndarray) -> np.ndarray:
        """Return the metres of one of the sheets alone, with NaN where it has none."""
        return self._sampled(next(layer for layer in self._layers if layer.sheet is sheet), pixels)

    def range(self, square: Square) -> tuple[float, float]:
        """Return the lowest and highest that `heights` can give in the square."""
        low, _, high = self._ranges[square]
        fill = self._fill(_outline(square))
        return float(np.nanmin([low, fill.min()])), float(np.nanmax([high, fill.max()]))

    def _layers_near(self, pixels: np.ndarray) -> list[_Layer]:
        near = (self._boxes[:, 0] <= pixels.max(axis=0)) & (self._boxes[:, 1] >= pixels.min(axis=0))
        return [self._layers[index] for index in np.flatnonzero(near.all(axis=1))]

    def _metres(self, layer: _Layer, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the model round its own pixels `at`, with NaN for holes, and `at` within that window."""
        size = np.array([layer.sheet.width, layer.sheet.height])
        whole = np.maximum(size // layer.step, 1) * layer.step
        # Whole cells only: a cut one at the edge would shift the others, differently in each window.
        read = layer.sheet.read([1], np.minimum(at, whole - layer.step), layer.step, Resampling.nearest)
        if read is None:
            return np.full((1, 1), np.nan), at
        values, valid, transform = read
        metres = values[0].astype(np.float64) * layer.scale + layer.offset
        metres[~(valid & (metres > LOWEST) & (metres < HIGHEST))] = np.nan
        return metres, apply_affine(~transform @ layer.sheet.transform, at)

    def _sampled(self, layer: _Layer, pixels: np.ndarray) -> np.ndarray:
        at = self._grid.to_sheet(layer.sheet, pixels).round(6)
        metres, within = self._metres(layer, at)
        sample = partial(ndimage.map_coordinates, coordinates=within.T[::-1] - 0.5, order=1, mode="nearest")
        weight = sample(np.isfinite(metres).astype(float))
        inside = ((at >= 0) & (at <= (layer.sheet.width, layer.sheet.height))).all(axis=1)
        return sample(np.nan_to_num(metres)) / np.where(inside & (weight > 0.01), weight, np.nan)

    def _survey(self, squares: list[Square], reporter: Reporter, _folder: object) -> Record:
        """Return each square's lowest, ground and highest level."""
        ranges = []
        for square in reporter.track(squares, "Reading the surface model"):
            pixels = _outline(square, self._spacing)
            windows = [
                self._metres(each, self._grid.to_sheet(each.sheet, pixels))[0]
                for each in self._layers_near(pixels)
            ]
            known = np.concatenate([np.empty(0), *(window[np.isfinite(window)] for window in windows)])
            ranges.append(np.percentile(known, [0, 10, 100]).tolist() if len(known) else [None] * 3)
        return {"ranges": ranges}

    def _ground_levels(self, squares: list[Square]) -> np.ndarray:
        ground = np.full(np.ptp(squares, axis=0) + 1, np.nan)
        ground[tuple((squares - self._first).T)] = [self._ranges[square][1] for square in squares]
        nearest = ndimage.distance_transform_edt(
            np.isnan(ground), return_distances=False, return_indices=True
        )
        return ground[tuple(nearest)]

    def _fill(self, pixels: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(
            self._ground, (pixels / SIDE - self._first - 0.5).T, order=1, mode="nearest"
        )


def _outline(square: Square, margin: int = 0) -> np.ndarray:
    column, row = square
    return outline(
        column * SIDE - margin, row * SIDE - margin, (column + 1) * SIDE + margin, (row + 1) * SIDE + margin
    )


def _layer(sheet: Sheet, grid: SheetGrid, spacing: int) -> _Layer:
    with sheet.open() as dataset:
        named = (dataset.units[0] or "").lower()
        unit = (
            0.3048 if named in FEET else 1.0 if named.startswith("m") else metres_per_height_unit(sheet.crs)
        )
        scale = dataset.scales[0] * unit
        offset = dataset.offsets[0] * unit
    return _Layer(sheet, grid.span(sheet), grid.step(sheet, spacing), scale, offset)
