"""The part of a layer that is to be read, in the layer's own CRS."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
    QgsUnitTypes,
)
from qgis.PyQt.QtGui import QTransform

from ..map_scale import ground_metres
from ..shared.errors import OpenCityError
from ..translation import tr
from .service import Service

MOST_UNASKED_SQUARE_KM = 100
"""A service that covers more is read only within an area that the user chose."""
MOST_SQUARE_KM = 2000

Shape = tuple[QgsGeometry, QgsCoordinateReferenceSystem]


@dataclass(frozen=True)
class Area:
    shape: QgsGeometry
    metres_a_unit: tuple[float, float]
    """These are the lengths on the ground of one unit to the east and one to the north, in its middle."""

    @property
    def square_km(self) -> float:
        return self.shape.area() * self.metres_a_unit[0] * self.metres_a_unit[1] / 1e6

    def with_margin(self, metres: float) -> QgsGeometry:
        """Return the shape with all that lies within a square of `metres` to each side of any point of it."""
        if not metres:
            return self.shape
        shape = QgsGeometry(self.shape)
        shape.transform(QTransform.fromScale(*self.metres_a_unit))
        box = shape.boundingBox().buffered(metres)
        slack = metres / 20  # For the buffer's own corners, and to spare it a parcel's many vertices.
        wide = shape.buffer(slack, 1).simplify(slack / 2).buffer(metres * 2**0.5, 4).clipped(box)
        wide.transform(QTransform.fromScale(*self.metres_a_unit).inverted()[0])
        return wide


def chosen_area(service: Service, limits: Sequence[Shape], context: QgsCoordinateTransformContext) -> Area:
    """Return what lies in the layer and in all of `limits`. A limit with no CRS is in the layer's."""
    shape = QgsGeometry.fromRect(service.layer.dataProvider().extent())
    for geometry, crs in limits:
        moved = geometry.densifyByDistance(geometry.length() / 64)
        try:
            moved.transform(QgsCoordinateTransform(crs, service.crs, context))
        except QgsCsException:
            moved = QgsGeometry()
        shape = shape.intersection(moved.makeValid())
    if not shape.area() > 0:
        raise OpenCityError(
            service.name, tr("the area misses this layer"), tr("Choose an area within it, and check its CRS.")
        )
    area = Area(shape, _metres_a_unit(service.crs, shape.boundingBox().center(), context))
    most = MOST_SQUARE_KM if limits or not service.is_remote else MOST_UNASKED_SQUARE_KM
    if not area.square_km <= most:
        cause = (
            tr("the area is larger than {:,} km²") if limits else tr("the layer covers more than {:,} km²")
        )
        raise OpenCityError(
            service.name,
            cause.format(most),
            tr("Zoom to your town or a part of it, and set “Extent” to the map's. Try one km² first."),
        )
    return area


def _metres_a_unit(
    crs: QgsCoordinateReferenceSystem, point: QgsPointXY, context: QgsCoordinateTransformContext
) -> tuple[float, float]:
    """A map that is true within a percent counts as true, so that its pixels have round sizes."""
    nominal = QgsUnitTypes.fromUnitToUnitFactor(crs.mapUnits(), Qgis.DistanceUnit.Meters)
    step = 10 / nominal
    ends = QgsPointXY(point.x() + step, point.y()), QgsPointXY(point.x(), point.y() + step)
    try:
        across, down = (ground_metres(point, end, crs, context) / step for end in ends)
    except QgsCsException:  # The middle of a wide layer may lie outside its CRS.
        return nominal, nominal
    is_true = abs(across / nominal - 1) < 0.01 and abs(down / nominal - 1) < 0.01
    return (nominal, nominal) if is_true or not across * down > 0 else (across, down)
