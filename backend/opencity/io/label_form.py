"""The QGIS style of points that are to be labelled: a drop-down of labels, and marks that hide nothing.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

from ..errors import OpenCityError
from ..options.table.measuring import DESIGN_FIELDS, LABEL_FIELD

_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"
"""This is how a drop-down of QGIS spells no value."""
_OPEN_COLOUR = "255,235,0,255"
_DONE_COLOUR = "86,180,233,255"
_SHADOW = "0,0,0,200"


def labels_would_be_lost(output: Path) -> OpenCityError:
    """Return the refusal to draw points over labelled ones, which are hours of someone's work."""
    return OpenCityError(output, "replacing it would lose its labels", "Name a new file.")


def label_form(choices: Sequence[str]) -> str:
    """Return the QML for points whose label is one of `choices`. Nothing that hints at the map shows."""
    field = LABEL_FIELD.default
    root = Element("qgis", version="3.40.0", styleCategories="Symbology|Fields|Forms|AttributeTable")
    root.append(_renderer(field))
    widgets = SubElement(root, "fieldConfiguration")
    settings = SubElement(SubElement(_widget(widgets, field, "ValueMap"), "config"), "Option", type="Map")
    entries = SubElement(settings, "Option", name="map", type="List")
    for name, value in ((" ", _NULL), *((choice, choice) for choice in choices)):
        SubElement(
            SubElement(entries, "Option", type="Map"), "Option", name=name, value=value, type="QString"
        )
    for name in ("fid", *DESIGN_FIELDS):
        _widget(widgets, name, "Hidden")
    editable = SubElement(root, "editable")
    for name in ("id", "lon", "lat", *DESIGN_FIELDS):
        SubElement(editable, "field", name=name, editable="0")
    columns = SubElement(SubElement(root, "attributetableconfig"), "columns")
    for name in ("id", field, "fid", "lon", "lat", *DESIGN_FIELDS):
        SubElement(
            columns,
            "column",
            name=name,
            type="field",
            hidden=str(int(name not in ("id", field))),
            width="150",
        )
    SubElement(root, "previewExpression").text = f'concat("id", \'  \', "{field}")'
    return tostring(root, encoding="unicode")


def _widget(widgets: Element, field: str, kind: str) -> Element:
    return SubElement(SubElement(widgets, "field", name=field), "editWidget", type=kind)


def _renderer(field: str) -> Element:
    """A ring leaves the place itself in sight, and its colour says only whether the point is done."""
    renderer = Element("renderer-v2", type="RuleRenderer")
    rules = SubElement(renderer, "rules", key="labelling")
    symbols = SubElement(renderer, "symbols")
    kinds = ("to label", f"coalesce(\"{field}\", '') = ''", _OPEN_COLOUR), ("labelled", "ELSE", _DONE_COLOUR)
    for number, (label, test, colour) in enumerate(kinds):
        SubElement(rules, "rule", key=label, label=label, filter=test, symbol=str(number))
        symbol = SubElement(symbols, "symbol", type="marker", name=str(number), alpha="1")
        for size, width, line in (("5", "0.9", _SHADOW), ("5", "0.5", colour), ("0.3", "0.3", colour)):
            options = SubElement(SubElement(symbol, "layer", {"class": "SimpleMarker"}), "Option", type="Map")
            ring = {
                "name": "circle",
                "color": "0,0,0,0",
                "size": size,
                "outline_color": line,
                "outline_width": width,
            }
            for name, value in ring.items():
                SubElement(options, "Option", name=name, value=value, type="QString")
    return renderer
