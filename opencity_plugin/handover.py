"""Vector layers on their way to the backend and back.

QGIS reads the layer, so every provider and selection works. Only geometry and the fields that a command needs
are handed over, and only its new columns come back: no attribute of the user's is ever retyped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSink,
    QgsFeatureSource,
    QgsFeedback,
    QgsFields,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from .child import check_cancel
from .translation import tr


@dataclass(frozen=True)
class Handover:
    """`path` is a GeoPackage with `fields` and a row for each of `features`, in their order."""

    path: Path
    source: QgsFeatureSource
    fields: QgsFields
    features: list[QgsFeature]


def hand_over(
    source: QgsProcessingFeatureSource, names: Sequence[str], path: Path, feedback: QgsFeedback
) -> Handover:
    """Read `source` once: a database may give its rows in another order the second time."""
    if source.wkbType() != Qgis.WkbType.NoGeometry and not source.sourceCrs().isValid():
        raise QgsProcessingException(
            tr("{}: the layer has no CRS. Set it under Layer Properties, Source.").format(source.sourceName())
        )
    indexes = [_field_index(source, name) for name in dict.fromkeys(names)]
    fields = QgsFields()
    for index in indexes:
        fields.append(source.fields().at(index))
    writer = _writer(path, fields, source)
    features = []
    unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
    for feature in source.getFeatures(QgsFeatureRequest(), unchecked):
        check_cancel(feedback)
        features.append(feature)
        add_feature(writer, _slim(feature, indexes), path)
    del writer  # Closes the file.
    return Handover(path, source, fields, features)


class Answer:
    """The columns that the backend added to a handed-over layer."""

    def __init__(self, handover: Handover, path: Path | str) -> None:
        options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
        self._layer = QgsVectorLayer(str(path), "answer", "ogr", options)
        self._features = handover.features
        if self._layer.featureCount() != len(self._features):
            raise QgsProcessingException(tr("{}: the backend returned other rows than it got.").format(path))
        self.fields = QgsFields()
        self._indexes = []
        for index, field in enumerate(self._layer.fields()):
            if index not in self._layer.primaryKeyAttributes() and handover.fields.indexOf(field.name()) < 0:
                self.fields.append(field)
                self._indexes.append(index)

    def features(self) -> Iterator[QgsFeature]:
        """Yield the user's own features, each with the new values after its old ones."""
        request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
        for original, row in zip(self._features, self._layer.getFeatures(request)):
            feature = QgsFeature(original)
            values = row.attributes()
            first = feature.attributeCount()
            feature.padAttributes(len(self._indexes))
            for place, index in enumerate(self._indexes, first):
                feature.setAttribute(place, values[index])
            yield feature


@contextmanager
def read_back(path: Path) -> Iterator[Handover]:
    """Yield the features of a GeoPackage that the backend made, without its key. Then close the file."""
    layer = QgsVectorLayer(str(path), path.stem, "ogr", QgsVectorLayer.LayerOptions(loadDefaultStyle=False))
    try:
        if not layer.isValid():
            raise QgsProcessingException(tr("{}: the backend's result cannot be read.").format(path))
        indexes = [index for index in layer.attributeList() if index not in layer.primaryKeyAttributes()]
        fields = QgsFields()
        for index in indexes:
            fields.append(layer.fields().at(index))
        yield Handover(path, layer, fields, [_slim(feature, indexes) for feature in layer.getFeatures()])
    finally:
        sip.delete(layer)


def add_feature(sink: QgsFeatureSink, feature: QgsFeature, subject: object) -> None:
    if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
        raise QgsProcessingException(
            tr("{}: a feature cannot be written ({}). Choose another format or folder.").format(
                subject, sink.lastError()
            )
        )


def _field_index(source: QgsProcessingFeatureSource, name: str) -> int:
    index = source.fields().lookupField(name)
    if index < 0:
        raise QgsProcessingException(
            tr("{}: there is no field “{}”. Choose one of {}.").format(
                source.sourceName(), name, ", ".join(source.fields().names())
            )
        )
    return index


def _writer(path: Path, fields: QgsFields, source: QgsProcessingFeatureSource) -> QgsVectorFileWriter:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    # Titles and reports quote the name. A space shields those that a GeoPackage would refuse.
    options.layerName = re.sub(r"(?i)^(?=gpkg|sqlite|rtree|[\W_]|$)", " ", source.sourceName())
    options.layerOptions = ["SPATIAL_INDEX=NO", "FID=opencity_row", "GEOMETRY_NAME=opencity_geometry"]
    return QgsVectorFileWriter.create(
        str(path), fields, Qgis.WkbType.Unknown, source.sourceCrs(), QgsCoordinateTransformContext(), options
    )


def _slim(feature: QgsFeature, indexes: Sequence[int]) -> QgsFeature:
    slim = QgsFeature()
    geometry = feature.geometry()
    if not geometry.isNull():
        geometry.convertToStraightSegment()
        geometry.get().dropZValue()
        geometry.get().dropMValue()
        slim.setGeometry(geometry)
    slim.setAttributes([feature.attribute(index) for index in indexes])
    return slim
