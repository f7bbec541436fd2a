"""A table of text that is cut into pages. Lengths are in millimetres."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from qgis.core import (
    QgsLayoutFrame,
    QgsLayoutItemManualTable,
    QgsLayoutTable,
    QgsPrintLayout,
    QgsTableCell,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor

from . import furniture

_PADDING = 0.8
_RULE = 0.1
_LINE_SPACING = 1.25
_MOST_LINES = 3


@dataclass(frozen=True)
class Line:
    """One row. A text that is too long for its cell is wrapped, and cut off after three lines."""

    texts: Sequence[str]
    bold: bool = False
    shade: str | None = None
    follows: bool = False
    """It stays on the page of the line before it."""


@dataclass(frozen=True)
class Table:
    """`widths` are the columns', with their padding. All but the column `names` are set flush right."""

    header: Line
    widths: Sequence[float]
    names: int
    main: Sequence[int]
    """These columns are bold."""
    points: float

    def height(self, lines: Sequence[Line]) -> float:
        """Return how high the header and `lines` are."""
        return sum(self._height(line) for line in (self.header, *lines)) + _RULE

    def pages(self, lines: Sequence[Line], room: float) -> list[list[Line]]:
        """Return `lines` in runs that each fit into `room` with the header."""
        groups: list[list[Line]] = []
        for line in lines:
            groups += [] if line.follows else [[]]
            groups[-1].append(line)
        pages: list[list[Line]] = []
        left = 0.0
        for group in groups:
            needed = sum(map(self._height, group))
            if needed > left:
                pages.append([])
                left = room - self.height([])
            pages[-1] += group
            left -= needed
        return pages

    def add(self, layout: QgsPrintLayout, lines: Sequence[Line], left: float, top: float) -> None:
        """Add the header and `lines` to `layout`. Its cells take neither expressions nor HTML."""
        rows = [self.header, *lines]
        table = QgsLayoutItemManualTable.create(layout)
        layout.addMultiFrame(table)
        table.setCellMargin(_PADDING)
        table.setVerticalGrid(False)
        table.setGridStrokeWidth(_RULE)
        table.setGridColor(QColor("#b0b0b0"))
        table.setWrapBehavior(QgsLayoutTable.WrapBehavior.TruncateText)
        table.setContentTextFormat(furniture.text_format(self.points))
        table.setTableContents([self._cells(line) for line in rows])
        table.setColumnWidths([width - 2 * _PADDING for width in self.widths])
        table.setRowHeights([self._height(line) - 2 * _PADDING - _RULE for line in rows])
        frame = QgsLayoutFrame(layout, table)
        frame.attemptSetSceneRect(QRectF(left, top, sum(self.widths), self.height(lines) + 1))
        table.addFrame(frame)

    def _cells(self, line: Line) -> list[QgsTableCell]:
        cells = []
        for column, text in enumerate(self._wrapped(line)):
            cell = QgsTableCell("\n".join(text))
            cell.setTextFormat(self._format(line, column))
            cell.setHorizontalAlignment(
                Qt.AlignmentFlag.AlignLeft if column == self.names else Qt.AlignmentFlag.AlignRight
            )
            if line.shade:
                cell.setBackgroundColor(QColor(line.shade))
            cells.append(cell)
        return cells

    def _wrapped(self, line: Line) -> list[list[str]]:
        return [
            furniture.wrapped_lines(text, self._format(line, column), width - 2 * _PADDING, _MOST_LINES)
            for column, (text, width) in enumerate(zip(line.texts, self.widths))
        ]

    def _format(self, line: Line, column: int) -> QgsTextFormat:
        return furniture.text_format(self.points, line.bold or column in self.main)

    def _height(self, line: Line) -> float:
        text = max(map(len, self._wrapped(line))) * _LINE_SPACING * self.points
        return text * furniture.MILLIMETRES_A_POINT + 2 * _PADDING + _RULE
