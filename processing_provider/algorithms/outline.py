"""Where a cloud lies, and how well it was seen."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingOutputVectorLayer

from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class Outline(Algorithm):
    step = "prepare"
    command = "coverage"

    def displayName(self) -> str:
        return tr("Show a cloud's outline and coverage")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to see where a cloud lies, and how many views saw each place. Next, ask the cloud "
            "something with “Find things”.\n"
            "Scores are less sure where few views saw a place, as in narrow yards. Where none did, there "
            "is no score at all."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        result = job.run()
        return {
            "OUTPUT": job.show(job.value("OUTPUT"), result["title"]),
            "OUTLINE": job.load_outline(result["outline"]),
        }

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputVectorLayer("OUTLINE", tr("Outline")))
