"""Phrases to a raster of classes."""

from typing import Any

from qgis.core import QgsProcessingParameterRasterDestination, QgsProcessingParameterString

from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..parameters import GRID_OPTIONS, add_grid, add_language, language_options


class Classify(Algorithm):
    step = "ask"

    def displayName(self) -> str:
        return tr("Classify by phrases")

    def shortHelpString(self) -> str:
        return tr(
            "Gives each place the phrase that it looks most like, such as “building”, “road”, “tree” or "
            "“water”.\n"
            "Every place that was seen gets one of your classes, so name all that the area holds."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        self.add_cloud()
        self.add(
            QgsProcessingParameterString("CLASSES", tr("Classes"), multiLine=True),
            tr("Two or more, one phrase a line."),
        )
        add_language(self)
        add_grid(self)
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", tr("Map of the classes")),
            tr("A GeoTIFF. Its style is saved beside it."),
        )

    def execute(self, job: Job) -> dict[str, Any]:
        options = {**job.options(*GRID_OPTIONS, "OUTPUT"), **language_options(job)}
        result = job.backend("classify", job.value("CLOUD"), classes=job.lines("CLASSES"), **options)
        return {"OUTPUT": job.show(job.value("OUTPUT"), result["title"])}
