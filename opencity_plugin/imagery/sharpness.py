"""The pixel size to read a layer at: what the run needs, and no finer than the layer has."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsRectangle

from ..shared.errors import OpenCityError
from ..shared.options import packaged
from ..translation import tr
from .area import Area
from .drawing import Painter
from .grid import Grid, Window
from .limits import USUAL_TILE
from .picture import Picture
from .replies import Kind, TileFailure
from .service import Service

COARSEST_METRES = 2.5
"""The backend refuses larger pixels."""
NEAR_ENOUGH = 1.2
"""A level of tiles that is this much coarser than needed will do. The next one takes four times as many."""
_NEARBY = 8


@dataclass
class Samples:
    """What a few tiles of the area show on one grid."""

    grid: Grid
    pictures: list[Picture] = field(default_factory=list)
    """It holds those with imagery."""
    refusals: list[TileFailure] = field(default_factory=list)


def choose_grid(service: Service, area: Area, painter: Painter, metres: float | None) -> Samples:
    """Return the finest grid with imagery, from pixels of `metres` on. None stands for the layer's finest.

    Many a connection claims zoom levels that do not exist, and a WMS may draw nothing beyond some scale.
    Where no sample has imagery on any grid, they may all have missed it, and the first grid is returned.
    """
    grids = _grids(service, area, metres)
    refusals: list[TileFailure] = []
    for grid in grids:
        if len(grids) == 1 and not service.is_remote:
            break
        samples = _sample(service, area, painter, grid)
        if samples.pictures:
            return samples
        refusals += samples.refusals
    if refusals and (not service.levels or any(it.kind is Kind.DENIED for it in refusals)):
        raise _no_picture(service, refusals[0])
    return Samples(grids[0])


def _grids(service: Service, area: Area, metres: float | None) -> list[Grid]:
    provider = service.layer.dataProvider()
    extent = provider.extent()
    across, down = area.metres_a_unit
    if service.levels:
        unit = max(across, down)
        grids = [Grid(it.west, it.north, it.size, it.size, it.size * unit, it.tile) for it in service.levels]
        sharp = [grid for grid in grids if grid.metres <= NEAR_ENOUGH * (metres or 0)]
        grids = grids[max(len(sharp) - 1, 0) :]
    elif provider.capabilities() & Qgis.RasterInterfaceCapability.Size:
        width = extent.width() / provider.xSize()
        height = extent.height() / provider.ySize()
        own = Grid(extent.xMinimum(), extent.yMaximum(), width, height, max(width * across, height * down))
        grids = [own.coarser(max(math.floor((metres or 0) / own.metres + 1e-3), 1))]
    else:  # The service does not say how sharp it is.
        size = metres or packaged("fast")["resolution"]
        first = Grid(extent.xMinimum(), extent.yMaximum(), size / across, size / down, size)
        grids = [first.coarser(2 ** (step / 2)) for step in range(16)]
    usable = [grid for grid in grids if round(grid.metres, 2) <= max(COARSEST_METRES, metres or 0)]
    if not usable:
        raise OpenCityError(
            service.name,
            tr("its finest pixels are {:,.1f} m wide, which is too coarse").format(grids[0].metres),
            tr("Use imagery of 1 m or finer. For XYZ tiles, check the connection's maximum zoom level."),
        )
    return usable


def _sample(service: Service, area: Area, painter: Painter, grid: Grid) -> Samples:
    """Two tiles that are the same in every pixel are a notice such as “no imagery at this zoom”."""
    samples = Samples(grid)
    limits = grid.inside(service.layer.dataProvider().extent())
    drawn: dict[Window, Picture] = {}
    for point in _places(area.shape):
        window = grid.square_at(point, grid.tile or USUAL_TILE).within(limits)
        if window.is_empty:
            continue
        if window not in drawn:
            result = painter.draw(grid, window)
            drawn[window] = result.picture
            samples.refusals += result.failures.values()
        for failure in samples.refusals:
            if failure.kind is Kind.SILENT:
                raise _no_picture(service, failure)
        near = grid.square_at(point, 1).grown(_NEARBY)
        picture = drawn[window]
        if not (picture.part(near).is_clear or picture.is_plain) and picture not in samples.pictures:
            samples.pictures.append(picture)
        if len(samples.pictures) == 2 and samples.pictures[0].pixels != samples.pictures[1].pixels:
            return samples
    if len(samples.pictures) > 1 and len({bytes(picture.pixels) for picture in samples.pictures}) == 1:
        samples.pictures.clear()
    broken = [failure for failure in samples.refusals if failure.kind is Kind.BROKEN]
    if broken and not samples.pictures:  # A coarser level would hide an outage for good.
        raise _no_picture(service, broken[0])
    return samples


def _places(shape: QgsGeometry) -> list[QgsPointXY]:
    """Return a point in the shape, and one in each quarter of it."""
    box = shape.boundingBox()
    middle = box.center()
    corners = [
        QgsPointXY(x, y) for x in (box.xMinimum(), box.xMaximum()) for y in (box.yMinimum(), box.yMaximum())
    ]
    quarters = [shape.clipped(QgsRectangle(middle, corner)) for corner in corners]
    return [part.pointOnSurface().asPoint() for part in (shape, *quarters) if part.area() > 0]


def _no_picture(service: Service, failure: TileFailure) -> OpenCityError:
    return OpenCityError(
        service.name,
        tr("the service gives no picture of the area ({})").format(failure.reason),
        tr(
            "Check that the layer draws there on the map, when you zoom right in. For XYZ tiles, check the "
            "connection's maximum zoom level."
        ),
    )
