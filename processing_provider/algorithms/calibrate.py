"""Scores to real units."""

from typing import Any

from qgis.core import QgsProcessingException

from ...opencity_plugin.translation import tr
from ..arguments import known_fields, label_arguments
from ..base import Algorithm
from ..job import Job


class Calibrate(Algorithm):
    step = "paper"
    command = "calibrate"

    def displayName(self) -> str:
        return tr("Turn scores into real units")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to turn a score raster into rough years, prices or densities, as the OpenCity3D paper "
            "does, given some known values. Next, run “Check scores against the truth” with values that it "
            "was not given.\n"
            "The lowest fifth of the scores gets the mean of the lowest fifth of the values, and so on. So "
            "higher scores must mean higher values: for years, score “modern building” rather than “old "
            "building”.\n"
            "It changes the units and not the order of places. To learn from the known values, use "
            "“Predict from a few labels”."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        labels = label_arguments(job)
        if not labels["field"]:
            raise QgsProcessingException(tr("Choose the field with the known values, or a table."))
        result = job.run(vector=job.hand_over("INPUT", known_fields(job)).path, **labels)
        return {"OUTPUT": job.show(job.value("OUTPUT"), result["title"])}
