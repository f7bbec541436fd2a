"""The official plugin repository's rules."""

import ast
import configparser
import json
import subprocess
import sys
import tomllib
import zipfile

import pytest

pytestmark = pytest.mark.slow

REQUIRED = [
    "name",
    "description",
    "version",
    "qgisMinimumVersion",
    "author",
    "email",
    "about",
    "tracker",
    "repository",
]


@pytest.fixture(scope="module")
def plugin(plugin_zip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(plugin_zip) as archive:
        archive.extractall(folder)
    (top,) = folder.iterdir()
    return top


def test_one_small_folder_of_text_files(plugin, plugin_zip):
    assert plugin.name == "opencity"
    assert plugin_zip.stat().st_size < 25e6
    assert (plugin / "LICENSE").is_file()
    assert not (plugin / ".github").exists()
    for path in filter(lambda path: path.is_file(), plugin.rglob("*")):
        assert not path.name.startswith(".") and path.suffix not in (".sh", ".bat", ".pyc"), path
        assert not path.read_text(encoding="utf-8").startswith("#!"), path


def test_the_metadata_is_whole_and_has_the_backends_version(plugin):
    parser = configparser.ConfigParser()
    parser.read(plugin / "metadata.txt", encoding="utf-8")
    metadata = parser["general"]
    assert all(metadata[name] for name in REQUIRED)
    assert metadata.getboolean("hasProcessingProvider")
    assert (plugin / metadata["icon"]).is_file()
    assert metadata["version"] == tomllib.loads((plugin / "pyproject.toml").read_text())["project"]["version"]


def test_bandit_finds_nothing(plugin):
    scan = subprocess.run(
        [sys.executable, "-m", "bandit", "-qr", "-f", "json", "."], cwd=plugin, capture_output=True
    )
    report = json.loads(scan.stdout)
    assert report["metrics"]["_totals"]["loc"] > 1000
    assert [
        f"{found['filename']}:{found['line_number']} {found['test_id']}" for found in report["results"]
    ] == []


def test_detect_secrets_finds_nothing(plugin):
    command = [sys.executable, "-m", "detect_secrets", "scan", "--all-files", "--no-verify", "."]
    assert json.loads(subprocess.check_output(command, cwd=plugin))["results"] == {}


def test_the_qgis_side_needs_only_qgis_and_never_prints(plugin):
    allowed = {*sys.stdlib_module_names, "qgis", "osgeo", "processing"}
    for path in (path for path in plugin.rglob("*.py") if "backend" not in path.relative_to(plugin).parts):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                assert {alias.name.partition(".")[0] for alias in node.names} <= allowed, path
            if isinstance(node, ast.ImportFrom) and not node.level:
                assert node.module.partition(".")[0] in allowed, path
            assert getattr(node, "id", None) != "print", path
