"""A dialog's parameters, made from the table of options."""

from __future__ import annotations

from typing import Any

from qgis import core
from qgis.core import Qgis, QgsProcessingParameterDefinition

from ..opencity_plugin import settings
from ..opencity_plugin.shared.options import Option
from ..opencity_plugin.shared.sources.formats import SUFFIXES
from ..opencity_plugin.translation import tr
from .values import RasterParameter

_MOST_IN_A_SPIN_BOX = 2**30
_CLASSES = {
    "raster": RasterParameter,
    "heights": RasterParameter,
    "scene layer": core.QgsProcessingParameterMapLayer,
    "crs": core.QgsProcessingParameterCrs,
    "extent": core.QgsProcessingParameterExtent,
    "position": core.QgsProcessingParameterPoint,
    "authentication": core.QgsProcessingParameterAuthConfig,
    "new raster": core.QgsProcessingParameterRasterDestination,
    "new layer": core.QgsProcessingParameterFeatureSink,
    "new points": core.QgsProcessingParameterPointCloudDestination,
    "new folder": core.QgsProcessingParameterFolderDestination,
    "new cloud": core.QgsProcessingParameterFolderDestination,
}
_GEOMETRIES = {
    "layer": Qgis.ProcessingSourceType.VectorAnyGeometry,
    "polygons": Qgis.ProcessingSourceType.VectorPolygon,
    "table layer": Qgis.ProcessingSourceType.Vector,
}
_FILE_SUFFIXES = {
    "source": SUFFIXES,
    "table": (".csv", ".xlsx", ".txt", ".tsv"),
    "photo": (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".avif"),
    "trained model": (".npz",),
    "question": (".json",),
    "vocabulary": (".txt",),
}


def make_parameter(option: Option) -> QgsProcessingParameterDefinition:
    """Return the parameter that asks for `option`."""
    is_required = option.in_dialog == "required" or (option.required and option.in_dialog is None)
    parameter_class, details = _class_and_details(option)
    if option.kind != "flag":
        details["optional"] = not is_required and option.default is None
    parameter = parameter_class(option.dialog_name, tr(option.label), **details)
    if option.in_dialog == "skipped":
        parameter.setCreateByDefault(False)
    if option.kind == "cloud" and not option.many:
        parameter.setGuiDefaultValueOverride(settings.read(settings.LAST_CLOUD) or None)
    return parameter


def tooltip(option: Option) -> str:
    """Return the option's help, with how several values are typed."""
    if option.kind == "code":
        return f"{tr(option.help)} {tr('Put semicolons between them.')}"
    if option.many and option.kind in ("text", "cloud"):
        return f"{tr(option.help)} {tr('Type one per line.')}"
    return tr(option.help)


def _class_and_details(option: Option) -> tuple[Any, dict[str, Any]]:
    kind = option.kind
    if kind in _CLASSES:
        return _CLASSES[kind], {}
    if kind in _GEOMETRIES:
        return core.QgsProcessingParameterFeatureSource, {"types": [_GEOMETRIES[kind]]}
    if kind in _FILE_SUFFIXES:
        files = f"{_file_filter(tr('Supported files'), _FILE_SUFFIXES[kind])};;{tr('All files')} (*)"
        return core.QgsProcessingParameterFile, {"fileFilter": files}
    if kind == "new file":
        files = _file_filter(tr("{} files").format(option.suffixes[0][1:].upper()), option.suffixes)
        return core.QgsProcessingParameterFileDestination, {"fileFilter": files}
    if kind == "new outlines":
        return core.QgsProcessingParameterVectorDestination, {"type": _GEOMETRIES["polygons"]}
    if kind == "cloud" and not option.many:
        return core.QgsProcessingParameterFile, {"behavior": Qgis.ProcessingFileParameterBehavior.Folder}
    if option.choices:
        default = None if option.default is None else list(option.choices).index(option.default)
        labels = [tr(label) for label in option.choices.values()]
        return core.QgsProcessingParameterEnum, {
            "options": labels,
            "allowMultiple": option.many,
            "defaultValue": default,
        }
    if option.limits:
        types = Qgis.ProcessingNumberParameterType
        return core.QgsProcessingParameterNumber, {
            "type": types.Integer if kind == "integer" else types.Double,
            "defaultValue": option.default,
            "minValue": option.limits[0],
            "maxValue": min(option.limits[1], _MOST_IN_A_SPIN_BOX),
        }
    if option.parent:
        of_layer = core.QgsProcessingParameterBand if kind == "band" else core.QgsProcessingParameterField
        return of_layer, {"defaultValue": option.default, "parentLayerParameterName": option.parent}
    if kind == "flag":
        return core.QgsProcessingParameterBoolean, {"defaultValue": False}
    return core.QgsProcessingParameterString, {
        "defaultValue": option.default,
        "multiLine": option.many and kind != "code",
    }


def _file_filter(title: str, suffixes: tuple[str, ...]) -> str:
    return f"{title} ({' '.join('*' + suffix for suffix in suffixes)})"
