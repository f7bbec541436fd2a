"""Put Wine, a Windows Python and the pinned Windows wheels into .windows/, for `wine.py`.

Wine is Debian 13's, in a folder of its own, since releases before 10 cannot load these wheels.
A step runs again only if it was cut off, or if what it installs has changed.
"""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

import rattler
from wine import APART, DEBIAN, FOLDER, PREFIX, PYTHON, VENV, run, run_python, windows_path

ROOT = FOLDER.parent
RELEASE = "trixie"
PYTHON_VERSION = "3.12"
TEST_PACKAGES = ("hypothesis", "pytest", "pytest-xdist", "uv", "xarray")


def fetch_wine() -> None:
    install = ["apt-get", "install", "--yes", "--no-install-recommends", "wine64"]
    for command in (["debootstrap", "--variant=minbase", RELEASE, DEBIAN], ["chroot", DEBIAN, *install]):
        subprocess.run([*APART, *command], check=True, stdout=subprocess.DEVNULL)


def make_prefix() -> None:
    if run(PREFIX, "wineboot", "--init"):
        sys.exit("Wine did not start. WINEDEBUG=err+all shows why.")


async def fetch_python() -> None:
    spec = f"python={PYTHON_VERSION}"
    records = await rattler.solve(["conda-forge"], [spec], platforms=["win-64", "noarch"])
    await rattler.install(records, PYTHON, platform=rattler.Subdir("win-64"), show_progress=False)


def fetch_wheels() -> None:
    """They go into a virtual environment, whose python.exe is only a launcher, as it is for users."""
    if run_python(PYTHON / "python.exe", "-m", "venv", "--without-pip", windows_path(VENV)):
        sys.exit("The Windows Python did not start. WINEDEBUG=err+all shows why.")
    packages = VENV / "Lib" / "site-packages"
    target = ["--python-platform=windows", f"--python-version={PYTHON_VERSION}", f"--target={packages}"]
    wanted = ["--constraints=constraints.txt", "--requirements=pyproject.toml", *TEST_PACKAGES]
    options = ["--quiet", "--system-certs", "--no-cache", "--only-binary=:all:"]
    uv = [sys.executable, "-m", "uv", "pip", "install", f"--python={sys.executable}"]
    subprocess.run([*uv, *options, *target, *wanted], check=True, cwd=ROOT)
    (packages / "opencity.pth").write_text(os.path.relpath(ROOT / "backend", packages))


def once(folder: Path, fill: Callable[[], object], contents: object) -> None:
    """Fill `folder` anew, unless it holds `contents` already."""
    stamp = folder.with_suffix(".done")
    if folder.exists() and stamp.exists() and stamp.read_text("utf-8") == repr(contents):
        return
    print(f"Setting up {folder}", flush=True)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    fill()
    stamp.write_text(repr(contents), "utf-8")


def check_machine() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("Wine is set up only on Linux for x86-64.")
    if not DEBIAN.with_suffix(".done").exists() and not shutil.which("debootstrap"):
        sys.exit("Install debootstrap, which fetches Wine and its libraries from Debian.")
    if subprocess.run([*APART, "true"], capture_output=True).returncode:
        sys.exit("Wine runs with mounts of its own. Run this as root; in a container, a privileged one.")


if __name__ == "__main__":
    check_machine()
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    pins = (ROOT / "constraints.txt").read_text("utf-8")
    once(DEBIAN, fetch_wine, RELEASE)
    once(PREFIX, make_prefix, RELEASE)
    once(PYTHON, lambda: asyncio.run(fetch_python()), PYTHON_VERSION)
    once(VENV, fetch_wheels, (windows_path(PYTHON), PYTHON_VERSION, dependencies, TEST_PACKAGES, pins))
