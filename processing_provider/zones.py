"""The backend's steps from a land-cover raster to the figures of zones: `estimate-area` and `join`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType

from ..opencity_plugin.handover import Handover, add_feature, hand_over, read_back
from ..opencity_plugin.shared.errors import OpenCityError
from ..opencity_plugin.shared.io.field_names import shapefile_names
from ..opencity_plugin.shared.options.table import COMMANDS
from ..opencity_plugin.sheet.cover import SEALED, SEALED_PARTS, Cover, Zone, by_name, class_titles
from ..opencity_plugin.translation import tr
from .arguments import read_option
from .job import Job

UNKNOWN = COMMANDS["estimate_area"].options["unknown"]
_SEALED_COLUMNS = ["all_sealed_m2", "all_sealed_pct"]
_MOST_ESTIMATED = 200
"""With more zones than this, hardly one has points enough for an estimate of its own."""


def check_on_cloud(job: Job, zones: Handover) -> None:
    """Fail before the whole cloud is classified, unless some zone lies on it."""
    name = zones.source.sourceName()
    shapes = [zone.geometry() for zone in zones.features]
    shapes = [shape for shape in shapes if shape.type() == Qgis.GeometryType.Polygon and not shape.isEmpty()]
    if not shapes:
        raise OpenCityError(name, tr("the layer has no polygons"), tr("Choose another."))
    path = Path(job.value("CLOUD"), "outline.geojson")
    if not path.is_file():  # The backend judges the cloud.
        return
    outline = QgsVectorLayer(str(path), "", "ogr", QgsVectorLayer.LayerOptions(loadDefaultStyle=False))
    request = QgsFeatureRequest().setDestinationCrs(zones.source.sourceCrs(), job.context.transformContext())
    boxes = [piece.geometry().boundingBox() for piece in outline.getFeatures(request)]
    sip.delete(outline)
    if boxes and not any(shape.boundingBoxIntersects(box) for shape in shapes for box in boxes):
        cause = tr("no zone lies on the cloud {}").format(path.parent.name)
        raise OpenCityError(name, cause, tr("Choose the zones of that place, and check their CRS."))


def estimate(job: Job, raster: Path, points: Path, zones: Handover, names: Sequence[str]) -> dict[str, Any]:
    """Run `estimate-area` for all zones together and for each, and return its figures.

    Its page is the scratch file `check.html`.
    """
    values = {
        "raster": raster,
        "vector": points,
        "field": job.value("CHECK_FIELD"),
        **read_option(job, UNKNOWN),
        "area": zones.path,
        "sums": [f"{SEALED}={'+'.join(SEALED_PARTS)}"],
        "output": job.scratch("check.json"),
    }
    if 1 < len(names) <= _MOST_ESTIMATED:
        groups = dict(zip(_distinct(names), map(_shape, zones.features)))
        values |= {"zones": _write_shapes(job, "groups", zones, groups), "group_field": "name"}
    return json.loads(Path(job.call("estimate_area", values)["report"]).read_bytes())


@dataclass(frozen=True)
class ZoneTable:
    """The new columns for each handed-over zone, and for all of them together."""

    zones: Handover
    columns: Mapping[str, list[str]]
    """These are the names of each class's columns, m² and percent. The sealed surface comes first."""
    unseen: list[str]
    rows: list[dict[str, Any]]
    whole: dict[str, Any]

    @staticmethod
    def join(job: Job, raster: Path, zones: Handover) -> ZoneTable:
        """Run `join` for the zones, and for their union, so that an overlap counts once in the total."""
        result, rows = _joined(job, raster, zones.path)
        union = QgsGeometry.unaryUnion([_shape(zone) for zone in zones.features])
        _, (whole,) = _joined(job, raster, _write_shapes(job, "union", zones, {"all": union}))
        columns = {SEALED: _SEALED_COLUMNS, **result["classes"]}
        return ZoneTable(zones, columns, result["unseen"], rows, whole)

    @property
    def names(self) -> list[str]:
        """Return the names of the new columns."""
        return [name for pair in (*self.columns.values(), self.unseen) for name in pair]

    def from_end(self, name: str) -> int:
        """Return the place of a class's percent column, counted from the end."""
        return self.names.index(self.columns[name][1]) - len(self.names)

    def fields(self, for_shapefile: bool) -> QgsFields:
        """Return the user's fields and the new ones, which are numbered past any of the same name."""
        own = self.zones.source.fields()
        names = shapefile_names([*own.names(), *self.names])[own.count() :] if for_shapefile else self.names
        new = QgsFields()
        for name in names:
            new.append(QgsField(name, QMetaType.Type.Double))
        return QgsProcessingUtils.combineFields(own, new)

    def features(self) -> Iterator[QgsFeature]:
        names = self.names
        for original, row in zip(self.zones.features, self.rows):
            feature = QgsFeature(original)
            first = feature.attributeCount()
            feature.padAttributes(len(names))
            for place, name in enumerate(names, first):
                feature.setAttribute(place, row[name])
            yield feature

    def cover(self, names: Sequence[str], check: Mapping[str, Any] | None, imagery: str | None) -> Cover:
        """Return the figures of the sheet. `check` is what `estimate` gave."""
        groups = check["groups"] if check else {}
        zones = [
            self._zone(name, _shape(feature), row, groups.get(key))
            for name, key, feature, row in zip(names, _distinct(names), self.zones.features, self.rows)
        ]
        name = names[0] if len(names) == 1 else tr("All zones")
        return Cover(sorted(zones, key=by_name), self._zone(name, QgsGeometry(), self.whole, check), imagery)

    def _zone(
        self, name: str, shape: QgsGeometry, row: Mapping[str, Any], check: Mapping[str, Any] | None
    ) -> Zone:
        areas = [row[pair[0]] for key, pair in self.columns.items() if key != SEALED]
        area = sum(filter(None, [*areas, row[self.unseen[0]]])) or None
        shares = {key: row[self.columns[key][1]] for key in {**class_titles(), **self.columns}}
        return Zone(name, shape, area, row[self.unseen[1]], shares, check)


def name_field(job: Job) -> str | None:
    """Return the field that was chosen for the names, or else the text that QGIS would show for a zone."""
    fields = job.value("INPUT").fields()
    if job.value("NAME_FIELD"):
        return job.value("NAME_FIELD")
    texts = QgsFields()
    for field in fields:
        if field.type() == QMetaType.Type.QString:
            texts.append(field)
    return QgsVectorLayerUtils.guessFriendlyIdentifierField(texts) or None


def zone_name(feature: QgsFeature, field: str | None, number: int) -> str:
    """Return a zone's name as one line of text."""
    if field is None:
        return tr("Zone {}").format(number)
    value = _plain(feature[field])
    if isinstance(value, (int, float)):
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    text = "" if value is None else feature.fields().field(field).displayString(value)
    return " ".join("".join(filter(lambda it: it >= " " or it.isspace(), text)).split()) or tr("(no name)")


def _shape(feature: QgsFeature) -> QgsGeometry:
    """Return a zone as valid, straight polygons."""
    shape = QgsGeometry(feature.geometry())
    shape.convertToStraightSegment()
    if not (shape.isNull() or shape.isGeosValid()):
        shape = shape.makeValid()
        shape.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
    return shape


def _joined(job: Job, raster: Path, shapes: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the result of `join`, and its rows with the sealed surface added."""
    output = job.scratch(f"{shapes.parent.name}.gpkg")
    result = job.call("join", {"raster": raster, "vector": shapes, "output": output})
    with read_back(output) as written:
        names = written.fields.names()
        rows = [dict(zip(names, map(_plain, feature.attributes()))) for feature in written.features]
    for row in rows:
        for place, name in enumerate(_SEALED_COLUMNS):
            parts = [row[result["classes"][part][place]] for part in SEALED_PARTS]
            row[name] = None if None in parts else sum(parts)
    return result, rows


def _write_shapes(job: Job, folder: str, zones: Handover, shapes: Mapping[str, QgsGeometry]) -> Path:
    """Write shapes in the CRS of `zones` for the backend, with their keys in the field `name`."""
    layer = QgsVectorLayer("MultiPolygon?field=name:string(0)", zones.source.sourceName(), "memory")
    layer.setCrs(zones.source.sourceCrs())
    for name, shape in shapes.items():
        feature = QgsFeature(layer.fields())
        feature.setAttributes([name])
        feature.setGeometry(shape)
        add_feature(layer.dataProvider(), feature, layer.name())
    path = job.scratch(folder) / zones.path.name
    path.parent.mkdir()
    return hand_over(QgsProcessingFeatureSource(layer, job.context), ["name"], path, job.feedback).path


def _distinct(names: Sequence[str]) -> list[str]:
    """Return `names`, with their row's number after those that occur twice."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} (row {row})" for row, name in enumerate(names, 1)]


def _plain(value: Any) -> Any:
    return None if QgsVariantUtils.isNull(value) else value
