"""pip and uv. QGIS's own pip fetches uv, and uv does the rest."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .. import child
from ..environment import Host, without_secrets
from ..feedback import Failure, Feedback
from ..translation import tr
from .computer import MACHINE, MACOS, Target
from .installation import Installation, pin

PYTHONS = ("3.12", "3.11", "3.13")
"""This holds the versions that the pins have wheels for, best first."""


class ToolError(Failure):
    """A program failed. The message ends with what it said."""


class _Downloads:
    """Moves the progress bar by uv's lines "Downloading numpy (15.9MiB)" and "Downloaded numpy"."""

    def __init__(self, feedback: Feedback) -> None:
        self.feedback = feedback
        self.done = 0.0
        self.sizes: dict[str, float] = {}

    def follow(self, line: str) -> None:
        if begun := re.search(r"Downloading (\S+).* \(([\d.]+)([MG])iB\)", line):
            self.sizes[begun[1]] = float(begun[2]) * (1024 if begun[3] == "G" else 1)
        elif (ended := re.search(r"Downloaded (\S+)", line)) and ended[1] in self.sizes:
            self.done += self.sizes[ended[1]]
            self.feedback.setProgress(100 * self.done / sum(self.sizes.values()))


class Tools:
    def __init__(self, installation: Installation, host: Host, target: Target, feedback: Feedback) -> None:
        self.host = host
        self.target = target
        self.installation = installation
        self.feedback = feedback
        self.mirror: str | None = None

    def run(
        self, command: Sequence[object], variables: Mapping[str, str] | None = None, quiet: bool = False
    ) -> str:
        """Return what the program printed. Unless `quiet`, its running commentary goes to the log."""
        output: list[str] = []
        commentary: list[str] = []
        downloads = _Downloads(self.feedback)

        def comment(line: str) -> None:
            commentary.append(without_secrets(line))
            if not quiet:
                self.feedback.pushConsoleInfo(commentary[-1])
                downloads.follow(line)

        environment = {**self.host.isolated(), **(variables or {})}
        if child.run(command, environment, self.feedback, output.append, comment):
            raise ToolError("\n".join(commentary[-8:]))
        return "\n".join(output)

    def pip(self, *words: object) -> str:
        """Return QGIS's pip, which changes nothing in QGIS here: it only reads its settings and downloads."""
        python = self.host.python()
        home = {"PYTHONHOME": sys.base_prefix, "PATH": os.environ.get("PATH", "")}
        if python is None or importlib.util.find_spec("pip") is None:
            raise Failure(
                tr(
                    "This QGIS has no pip. Have its package python3-pip installed, or install from an "
                    "offline bundle."
                )
            )
        return self.run([python, "-m", "pip", "--disable-pip-version-check", "--no-input", *words], home)

    def uv(self, *words: object, quiet: bool = False) -> str:
        variables = {
            "UV_CACHE_DIR": str(self.installation.downloads),
            "UV_PYTHON_INSTALL_DIR": str(self.installation.own_python),
            "UV_PYTHON_DOWNLOADS": "manual",
            "UV_SYSTEM_CERTS": "1",
            "UV_HTTP_TIMEOUT": "300",
            **({"UV_DEFAULT_INDEX": self.mirror} if self.mirror else {}),
        }
        # Or uv would obey any project that it starts in.
        own_folder = f"--directory={self.installation.folder}"
        return self.run([self.installation.uv, own_folder, "--color=never", *words], variables, quiet)

    def find_mirror(self) -> None:
        """Where IT has pointed pip or uv at a mirror, packages come from there alone."""
        listed = dict(re.findall(r"^(\S+)\.index-url='(.*)'$", self.pip("config", "list"), re.MULTILINE))
        of_pip = (listed.get(section) for section in (":env:", "install", "global"))
        self.mirror = next(filter(None, [os.environ.get("UV_DEFAULT_INDEX"), *of_pip]), None)

    def fetch_uv(self) -> None:
        """Take the one for the target: under Rosetta, pip would by itself take an Intel one."""
        program = self.installation.uv
        stamp = program.with_name(f"{pin('uv')}-{self.target.wheel_tag}")
        if stamp.is_file() and program.is_file():
            return
        self.installation.remove(program.parent)
        options = ["--quiet", "--no-deps", "--no-cache-dir", "--only-binary=:all:", "--retries=2"]
        if self.target == MACOS:
            options.append(f"--platform={MACOS.wheel_tag}")
        self.pip("download", *options, f"--dest={program.parent}", pin("uv"))
        wheel = next(program.parent.glob("*.whl"))
        with zipfile.ZipFile(wheel) as archive, program.open("wb") as target:
            member = next(name for name in archive.namelist() if name.endswith(f"/scripts/{program.name}"))
            shutil.copyfileobj(archive.open(member), target)
        program.chmod(0o700)
        with suppress(OSError):  # A virus scanner may be reading it.
            wheel.unlink()
        stamp.touch()

    def installed_python(self, versions: Sequence[str]) -> Path | None:
        """Return one that is already there. QGIS's own makes broken environments on Windows and macOS."""
        listed = self.uv(
            "python", "list", "--only-installed", "--offline", "--output-format=json", quiet=True
        )
        found = [
            ("{major}.{minor}".format(**entry["version_parts"]), self.installation.folder / entry["path"])
            for entry in json.loads(listed)
            if (entry["implementation"], entry["variant"]) == ("cpython", "default")
        ]
        usable = [path for wanted in versions for version, path in found if version == wanted]
        if "{}.{}".format(*sys.version_info) in versions and (own := self.host.python()):
            usable.append(own)  # Last, because an update of QGIS may take it away.
        foreign = (
            path for path in usable if not self.host.contains(path) and "WindowsApps" not in path.parts
        )
        return next((path for path in foreign if self.serves(path, versions)), None)

    def download_python(self, version: str) -> None:
        self.uv("python", "install", "--no-bin", "--no-registry", f"cpython-{version}-{self.target.uv_name}")

    def serves(self, python: Path, versions: Sequence[str]) -> bool:
        """Return whether `python` starts, is one of `versions`, and can load the target's wheels."""
        try:
            version, machine = self.describe(python)
        except (ToolError, child.NotStarted):
            return False
        return version in versions and machine == self.target.machine

    def describe(self, python: Path) -> tuple[str, str]:
        """Return its version and its machine. One for both kinds of Mac runs as the QGIS that starts it."""
        version, _, machine = self._ask(python, f"sysconfig.get_python_version(), {MACHINE}").partition(" ")
        return version, machine

    def site_packages(self) -> Path:
        return Path(self._ask(self.installation.python, "sysconfig.get_path('purelib')"))

    def _ask(self, python: Path, expression: str) -> str:
        return self.run([python, "-c", f"import os, sysconfig; print({expression})"], quiet=True)
