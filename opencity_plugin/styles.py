"""Vector styles that colour-blind readers can tell apart. Rasters bring their own, from the backend."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsColorRampShader,
    QgsExpression,
    QgsFeatureRenderer,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsPalettedRasterRenderer,
    QgsPalLayerSettings,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsRuleBasedRenderer,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsTextFormat,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from .shared.options.palettes import CLASSES, COUNTS, HITS, NO_DATA, RAMP
from .translation import tr

Style = Callable[[QgsVectorLayer, str], QgsFeatureRenderer]
"""Makes a renderer for a layer and the name of its column."""


@dataclass(frozen=True)
class Graduated:
    """Five classes of a number. With `low` and `high` the legend is in words, else it gives the ranges."""

    low: str = ""
    high: str = ""
    least_range: tuple[float, float] = (-math.inf, -math.inf)
    """The colours start no lower than the first value, and end no lower than the second."""

    def __call__(self, layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
        edges = _class_edges(_values(layer, column), *self.least_range)
        count = len(edges) - 1
        colours = [_viridis(step, count) for step in range(count)]
        return _ranges(
            layer, column, edges[1:-1], colours, [self._label(step, edges) for step in range(count)]
        )

    def _label(self, step: int, edges: list[float]) -> str:
        if not self.low or len(edges) == 2:
            return f"{_short(edges[step])} – {_short(edges[step + 1])}"
        return {0: self.low, len(edges) - 2: self.high}.get(step, " ")


@dataclass(frozen=True)
class Shares:
    """Five classes of a percentage, in fixed steps, so that the maps of two places or years compare."""

    step: int
    colours: tuple[str, ...]

    def __call__(self, layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
        starts = [self.step * index for index in range(len(self.colours))]
        labels = [f"{start} – {start + self.step}%" for start in starts[:-1]]
        labels.append(tr("{}% or more").format(starts[-1]))
        renderer = _ranges(layer, column, starts[1:], self.colours, labels)
        for rule in renderer.rootRule().children():
            rule.symbol().symbolLayer(0).setStrokeColor(QColor("#555555"))
        return renderer


FEW_ZONES = 30
"""A map has room for words in so many zones."""
CANOPY_SHARES = Shares(10, ("#f7fcf5", "#c7e9c0", "#74c476", "#238b45", "#00441b"))
SEALED_SHARES = Shares(20, ("#fff5eb", "#fdd0a2", "#fd8d3c", "#d94801", "#7f2704"))


@dataclass(frozen=True)
class ZoneShares:
    """Zones by their tree canopy, each labelled with the field `name` and its two figures."""

    name: str | None
    sealed: int
    """This is the place of the sealed surface's column, counted from the end."""

    def __call__(self, layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
        words = QgsExpression.quotedString(tr("%1% trees\n%2% sealed"))
        shares = map(QgsExpression.quotedColumnRef, (column, layer.fields().names()[self.sealed]))
        lines = [f"format({words}, {', '.join(f'round({share})' for share in shares)})"]
        if self.name and layer.fields().lookupField(self.name) >= 0:
            name = QgsExpression.quotedColumnRef(self.name)
            lines.insert(0, f"left({name}, 24) || if(length({name}) > 24, '…', '') || '\\n'")
        set_labels(layer, f"concat({', '.join(lines)})", QgsTextFormat(), layer.featureCount() > FEW_ZONES)
        layer.setOpacity(0.9)
        return CANOPY_SHARES(layer, column)


def set_labels(layer: QgsVectorLayer, expression: str, style: QgsTextFormat, inside: bool = False) -> None:
    """Label polygons, with a halo to stand out from any raster. `inside` drops labels that do not fit."""
    labels = QgsPalLayerSettings()
    labels.fieldName = expression
    labels.isExpression = True
    labels.placement = Qgis.LabelPlacement.Horizontal
    labels.multilineAlign = Qgis.LabelMultiLineAlignment.Center
    labels.fitInPolygonOnly = inside
    style.buffer().setEnabled(True)
    style.buffer().setSize(style.size() / 10)
    labels.setFormat(style)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def categories(
    layer: QgsVectorLayer, column: str, palette: Mapping[str, QColor] | None = None
) -> QgsFeatureRenderer:
    """Return a colour for each value: that of `palette`, if it has one."""
    values = sorted(set(_values(layer, column)))
    shown = []
    for index, value in enumerate(values):
        own = CLASSES[index] if len(values) <= len(CLASSES) else _viridis(index, len(values))
        shown.append(
            QgsRendererCategory(value, _symbol(layer, (palette or {}).get(str(value), own)), str(value))
        )
    rest = QgsRendererCategory(None, _symbol(layer, NO_DATA), tr("no data"))
    return QgsCategorizedSymbolRenderer(QgsExpression.quotedColumnRef(column), [*shown, rest])


def answers(names: Sequence[str]) -> Style:
    """Return a style that lists every possible answer, and NULL as unsure. The photo shows through a no."""
    if list(names) == ["yes", "no"]:
        shown = [("yes", tr("yes"), _faded(CLASSES[0], 0.6)), ("no", tr("no"), _faded(CLASSES[4], 0.2))]
    else:
        # Grey is kept for the unsure.
        own = [colour for colour in CLASSES if QColor(colour).saturation()]
        colours = own if len(names) <= len(own) else [_viridis(i, len(names)) for i in range(len(names))]
        shown = [(name, name, colour) for name, colour in zip(names, colours)]

    def style(layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
        listed = [QgsRendererCategory(name, _symbol(layer, colour), label) for name, label, colour in shown]
        rest = QgsRendererCategory(None, _symbol(layer, _faded(NO_DATA, 0.7)), tr("unsure or not seen"))
        return QgsCategorizedSymbolRenderer(QgsExpression.quotedColumnRef(column), [*listed, rest])

    return style


def finds(layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
    """Return a bright line on a dark one, which shows on any photo and leaves the thing itself in sight."""
    symbol = hollow("0,0,0,170", 0.9)
    line = hollow(HITS[-1], 0.5)
    symbol.appendSymbolLayer(line.symbolLayer(0).clone())
    for stroke in symbol.symbolLayers():
        stroke.setPenJoinStyle(Qt.PenJoinStyle.RoundJoin)
    return QgsSingleSymbolRenderer(symbol)


def counts(layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
    """Return up to five classes with about as many features each, since counts are skewed, and one for 0."""
    values = sorted(value for value in _values(layer, column) if value > 0)
    steps = range(1, len(COUNTS)) if values else ()
    rounded = {float(f"{values[len(values) * step // len(COUNTS)]:.2g}") for step in steps}
    starts = sorted(start for start in rounded if values[0] < start <= values[-1])
    edges = [*values[:1], *starts]
    labels = [f"{_short(low)} – {_short(high)}" for low, high in zip(edges, starts)]
    labels += [tr("{} or more").format(_short(start)) for start in edges[-1:]]
    colours = [_faded("#ffffff", 0.4), *COUNTS[len(COUNTS) - len(edges) :]]
    renderer = _ranges(layer, column, edges, colours, ["0", *labels])
    if layer.geometryType() == Qgis.GeometryType.Polygon:
        for rule in renderer.rootRule().children():
            rule.symbol().symbolLayer(0).setStrokeColor(_faded("#555555", 0.5))
    return renderer


def categories_like(raster: QgsRasterLayer) -> Style:
    """Return a style in the colours of a raster's classes."""
    classes = raster.renderer().classes() if isinstance(raster.renderer(), QgsPalettedRasterRenderer) else []
    return partial(categories, palette={entry.label: QColor(entry.color) for entry in classes})


def worded_like(raster: QgsRasterLayer) -> Graduated:
    """Return a style with the words at the ends of a raster's legend, where it has any.

    Features that are all dark on the raster stay dark. A mean over a feature is weaker than its best cells,
    so the colours may lie lower than the raster's: they start a quarter of its ramp earlier, and can be full
    at its middle.
    """
    renderer = raster.renderer()
    shader = renderer.shader() if isinstance(renderer, QgsSingleBandPseudoColorRenderer) else None
    if shader is None or not isinstance(shader.rasterShaderFunction(), QgsColorRampShader):
        return Graduated()
    legend = shader.rasterShaderFunction().legendSettings()
    if not legend.minimumLabel():
        return Graduated()
    start = renderer.classificationMin()
    span = renderer.classificationMax() - start
    return Graduated(legend.minimumLabel(), legend.maximumLabel(), (start - span / 4, start + span / 2))


def hollow(colour: str, width: float) -> QgsSymbol:
    """Return a symbol for polygons that is only a line, `width` millimetres wide."""
    return QgsFillSymbol.createSimple({"style": "no", "outline_color": colour, "outline_width": str(width)})


def haloed(colour: str, width: float) -> QgsSymbol:
    """Return `hollow` on a pale line, so that it shows on the dark end of a ramp too."""
    symbol = hollow("255,255,255,140", width + 0.3)
    line = hollow(colour, width)
    symbol.appendSymbolLayer(line.symbolLayer(0).clone())
    symbol.symbolLayer(1).setRenderingPass(1)
    return symbol


def outline(colour: str, width: float) -> Style:
    """Return `haloed` lines. All halos are drawn first, so that none covers a neighbour's line."""

    def style(layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
        renderer = QgsSingleSymbolRenderer(haloed(colour, width))
        renderer.setUsingSymbolLevels(True)
        return renderer

    return style


def _ranges(
    layer: QgsVectorLayer,
    column: str,
    breaks: Sequence[float],
    colours: Sequence[QColor | str],
    labels: Sequence[str],
) -> QgsFeatureRenderer:
    """Return a class for each colour, the highest first, and one for NULL if there is any."""
    name = QgsExpression.quotedColumnRef(column)
    root = QgsRuleBasedRenderer.Rule(None)
    for step in reversed(range(len(colours))):
        tests = [f"{name} IS NOT NULL"]
        tests += [f"{name} >= {breaks[step - 1]!r}"] if step > 0 else []
        tests += [f"{name} < {breaks[step]!r}"] if step < len(breaks) else []
        symbol = _symbol(layer, colours[step])
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, " AND ".join(tests), labels[step]))
    if not colours or layer.aggregate(Qgis.Aggregate.CountMissing, name)[0]:
        unseen = QgsRuleBasedRenderer.Rule(_symbol(layer, NO_DATA), 0, 0, f"{name} IS NULL", tr("no data"))
        root.appendChild(unseen)
    return QgsRuleBasedRenderer(root)


def _values(layer: QgsVectorLayer, column: str) -> list:
    index = layer.fields().lookupField(column)
    request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry).setSubsetOfAttributes([index])
    values = (feature.attribute(index) for feature in layer.getFeatures(request))
    return [value for value in values if not QgsVariantUtils.isNull(value)]


def _class_edges(values: list[float], least_low: float, least_high: float) -> list[float]:
    """Return equal steps between the 2nd and 98th percentile, so that a few outliers do not take all the
    colours. Each of these ends is raised to its least value.
    """
    values = sorted(filter(math.isfinite, values))
    if not values:
        return []
    low = values[len(values) // 50]
    high = values[-1 - len(values) // 50]
    if low == high:
        low = values[0]
        high = values[-1]
    low = max(low, least_low)
    high = max(high, least_high)
    steps = len(RAMP) if low < high else 1
    return [values[0], *(low + (high - low) * step / steps for step in range(1, steps)), values[-1]]


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _viridis(step: int, count: int) -> QColor:
    stops = [QgsGradientStop(i / (len(RAMP) - 1), QColor(colour)) for i, colour in enumerate(RAMP)]
    ramp = QgsGradientColorRamp(QColor(RAMP[0]), QColor(RAMP[-1]), False, stops[1:-1])
    return ramp.color(step / (count - 1) if count > 1 else 0.5)


def _faded(colour: str, opacity: float) -> QColor:
    faded = QColor(colour)
    faded.setAlphaF(opacity)
    return faded


def _symbol(layer: QgsVectorLayer, colour: QColor | str) -> QgsSymbol:
    if layer.geometryType() == Qgis.GeometryType.Line:
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
        symbol.setWidth(0.8)
    elif layer.geometryType() == Qgis.GeometryType.Point:
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
    else:
        symbol = QgsFillSymbol.createSimple({"outline_color": "#ffffff", "outline_width": "0.1"})
    symbol.setColor(QColor(colour))
    return symbol
