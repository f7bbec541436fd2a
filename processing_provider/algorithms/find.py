"""A phrase to polygons, a count and an area."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ...opencity_plugin.styles import finds
from ...opencity_plugin.translation import tr
from ..arguments import question_notes
from ..base import Algorithm
from ..job import Job


class Find(Algorithm):
    step = "ask"
    command = "find"

    def displayName(self) -> str:
        return tr("Find things")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to outline, count and measure a thing that you name, such as “swimming pool” or “blue "
            "roof”. Next, look through the sheet of images, and print the finds with “Export a map”.\n"
            "Each find has a rank, a confidence, its area in m² and its coordinates. Where there is none, "
            "the layer is empty. Save the finds as .xlsx or .csv for a list. You may write in your own "
            "language.\n"
            "To correct the result, put points on what was missed and on what is wrong, give them as "
            "examples and counter-examples, and run it again."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of finds")))
        self.addOutput(QgsProcessingOutputNumber("AREA_M2", tr("Total area in m²")))

    def execute(self, job: Job) -> dict[str, Any]:
        found = job.scratch("finds.gpkg")
        result = job.run(output=found)
        title = result["title"]
        name = title if result["count"] else tr("{}: none found").format(title)
        raster = job.value("RASTER")
        return {
            "OUTPUT": job.copy_back("OUTPUT", found, name, finds, question_notes(job, title)),
            "RASTER": raster and job.show(raster, tr("{}: confidence").format(title)),
            "SHEET": result["sheet"],
            "SAVE_QUESTION": result["question"],
            "COUNT": result["count"],
            "AREA_M2": result["area_m2"],
        }
