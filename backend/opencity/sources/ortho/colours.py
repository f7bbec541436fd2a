"""From a raster's bands to 8-bit red, green and blue."""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio.enums import Resampling
from scipy import ndimage

from opencity.sources.blanks import flat_pixels
from opencity.sources.ortho.sheets import Sheet, outline

SAMPLED_SHEETS = 8
SAMPLED_PIXELS = 128
LOWEST = -99
HIGHEST = 1e9
"""Beyond these a value is a fill, such as -9999 or the largest float, in any image."""
FILL_DISTANCE = 8
"""A value so many times the image's range beyond its black or white is a fill too."""


@dataclass(frozen=True)
class Stretch:
    """The values of black and white in sheets deeper than 8 bits, the same for the whole mosaic."""

    black: float = 0
    white: float = 255

    @staticmethod
    def of(sheets: list[Sheet]) -> "Stretch":
        deep = [sheet for sheet in sheets if sheet.dtype != "uint8" and not _has_palette(sheet)]
        values = _picture_values(deep[:: len(deep) // SAMPLED_SHEETS + 1])
        if not len(values):
            return Stretch()
        black, white = np.percentile(values, [0.1, 99.9]).tolist()
        for full in (1, 255, 65535):
            if black >= 0 and full / 2 < white <= full:
                return Stretch(0, full)
        return Stretch(black, white) if white > black else Stretch(0, abs(white))

    def rgba(
        self, sheet: Sheet, pixels: np.ndarray, step: tuple[int, int], average: bool = True
    ) -> tuple[np.ndarray, Affine] | None:
        """Return (4, rows, columns) round `pixels` of the sheet, and their transform."""
        resampling = Resampling.average if average and not _has_palette(sheet) else Resampling.nearest
        read = sheet.read(list(sheet.bands), pixels, step, resampling)
        if read is None:
            return None
        values, valid, transform = read
        if _has_palette(sheet):
            values = _palette(sheet).take(values[0], axis=1, mode="clip")
        elif values.dtype != np.uint8:
            fill = self._is_fill(values)
            valid &= ~(ndimage.binary_dilation(fill) if average and step != (1, 1) else fill)
            scaled = (np.where(valid, values, 0).astype(np.float32) - self.black) * (
                255 / (self.white - self.black)
            )
            values = scaled.round().clip(0, 255).astype(np.uint8)
        rgb = np.broadcast_to(values, (3, *valid.shape))
        return np.concatenate([rgb, valid[None] * np.uint8(255)]), transform

    def _is_fill(self, values: np.ndarray) -> np.ndarray:
        reach = FILL_DISTANCE * (self.white - self.black)
        lowest = max(self.black - reach, min(LOWEST, 2 * self.black))
        return (values.max(axis=0) <= lowest) | (values.min(axis=0) > self.white + reach)


def _has_palette(sheet: Sheet) -> bool:
    return len(sheet.bands) == 1 and sheet.colours[sheet.bands[0] - 1] == "palette"


def _palette(sheet: Sheet) -> np.ndarray:
    with sheet.open() as dataset:
        colours = dataset.colormap(sheet.bands[0])
    return np.array([colour[:3] for _, colour in sorted(colours.items())], np.uint8).T


def _picture_values(sheets: list[Sheet]) -> np.ndarray:
    """Return a sample of values, without flat areas and their mixed edges, since those may be fill."""
    grainy = [np.empty(0)]
    plausible = [np.empty(0)]
    for sheet in sheets:
        for values, valid in _samples(sheet):
            valid &= ((values > LOWEST) & (values < HIGHEST)).any(axis=0)
            valid &= ~np.isin(values, (0, 32767, 65535)).all(axis=0)
            suspect = ndimage.binary_dilation(flat_pixels(values) | ~valid, iterations=3)
            grainy.append(values[:, ~suspect].ravel())
            plausible.append(values[:, valid].ravel())
    found = np.concatenate(grainy if any(map(len, grainy)) else plausible)
    return found[found != 0]


def _samples(sheet: Sheet) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return values and their validity in small windows.

    If those show only collar, in the whole sheet, thinned.
    """
    bands = list(sheet.bands)
    centres = outline(0.1 * sheet.width, 0.1 * sheet.height, 0.9 * sheet.width, 0.9 * sheet.height)
    windows = (np.array([centre - SAMPLED_PIXELS / 2, centre + SAMPLED_PIXELS / 2]) for centre in centres)
    reads = list(filter(None, (sheet.read(bands, window, (1, 1), Resampling.nearest) for window in windows)))
    if not any((valid & ~flat_pixels(values)).any() for values, valid, _ in reads):
        step = max(sheet.width, sheet.height) // 1024 + 1
        reads = list(filter(None, [sheet.read(bands, sheet.outline(), (step, step), Resampling.nearest)]))
    return [(values, valid) for values, valid, _ in reads]
