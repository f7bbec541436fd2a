"""The line above the map that leads to Set up, after an installation or update of the plugin."""

from __future__ import annotations

from qgis.core import Qgis, QgsProcessingException
from qgis.gui import QgsMessageBar, QgsMessageBarItem
from qgis.PyQt.QtWidgets import QPushButton

from .dialogs import open_dialog
from .install.folder import NeedsSetUp, find_backend
from .translation import tr


class SetupBanner:
    """Shows only where Set up has to run."""

    def __init__(self, bar: QgsMessageBar) -> None:
        self.bar = bar
        self.item: QgsMessageBarItem | None = None
        try:
            find_backend()
        except NeedsSetUp as need:
            button = QPushButton(tr("Set up OpenCity…"))
            button.clicked.connect(self._accept)
            self.item = bar.createMessage(need.problem)
            self.item.layout().addWidget(button)
            bar.pushWidget(self.item, Qgis.MessageLevel.Info, 0)
        except QgsProcessingException as error:
            bar.pushWarning("OpenCity", str(error))

    def withdraw(self) -> None:
        if self.item in self.bar.items():
            self.bar.popWidget(self.item)

    def _accept(self) -> None:
        self.withdraw()
        self.dialog = open_dialog("setup")
