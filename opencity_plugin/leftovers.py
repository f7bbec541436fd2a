"""Opening inputs that are given by their paths, so that GDAL leaves no file beside them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import QgsMapLayer, QgsProcessingAlgorithm, QgsProcessingContext, QgsRasterLayer

_PAM = "GDAL_PAM_ENABLED"


def open_raster(source: str) -> QgsRasterLayer:
    """Open a raster with its style, and save no statistics beside it."""
    with _no_statistics_saved(source):
        return QgsRasterLayer(source)


def clone_layer(layer: QgsMapLayer) -> QgsMapLayer:
    """Copy a layer, and save no statistics beside its file."""
    with _no_statistics_saved(layer.source()):
        return layer.clone()


@contextmanager
def nothing_left(
    algorithm: QgsProcessingAlgorithm, parameters: Mapping[str, Any], context: QgsProcessingContext
) -> Iterator[None]:
    """Load rasters before Processing does, and afterwards remove the `.gfs` that GDAL writes beside GML."""
    sources = {name: value for name, value in parameters.items() if isinstance(value, str)}
    paths = [Path(source.partition("|")[0]) for source in sources.values()]
    schemas = [path.with_suffix(".gfs") for path in paths if path.suffix.lower() in (".gml", ".xml")]
    absent = [schema for schema in schemas if not os.path.lexists(schema)]
    try:
        for parameter in algorithm.parameterDefinitions():
            if parameter.name() in sources and parameter.type() in ("raster", "layer"):
                is_raster = parameter.type() == "raster"
                load = algorithm.parameterAsRasterLayer if is_raster else algorithm.parameterAsLayer
                with _no_statistics_saved(sources[parameter.name()]):
                    load(parameters, parameter.name(), context)
        yield
    finally:
        for schema in absent:
            with suppress(OSError):
                schema.unlink()


@contextmanager
def _no_statistics_saved(source: str) -> Iterator[None]:
    """The setting also stops GDAL from reading an `.aux.xml`, so it is made only where there is none."""
    path = Path(source.partition("|")[0])
    sidecars = [f"{path}.aux.xml", f"{path}.aux", str(path.parent / f"{path.stem}.aux")]
    before = gdal.GetThreadLocalConfigOption(_PAM, None)
    if os.path.lexists(path) and path.suffix.lower() != ".zip" and not any(map(os.path.lexists, sidecars)):
        gdal.SetThreadLocalConfigOption(_PAM, "NO")
    try:
        yield
    finally:
        gdal.SetThreadLocalConfigOption(_PAM, before)
