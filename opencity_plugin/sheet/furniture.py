"""What stands round the map: labels, legend, scale bar and north arrow. Lengths are in millimetres."""

from __future__ import annotations

import base64
import textwrap
from typing import Any

from qgis.core import (
    Qgis,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsPrintLayout,
    QgsSymbol,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import QRectF, QSizeF, Qt
from qgis.PyQt.QtGui import QColor, QFont, QFontMetricsF

from ..files import ROOT
from .contents import INK, Sheet, literal

MILLIMETRES_A_POINT = 25.4 / 72
_LONGEST_TEXT = 500
RAMP = QSizeF(6.3, 24)
# The name moved in QGIS 3.42.
LegendPart = getattr(Qgis, "LegendComponent", None) or QgsLegendStyle.Style


def text_format(points: float, bold: bool = False) -> QgsTextFormat:
    font = QFont()
    font.setBold(bold)
    style = QgsTextFormat.fromQFont(font)
    style.setSize(points)
    style.setSizeUnit(Qgis.RenderUnit.Points)
    style.setColor(QColor(INK))
    return style


def text_height(text: str, style: QgsTextFormat, width: float) -> float:
    """Return how high `text` gets when wrapped."""
    metrics, scale = _metrics(style)
    room = QRectF(0, 0, 0.97 * width / scale, 1e9)
    return metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, text).height() * scale


def wrapped_lines(text: str, style: QgsTextFormat, width: float, most: int) -> list[str]:
    """Return at most so many lines, the last cut short if need be. A word that is too long is broken too."""
    metrics, scale = _metrics(style)
    room = 0.97 * width / scale
    lines: list[str] = []
    for paragraph in text[:_LONGEST_TEXT].split("\n"):
        while metrics.horizontalAdvance(paragraph) > room and len(lines) < most - 1:
            fitting = metrics.elidedText(paragraph, Qt.TextElideMode.ElideRight, room)[:-1]
            line = paragraph[: len(fitting) + 1].rpartition(" ")[0] or fitting
            lines.append(line)
            paragraph = paragraph[len(line) :].lstrip()
        lines.append(metrics.elidedText(paragraph, Qt.TextElideMode.ElideRight, room))
    return lines


def _metrics(style: QgsTextFormat) -> tuple[QFontMetricsF, float]:
    """Return a font's metrics and their unit in millimetres. It is large, where hinting does not matter."""
    font = style.font()
    pixels = 200
    font.setPixelSize(pixels)
    return QFontMetricsF(font), style.size() * MILLIMETRES_A_POINT / pixels


def fitted_format(text: str, points: float, width: float, height: float, bold: bool = False) -> QgsTextFormat:
    """Return the largest size, up to `points`, at which `text` fits."""
    while points > 3 and text_height(text, text_format(points, bold), width) > height:
        points *= 0.9
    return text_format(points, bold)


def place(layout: QgsPrintLayout, item: Any, name: str, box: QRectF) -> Any:
    layout.addLayoutItem(item)
    item.setId(name)
    item.attemptMove(QgsLayoutPoint(box.left(), box.top()))
    item.attemptResize(QgsLayoutSize(box.width(), box.height()))
    return item


def add_label(layout: QgsPrintLayout, name: str, template: str, style: QgsTextFormat, box: QRectF) -> None:
    label = QgsLayoutItemLabel(layout)
    label.setText(template)
    label.setTextFormat(style)
    label.setMargin(0)
    label.setHAlign(Qt.AlignmentFlag.AlignLeft)
    place(layout, label, name, box)


def add_legend(view: QgsLayoutItemMap, sheet: Sheet, box: QRectF, points: float) -> None:
    """Long legends get more columns, or smaller type, until they fit `box`."""
    legend = QgsLayoutItemLegend(view.layout())
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().clear()
    legend.setBoxSpace(0)
    legend.setBackgroundEnabled(False)
    legend.setSplitLayer(True)
    _add_entries(legend, sheet.result, sheet.heading())
    if sheet.overlay is not None:
        _add_entries(legend, sheet.overlay, sheet.overlay.name(), symbol=sheet.overlay_symbol())
    legend.setLinkedMap(view)
    place(view.layout(), legend, "legend", box)
    for size in (points * 0.85**step for step in range(8)):
        _size_legend(legend, size)
        for columns in range(1, 7):
            legend.setColumnCount(columns)
            needed = QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize()
            if needed.width() <= box.width() and needed.height() <= box.height():
                return


def _add_entries(
    legend: QgsLayoutItemLegend, layer: QgsMapLayer, heading: str, symbol: QgsSymbol | None = None
) -> None:
    node = legend.model().rootGroup().addLayer(layer)
    node.setUseLayerName(False)
    node.setName(_wrapped(heading or layer.name()))
    entries = legend.model().layerOriginalLegendNodes(node)
    if len(entries) > 1 or not heading:
        QgsLegendRenderer.setNodeLegendStyle(node, LegendPart.Subgroup if heading else LegendPart.Hidden)
    kinds = [entry.metaObject().className() for entry in entries]
    for index, entry in enumerate(entries):
        label = entry.data(Qt.ItemDataRole.DisplayRole) or ""
        if literal(label) != label:
            QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, index, literal(label))
        if kinds[index] == "QgsColorRampLegendNode":
            QgsMapLayerLegendUtils.setLegendNodeSymbolSize(node, index, RAMP)
    shown = [index for index, kind in enumerate(kinds) if kind != "QgsSimpleLegendNode"]  # Drops "Band 1".
    if len(shown) < len(kinds):
        QgsMapLayerLegendUtils.setLegendNodeOrder(node, shown)
    if symbol is not None:
        QgsMapLayerLegendUtils.setLegendNodeCustomSymbol(node, 0, symbol)
    legend.model().refreshLayerLegend(node)


def _wrapped(text: str) -> str:
    return literal("\n".join(textwrap.wrap(text, 32, max_lines=4, placeholder=" …", break_on_hyphens=False)))


def _size_legend(legend: QgsLayoutItemLegend, points: float) -> None:
    legend.setSymbolWidth(0.7 * points)
    legend.setSymbolHeight(0.45 * points)
    for part in (LegendPart.Subgroup, LegendPart.SymbolLabel):
        legend.rstyle(part).setTextFormat(text_format(points))
    legend.rstyle(LegendPart.Symbol).setMargin(QgsLegendStyle.Side.Top, 0.1 * points)


def add_scale_bar(view: QgsLayoutItemMap, box: QRectF, points: float) -> None:
    bar = QgsLayoutItemScaleBar(view.layout())
    bar.setLinkedMap(view)
    bar.setStyle("Single Box")
    kilometres = view.extent().width() > 10_000 and not view.atlasDriven()
    bar.setUnits(Qgis.DistanceUnit.Kilometers if kilometres else Qgis.DistanceUnit.Meters)
    bar.setUnitLabel("km" if kilometres else "m")
    bar.setNumberOfSegmentsLeft(0)
    bar.setNumberOfSegments(2)
    bar.setSegmentSizeMode(Qgis.ScaleBarSegmentSizeMode.FitWidth)
    bar.setMinimumBarWidth(0.35 * box.width())
    bar.setMaximumBarWidth(0.8 * box.width())
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setBoxContentSpace(0)
    bar.setTextFormat(text_format(points))
    place(view.layout(), bar, "scale bar", box).update()


def add_north_arrow(view: QgsLayoutItemMap, box: QRectF) -> None:
    """The image is embedded, so that a saved project does not depend on the plugin's folder."""
    arrow = QgsLayoutItemPicture(view.layout())
    picture = base64.b64encode((ROOT / "icons" / "north.svg").read_bytes()).decode()
    arrow.setPicturePath(f"base64:{picture}", Qgis.PictureFormat.SVG)
    place(view.layout(), arrow, "north arrow", box)
    arrow.setLinkedMap(view)
    arrow.setNorthMode(QgsLayoutItemPicture.NorthMode.TrueNorth)
