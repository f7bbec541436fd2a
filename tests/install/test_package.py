"""The backend installed outside the checkout. It borrows only its dependencies from the tests."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib

import geopandas
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from install.stock import BORROWED
from qgis_side.session import ROOT

pytestmark = pytest.mark.slow

PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's package as a git repository, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "backend", folder / "backend", ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "__init__.py", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_installed_command_does_the_main_job(route, repository, tmp_path):
    def run(*words):
        return subprocess.check_output(list(map(str, words)), cwd=tmp_path, text=True)

    environment, package = tmp_path / "env", f"git+{repository.as_uri()}"
    python, opencity = environment / "bin" / "python", environment / "bin" / "opencity"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    (tmp_path / sysconfig.get_path("purelib", "venv", {"base": environment}) / "borrowed.pth").write_text(
        BORROWED
    )
    if route == "wheel":
        run(*PIP, "wheel", *OFFLINE, repository)
        (package,) = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", package)
    assert run(python, "-c", "import opencity; print(opencity.__file__)").startswith(str(environment))

    run(opencity, "sample", "-o", "town")
    shore = "550200,5800240,550260,5800270"
    run(opencity, "build", "town/town.obj", "-o", "town.opencity", "--extent", shore, "--draft")
    run(opencity, "score", "town.opencity", "-p", "water", "-o", "water.tif")
    run(opencity, "join", "water.tif", "town/parcels.gpkg", "-o", "joined.gpkg")
    means = geopandas.read_file(tmp_path / "joined.gpkg").groupby("land_use").score_mean.mean()
    assert means["water"] > means["park"]


def test_every_dependency_has_a_pin_that_it_admits():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (line.partition("#")[0].strip() for line in (ROOT / "constraints.txt").read_text().splitlines())
    pins = [Requirement(line) for line in lines if line]
    for wanted in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["dev"]]):
        versions = [
            next(iter(pin.specifier)).version for pin in pins if pin.name == canonicalize_name(wanted.name)
        ]
        assert versions, f"{wanted} is not pinned: run `make pins`"
        assert all(wanted.specifier.contains(number, prereleases=True) for number in versions), wanted
