"""The pixels that a layer is read in, and their blocks. They are fixed to the map, whatever area is read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle

BLOCK = 1024
"""This many pixels are the side of a picture that is kept."""
_HAIR = 1e-3
"""An edge within this part of a pixel lies on the pixel's border."""


@dataclass(frozen=True)
class Window:
    """A rectangle of pixels. Its last column and row are the ones before `right` and `bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def within(self, other: Window) -> Window:
        return Window(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def grown(self, pixels: int) -> Window:
        return Window(self.left - pixels, self.top - pixels, self.right + pixels, self.bottom + pixels)

    def cut(self, side: int) -> Iterator[Window]:
        """Yield its parts in the grid's squares of `side` pixels, row by row."""
        rows = range(self.top // side * side, self.bottom, side)
        columns = range(self.left // side * side, self.right, side)
        for top, left in product(rows, columns) if not self.is_empty else ():
            yield Window(left, top, left + side, top + side).within(self)


@dataclass(frozen=True)
class Grid:
    """Pixel (0, 0) has its top left corner at `west` and `north`. All four are in the layer's own units."""

    west: float
    north: float
    across: float
    down: float
    metres: float
    """This is the longer side of a pixel on the ground."""
    tile: int = 0
    """This many pixels are the side of the service's tiles. It is 0 where any picture may be asked for."""

    def coarser(self, times: float) -> Grid:
        return replace(self, across=self.across * times, down=self.down * times, metres=self.metres * times)

    def extent(self, window: Window) -> QgsRectangle:
        return QgsRectangle(
            self.west + window.left * self.across,
            self.north - window.bottom * self.down,
            self.west + window.right * self.across,
            self.north - window.top * self.down,
        )

    def square_at(self, point: QgsPointXY, side: int) -> Window:
        """Return the grid's square of `side` pixels that holds `point`."""
        column, row = (math.floor(value / side) * side for value in self.pixel(point))
        return Window(column, row, column + side, row + side)

    def pixel(self, point: QgsPointXY) -> tuple[float, float]:
        """Return a point's column and row."""
        return (point.x() - self.west) / self.across, (self.north - point.y()) / self.down

    def inside(self, extent: QgsRectangle) -> Window:
        """Return the whole pixels in `extent`."""
        left, top = self.pixel(QgsPointXY(extent.xMinimum(), extent.yMaximum()))
        right, bottom = self.pixel(QgsPointXY(extent.xMaximum(), extent.yMinimum()))
        return Window(
            math.ceil(left - _HAIR),
            math.ceil(top - _HAIR),
            math.floor(right + _HAIR),
            math.floor(bottom + _HAIR),
        )

    def blocks(self, area: QgsGeometry, layer: QgsRectangle) -> list[Window]:
        """Return the blocks that `area` reaches into, row by row, less what lies outside the `layer`."""
        engine = QgsGeometry.createGeometryEngine(area.constGet())
        engine.prepareGeometry()
        limits = self.inside(layer)
        found = set()
        for part in area.asGeometryCollection():
            for piece in self.inside(part.boundingBox().buffered(max(self.across, self.down))).cut(BLOCK):
                left = piece.left // BLOCK * BLOCK
                top = piece.top // BLOCK * BLOCK
                block = Window(left, top, left + BLOCK, top + BLOCK).within(limits)
                shape = QgsGeometry.fromRect(self.extent(block).buffered(-self.across / 2))
                if not block.is_empty and engine.intersects(shape.constGet()):
                    found.add(block)
        return sorted(found, key=lambda block: (block.top, block.left))

    def geotransform(self, window: Window) -> tuple[float, ...]:
        """Return GDAL's six numbers for a picture of `window`."""
        extent = self.extent(window)
        return extent.xMinimum(), self.across, 0, extent.yMaximum(), 0, -self.down
