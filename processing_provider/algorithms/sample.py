"""The sample town."""

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputFile,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
)

from ...opencity_plugin import settings
from ...opencity_plugin.styles import outline
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


def layer_titles() -> dict[str, str]:
    return {
        "PARCELS": tr("Parcels"),
        "BUILDINGS": tr("Buildings"),
        "SALES": tr("Sales"),
        "CENSUS": tr("Census areas"),
    }


def later_titles() -> dict[str, str]:
    return {"LATER_PHOTO": tr("Later orthophoto"), "LATER_SURFACE": tr("Later surface model")}


class Sample(Algorithm):
    step = "prepare"
    command = "sample"

    def displayName(self) -> str:
        return tr("Make the sample town")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to try OpenCity with no data of your own. Next, run “Build a cloud” on its town.obj.\n"
            "It draws a small town: a textured mesh of 300 m, with parcels, buildings, sales and census "
            "areas. For “Find changes” there is also an orthophoto of some years later, with its surface "
            "model. Nothing is downloaded.\n"
            "The town is made up. It shows how the tools work, not how accurate they are on a real city."
        )

    def implied_outputs(self, job: Job) -> list[Path]:
        names = [*(f"{name.lower()}.gpkg" for name in layer_titles()), "later.tif", "later_surface.tif"]
        return [Path(job.value("OUTPUT"), name) for name in names]

    def execute(self, job: Job) -> dict[str, Any]:
        town = job.run()
        settings.write(settings.LAST_SOURCE, town["mesh"])
        job.load("PARCELS", town["parcels"], tr("Parcels"), outline("#555555", 0.2))
        layers = {name: town[name.lower()] for name in (*layer_titles(), *later_titles())}
        return {"OUTPUT": job.value("OUTPUT"), "MESH": town["mesh"], **layers}

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.suggest("OUTPUT", settings.documents_folder() / "sample")
        self.addOutput(QgsProcessingOutputFile("MESH", tr("Mesh")))
        for name, title in layer_titles().items():
            self.addOutput(QgsProcessingOutputVectorLayer(name, title))
        for name, title in later_titles().items():
            self.addOutput(QgsProcessingOutputRasterLayer(name, title))
