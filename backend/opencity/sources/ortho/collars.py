"""Reading a window of a sheet with its collar and other blanks transparent."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from xml.etree.ElementTree import Element, tostring  # nosec B405

import numpy as np
from affine import Affine
from defusedxml import ElementTree
from rasterio.enums import Resampling
from scipy import ndimage

from opencity.geometry import apply_affine
from opencity.sources.blanks import CONTEXT_CELL, CONTEXT_METRES, BlankSearch, FlatArea, find_blanks
from opencity.sources.ortho.colours import Stretch
from opencity.sources.ortho.sheets import Sheet
from opencity.sources.ortho.vrt import RECTANGLE

Rectangle = tuple[float, ...]
"""These are column, row, width and height."""


@dataclass(frozen=True)
class SheetReader:
    sheet: Sheet
    stretch: Stretch
    step: tuple[int, int]
    """These are the sheet's columns and rows to a pixel that is read."""
    metres: float
    """This is the size of the sheet's own pixels."""

    def layers(self, pixels: np.ndarray) -> Iterator[tuple[np.ndarray, Affine]]:
        """Yield images (4, rows, columns) round `pixels` of the sheet and their transforms, the lowest
        first.
        """
        read = self.stretch.rgba(self.sheet, pixels, self.step)
        if read is None:
            return
        rgba, transform = read
        search = BlankSearch(rgba[:3], rgba[3] > 0, self.metres * float(np.sqrt(np.prod(self.step))))
        areas = list(search.flat_areas())
        if areas and (sources := _vrt_sources(self.sheet, pixels)):
            for source in sources:
                yield from replace(self, sheet=source).layers(pixels)
            return
        if areas:
            rgba[3, self._blanks(areas, rgba.shape[1:], ~self.sheet.transform @ transform, pixels)] = 0
        yield rgba, transform

    def has_blanks(self, pixels: np.ndarray) -> bool:
        read = self.sheet.read(list(self.sheet.bands), pixels, self.step, Resampling.average)
        if read is None:
            return False
        shown = np.any([rgba[3] for rgba, _ in self.layers(pixels)], axis=0)
        return bool((read[1] & ~shown).any())

    def _blanks(
        self, areas: list[FlatArea], shape: tuple[int, ...], to_sheet: Affine, pixels: np.ndarray
    ) -> np.ndarray:
        """Return those of the flat `areas` that prove to be blanks when their surroundings are read too."""
        known, to_context = self._context(pixels)
        blank = np.zeros(shape, bool)
        for area in areas:
            rows, columns = np.nonzero(area.mask)
            centres = np.column_stack([columns + area.window[1].start, rows + area.window[0].start]) + 0.5
            at = (
                apply_affine(to_context @ to_sheet, centres)
                .astype(int)
                .clip(0, np.array(known.shape[::-1]) - 1)
            )
            if known[at[:, 1], at[:, 0]].mean() > 0.5:
                blank[area.window] |= area.mask
        # Averaging mixes the fill into the pixels along its edge.
        return blank if self.step == (1, 1) else ndimage.binary_dilation(blank)

    def _context(self, pixels: np.ndarray) -> tuple[np.ndarray, Affine]:
        """Return the blanks far round `pixels`, and the transform from the sheet's pixels to theirs."""
        step = max(*self.step, round(CONTEXT_CELL / self.metres))
        margin = CONTEXT_METRES / self.metres
        window = np.array([pixels.min(axis=0) - margin, pixels.max(axis=0) + margin])
        read = self.stretch.rgba(self.sheet, window, (step, step), average=False)
        if read is None:
            return np.zeros((1, 1), bool), Affine.identity()
        rgb = np.pad(read[0][:3], ((0, 0), (1, 1), (1, 1)), mode="edge")
        valid = np.pad(read[0][3] > 0, 1)
        outside = ~valid
        # Where the window ends inside the sheet, what lies beyond is unknown.
        outside[:, 0] &= window[0, 0] <= 0
        outside[0] &= window[0, 1] <= 0
        outside[:, -1] &= window[1, 0] >= self.sheet.width
        outside[-1] &= window[1, 1] >= self.sheet.height
        blank = find_blanks(rgb, valid, outside, self.metres * step)
        return blank[1:-1, 1:-1], ~read[1] @ self.sheet.transform


def _vrt_sources(sheet: Sheet, pixels: np.ndarray) -> list[Sheet]:
    """Return a mosaic's sources near `pixels`, each as a VRT of its own, since each may have its own
    collar.
    """
    if sheet.vrt is None or sheet.vrt.covered is None or len(sheet.vrt.files) < 2:
        return []
    empty, sources = _split(sheet.vrt.xml)
    sheets = []
    for (_, rectangle), elements in sources.items():
        low, size = np.reshape(rectangle, (2, 2))
        if (low < pixels.max(axis=0)).all() and (low + size > pixels.min(axis=0)).all():
            root = ElementTree.fromstring(empty)
            for band, element in zip(root.iterfind("VRTRasterBand"), elements, strict=True):
                band.append(element)
            vrt = replace(sheet.vrt, xml=tostring(root, encoding="unicode"), files={}, covered=[rectangle])
            sheets.append(replace(sheet, vrt=vrt))
    return sheets


@lru_cache(4)
def _split(xml: str) -> tuple[str, dict[tuple[str, Rectangle], list[Element]]]:
    """Return the VRT without its sources, and their elements in each band.

    None, unless each gives every band.
    """
    root = ElementTree.fromstring(xml)
    bands = root.findall("VRTRasterBand")
    sources = defaultdict(list)
    for band in bands:
        for element in [each for each in band if each.tag.endswith("Source")]:
            rectangle = tuple(float(element.find("DstRect").attrib[name]) for name in RECTANGLE)
            sources[element.findtext("SourceFilename"), rectangle].append(element)
        band[:] = [each for each in band if not each.tag.endswith("Source")]
    whole = all(len(elements) == len(bands) for elements in sources.values())
    return tostring(root, encoding="unicode"), dict(sources) if whole else {}
