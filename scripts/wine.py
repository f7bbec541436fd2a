"""Run the Windows Python of `fetch_wine.py` under Wine: `wine.py -m pytest tests/io`.

Each run has its own drive C:, mounts and processes, which all end with it. Mounting needs root.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path, PureWindowsPath

from huggingface_hub.constants import HF_HUB_CACHE

FOLDER = Path(__file__).resolve().parents[1] / ".windows"
DEBIAN = FOLDER / "debian"
PYTHON = FOLDER / "python"
PREFIX = FOLDER / "prefix"
USER = "Jörg 王 小明"
VENV = FOLDER / USER / "venv"
"""The packages and the models lie under the user's name, as they do after Set up."""
CACHE = FOLDER / USER / "cache"

APART = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
"""The kernel takes down whatever a command under it has mounted or started."""

_PASSED_ON = ("OPENCITY_", "HF_", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "TERM", "COLUMNS")
_MICROSOFTS_LIBRARIES = (
    "ucrtbase,concrt140,vcomp140,vcruntime140,vcruntime140_1,"
    "msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,msvcp140_codecvt_ids"
)
_TURNED_OFF = (
    "winedbg.exe,winemenubuilder.exe,mscoree,mshtml,mountmgr.sys,winebus.sys,wineusb.sys,winebth.sys"
)
"""The drivers would hand the machine's serial ports to the tests, and slow every look at a file."""
_START = """
set -e
mount -t tmpfs -o size=8m drive "$WINEPREFIX/small"
mount -t tmpfs -o ro drive "$WINEPREFIX/read-only"
mount -t tmpfs -o X-mount.mkdir sockets /run/user
mkdir "/run/user/$(id -u)"
mount --bind "$0/usr" /usr
set +e
/usr/lib/wine/wine64 "$@"
status=$?
/usr/lib/wine/wineserver64 --kill
/usr/lib/wine/wineserver64 --wait
exit $status
"""
_DRIVES = {"c:": "../drive_c", "r:": "../read-only", "s:": "../small", "z:": "/"}


def windows_path(path: Path | str) -> str:
    return str(PureWindowsPath("Z:", path))


def run(prefix: Path, program: str, *arguments: str) -> int:
    """Run a Windows program with `prefix` as Wine's folder, and return its exit status."""
    for folder in ("dosdevices", "drive_c", "read-only", "small"):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
    for letter, target in _DRIVES.items():
        (prefix / "dosdevices" / letter).unlink(missing_ok=True)
        (prefix / "dosdevices" / letter).symlink_to(target)
    command = [*APART, "sh", "-c", _START, DEBIAN, program, *arguments]
    return subprocess.run(command, env=_environment(prefix)).returncode


def run_python(python: Path, *arguments: str) -> int:
    """Run a Windows Python in a copy of `PREFIX` that shares only the system's own files."""
    with tempfile.TemporaryDirectory(prefix="wine-") as folder:
        prefix = Path(folder, "prefix")
        shutil.copytree(PREFIX, prefix, symlinks=True, ignore=shutil.ignore_patterns("windows"))
        (prefix / "drive_c" / "windows").symlink_to(PREFIX / "drive_c" / "windows")
        return run(prefix, windows_path(python), *arguments)


def _environment(prefix: Path) -> dict[str, str]:
    wanted = {"HF_HUB_CACHE": HF_HUB_CACHE} | {
        name: value for name, value in os.environ.items() if name.upper().startswith(_PASSED_ON)
    }
    return {
        **{name: windows_path(value) if value.startswith("/") else value for name, value in wanted.items()},
        "PATH": os.environ["PATH"] + ":/usr/bin",
        "HOME": str(prefix),
        "XDG_RUNTIME_DIR": str(prefix),
        "USER": USER,
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "WINEDLLOVERRIDES": f"{_MICROSOFTS_LIBRARIES}=n,b;{_TURNED_OFF}=d",
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP, in torch, stops at Wine's account of the processors.
        "HF_HUB_DISABLE_SYMLINKS": "1",  # Wine says that it has made a link, and makes none.
        "OPENCITY_CACHE": windows_path(CACHE),
        "OPENCITY_SMALL_DRIVE": "S:\\",
        "OPENCITY_READ_ONLY_DRIVE": "R:\\",
    }


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(run_python(VENV / "Scripts" / "python.exe", *sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
