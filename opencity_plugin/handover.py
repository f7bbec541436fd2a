"""Vector layers on their way to the backend and back.

QGIS reads the layer, so every provider and selection works. Only geometry and the fields that a command needs
are handed over, and only its new columns come back: no attribute of the user's is ever retyped.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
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

_FEATURES_AT_ONCE = 1000
_PLAIN_TYPES = [
    getattr(Qgis.WkbType, f"{many}{kind}")
    for many in ("", "Multi")
    for kind in ("Point", "LineString", "Polygon")
]
"""These have only straight lines, in two dimensions."""
_MOST_ID = 2**31 - 1
"""QGIS writes a feature's higher id as its key, which would sort the rows."""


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
    is_plain = source.wkbType() in _PLAIN_TYPES
    for batch in batches(source.getFeatures(QgsFeatureRequest(), unchecked), feedback):
        features += batch
        if indexes or not is_plain or max(map(QgsFeature.id, batch)) > _MOST_ID:
            batch = [_slim(feature, indexes, is_plain) for feature in batch]
        add_features(writer, batch, path)
    del writer  # Closes the file.
    return Handover(path, source, fields, features)


class Answer:
    """The columns that the backend added to a handed-over layer."""

    def __init__(self, handover: Handover, path: Path | str) -> None:
        options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
        self._layer = QgsVectorLayer(str(path), "answer", "ogr", options)
        self._features = handover.features
        self._first = handover.source.fields().count()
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
        places = list(enumerate(self._indexes, self._first))
        for original, row in zip(self._features, self._layer.getFeatures(request)):
            feature = QgsFeature(original)
            values = row.attributes()
            feature.resizeAttributes(self._first + len(places))
            for place, index in places:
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
        is_plain = layer.wkbType() in _PLAIN_TYPES
        yield Handover(path, layer, fields, [_slim(it, indexes, is_plain) for it in layer.getFeatures()])
    finally:
        sip.delete(layer)


def batches(features: Iterable[QgsFeature], feedback: QgsFeedback) -> Iterator[list[QgsFeature]]:
    """Yield lists of `features`, and heed Cancel between them. A call to QGIS costs more than a feature."""
    remaining = iter(features)
    while batch := list(islice(remaining, _FEATURES_AT_ONCE)):
        check_cancel(feedback)
        yield batch


def add_feature(sink: QgsFeatureSink, feature: QgsFeature, subject: object) -> None:
    add_features(sink, [feature], subject)


def add_features(sink: QgsFeatureSink, features: list[QgsFeature], subject: object) -> None:
    if not sink.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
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


def _slim(feature: QgsFeature, indexes: Sequence[int], is_plain: bool) -> QgsFeature:
    slim = QgsFeature()
    geometry = feature.geometry()
    if not (is_plain or geometry.isNull()):
        geometry.convertToStraightSegment()
        geometry.get().dropZValue()
        geometry.get().dropMValue()
    slim.setGeometry(geometry)
    slim.setAttributes([feature.attribute(index) for index in indexes])
    return slim
