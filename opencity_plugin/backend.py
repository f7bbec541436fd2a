"""Running a command of the backend and passing its JSON lines on to QGIS."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import child
from .environment import Host, without_secrets
from .feedback import Failure, Feedback
from .files import BACKEND
from .translation import tr

BAD_USAGE = 2
"""This is the exit status for a value that a command refuses. Its last line says why."""


@dataclass(frozen=True)
class Backend:
    """A Python that has the backend's packages. The code that it runs is always the plugin's own."""

    python: Path
    host: Host
    variables: Mapping[str, str] = field(default_factory=dict)

    def environment(self) -> dict[str, str]:
        return {**self.host.isolated(), **self.variables, "PYTHONPATH": str(BACKEND)}

    def call(
        self,
        command: str,
        arguments: Sequence[object],
        options: Mapping[str, object],
        feedback: Feedback,
        secrets: Mapping[str, str] | None = None,
        reword: Callable[[str], str] = str,
    ) -> dict[str, Any]:
        """Return the command's result.

        `secrets` go in the environment, which no log or process list shows.
        """
        words = [command, *_option_words(options), *(["--", *arguments] if arguments else [])]
        events = _Events(feedback, reword)
        status = child.run(
            [self.python, "-m", "opencity", "--json", *words],
            {**self.environment(), **(secrets or {})},
            feedback,
            events.read,
            events.noise.append,
        )
        if status != 0 or events.result is None:
            raise Failure(reword(without_secrets(events.error or self.crash(status, events.noise))))
        return events.result

    def crash(self, status: int, noise: Sequence[str]) -> str:
        """Return the message for a backend that ended with no result, after writing the lines `noise`."""
        if status == BAD_USAGE and noise:
            return noise[-1].partition("error: ")[2].removeprefix("argument ") or noise[-1]
        summary = tr(
            "{python}: the backend stopped with status {status}. If memory ran out, try a smaller area. "
            "Otherwise run “Set up OpenCity” to repair it. Its last words:"
        )
        return "\n".join([summary.format(python=self.python, status=status), *noise])


def _option_words(options: Mapping[str, object]) -> Iterator[str]:
    """Always `--name=value`, so that a value may start with a hyphen."""
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                yield flag
            elif isinstance(value, tuple):
                yield f"{flag}={','.join(map(str, value))}"
            elif value is not None and value is not False:
                yield f"{flag}={value}"


class _Events:
    def __init__(self, feedback: Feedback, reword: Callable[[str], str]) -> None:
        self.feedback = feedback
        self.reword = reword
        self.noise: deque[str] = deque(maxlen=25)
        self.result: dict[str, Any] | None = None
        self.error = ""
        self.status = ""

    def read(self, line: str) -> None:
        if not line.startswith('{"event"'):
            self.noise.append(line)
            return
        fields = json.loads(line)
        event = fields.pop("event")
        if event == "progress":
            self._progress(fields["stage"], fields["fraction"], fields.get("seconds_left"))
        elif event == "info":
            self.feedback.pushInfo(fields["text"])
        elif event == "warning":
            self.feedback.pushWarning(self.reword(fields["text"]))
        elif event == "error":
            self.error = fields["text"]
            for frame in fields.get("frames", ()):
                self.feedback.pushDebugInfo(frame)
        elif event == "result":
            self.result = fields

    def _progress(self, stage: str, fraction: float, seconds_left: float | None) -> None:
        self.feedback.setProgress(100 * fraction)
        status = stage if seconds_left is None else f"{stage} ({time_left(seconds_left)})"
        if status != self.status:  # QGIS copies each status to the log.
            self.status = status
            self.feedback.setProgressText(status)


def time_left(seconds: float) -> str:
    """Return coarse words, which change seldom and claim no more than an estimate knows."""
    if seconds < 60:
        return tr("under a minute left")
    if seconds < 5400:
        return tr("about {} min left").format(round(seconds / 60))
    return tr("about {} h left").format(round(seconds / 1800) / 2)
