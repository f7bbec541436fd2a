"""Naming and styling results.

This is done to the layers themselves as an algorithm ends, not by post-processors: those run only for layers
that get loaded, and QGIS drops them at times.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsSingleSymbolRenderer,
)
from qgis.PyQt.QtCore import QUrl

from .shared.io.companions import shares_style
from .styles import Style
from .translation import tr

NOTES_PROPERTY = "opencity/notes"
COLUMN_PROPERTY = "opencity/column"


@dataclass(frozen=True)
class Presentation:
    """How the output `destination` is to appear. With no `style`, the .qml beside it is its style.

    `column` counts from the end, because a file format may shorten names and put an id column in front.
    """

    destination: str
    title: str
    style: Style | None = None
    column: int = -1
    notes: Mapping[str, str] = field(default_factory=dict)

    def of_draft(self) -> Presentation:
        """Return this presentation for a result that comes from a draft cloud."""
        return replace(self, title=tr("{} (draft)").format(self.title), notes={**self.notes, "DRAFT": "yes"})

    def apply(self, context: QgsProcessingContext) -> None:
        if context.willLoadLayerOnCompletion(self.destination):
            details = context.layerToLoadOnCompletionDetails(self.destination)
            details.name = self.title
            details.forceName = True
        layer = QgsProcessingUtils.mapLayerFromString(self.destination, context)
        if layer is None:
            return
        layer.reload()  # The project may show an earlier result from the same file.
        layer.setName(self.title)
        if self.style is None:
            layer.loadDefaultStyle()
        elif layer.isSpatial():
            names = layer.fields().names()
            column = names[self.column] if names else ""
            layer.setRenderer(self.style(layer, column))
            if not isinstance(layer.renderer(), QgsSingleSymbolRenderer):
                layer.setCustomProperty(COLUMN_PROPERTY, column)
            layer.setCustomProperty(NOTES_PROPERTY, {**self.notes, "TITLE": self.title})
            _save_style(layer)
        layer.triggerRepaint()


def layer_file(layer: QgsMapLayer) -> Path | None:
    """Return the local file that `layer` is read from, if there is one."""
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path) if path and Path(path).is_file() else None


def html_link(path: Path) -> str:
    address = QUrl.fromLocalFile(str(path.absolute())).toString(QUrl.ComponentFormattingOption.FullyEncoded)
    return f'<a href="{escape(address)}">{escape(str(path))}</a>'


def _save_style(layer: QgsMapLayer) -> None:
    """Save it beside the file, unless other layers in it or other files of that name would take it too."""
    path = layer_file(layer)
    if path and len(layer.dataProvider().subLayers()) <= 1 and not shares_style(path):
        layer.saveNamedStyle(str(path.with_suffix(".qml")))
