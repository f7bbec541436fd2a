"""A cloud and a layer of zones to a land-cover raster, each zone's figures, and a sheet for the council."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterString,
    QgsProject,
)
from qgis.PyQt import sip

from ...opencity_plugin.leftovers import clone_layer, open_raster
from ...opencity_plugin.loaded import on_main_thread
from ...opencity_plugin.notes import layer_notes
from ...opencity_plugin.presentation import Presentation
from ...opencity_plugin.shared.io.outputs import atomic_write, check_output, together
from ...opencity_plugin.shared.options import Option
from ...opencity_plugin.shared.options.table import COMMANDS
from ...opencity_plugin.shared.options.table.layers import CLOUD, HTML, NEW_LAYER, NEW_RASTER, VECTOR
from ...opencity_plugin.sheet.contents import Sheet
from ...opencity_plugin.sheet.council import CouncilSheet, name_classes, zones_layer
from ...opencity_plugin.sheet.cover import CANOPY, SEALED, Cover
from ...opencity_plugin.sheet.projection import map_extent
from ...opencity_plugin.styles import ZoneShares
from ...opencity_plugin.translation import tr
from .. import sheets, zones
from ..base import Algorithm
from ..job import Job
from ..run_files import destination
from ..sinks import fill_sink
from .classify import class_examples
from .estimatearea import hand_over_points

_CLASSIFY = COMMANDS["classify"].options
INPUTS = (
    CLOUD,
    VECTOR.but(kind="polygons", label="Zones", help="Blocks, districts or any other polygons, in any CRS."),
    Option(
        "name_field",
        "field",
        "Field with their names",
        "It names and sorts the zones on the sheet. Left empty, a field such as “name” is taken.",
        parent="INPUT",
    ),
    _CLASSIFY["examples"],
    _CLASSIFY["field"],
    Option(
        "check_points",
        "layer",
        "Labelled check points",
        "Points from “Draw points to check”, once you have labelled them. They make the figures checked.",
    ),
    Option(
        "check_field",
        "field",
        "Field with their true class",
        "Rows in which it is empty are left out.",
        "label",
        parent="CHECK_POINTS",
    ),
    zones.UNKNOWN,
)
OUTPUTS = (
    NEW_RASTER.but(name="raster", label="Land cover"),
    NEW_LAYER.but(
        label="Zones with their figures",
        help="The zones with each class's m² and percent. Save it as .xlsx for a spreadsheet.",
    ),
    HTML.but(label="Report of the check", help="It is written only with check points.", in_dialog="skipped"),
)


class LandCoverByZone(Algorithm):
    step = "measure"

    def displayName(self) -> str:
        return tr("Land cover by zone")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to get the tree canopy and the sealed surface of each block or district, with a sheet "
            "for the council. Next, run “Draw points to check” on its raster, label the points, and run "
            "this again with them: the sheet then has checked figures with 95% intervals.\n"
            "It maps buildings, paving, trees, low vegetation, bare ground and water. Sealed surface is "
            "buildings plus paving. Without check points the sheet says that its figures are not checked.\n"
            "To correct the map, put a few points with the right class on its mistakes, and give them as "
            "examples. Points that taught the map cannot also check it."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        for option in INPUTS:
            self.add_option(option)
        sheets.add_backdrop(self)
        self.add(
            QgsProcessingParameterString("IMAGERY_DATE", tr("Date of the imagery"), optional=True),
            tr("Such as “June 2025”. The season matters, since trees with no leaves are harder to see."),
        )
        sheets.add_wording(self, tr("Left empty, it is “Tree canopy and sealed surface”."), advanced=True)
        sheets.add_resolution(self)
        sheets.add_sheet_file(self, "SHEET", tr("Sheet"))
        for option in OUTPUTS:
            self.add_option(option)
        self.addOutput(QgsProcessingOutputNumber("TREE_PCT", tr("Tree canopy of all zones in %")))
        self.addOutput(QgsProcessingOutputNumber("SEALED_PCT", tr("Sealed surface of all zones in %")))

    def execute(self, job: Job) -> dict[str, Any]:
        sheet = check_output(sheets.sheet_path(job, "SHEET"))
        copies = {job.scratch("land cover.tif"): check_output(job.value("RASTER"), NEW_RASTER.suffixes)}
        if job.value("REPORT") and job.value("CHECK_POINTS"):
            copies[job.scratch("check.html")] = check_output(job.value("REPORT"), HTML.suffixes)
        raster, *report = copies
        name = zones.name_field(job)
        table, cover = _figures(job, raster, name)
        job.feedback.setProgressText(tr("Drawing the sheet"))
        notes = on_main_thread(partial(_draw, job, cover, raster, sheet))
        _copy_out(copies)
        job.feedback.pushInfo(". ".join(cover.verdict()))
        return {
            "SHEET": str(sheet),
            "RASTER": job.show(job.value("RASTER"), tr("Land cover")),
            "OUTPUT": _fill_zones(job, table, name, notes),
            "REPORT": job.value("REPORT") if report else None,
            "TREE_PCT": cover.whole.best(CANOPY),
            "SEALED_PCT": cover.whole.best(SEALED),
        }


def _figures(job: Job, raster: Path, name: str | None) -> tuple[zones.ZoneTable, Cover]:
    """Write `raster`, and return the zones' new columns and the figures of the sheet."""
    features = job.hand_over("INPUT", [name] if job.value("NAME_FIELD") else [])
    names = [zones.zone_name(zone, name, row) for row, zone in enumerate(features.features, 1)]
    zones.check_on_cloud(job, features)
    examples = class_examples(job)
    points = job.value("CHECK_POINTS") and hand_over_points(job, "CHECK_POINTS", job.value("CHECK_FIELD"))
    feedback = job.feedback
    job.feedback = steps = QgsProcessingMultiStepFeedback(4, feedback)
    try:
        job.call(
            "classify", {"cloud": job.value("CLOUD"), "preset": "land-cover", **examples, "output": raster}
        )
        steps.setCurrentStep(1)
        check = zones.estimate(job, raster, points, features, names) if points else None
        steps.setCurrentStep(2)
        table = zones.ZoneTable.join(job, raster, features)
    finally:
        job.feedback = feedback
    return table, table.cover(names, check, job.value("IMAGERY_DATE"))


def _draw(job: Job, cover: Cover, path: Path, output: Path) -> dict[str, str]:
    """Write the sheet from layers of its own, and return the raster's notes. This needs the main thread."""
    project = QgsProject()
    project.setTransformContext(job.context.transformContext())
    project.setEllipsoid("EPSG:7030")
    try:
        raster = project.addMapLayer(open_raster(str(path)))
        name_classes(raster)
        outlines = project.addMapLayer(zones_layer(cover, job.value("INPUT").sourceCrs()))
        backdrop = job.value("BACKDROP") and project.addMapLayer(clone_layer(job.value("BACKDROP")))
        title = job.value("TITLE") or tr("Tree canopy and sealed surface")
        sheet = Sheet(
            result=raster,
            extent=map_extent(outlines, None, project),
            name=title,
            title=title,
            backdrop=backdrop,
            overlay=outlines,
            credit=job.value("CREDIT"),
            paper=job.value("PAPER"),
            opacity=sheets.USUAL_OPACITY / 100,
        )
        layout = CouncilSheet(sheet, cover, project).make_layout()
        project.layoutManager().addLayout(layout)
        sheets.write_sheet(job, layout, output, [backdrop])
        return layer_notes(raster)
    finally:
        sip.delete(project)  # Closes the raster, which Windows would else not let go.


def _copy_out(copies: dict[Path, Path]) -> None:
    """Results stay in the scratch folder until all steps are done, so a refusal spoils no earlier one."""
    with together(list(copies.values())):
        for written, path in copies.items():
            with atomic_write(path) as scratch:
                shutil.copyfile(written, scratch)
                if written.suffix == ".tif":
                    shutil.copyfile(written.with_suffix(".qml"), scratch.with_suffix(".qml"))


def _fill_zones(job: Job, table: zones.ZoneTable, name: str | None, notes: dict[str, str]) -> str:
    output = destination(job, "OUTPUT")
    fields = table.fields(for_shapefile=output is not None and output.path.suffix.lower() == ".shp")
    filled = fill_sink(job, "OUTPUT", table.zones, fields, table.features())
    title = tr("{}: tree canopy").format(table.zones.source.sourceName())
    notes = {**notes, "CAVEAT": tr("The zones' figures come from the map alone, and are not checked.")}
    style = ZoneShares(name, table.from_end(SEALED))
    job.algorithm.presentations.append(Presentation(filled, title, style, table.from_end(CANOPY), notes))
    return filled
