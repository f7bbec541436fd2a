"""QGIS styles for rasters and point clouds. A 3D view follows them too."""

from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

import numpy as np

from opencity.options.palettes import CLASSES, HITS, RAMP

_HITS_OPACITY = 0.7
_RAMP_PERCENTILES = 2, 99.9
_COMMON_PERCENTILE = 95
_COMMON_GAIN = 4


def ramp_ends(value_at: Callable[[float], float], anchor: tuple[float, float] | None) -> tuple[float, float]:
    """Return the values of the darkest and the brightest colour. `value_at` gives that of a percentile.

    With an `anchor` the ramp starts at its first value, and reaches at least to its second. It need not reach
    so far where a twentieth of the scene is above the start: a common thing leads by less than a striking
    one, but an absent thing leads only in specks.
    """
    low, high = map(value_at, _RAMP_PERCENTILES)
    if anchor is None:
        return low, high
    start, full = anchor
    common = max(value_at(_COMMON_PERCENTILE) - start, 0)
    return start, max(full - _COMMON_GAIN * common, high)


def ramp_style(low: float, high: float, words: Sequence[str]) -> str:
    """Return the style of band 1 from `low` to `high`.

    The legend shows `words` for the two ends, and no numbers.
    """
    return _pseudocolour(ramp_shader(low, high, words))


def hits_style(threshold: float) -> str:
    """Return the style of a confidence from 0 to 1 in band 1. Below `threshold` the photo shows through."""
    start = float(np.float32(threshold))
    shader = ramp_shader(start, 1.0, (f"confidence {threshold:g}", "confidence 1"), HITS)
    # QGIS's own clipping would also drop a confidence of 1, where rounding leaves the last stop below it.
    shader.insert(0, Element("item", value=repr(start - 1e-6), color=HITS[0], alpha="0", label=" "))
    return _pseudocolour(shader, _HITS_OPACITY)


def _pseudocolour(shader: Element, opacity: float = 1) -> str:
    root, renderer = _renderer(
        type="singlebandpseudocolor",
        classificationMin=shader.attrib["minimumValue"],
        classificationMax=shader.attrib["maximumValue"],
    )
    renderer.set("opacity", f"{opacity:g}")
    SubElement(renderer, "rastershader").append(shader)
    return tostring(root, encoding="unicode")


def ramp_shader(low: float, high: float, words: Sequence[str], colours: Sequence[str] = RAMP) -> Element:
    """Return the colours and the legend, which rasters and point clouds store alike."""
    low = float(low)
    high = max(float(high), low + 1e-6)
    shader = Element("colorrampshader", colorRampType="INTERPOLATED")
    shader.attrib |= {"clip": "0", "minimumValue": repr(low), "maximumValue": repr(high)}
    last = len(colours) - 1
    for step, colour in enumerate(colours):
        label = {0: words[0], last: words[1]}.get(step, " ")
        SubElement(
            shader,
            "item",
            value=repr(low + (high - low) * step / last),
            color=colour,
            alpha="255",
            label=label,
        )
    legend = {"useContinuousLegend": "1", "orientation": "2", "direction": "0"}
    SubElement(shader, "rampLegendSettings", legend, minimumLabel=words[0], maximumLabel=words[1])
    return shader


def class_style(names: Sequence[str], colours: Sequence[str] = ()) -> str:
    """Return the style of the classes that band 1 numbers from 1. By default their colours are fixed."""
    root, renderer = _renderer(type="paletted")
    palette = SubElement(renderer, "colorPalette")
    for index, name in enumerate(names):
        colour = colours[index] if colours else class_colour(index)
        SubElement(palette, "paletteEntry", value=str(index + 1), color=colour, alpha="255", label=name)
    return tostring(root, encoding="unicode")


def class_colour(index: int) -> str:
    """Past the eighth class, the colours return darker each time."""
    darkness, own = divmod(index, len(CLASSES))
    return "#" + bytes(round(part * 0.7**darkness) for part in bytes.fromhex(CLASSES[own][1:])).hex()


def _renderer(**attributes: str) -> tuple[Element, Element]:
    root = Element("qgis", version="3.40.0", styleCategories="Symbology")
    return root, SubElement(SubElement(root, "pipe"), "rasterrenderer", attributes, band="1", opacity="1")


_SQUARES = {"pointSize": "1.5", "pointSizeUnit": "RenderMetersInMapUnits", "pointSymbol": "0"}
"""Wider than the points are apart, so that they close up to a surface."""
_AT_LEAST = {"pointSizeMapUnitScale": "3x:0,0,1,0.6,0,0"}
"""This is 0.6 mm. QGIS rounds sizes down to whole pixels, so from afar it would else draw nothing."""
_HIGHEST_ON_TOP = {"drawOrder2d": "1"}


def point_style(
    scores: np.ndarray | None = None, legend: Sequence[str] = (), anchor: tuple[float, float] | None = None
) -> str:
    """Return a ramp over a sample of the `scores`, or with none the points' own colours."""
    root = Element("qgis", version="3.40.0", sync3DRendererTo2DRenderer="1")
    renderer = SubElement(root, "renderer", _SQUARES | _AT_LEAST | _HIGHEST_ON_TOP)
    if scores is None:
        renderer.attrib |= {"type": "rgb", "red": "Red", "green": "Green", "blue": "Blue"}
        for colour in ("red", "green", "blue"):
            stretch = SubElement(renderer, f"{colour}ContrastEnhancement")
            for name, text in {
                "minValue": "0",
                "maxValue": "65535",
                "algorithm": "StretchToMinimumMaximum",
            }.items():
                SubElement(stretch, name).text = text
    else:
        low, high = ramp_ends(lambda percentile: float(np.percentile(scores, percentile)), anchor)
        renderer.attrib |= {"type": "ramp", "attribute": "score", "min": repr(low), "max": repr(high)}
        renderer.append(ramp_shader(low, high, legend or ("less like", "more like")))
    return tostring(root, encoding="unicode")
