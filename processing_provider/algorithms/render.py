"""A source to a true orthophoto and its heights."""

from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ...opencity_plugin import settings
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..sources import read_source


class Render(Algorithm):
    step = "prepare"
    command = "render"

    def displayName(self) -> str:
        return tr("Render a true orthophoto and heights")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to get a sharp image of a mesh from straight above, in which no building leans. Next, "
            "put it under your finds to check them, or give it to “Export a map” as the backdrop.\n"
            "It can also write each pixel's height above ground and its slope, which land cover and the "
            "conditions of “Find things” rest on. The ground is estimated, and is no survey.\n"
            "It takes a minute or so for each km², and needs no cloud. Choose an extent for a large city.\n"
            "For a web layer, the provider's terms must allow you to download and analyse the imagery."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.suggest("INPUT", settings.read(settings.LAST_SOURCE))
        self.addOutput(QgsProcessingOutputNumber("PIXEL_METRES", tr("Pixel size in metres")))

    def execute(self, job: Job) -> dict[str, Any]:
        source = read_source(job)
        source.draw(job.value("CELL_SIZE"))
        result = job.run(**source.arguments)
        name = source.name
        heights = job.value("HEIGHTS")
        return {
            "OUTPUT": job.show(job.value("OUTPUT"), tr("{}: orthophoto").format(name)),
            "HEIGHTS": heights and job.show(heights, tr("{}: height above ground").format(name)),
            "PIXEL_METRES": result["cell_size"],
        }
