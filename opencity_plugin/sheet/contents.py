"""What goes on a sheet, and the words on it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from qgis.core import (
    QgsFeatureRequest,
    QgsMapLayer,
    QgsReferencedRectangle,
    QgsSimpleFillSymbolLayer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from ..notes import layer_notes, phrases
from ..styles import haloed, hollow
from ..translation import tr

INK = "#222222"
PAPERS = {"A4": (210.0, 297.0), "A3": (297.0, 420.0)}
"""These are the short and long side in millimetres."""
DENSE_FEATURES = 20_000


@dataclass(frozen=True)
class Sheet:
    """`opacity` is the result's over a backdrop. With `districts`, each of them gets a page."""

    result: QgsMapLayer
    extent: QgsReferencedRectangle
    name: str
    title: str
    backdrop: QgsMapLayer | None
    overlay: QgsMapLayer | None
    credit: str | None
    paper: str
    opacity: float
    orientation: str = "auto"
    districts: QgsVectorLayer | None = None
    district_name: str | None = None

    def heading(self) -> str:
        """Return the legend's: what the result is, unless the title says so."""
        return "" if self.title == self.name else self.name

    def overlay_symbol(self) -> QgsSymbol | None:
        """Return an outline, for polygons in one solid colour that would hide the result.

        Other styles are kept.
        """
        renderer = self.overlay.renderer() if isinstance(self.overlay, QgsVectorLayer) else None
        if not isinstance(renderer, QgsSingleSymbolRenderer):
            return None
        fill = renderer.symbol().symbolLayer(0)
        solid = isinstance(fill, QgsSimpleFillSymbolLayer) and fill.brushStyle() == Qt.BrushStyle.SolidPattern
        if not solid or fill.color().alpha() < 255:
            return None
        return hollow(INK, 0) if self.is_dense(self.overlay) else haloed(INK, 0.15)

    def is_dense(self, layer: QgsMapLayer) -> bool:
        """Return whether so many features are on the map that, as lines, they would make a slow and huge
        file.
        """
        if not isinstance(layer, QgsVectorLayer) or layer.featureCount() < DENSE_FEATURES:
            return False
        request = QgsFeatureRequest().setDestinationCrs(self.extent.crs(), layer.transformContext())
        request.setFilterRect(self.extent).setNoAttributes().setLimit(DENSE_FEATURES)
        return sum(1 for _ in layer.getFeatures(request)) == DENSE_FEATURES

    def note(self) -> str:
        notes = layer_notes(self.result)
        lines = [
            label.format(", ".join(f"“{phrase}”" for phrase in listed))
            for name, label in (
                ("POSITIVE", tr("Looked for: {}")),
                ("NEGATIVE", tr("Rather than: {}")),
                ("CLASSES", tr("Classes: {}")),
            )
            if "HOW" not in notes and (listed := phrases(notes.get(name, "[]")))
        ]
        if "HOW" in notes:
            lines.append(tr("Method: {} The map can be wrong in any one place.").format(notes["HOW"]))
        elif "THRESHOLD" in notes or "DECIDED" in notes:
            lines.append(tr("A model judged the images, and can be wrong. Check a place before you act."))
        elif "POSITIVE" in notes:
            lines.append(tr("Scores rank places by their looks. They are not probabilities."))
        if "DRAFT" in notes:
            lines.append(tr("This map comes from a draft cloud, which has fewer views of each place."))
        if "CAVEAT" in notes:
            lines.append(notes["CAVEAT"])
        if "EVIDENCE" in notes:
            lines.append(tr("Evidence: {}").format(notes["EVIDENCE"]))
        if credits := self._credits(notes.get("CREDIT")):
            lines.append(tr("Data: {}").format("; ".join(credits)))
        model = tr("Model: {}.").format(_model_name(notes["MODEL"])) if "MODEL" in notes else ""
        return "\n".join([*lines, f"{model} {tr('Made with OpenCity.')}".strip()])

    def _credits(self, of_result: str | None) -> list[str]:
        found = [self.credit, of_result]
        for layer in filter(None, (self.result, self.backdrop, self.overlay)):
            found += layer.metadata().rights() or [layer.serverProperties().attribution()]
        return list(dict.fromkeys(filter(None, found)))


def _model_name(model: str) -> str:
    """Return only the last part of a model's folder, since the path may hold its user's name."""
    path = PureWindowsPath(model)  # It knows the separators of every system.
    return path.name if path.anchor else model


def literal(text: str) -> str:
    """Return `text` for a layout's label, which would else evaluate `[% … %]` and replace `$CURRENT_DATE`."""
    return re.sub(r"\[(?=%)|\$(?=CURRENT_DATE)", r"[% '\g<0>' %]", text)
