"""Renaming on Windows, where a virus scanner or a sync client holds each new file for a moment.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_PAUSES = (0.01, 0.02, 0.05, 0.12, 0.3, 0.5, 1, 1)
"""They add up to three seconds."""


def rename(source: Path, target: Path) -> Path:
    """Move a file or folder to `target`, in place of any file there, and return `target`.

    On Windows it waits up to three seconds while either is in use.
    """
    return when_released(source.replace, target)


def when_released(function: Callable[..., T], *arguments: object) -> T:
    """Call `function`, and on Windows call it again for three seconds while it is denied access.

    That is how Windows reports a file in use. Any other error comes at once.
    """
    for pause in _PAUSES if sys.platform == "win32" else ():
        try:
            return function(*arguments)
        except PermissionError:
            time.sleep(pause)
    return function(*arguments)
