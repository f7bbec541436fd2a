"""Stepping through places by keyboard, with the map zoomed to each, and giving each a label."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsGeometry, QgsRectangle, QgsUnitTypes
from qgis.gui import QgsRubberBand
from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent
from qgis.PyQt.QtWidgets import QFrame, QGridLayout, QPushButton, QToolButton

from ..translation import tr
from .teaching import Choice, fill_grid, is_undo
from .widgets import column, hint, number_text, row, text, tool_button, wide_button
from .workspace import Workspace

_LEAST_METRES = 40
"""The map shows at least so much round a place, since a thing is known by its surroundings."""
_MARGIN = 1.8
_RING_PIXELS = 26
_DIGITS = "123456789"


@dataclass
class Item:
    shape: QgsGeometry
    key: Any
    """It tells whoever records the label which item this is."""
    details: str = ""
    label: str | None = None


class Review(QFrame):
    """The keys work on this frame and on the map, so that a look around does not end them."""

    labelled = pyqtSignal(object, bool)
    """It carries the item whose label has changed, and whether that was an undo."""
    ended = pyqtSignal()

    def __init__(self, workspace: Workspace, counter: str) -> None:
        """`counter` is a text with the fields `place` and `count`."""
        super().__init__()
        self.workspace = workspace
        self.items: list[Item] = []
        self.place = 0
        self.is_open = False
        self.buttons: dict[str, QToolButton] = {}
        self._counter = counter
        self._is_waiting = False
        self._choices: list[Choice] = []
        self._crs = QgsCoordinateReferenceSystem()
        self._changes: list[tuple[int, str | None]] = []
        self._highlight: QgsRubberBand | None = None
        self._extent = QgsRectangle()
        self.title = text(bold=True)
        self.details = text()
        self._grid = QGridLayout()
        self._back = tool_button("mActionArrowLeft.svg", tr("Back (←)"), partial(self._step, -1))
        self._skip = tool_button("mActionArrowRight.svg", tr("Skip (→)"), partial(self._step, 1))
        self._undo_button = tool_button("mActionUndo.svg", tr("Undo (Backspace)"), self._undo)
        self.done = QPushButton(tr("Done"))
        self.done.clicked.connect(self.leave)
        steps = row(self._back, self._skip, self._undo_button, None, self.done)
        keys = hint(tr("← → step, Backspace undoes, Esc ends."))
        self.setLayout(column(self.title, self.details, self._grid, steps, keys))
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for button in (self._back, self._skip, self._undo_button, self.done):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.installEventFilter(self)
        self.hide()

    @property
    def item(self) -> Item | None:
        """It is None past the last one."""
        return self.items[self.place] if self.place < len(self.items) else None

    def begin(self, choices: Sequence[Choice], crs: QgsCoordinateReferenceSystem) -> None:
        """Open with no items, until `extend` brings some."""
        self.is_open = True
        self.items = []
        self.place = 0
        self._changes = []
        self._is_waiting = True
        self._choices = list(choices)
        self._crs = crs
        self._extent = self.workspace.canvas.extent()
        self.buttons = {choice.label: self._button(place, choice) for place, choice in enumerate(choices)}
        fill_grid(self._grid, list(self.buttons.values()))
        self.workspace.canvas.installEventFilter(self)
        self._show_item()
        self.show()
        self.setFocus()

    def passed(self) -> list[Item]:
        """Return the items up to the one that is shown, or up to the last with a label."""
        return self.items[: max([self.place, *(place for place, _ in self._changes)]) + 1]

    def expect_more(self) -> None:
        """Say so, and not that all is done, if the items run out before the next `extend`."""
        self._is_waiting = True

    def extend(self, items: Sequence[Item]) -> None:
        """Let `items` follow those that were passed. A review begins at its first item with no label."""
        shown = self.item
        is_first = not self.items
        self.items = [*self.passed(), *items]
        self._is_waiting = False
        while is_first and self.item and self.item.label:
            self.place += 1
        self._show_item(zoom=self.item is not shown)

    def end(self) -> None:
        """Close, and leave the map where it is."""
        if self.is_open:
            self.is_open = False
            self.items = []
            self._mark(None)
            self.hide()
            self.workspace.canvas.removeEventFilter(self)
            self.ended.emit()

    def leave(self) -> None:
        """Close, and put the map back where it was."""
        if self.is_open:
            self.workspace.canvas.setExtent(self._extent)
            self.workspace.canvas.refresh()
            self.end()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Accepting ShortcutOverride keeps QGIS's own shortcuts from taking a key."""
        kinds = QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress
        if event.type() not in kinds or (action := self._action(event)) is None:
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            action()
        return True

    def _action(self, event: QKeyEvent) -> Callable[[], None] | None:
        if is_undo(event):
            return self._undo
        if event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier):
            return None
        for place, choice in enumerate(self._choices):
            if event.text() and event.text().upper() in (choice.key, _DIGITS[place : place + 1]):
                # A key that is held down would judge places that nobody has seen.
                return (lambda: None) if event.isAutoRepeat() else partial(self._give, choice.label)
        keys: dict[int, Callable[[], None]] = {
            Qt.Key.Key_Left: partial(self._step, -1),
            Qt.Key.Key_Right: partial(self._step, 1),
            Qt.Key.Key_Escape: self.leave,
        }
        return keys.get(event.key())

    def _button(self, place: int, choice: Choice) -> QToolButton:
        key = choice.key or _DIGITS[place : place + 1]
        button = wide_button(f"{choice.title} ({key})" if key else choice.title, choice.icon)
        button.setCheckable(True)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(lambda: self._give(choice.label))
        return button

    def _give(self, label: str) -> None:
        if item := self.item:
            self._changes.append((self.place, item.label))
            item.label = label
            self.labelled.emit(item, False)
            self._step(1)

    def _undo(self) -> None:
        if self._changes:
            self.place, label = self._changes.pop()
            self.items[self.place].label = label
            self.labelled.emit(self.item, True)
            self._step(0)

    def _step(self, steps: int) -> None:
        if self.is_open:
            self.place = min(max(self.place + steps, 0), len(self.items))
            self._show_item()
            self.setFocus()

    def _show_item(self, zoom: bool = True) -> None:
        item = self.item
        for label, button in self.buttons.items():
            button.setEnabled(item is not None)
            button.setChecked(item is not None and item.label == label)
        self._back.setEnabled(self.place > 0)
        self._skip.setEnabled(item is not None)
        self._undo_button.setEnabled(bool(self._changes))
        self._mark(item)
        if item is None:
            self.title.setText(tr("Looking…") if self._is_waiting else self._closing_words())
            self.details.setText(" ")
            return
        figures = {"place": number_text(self.place + 1), "count": number_text(len(self.items))}
        self.title.setText(self._counter.format(**figures))
        self.details.setText(item.details)
        if zoom:
            self._zoom(item)

    def _closing_words(self) -> str:
        if skipped := sum(item.label is None for item in self.items):
            return tr("That was the last. Skipped: {}").format(number_text(skipped))
        return tr("All are checked") if self.items else tr("Nothing to check")

    def _zoom(self, item: Item) -> None:
        bounds = item.shape.boundingBox()
        units_a_metre = QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, self._crs.mapUnits())
        sides = (
            max(side * _MARGIN, _LEAST_METRES * units_a_metre) for side in (bounds.width(), bounds.height())
        )
        self.workspace.zoom_to(QgsRectangle.fromCenterAndSize(bounds.center(), *sides), self._crs)

    def _mark(self, item: Item | None) -> None:
        """A point gets a ring, which leaves the place itself in sight."""
        canvas = self.workspace.canvas
        if self._highlight is not None:
            canvas.scene().removeItem(self._highlight)
        self._highlight = None
        if item is not None:
            self._highlight = band = QgsRubberBand(canvas, item.shape.type())
            band.setIcon(QgsRubberBand.IconType.ICON_CIRCLE)
            band.setIconSize(_RING_PIXELS)
            band.setFillColor(QColor(0, 0, 0, 0))
            band.setStrokeColor(QColor("white"))
            band.setSecondaryStrokeColor(QColor("black"))
            band.setWidth(3)
            band.setToGeometry(item.shape, self._crs)
