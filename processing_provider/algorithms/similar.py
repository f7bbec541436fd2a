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
            "Maps how much each place looks like your examples, for things that are easier to show than to "
            "name. Click a place, select some features or choose a photo; you may combine them.\n"
            "If the map lights up something else too, give that as a counter-example and run it again.\n"
            "Scores rank places from less alike to more alike, and are not probabilities. A place in the "
            "cloud is a much better example than a photo."
        )
