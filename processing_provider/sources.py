"""The source that a dialog names, as the backend takes it: a path, a URL, or the pictures that QGIS drew."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingMultiStepFeedback,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRectangle,
    QgsUnitTypes,
)

from ..opencity_plugin import settings
from ..opencity_plugin.imagery.area import Shape, chosen_area
from ..opencity_plugin.imagery.pictures import Pictures
from ..opencity_plugin.imagery.reading import Reading
from ..opencity_plugin.imagery.service import Service, is_cloud_geotiff, is_drawn
from ..opencity_plugin.layer_addresses import layer_address, layer_title, scene_source
from ..opencity_plugin.shared.errors import OpenCityError
from ..opencity_plugin.shared.io.addresses import is_url
from ..opencity_plugin.shared.io.guard import guard
from ..opencity_plugin.translation import tr
from .arguments import NOT_IN_NAMES
from .run_files import inputs_of
from .values import crs_text, raster_layer

if TYPE_CHECKING:
    from .job import Job

GROUND_METRES = 50
"""The backend uses a ground this far round a city model."""
_OPTIONS = {"ORTHOPHOTO": "source", "GROUND": "ground", "SURFACE": "surface"}


@dataclass
class Source:
    """`arguments` go to `Job.run`. Where QGIS has a layer to draw, they are whole only after `draw`."""

    job: Job
    name: str = ""
    """It suits a file's name and a title."""
    arguments: dict[str, Any] = field(default_factory=dict)
    service: Service | None = None
    option: str = "source"
    """This option of the backend takes the service's pictures."""

    def reading(self, metres: float | None, margin: float = 0) -> Reading:
        """Return the service within the dialog's area, for pixels of `metres` or of the dialog's own size."""
        assert self.service  # nosec B101
        area = chosen_area(self.service, self._limits(), self.job.context.transformContext())
        return Reading(self.service, area, self.job.value("PIXEL_SIZE") or metres, margin, self.job.feedback)

    def folder(self, parent: Path, metres: float | None) -> Path:
        """Return the folder in `parent` for this layer's pictures. Each layer and pixel size has its own."""
        assert self.service  # nosec B101
        return parent / self.service.key(self.job.value("PIXEL_SIZE") or metres)

    def draw(self, metres: float | None, margin: float = 0, parent: Path | None = None) -> None:
        """Have QGIS read the area and `margin` metres round it, if the backend cannot read the layer.

        With no `parent`, the pictures are kept until QGIS ends.
        """
        if self.service is None:
            return
        parent = parent or Path(QgsProcessingUtils.tempFolder(self.job.context), "pictures")
        folder = self.folder(parent, metres)
        guard([folder], inputs_of(self.job))
        steps = self.job.feedback = QgsProcessingMultiStepFeedback(2, self.job.feedback)
        self.reading(metres, margin).fill(Pictures(folder), self.job.value("SKIP_MISSING"))
        steps.setCurrentStep(1)
        self.use(folder)

    def use(self, pictures: Path | None) -> None:
        """Give the backend `pictures` for the layer. They are in its CRS and colours already."""
        assert self.service  # nosec B101
        self.arguments |= {self.option: pictures, "bands": None}
        if self.option == "source":
            self.arguments["crs"] = None
        if pictures:
            self.job.call_it(pictures, self.service.name)

    def _limits(self) -> list[Shape]:
        job = self.job
        limits = []
        if job.parameters.get("EXTENT"):
            where = job.parameters, "EXTENT", job.context
            crs = job.algorithm.parameterAsExtentCrs(*where)
            limits.append((QgsGeometry.fromRect(job.algorithm.parameterAsExtent(*where)), crs))
            if self.service and not crs.isValid():
                self._limit_to(limits[0][0].boundingBox(), self.service.crs)
        if polygons := job.value("AREA"):
            shapes = [feature.geometry().makeValid() for feature in job.hand_over("AREA").features]
            limits.append((QgsGeometry.unaryUnion(shapes), polygons.sourceCrs()))
        if self.option == "ground" and not limits:
            found = job.call("inspect", job.values("inspect", **self._model_alone()))
            code = re.match(r"\w+:\d+(?= \()", found["crs"])
            crs = QgsCoordinateReferenceSystem(code[0] if code else f"WKT:{found['crs']}")
            metre = QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, crs.mapUnits())
            box = QgsRectangle(*found["extent"]).buffered(GROUND_METRES * metre)
            self._limit_to(box, crs)
            limits.append((QgsGeometry.fromRect(box), crs))
        return limits

    def _limit_to(self, box: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> None:
        corners = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
        self.arguments |= {"extent": corners, "extent_crs": crs_text(crs)}

    def _model_alone(self) -> dict[str, Any]:
        return self.arguments | dict.fromkeys(("ground", "surface", "bands", "output"))


def read_source(job: Job) -> Source:
    """Return the dialog's mesh, scene layer or orthophoto, with any ground and surface model."""
    source = Source(job)
    parameter = _source_parameter(job)
    if parameter == "SCENE":
        layer = job.algorithm.parameterAsLayer(job.parameters, parameter, job.context)
        source.arguments["source"] = scene_source(layer, job.feedback)
        source.name = _as_file_name(layer_title(layer))
    elif parameter == "INPUT":
        source.arguments["source"] = job.value(parameter)
    for name in _OPTIONS:
        if job.parameters.get(name) and (name != "ORTHOPHOTO" or name == parameter):
            _read_raster(source, name)
    source.name = source.name or source_name(source.arguments["source"])
    # Build follows Inspect. The text of an address holds no secret.
    settings.write(settings.LAST_SOURCE, "".join(job.value("INPUT")) if parameter == "INPUT" else "")
    return source


def source_name(source: str) -> str:
    """Nearly every tileset is called tileset.json: its folder tells more. So does a table's name."""
    if is_url(source):
        steps = [Path(step).stem for step in source.split("/")[2:] if step]
        plain = r"(?i)tileset|root|sceneserver|layers|\d+"
        return _as_file_name(next((it for it in reversed(steps) if not re.fullmatch(plain, it)), "web"))
    file, _, table = source.partition("|crs=")[0].partition("|layername=")
    path = Path(file)
    name = path.absolute().parent.name if path.stem.lower() == "tileset" else path.stem
    return f"{name}_{re.sub(NOT_IN_NAMES, '_', table)}" if table and table != name else name


def _source_parameter(job: Job) -> str:
    """A mesh that the dialog filled in gives way to a layer."""
    given = [name for name in ("INPUT", "SCENE", "ORTHOPHOTO") if job.parameters.get(name)]
    if len(given) == 2 and given[0] == "INPUT" and job.value("INPUT") == settings.read(settings.LAST_SOURCE):
        job.feedback.pushInfo(tr("Reading the layer, and not the mesh of an earlier run."))
        return given[1]
    if len(given) != 1:
        raise QgsProcessingException(
            tr("Choose either a mesh or an orthophoto or a scene layer, and leave the others empty.")
        )
    return given[0]


def _read_raster(source: Source, name: str) -> None:
    job = source.job
    option = _OPTIONS[name]
    layer = _layer(job, name)
    if layer and is_cloud_geotiff(layer) and name != "GROUND":
        source.arguments[option] = layer_address(layer)
        if name == "ORTHOPHOTO" and layer.crs() != layer.dataProvider().crs():
            source.arguments["crs"] = job.value("CRS") or crs_text(layer.crs())
    elif layer and name != "SURFACE" and (is_drawn(layer) or is_cloud_geotiff(layer)):
        _draw_later(source, layer, name)
    else:
        source.arguments[option] = job.value(name)


def _layer(job: Job, name: str) -> QgsRasterLayer | None:
    """A path is left to the backend, but for those that it cannot read and that fetch nothing."""
    value = job.parameters[name]
    if isinstance(value, str) and Path(value).suffix.lower() in (".ecw", ".sid"):
        return job.algorithm.parameterAsRasterLayer(job.parameters, name, job.context)
    return raster_layer(job.algorithm, job.parameters, name, job.context)


def _draw_later(source: Source, layer: QgsRasterLayer, name: str) -> None:
    job = source.job
    if source.service:
        remedy = tr("Leave “Ground of a city model” empty.")
        raise OpenCityError(layer_title(layer), tr("an orthophoto needs no ground"), remedy)
    if job.value("BANDS"):
        remedy = tr("Leave the bands empty, and choose them under Layer Properties, Symbology.")
        raise OpenCityError(layer_title(layer), tr("QGIS reads this layer as it shows it"), remedy)
    crs = layer.crs()
    if name == "ORTHOPHOTO":
        source.name = _as_file_name(layer_title(layer))
        crs = job.algorithm.parameterAsCrs(job.parameters, "CRS", job.context) if job.value("CRS") else crs
    source.service = Service(layer, crs)
    source.option = _OPTIONS[name]
    source.service.check()


def _as_file_name(title: str) -> str:
    return re.sub(NOT_IN_NAMES, "_", title).strip("_")[:60] or "layer"
