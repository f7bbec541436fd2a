"""Labelled points to true shares with their intervals."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingOutputNumber, QgsProcessingOutputString

from ...opencity_plugin.shared.options.table.measuring import DESIGN_FIELDS
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class EstimateArea(Algorithm):
    step = "check"
    command = "estimate_area"

    def displayName(self) -> str:
        return tr("Estimate areas from checked points")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to turn the points that you have labelled into figures that can be relied on. Next, hand "
            "on the report, or add the points that it asks for with “Draw points to check”.\n"
            "A map's own shares are biased. This gives each class's unbiased share and area with a 95% "
            "interval, for the whole area and for groups of zones, and says how accurate the map is.\n"
            "Any plain random sample works too. For a find, choose its confidence raster, and label the "
            "points yes or no. Points that are unlabelled or unsure, and those that taught the map, are left "
            "out."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputString("SUMMARY", tr("The figures in words")))
        self.addOutput(QgsProcessingOutputNumber("ACCURACY", tr("The map's accuracy in percent")))
        self.addOutput(QgsProcessingOutputNumber("MORE_POINTS", tr("More points for the wanted margin")))

    def execute(self, job: Job) -> dict[str, Any]:
        zones = job.hand_over("ZONES", [job.value("GROUP_FIELD")]).path if job.value("ZONES") else None
        output = job.value("OUTPUT") or job.scratch("figures.json")
        result = job.run(
            vector=hand_over_points(job, "INPUT", job.value("FIELD")), zones=zones, output=output
        )
        job.feedback.pushInfo(result["summary"])
        figures = {name: result[name.lower()] for name in ("SUMMARY", "ACCURACY", "MORE_POINTS")}
        return {"REPORT": result["html"], "OUTPUT": job.value("OUTPUT"), **figures}


def hand_over_points(job: Job, name: str, field: str) -> Path:
    """Hand over the points of a parameter with their labels, and with how they were drawn if they say so."""
    fields = job.value(name).fields()
    return job.hand_over(name, [field, *(it for it in DESIGN_FIELDS if fields.lookupField(it) >= 0)]).path
