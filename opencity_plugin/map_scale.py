"""How long a map's units are on the ground."""

from __future__ import annotations

import math

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsPointXY,
)

_EQUATOR_METRES = 6378137.0
_ECCENTRICITY_SQUARED = 0.00669438


def ground_metres(
    start: QgsPointXY,
    end: QgsPointXY,
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
) -> float:
    """Return the length of a short line on the WGS 84 ellipsoid.

    `QgsDistanceArea` has been seen to give the length on the map's plane instead, with no error.
    """
    to_degrees = QgsCoordinateTransform(crs, QgsCoordinateReferenceSystem("EPSG:4326"), context)
    first = to_degrees.transform(start)
    second = to_degrees.transform(end)
    latitude = math.radians((first.y() + second.y()) / 2)
    flattened = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    east = ((second.x() - first.x() + 180) % 360 - 180) * math.cos(latitude)
    north = (second.y() - first.y()) * (1 - _ECCENTRICITY_SQUARED) / flattened
    return math.radians(math.hypot(east, north)) * _EQUATOR_METRES / math.sqrt(flattened)
