"""Pixels in memory, and as a GeoTIFF."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal
from qgis.core import Qgis, QgsCoordinateReferenceSystem
from qgis.PyQt.QtGui import QImage

from ..shared.io.outputs import SOFTWARE, atomic_write, not_written, writing
from .grid import Grid, Window

_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=3", "PREDICTOR=2", "PHOTOMETRIC=RGB", "ALPHA=YES"]
_LEAST_CONTRAST = 8


@dataclass(frozen=True)
class Picture:
    """Red, green, blue and alpha for each pixel of `window`, row by row."""

    window: Window
    pixels: bytearray

    @staticmethod
    def empty(window: Window) -> Picture:
        return Picture(window, bytearray(4 * window.width * window.height))

    @staticmethod
    def of(window: Window, image: QImage) -> Picture:
        rgba = image.convertToFormat(QImage.Format.Format_RGBA8888)
        return Picture(window, bytearray(rgba.constBits().asstring(rgba.sizeInBytes())))

    def paste(self, other: Picture) -> None:
        """Take the pixels of `other` where the two overlap."""
        shared = self.window.within(other.window)
        for row in range(shared.top, shared.bottom) if not shared.is_empty else ():
            self.pixels[self._span(shared, row)] = other.pixels[other._span(shared, row)]

    def part(self, window: Window) -> Picture:
        picture = Picture.empty(window)
        picture.paste(self)
        return picture

    def trimmed(self) -> Picture | None:
        """Return it without its transparent borders, so that it ends where the imagery does."""
        width = self.window.width
        alpha = self.pixels[3::4]
        rows = {top: alpha[top * width : (top + 1) * width] for top in range(self.window.height)}
        shown = {top: row for top, row in rows.items() if row.count(0) < width}
        if not shown:
            return None
        left = min(width - len(row.lstrip(b"\0")) for row in shown.values())
        right = max(len(row.rstrip(b"\0")) for row in shown.values())
        column = self.window.left
        row = self.window.top
        return self.part(Window(column + left, row + min(shown), column + right, row + max(shown) + 1))

    @property
    def is_opaque(self) -> bool:
        return 0 not in self.pixels[3::4]

    @property
    def is_clear(self) -> bool:
        return not self.pixels[3::4].strip(b"\0")

    @property
    def is_plain(self) -> bool:
        """Return whether it is all of about one colour."""
        bands = (self.pixels[band::4] for band in range(3))
        return all(max(band) - min(band) < _LEAST_CONTRAST for band in bands)

    def write(self, path: Path, grid: Grid, crs: QgsCoordinateReferenceSystem) -> None:
        """Write it without loss, and atomically."""
        width = self.window.width
        height = self.window.height
        memory = gdal.GetDriverByName("MEM").Create("", width, height, 4)
        memory.WriteRaster(0, 0, width, height, bytes(self.pixels), buf_pixel_space=4, buf_band_space=1)
        memory.SetGeoTransform(grid.geotransform(self.window))
        memory.SetProjection(crs.toWkt(Qgis.CrsWktVariant.Preferred))
        memory.SetMetadataItem("TIFFTAG_SOFTWARE", SOFTWARE)
        with atomic_write(path) as scratch, writing(path, RuntimeError):
            gdal.ErrorReset()
            gdal.GetDriverByName("GTiff").CreateCopy(str(scratch), memory, options=_OPTIONS)
            if gdal.GetLastErrorType() >= gdal.CE_Failure:  # Other plugins decide whether GDAL raises.
                raise not_written(path, gdal.GetLastErrorMsg())

    def _span(self, part: Window, row: int) -> slice:
        start = 4 * ((row - self.window.top) * self.window.width + part.left - self.window.left)
        return slice(start, start + 4 * part.width)
