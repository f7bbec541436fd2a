"""A raster against the truth."""

from typing import Any

from qgis.core import (
    QgsProcessingOutputNumber,
)

from ...opencity_plugin.translation import tr
from ..arguments import known_fields, label_arguments
from ..base import Algorithm
from ..job import Job


class Evaluate(Algorithm):
    step = "check"
    command = "evaluate"

    def displayName(self) -> str:
        return tr("Check scores against the truth")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to measure how well a score raster agrees with what you know. Next, read its report, "
            "and try other phrases if the scores do no better than the dummy.\n"
            "Footprints with no field, and fields with two values, give ROC-AUC, best accuracy and F1. "
            "Other numbers give the rank correlation (Spearman), F1 over quantiles, and mean errors. Each "
            "figure stands beside that of a dummy which ignores the images.\n"
            "Points of events, such as accidents, can be turned into a density first."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputNumber("ROC_AUC", tr("ROC-AUC")))
        self.addOutput(QgsProcessingOutputNumber("SPEARMAN", tr("Rank correlation")))

    def execute(self, job: Job) -> dict[str, Any]:
        result = job.run(
            **label_arguments(job),
            vector=job.hand_over("INPUT", known_fields(job)).path,
            output=job.value("OUTPUT") or job.scratch("report.json"),
        )
        metrics = {name: result["metrics"].get(name.lower()) for name in ("ROC_AUC", "SPEARMAN")}
        return {"REPORT": result["html"], "OUTPUT": job.value("OUTPUT"), **metrics}
