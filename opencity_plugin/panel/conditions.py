"""The fields that narrow a search: other phrases, and height and slope where the cloud has heights."""

from __future__ import annotations

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsDoubleSpinBox, QgsFilterLineEdit
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QSizePolicy

from ..shared.options.table import COMMANDS
from ..translation import tr
from .memory import CONDITIONS, Search
from .widgets import box, caption, column, row

_MOST = {"height": 1000, "slope": 90}
_LEAST_PIXELS = 50
_UNITS = {"height": " m", "slope": "°"}


class Conditions(QgsCollapsibleGroupBoxBasic):
    """Its title counts those that are set, so that none acts unseen while it is collapsed."""

    edited = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.has_heights = False
        self.negative = QgsFilterLineEdit()
        self.negative.setPlaceholderText(tr("such as skylight"))
        self.negative.setToolTip(tr(COMMANDS["find"].options["negative"].help))
        self.limits = {name: _limit(name) for name in CONDITIONS}
        grid = QGridLayout()
        for line, (title, quantity) in enumerate(((tr("Height"), "height"), (tr("Slope"), "slope"))):
            grid.addWidget(caption(title), line, 0)
            grid.addWidget(self.limits[f"min_{quantity}"], line, 1)
            grid.addWidget(caption(tr("to")), line, 2)
            grid.addWidget(self.limits[f"max_{quantity}"], line, 3)
        grid.setColumnStretch(1, 1)
        grid.setColumnStretch(3, 1)
        self.heights = box(grid)
        self.setLayout(column(row(caption(tr("Rather than")), self.negative), self.heights))
        self.setScrollOnExpand(False)
        self.setCollapsed(True)
        for field in (self.negative, *self.limits.values()):
            field.valueChanged.connect(self._on_edit)
        self.collapsedStateChanged.connect(self._update)

    def conditions(self) -> dict[str, float]:
        """Return the limits that are set, also where the cloud has no use for them."""
        return {name: it.value() for name, it in self.limits.items() if it.value() > it.minimum()}

    def show_search(self, search: Search) -> None:
        self.blockSignals(True)
        self.negative.setText(search.negative)
        for name, limit in self.limits.items():
            limit.setValue(search.conditions.get(name, limit.minimum()))
        self.blockSignals(False)
        self._update()

    def offer_heights(self, has_heights: bool) -> None:
        self.has_heights = has_heights
        self._update()

    def _on_edit(self) -> None:
        self._update()
        self.edited.emit()

    def _update(self) -> None:
        count = bool(self.negative.text().strip()) + self.has_heights * len(self.conditions())
        self.setTitle(tr("Conditions: {}").format(count) if count else tr("Conditions"))
        self.heights.setVisible(self.has_heights and not self.isCollapsed())


def _limit(name: str) -> QgsDoubleSpinBox:
    """Its least value, just under 0, stands for no limit."""
    quantity = name.partition("_")[2]
    limit = QgsDoubleSpinBox()
    limit.setDecimals(1)
    limit.setRange(-0.1, _MOST[quantity])
    limit.setSuffix(_UNITS[quantity])
    limit.setClearValueMode(QgsDoubleSpinBox.ClearValueMode.MinimumValue, tr("any"))
    limit.clear()
    limit.setKeyboardTracking(False)
    limit.setMinimumWidth(_LEAST_PIXELS)
    limit.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    if option := COMMANDS["find"].options.get(name):
        limit.setToolTip(tr(option.help))
        limit.setAccessibleName(tr(option.label))
    return limit
