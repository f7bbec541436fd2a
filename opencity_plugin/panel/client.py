"""The panel's requests, and their answers on the main thread."""

from __future__ import annotations

import html
import re
from collections.abc import Callable

from qgis.core import Qgis, QgsMessageLog, QgsProcessingException
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..backend import Backend
from ..child import not_started
from ..environment import without_secrets
from ..install.folder import find_backend
from ..shared.errors import FLAG
from ..shared.options.table import COMMANDS
from ..translation import tr
from .link import IDLE_SECONDS, LAST_EVENTS, Link, Message

Handler = Callable[[Message], object]
_SPARE_SECONDS = 60
"""The process would end by itself this much later than the link ends it."""


class Client(QObject):
    """Only the newest request on each topic is answered, so an old answer never covers a new one."""

    noted = pyqtSignal(str)
    """It carries a warning, or an error that nobody handles."""
    working = pyqtSignal(bool)
    _replied = pyqtSignal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.link: Link | None = None
        self._backend: Backend | None = None
        self._newest: dict[str, tuple[int, Handler, Callable[[str], object]]] = {}
        self._replied.connect(self._receive, Qt.ConnectionType.QueuedConnection)

    def ask(
        self,
        topic: str,
        request: Message,
        on_answer: Handler,
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """Send a request. `on_answer` gets each preview, and then the result."""
        on_error = on_error or self.noted.emit
        try:
            link = self._current_link()
        except QgsProcessingException as error:
            on_error(str(error))
            return
        self._newest[topic] = link.send(request), on_answer, on_error
        self.working.emit(True)

    def is_waiting(self, topic: str | None = None) -> bool:
        """Return whether an answer is still to come, on this topic or on any."""
        return topic in self._newest if topic else bool(self._newest)

    def forget(self, *topics: str) -> None:
        """Take no more answers on these topics, or on any. The backend stops once none is awaited."""
        was_waiting = self.is_waiting()
        for topic in topics or list(self._newest):
            self._newest.pop(topic, None)
        if self.link and was_waiting and not self.is_waiting():
            self.link.send({"op": "cancel"})
            self.working.emit(False)

    def close(self) -> None:
        """End the process. The next request starts another."""
        self._newest.clear()
        if self.link:
            self.link.close()
            self.link.join()
        self.link = None
        self.working.emit(False)

    def _current_link(self) -> Link:
        """Set up, or a change in the options, may have brought another backend since the last request."""
        backend = find_backend()
        if backend != self._backend:
            self.close()
        if self.link is None:
            command = [backend.python, "-m", "opencity.live", f"--idle={IDLE_SECONDS + _SPARE_SECONDS}"]
            link = Link(command, backend.environment(), lambda reply: self._replied.emit(link, reply))
            self.link = link
            self._backend = backend
        return self.link

    def _receive(self, link: Link, reply: Message) -> None:
        topic = next((topic for topic, waiting in self._newest.items() if waiting[0] == reply["id"]), None)
        if link is not self.link or topic is None:
            return
        _, on_answer, on_error = self._newest[topic]
        event = reply["event"]
        if event in LAST_EVENTS:
            del self._newest[topic]
            self.working.emit(self.is_waiting())
        if event in ("preview", "result"):
            on_answer(reply)
        elif event == "warning":
            self.noted.emit(_in_panel_words(reply["text"]))
        elif event in LAST_EVENTS and event != "dropped":
            on_error(without_secrets(self._failure(reply)))

    def _failure(self, reply: Message) -> str:
        backend = self._backend or find_backend()
        if reply["event"] == "not started":
            return not_started(backend.python, reply["cause"])
        if reply["event"] == "crashed":
            _log(backend.crash(reply["status"], reply["noise"]))
            return backend.crash(reply["status"], reply["noise"][-1:])
        if frames := reply.get("frames"):
            _log("\n".join([reply["text"], *frames]))
        return _in_panel_words(reply["text"])


def _log(text: str) -> None:
    QgsMessageLog.logMessage(html.escape(without_secrets(text)), "OpenCity", Qgis.MessageLevel.Warning)


def _in_panel_words(message: str) -> str:
    """Return a message with the options' labels in place of their flags."""
    options = COMMANDS["find"].options

    def label(flag: re.Match[str]) -> str:
        option = options.get(flag[1].replace("-", "_"))
        return f"“{tr(option.label)}”" if option else flag[0]

    return FLAG.sub(label, message)
