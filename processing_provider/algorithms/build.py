"""A mesh or orthophoto to a cloud."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputVectorLayer,
)

from ...opencity_plugin import settings
from ...opencity_plugin.translation import tr
from ..arguments import source_name, source_path
from ..base import Algorithm
from ..job import Job

SUFFIX = ".opencity"


class Build(Algorithm):
    step = "prepare"
    command = "build"

    def displayName(self) -> str:
        return tr("Build a cloud")

    def shortHelpString(self) -> str:
        return tr(
            "Use it once for each mesh or orthophoto, to make the cloud that all other tools ask. Next, type "
            "a phrase in the search panel, or run “Find things” or “Land cover by zone”.\n"
            "It looks at the city from several sides, and stores what it saw. This is the one slow step: "
            "minutes for each km² on a laptop. “Inspect a source” estimates the time first. You may cancel "
            "at any moment: run it again with the same folder and it goes on where it stopped.\n"
            "The orthophoto may be any raster layer, such as WMS, WMTS, XYZ or ECW. Choose an extent, and "
            "QGIS reads it into a folder beside the cloud. The provider's terms must allow you to download "
            "and analyse the imagery. Google's do not."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.suggest("INPUT", settings.read(settings.LAST_SOURCE))
        self.suggest("OUTPUT", settings.documents_folder())
        self.addOutput(QgsProcessingOutputVectorLayer("OUTLINE", tr("Outline")))

    def execute(self, job: Job) -> dict[str, Any]:
        source = source_path(job)
        result = job.run(source=source, output=_cloud_path(Path(job.value("OUTPUT")), source))
        settings.write(settings.LAST_CLOUD, result["cloud"])
        return {"OUTPUT": result["cloud"], "OUTLINE": job.load_outline(result["outline"])}


def _cloud_path(chosen: Path, source: str) -> Path:
    """A folder dialog can pick only folders that exist, so people pick the one that is to hold the cloud."""
    return chosen if chosen.suffix.lower() == SUFFIX else chosen / f"{source_name(source)}{SUFFIX}"
