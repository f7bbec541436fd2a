"""Examples to a raster of places that look alike."""

from __future__ import annotations

from ...opencity_plugin.translation import tr
from ..base import Algorithm


class Similar(Algorithm):
    step = "ask"
    command = "similar"

    def displayName(self) -> str:
        return tr("Find similar places")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to map places that look like your examples, for things that are easier to show than to "
            "name. Next, give whatever else lights up as a counter-example, and run it again.\n"
            "Click a place, select some features or choose a photo; you may combine them. A place in the "
            "cloud is a much better example than a photo.\n"
            "Scores rank places from less alike to more alike, and are not probabilities."
        )
