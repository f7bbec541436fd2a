"""Phrases to a raster of classes."""

from typing import Any

from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class Classify(Algorithm):
    step = "ask"
    command = "classify"

    def displayName(self) -> str:
        return tr("Map land cover or other classes")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to map land cover, or classes of your own. Next, run “Join a raster to a layer” for "
            "each zone's shares, or “Draw points to check” to learn how far the map can be trusted.\n"
            "The preset has building, sealed, tree, low vegetation, bare ground and water. Every place "
            "that was seen gets one class, so a list of your own must name all that the area holds.\n"
            "To correct the map, put a few points with the right class on its mistakes, give them as "
            "examples, and run it again."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        return {"OUTPUT": job.show(job.value("OUTPUT"), job.run(**class_examples(job))["title"])}


def class_examples(job: Job) -> dict[str, Any]:
    """Hand over any examples with the field of their class, and return both as arguments."""
    if not job.value("EXAMPLES"):
        return {"examples": None, "field": None}
    field = job.value("FIELD")
    return {"examples": job.hand_over("EXAMPLES", [field]).path, "field": field}
