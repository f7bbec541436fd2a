"""Progress, notes and warnings on their way to the user: a terminal's bar, or JSON lines for QGIS."""

import json
import os
import sys
import textwrap
import time
import traceback
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TextIO, TypeVar

from tqdm import tqdm

from opencity.errors import OpenCityError, with_keywords

T = TypeVar("T")


class Reporter:
    """A reporter that says nothing. Pass one to silence a function, or subclass it to follow a run.

    Example:
        >>> quiet = cloud.score("tree", reporter=opencity.reporting.Reporter())
    """

    def info(self, text: str) -> None:
        """Take a line for the log."""

    def warn(self, text: str) -> None:
        """Take something that the user should know about the result."""

    def progress(self, stage: str, fraction: float) -> None:
        """Note that `fraction` of the work, from 0 to 1, is done."""

    def track(self, items: Collection[T], stage: str) -> Iterator[T]:
        """Yield `items` while progress moves from 0 to 1."""
        for done, item in enumerate(items):
            self.progress(stage, done / len(items))
            yield item
        self.progress(stage, 1)

    def split(self, *weights: float) -> list["Reporter"]:
        """Return a reporter for each stage of the work. Each counts from 0 to 1, and may be split again."""
        marks = [0, *accumulate(weights)]
        return [_Stage(self, start / marks[-1], end / marks[-1]) for start, end in pairwise(marks)]


class _Stage(Reporter):
    def __init__(self, whole: Reporter, start: float, end: float) -> None:
        self._whole = whole
        self._start = start
        self._end = end

    def info(self, text: str) -> None:
        self._whole.info(text)

    def warn(self, text: str) -> None:
        self._whole.warn(text)

    def progress(self, stage: str, fraction: float) -> None:
        self._whole.progress(
            stage, self._end if fraction >= 1 else self._start + (self._end - self._start) * fraction
        )


class TerminalReporter(Reporter):
    """A progress bar with the time left, on standard error. `reword` gives options their names."""

    def __init__(self, reword: Callable[[str], str] = with_keywords) -> None:
        self._reword = reword
        self._bar: tqdm | None = None

    def __repr__(self) -> str:
        return "TerminalReporter()"

    def info(self, text: str) -> None:
        tqdm.write(self._reword(text), file=sys.stderr)

    def warn(self, text: str) -> None:
        self.info(f"Warning: {text}")

    def fail(self, error: BaseException) -> None:
        """Say why the run ends."""
        self.info(f"Error: {_describe(error)}")

    def progress(self, stage: str, fraction: float) -> None:
        if self._bar is None:
            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
            self._bar = tqdm(total=1.0, bar_format=layout, leave=False, smoothing=0, disable=None)
        self._bar.set_description_str(stage, refresh=False)
        self._bar.update(min(fraction, 1.0) - self._bar.n)
        if fraction >= 1:
            self._bar.close()
            self._bar = None


PROGRESS_BAR = TerminalReporter()
"""This is every function's default. Each call that gets it has a bar of its own."""


class JsonReporter(Reporter):
    """One JSON object a line, in ASCII so that no console code page can garble it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._steps: list[tuple[float, float]] = []

    def emit(self, event: str, **fields: Any) -> None:
        self._stream.write(json.dumps({"event": event, **fields}, default=str) + "\n")
        self._stream.flush()

    def info(self, text: str) -> None:
        self.emit("info", text=text)

    def warn(self, text: str) -> None:
        self.emit("warning", text=text)

    def fail(self, error: BaseException) -> None:
        """Say why the run ends. A bug's event carries its traceback, since QGIS has no --debug."""
        if isinstance(error, OpenCityError | KeyboardInterrupt | MemoryError):
            self.emit("error", text=_describe(error))
        else:
            self.emit("error", text=_describe(error), frames=traceback.format_tb(error.__traceback__))

    def progress(self, stage: str, fraction: float) -> None:
        self.emit("progress", stage=stage, fraction=round(fraction, 4), seconds_left=self._left(fraction))

    def _left(self, fraction: float) -> int | None:
        """Extrapolate from the last three quarters of the time: loading and resumed work skew the first."""
        now = time.monotonic()
        if self._steps and fraction < self._steps[-1][1]:
            self._steps.clear()
        self._steps.append((now, fraction))
        then, before = self._steps[bisect_left(self._steps, (now - (now - self._steps[0][0]) * 0.75,))]
        if fraction - before < 0.01 or now - then < 2:
            return None
        return round((now - then) / (fraction - before) * (1 - fraction))


def own_standard_output() -> TextIO:
    """Keep standard output for events alone: whatever a library prints goes to standard error."""
    events = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    return events


def _describe(error: BaseException) -> str:
    if isinstance(error, OpenCityError):
        return error.message
    if isinstance(error, KeyboardInterrupt):
        return "Cancelled."
    if isinstance(error, MemoryError):
        return "The memory ran out. Close other programs, or try a smaller area."
    place = traceback.extract_tb(error.__traceback__)[-1]
    detail = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
    return (
        f"This is a bug in OpenCity ({detail}, at {Path(place.filename).name}:{place.lineno}). "
        "Please report it, with the traceback that --debug shows."
    )
