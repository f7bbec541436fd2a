"""What someone who is asked for help needs to know, with no secret in it."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from pathlib import Path

from qgis.core import Qgis, QgsProcessingException

from .. import settings
from ..environment import QGIS_PREFIXES, isolated, without_secrets
from .folder import Installation, find_backend, release
from .tools import qgis_python

NETWORK_PREFIXES = ("PIP_", "UV_", "HF_", "SSL_", "REQUESTS_", "OPENCITY_")


def diagnostics(installation: Installation) -> str:
    """Return a report, in English whatever the locale, to be pasted into a bug report.

    Variables are named, never quoted.
    """
    existing = next(
        folder for folder in (installation.folder, *installation.folder.parents) if folder.exists()
    )
    child = isolated()
    facts = {
        "System": platform.platform(),
        "QGIS": Qgis.version(),
        "QGIS's Python": f"{sys.version.split()[0]} at {qgis_python()}",
        "Plugin release": release(),
        "Folder": installation.folder,
        "Free space": f"{shutil.disk_usage(existing).free / 1e9:.1f} GB",
        "Installed": installation.record() or "nothing",
        "Python in the settings": settings.read(settings.PYTHON) or "none",
        "Backend": _backend(),
        "NVIDIA driver": "found" if shutil.which("nvidia-smi") else "not found",
        "Proxy": (child.get("HTTPS_PROXY") or child.get("https_proxy") or "none").rpartition("@")[2],
        "Variables passed on": _names(child, NETWORK_PREFIXES),
        "Variables withheld": _names(dict(os.environ), QGIS_PREFIXES),
    }
    text = "\n".join(f"{name}: {value}" for name, value in facts.items())
    return without_secrets(text).replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


def _backend() -> object:
    try:
        return find_backend().python
    except QgsProcessingException as error:
        return error


def _names(variables: dict[str, str], prefixes: tuple[str, ...]) -> str:
    return ", ".join(sorted(name for name in variables if name.upper().startswith(prefixes))) or "none"
