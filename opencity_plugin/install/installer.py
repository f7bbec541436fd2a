"""The steps of Set up. Each skips what an earlier run has done."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..child import not_started
from ..environment import Host
from ..feedback import Failure, Feedback, Steps
from ..process import stop_listeners
from ..translation import tr
from .builds import BUILDS, MODEL_DISK_GB, Build, check_space, choose_build
from .bundle import Bundle, Manifest, write_bundle
from .cards import driver_report
from .computer import Target
from .installation import CONSTRAINTS, PYPROJECT, Installation, pin, release
from .selftest import self_test
from .tools import PYTHONS, ToolError, Tools

TORCH = ("torch", "torchvision")


class Installer:
    """`python` is one that the user chose to make the environment from."""

    def __init__(
        self,
        installation: Installation,
        host: Host,
        target: Target,
        python: Path | None,
        steps: int,
        feedback: Feedback,
    ) -> None:
        self.installation = installation
        self.host = host
        self.target = target
        self.chosen_python = python
        self.feedback = Steps(feedback, steps)
        self.tools = Tools(installation, host, target, self.feedback)

    def clear(self) -> None:
        self.installation.update_record(release="", build="")
        stop_listeners(self.installation.python)
        self.installation.remove(self.installation.environment)

    def from_network(self, wish: str) -> None:
        """This takes one step. `wish` is for `choose_build`."""
        self.feedback.begin(tr("Finding a Python"))
        build = choose_build(wish, self.target, driver_report(self.host.isolated()), self.feedback)
        try:
            self.tools.find_mirror()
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
            raise Failure(f"{error}\n{remedy}") from error

    def from_bundle(self, path: Path) -> None:
        """This takes one step. Nothing is downloaded."""
        self.feedback.begin(tr("Unpacking the bundle"))
        bundle = Bundle(path, self.target, self.feedback)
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
            raise Failure(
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
        backend = self.installation.backend(self.host)
        self.feedback.begin(tr("Fetching the model and preparing it for this computer"))
        model = backend.call("prepare", [], {}, self.feedback)
        self.feedback.begin(tr("Testing on a corner of the sample town"))
        self_test(backend, scratch, self.feedback)
        self.installation.update_record(release=release())
        with suppress(Failure):  # A virus scanner may still be reading them, and they only take up room.
            self.installation.remove(self.installation.downloads)
        return Path(model["folder"])

    def write_bundle(self, path: Path, model: Path) -> None:
        """This takes one step."""
        self.feedback.begin(tr("Writing the offline bundle"))
        installation = self.installation
        version, _ = self.tools.describe(installation.python)
        try:
            self.tools.download_python(version)
        except ToolError:
            self.feedback.pushWarning(
                tr("No Python could be downloaded for the bundle. Its computers must have Python {}.").format(
                    version
                )
            )
        parts = {"tools": installation.uv.parent, "packages": self.tools.site_packages(), "model": model}
        for python in installation.own_python.glob(f"cpython-{version}.*-{self.target.uv_name}"):
            parts[f"python/{python.name}"] = python
        manifest = Manifest(release(), self.target.wheel_tag, version, installation.record()["build"])
        write_bundle(path, manifest, parts, self.feedback)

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
        return not self.chosen_python and self.tools.serves(self.installation.python, PYTHONS)

    def _find_python(self, versions: Sequence[str]) -> Path | None:
        python = self.chosen_python
        if python is None:
            return self.tools.installed_python(versions)
        version, machine = self.tools.describe(python)
        if version not in versions or machine != self.target.machine:
            raise Failure(
                tr("{}: this is Python {} for {}. Choose {} for {}, or leave the field empty.").format(
                    python, version, machine, " / ".join(sorted(versions)), self.target.machine
                )
            )
        return python

    def _download_python(self) -> Path:
        self.feedback.setProgressText(tr("Downloading Python"))
        self.tools.download_python(PYTHONS[0])
        if python := self.tools.installed_python(PYTHONS):
            return python
        raise Failure(not_started(self.installation.own_python, tr("its Python does not answer")))

    def _make_environment(self, python: Path) -> None:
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
        """A build that PyPI lacks is sought on the mirror, and then on the index of PyTorch's makers."""
        standard = BUILDS[self.target]["standard"]
        if build.variant:
            pins = [f"{pin(package)}+{build.variant}" for package in TORCH if pin(package)]
            if self.tools.mirror and self._offers(build, pins, []):
                return
            if self._offers(build, [], [f"--torch-backend={build.variant}"]):
                return
            if standard.has_cuda and self.installation.record().get("build") != standard.name:
                raise Failure(
                    tr(
                        "PyTorch for the CPU could not be had from download.pytorch.org. Check the "
                        "connection, or have {}+{} put on your mirror. Or choose “As on PyPI” under Advanced "
                        "Parameters, Build: that works too, but downloads {:.1f} GB more, for NVIDIA cards."
                    ).format(pin("torch"), build.variant, standard.download_gb - build.download_gb)
                )
            self.feedback.pushWarning(tr("That build of PyTorch could not be had. Taking the standard one."))
            self._announce(standard)
        self._install(standard, [], [])

    def _offers(self, build: Build, pins: Sequence[str], options: Sequence[str]) -> bool:
        """Install, and return False if uv's complaint, and not just its list of downloads, names PyTorch."""
        try:
            self._install(build, pins, options)
        except ToolError as error:
            if not any("torch" in line for line in str(error).splitlines() if "Download" not in line):
                raise
            return False
        return True

    def _install(self, build: Build, pins: Sequence[str], options: Sequence[str]) -> None:
        """uv downloads everything before it changes anything, so a failure leaves a working backend whole."""
        installation = self.installation
        changed = installation.record().get("build") not in (None, "", build.name)
        constraints = installation.folder / CONSTRAINTS.name
        constraints.write_text("\n".join([CONSTRAINTS.read_text(encoding="utf-8"), *pins]), encoding="utf-8")
        stop_listeners(installation.python)
        self.tools.uv(
            "pip",
            "install",
            f"--python={installation.python}",
            f"--requirements={PYPROJECT}",
            f"--constraints={constraints.name}",  # uv would split a whole path at its spaces.
            "--only-binary=:all:",
            *options,
            *(f"--reinstall-package={package}" for package in TORCH if changed),
        )
        installation.update_record(build=build.name)
