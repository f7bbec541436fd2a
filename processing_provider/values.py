"""Processing's parameter values, turned into what the backend's command line takes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsSingleBandGrayRenderer,
    QgsVariantUtils,
)

from ..opencity_plugin.presentation import layer_file
from ..opencity_plugin.translation import tr

if TYPE_CHECKING:
    from .base import Algorithm


def read_value(
    algorithm: Algorithm, name: str, parameters: dict[str, Any], context: QgsProcessingContext
) -> Any:
    """Files and outputs become paths, a raster its name, a CRS text, a choice its key, and nothing None."""
    definition = algorithm.parameterDefinition(name)
    kind, where = definition.type(), (parameters, name, context)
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
        return _raster_name(raster_layer(algorithm, *where))
    if kind == "source":
        return algorithm.parameterAsSource(*where)
    if kind in ("layer", "vector"):
        return _styled(algorithm.parameterAsLayer(*where), context)
    if kind == "field" and definition.allowMultiple():
        return algorithm.parameterAsStrings(*where)
    return algorithm.parameterAsString(*where) or None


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
) -> QgsRasterLayer:
    layer = _styled(algorithm.parameterAsRasterLayer(parameters, name, context), context)
    if layer is None:
        raise QgsProcessingException(algorithm.invalidRasterError(parameters, name))
    return layer


def chosen_bands(layer: QgsRasterLayer) -> tuple[int, ...] | None:
    """Return the bands that the layer shows, unless QGIS shows just those for any file like it."""
    plain = QgsRasterLayer(layer.source(), "", layer.providerType(), QgsRasterLayer.LayerOptions(False))
    shown = _shown_bands(layer)
    return None if shown == _shown_bands(plain) else shown


def _shown_bands(layer: QgsRasterLayer) -> tuple[int, ...] | None:
    renderer = layer.renderer()
    if isinstance(renderer, QgsMultiBandColorRenderer):
        bands = (renderer.redBand(), renderer.greenBand(), renderer.blueBand())
        return bands if min(bands) > 0 else None
    return tuple(renderer.usesBands()) if isinstance(renderer, QgsSingleBandGrayRenderer) else None


def _raster_name(layer: QgsRasterLayer) -> str:
    """Spell the layer as the backend's `RasterFile` does, with its table and any CRS that was set on it."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    name = parts.get("path") or ""
    if Path(layer.source()).is_file():
        name = layer.source()
    elif Path(name).is_file() and parts.get("vsiPrefix") in (None, "", "/vsizip/"):
        name += parts.get("vsiSuffix") or ""
        name += f"|layername={parts['layerName']}" if parts.get("layerName") else ""
    else:
        raise QgsProcessingException(
            tr("{}: this layer is not a file on disk. Save it as a GeoTIFF (Export, Save As) first.").format(
                layer.name()
            )
        )
    if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs():
        name += f"|crs={crs_text(layer.crs())}"
    return name
