"""Blanks: areas of one exact colour that are no picture of the city, such as collars and painted grey.

Real surfaces can be flat too, since sensors saturate and JPEG smooths. So a flat area is a blank only if its
place or size gives it away. docs/blanks.md has the rule in words.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

CONTEXT_METRES = 100
"""How far round an area the picture must be known for `find_blanks` to judge that area."""
CONTEXT_CELL = 0.4
"""That picture needs no finer pixels than this, in metres."""

_COLOURS_TRIED = 6
_LEAST_PIXELS = 16
_NOISE = 3
_RINGING = 24
_JPEG_BLOCK = 16
_MAKERS_GREYS = (127, 128)


@dataclass(frozen=True)
class FlatArea:
    """Connected pixels of one colour, within a window of a picture."""

    colour: tuple[int, ...]
    window: tuple[slice, slice]
    mask: np.ndarray
    """Its pixels in the window, with any fringe that compression or resampling has left."""
    purity: float
    """The share of exactly this colour among the connected pixels of nearly this colour.

    Paint ends in a step, and is near 1. A smooth roof or lake fades into the next shade, and is far lower.
    """

    @property
    def neutral(self) -> bool:
        return max(self.colour) - min(self.colour) <= 1

    @property
    def black(self) -> bool:
        return max(self.colour) <= 2

    @property
    def clipped(self) -> bool:
        """Whether it is black or white, which are the usual fills and also what a sensor clips to."""
        return self.black or min(self.colour) >= 253


class Raster:
    """A picture (3, rows, columns) of uint8, with its valid pixels and their size in metres."""

    def __init__(self, rgb: np.ndarray, valid: np.ndarray, metres: float) -> None:
        self.rgb = rgb
        self.valid = valid
        self.metres = metres
        self.codes = rgb[0].astype(np.int32) << 16 | rgb[1].astype(np.int32) << 8 | rgb[2]
        self.flat = flat_pixels(self.codes[None]) & valid

    def flat_areas(self, used: np.ndarray | None = None) -> Iterator[FlatArea]:
        """Those that may be blanks or pieces of one. `used` are the flat indices of the pixels that count."""
        codes = self.codes[self.flat] if used is None else self.codes.take(used[self.flat.take(used)])
        found, counts = np.unique(codes, return_counts=True)
        usual = np.isin(found, [0x010101 * grey for grey in (0, 255, *_MAKERS_GREYS)])
        for code in found[np.lexsort([-counts, ~usual])][: _COLOURS_TRIED + usual.sum()].tolist():
            yield from self._areas_of(code)

    def is_paint(self, area: FlatArea) -> bool:
        """Whether it is grey that stands where no photo saw, wherever in the picture it lies."""
        if not area.neutral or area.clipped:
            return False
        square_metres = area.mask.sum() * self.metres**2
        if area.colour[0] in _MAKERS_GREYS and len(set(area.colour)) == 1 and self._in_colour:
            return square_metres >= 1 and area.purity >= 0.5
        return square_metres >= 100 and area.purity >= 0.9 and self._is_photo(area)

    def is_collar(self, area: FlatArea, outside: np.ndarray) -> bool:
        """Whether it lies round the picture and not in it, or is too large for a roof or a shadow."""
        rim = ndimage.binary_dilation(area.mask) & ~area.mask
        outer = (rim & outside[area.window]).sum() * self.metres
        inner = (rim & self.valid[area.window]).sum() * self.metres
        square_metres = area.mask.sum() * self.metres**2
        length = max(area.mask.any(axis=axis).sum() for axis in (0, 1)) * self.metres
        # A roof that the edge cuts has picture on three sides. A collar has more outside than picture.
        surrounds = outer >= 80 and outer >= 0.9 * inner
        cuts_corner = area.clipped and outer >= 25 and outer >= 1.05 * inner
        if area.clipped and (surrounds or cuts_corner):
            return True
        if area.purity < 0.8 or not (area.clipped or self._is_photo(area)):
            return False
        if outer:
            return (
                surrounds
                or square_metres >= 5000
                or length >= 150
                or self._crosses(area)
                or (outer >= 40 and outer >= 1.05 * inner and area.purity >= 0.95)
            )
        return square_metres >= (5000 if area.black else 15000) or (area.black and length >= 250)

    def _areas_of(self, code: int) -> Iterator[FlatArea]:
        colour = (code >> 16, code >> 8 & 255, code & 255)
        exact = (self.codes == code) & self.valid
        distance = np.max(
            [np.abs(band.astype(np.int16) - value) for band, value in zip(self.rgb, colour, strict=True)],
            axis=0,
        )
        near, _ = ndimage.label((distance <= _NOISE) & self.valid)
        purities = np.bincount(near[exact], minlength=near.max() + 1) / np.bincount(near.ravel()).clip(1)
        labels, _ = ndimage.label(exact)
        sizes = np.bincount(labels[self.flat & exact])
        boxes = ndimage.find_objects(labels)
        margin = _JPEG_BLOCK + 2
        for label in np.flatnonzero(sizes >= min(_LEAST_PIXELS, exact.size)).tolist():
            rows, columns = (slice(max(it.start - margin, 0), it.stop + margin) for it in boxes[label - 1])
            core = labels[rows, columns] == label
            purity = purities[near[rows, columns].flat[core.argmax()]]
            if purity >= 0.5 or code in (0, 0xFFFFFF):
                mask = _with_fringe(core, distance[rows, columns]) & self.valid[rows, columns]
                yield FlatArea(colour, (rows, columns), mask, purity)

    def _crosses(self, area: FlatArea) -> bool:
        """Whether it runs from one side of the picture to the other, as a gap between sheets does."""
        return any(
            area.mask.any(axis=axis).sum() >= max(self.valid.any(axis=axis).sum(), 50 / self.metres)
            for axis in (0, 1)
        )

    def _is_photo(self, area: FlatArea) -> bool:
        """Whether the rest has grain. In a drawing every surface is flat, and none is a blank for that."""
        red, green, blue = area.colour
        rest = self.valid & (self.codes != red << 16 | green << 8 | blue) & (self.codes != 0)
        if not rest.any():
            return area.neutral or area.mask.sum() * self.metres**2 >= (2 * CONTEXT_METRES) ** 2
        return bool(self.flat[rest].sum() <= 0.6 * rest.sum())

    @cached_property
    def _in_colour(self) -> bool:
        """In a grey photo the makers' greys are as common as any other."""
        return bool((self.rgb[0] != self.rgb[2]).any() or self.flat.all())


def find_blanks(raster: Raster, outside: np.ndarray) -> np.ndarray:
    """The blank pixels of a picture from above. `outside` marks where the imagery is known to have ended."""
    blank = np.zeros_like(outside)
    for area in raster.flat_areas():
        if raster.is_paint(area) or raster.is_collar(area, outside):
            blank[area.window] |= area.mask
    return blank


def flat_pixels(bands: np.ndarray) -> np.ndarray:
    """The pixels of (bands, rows, columns) that equal all of their eight neighbours."""
    padded = np.pad(bands, ((0, 0), (1, 1), (1, 1)), mode="edge")
    across = ((padded[:, :, 1:-1] == padded[:, :, :-2]) & (padded[:, :, 1:-1] == padded[:, :, 2:])).all(
        axis=0
    )
    down = ((bands == padded[:, :-2, 1:-1]) & (bands == padded[:, 2:, 1:-1])).all(axis=0)
    return down & across[:-2] & across[1:-1] & across[2:]


def _with_fringe(core: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Add JPEG's ringing and the mixed pixels beyond it, unless the area ends in a clean step."""
    close = distance <= _RINGING
    rim = ndimage.binary_dilation(core) & ~core
    if close[rim].sum() <= 0.6 * rim.sum():
        return core
    ringing = ndimage.binary_dilation(core, iterations=_JPEG_BLOCK, mask=close)
    return ndimage.binary_dilation(ringing)
