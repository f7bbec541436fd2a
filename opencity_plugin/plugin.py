"""The plugin's life cycle."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication

from ..processing_provider.provider import Provider
from .setup_banner import SetupBanner


class OpenCityPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.setup_banner: SetupBanner | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            self.provider.refreshAlgorithms()  # Only now can the model find its steps in the registry.

    def initGui(self) -> None:
        self.initProcessing()
        self.setup_banner = SetupBanner(self.iface.messageBar())

    def unload(self) -> None:
        if self.setup_banner is not None:
            self.setup_banner.withdraw()
        QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = None
