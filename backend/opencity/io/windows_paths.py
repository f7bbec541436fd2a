"""Paths that Windows would refuse halfway through a run, or would take for something other than a file.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import re
import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path, PurePath

from ..errors import OpenCityError

_LONGEST_PATH = 259
"""This holds unless an administrator has turned on long paths."""
_LONGEST_NAME = 255
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
"""A colon is not even refused: `12:30.tif` becomes a hidden stream of the file `12`."""


def check_path(path: PurePath, added: int = 0) -> None:
    """On Windows, refuse an absolute path that cannot be written. Elsewhere do nothing.

    The paths that are made inside it, or on the way to it, are up to `added` characters longer.
    """
    check_names(path)
    if sys.platform == "win32":
        _check_length(path, added)


def check_names(path: PurePath) -> None:
    """Refuse only the names in it, without a look at the disk, where `com1.tif` would open a serial port."""
    if sys.platform == "win32":
        for name in path.parts[1:]:
            _check_name(name, path)


def _check_name(name: str, path: PurePath) -> None:
    if device := _DEVICE.fullmatch(name):
        cause = f"Windows keeps the name {device[1].upper()} for a device, whatever its ending"
    elif character := _FORBIDDEN.search(name):
        cause = f"Windows allows no {character[0]!r} in a name"
    elif name.endswith((" ", ".")) and name != "..":
        cause = f"Windows allows no space or full stop at the end of a name, as in {name!r}"
    else:
        return
    raise OpenCityError(path, cause, "Choose another name.")


def _check_length(path: PurePath, added: int) -> None:
    length = len(str(path).encode("utf-16-le", "surrogatepass")) // 2
    if length + added > _LONGEST_PATH and not _takes_long_paths():
        raise OpenCityError(
            path,
            f"this path has {length} characters, and Windows leaves room for {_LONGEST_PATH - added} here",
            "Choose a shorter name, or a folder nearer the top of the drive.",
        )


def _takes_long_paths() -> bool:
    """Try one, since the answer depends on this program as well as on the computer's settings."""
    probe = Path(tempfile.gettempdir(), secrets.token_hex(4).ljust(_LONGEST_NAME, "x"))
    try:
        probe.touch()
    except OSError:
        return False
    with suppress(OSError):
        probe.unlink()
    return True
