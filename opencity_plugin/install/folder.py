"""The folder that Set up installs into, and which backend the algorithms use."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsProcessingException

from .. import settings
from ..backend import Backend
from ..files import ROOT
from ..shared.options import packaged
from ..translation import tr

CONSTRAINTS = ROOT / "constraints.txt"
PYPROJECT = ROOT / "pyproject.toml"
RECORD = "opencity-setup.json"


class NeedsSetUp(QgsProcessingException):
    def __init__(self, problem: str) -> None:
        remedy = tr("Run “Set up OpenCity” (opencity:setup), under OpenCity in the Processing Toolbox.")
        super().__init__(f"{problem} {remedy}")
        self.problem = problem


def release() -> str:
    """Return a name that changes with each update of the plugin, and of its pins."""
    files = (ROOT / "metadata.txt", PYPROJECT, CONSTRAINTS)
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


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
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):
                cls(folder).write_record()
                return cls(folder)
        raise QgsProcessingException(
            tr("{}: this folder holds other files. Choose an empty one.").format(folder)
        )

    @property
    def environment(self) -> Path:
        return self.folder / "env"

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

    def backend(self) -> Backend:
        """Its models go into this folder too, unless the user's variables name another."""
        variables = {"OPENCITY_CACHE": os.environ.get("OPENCITY_CACHE") or str(self.folder / "cache")}
        if self.record().get("model") == "bundled" or not os.environ.keys() & {"HF_HOME", "HF_HUB_CACHE"}:
            variables["HF_HUB_CACHE"] = str(self.hub)
        return Backend(python_of(self.environment), variables)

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
        if part.is_relative_to(self.folder) and part.exists():
            shutil.rmtree(part)


def find_backend() -> Backend:
    """Return the Python in the settings, else the one from Set up, else that of a checkout after `make
    demo`.
    """
    if named := settings.read(settings.PYTHON):
        if not Path(named).is_file():
            raise QgsProcessingException(
                tr(
                    "{}: there is no such Python. Correct or clear it under Options, Processing, Providers, "
                    "OpenCity, or in the variable OPENCITY_PYTHON."
                ).format(named)
            )
        return Backend(Path(named))
    installation = Installation(settings.install_folder())
    installed = installation.record().get("release")
    backend = installation.backend()
    if installed == release() and backend.python.is_file():
        return backend
    if python_of(ROOT / ".venv").is_file():
        return Backend(python_of(ROOT / ".venv"))
    if not installed:
        raise NeedsSetUp(tr("OpenCity is not set up yet."))
    if installed != release():
        raise NeedsSetUp(tr("OpenCity was updated, and its backend is out of date."))
    raise NeedsSetUp(tr("The Python of OpenCity's backend is gone."))
