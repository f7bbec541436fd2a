"""A cloud's points as LAZ."""

from __future__ import annotations

from typing import Any

from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class ExportPoints(Algorithm):
    step = "share"
    command = "export_points"

    def displayName(self) -> str:
        return tr("Export points for 3D")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to see a cloud in 3D, with what a raster cannot show: the facades. Next, choose View, "
            "3D Map Views, New 3D Map View.\n"
            "It writes the cloud's points with their colours and CRS as a LAZ file. With a phrase, each "
            "point also gets its score. QGIS first indexes the file, which takes a moment."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        result = job.run()
        if job.context.willLoadLayerOnCompletion(job.value("OUTPUT")):  # Opening it starts QGIS's indexing.
            job.show(job.value("OUTPUT"), result["title"])
        return {"OUTPUT": job.value("OUTPUT")}
