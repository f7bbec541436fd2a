"""Running another program so that it can neither freeze QGIS nor outlive Cancel."""

from __future__ import annotations

import queue
from collections.abc import Mapping, Sequence
from contextlib import suppress

from .feedback import Cancellable, Failure
from .process import GRACE_SECONDS, Listener, Process, drain, start, stop
from .translation import tr

POLL_SECONDS = 0.1


class Cancelled(Failure):
    """The user pressed Cancel."""


class NotStarted(Failure):
    """The system refused to start a program."""


def check_cancel(feedback: Cancellable) -> None:
    if feedback.isCanceled():
        raise Cancelled(tr("Cancelled."))


def run(
    command: Sequence[object],
    environment: Mapping[str, str],
    feedback: Cancellable,
    on_output: Listener,
    on_errors: Listener,
) -> int:
    """Run `command` and return its exit status. The listeners get each line, on the calling thread."""
    process = _start(command, environment)
    lines: queue.SimpleQueue[tuple[Listener, str]] = queue.SimpleQueue()
    readers = drain(
        process, lambda line: lines.put((on_output, line)), lambda line: lines.put((on_errors, line))
    )
    try:
        while process.poll() is None:
            check_cancel(feedback)
            with suppress(queue.Empty):
                listener, line = lines.get(timeout=POLL_SECONDS)
                listener(line)
    finally:
        stop(process)
    for reader in readers:
        reader.join(GRACE_SECONDS)
    while not lines.empty():
        listener, line = lines.get()
        listener(line)
    return process.returncode


def not_started(program: object, cause: object) -> str:
    """Return the message for a program that the system refuses to start."""
    return tr(
        "{program}: cannot be started ({cause}). If programs may not run from this folder, "
        "run “Set up OpenCity” with a folder that your IT department allows."
    ).format(program=program, cause=cause)


def _start(command: Sequence[object], environment: Mapping[str, str]) -> Process[str]:
    try:
        return start(command, environment)
    except OSError as error:
        raise NotStarted(not_started(command[0], error.strerror)) from error
