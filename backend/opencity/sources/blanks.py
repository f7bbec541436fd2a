"""Blanks: areas of one exact colour that are no image of the city, such as collars and painted grey.

Real surfaces can be flat too, since sensors saturate and JPEG smooths. So a flat area is a blank only if its
place or size gives it away. docs/blanks.md has the rule in words.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import ndimage

CONTEXT_METRES = 100
"""It says how far round an area the image must be known for `find_blanks` to judge that area."""
CONTEXT_CELL = 0.4
"""That image needs no finer pixels than this, in metres."""

_SEARCHED_PIXELS = 1 << 21
_LEAST_PIXELS = 16
_NOISE = 3
_JPEG_BLOCK = 16
_MAKERS_GREYS = ((127, 127, 127), (128, 128, 128))


@dataclass(frozen=True)
class FlatArea:
    """Connected pixels of one colour, within a window of an image."""

    colour: tuple[int, ...]
    window: tuple[slice, slice]
    mask: np.ndarray
    """This holds its pixels in the window, with any fringe that compression has left."""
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
        """Return whether it is black or white, which are the usual fills and also what a sensor clips to."""
        return self.black or min(self.colour) >= 253

    @property
    def saturated(self) -> bool:
        """Return whether each band is empty or full, as in black, white or magenta."""
        return all(value <= 2 or value >= 253 for value in self.colour)

    @property
    def suspect(self) -> bool:
        return self.saturated or self.purity >= 0.5


class BlankSearch:
    """Finds and judges the flat areas of an image (3, rows, columns) of uint8, with pixels `metres` wide."""

    def __init__(self, rgb: np.ndarray, valid: np.ndarray, metres: float) -> None:
        self.valid = valid
        self._rgb = rgb
        self._metres = metres
        # A large image is searched at every so many pixels, to bound memory.
        self._stride = int(np.ceil(np.sqrt(valid.size / _SEARCHED_PIXELS)))
        self._thinned = np.ascontiguousarray(rgb[:, :: self._stride, :: self._stride])
        self._thinned_valid = valid[:: self._stride, :: self._stride]
        self._flat = flat_pixels(self._thinned) & self._thinned_valid

    def flat_areas(
        self, used: tuple[np.ndarray, np.ndarray] | None = None, square_metres: float = 1
    ) -> Iterator[FlatArea]:
        """Yield those from this size up that may be blanks, and that hold a pixel of `used` (rows,
        columns).
        """
        stride = self._stride
        labels, _ = ndimage.label(self._flat)
        sizes = np.bincount(labels[self._flat], minlength=1)
        wanted = sizes >= min(max(_LEAST_PIXELS, square_metres / (self._metres * stride) ** 2), labels.size)
        if used:
            wanted &= np.isin(np.arange(len(sizes)), labels[used[0] // stride, used[1] // stride])
        boxes = ndimage.find_objects(labels * wanted[labels]) if wanted.any() else []
        done = np.zeros(self.valid.shape, bool)
        for label in sorted(np.flatnonzero(wanted).tolist(), key=lambda label: -sizes[label]):
            rows, columns = boxes[label - 1]
            box = np.array([[rows.start, columns.start], [rows.stop, columns.stop]]) * stride
            seed = box[0] + (0, np.argmax(labels[rows.start, columns] == label) * stride)
            if not done[tuple(seed)]:
                area = self._area(seed, box)
                done[area.window] |= area.mask
                if area.suspect:
                    yield area

    def is_paint(self, area: FlatArea) -> bool:
        """Return whether it is grey that stands where no photo saw, wherever in the image it lies."""
        if area.colour in _MAKERS_GREYS and self._in_colour:
            return True
        if not area.neutral or area.clipped:
            return False
        return self._square_metres(area) >= 100 and area.purity >= 0.9 and self._is_in_photo(area)

    def is_collar(self, area: FlatArea, outside: np.ndarray) -> bool:
        """Return whether it lies round the image and not in it, or is too large for a roof or a shadow."""
        rim = ndimage.binary_dilation(area.mask) & ~area.mask
        outer = (rim & outside[area.window]).sum() * self._metres
        inner = (rim & self.valid[area.window]).sum() * self._metres
        # A roof that the edge cuts has image on three sides. A collar has more outside than image.
        surrounds = outer >= 80 and outer >= 0.9 * inner
        cuts_corner = outer >= 25 and outer >= 1.05 * inner
        if not (area.saturated and (surrounds or cuts_corner)) and area.purity < 0.8:
            return False
        size = self._square_metres(area)
        spans = self._spans(area.mask)
        if outer:
            crosses = (spans >= self._spans(self.valid).clip(50)).any()
            large = crosses or size >= 5000 or spans.max() >= 150
            found = large or surrounds or (cuts_corner and (area.saturated or area.purity >= 0.95))
        else:
            found = size >= (5000 if area.black else 15000) or (area.black and spans.max() >= 250)
        return found and (area.clipped or self._is_in_photo(area))

    def _area(self, seed: np.ndarray, box: np.ndarray) -> FlatArea:
        """Return the area round the pixel `seed`.

        Thin tips may reach far beyond the `box` of its flat pixels.
        """
        margin = 2 * _JPEG_BLOCK
        while True:
            low = (box[0] - margin).clip(0)
            high = np.minimum(box[1] + margin, self.valid.shape)
            area = self._area_within(np.s_[low[0] : high[0], low[1] : high[1]], tuple(seed - low))
            sides = area.mask[0], area.mask[:, 0], area.mask[-1], area.mask[:, -1]
            if not any(side.any() for side in compress(sides, [*(low > 0), *(high < self.valid.shape)])):
                return area
            margin *= 2

    def _area_within(self, window: tuple[slice, slice], seed: tuple[int, ...]) -> FlatArea:
        rgb = self._rgb[:, window[0], window[1]]
        valid = self.valid[window]
        colour = rgb[:, seed[0], seed[1], None, None]
        distance = (np.maximum(rgb, colour) - np.minimum(rgb, colour)).max(axis=0)
        core = _component((distance == 0) & valid, seed)
        near = _component((distance <= _NOISE) & valid, seed)
        area = FlatArea(tuple(colour.ravel().tolist()), window, core, (distance[near] == 0).mean())
        return replace(area, mask=_with_fringe(area, distance, valid)) if area.suspect else area

    def _square_metres(self, area: FlatArea) -> float:
        return area.mask.sum() * self._metres**2

    def _spans(self, mask: np.ndarray) -> np.ndarray:
        """Return the metres that `mask` covers across and down."""
        return np.array([mask.any(axis=axis).sum() for axis in (0, 1)]) * self._metres

    def _is_in_photo(self, area: FlatArea) -> bool:
        """Return whether the rest has grain.

        In a drawing every surface is flat, and none is a blank for that.
        """
        other = (self._thinned != np.reshape(area.colour, (3, 1, 1))).any(axis=0)
        rest = self._thinned_valid & other & self._thinned.any(axis=0)  # Black pads an atlas.
        if not rest.any():
            return area.neutral or self._square_metres(area) >= (2 * CONTEXT_METRES) ** 2
        return bool(self._flat[rest].mean() <= 0.6)

    @cached_property
    def _in_colour(self) -> bool:
        """In a grey photo the makers' greys are as common as any other."""
        return bool((self._thinned[0] != self._thinned[2]).any() or self._flat.all())


def find_blanks(rgb: np.ndarray, valid: np.ndarray, outside: np.ndarray, metres: float) -> np.ndarray:
    """Return the blank pixels of an image from above.

    `outside` marks where the imagery is known to have ended.
    """
    search = BlankSearch(rgb, valid, metres)
    blank = np.zeros_like(valid)
    for area in search.flat_areas(square_metres=20):
        if search.is_paint(area) or search.is_collar(area, outside):
            blank[area.window] |= area.mask
    return blank


def flat_pixels(bands: np.ndarray) -> np.ndarray:
    """Return the pixels of (bands, rows, columns) that equal all of their eight neighbours."""
    padded = np.pad(bands, ((0, 0), (1, 1), (1, 1)), mode="edge")
    middle = padded[:, :, 1:-1]
    across = ((middle == padded[:, :, :-2]) & (middle == padded[:, :, 2:])).all(axis=0)
    down = ((bands == middle[:, :-2]) & (bands == middle[:, 2:])).all(axis=0)
    return down & across[:-2] & across[1:-1] & across[2:]


def _component(mask: np.ndarray, seed: tuple[int, ...]) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return labels == labels[seed]


def _with_fringe(area: FlatArea, distance: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Add JPEG's ringing, unless the area ends in a clean step. `distance` is from the area's colour."""
    steps = ndimage.maximum_filter(distance, _JPEG_BLOCK - 1)
    # Ripples grow with the step beside them. Much of a real image is near a grey, so less is taken there.
    ringing = valid & (distance <= _NOISE + steps // (5 if area.saturated else 16))
    core = area.mask
    rim = ndimage.binary_dilation(core) & ~core & valid
    if ringing[rim].sum() <= 0.5 * rim.sum():
        return core
    grown = ndimage.binary_dilation(core, iterations=_JPEG_BLOCK, mask=ringing)
    # The tip of a wedge along the image's edge is all ringing, however long it is.
    along_edge = ~ndimage.minimum_filter(valid, 2 * _JPEG_BLOCK, mode="constant")
    grown = ndimage.binary_propagation(grown, mask=ringing & along_edge)
    # Closing takes in the highest ripples too.
    return ndimage.grey_closing(grown, 5 if area.saturated else 3, mode="nearest") & valid
