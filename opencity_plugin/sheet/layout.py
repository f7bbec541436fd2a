"""A sheet as a print layout. Lengths are in millimetres."""

from __future__ import annotations

from qgis.core import (
    QgsExpression,
    QgsLayoutItemMap,
    QgsLayoutMeasurement,
    QgsLayoutSize,
    QgsMapLayer,
    QgsMapLayerStyle,
    QgsPrintLayout,
    QgsProject,
    QgsProperty,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF

from ..leftovers import clone_layer
from ..styles import hollow
from . import furniture
from .contents import INK, PAPERS, Sheet, literal

MARGIN = 12.0
GAP = 5.0
PANEL = 62.0
"""This is the width of the column beside a landscape map. Under a portrait map it is the height of the band.
"""
WIDE = 1.2
"""From this ratio of width to height, a landscape sheet shows a result larger than a portrait one."""


def make_layout(sheet: Sheet, project: QgsProject) -> QgsPrintLayout:
    wide = sheet.extent.width() > WIDE * sheet.extent.height()
    landscape = wide if sheet.orientation == "auto" else sheet.orientation == "landscape"
    layout, body, zoom = new_page(sheet, project, landscape)
    body.setTop(add_title(layout, sheet, body, zoom) + GAP / 2)
    body.setBottom(add_note(layout, sheet.note(), body, 8 * zoom, 35 * zoom) - GAP / 2)
    panel = QRectF(body)
    if landscape:
        panel.setLeft(body.right() - PANEL * zoom)
        body.setRight(panel.left() - GAP)
    else:
        panel.setTop(body.bottom() - 0.7 * PANEL * zoom)
        body.setBottom(panel.top() - GAP)
    add_panel(add_map(layout, sheet, body), sheet, panel, zoom)
    return layout


def new_page(sheet: Sheet, project: QgsProject, landscape: bool) -> tuple[QgsPrintLayout, QRectF, float]:
    """Return an empty layout, the room inside its margins, and the factor by which its type grows."""
    short, long = PAPERS[sheet.paper]
    width, height = (long, short) if landscape else (short, long)
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.setName(sheet.title)
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(width, height))
    zoom = (short / PAPERS["A4"][0]) ** 0.5  # Type grows more slowly than paper.
    return layout, QRectF(MARGIN, MARGIN, width - 2 * MARGIN, height - 2 * MARGIN), zoom


def add_title(layout: QgsPrintLayout, sheet: Sheet, page: QRectF, zoom: float) -> float:
    """Add the title, and return its lower edge."""
    style = furniture.fitted_format(sheet.title, 20 * zoom, page.width(), 18 * zoom, bold=True)
    box = QRectF(
        page.left(), page.top(), page.width(), furniture.text_height(sheet.title, style, page.width())
    )
    furniture.add_label(layout, "title", literal(sheet.title), style, box)
    if sheet.districts is None:
        return box.bottom()
    below = QRectF(page.left(), box.bottom(), page.width(), 6 * zoom)
    page_name = "[% @atlas_pagename %] ([% @atlas_featurenumber %]/[% @atlas_totalfeatures %])"
    furniture.add_label(layout, "district", page_name, furniture.text_format(12 * zoom), below)
    return below.bottom()


def add_note(layout: QgsPrintLayout, note: str, page: QRectF, points: float, height: float) -> float:
    """Add `note` at the foot of `page`, no higher than `height`, and return its upper edge."""
    style = furniture.fitted_format(note, points, page.width(), height)
    box = QRectF(page)
    box.setTop(page.bottom() - furniture.text_height(note, style, page.width()))
    furniture.add_label(layout, "note", literal(note), style, box)
    return box.top()


def add_panel(view: QgsLayoutItemMap, sheet: Sheet, panel: QRectF, zoom: float) -> None:
    """The scale bar and north arrow take the lower right corner, and the legend the rest."""
    corner = QRectF(0, 0, min(PANEL * zoom, panel.width()), 14 * zoom)
    corner.moveBottomRight(panel.bottomRight())
    if panel.height() > panel.width():
        panel.setBottom(corner.top() - GAP)
    else:
        corner.moveTop(panel.top())
        panel.setRight(corner.left() - GAP)
    furniture.add_legend(view, sheet, panel, 9 * zoom)
    furniture.add_north_arrow(view, corner.adjusted(corner.width() - 7 * zoom, 0, 0, 0))
    furniture.add_scale_bar(view, corner.adjusted(0, corner.height() - 6 * zoom, -10 * zoom, 0), 8 * zoom)


def add_map(layout: QgsPrintLayout, sheet: Sheet, box: QRectF) -> QgsLayoutItemMap:
    view = furniture.place(layout, QgsLayoutItemMap(layout), "map", box)
    view.setCrs(sheet.extent.crs())
    view.zoomToExtent(sheet.extent)
    view.setFrameEnabled(True)
    view.setFrameStrokeWidth(QgsLayoutMeasurement(0.2))
    layers = [sheet.districts, sheet.overlay, sheet.result, sheet.backdrop]
    view.setLayers(list({layer.id(): layer for layer in layers if layer is not None}.values()))
    view.setKeepLayerSet(True)
    view.setKeepLayerStyles(True)
    view.setLayerStyleOverrides(_styles(sheet))
    layout.setReferenceMap(view)
    if sheet.districts is not None:
        _make_atlas(view, sheet.districts, sheet.district_name)
    return view


def _styles(sheet: Sheet) -> dict[str, str]:
    """Return styles for the sheet alone: the user's layers keep theirs."""
    changed = {}
    if sheet.overlay is not None and (symbol := sheet.overlay_symbol()):
        changed[sheet.overlay.id()] = copy = clone_layer(sheet.overlay)
        copy.setRenderer(QgsSingleSymbolRenderer(symbol))
    if sheet.districts is not None:
        symbol = hollow(INK, 0.15)
        width = QgsProperty.fromExpression("if(@id = @atlas_featureid, 1, 0.15)")
        symbol.symbolLayer(0).setDataDefinedProperty(QgsSymbolLayer.Property.StrokeWidth, width)
        changed[sheet.districts.id()] = copy = sheet.districts.clone()
        copy.setRenderer(QgsSingleSymbolRenderer(symbol))
    changed[sheet.result.id()] = copy = clone_layer(sheet.result)
    if sheet.backdrop is not None:
        copy.setOpacity(sheet.opacity)
    for layer in (sheet.overlay, sheet.result, sheet.backdrop):
        if layer is not None and sheet.is_dense(layer):
            changed.setdefault(layer.id(), layer.clone()).renderer().setForceRasterRender(True)
    return {key: _style_xml(copy) for key, copy in changed.items()}


def _style_xml(layer: QgsMapLayer) -> str:
    style = QgsMapLayerStyle()
    style.readFromLayer(layer)
    return style.xmlData()


def _make_atlas(view: QgsLayoutItemMap, districts: QgsVectorLayer, name: str | None) -> None:
    atlas = view.layout().atlas()
    atlas.setCoverageLayer(districts)
    atlas.setEnabled(True)
    atlas.setFilterFeatures(True)
    atlas.setFilterExpression("NOT is_empty_or_null(@geometry)")
    atlas.setFilenameExpression("@atlas_featurenumber")
    if name:
        atlas.setPageNameExpression(QgsExpression.quotedColumnRef(name))
        atlas.setSortFeatures(True)
        atlas.setSortExpression(QgsExpression.quotedColumnRef(name))
    view.setAtlasDriven(True)
    view.setAtlasScalingMode(QgsLayoutItemMap.AtlasScalingMode.Auto)
    view.setAtlasMargin(0.05)
