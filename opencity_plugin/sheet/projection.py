"""A CRS and extent for a printed map, in which a scale bar tells the truth."""

from __future__ import annotations

import math

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpression,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsPointXY,
    QgsProcessingException,
    QgsProject,
    QgsRectangle,
    QgsReferencedRectangle,
)

from ..map_scale import ground_metres
from ..presentation import COLUMN_PROPERTY
from ..translation import tr

SCALE_TOLERANCE = 0.01
SMALLEST_METRES = 50


def map_extent(
    layer: QgsMapLayer, chosen: QgsRectangle | None, project: QgsProject
) -> QgsReferencedRectangle:
    """Return `chosen`, which is in `layer`'s CRS, or else all that has a result, with a margin.

    It is in that CRS if this is in true metres there, else in its UTM zone.
    """
    crs = layer.crs()
    if not crs.isValid() or layer.extent().isNull():
        raise QgsProcessingException(
            tr("{}: the layer is empty or has no CRS. Choose a result with something to show.").format(
                layer.name()
            )
        )
    shown = _filled_extent(layer) if chosen is None else chosen
    if not shown.intersects(layer.extent()):
        raise QgsProcessingException(
            tr("{}: the extent lies outside this layer. Draw it again, or clear it.").format(layer.name())
        )
    if not _in_true_metres(crs, shown.center(), project):
        crs = _utm_zone(crs, shown.center(), project)
    extent = QgsCoordinateTransform(layer.crs(), crs, project).transformBoundingBox(shown)
    side = max(extent.width(), extent.height())
    extent.grow(max(0.02 * side, (SMALLEST_METRES - side) / 2))
    return QgsReferencedRectangle(extent, crs)


def _filled_extent(layer: QgsMapLayer) -> QgsRectangle:
    """A city's parcels are often joined to the scores of one district."""
    column = layer.customProperty(COLUMN_PROPERTY)
    filled = QgsRectangle()
    if column:
        request = QgsFeatureRequest(QgsExpression(f"{QgsExpression.quotedColumnRef(column)} IS NOT NULL"))
        for feature in layer.getFeatures(request.setNoAttributes()):
            filled.combineExtentWith(feature.geometry().boundingBox())
    return layer.extent() if filled.isNull() else filled


def _in_true_metres(crs: QgsCoordinateReferenceSystem, place: QgsPointXY, project: QgsProject) -> bool:
    if crs.mapUnits() != Qgis.DistanceUnit.Meters:
        return False
    metres = ground_metres(place, QgsPointXY(place.x() + 100, place.y()), crs, project.transformContext())
    return math.isclose(metres, 100, rel_tol=SCALE_TOLERANCE)


def _utm_zone(
    crs: QgsCoordinateReferenceSystem, place: QgsPointXY, project: QgsProject
) -> QgsCoordinateReferenceSystem:
    degrees = QgsCoordinateTransform(crs, QgsCoordinateReferenceSystem("EPSG:4326"), project).transform(place)
    zone = int((degrees.x() + 180) % 360 // 6) + 1
    return QgsCoordinateReferenceSystem(f"EPSG:{(32600 if degrees.y() >= 0 else 32700) + zone}")
