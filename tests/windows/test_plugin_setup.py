"""Set up on Windows, with the real pip and uv.exe. The packages are borrowed from the tests' environment."""

import ensurepip
import os
import shutil
import sys
import sysconfig
import zipfile
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath

import pytest
from opencity_plugin.child import Cancelled
from opencity_plugin.feedback import Failure
from opencity_plugin.install.bundle import Manifest, write_bundle
from opencity_plugin.install.computer import WINDOWS, this_target
from opencity_plugin.install.installation import LONGEST_WINDOWS_FOLDER, Installation, pin, release
from opencity_plugin.install.installer import Installer
from uv import find_uv_bin

from opencity.encoders.models import default_model, find_model
from opencity.reporting import Reporter
from support.plugin import HOST, Feedback, depend_only_on, wheel, write_index

pytestmark = pytest.mark.slow

BORROWED = sysconfig.get_path("purelib")
PYTHON = sysconfig.get_python_version()
MANAGED = "cpython-{}.{}.{}-windows-x86_64-none".format(*sys.version_info)
UNNEEDED = "*.pdb *.lib __pycache__ include share test tcl* tk* idlelib site-packages"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The name is short, since a folder for Set up may not have a long path."""
    folder = tmp_path_factory.getbasetemp().parents[1] / f"Jö 東京 {os.getpid()}"
    folder.mkdir()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module")
def python(home):
    """A copy of the tests' base Python, with pip, as QGIS has."""
    unneeded = shutil.ignore_patterns(*UNNEEDED.split())
    folder = shutil.copytree(sys.base_prefix, home / "QGIS" / "python", ignore=unneeded)
    shutil.unpack_archive(
        next(Path(ensurepip.__file__).parent.rglob("pip-*.whl")), folder / "Lib/site-packages", "zip"
    )
    return folder


@pytest.fixture(scope="module")
def model_files():
    return find_model(default_model(), Reporter())[1]


@pytest.fixture(autouse=True)
def no_python_and_no_network(home, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    for name in ("UV_OFFLINE", "UV_NO_CONFIG", "UV_MANAGED_PYTHON", "HF_HUB_OFFLINE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("OSGEO4W_ROOT", sys.base_prefix)


def make_bundle(path, python, model):
    parts = {"tools": path.with_suffix(".tools"), "packages": path.with_suffix(".packages")}
    for folder in parts.values():
        folder.mkdir()
    shutil.copy(find_uv_bin(), parts["tools"])
    (parts["packages"] / "borrowed.pth").write_text(BORROWED, encoding="utf-8")
    parts |= {"model": model, f"python/{MANAGED}": python}
    write_bundle(path, Manifest(release(), WINDOWS.wheel_tag, PYTHON, "standard"), parts, Feedback())
    return path


def test_a_cancelled_set_up_goes_on_and_can_write_the_next_bundle(home, python, tmp_path):
    (tmp_path / "weights").write_text("This model is never loaded.")
    bundle = make_bundle(home / "small.zip", python, tmp_path)
    installation = Installation.claim(home / "cancelled")
    impatient = Feedback(installation.python.exists)
    with pytest.raises(Cancelled):
        Installer(installation, HOST, this_target(), None, 2, impatient).from_bundle(bundle)
    assert not installation.record().get("release")

    feedback = Feedback()
    installer = Installer(installation, HOST, this_target(), None, 2, feedback)
    installer.from_bundle(bundle)
    assert f"Using {installation.own_python / MANAGED}" in feedback.text("pushInfo")
    installer.write_bundle(home / "next.zip", installation.own_model)
    with zipfile.ZipFile(home / "next.zip") as archive:
        names = set(archive.namelist())
    assert {"tools/uv.exe", f"python/{MANAGED}/python.exe", "packages/borrowed.pth", "model/weights"} <= names
    assert not feedback.told["pushWarning"]


def test_a_computer_with_no_python_passes_the_self_test_from_a_bundle(home, python, model_files):
    installation = Installation.claim(home / "offline")
    installer = Installer(installation, HOST, this_target(), None, 3, Feedback())
    installer.from_bundle(make_bundle(home / "bündel.zip", python, model_files))
    assert installer.finish(home / "self-test").is_relative_to(installation.hub)
    assert installation.record()["release"] == release()


def test_pip_and_uv_install_from_a_mirror(home, python, tmp_path, monkeypatch):
    number = pin("uv").partition("==")[2]
    program = {f"uv-{number}.data/scripts/uv.exe": Path(find_uv_bin()).read_bytes()}
    wheels = wheel("uv", number, program) | wheel("wanted", "1", {"wanted.py": ""})
    monkeypatch.setenv("PIP_INDEX_URL", write_index(home / "mirror", wheels))
    monkeypatch.setattr(sys, "base_prefix", str(python))
    monkeypatch.syspath_prepend(python / "Lib" / "site-packages")
    depend_only_on("wanted", tmp_path, monkeypatch)
    installation = Installation.claim(home / "online")
    installer = Installer(installation, HOST, this_target(), python / "python.exe", 1, Feedback())
    installer.from_network("processor")
    assert (installer.tools.site_packages() / "wanted.py").is_file()
    assert installer.tools.site_packages().is_relative_to(installation.environment)


def test_an_environment_with_an_open_file_goes_whole_or_not_at_all(home):
    """Windows deletes no file that is open. If it will not move the folder either, all of that stays."""
    installation = Installation.claim(home / "busy")
    installation.python.parent.mkdir(parents=True)
    (installation.environment / "pyvenv.cfg").touch()
    with installation.python.open("w"), suppress(Failure):
        installation.remove(installation.environment)
    assert installation.environment.exists() == (installation.environment / "pyvenv.cfg").exists()
    installation.remove(installation.environment)
    assert [path.name for path in installation.folder.iterdir()] == ["opencity-setup.json"]


def test_every_packaged_file_fits_under_the_longest_folder_and_a_longer_one_is_refused(home):
    files = (PurePosixPath(file) for package in distributions() for file in package.files or ())
    longest = max(len(str(file)) for file in files if file.suffix != ".pyc")
    assert 80 < longest < 260 - LONGEST_WINDOWS_FOLDER - len("\\env\\Lib\\site-packages\\")
    folder = Path(f"{home}\\".ljust(LONGEST_WINDOWS_FOLDER, "x"))
    assert Installation.claim(folder).folder == folder
    with pytest.raises(Failure, match="so long a path"):
        Installation.claim(Path(f"{folder}x"))
    assert not Path(f"{folder}x").exists()
