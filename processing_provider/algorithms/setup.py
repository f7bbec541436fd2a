"""Installing the backend."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
)

from ...opencity_plugin import settings
from ...opencity_plugin.feedback import Failure
from ...opencity_plugin.install.builds import PLAIN
from ...opencity_plugin.install.computer import Target, this_target
from ...opencity_plugin.install.diagnostics import diagnostics
from ...opencity_plugin.install.folder import this_qgis
from ...opencity_plugin.install.installation import Installation
from ...opencity_plugin.install.installer import Installer
from ...opencity_plugin.lock import locked
from ...opencity_plugin.shared.errors import OpenCityError
from ...opencity_plugin.shared.io.outputs import check_output
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class Setup(Algorithm):
    step = "prepare"
    needs_backend = False
    places = ("FOLDER",)

    def displayName(self) -> str:
        return tr("Set up OpenCity")

    def shortHelpString(self) -> str:
        return tr(
            "Use it once to install what OpenCity needs, and again after each update of the plugin. Next, "
            "run “Build a cloud” on your own data, or “Make the sample town”.\n"
            "It puts the programs and the model into a folder of their own, and tests them. It needs no "
            "administrator rights, and changes nothing in QGIS.\n"
            "It downloads about {:.0f} GB, through QGIS's proxy if there is one, and takes about {:.1f} GB "
            "of disk. With an NVIDIA card that it can use, both are about twice as much.\n"
            "You may cancel and run it again: it goes on where it stopped. For a computer with no "
            "internet, write an offline bundle on one that has it."
        ).format(PLAIN.download_gb, PLAIN.disk_gb)

    def initAlgorithm(self, config: Any = None) -> None:
        kind = Qgis.ProcessingFileParameterBehavior.Folder
        folder = QgsProcessingParameterFile("FOLDER", tr("Install into"), kind, optional=True)
        folder.setGuiDefaultValueOverride(str(settings.install_folder()))
        self.add(folder, tr("A folder on a local disk, from which programs may run."))
        builds = {
            "auto": tr("To suit this computer"),
            "processor": tr("For the CPU"),
            "nvidia": tr("For an NVIDIA card"),
            "standard": tr("As on PyPI"),
        }
        hint = tr("Which build of PyTorch to take. That for an NVIDIA card is about 2.5 GB larger.")
        self.add_choice("BUILD", tr("Build"), builds, "auto", hint, advanced=True)
        for parameter, hint in (
            (
                QgsProcessingParameterFile(
                    "BUNDLE", tr("Install from an offline bundle"), extension="zip", optional=True
                ),
                tr("Nothing is downloaded then."),
            ),
            (
                QgsProcessingParameterFile(
                    "BASE_PYTHON", tr("Python to start from"), optional=True, fileFilter="* (*)"
                ),
                tr("Python 3.11 to 3.13, which is not changed. Left empty, one is found or downloaded."),
            ),
            (
                QgsProcessingParameterBoolean("AFRESH", tr("Start afresh"), False),
                tr("Installs all packages again, to repair them. The model is kept."),
            ),
            (
                QgsProcessingParameterBoolean("DIAGNOSE", tr("Only print diagnostics"), False),
                tr("For a bug report. They hold no passwords or keys."),
            ),
            (
                QgsProcessingParameterFileDestination(
                    "WRITE_BUNDLE", tr("Also write an offline bundle"), "ZIP (*.zip)", None, True, False
                ),
                tr("One file that sets up other computers of the same kind, with no internet."),
            ),
        ):
            self.add(parameter, hint, advanced=True)
        self.addOutput(QgsProcessingOutputFile("PYTHON", tr("The backend's Python")))
        self.addOutput(QgsProcessingOutputString("DIAGNOSTICS", tr("Diagnostics")))

    def execute(self, job: Job) -> dict[str, Any]:
        installation = Installation(Path(job.value("FOLDER") or settings.install_folder()).absolute())
        if job.value("DIAGNOSE"):
            return {"DIAGNOSTICS": _log_diagnostics(installation, job)}
        try:
            target = this_target()
            installation = Installation.claim(installation.folder)
            self._install(installation, target, job)
        except OSError as error:
            raise QgsProcessingException(
                tr("{}: {}. Check the name, the free space and your right to write there.").format(
                    error.filename or installation.folder, error.strerror
                )
            ) from error
        except Failure:
            if not job.feedback.isCanceled():
                _log_diagnostics(installation, job)
            raise
        settings.write(settings.FOLDER, installation.folder)
        if named := settings.read(settings.PYTHON):
            job.feedback.pushWarning(
                tr("{} is still used instead, as long as the settings name it.").format(named)
            )
        job.feedback.pushInfo(tr("OpenCity is ready. To try it, run “Make the sample town”."))
        return {"PYTHON": str(installation.python), "WRITE_BUNDLE": job.value("WRITE_BUNDLE")}

    def _install(self, installation: Installation, target: Target, job: Job) -> None:
        bundle, new_bundle, python = (
            Path(job.value(name)).absolute() if job.value(name) else None
            for name in ("BUNDLE", "WRITE_BUNDLE", "BASE_PYTHON")
        )
        if new_bundle:
            check_output(new_bundle)
        installer = Installer(installation, this_qgis(), target, python, 3 + bool(new_bundle), job.feedback)
        refusal = OpenCityError(
            installation.folder,
            tr("another Set up is at work here, or you may not write to it"),
            tr("Wait, or choose another folder."),
        )
        with locked(installation.folder / "setup.lock", refusal):
            if job.value("AFRESH"):
                installer.clear()
            if bundle:
                installer.from_bundle(bundle)
            else:
                installer.from_network(job.value("BUILD"))
            model = installer.finish(job.scratch("self-test"))
            if new_bundle:
                installer.write_bundle(new_bundle, model)


def _log_diagnostics(installation: Installation, job: Job) -> str:
    text = diagnostics(installation)
    for line in text.splitlines():
        job.feedback.pushConsoleInfo(line)
    return text
