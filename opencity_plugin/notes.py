"""What a result says about itself: its phrases, model, caveat and credit."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsMapLayer

from .presentation import NOTES_PROPERTY, layer_file

_QUESTION = ("TITLE", "POSITIVE", "NEGATIVE", "CLASSES")
NAMES = (*_QUESTION, "THRESHOLD", "DECIDED", "HOW", "MODEL", "EVIDENCE", "CAVEAT", "CREDIT", "DRAFT")
"""A find's raster has THRESHOLD, finds and answers have DECIDED, and classes have HOW. None shows scores."""


def layer_notes(layer: QgsMapLayer) -> dict[str, str]:
    """Return a GeoTIFF's tags, or what a vector result took over from one."""
    path = layer_file(layer) if layer.providerType() == "gdal" else None
    found = tiff_tags(path) if path else layer.customProperty(NOTES_PROPERTY) or {}
    return {name: found[name] for name in NAMES if found.get(name)}


def phrases(note: str) -> list[str]:
    """Phrases are stored as a JSON list."""
    try:
        listed = json.loads(note)
    except ValueError:
        return [note]
    return [str(phrase) for phrase in listed] if isinstance(listed, list) else [note]


def tiff_tags(path: Path) -> dict[str, str]:
    """Return the metadata that GDAL keeps in a TIFF. QGIS hands it out only as a page of HTML."""
    with suppress(RuntimeError):  # Whether GDAL raises or returns None is a setting of the whole process.
        if dataset := gdal.OpenEx(str(path), gdal.OF_RASTER, allowed_drivers=["GTiff"]):
            return dataset.GetMetadata()
    return {}
