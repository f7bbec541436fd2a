"""The steps of Set up. Each skips what an earlier run has done."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsProcessingMultiStepFeedback
from qgis.PyQt.QtCore import QLockFile

from ..translation import tr
from .builds import MODEL_DISK_GB, STANDARD, Build, check_space
from .bundle import Bundle, Manifest, this_system, write_bundle
from .folder import CONSTRAINTS, PYPROJECT, Installation, release
from .selftest import self_test
from .tools import PYTHONS, ToolError, Tools


class Installer:
    """`python` is one that the user chose to make the environment from."""

    def __init__(
        self, installation: Installation, python: Path | None, steps: int, feedback: QgsProcessingFeedback
    ) -> None:
        self.installation = installation
        self.chosen_python = python
        self.feedback = QgsProcessingMultiStepFeedback(steps, feedback)
        self._step = -1
        self.tools = Tools(installation, self.feedback)

    @contextmanager
    def alone(self) -> Iterator[None]:
        lock = QLockFile(str(self.installation.folder / "setup.lock"))
        lock.setStaleLockTime(0)  # Stale only when its process is gone.
        if not lock.tryLock(0):
            raise QgsProcessingException(
                tr(
                    "{}: another Set up is at work here, or you may not write to it. Wait, or choose another "
                    "folder."
                ).format(self.installation.folder)
            )
        try:
            yield
        finally:
            lock.unlock()

    def clear(self) -> None:
        self.installation.update_record(release="", build="")
        self.installation.remove(self.installation.environment)

    def from_network(self, build: Build) -> None:
        """This takes one step."""
        self._begin(tr("Finding a Python"))
        try:
            self.tools.find_mirror()
            build = STANDARD if self.tools.mirror else build
            self._announce(build)
            self.tools.fetch_uv()
            if not self._environment_serves():
                self._make_environment(self._find_python(PYTHONS) or self._download_python())
            self.feedback.setProgressText(tr("Downloading and installing the packages"))
            self._install_packages(build)
        except ToolError as error:
            remedy = tr(
                "Check the connection, and the proxy under Options, Network. Then run Set up again: it goes "
                "on from here. A computer with no internet needs an offline bundle."
            )
            raise QgsProcessingException(f"{error}\n{remedy}") from error

    def from_bundle(self, path: Path) -> None:
        """This takes one step. Nothing is downloaded."""
        self._begin(tr("Unpacking the bundle"))
        bundle = Bundle(path, self.feedback)
        installation = self.installation
        check_space(installation.folder, bundle.bytes / 1e9 + 1)
        installation.remove(installation.uv.parent)
        bundle.extract("tools", installation.uv.parent)
        versions = [bundle.manifest.python]
        python = self._find_python(versions)
        if python is None:
            bundle.extract("python", installation.own_python)
            python = self._find_python(versions)
        if python is None:
            raise QgsProcessingException(
                tr(
                    "{}: the bundle needs Python {}, which is not here. Have it installed, and run this "
                    "again."
                ).format(path, bundle.manifest.python)
            )
        self._make_environment(python)
        bundle.extract("packages", self.tools.site_packages())
        installation.update_record(model="")
        installation.remove(installation.own_model.parents[1])
        bundle.extract("model", installation.own_model)
        installation.update_record(build=bundle.manifest.build, model="bundled")

    def finish(self, scratch: Path) -> Path:
        """This takes two steps. Returns the folder of the model's files."""
        backend = self.installation.backend()
        self._begin(tr("Fetching the model and preparing it for this computer"))
        model = backend.call("prepare", [], {}, self.feedback)
        self._begin(tr("Testing on a corner of the sample town"))
        self_test(backend, scratch, self.feedback)
        self.installation.update_record(release=release())
        self.installation.remove(self.installation.downloads)
        return Path(model["folder"])

    def write_bundle(self, path: Path, model: Path) -> None:
        """This takes one step."""
        self._begin(tr("Writing the offline bundle"))
        installation = self.installation
        version = self.tools.python_version(installation.backend().python)
        try:
            self.tools.download_python(version)
        except ToolError:
            self.feedback.pushWarning(
                tr("No Python could be downloaded for the bundle. Its computers must have Python {}.").format(
                    version
                )
            )
        parts = {"tools": installation.uv.parent, "packages": self.tools.site_packages(), "model": model}
        for python in installation.own_python.glob(f"cpython-{version}.*"):
            parts[f"python/{python.name}"] = python
        manifest = Manifest(release(), this_system(), version, installation.record()["build"])
        write_bundle(path, manifest, parts, self.feedback)

    def _begin(self, title: str) -> None:
        self._step += 1
        self.feedback.setCurrentStep(self._step)
        self.feedback.setProgressText(title)

    def _announce(self, build: Build) -> None:
        if self.installation.record().get("build") == build.name:
            self.feedback.pushInfo(tr("Only what is missing or has changed is downloaded."))
            check_space(
                self.installation.folder, 0 if self.installation.record().get("release") else MODEL_DISK_GB
            )
            return
        sizes = tr("To download: about {:.1f} GB. On disk in {}: about {:.1f} GB.")
        self.feedback.pushInfo(sizes.format(build.download_gb, self.installation.folder, build.disk_gb))
        check_space(self.installation.folder, build.disk_gb - self.installation.downloaded_gb())

    def _environment_serves(self) -> bool:
        python = self.installation.backend().python
        if self.chosen_python or not python.is_file():
            return False
        try:
            return self.tools.python_version(python) in PYTHONS
        except ToolError:  # The Python that it was made from is gone.
            return False

    def _find_python(self, versions: list[str] | tuple[str, ...]) -> Path | None:
        if self.chosen_python is None:
            return self.tools.installed_python(versions)
        version = self.tools.python_version(self.chosen_python)
        if version not in versions:
            raise QgsProcessingException(
                tr("{}: this is Python {}. Choose {}, or leave the field empty.").format(
                    self.chosen_python, version, " / ".join(sorted(versions))
                )
            )
        return self.chosen_python

    def _download_python(self) -> Path | str:
        self.feedback.setProgressText(tr("Downloading Python"))
        self.tools.download_python(PYTHONS[0])
        return self.tools.installed_python(PYTHONS) or PYTHONS[0]

    def _make_environment(self, python: Path | str) -> None:
        self.feedback.pushInfo(tr("Using {}").format(python))
        self.clear()
        self.tools.uv(
            "venv",
            "--quiet",
            "--offline",
            "--no-project",
            f"--python={python}",
            self.installation.environment,
        )

    def _install_packages(self, build: Build) -> None:
        try:
            self._install(build)
        except ToolError:
            if build == STANDARD:
                raise
            self.feedback.pushWarning(tr("That build of PyTorch could not be had. Trying the standard one."))
            self._announce(STANDARD)
            self._install(STANDARD)

    def _install(self, build: Build) -> None:
        """uv downloads everything before it changes anything, so a failure leaves a working backend whole."""
        changed = self.installation.record().get("build") not in (None, "", build.name)
        self.tools.uv(
            "pip",
            "install",
            f"--python={self.installation.backend().python}",
            f"--requirements={PYPROJECT}",
            f"--constraints={CONSTRAINTS.as_uri()}",  # uv would split a path at its spaces.
            "--only-binary=:all:",
            *([f"--torch-backend={build.torch_backend}"] if build.torch_backend else []),
            *(["--reinstall-package=torch", "--reinstall-package=torchvision"] if changed else []),
        )
        self.installation.update_record(build=build.name)
