"""Starting, reading and ending another program. This module needs only the standard library."""

from __future__ import annotations

import os
import signal
import subprocess  # nosec B404
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

GRACE_SECONDS = 1.0

Process = subprocess.Popen
Listener = Callable[[str], object]


def start(command: Sequence[object], environment: Mapping[str, str], listens: bool = False) -> Process[str]:
    """Start a program with no window and with UTF-8 pipes. Only one that `listens` gets a standard input."""
    return subprocess.Popen(  # nosec B603
        [str(word) for word in command],
        env=environment,
        stdin=subprocess.PIPE if listens else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def drain(process: Process[str], on_output: Listener, on_errors: Listener) -> list[threading.Thread]:
    """Read both pipes to their ends, since a full one would stop the program, and return the two threads.

    The listeners get each line that is not blank, on those threads.
    """
    readers = [
        threading.Thread(target=_read, args=(pipe, listener), daemon=True)
        for pipe, listener in ((process.stdout, on_output), (process.stderr, on_errors))
    ]
    for reader in readers:
        reader.start()
    return readers


def stop(process: Process[str]) -> None:
    """End the process and all that it started: politely first, so that it can remove its scratch files."""
    if sys.platform == "win32":
        if process.poll() is None:
            taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
            start([taskkill, "/T", "/F", "/PID", process.pid], os.environ).communicate()
            process.kill()
    else:
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, request)
                process.wait(GRACE_SECONDS)
    process.wait()


def _read(pipe: IO[str], listener: Listener) -> None:
    with pipe:
        for line in pipe:
            if line.strip():
                listener(line.rstrip())
