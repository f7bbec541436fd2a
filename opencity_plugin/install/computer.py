"""What kind of computer this is, and whether the pinned packages have wheels for it."""

from __future__ import annotations

import platform
import re
import sys
from dataclasses import dataclass

from ..feedback import Failure
from ..translation import tr

OLDEST_DARWIN = (23,)
"""This is the kernel of macOS 14. A Python that was built for an old macOS is told 10.16 for all new ones."""
OLDEST_GLIBC = (2, 28)
OLDEST_WINDOWS = (10,)


@dataclass(frozen=True)
class Target:
    """A platform that the pins have wheels for, as each tool calls it."""

    system: str
    machine: str
    """This is what a suitable Python answers to `MACHINE`."""
    wheel_tag: str
    uv_name: str


WINDOWS = Target("win32", "win-amd64", "win_amd64", "windows-x86_64-none")
MACOS = Target("darwin", "arm64", "macosx_14_0_arm64", "macos-aarch64-none")
LINUX = Target("linux", "x86_64", "manylinux_2_28_x86_64", "linux-x86_64-gnu")

MACHINE = "sysconfig.get_platform() if os.name == 'nt' else os.uname().machine"
"""This says what a Python runs as. On Windows `platform.machine()` gives the processor, also in emulation."""


def this_target() -> Target:
    """Return the platform to install for, which need not be QGIS's own, or say why there is none.

    An Intel QGIS under Rosetta gets a backend for Apple silicon, and Windows on ARM emulates one for x64.
    """
    if sys.platform == "win32":
        if _numbers(platform.version()) < OLDEST_WINDOWS or not platform.machine().endswith("64"):
            raise _unsupported(tr("its Windows is older than 10, or has 32 bits"))
        return WINDOWS
    if sys.platform == "darwin":
        if "ARM64" not in platform.version():  # Rosetta changes the machine's name, but not the kernel's.
            raise _unsupported(tr("it is a Mac with an Intel processor"))
        if _numbers(platform.release()) < OLDEST_DARWIN:
            raise _unsupported(tr("its macOS is older than 14"))
        return MACOS
    if (sys.platform, platform.machine()) != (LINUX.system, LINUX.machine):
        raise _unsupported(tr("it runs {} on {}").format(platform.system(), platform.machine()))
    library, version = platform.libc_ver()
    if library != "glibc" or _numbers(version) < OLDEST_GLIBC:
        raise _unsupported(tr("its Linux has no glibc 2.28 or newer"))
    return LINUX


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _unsupported(cause: str) -> Failure:
    return Failure(
        tr(
            "OpenCity cannot be set up on this computer: {}. It needs 64-bit Windows 10 or newer, macOS 14 "
            "or newer on Apple silicon, or Linux on x64. Nothing was downloaded."
        ).format(cause)
    )
