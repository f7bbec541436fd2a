"""Renaming on Windows, where a virus scanner or a sync client holds each new file for a moment.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import time
from pathlib import Path

_IN_USE = (5, 32, 33)
"""These are Windows' codes for access denied, a sharing violation and a lock violation."""
_PAUSES = (0.01, 0.02, 0.05, 0.12, 0.3, 0.5, 1, 1)
"""They add up to three seconds."""


def rename(source: Path, target: Path) -> Path:
    """Move a file or folder to `target`, in place of any file there, and return `target`.

    While Windows says that either is in use, it tries again for three seconds. Other errors come at once.
    """
    for pause in _PAUSES:
        try:
            return source.replace(target)
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(pause)
    return source.replace(target)
