"""Phrases to a raster of classes."""

from ...opencity_plugin.translation import tr
from ..base import Algorithm


class Classify(Algorithm):
    step = "ask"
    command = "classify"

    def displayName(self) -> str:
        return tr("Classify by phrases")

    def shortHelpString(self) -> str:
        return tr(
            "Gives each place the phrase that it looks most like, such as “building”, “road”, “tree” or "
            "“water”.\n"
            "Every place that was seen gets one of your classes, so name all that the area holds."
        )
