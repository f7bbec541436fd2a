"""A layer's embeddings as GeoParquet."""

from typing import Any

from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class Embed(Algorithm):
    step = "share"
    command = "embed"

    def displayName(self) -> str:
        return tr("Export embeddings")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a layer as GeoParquet, with one more column: each feature's embedding, a list of numbers "
            "that describes how it looks. Data scientists can cluster these, or train models on them.\n"
            "A feature that the cloud has not seen gets NULL."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        features = job.hand_over("INPUT", job.value("INPUT").fields().names())
        return {"OUTPUT": job.run(vector=features.path)["output"]}
