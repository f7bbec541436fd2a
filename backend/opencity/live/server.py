"""Requests in, replies out: one request at a time, and the newest question first."""

import json
import threading
import time
from collections.abc import Iterable
from typing import Any, Protocol, TextIO

from opencity.errors import OpenCityError
from opencity.reporting import JsonReporter

_MAPS = "find", "classify"
_NEVER_DROPPED = "save"
_SECONDS_A_PROGRESS = 0.2


class GaveWay(Exception):
    """The work in hand stops, since another request is waiting."""


class Job(JsonReporter):
    """One request, and the reporter of its work. Each report of progress is a chance to give way."""

    def __init__(self, request: dict[str, Any], stream: TextIO) -> None:
        super().__init__(stream)
        self.id = request.pop("id", None)
        self.op = request.pop("op", None)
        self.content = request
        self.is_overtaken = False
        self.must_give_way = False
        self._has_previewed = False
        self._said: set[str] = set()
        self._reported = time.monotonic()

    def overtakes(self, older: "Job") -> bool:
        """Return whether this request makes the answer to an `older` one worthless."""
        is_alike = self.op in (older.op, "cancel") or (self.op in _MAPS and older.op in _MAPS)
        return is_alike and older.op != _NEVER_DROPPED

    def emit(self, event: str, **fields: Any) -> None:
        super().emit(event, id=self.id, **fields)

    def wants_preview(self, name: str) -> bool:
        """Return whether to send the preview of this `name`, which work that starts again has sent before."""
        self.check_wanted()
        self._has_previewed = True
        return self._is_new(name)

    def warn(self, text: str) -> None:
        if self._is_new(text):
            super().warn(text)

    def progress(self, stage: str, fraction: float) -> None:
        self.check()
        if time.monotonic() - self._reported >= _SECONDS_A_PROGRESS:
            self._reported = time.monotonic()
            super().progress(stage, fraction)

    def check(self) -> None:
        """Stop here if a newer request should go first. A map is drawn once before it makes room."""
        is_awaited = self.op in _MAPS and not self._has_previewed
        if self.is_overtaken or (self.must_give_way and not is_awaited):
            raise GaveWay

    def check_wanted(self) -> None:
        """Stop here if the answer has become worthless."""
        if self.is_overtaken:
            raise GaveWay

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._said
        self._said.add(text)
        return is_new


class Answerer(Protocol):
    def answer(self, job: Job) -> dict[str, Any]:
        """Return the result of a request."""

    def prepare(self, is_wanted: threading.Event) -> None:
        """Work ahead for later requests, on a thread of its own, whenever `is_wanted` is set."""


class Server:
    """It reads requests from the moment that it is made, and answers them once it runs."""

    def __init__(self, lines: Iterable[bytes], replies: TextIO) -> None:
        self._replies = replies
        self._waiting: list[Job] = []
        self._current: Job | None = None
        self._changed = threading.Condition()
        self._is_free = threading.Event()
        threading.Thread(target=self._read, args=[lines], daemon=True).start()

    def run(self, answerer: Answerer, idle_seconds: float) -> None:
        """Answer requests, and return when none has come for `idle_seconds`."""
        threading.Thread(target=answerer.prepare, args=[self._is_free], daemon=True).start()
        while job := self._next(idle_seconds):
            try:
                job.check()
                job.emit("result", **answerer.answer(job))
            except GaveWay:
                self._set_aside(job)
            except Exception as error:
                job.fail(error)

    def _next(self, idle_seconds: float) -> Job | None:
        with self._changed:
            self._current = None
            if not self._waiting:
                self._is_free.set()
            if self._changed.wait_for(lambda: self._waiting, idle_seconds):
                self._is_free.clear()
                self._current = self._waiting.pop(min(range(len(self._waiting)), key=self._rank))
            return self._current

    def _rank(self, place: int) -> tuple[bool, int]:
        """A list for review may take long, and nobody watches for it."""
        return self._waiting[place].op == "review", place

    def _set_aside(self, job: Job) -> None:
        with self._changed:
            if job.is_overtaken:
                job.emit("dropped")
            else:
                job.must_give_way = False
                self._waiting.append(job)

    def _read(self, lines: Iterable[bytes]) -> None:
        for line in filter(bytes.strip, lines):
            job = Job(_parsed(line), self._replies)
            with self._changed:
                for older in filter(None, [self._current, *self._waiting]):
                    older.is_overtaken |= job.overtakes(older)
                if self._current and job.op != "review":
                    self._current.must_give_way = True
                self._waiting.append(job)
                self._changed.notify()


def _parsed(line: bytes) -> dict[str, Any]:
    """A line that is no JSON object becomes a request with no operation, which gets an error."""
    try:
        content = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def bad_request(cause: object) -> OpenCityError:
    """Return the error for a request that does not follow the protocol."""
    return OpenCityError("The request", str(cause), "Update the plugin and its backend together.")
