"""The mode that maps land cover, with examples by class."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QSlider

from ..translation import tr
from .link import Message
from .live_layer import classes_palette
from .memory import LAND_COVER
from .page import MapPage
from .runs import Outputs
from .teaching import Choice, Teaching, write_examples
from .widgets import area_text, caption, column, number_text, row
from .workspace import OpenCloud, Workspace

_PRESET = "land-cover"
_USUAL_OPACITY = 55


class CoverPage(MapPage):
    """Its buttons are also the legend, with each class's share of the view."""

    algorithm = "classify"

    def __init__(self, workspace: Workspace) -> None:
        tip = tr("Classify the whole cloud with these examples, and save the map as a layer")
        super().__init__(workspace, tr("Keep as a layer"), tip)
        self.teaching = Teaching(
            workspace, tr("Where the map is wrong, press the right class and click there.")
        )
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(0, 100)
        self.opacity.setValue(_USUAL_OPACITY)
        self.opacity.setAccessibleName(tr("Opacity"))
        fading = row(caption(tr("Photo")), self.opacity, caption(tr("Classes")))
        self.setLayout(column(self.result, self.scope, fading, self.teaching, None, self.footer))
        self.opacity.valueChanged.connect(self._paint)
        self.teaching.changed.connect(self.ask_anew)

    def refresh(self) -> None:
        cloud = self.cloud
        self.teaching.put_down()
        self.teaching.offer(
            [Choice(name, name, colour) for name, colour in cloud.colours.items()] if cloud else []
        )
        self.teaching.edit(self.workspace.memory.examples_of(LAND_COVER) if cloud else None)
        self._paint()
        self.ask_anew()

    def request(self, cloud: OpenCloud) -> Message:
        examples = self.workspace.memory.examples_of(LAND_COVER).items
        listed = [{"wkt": example.wkt, "label": example.label} for example in examples]
        return {"op": "classify", "land_cover": {"preset": _PRESET, "examples": listed}}

    def show_answer(self, answer: Message) -> None:
        classes = answer["classes"]
        self.teaching.retitle({it["name"]: f"{it['name']} {number_text(it['pct'] or 0)}%" for it in classes})
        self.result.setText(area_text(sum(it["area_m2"] for it in classes)))

    def parameters(self) -> Outputs:
        workspace = self.workspace
        output, file = workspace.new_file(tr("land cover"), ".tif", "_examples.gpkg")
        parameters = {"CLOUD": workspace.memory.cloud, "PRESET": _PRESET, "OUTPUT": str(output)}
        examples = workspace.memory.examples_of(LAND_COVER).items
        if examples and workspace.cloud:
            parameters["EXAMPLES"] = write_examples(file, "examples", examples, workspace.cloud.crs)
            parameters["FIELD"] = "label"
        return parameters

    def on_kept(self, outputs: Outputs) -> None:
        super().on_kept(outputs)
        self.tell_kept("", outputs["OUTPUT"])

    def _paint(self) -> None:
        if cloud := self.cloud:
            self.workspace.live.paint(
                classes_palette(list(cloud.colours.values()), self.opacity.value() / 100)
            )
