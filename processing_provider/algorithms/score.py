"""Phrases to a score raster."""

from html import escape
from typing import Any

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
        ) + "".join(map(_evidence, packaged("presets").values()))


def _evidence(preset: dict[str, Any]) -> str:
    paper = preset.get("paper", {})
    remarks = preset.get("no_skill"), preset["evidence"], paper.get("evidence"), preset.get("caveat")
    return f"\n<b>{escape(preset['title'])}</b>: {escape(' '.join(filter(None, remarks)))}"
