"""What someone who is asked for help needs to know, with no secret in it."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from pathlib import Path

from qgis.core import Qgis, QgsProcessingException

from .. import settings
from ..environment import QGIS_PREFIXES, without_secrets
from .cards import driver_report
from .folder import find_backend, this_qgis
from .installation import Installation, release

NETWORK_PREFIXES = ("PIP_", "UV_", "HF_", "SSL_", "REQUESTS_", "OPENCITY_")


def diagnostics(installation: Installation) -> str:
    """Return a report, in English whatever the locale, to be pasted into a bug report.

    Variables are named, never quoted.
    """
    host = this_qgis()
    child = host.isolated()
    facts = {
        "System": platform.platform(),
        "QGIS": Qgis.version(),
        "QGIS's Python": f"{sys.version.split()[0]} at {host.python()}",
        "Plugin release": release(),
        "Folder": installation.folder,
        "Free space": _free_space(installation.folder),
        "Installed": installation.record() or "nothing",
        "Python in the settings": settings.read(settings.PYTHON) or "none",
        "Backend": _backend(),
        "NVIDIA cards": driver_report(child) or "none",
        "Proxy": (child.get("HTTPS_PROXY") or child.get("https_proxy") or "none").rpartition("@")[2],
        "Variables passed on": _names(child, NETWORK_PREFIXES),
        "Variables withheld": _names(dict(os.environ), QGIS_PREFIXES),
    }
    text = "\n".join(f"{name}: {value}" for name, value in facts.items())
    return without_secrets(text).replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


def _free_space(folder: Path) -> str:
    """The folder may be yet to be made, and on Windows its whole drive may be missing."""
    existing = next(filter(os.path.exists, (folder, *folder.parents)), None)
    return f"{shutil.disk_usage(existing).free / 1e9:.1f} GB" if existing else "no such drive"


def _backend() -> object:
    try:
        return find_backend().python
    except QgsProcessingException as error:
        return error


def _names(variables: dict[str, str], prefixes: tuple[str, ...]) -> str:
    return ", ".join(sorted(name for name in variables if name.upper().startswith(prefixes))) or "none"
