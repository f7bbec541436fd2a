"""The backend process behind the panel. This module needs only the standard library.

The process starts with the first request and ends when it has been idle. Each request holds its whole
question, so after a crash the unanswered ones are simply sent to a new process.
"""

from __future__ import annotations

import itertools
import json
import queue
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..process import GRACE_SECONDS, Process, drain, start, stop

IDLE_SECONDS = 600.0
MOST_TRIES = 3
"""A request that so many processes have died on is given up, since it may be what kills them."""
LAST_EVENTS = ("result", "error", "dropped", "crashed", "not started")
"""Each request ends with one of these. The last two come from the link, and not from the backend."""

Message = dict[str, Any]


@dataclass
class _Request:
    line: str
    tries: int = 0


class Link:
    """Passes requests to the program `command`, and its replies to `on_reply`.

    No call waits for the program. All the work is done on one thread, which also calls `on_reply`.
    """

    def __init__(
        self,
        command: Sequence[object],
        environment: Mapping[str, str],
        on_reply: Callable[[Message], object],
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        self.command = command
        self.environment = environment
        self.on_reply = on_reply
        self.idle_seconds = idle_seconds
        self.process: Process[str] | None = None
        self._numbers = itertools.count(1)
        self._waiting: dict[int, _Request] = {}
        self._noise: deque[str] = deque(maxlen=25)
        self._is_closed = False
        self._steps: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def send(self, request: Mapping[str, Any]) -> int:
        """Queue a request, and return the id that its replies will have."""
        number = next(self._numbers)
        self._steps.put(partial(self._submit, number, json.dumps({**request, "id": number})))
        return number

    def close(self) -> None:
        """End the process for good. Requests that are still waiting get no reply."""
        self._is_closed = True
        self._steps.put(lambda: None)
        if process := self.process:
            process.kill()  # The thread may be stuck in a write to a process that does not read.

    def join(self) -> None:
        """Wait a moment for the process of a closed link to be gone."""
        self._thread.join(2 * GRACE_SECONDS)

    def _work(self) -> None:
        while not self._is_closed:
            try:
                step = self._steps.get(timeout=self.idle_seconds)
            except queue.Empty:
                if not self._waiting:
                    self._end()
            else:
                step()
        self._end()

    def _submit(self, number: int, line: str) -> None:
        self._waiting[number] = _Request(line)
        if self.process is None:
            self._begin()
        else:
            self._write(self._waiting[number])

    def _begin(self) -> None:
        try:
            process = self.process = start(self.command, self.environment, listens=True)
        except OSError as error:
            for number in list(self._waiting):
                self._reply({"id": number, "event": "not started", "cause": error.strerror})
            return
        self._noise.clear()
        readers = drain(process, lambda line: self._steps.put(partial(self._read, line)), self._noise.append)
        threading.Thread(target=self._watch, args=(process, readers), daemon=True).start()
        for request in self._waiting.values():
            self._write(request)

    def _write(self, request: _Request) -> None:
        request.tries += 1
        if self.process and self.process.stdin:
            with suppress(OSError):  # The process has died, which `_watch` is about to report.
                self.process.stdin.write(request.line + "\n")
                self.process.stdin.flush()

    def _read(self, line: str) -> None:
        try:
            reply = json.loads(line)
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or "event" not in reply:
            self._noise.append(line)
        elif reply.get("id") in self._waiting:
            self._reply(reply)

    def _reply(self, reply: Message) -> None:
        if reply["event"] in LAST_EVENTS:
            del self._waiting[reply["id"]]
        self.on_reply(reply)

    def _watch(self, process: Process[str], readers: Sequence[threading.Thread]) -> None:
        process.wait()
        for reader in readers:
            reader.join(GRACE_SECONDS)
        self._steps.put(partial(self._recover, process))

    def _recover(self, process: Process[str]) -> None:
        if process is not self.process:  # It was ended on purpose.
            return
        self._end()
        crash = {"event": "crashed", "status": process.returncode, "noise": list(self._noise)}
        for number, request in list(self._waiting.items()):
            if request.tries >= MOST_TRIES:
                self._reply({"id": number, **crash})
        if self._waiting:
            self._begin()

    def _end(self) -> None:
        process = self.process
        self.process = None
        if process and process.stdin:
            stop(process)
            with suppress(OSError):
                process.stdin.close()
