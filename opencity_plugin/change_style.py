"""The style of changes: a coloured line on a dark one, which leaves the photo in sight."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsCategorizedSymbolRenderer, QgsFeatureRenderer, QgsRendererCategory, QgsVectorLayer
from qgis.PyQt.QtCore import Qt

from .shared.options.palettes import CLASSES
from .styles import Style, hollow
from .translation import tr

_COLOURS = {
    "appeared": "#ffee00",  # Orange would be lost on tiles and bare earth.
    "disappeared": "#00e5ff",
    "building": CLASSES[0],
    "sealed": "#e6e6e6",
    "tree": CLASSES[1],
    "low vegetation": "#a9d37c",
    "bare ground": CLASSES[3],
    "water": CLASSES[4],
}
"""A change of land cover has the colour of what the place has become."""
_DASHES = Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine


def changes(values: Sequence[str], is_register: bool) -> Style:
    """Return a style for these values of the column `change`. Those of one colour differ by their dashes."""
    labels = {"appeared": tr("appeared"), "disappeared": tr("disappeared")}
    if is_register:
        labels = {
            "appeared": tr("lead: not in the register"),
            "disappeared": tr("lead: registered, not seen"),
        }

    def style(layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
        listed = []
        used: list[str] = []
        for value in values:
            colour = _COLOURS.get(value.rpartition(" to ")[2], CLASSES[5])
            symbol = hollow("0,0,0,170", 1.0)
            line = hollow(colour, 0.6)
            line.symbolLayer(0).setStrokeStyle(_DASHES[used.count(colour) % len(_DASHES)])
            symbol.appendSymbolLayer(line.symbolLayer(0).clone())
            for stroke in symbol.symbolLayers():
                stroke.setPenJoinStyle(Qt.PenJoinStyle.RoundJoin)
            used.append(colour)
            listed.append(QgsRendererCategory(value, symbol, labels.get(value, value)))
        return QgsCategorizedSymbolRenderer("change", listed)

    return style
