"""Phrases to a score raster."""

from html import escape

from ...opencity_plugin.shared.options import packaged
from ...opencity_plugin.translation import tr
from ..base import Algorithm


class Score(Algorithm):
    step = "ask"
    command = "score"

    def displayName(self) -> str:
        return tr("Score a phrase")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to map a quality that comes in degrees, such as “greenery” or “old building”. Next, "
            "run “Join a raster to a layer” for a value on each parcel or street.\n"
            "Scores rank the places of one map from less like the phrase to more like it. They are not "
            "probabilities, and those of two phrases cannot be compared. You may write in your own "
            "language.\n"
            "The raster's bands are the score, its percentile within the scene, and the number of views. "
            "Places that no view saw have no data.\n"
            "The evidence for each preset:"
        ) + "".join(
            f"\n<b>{escape(preset['title'])}</b>: {escape(remarks)}"
            for preset in packaged("presets").values()
            if (remarks := " ".join(preset[key] for key in ("evidence", "caveat") if key in preset))
        )
