"""The folder that Set up installs into."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ..backend import Backend
from ..environment import Host
from ..feedback import Failure
from ..files import ROOT
from ..shared.io.renaming import rename
from ..shared.options import packaged
from ..translation import tr

CONSTRAINTS = ROOT / "constraints.txt"
PYPROJECT = ROOT / "pyproject.toml"
RECORD = "opencity-setup.json"
LONGEST_WINDOWS_FOLDER = 100
"""Windows opens no path of more than 259 characters, and the packages' own paths take up the rest."""


def release() -> str:
    """Return a name that changes with each update of the plugin, and of its pins."""
    files = (ROOT / "metadata.txt", PYPROJECT, CONSTRAINTS)
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def pin(package: str) -> str:
    """Return the requirement that pins `package`, such as `uv==0.14.0`."""
    lines = CONSTRAINTS.read_text(encoding="utf-8").splitlines()
    return next((line.split()[0] for line in lines if line.startswith(f"{package}==")), "")


@dataclass(frozen=True)
class Installation:
    """A folder with a record in it. Everything in such a folder is Set up's own, and may be replaced."""

    folder: Path

    @classmethod
    def claim(cls, chosen: Path) -> Installation:
        """Return `chosen` if it is empty or ours, else a new folder in it."""
        for folder in (chosen.absolute(), chosen.absolute() / "OpenCity"):
            if (folder / RECORD).is_file():
                return cls(folder)
            _check_length(folder)
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):
                cls(folder).write_record()
                return cls(folder)
        raise Failure(tr("{}: this folder holds other files. Choose an empty one.").format(folder))

    @property
    def environment(self) -> Path:
        return self.folder / "env"

    @property
    def python(self) -> Path:
        return python_of(self.environment)

    @property
    def own_python(self) -> Path:
        """This folder holds a Python only where the computer had no suitable one."""
        return self.folder / "python"

    @property
    def uv(self) -> Path:
        return self.folder / "tools" / ("uv.exe" if os.name == "nt" else "uv")

    @property
    def downloads(self) -> Path:
        """They are kept until Set up succeeds, so that a second try goes on from the first."""
        return self.folder / "downloads"

    @property
    def hub(self) -> Path:
        return self.folder / "hub"

    @property
    def own_model(self) -> Path:
        """Return where the hub's client keeps the default model.

        Clouds then name a bundled one as any other.
        """
        models = packaged("models")
        revision = dict(pin.split("@") for pin in models["pinned"])[models["default"]]
        return self.hub / f"models--{models['default'].replace('/', '--')}" / "snapshots" / revision

    def downloaded_gb(self) -> float:
        return sum(file.lstat().st_size for file in self.downloads.rglob("*")) / 1e9

    def backend(self, host: Host) -> Backend:
        """Its models go into this folder too, unless the user's variables name another."""
        variables = {"OPENCITY_CACHE": os.environ.get("OPENCITY_CACHE") or str(self.folder / "cache")}
        if self.record().get("model") == "bundled" or not os.environ.keys() & {"HF_HOME", "HF_HUB_CACHE"}:
            variables["HF_HUB_CACHE"] = str(self.hub)
        return Backend(self.python, host, variables)

    def record(self) -> dict[str, str]:
        """`release` is there once the self-test has passed."""
        try:
            return json.loads((self.folder / RECORD).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return {}

    def write_record(self, **fields: str) -> None:
        (self.folder / RECORD).write_text(json.dumps(fields, indent=2), encoding="utf-8")

    def update_record(self, **fields: str) -> None:
        self.write_record(**{**self.record(), **fields})

    def remove(self, part: Path) -> None:
        """Move `part` aside and then delete it, so that a file that is in use never leaves half of it."""
        removed = self.folder / "removed"
        if part.is_relative_to(self.folder) and part.exists():
            removed.mkdir(exist_ok=True)
            try:
                rename(part, removed / secrets.token_hex(2))
            except PermissionError as error:
                raise Failure(
                    tr(
                        "{}: it is in use, or you may not change it. Let OpenCity's algorithms end, close "
                        "any other QGIS, and run Set up again."
                    ).format(part)
                ) from error
        shutil.rmtree(removed, ignore_errors=True)  # What is left goes next time.


def _check_length(folder: Path) -> None:
    if sys.platform == "win32" and len(str(folder)) > LONGEST_WINDOWS_FOLDER:
        raise Failure(
            tr(
                "{}: Windows could not open the files in a folder with so long a path. Choose one of at most "
                "{} characters."
            ).format(folder, LONGEST_WINDOWS_FOLDER)
        )
