"""A mesh or orthophoto to a cloud."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from qgis.core import (
    QgsProcessingOutputVectorLayer,
)

from ...opencity_plugin import settings
from ...opencity_plugin.imagery.reading import view_margin
from ...opencity_plugin.shared.errors import OpenCityError
from ...opencity_plugin.shared.options import packaged
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..run_files import read_manifest
from ..sources import Source, read_source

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
            "A draft of the whole area comes first, which the search panel and all tools can ask while the "
            "rest is built. “Only a draft” stops there.\n"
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
        source = read_source(job)
        cloud = _cloud_path(Path(job.value("OUTPUT")), source.name)
        if source.service:
            pictures = cloud.absolute().with_suffix(".pictures")
            metres = packaged("fast")["resolution"]
            _check_same_layer(source, cloud, source.folder(pictures, metres))
            source.draw(metres, view_margin(), pictures)
        result = job.run(output=cloud, **source.arguments)
        settings.write(settings.LAST_CLOUD, result["cloud"])
        return {"OUTPUT": result["cloud"], "OUTLINE": job.load_outline(result["outline"])}


def _cloud_path(chosen: Path, name: str) -> Path:
    """A folder dialog can pick only folders that exist, so people pick the one that is to hold the cloud."""
    return chosen if chosen.suffix.lower() == SUFFIX else chosen / f"{name}{SUFFIX}"


def _check_same_layer(source: Source, cloud: Path, pictures: Path) -> None:
    """The backend would refuse another source too, but only after the layer has been read."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # There is no cloud, or the backend refuses it.
        manifest = read_manifest(str(cloud))
        origin = manifest["source"]
        former = origin["path"] if source.option == "source" else origin["options"].get(source.option) or ""
        is_other = PureWindowsPath(former).name != pictures.name  # It splits at either kind of slash.
        if manifest["chunks"] and is_other and not source.job.value("OVERWRITE"):
            raise OpenCityError(
                cloud,
                tr("this cloud was built from another source, or at another pixel size"),
                tr("Choose a new name, or tick “Overwrite another cloud of the same name”."),
            )
