"""How code that runs with no QGIS reports its progress, learns of Cancel, and fails."""

from __future__ import annotations

from typing import Any, Protocol


class Failure(Exception):
    """A problem whose message is ready for the user. An algorithm shows it without a traceback."""


class Cancellable(Protocol):
    def isCanceled(self) -> bool: ...


class Feedback(Cancellable, Protocol):
    """This is the part of `QgsProcessingFeedback` that is used."""

    def setProgress(self, percent: float) -> None: ...
    def setProgressText(self, text: str) -> None: ...
    def pushInfo(self, text: str) -> None: ...
    def pushWarning(self, text: str) -> None: ...
    def pushConsoleInfo(self, text: str) -> None: ...
    def pushDebugInfo(self, text: str) -> None: ...


class Steps:
    """Feedback that gives each of `count` steps an equal part of the progress bar."""

    def __init__(self, outer: Feedback, count: int) -> None:
        self._outer = outer
        self._count = count
        self._step = -1

    def begin(self, title: str) -> None:
        """Go on to the next step."""
        self._step += 1
        self.setProgress(0)
        self._outer.setProgressText(title)

    def setProgress(self, percent: float) -> None:
        self._outer.setProgress((100 * self._step + percent) / self._count)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._outer, name)


class Silent:
    """Feedback that passes on nothing but Cancel."""

    def __init__(self, outer: Feedback) -> None:
        self.isCanceled = outer.isCanceled

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: None
