"""The mode that checks a map: labelling the points of `draw-sample`, while the intervals narrow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsFeature,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsVariantUtils,
    QgsVectorLayer,
)
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import QFormLayout, QPushButton

from ..notes import layer_notes
from ..presentation import layer_file
from ..shared.options.palettes import NO_DATA
from ..shared.options.table.measuring import DESIGN_FIELDS, LABEL_FIELD
from ..translation import tr
from .intervals import Intervals, share_text
from .link import Message
from .page import Page
from .review import Item, Review
from .runs import Outputs, Run, RunView
from .teaching import Choice, yes_and_no
from .widgets import box, column, delayed, hint, narrow, number_text, row
from .workspace import Workspace

_LABEL = LABEL_FIELD.default


class SamplePage(Page):
    """The map is hidden while points are labelled, since a label that follows it would prove nothing."""

    algorithm = "estimatearea"
    output = None

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, tr("Keep the report"), tr("Estimate the areas, and save the report"))
        self.maps = narrow(QgsMapLayerComboBox())
        self.maps.setFilters(Qgis.LayerFilter.RasterLayer)
        self.samples = narrow(QgsMapLayerComboBox())
        self.samples.setFilters(Qgis.LayerFilter.PointLayer)
        self.draw_button = QPushButton(QgsApplication.getThemeIcon("mActionAdd.svg"), tr("Draw points"))
        self.draw_button.setToolTip(tr("Draw a new random sample of points on the map"))
        self.label_button = QPushButton(
            QgsApplication.getThemeIcon("mActionToggleEditing.svg"), tr("Label them")
        )
        self.drawing = RunView(box(row(self.draw_button, self.label_button)), workspace)
        form = QFormLayout()
        form.addRow(tr("Map"), self.maps)
        form.addRow(tr("Points"), self.samples)
        self.choosing = box(column(form, self.drawing))
        self.card = Review(workspace, tr("Point {place} of {count}"))
        self.intervals = Intervals()
        self.summary = hint()
        self.setLayout(column(self.choosing, self.card, self.intervals, self.summary, None, self.footer))
        self._choices: list[Choice] = []
        self._hidden: list[str] = []
        self._layers_changed = delayed(self, 0, self._sort_layers)
        self.maps.layerChanged.connect(self._on_choice)
        self.samples.layerChanged.connect(self._on_choice)
        self.draw_button.clicked.connect(self._draw)
        self.label_button.clicked.connect(self._begin)
        self.card.labelled.connect(self._record)
        self.card.ended.connect(self._on_end)
        workspace.project.layersAdded.connect(self._on_layers)

    def refresh(self) -> None:
        if self.is_active:
            self._sort_layers()
            self._estimate()
        else:
            self.card.end()

    def stop(self) -> None:
        super().stop()
        self.drawing.cancel()
        self.card.end()

    def parameters(self) -> Outputs:
        raster = self.maps.currentLayer()
        report, page = self.workspace.new_file(tr("{} checked").format(raster.name()), ".json", ".html")
        layers = {"RASTER": raster.id(), "INPUT": self.samples.currentLayer().id(), "FIELD": _LABEL}
        return {**layers, "OUTPUT": str(report), "REPORT": str(page)}

    def on_kept(self, outputs: Outputs) -> None:
        self.tell_kept("", outputs["REPORT"])

    def _on_layers(self) -> None:
        self._layers_changed.start()

    def _sort_layers(self) -> None:
        """Offer only the maps of `classify` and `find`, and only samples."""
        if self.is_active and not self.card.is_open:
            layers = self.workspace.project.mapLayers().values()
            self.maps.setExceptedLayerList([it for it in layers if not _is_map(it)])
            self.samples.setExceptedLayerList([it for it in layers if not _is_sample(it)])

    def _on_choice(self) -> None:
        self.card.end()
        self._choices = []
        self.intervals.show_classes({}, {})
        self._estimate()

    def _estimate(self) -> None:
        if not self.is_active:
            return
        raster = self.maps.currentLayer()
        sample = self.samples.currentLayer()
        self.draw_button.setEnabled(_is_map(raster))
        self.label_button.setEnabled(bool(self._choices))
        self.keep_row.setEnabled(bool(self.intervals.classes))
        if not (_is_map(raster) and _is_sample(sample)):
            self.workspace.client.forget("estimate")
            self.summary.setText(_advice(_is_map(raster)))
            return
        request = {
            "op": "estimate",
            "raster": str(layer_file(raster)),
            "crs": sample.crs().toWkt(Qgis.CrsWktVariant.Preferred),
            "points": [_point(feature) for feature in _features(sample)],
        }
        self.workspace.client.ask("estimate", request, self._show_estimate)

    def _show_estimate(self, reply: Message) -> None:
        renderer = self.maps.currentLayer().renderer()
        entries = renderer.classes() if isinstance(renderer, QgsPalettedRasterRenderer) else []
        known = {it.label: Choice(it.label, it.label, it.color.name()) for it in entries}
        known |= {choice.label: choice for choice in yes_and_no()}
        self._choices = [known.get(label, Choice(label, label, NO_DATA)) for label in reply["labels"]]
        classes = reply["figures"]["classes"] if reply["figures"] else {}
        colours = {name: known[name].colour if name in known else NO_DATA for name in classes}
        self.intervals.show_classes(classes, colours)
        self.summary.setText(_accuracy_text(reply["figures"]) if classes else reply["summary"])
        self.label_button.setEnabled(True)
        self.keep_row.setEnabled(bool(classes))

    def _draw(self) -> None:
        raster = self.maps.currentLayer()
        (output,) = self.workspace.new_file(tr("{} points").format(raster.name()), ".gpkg")
        run = Run("drawsample", {"RASTER": raster.id(), "OUTPUT": str(output)}, "OUTPUT")
        self.drawing.start(run, self._on_drawn)

    def _on_drawn(self, outputs: Outputs) -> None:
        self._sort_layers()
        for layer in self.workspace.project.mapLayers().values():
            if layer_file(layer) == Path(outputs["OUTPUT"]):
                self.samples.setLayer(layer)

    def _begin(self) -> None:
        sample = self.samples.currentLayer()
        tree = self.workspace.project.layerTreeRoot()
        nodes = (tree.findLayer(layer) for layer in (self.maps.currentLayer(), sample))
        self._hidden = [node.layerId() for node in nodes if node and node.itemVisibilityChecked()]
        self._show_layers(False)
        self.choosing.hide()
        self.card.begin(self._choices, sample.crs())
        question = tr("What is at the middle of the ring?")
        self.card.extend(
            [Item(it.geometry(), it.id(), question, _value(it, _LABEL) or None) for it in _features(sample)]
        )

    def _record(self, item: Item) -> None:
        """A layer that the user is editing takes the label as one more edit. Any other saves it at once."""
        sample = self.samples.currentLayer()
        field = sample.fields().lookupField(_LABEL)
        if sample.isEditable():
            is_written = sample.changeAttributeValue(item.key, field, item.label)
        else:
            is_written = sample.dataProvider().changeAttributeValues({item.key: {field: item.label}})
        if is_written:
            self._estimate()
        else:
            self.card.leave()
            problem = tr(
                "{}: the label cannot be written. Save the points as a GeoPackage that you may change."
            )
            self.workspace.noted.emit(problem.format(sample.name()))

    def _on_end(self) -> None:
        self._show_layers(True)
        self._hidden = []
        self.choosing.show()
        if (sample := self.samples.currentLayer()) is not None:
            sample.reload()
            sample.triggerRepaint()

    def _show_layers(self, is_visible: bool) -> None:
        for node in filter(None, map(self.workspace.project.layerTreeRoot().findLayer, self._hidden)):
            node.setItemVisibilityChecked(is_visible)


def _accuracy_text(figures: Message) -> str:
    words = tr(
        "95% intervals from {count} points. A tick is the map's own share. The map is right on {share}."
    )
    count = number_text(figures["points"]["used"])
    return words.format(count=count, share=share_text(figures["accuracy"]["overall"]))


def _advice(has_map: bool) -> str:
    if has_map:
        return tr("Draw random points, and say what is at each. That gives each share an interval.")
    return tr("Keep a land cover first. Here you learn how far its shares can be trusted.")


def _is_map(layer: QgsMapLayer | None) -> bool:
    return isinstance(layer, QgsRasterLayer) and bool(layer_notes(layer).keys() & {"CLASSES", "THRESHOLD"})


def _is_sample(layer: QgsMapLayer | None) -> bool:
    return isinstance(layer, QgsVectorLayer) and {_LABEL, *DESIGN_FIELDS} <= set(layer.fields().names())


def _features(sample: QgsVectorLayer) -> list[QgsFeature]:
    """Return the points in the order of the draw, of which any first part is a sound sample."""
    features = [feature for feature in sample.getFeatures() if feature.hasGeometry()]
    return sorted(features, key=lambda feature: _value(feature, "id") or 0)


def _point(feature: QgsFeature) -> Message:
    return {
        "wkt": feature.geometry().asWkt(),
        **{name: _value(feature, name) for name in (_LABEL, *DESIGN_FIELDS)},
    }


def _value(feature: QgsFeature, name: str) -> Any:
    value = feature.attributeMap().get(name)
    return None if QgsVariantUtils.isNull(value) else value
