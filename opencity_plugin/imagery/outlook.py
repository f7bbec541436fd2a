"""A look at a layer that costs few requests: a coarse preview, and a stand-in to estimate a build with."""

from __future__ import annotations

import math
from pathlib import Path

from osgeo import gdal
from qgis.core import Qgis

from ..shared.errors import OpenCityError
from ..translation import tr
from .grid import BLOCK, Grid, Window
from .picture import Picture
from .reading import Reading, view_margin

_PREVIEW_TIMES = 4
"""A preview's pixels are at least this many times as wide as the build's."""


def write_preview(reading: Reading, grid: Grid, path: Path) -> None:
    """Write the area in one picture, of about the size of a block at most."""
    box = reading.area.shape.boundingBox()
    whole = grid.inside(box)
    times = max(whole.width / BLOCK, whole.height / BLOCK, _PREVIEW_TIMES)
    coarse = grid.coarser(2 ** math.ceil(math.log2(times)))
    window = coarse.inside(box.buffered(coarse.down / 2))
    window = window.within(coarse.inside(reading.service.layer.dataProvider().extent()))
    if window.is_empty:
        raise OpenCityError(reading.service.name, tr("the area is too small"), tr("Choose a larger one."))
    drawn = reading.painter.draw(coarse, window)
    for failure in drawn.failures.values():
        cause = tr("the service gives no preview ({})").format(failure.reason)
        raise OpenCityError(reading.service.name, cause, tr("Run this again, or skip the preview."))
    drawn.picture.write(path, coarse, reading.service.crs)


def write_stand_in(reading: Reading, grid: Grid, folder: Path) -> Path:
    """Write a VRT that covers the area and its margin with a pattern, and return its path.

    The time and size of a build depend only on the area and the size of a pixel, which this has.
    """
    side = 64
    pixels = bytearray()
    for number in range(side * side):
        pixels += bytes([number * 7 % 251, number * 13 % 241, number * 29 % 239, 255])
    pattern = folder / "pattern.tif"
    Picture(Window(0, 0, side, side), pixels).write(pattern, Grid(0, 0, 2, 2, 2), reading.service.crs)
    across, down = reading.area.metres_a_unit
    box = reading.area.shape.boundingBox().buffered(view_margin() / min(across, down))
    box = box.intersect(reading.service.layer.dataProvider().extent())
    path = folder / "area.vrt"
    gdal.Translate(
        str(path),
        str(pattern),
        format="VRT",
        width=max(math.ceil(box.width() * across / grid.metres), side),
        height=max(math.ceil(box.height() * down / grid.metres), side),
        resampleAlg="bilinear",
        outputBounds=[box.xMinimum(), box.yMaximum(), box.xMaximum(), box.yMinimum()],
        outputSRS=reading.service.crs.toWkt(Qgis.CrsWktVariant.Preferred),
    ).FlushCache()
    return path
