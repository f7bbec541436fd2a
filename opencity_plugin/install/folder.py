"""Which folder's backend the algorithms use."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException

from .. import settings
from ..backend import Backend
from ..environment import Host
from ..files import ROOT
from ..proxy import proxy_variables
from ..translation import tr
from .installation import Installation, python_of, release


class NeedsSetUp(QgsProcessingException):
    def __init__(self, problem: str) -> None:
        remedy = tr("Run “Set up OpenCity” (opencity:setup), under OpenCity in the Processing Toolbox.")
        super().__init__(f"{problem} {remedy}")
        self.problem = problem


def this_qgis() -> Host:
    return Host(Path(QgsApplication.prefixPath()), Path(QgsApplication.applicationDirPath()), proxy_variables)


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
        return Backend(Path(named), this_qgis())
    installation = Installation(settings.install_folder())
    installed = installation.record().get("release")
    backend = installation.backend(this_qgis())
    if installed == release() and backend.python.is_file():
        return backend
    if python_of(ROOT / ".venv").is_file():
        return Backend(python_of(ROOT / ".venv"), this_qgis())
    if not installed:
        raise NeedsSetUp(tr("OpenCity is not set up yet."))
    if installed != release():
        raise NeedsSetUp(tr("OpenCity was updated, and its backend is out of date."))
    raise NeedsSetUp(tr("The Python of OpenCity's backend is gone."))
