"""Phrases in QGIS's locator bar."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsFeedback, QgsLocatorContext, QgsLocatorFilter, QgsLocatorResult
from qgis.PyQt.QtGui import QIcon

from ..files import ICON
from ..translation import tr


class PhraseFilter(QgsLocatorFilter):
    """It offers what was typed, and the earlier phrases that hold it. Only a chosen one is asked."""

    def __init__(self, history: Callable[[], list[str]], on_phrase: Callable[[str], object]) -> None:
        super().__init__()
        self._history = history
        self._on_phrase = on_phrase

    def name(self) -> str:
        return "opencity"

    def displayName(self) -> str:
        return tr("Find in the imagery")

    def prefix(self) -> str:
        return "see"

    def flags(self) -> QgsLocatorFilter.Flags:
        return QgsLocatorFilter.Flag.FlagFast  # It then runs on the main thread.

    def clone(self) -> PhraseFilter:
        return PhraseFilter(self._history, self._on_phrase)

    def fetchResults(self, string: str, context: QgsLocatorContext, feedback: QgsFeedback) -> None:
        typed = string.strip()
        earlier = [phrase for phrase in self._history() if typed.casefold() in phrase.casefold()]
        for place, phrase in enumerate(filter(None, dict.fromkeys([typed, *earlier]))):
            result = QgsLocatorResult(self, phrase)
            result.icon = QIcon(str(ICON))
            result.score = 1 / (1 + place)
            self.resultFetched.emit(result)

    def triggerResult(self, result: QgsLocatorResult) -> None:
        self._on_phrase(result.displayString)
