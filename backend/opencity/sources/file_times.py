"""The times by which a file is known to have changed."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

_FILE_BASIC_INFO = 0
"""It asks Windows for the times of creation, access, writing and change, and then the attributes."""


def file_times(path: Path) -> tuple[int, int]:
    """Return when the file was written, which a copy or an editor may keep, and when it last changed."""
    status = path.stat()
    changed = status.st_ctime_ns
    if sys.platform == "win32":  # There that is its creation.
        import msvcrt

        answer = (ctypes.c_int64 * 5)()
        ask = ctypes.windll.kernel32.GetFileInformationByHandleEx
        with suppress(OSError), path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ask(handle, _FILE_BASIC_INFO, answer, ctypes.sizeof(answer))
        changed = answer[3] or changed  # FAT keeps no time of change.
    return status.st_mtime_ns, changed
