"""Examples by clicks on the map: the buttons, the map tool and the marks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCsException,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QIcon, QKeyEvent, QKeySequence
from qgis.PyQt.QtWidgets import QApplication, QGridLayout, QToolButton, QWidget

from ..files import ROOT
from ..shared.io.outputs import check_output, not_written
from ..shared.options.palettes import CLASSES
from ..translation import tr
from .memory import Example, Examples
from .widgets import button_text, caption, column, hint, row, swatch, tool_button, wide_button
from .workspace import Workspace

_MARK_PIXELS = 11
_COLUMNS = 2


@dataclass(frozen=True)
class Choice:
    """What a place can be called."""

    label: str
    title: str
    colour: str
    key: str = ""
    """This letter gives the choice in a review, as its number does."""

    @property
    def icon(self) -> QIcon:
        return QIcon(str(ROOT / "icons" / f"{self.label}.svg")) if self.key else swatch(self.colour)


def yes_and_no() -> list[Choice]:
    return [Choice("yes", tr("Yes"), CLASSES[1], "Y"), Choice("no", tr("No"), CLASSES[0], "N")]


def is_undo(event: QKeyEvent) -> bool:
    return event.key() == Qt.Key.Key_Backspace or event.matches(QKeySequence.StandardKey.Undo)


def fill_grid(grid: QGridLayout, buttons: Sequence[QToolButton]) -> None:
    """Put `buttons` into `grid`, in the place of all that it holds."""
    while (item := grid.takeAt(0)) is not None:
        item.widget().hide()
        item.widget().deleteLater()
    for place, button in enumerate(buttons):
        grid.addWidget(button, *divmod(place, _COLUMNS))


class _ClickTool(QgsMapTool):
    """A click marks a place, and a drag moves the map, so that the user never has to change tools."""

    clicked = pyqtSignal(QgsPointXY, bool)
    """It carries the place, and whether the right button was used."""
    undone = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._pressed = QPoint()
        self._is_dragging = False

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self._pressed = event.pos()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            moved = (event.pos() - self._pressed).manhattanLength()
            self._is_dragging |= moved >= QApplication.startDragDistance()
            if self._is_dragging:
                self.canvas().panAction(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._is_dragging:
            self._is_dragging = False
            self.canvas().panActionEnd(event.pos())
        else:
            self.clicked.emit(event.mapPoint(), event.button() == Qt.MouseButton.RightButton)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_undo(event):
            self.undone.emit()
            event.ignore()  # This is how a map tool tells the canvas that it has used a key.
        elif event.key() == Qt.Key.Key_Escape:
            self.canvas().unsetMapTool(self)


class Teaching(QWidget):
    """A button for each choice, which makes clicks on the map examples of it."""

    changed = pyqtSignal()

    def __init__(self, workspace: Workspace, advice: str) -> None:
        super().__init__()
        self.workspace = workspace
        self.examples: Examples | None = None
        self.buttons: dict[str, QToolButton] = {}
        self.marks: list[QgsRubberBand] = []
        self._choices: list[Choice] = []
        self._grid = QGridLayout()
        self._tool = _ClickTool(workspace.canvas)
        self.count = caption("")
        self.undo_button = tool_button("mActionUndo.svg", tr("Undo (Backspace on the map)"), self.undo)
        self.clear_button = tool_button("mActionDeleteSelected.svg", tr("Remove all examples"), self._clear)
        heading = row(self.count, None, self.undo_button, self.clear_button)
        self.setLayout(column(heading, self._grid, hint(advice)))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._tool.clicked.connect(self._on_click)
        self._tool.undone.connect(self.undo)
        self._tool.deactivated.connect(self._check)
        workspace.canvas.destinationCrsChanged.connect(self._draw)

    def offer(self, choices: Sequence[Choice]) -> None:
        self._choices = list(choices)
        self.buttons = {choice.label: wide_button(choice.title, choice.icon) for choice in choices}
        for label, button in self.buttons.items():
            button.setCheckable(True)
            button.clicked.connect(lambda is_down, label=label: self._arm(label if is_down else None))
        fill_grid(self._grid, list(self.buttons.values()))

    def retitle(self, titles: Mapping[str, str]) -> None:
        """Give some buttons another text, and the others their own."""
        for choice in self._choices:
            self.buttons[choice.label].setText(button_text(titles.get(choice.label, choice.title)))

    def edit(self, examples: Examples | None) -> None:
        """Show and change these examples. With None there are no marks, and clicks do nothing."""
        self.examples = examples
        self.setEnabled(examples is not None)
        if examples is None:
            self.put_down()
        self._draw()

    def add(self, example: Example, reach: float = 0.0) -> None:
        if self.examples is not None:
            self.examples.add(example, reach)
            self._announce()

    def undo(self) -> None:
        if self.examples is not None:
            self.examples.undo()
            self._announce()

    def put_down(self) -> None:
        """Give the map its usual tool back."""
        if self.workspace.canvas.mapTool() is self._tool:
            self.workspace.canvas.unsetMapTool(self._tool)
            self.workspace.iface.actionPan().trigger()

    def _clear(self) -> None:
        if self.examples is not None:
            self.examples.replace([])
            self._announce()

    def _announce(self) -> None:
        self.workspace.project.setDirty(True)
        self.changed.emit()
        self._draw()

    def _arm(self, label: str | None) -> None:
        if label is None:
            self.put_down()
        elif self.workspace.canvas.mapTool() is not self._tool:
            self.workspace.canvas.setMapTool(self._tool)
        self._check(label)

    def _check(self, label: str | None = None) -> None:
        for own, button in self.buttons.items():
            button.setChecked(own == label)

    def _on_click(self, place: QgsPointXY, is_right: bool) -> None:
        """Of two choices, the right button gives the one that is not pressed."""
        cloud = self.workspace.cloud
        labels = [label for label, button in self.buttons.items() if button.isChecked() != is_right]
        if cloud is None or len(labels) != 1:
            return
        reach = self.workspace.canvas.mapUnitsPerPixel() * _MARK_PIXELS / 2
        with suppress(QgsCsException):
            to_cloud = self.workspace.from_map(cloud.crs).transform
            point = to_cloud(place)
            if cloud.bounds.contains(point):
                beside = to_cloud(QgsPointXY(place.x() + reach, place.y()))
                self.add(Example(point.x(), point.y(), labels[0]), point.distance(beside))
                return
        self.workspace.noted.emit(tr("That place lies outside the cloud."))

    def _draw(self) -> None:
        canvas = self.workspace.canvas
        cloud = self.workspace.cloud
        items = self.examples.items if self.examples else []
        for mark in self.marks:
            canvas.scene().removeItem(mark)
        self.marks = []
        for choice in self._choices:
            points = [QgsPointXY(it.x, it.y) for it in items if it.label == choice.label]
            if cloud and points:
                self.marks.append(_mark(canvas, choice))
                self.marks[-1].setToGeometry(QgsGeometry.fromMultiPointXY(points), cloud.crs)
        self.count.setText(tr("Examples: {}").format(len(items)) if items else tr("Examples"))
        self.undo_button.setEnabled(bool(self.examples and self.examples.can_undo()))
        self.clear_button.setEnabled(bool(items))


def _mark(canvas: QgsMapCanvas, choice: Choice) -> QgsRubberBand:
    """A no is a cross and all else a disc, with a white edge that shows on any photo."""
    mark = QgsRubberBand(canvas, Qgis.GeometryType.Point)
    is_cross = choice.label == "no"
    mark.setIcon(QgsRubberBand.IconType.ICON_X if is_cross else QgsRubberBand.IconType.ICON_CIRCLE)
    mark.setIconSize(_MARK_PIXELS)
    mark.setColor(QColor(choice.colour))
    mark.setWidth(3 if is_cross else 1)
    mark.setSecondaryStrokeColor(QColor("white"))
    return mark


def write_examples(
    path: Path, table: str, examples: Sequence[Example], crs: QgsCoordinateReferenceSystem
) -> str:
    """Add a table of points with the field `label` to a GeoPackage, and return its name for an algorithm."""
    layer = QgsVectorLayer("Point?field=label:string", table, "memory")
    layer.setCrs(crs)
    for example in examples:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(example.x, example.y)))
        feature.setAttributes([example.label])
        layer.dataProvider().addFeature(feature)
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerName = table
    if check_output(path).exists():
        options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
    context = QgsProject.instance().transformContext()
    status, problem, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, str(path), context, options)
    if status != QgsVectorFileWriter.WriterError.NoError:
        raise not_written(path, problem)
    return f"{path}|layername={table}"
