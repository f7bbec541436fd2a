"""A layer's embeddings as GeoParquet."""

from typing import Any

from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class Embed(Algorithm):
    step = "learn"
    command = "embed"

    def displayName(self) -> str:
        return tr("Export embeddings")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to hand a layer to data scientists, who can cluster its features or train models of "
            "their own on them. Next, open the file in Python or R.\n"
            "It writes the layer as GeoParquet, with one more column: each feature's embedding, a list of "
            "numbers that describes how it looks. A feature that the cloud has not seen gets NULL."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        features = job.hand_over("INPUT", job.value("INPUT").fields().names())
        return {"OUTPUT": job.run(vector=features.path)["output"]}
