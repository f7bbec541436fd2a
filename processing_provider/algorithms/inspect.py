"""A look at a source before the long work."""

from typing import Any

from qgis.core import (
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
)

from ...opencity_plugin import settings
from ...opencity_plugin.translation import tr
from ..arguments import source_name, source_path
from ..base import Algorithm
from ..job import Job


def number_titles() -> dict[str, str]:
    return {
        "LONGITUDE": tr("Longitude"),
        "LATITUDE": tr("Latitude"),
        "SQUARE_KM": tr("Area in km²"),
        "MINUTES": tr("Minutes to build"),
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
        source = source_path(job)
        found = job.run(source=source)
        outputs = {"CRS": found["crs"], **{name: found[name.lower()] for name in number_titles()}}
        for name, title in {"CRS": tr("CRS of the results"), **number_titles()}.items():
            job.feedback.pushInfo(f"{title}: {outputs[name]}")
        if job.value("OUTPUT"):
            outputs["OUTPUT"] = job.show(job.value("OUTPUT"), tr("{} from above").format(source_name(source)))
        return outputs

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.suggest("INPUT", settings.read(settings.LAST_SOURCE))
        self.addOutput(QgsProcessingOutputString("CRS", tr("CRS of the results")))
        for name, title in number_titles().items():
            self.addOutput(QgsProcessingOutputNumber(name, title))
