"""Small widgets, and the wording of figures. All of them show a text as it is, and never as HTML."""

from __future__ import annotations

from collections.abc import Callable
from html import escape

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QLocale, QObject, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

_SQUARE_METRES_A_KM2 = 1e6
_SWATCH_PIXELS = 14


def text(words: str = "", scale: float = 1.0, bold: bool = False) -> QLabel:
    """Return a label that wraps, and that no long word makes wider than the panel."""
    label = QLabel(words)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setMinimumWidth(1)
    # The application's style sheet would override a font.
    size = label.font().pointSizeF() * scale
    label.setStyleSheet(f"font-size: {size:.1f}pt; font-weight: {'bold' if bold else 'normal'}")
    return label


def hint(words: str = "") -> QLabel:
    return text(words, 0.9)


def caption(words: str) -> QLabel:
    """Return a label on one line, for the plugin's own words."""
    label = QLabel(words)
    label.setTextFormat(Qt.TextFormat.PlainText)
    return label


def tooltip(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def button_text(words: str) -> str:
    """A single ampersand would mark a shortcut."""
    return words.replace("&", "&&")


def tool_button(icon: str, tip: str, on_click: Callable[[], object]) -> QToolButton:
    """Return a flat button with one of QGIS's icons."""
    button = QToolButton()
    button.setIcon(QgsApplication.getThemeIcon(icon))
    button.setAutoRaise(True)
    button.setToolTip(tip)
    button.setAccessibleName(tip)
    button.clicked.connect(lambda: on_click())
    return button


def wide_button(words: str, icon: QIcon) -> QToolButton:
    """Return a button that shares a row evenly with others."""
    button = QToolButton()
    button.setText(button_text(words))
    button.setIcon(icon)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return button


def narrow(combo: QComboBox) -> QComboBox:
    """Keep a list's longest entry from setting the panel's width."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(8)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return combo


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(_SWATCH_PIXELS, _SWATCH_PIXELS)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


def row(*parts: QWidget | QLayout | None) -> QBoxLayout:
    """Return parts side by side. None stands for the space that is left."""
    return _filled(QHBoxLayout(), parts)


def column(*parts: QWidget | QLayout | None) -> QBoxLayout:
    """Return parts one under the other. None stands for the space that is left."""
    return _filled(QVBoxLayout(), parts)


def box(layout: QLayout) -> QWidget:
    """Return a widget that holds `layout`, with no margin, so that its parts hide together."""
    widget = QWidget()
    layout.setContentsMargins(0, 0, 0, 0)
    widget.setLayout(layout)
    return widget


def delayed(parent: QObject, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """Return a timer that does `action` once, so long after it was last started."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


def number_text(value: float, decimals: int = 0) -> str:
    """Return a number in the user's own notation."""
    return QLocale().toString(float(value), "f", decimals)


def area_text(square_metres: float) -> str:
    if square_metres < _SQUARE_METRES_A_KM2:
        return f"{number_text(square_metres)} m²"
    return f"{number_text(square_metres / _SQUARE_METRES_A_KM2, 2)} km²"


def _filled(layout: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...]) -> QBoxLayout:
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout
