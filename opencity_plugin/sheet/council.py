"""The sheet of land cover by zone, as a print layout. Lengths are in millimetres."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRenderer,
    QgsFillSymbol,
    QgsInvertedPolygonRenderer,
    QgsLayoutItemPage,
    QgsLayoutItemShape,
    QgsPalettedRasterRenderer,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF

from ..presentation import COLUMN_PROPERTY
from ..styles import CANOPY_SHARES, SEALED_SHARES, hollow, outline, set_labels
from ..translation import tr
from . import furniture
from .contents import INK, Sheet, literal
from .cover import CANOPY, CHECKED_SHADE, SEALED, Cover, class_titles
from .layout import GAP, add_map, add_note, add_panel, add_title, new_page
from .table import Table

_LEAST_MAP = 95
"""The table moves to pages of its own if it would leave the map less than this height."""
_PANEL = 40
_HEADLINES = 23
_SMALL_MAPS = 0.38
"""The two maps of shares take this part of the room for maps."""
_FIGURE_COLUMN = 15.5


def zones_layer(cover: Cover, crs: QgsCoordinateReferenceSystem) -> QgsVectorLayer:
    """Return the zones as labelled outlines, in a temporary layer."""
    fields = "field=label:string(0)&field=canopy:double&field=sealed:double"
    layer = QgsVectorLayer(f"MultiPolygon?{fields}", tr("Zones"), "memory")
    layer.setCrs(crs)
    features = []
    for zone, label in zip_longest(cover.listed or cover.zones, cover.map_labels()):
        feature = QgsFeature(layer.fields())
        feature.setAttributes([label, zone.shares[CANOPY], zone.shares[SEALED]])
        feature.setGeometry(zone.shape)
        features.append(feature)
    layer.dataProvider().addFeatures(features)
    layer.updateExtents()
    layer.setCustomProperty(COLUMN_PROPERTY, "canopy")
    is_few = cover.has_few
    lines = outline(INK, 0.4 if is_few else 0.15)(layer, "")
    layer.setRenderer(lines if cover.listed else QgsSingleSymbolRenderer(hollow("0,0,0,60", 0)))
    set_labels(layer, '"label"', furniture.text_format(8 if is_few else 5.5, bold=is_few))
    return layer


def name_classes(raster: QgsRasterLayer) -> None:
    """Give the legend of a land-cover raster the words of the table."""
    classes = raster.renderer().classes()
    for entry in classes:
        entry.label = class_titles().get(entry.label, entry.label)
    raster.setRenderer(QgsPalettedRasterRenderer(raster.dataProvider(), 1, classes))


class CouncilSheet:
    """`sheet` has the raster as its result, and `zones_layer` as its overlay."""

    def __init__(self, sheet: Sheet, cover: Cover, project: QgsProject) -> None:
        self.sheet = sheet
        self.cover = cover
        self._zones: QgsVectorLayer = sheet.overlay
        self._layout, self._page, self._zoom = new_page(sheet, project, landscape=False)

    def make_layout(self) -> QgsPrintLayout:
        """Return the first page, with the maps, and any further pages of the table."""
        body = QRectF(self._page)
        body.setTop(add_title(self._layout, self.sheet, body, self._zoom))
        body.setTop(self._add_text("subtitle", self.cover.subtitle(), 9, body) + GAP / 2)
        body.setTop(self._add_headlines(body) + GAP)
        note = self.cover.explanation(self.sheet.note())
        body.setBottom(add_note(self._layout, note, body, 7 * self._zoom, 45 * self._zoom) - GAP / 2)

        table = self._table(body.width())
        totals = self.cover.total_lines()
        zones = self.cover.zone_lines() if len(self.cover.zones) > 1 else []
        fits = len(zones) < 100 and body.height() - table.height(totals + zones) > _LEAST_MAP * self._zoom
        shown = totals + zones if fits else totals
        top = body.bottom() - table.height(shown)
        table.add(self._layout, shown, body.left(), top)
        body.setBottom(top - GAP)
        if not (fits and self.cover.listed):
            body.setBottom(self._add_small_maps(body) - GAP / 2)
        self._add_main_map(body)
        if not fits:
            self._add_table_pages(table, self._page)
        return self._layout

    def _add_text(self, name: str, text: str, points: float, box: QRectF, bold: bool = False) -> float:
        """Add `text` at the top of `box`, in type small enough for it, and return its lower edge."""
        style = furniture.fitted_format(text, points * self._zoom, box.width(), box.height(), bold)
        own = QRectF(box.left(), box.top(), box.width(), furniture.text_height(text, style, box.width()))
        furniture.add_label(self._layout, name, literal(text), style, own)
        return own.bottom()

    def _add_headlines(self, body: QRectF) -> float:
        """Add the two main figures, and whether they were checked. Return the lower edge."""
        band = QRectF(body.left(), body.top(), body.width(), _HEADLINES * self._zoom)
        titles = {CANOPY: class_titles()[CANOPY], SEALED: tr("Sealed, incl. buildings")}
        for name, title in titles.items():
            box = self._add_card(
                QRectF(band.left(), band.top(), 0.25 * body.width(), band.height()), "#f2f2f2"
            )
            figure, remark = self.cover.headline(name)
            box.setTop(self._add_text(f"{name} title", title, 9, box, bold=True))
            box.setTop(self._add_text(f"{name} figure", figure, 26, box.adjusted(0, 0, 0, -3), bold=True))
            self._add_text(f"{name} remark", remark, 8, box)
            band.setLeft(band.left() + 0.25 * body.width() + GAP / 2)
        box = self._add_card(band, CHECKED_SHADE if self.cover.whole.check else "#fdf0d5")
        heading, text = self.cover.verdict()
        box.setTop(self._add_text("verdict", heading, 11, box, bold=True) + 0.5)
        self._add_text("verdict in full", text, 8, box)
        return band.bottom()

    def _add_card(self, box: QRectF, colour: str) -> QRectF:
        """Add a coloured field, and return the room for text in it."""
        card = QgsLayoutItemShape(self._layout)
        card.setShapeType(QgsLayoutItemShape.Shape.Rectangle)
        card.setSymbol(QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"}))
        furniture.place(self._layout, card, "card", box)
        return box.adjusted(3, 2, -2, -1)

    def _add_main_map(self, body: QRectF) -> None:
        """What lies outside the zones is paler, since it is in none of the figures."""
        panel = QRectF(body)
        panel.setLeft(body.right() - _PANEL * self._zoom)
        view = add_map(self._layout, self.sheet, body.adjusted(0, 0, -panel.width() - GAP, 0))
        pale = QgsFillSymbol.createSimple({"color": "255,255,255,160", "outline_style": "no"})
        outside = QgsInvertedPolygonRenderer(QgsSingleSymbolRenderer(pale))
        outside.setPreprocessingEnabled(True)
        zones, *below = view.layers()
        view.setLayers([zones, self._restyled(outside), *below])
        add_panel(view, replace(self.sheet, overlay=None), panel, self._zoom)

    def _add_small_maps(self, body: QRectF) -> float:
        """Add a map of each of the two shares by zone, at the foot of `body`, and return their upper edge."""
        height = _SMALL_MAPS * body.height()
        half = QRectF(body.left(), body.bottom() - height, (body.width() - GAP) / 2, height)
        for column, title, style in (
            ("canopy", tr("Tree canopy by zone, from the map"), CANOPY_SHARES),
            ("sealed", tr("Sealed surface by zone, from the map"), SEALED_SHARES),
        ):
            layer = self._restyled(style(self._zones, column))
            for rule in () if self.cover.listed else layer.renderer().rootRule().children():
                rule.symbol().symbolLayer(0).setStrokeColor(rule.symbol().color())  # Lines would hide them.
            if self.cover.has_few:
                set_labels(layer, f"round({column})", furniture.text_format(7 * self._zoom))
            small = replace(self.sheet, result=layer, name="", title="", backdrop=None, overlay=None)
            box = QRectF(half)
            box.setTop(self._add_text(f"{column} by zone", title, 9, box, bold=True) + 1)
            legend = QRectF(box)
            legend.setLeft(box.right() - 22 * self._zoom)
            view = add_map(self._layout, small, box.adjusted(0, 0, -legend.width() - 2, 0))
            furniture.add_legend(view, small, legend, 7 * self._zoom)
            half.translate(half.width() + GAP, 0)
        return half.top()

    def _restyled(self, renderer: QgsFeatureRenderer) -> QgsVectorLayer:
        """Return a copy of the zones with no labels. It lives as long as the layout."""
        layer = self._zones.clone()
        layer.setParent(self._layout)
        layer.setRenderer(renderer)
        layer.setLabelsEnabled(False)
        return layer

    def _table(self, width: float) -> Table:
        header = self.cover.header()
        figures = [_FIGURE_COLUMN * self._zoom] * (len(header.texts) - 2)
        number = 8 * self._zoom if self.cover.is_numbered else 2
        return Table(header, [number, width - number - sum(figures), *figures], 1, (3, 4), 7 * self._zoom)

    def _add_table_pages(self, table: Table, page: QRectF) -> None:
        """Each page says again what it shows and whether it was checked, since pages get parted."""
        top = 14 * self._zoom
        pages = table.pages(self.cover.zone_lines(), page.height() - top)
        collection = self._layout.pageCollection()
        status = tr("Lines with no interval come from the map alone, and are not checked.")
        for number, lines in enumerate(pages, 2):
            paper = QgsLayoutItemPage(self._layout)
            paper.setPageSize(collection.page(0).pageSize())
            collection.addPage(paper)
            box = page.translated(0, paper.pos().y())
            head = QRectF(box.left(), box.top(), box.width(), top / 2)
            head.moveTop(self._add_text("title again", self.sheet.title, 12, head, bold=True))
            place = tr("Page {} of {}").format(number, len(pages) + 1)
            remarks = [self.cover.subtitle(), place, status if self.cover.whole.check else tr("Not checked")]
            self._add_text("subtitle again", "  ·  ".join(remarks), 8, head)
            table.add(self._layout, lines, box.left(), box.top() + top)
