"""A mesh or orthophoto to a cloud."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ...opencity_plugin import settings
from ...opencity_plugin.files import defaults
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..outline import load_outline
from ..paper import add_paper, paper_options
from ..parameters import extent_options
from ..source import add_source, source_name, source_options, source_path

SUFFIX = ".opencity"
OPTIONS = ("OVERWRITE", "MODEL", "DEVICE", "CHUNK_SIZE", "SCHEDULER")


class Build(Algorithm):
    step = "build"

    def displayName(self) -> str:
        return tr("Build a cloud")

    def shortHelpString(self) -> str:
        return tr(
            "Looks at a textured mesh or an orthophoto from several sides, and stores what it saw as a "
            "cloud. This is the one slow step: minutes for each km² on a laptop. After it, any phrase takes "
            "seconds.\n"
            "“Inspect a source” estimates the time first. You may cancel at any moment: run it again with "
            "the same folder and it goes on where it stopped."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_source(self)
        self.add(
            QgsProcessingParameterExtent("EXTENT", tr("Only this extent"), optional=True),
            tr("Try a small part of a large city first."),
        )
        self._add_advanced()
        add_paper(self)
        cloud = QgsProcessingParameterFolderDestination("OUTPUT", tr("Folder for the cloud"))
        cloud.setGuiDefaultValueOverride(str(settings.documents_folder()))
        self.add(
            cloud,
            tr("A name that ends in .opencity is the cloud itself. Any other folder gets one inside it."),
        )
        self.addOutput(QgsProcessingOutputVectorLayer("OUTLINE", tr("Outline")))

    def _add_advanced(self) -> None:
        build, polygons = defaults("build"), [Qgis.ProcessingSourceType.VectorPolygon]
        least, most = build["chunk_size_limits"]
        for parameter, hint in (
            (
                QgsProcessingParameterFeatureSource(
                    "AREA", tr("Only these polygons"), polygons, optional=True
                ),
                tr("A district, for instance."),
            ),
            (
                QgsProcessingParameterFeatureSource(
                    "FOOTPRINTS", tr("Building footprints"), polygons, optional=True
                ),
                tr(
                    "Each building is then also looked at by itself, for phrases such as “old”. It takes "
                    "longer."
                ),
            ),
            (
                QgsProcessingParameterBoolean(
                    "OVERWRITE", tr("Replace another cloud of the same name"), False
                ),
                tr("Needed only if the source or the settings differ."),
            ),
            (
                QgsProcessingParameterString("MODEL", tr("Model"), optional=True),
                tr("A model on Hugging Face, or a folder that holds one. Left empty, it is {}.").format(
                    build["model"]
                ),
            ),
            (
                QgsProcessingParameterNumber(
                    "CHUNK_SIZE",
                    tr("Chunk size in metres"),
                    defaultValue=build["chunk_size"],
                    minValue=least,
                    maxValue=most,
                ),
                tr("Smaller chunks need less memory. The result is the same."),
            ),
            (
                QgsProcessingParameterString("SCHEDULER", tr("Dask scheduler"), optional=True),
                tr("The address of a cluster that is to do the work, such as tcp://server:8786."),
            ),
        ):
            self.add(parameter, hint, advanced=True)
        known = {
            "auto": tr("The fastest"),
            "cpu": tr("Processor"),
            "cuda": tr("NVIDIA card"),
            "mps": tr("Apple GPU"),
        }
        devices = {device: known.get(device, device) for device in build["devices"]}
        self.add_choice(
            "DEVICE", tr("Device"), devices, build["device"], tr("What runs the model."), advanced=True
        )

    def execute(self, job: Job) -> dict[str, Any]:
        source = source_path(job)
        result = job.backend(
            "build",
            source,
            output=_cloud_path(Path(job.value("OUTPUT")), source),
            area=job.vector_file("AREA"),
            footprints=job.vector_file("FOOTPRINTS"),
            **extent_options(job),
            **source_options(job),
            **job.options(*OPTIONS, *paper_options()),
        )
        settings.write(settings.LAST_CLOUD, result["cloud"])
        return {"OUTPUT": result["cloud"], "OUTLINE": load_outline(job, result["outline"])}


def _cloud_path(chosen: Path, source: str) -> Path:
    """A folder dialog can pick only folders that exist, so people pick the one that is to hold the cloud."""
    return chosen if chosen.suffix.lower() == SUFFIX else chosen / f"{source_name(source)}{SUFFIX}"
