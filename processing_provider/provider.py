"""OpenCity's entry in the Processing toolbox."""

import pkgutil

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..opencity_plugin import settings
from ..opencity_plugin.files import ICON
from . import algorithms
from .base import Algorithm
from .model import MeshToMap


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "opencity"

    def name(self) -> str:
        return "OpenCity"

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this in place of the method above."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def supportedOutputPointCloudLayerExtensions(self) -> list[str]:
        return ["laz", "las"]

    def defaultPointCloudFileExtension(self) -> str:
        return "laz"

    def load(self) -> bool:
        settings.register()
        return True

    def unload(self) -> None:
        settings.unregister()

    def loadAlgorithms(self) -> None:
        for found in pkgutil.iter_modules(algorithms.__path__):
            # Not importlib: QGIS watches __import__, to know what to forget when the plugin is updated.
            module = __import__(f"{algorithms.__name__}.{found.name}", fromlist=["*"])
            for value in vars(module).values():
                if (
                    isinstance(value, type)
                    and issubclass(value, Algorithm)
                    and value.__module__ == module.__name__
                ):
                    self.addAlgorithm(value())
        self.addAlgorithm(MeshToMap())
