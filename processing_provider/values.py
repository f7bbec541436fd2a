"""Processing's parameter values, turned into what the backend's command line takes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterRasterLayer,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsSingleBandGrayRenderer,
    QgsVariantUtils,
)

from ..opencity_plugin.layer_addresses import layer_title
from ..opencity_plugin.layer_files import raster_file
from ..opencity_plugin.presentation import layer_file
from ..opencity_plugin.shared.io.addresses import Address, is_url
from ..opencity_plugin.translation import tr

if TYPE_CHECKING:
    from .base import Algorithm


class RasterParameter(QgsProcessingParameterRasterLayer):
    """A raster whose path is accepted unopened, so that the backend reads or lists its tables."""

    def checkValueIsAcceptable(self, value: Any, context: QgsProcessingContext | None = None) -> bool:
        return _is_bare_file(value) or super().checkValueIsAcceptable(value, context)


def read_value(
    algorithm: Algorithm, name: str, parameters: dict[str, Any], context: QgsProcessingContext
) -> Any:
    """Files and outputs become paths, a raster its name, a CRS text, a choice its key, and nothing None.

    A URL in place of a file becomes an `Address`, whose text has no secrets.
    """
    definition = algorithm.parameterDefinition(name)
    kind = definition.type()
    where = (parameters, name, context)
    if definition.isDestination():
        by_layer = kind in ("rasterDestination", "vectorDestination", "pointCloudDestination")
        return (algorithm.parameterAsOutputLayer if by_layer else algorithm.parameterAsFileOutput)(
            *where
        ) or None
    if _is_empty(parameters.get(name)) and _is_empty(definition.defaultValue()):
        return None
    if kind == "enum":
        keys = [algorithm.choices[name][index] for index in algorithm.parameterAsEnums(*where)]
        return keys if definition.allowMultiple() else next(iter(keys), None)
    if kind in ("number", "distance"):
        whole = definition.dataType() == Qgis.ProcessingNumberParameterType.Integer
        return algorithm.parameterAsInt(*where) if whole else algorithm.parameterAsDouble(*where)
    if kind == "band":
        return algorithm.parameterAsInt(*where)
    if kind == "boolean":
        return algorithm.parameterAsBoolean(*where)
    if kind == "crs":
        return crs_text(algorithm.parameterAsCrs(*where))
    if kind == "raster":
        layer = raster_layer(algorithm, *where)
        return _raster_name(layer) if layer else parameters[name]
    if kind == "source":
        return algorithm.parameterAsSource(*where)
    if kind in ("layer", "vector"):
        return _styled(algorithm.parameterAsLayer(*where), context)
    if kind == "field" and definition.allowMultiple():
        return algorithm.parameterAsStrings(*where)
    text = algorithm.parameterAsString(*where)
    return Address.of(text) if kind == "file" and is_url(text) else text or None


def crs_text(crs: QgsCoordinateReferenceSystem) -> str | None:
    """Only EPSG codes are sure to mean the same outside QGIS."""
    if not crs.isValid():
        return None
    return crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt(Qgis.CrsWktVariant.Preferred)


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, (str, list)) and not value) or QgsVariantUtils.isNull(value)


def _styled(layer: QgsMapLayer | None, context: QgsProcessingContext) -> QgsMapLayer | None:
    """Processing opens a file that is given by its path without the style beside it."""
    if layer is not None and context.temporaryLayerStore().mapLayer(layer.id()) and layer_file(layer):
        layer.loadDefaultStyle()
    return layer


def raster_layer(
    algorithm: Algorithm, parameters: dict[str, Any], name: str, context: QgsProcessingContext
) -> QgsRasterLayer | None:
    """Return None for the path of a file that the project does not show: the backend takes that as it is."""
    value = parameters.get(name)
    if _is_bare_file(value) and QgsProcessingUtils.mapLayerFromString(value, context, False) is None:
        return None
    layer = _styled(algorithm.parameterAsRasterLayer(parameters, name, context), context)
    if layer is None:
        raise QgsProcessingException(algorithm.invalidRasterError(parameters, name))
    return layer


def chosen_bands(layer: QgsRasterLayer | None) -> tuple[int, ...] | None:
    """Return the bands that the layer shows, unless they are those that QGIS takes by itself."""
    renderer = layer.renderer() if layer else None
    if isinstance(renderer, QgsMultiBandColorRenderer):
        bands = (renderer.redBand(), renderer.greenBand(), renderer.blueBand())
        return bands if min(bands) > 0 and bands != (1, 2, 3) else None
    if isinstance(renderer, QgsSingleBandGrayRenderer) and layer and layer.bandCount() > 1:
        return tuple(renderer.usesBands())
    return None


def _is_bare_file(value: Any) -> bool:
    """Return whether a value is the path of a file, or of one of its tables, with no style beside it."""
    if not isinstance(value, str):
        return False
    files = filter(os.path.isfile, (value, value.rpartition("|layername=")[0]))
    return any(not Path(file).with_suffix(".qml").exists() for file in files)


def _raster_name(layer: QgsRasterLayer) -> str:
    """Spell the layer as the backend's `RasterFile` does, with its table and any CRS that was set on it."""
    name = raster_file(layer)
    if name is None:
        raise QgsProcessingException(
            tr("{}: this layer is not a file on disk. Save it as a GeoTIFF (Export, Save As) first.").format(
                layer_title(layer)
            )
        )
    if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs():
        name += f"|crs={crs_text(layer.crs())}"
    return name
