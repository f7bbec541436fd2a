"""The one layer that shows the backend's latest map. It is never saved with the project."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsColorRampShader,
    QgsDataProvider,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.gui import QgsLayerTreeMapCanvasBridge
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtXml import QDomDocument

from ..shared.options.palettes import HITS
from ..translation import tr
from .widgets import delayed

Palette = Sequence[tuple[int, QColor]]
"""Each colour serves the values up to its number."""

_RIM = 128
_CLEAR = QColor(0, 0, 0, 0)
_FILL_ALPHA = 55


def hits_palette(threshold: float, is_filled: bool) -> Palette:
    """Return an outline, and perhaps a faint fill, for the finds that reach `threshold`."""
    below = round(100 * threshold) - 1
    fill = QColor(HITS[0])
    fill.setAlpha(_FILL_ALPHA * is_filled)
    return [(below, _CLEAR), (100, fill), (_RIM + below, _CLEAR), (_RIM + 100, QColor(HITS[-1]))]


def classes_palette(colours: Sequence[str], opacity: float) -> Palette:
    palette = [(0, _CLEAR)]
    for number, name in enumerate(colours, 1):
        colour = QColor(name)
        colour.setAlphaF(opacity)
        palette.append((number, colour))
    return palette


class LiveLayer(QObject):
    """A layer that the user has removed or switched off stays so until `reveal` is called."""

    def __init__(self, parent: QObject, project: QgsProject, bridge: QgsLayerTreeMapCanvasBridge) -> None:
        super().__init__(parent)
        self.project = project
        self._bridge = bridge
        self._id = ""
        self._is_wanted = True
        self.palette: Palette = []
        self._away: tuple[str, str, bool] | None = None
        self._returning = delayed(self, 0, self._step_in)
        project.layerWillBeRemoved[str].connect(self._on_removal)
        project.writeProject.connect(self._step_out)

    @property
    def layer(self) -> QgsRasterLayer | None:
        return self.project.mapLayer(self._id)

    def show(self, raster: str | None, title: str) -> None:
        """Show the file `raster`, or nothing. The earlier files in its folder are deleted."""
        if raster and self._is_wanted:
            with self._quietly():
                self._load(raster, tr("{} (live)").format(title))
            self._restyle()
        if raster:
            _delete_older(Path(raster))

    def paint(self, palette: Palette) -> None:
        """Colour the map that is shown, and all later ones."""
        if palette != self.palette:
            self.palette = palette
            self._restyle()

    def _restyle(self) -> None:
        if (layer := self.layer) is None:
            return
        steps = QgsColorRampShader(0, 255, None, Qgis.ShaderInterpolationMethod.Discrete)
        steps.setColorRampItemList([QgsColorRampShader.ColorRampItem(*step) for step in self.palette])
        shader = QgsRasterShader()
        shader.setRasterShaderFunction(steps)
        with self._quietly():
            layer.setRenderer(QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader))
        layer.triggerRepaint()

    def reveal(self) -> None:
        """Let the next map be seen, since the user has just asked for it."""
        self._is_wanted = True
        self.set_visible(True)

    def set_visible(self, is_visible: bool) -> None:
        if node := self.project.layerTreeRoot().findLayer(self._id):
            node.setItemVisibilityChecked(is_visible)

    def remove(self) -> None:
        self._away = None
        if self.layer is not None:
            with self._quietly():
                self.project.removeMapLayer(self._id)
        self._is_wanted = True

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Do not mark the project as changed, as the map would when it hears of the layer a moment later."""
        with QgsProject.blockDirtying(self.project):
            yield
            self._bridge.setCanvasLayers()

    def _load(self, raster: str, name: str) -> None:
        if (layer := self.layer) is not None:
            layer.setDataSource(raster, name, "gdal", QgsDataProvider.ProviderOptions())
            layer.setLegend(None)
            return
        layer = QgsRasterLayer(raster, name, "gdal", QgsRasterLayer.LayerOptions(False))
        layer.setFlags(QgsMapLayer.LayerFlag.Removable)
        layer.setLegend(None)  # The panel is its legend.
        self._id = layer.id()
        self.project.addMapLayer(layer, False)
        self.project.layerTreeRoot().insertLayer(0, layer)

    def _on_removal(self, layer_id: str) -> None:
        if layer_id == self._id:
            self._id = ""
            self._is_wanted = False

    def _step_out(self, document: QDomDocument) -> None:
        """Leave the project while it is written. By now its tree is in `document`, and its layers are not."""
        node = self.project.layerTreeRoot().findLayer(self._id)
        if (layer := self.layer) is None:
            return
        for tag in ("layer-tree-layer", "item", "legendlayer"):
            found = document.elementsByTagName(tag)
            for element in [found.at(place).toElement() for place in range(found.count())]:
                file = element.firstChildElement("filegroup").firstChildElement()
                if self._id in (element.attribute("id"), element.text(), file.attribute("layerid")):
                    element.parentNode().removeChild(element)
        away = layer.source(), layer.name(), bool(node and node.itemVisibilityChecked())
        self.remove()
        self._away = away
        self._returning.start()

    def _step_in(self) -> None:
        if self._away and self.layer is None:
            raster, name, is_visible = self._away
            with self._quietly():
                self._load(raster, name)
                self.set_visible(is_visible)
            self._restyle()


def _delete_older(raster: Path) -> None:
    """A newer file may be on its way here. One that Windows still holds open goes at a later call."""
    with suppress(OSError):
        written = raster.stat().st_mtime_ns
        for file in raster.parent.iterdir():
            with suppress(OSError):
                if file.stat().st_mtime_ns < written:
                    file.unlink()
