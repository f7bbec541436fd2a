"""Starting, reading and ending another program. This module needs only the standard library."""

from __future__ import annotations

import os
import signal
import subprocess  # nosec B404
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO
from weakref import WeakKeyDictionary

GRACE_SECONDS = 1.0

Process = subprocess.Popen
Listener = Callable[[str], object]

_PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""
"""Only a process on the same hidden console can do that, and QGIS must not give up its own."""

_listening: WeakKeyDictionary[Process[str], Path] = WeakKeyDictionary()


def start(command: Sequence[object], environment: Mapping[str, str], listens: bool = False) -> Process[str]:
    """Start a program with no window and with UTF-8 pipes. Only one that `listens` gets a standard input."""
    process = subprocess.Popen(  # nosec B603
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
    if listens:
        _listening[process] = Path(str(command[0]))
    return process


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
        _stop_on_windows(process)
    else:
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, request)
                process.wait(GRACE_SECONDS)
    process.wait()


def stop_listeners(program: Path) -> None:
    """End the panel's process if it runs on `program`, since Windows replaces no library that is loaded."""
    for process, its_program in list(_listening.items()):
        if its_program == program and process.poll() is None:
            stop(process)


def _stop_on_windows(process: Process[str]) -> None:
    """A Python takes Ctrl+C as it takes SIGTERM elsewhere. Company rules may forbid either helper."""
    program = Path(process.args[0])  # type: ignore[arg-type, index]
    if process.poll() is None and program.stem.lower().startswith("python"):
        _run_helper([program, "-I", "-S", "-c", _PRESS_CTRL_C, process.pid])
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
    if process.poll() is None:
        _run_helper(
            [os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe"), "/T", "/F", "/PID", process.pid]
        )
        process.kill()


def _run_helper(command: Sequence[object]) -> None:
    with suppress(OSError), start(command, os.environ) as helper:
        try:
            helper.communicate(timeout=5 * GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            helper.kill()


def _read(pipe: IO[str], listener: Listener) -> None:
    with pipe:
        for line in pipe:
            if line.strip():
                listener(line.rstrip())
