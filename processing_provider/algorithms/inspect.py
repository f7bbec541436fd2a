"""A look at a source before the long work."""

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
)

from ...opencity_plugin import settings
from ...opencity_plugin.imagery.outlook import write_preview, write_stand_in
from ...opencity_plugin.imagery.reading import view_margin
from ...opencity_plugin.shared.options import packaged
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..sources import Source, read_source


def number_titles() -> dict[str, str]:
    return {
        "LONGITUDE": tr("Longitude"),
        "LATITUDE": tr("Latitude"),
        "SQUARE_KM": tr("Area in km²"),
        "MINUTES": tr("Minutes to build"),
        "DRAFT_MINUTES": tr("Minutes until its draft"),
        "MEGABYTES": tr("Size of the cloud in MB"),
    }


class Inspect(Algorithm):
    step = "prepare"
    command = "inspect"

    def displayName(self) -> str:
        return tr("Inspect a source")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to learn where a source lies and how long its build will take. Next, run “Build a "
            "cloud”.\n"
            "It lists any files that are missing. Lay the preview over a map that you trust, to see that the "
            "source is in the right place. It also makes a good backdrop.\n"
            "For a web layer, such as WMS, WMTS or XYZ, it tells how many requests the extent will take, and "
            "fetches only a few samples. The provider's terms must allow you to download and analyse the "
            "imagery."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        source = read_source(job)
        found = _inspect_layer(job, source) if source.service else job.run(**source.arguments)
        outputs = {"CRS": found["crs"], **{name: found[name.lower()] for name in number_titles()}}
        for name, title in {"CRS": tr("CRS of the results"), **number_titles()}.items():
            job.feedback.pushInfo(f"{title}: {outputs[name]}")
        outputs["REQUESTS"] = found.get("requests", 0)
        if job.value("OUTPUT"):
            outputs["OUTPUT"] = job.show(job.value("OUTPUT"), tr("{} from above").format(source.name))
        return outputs

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.suggest("INPUT", settings.read(settings.LAST_SOURCE))
        self.addOutput(QgsProcessingOutputString("CRS", tr("CRS of the results")))
        for name, title in number_titles().items():
            self.addOutput(QgsProcessingOutputNumber(name, title))
        self.addOutput(QgsProcessingOutputNumber("REQUESTS", tr("Requests that QGIS makes for a web layer")))


def _inspect_layer(job: Job, source: Source) -> dict[str, Any]:
    """Describe a build from a layer that QGIS has to draw, without reading its area."""
    reading = source.reading(packaged("fast")["resolution"], view_margin())
    grid = reading.choose_grid()
    plan = reading.plan(grid, reading.blocks(grid))
    job.feedback.pushInfo(plan.describe(reading.service.name))
    if source.option == "ground":
        source.use(None)
        return job.run(**source.arguments) | {"requests": plan.requests}
    source.use(write_stand_in(reading, grid, job.scratch("")))
    found = job.run(output=None, **source.arguments)
    if job.value("OUTPUT"):
        write_preview(reading, grid, Path(job.value("OUTPUT")))
    return found | {"requests": plan.requests}
