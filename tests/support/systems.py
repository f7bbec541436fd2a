"""What tests do in one way on Linux and macOS, and in another on Windows."""

import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and "WINEPREFIX" in os.environ

STOP_SELF = {
    "kill": "__import__('psutil').Process().kill()",
    "cancel": f"__import__('signal').raise_signal({signal.SIGTERM:d})",
}
"""Python code by which a process stops itself."""
EXIT_STATUS = {"kill": signal.SIGTERM if IS_WINDOWS else -signal.SIGKILL, "cancel": 130}
"""On Windows psutil kills with the status of SIGTERM."""


def _makes_symlinks():
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        Path(folder, "link").symlink_to(folder)
        return Path(folder, "link").is_symlink()
    return False


HAS_SYMLINKS = _makes_symlinks()
needs_symlinks = pytest.mark.skipif(
    not HAS_SYMLINKS, reason="Wine makes no symbolic links, and Windows only for administrators"
)
needs_file_size_limit = pytest.mark.skipif(
    IS_WINDOWS, reason="Windows cannot limit a file's size; tests/windows/test_drives.py fills a drive"
)


def link(path, target):
    """Make `path` show the file or folder `target`, as cheaply as this system allows."""
    if HAS_SYMLINKS:
        path.symlink_to(target)
    elif target.is_dir():
        shutil.copytree(target, path, copy_function=_link_or_copy)
    else:
        _link_or_copy(target, path)


def _link_or_copy(source, path):
    try:
        os.link(source, path)
    except OSError:
        shutil.copy(source, path)
