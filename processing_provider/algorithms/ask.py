"""One answer for each building or parcel."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ...opencity_plugin.styles import answers
from ...opencity_plugin.translation import tr
from ..arguments import question_notes
from ..base import Algorithm
from ..job import Job
from .classify import class_examples

COLUMNS = ("answer", "confidence")


class Ask(Algorithm):
    step = "ask"
    command = "ask"

    def displayName(self) -> str:
        return tr("Get an answer for each feature")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to answer one question for each building or parcel. Next, check the unsure ones, and "
            "print the answers with “Export a map”.\n"
            "It copies the layer and adds two columns, answer and confidence. Name a thing, such as “solar "
            "panels”, and the answer is yes where it is seen anywhere on the feature, and else no. Or list "
            "options, such as “tiled roof” and “metal roof”, and each feature gets one of them.\n"
            "The answer is NULL where the model is unsure: check those yourself, and give some of them as "
            "examples. For a feature that was not seen, the confidence is NULL too."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputNumber("YES_COUNT", tr("Features with the answer yes")))
        self.addOutput(QgsProcessingOutputNumber("NO_COUNT", tr("Features with the answer no")))
        self.addOutput(QgsProcessingOutputNumber("UNSURE_COUNT", tr("Features with an unsure answer")))

    def execute(self, job: Job) -> dict[str, Any]:
        features = job.hand_over("INPUT", _taken_names(job))
        answered = job.scratch("answered.gpkg")
        result = job.run(vector=features.path, output=answered, **class_examples(job))
        counts = result["counts"]
        title = f"{features.source.sourceName()}: {result['title']}"
        notes = question_notes(job, result["title"], job.lines("OPTIONS"))
        style = answers(list(counts))
        return {
            "OUTPUT": job.write_back("OUTPUT", features, answered, title, style, result["columns"][0], notes),
            "SAVE_QUESTION": job.value("SAVE_QUESTION"),
            "YES_COUNT": counts.get("yes"),
            "NO_COUNT": counts.get("no"),
            "UNSURE_COUNT": result["unsure"],
        }


def _taken_names(job: Job) -> list[str]:
    """Return the fields of INPUT that the backend has to see, to number its new columns past them."""
    names = job.value("INPUT").fields().names()
    return [name for name in names if any(column in name.lower() for column in COLUMNS)]
