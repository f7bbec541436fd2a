"""The entry point that QGIS calls."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from qgis.core import QgsApplication

    from .opencity_plugin import translation

    translation.locale = QgsApplication.locale  # Before any module asks for a text.
    from .opencity_plugin.plugin import OpenCityPlugin

    return OpenCityPlugin(iface)
