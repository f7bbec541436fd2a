"""A plot of each class's share and its interval, which narrows as points are labelled."""

from __future__ import annotations

from collections.abc import Mapping

from qgis.PyQt.QtCore import QEvent, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen
from qgis.PyQt.QtWidgets import QWidget

from .link import Message
from .widgets import number_text

_BAR_PIXELS = 8
_GAP_PIXELS = 6
_PALE = 70


class Intervals(QWidget):
    """Behind each interval lies the first one, pale, and a tick marks what the map alone says."""

    def __init__(self) -> None:
        super().__init__()
        self.classes: dict[str, Message] = {}
        self.first: dict[str, Message] = {}
        self._colours: Mapping[str, str] = {}

    def show_classes(self, classes: Mapping[str, Message], colours: Mapping[str, str]) -> None:
        """Show `pct`, `low`, `high` and `map_pct` of each class. With none, the first intervals go too."""
        self.classes = dict(classes)
        self.first = (self.first or self.classes) if classes else {}
        self._colours = colours
        self.setFixedHeight(len(classes) * self._row_height())
        self.setAccessibleDescription("; ".join(f"{name} {share_text(it)}" for name, it in classes.items()))
        self.update()

    def paintEvent(self, event: QEvent) -> None:
        shares = [*self.classes.values(), *self.first.values()]
        most = max([1.0, *(max(share["high"], share["map_pct"]) for share in shares)])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, name in enumerate(self.classes):
                self._paint_row(painter, name, place * self._row_height(), (self.width() - 2) / most)

    def _row_height(self) -> int:
        return self.fontMetrics().height() + _BAR_PIXELS + _GAP_PIXELS

    def _paint_row(self, painter: QPainter, name: str, top: float, scale: float) -> None:
        share = self.classes[name]
        ink = self.palette().windowText().color()
        metrics = self.fontMetrics()
        figures = share_text(share)
        room = self.width() - metrics.horizontalAdvance(figures) - _GAP_PIXELS
        line = QRectF(0, top, self.width(), metrics.height())
        painter.setPen(ink)
        painter.drawText(line, metrics.elidedText(name, Qt.TextElideMode.ElideRight, room))
        painter.drawText(line, Qt.AlignmentFlag.AlignRight, figures)
        top = line.bottom()
        pale = QColor(ink)
        pale.setAlpha(_PALE)
        painter.fillRect(QRectF(0, top + _BAR_PIXELS / 2, self.width(), 1), pale)
        for interval, colour in ((self.first.get(name, share), pale), (share, QColor(self._colours[name]))):
            width = max((interval["high"] - interval["low"]) * scale, 2)
            painter.fillRect(QRectF(interval["low"] * scale, top, width, _BAR_PIXELS), colour)
        tick = 1 + share["map_pct"] * scale
        painter.setPen(QPen(ink, 2))
        painter.drawLine(QPointF(tick, top), QPointF(tick, top + _BAR_PIXELS))


def share_text(share: Message) -> str:
    """Return a share in percent, with its interval."""
    pct, low, high = (number_text(share[key], 1) for key in ("pct", "low", "high"))
    return f"{pct}% ({low} – {high})"
