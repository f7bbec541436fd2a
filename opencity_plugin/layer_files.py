"""The files on disk behind a QGIS layer."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Iterator
from pathlib import Path

from qgis.core import QgsMapLayer, QgsMapLayerStyle, QgsProject, QgsProviderRegistry, QgsVectorLayer

from .shared.io.companions import dataset_files

_PICTURE_IN_STYLE = re.compile(r'="([^"]+\.(?:svg|png))"', re.IGNORECASE)


def layer_path(layer: QgsMapLayer) -> Path | None:
    """Return the file, zip or folder that `layer` is read from."""
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path).absolute() if path and os.path.lexists(path) else None


def raster_file(layer: QgsMapLayer) -> str | None:
    """Spell the layer's file and table as the backend's `RasterFile` does. None if it is no file on disk."""
    if os.path.isfile(layer.source()):  # noqa: PTH113
        return layer.source()
    if page := re.fullmatch(r"GTIFF_DIR:(\d+):(.+)", layer.source()):
        return f"{page[2]}|layername={page[1]}"
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    name = parts.get("path") or ""
    if not os.path.isfile(name) or parts.get("vsiPrefix") not in (None, "", "/vsizip/"):  # noqa: PTH113
        return None
    name += parts.get("vsiSuffix") or ""
    return name + (f"|layername={parts['layerName']}" if parts.get("layerName") else "")


def files_behind(layer: QgsMapLayer, project: QgsProject | None) -> Iterator[Path]:
    """Yield the files of `layer`, and of the layers that it joins or queries."""
    layers = [layer]
    for each in layers:
        if path := layer_path(each):
            yield from dataset_files(path)
        others = [project.mapLayer(other.layerId()) for other in each.dependencies()] if project else []
        others += (
            [join.joinLayer() for join in each.vectorJoins()] if isinstance(each, QgsVectorLayer) else []
        )
        layers += [other for other in others if other is not None and other not in layers]


def symbol_pictures(layer: QgsMapLayer) -> list[Path]:
    """Return the images that the layer's markers and fills draw."""
    style = QgsMapLayerStyle()
    style.readFromLayer(layer)
    return [Path(html.unescape(name)) for name in _PICTURE_IN_STYLE.findall(style.xmlData())]
