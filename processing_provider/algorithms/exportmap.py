"""A result layer to a finished sheet."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterField,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterNumber,
    QgsProcessingParameterVectorLayer,
    QgsProject,
)

from ...opencity_plugin.notes import layer_notes
from ...opencity_plugin.sheet.contents import Sheet
from ...opencity_plugin.sheet.layout import make_layout
from ...opencity_plugin.sheet.projection import map_extent
from ...opencity_plugin.translation import tr
from .. import sheets
from ..base import Algorithm
from ..job import Job

LAYERS = ("INPUT", "BACKDROP", "OVERLAY", "DISTRICTS")


class ExportMap(Algorithm):
    step = "share"
    needs_backend = False

    def displayName(self) -> str:
        return tr("Export a map")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to print a result as a PDF, PNG or SVG sheet. Next, open the file from the link in the "
            "log, or keep the layout to edit it by hand.\n"
            "The sheet has a title, legend, scale bar, north arrow, and a note of the phrases, the model "
            "and whose data it shows. The result keeps the style that it has in the project. With "
            "districts, each gets a page: in one PDF, or in numbered images."
        )

    def flags(self) -> Any:
        return super().flags() | Qgis.ProcessingAlgorithmFlag.NoThreading  # Layouts live on the main thread.

    def initAlgorithm(self, config: Any = None) -> None:
        self.add(
            QgsProcessingParameterMapLayer("INPUT", tr("Result")),
            tr("A score raster, a joined layer or any other result."),
        )
        sheets.add_backdrop(self)
        self.add(
            QgsProcessingParameterMapLayer("OVERLAY", tr("Overlay"), optional=True),
            tr("Streets or boundaries to draw on top. Polygons of one colour are drawn as outlines."),
        )
        sheets.add_wording(self, tr("Left empty, it is the result's phrase or name."))
        self._add_advanced()
        sheets.add_sheet_file(self, "OUTPUT", tr("Map"))
        self.addOutput(QgsProcessingOutputString("LAYOUT", tr("Name of the layout that was kept")))

    def _add_advanced(self) -> None:
        whole = Qgis.ProcessingNumberParameterType.Integer
        polygons = [Qgis.ProcessingSourceType.VectorPolygon]
        turns = {"auto": tr("To suit the result"), "landscape": tr("Landscape"), "portrait": tr("Portrait")}
        self.add_choice(
            "ORIENTATION", tr("Orientation"), turns, "auto", tr("How the sheet lies."), advanced=True
        )
        self.add(
            QgsProcessingParameterExtent("EXTENT", tr("Only this extent"), optional=True),
            tr("Left empty, the sheet shows all that has a result."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterVectorLayer(
                "DISTRICTS", tr("Districts, for an atlas"), polygons, optional=True
            ),
            tr("Each polygon gets a page of its own."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterField(
                "DISTRICT_NAME", tr("District name"), None, "DISTRICTS", optional=True
            ),
            tr("The field that names and sorts the pages."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterNumber(
                "OPACITY", tr("Opacity over a backdrop, in %"), whole, sheets.USUAL_OPACITY, False, 10, 100
            ),
            tr("At 100 the result hides the backdrop."),
            advanced=True,
        )
        sheets.add_resolution(self)
        self.add(
            QgsProcessingParameterBoolean("KEEP_LAYOUT", tr("Keep the layout in the project"), False),
            tr("To edit it by hand, open it under Project, Layouts."),
            advanced=True,
        )

    def execute(self, job: Job) -> dict[str, Any]:
        output = sheets.sheet_path(job, "OUTPUT")
        project = job.context.project() or QgsProject.instance()
        result, backdrop, overlay, districts = (job.value(name) for name in LAYERS)
        extent = self.parameterAsExtent(job.parameters, "EXTENT", job.context, result.crs())
        sheet = Sheet(
            result=result,
            extent=map_extent(result, None if extent.isNull() else extent, project),
            name=_name(result, project),
            title=job.value("TITLE") or _name(result, project),
            backdrop=backdrop,
            overlay=overlay,
            districts=districts,
            opacity=job.value("OPACITY") / 100,
            **{name.lower(): job.value(name) for name in ("CREDIT", "PAPER", "ORIENTATION", "DISTRICT_NAME")},
        )
        layout = make_layout(sheet, project)
        written = sheets.write_sheet(job, layout, output, (result, backdrop, overlay, districts))
        return {"OUTPUT": str(written), "LAYOUT": _keep(layout, job) if job.value("KEEP_LAYOUT") else ""}


def _name(layer: QgsMapLayer, project: QgsProject) -> str:
    """A layer in the project has the name that the user sees. A file given by its path has only its stem."""
    return layer.name() if project.mapLayer(layer.id()) else layer_notes(layer).get("TITLE", layer.name())


def _keep(layout: QgsPrintLayout, job: Job) -> str:
    """Under a free name, and with the layers that the project lacks."""
    project = layout.project()
    title = layout.name()
    for layer in filter(None, (job.value(name) for name in LAYERS)):
        if project.mapLayer(layer.id()) is None:
            project.addMapLayer(job.context.takeResultLayer(layer.id()))
    number = 1
    while project.layoutManager().layoutByName(layout.name()):
        number += 1
        layout.setName(f"{title} ({number})")
    project.layoutManager().addLayout(layout)
    return layout.name()
