"""What the mirror serves: the real uv, the tests' own Python, and one package.

That package, `borrowed`, lends an environment the gigabytes of packages that the tests run on.
"""

import io
import json
import platform
import sys
import sysconfig
import tarfile
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from support.plugin import wheel

BORROWED = sysconfig.get_path("purelib")
PYTHON = sysconfig.get_python_version()


def stock():
    """Files by name."""
    program = {f"uv-{version('uv')}.data/scripts/uv": Path(find_uv_bin()).read_bytes()}
    return {
        **wheel("uv", version("uv"), program),
        **wheel("borrowed", "1.0", {"borrowed.pth": BORROWED}),
        "python.tar.gz": packed_python(),
    }


def python_list(mirror):
    """In place of uv's list of the Pythons that it can download."""
    numbers = dict(zip(("major", "minor", "patch"), sys.version_info[:3], strict=True))
    system = {"arch": {"family": platform.machine()}, "os": "linux", "libc": "gnu"}
    return json.dumps({"python": {"name": "cpython", **numbers, **system, "url": f"{mirror}/python.tar.gz"}})


def packed_python():
    """Laid out as python-build-standalone's archives are."""

    def needed(entry):
        name = Path(entry.name).name
        return None if name in ("site-packages", "test", "__pycache__") or name.endswith(".a") else entry

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0, dereference=True) as archive:
        archive.add(sys.executable, f"python/bin/python{PYTHON}")
        archive.add(sysconfig.get_path("stdlib"), f"python/lib/python{PYTHON}", filter=needed)
        for library in filter(Path.is_file, Path(sys.base_prefix, "lib").glob("*.so.*")):
            archive.add(library, f"python/lib/{library.name}")
    return buffer.getvalue()
