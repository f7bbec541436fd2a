"""The plugin's life cycle."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from ..processing_provider.provider import Provider
from .files import ICON
from .setup_banner import SetupBanner
from .translation import tr

MENU = "&OpenCity"


class OpenCityPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.has_gui = False

    def initProcessing(self) -> None:
        if self.provider is None:
            # A CRS that a task looked up first goes blank for later tasks once that task's thread has ended.
            QgsApplication.taskManager().threadPool().setExpiryTimeout(-1)
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            self.provider.refreshAlgorithms()  # Only now can the model find its steps in the registry.

    def initGui(self) -> None:
        from .panel.dock import Panel
        from .panel.locator import PhraseFilter

        self.initProcessing()
        self.setup_banner = SetupBanner(self.iface.messageBar())
        self.panel = Panel(self.iface)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.panel.hide()
        self.action = QAction(QIcon(str(ICON)), tr("Search the Imagery"), self.panel)
        self.action.setObjectName("OpenCitySearch")
        self.action.setToolTip(tr("OpenCity: type a phrase, and see where it is"))
        self.panel.setToggleVisibilityAction(self.action)
        self.iface.addToolBarIcon(self.action)
        self.iface.addPluginToRasterMenu(MENU, self.action)
        self.iface.registerMainWindowAction(self.action, "")  # The user can then give it a shortcut.
        self.locator_filter = PhraseFilter(self.panel.history, self.panel.search_for)
        self.iface.registerLocatorFilter(self.locator_filter)
        self.has_gui = True

    def unload(self) -> None:
        if self.has_gui:
            self._remove_gui()
        QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = None

    def _remove_gui(self) -> None:
        self.has_gui = False
        self.setup_banner.withdraw()
        self.iface.deregisterLocatorFilter(self.locator_filter)
        self.iface.unregisterMainWindowAction(self.action)
        self.iface.removePluginRasterMenu(MENU, self.action)
        self.iface.removeToolBarIcon(self.action)
        self.panel.shut_down()
        self.iface.removeDockWidget(self.panel)
        sip.delete(self.panel)  # Now, so that it does not hear of a project together with its successor.
