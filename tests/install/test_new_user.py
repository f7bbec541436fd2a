"""From an empty profile to a printed map: the zip, Set up, and the main job with the real model.

As on a Windows laptop in a company, there is no Python but QGIS's own, and the network is that of mirror.py.
pip, uv, the environment, the model and the self-test are real.
"""

import os
import shutil
import sys
import zipfile
from importlib.metadata import version

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from install.mirror import PASSWORD, USER, Proxy
from install.stock import PYTHON, python_list
from opencity.commands.prepare import prepare
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.resources import cache_folder
from qgis_side.props import HOSTILE, set_proxy, words_of
from qgis_side.session import Qgis, plugin_folder, qgis_prefix

pytestmark = pytest.mark.slow

HOSTILE_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE", "PROJ_DATA", "GDAL_DATA")
"""What QGIS's launchers set on Windows and macOS is as wrong for another Python as any other value."""


def set_variables(variables):
    import os

    os.environ.update(variables)


def download_only(python):
    """The borrowed packages fit no other version."""
    from opencity.opencity_plugin.install import installer

    installer.PYTHONS = (python,)


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with Proxy(tmp_path_factory.mktemp("certificates")) as server:
        yield server


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "Jörg Müller" / "東京"
    folder.mkdir(parents=True)
    yield folder
    shutil.rmtree(folder)


def new_qgis(profile, plugin_zip, proxy, password=PASSWORD):
    plugin = plugin_folder(profile) / "opencity"
    with zipfile.ZipFile(plugin_zip) as archive:
        archive.extractall(plugin.parent)
    (plugin / "pyproject.toml").write_text(
        '[project]\nname = "opencity"\nversion = "0"\ndependencies = ["borrowed"]\n'
    )
    (plugin / "constraints.txt").write_text(f"borrowed==1.0\nuv=={version('uv')}\n")
    (profile / "pythons.json").write_text(python_list(proxy.mirror))
    inherited = ("OPENCITY_PYTHON", "PIP_", "UV_", "REQUESTS_CA", "CURL_CA", "SSL_CERT")
    variables = {
        "XDG_DATA_HOME": profile / "data",
        "OPENCITY_PYTHON": None,
        "OPENCITY_CACHE": cache_folder(""),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": f"{proxy.mirror}/simple",
        "UV_NO_CONFIG": 1,
        "UV_HTTP_RETRIES": 0,
        "UV_PYTHON_DOWNLOADS_JSON_URL": profile / "pythons.json",
        "SSL_CERT_FILE": proxy.authority,
    }
    qgis = Qgis(profile, **{name: None for name in os.environ if name.startswith(inherited)} | variables)
    address = {"proxyType": "HttpProxy", "proxyHost": "127.0.0.1", "proxyPort": str(proxy.server_port)}
    qgis.call(set_proxy, {"proxyEnabled": True, **address, "proxyUser": USER, "proxyPassword": password})
    no_python = {"OSGEO4W_ROOT": qgis_prefix(), "PATH": qgis_prefix() / "bin"}
    qgis.call(set_variables, dict.fromkeys(HOSTILE_VARIABLES, "/no") | no_python)
    qgis.call(download_only, PYTHON)
    return qgis


@pytest.fixture(scope="module")
def installed(home, plugin_zip, proxy):
    """A QGIS whose first Set up was cancelled, and whose second wrote a bundle."""
    prepare(reporter=Reporter())  # The proxy does not lead to the model hub.
    with new_qgis(home / "online", plugin_zip, proxy) as qgis:
        (home / "thesis.docx").write_text("mine")
        proxy.open.clear()
        assert "Cancelled" in qgis.attempt("opencity:setup", cancel_when="the packages", FOLDER=home).error
        proxy.open.set()
        assert "not set up yet" in qgis.attempt("opencity:sample").error
        yield qgis, qgis.run("opencity:setup", FOLDER=home, WRITE_BUNDLE=home / "bundle.zip")


def test_set_up_goes_through_the_proxy_into_a_folder_of_its_own(installed, proxy, home):
    _, setup = installed
    python = home / "OpenCity" / "env" / "bin" / "python"
    assert setup.outputs["PYTHON"] == str(python)
    assert python.resolve().is_relative_to(home / "OpenCity" / "python")
    assert (home / "thesis.docx").read_text() == "mine"
    assert [sum(file in request for request in proxy.requests) for file in ("/uv-", "/python.tar")] == [1, 1]
    assert "To download: about" in setup.log
    assert "s3cret" not in setup.log
    assert setup.progress == sorted(setup.progress)


def test_the_main_job_from_the_zip(installed, home):
    qgis, _ = installed
    town = qgis.run("opencity:sample", OUTPUT=home / "town").outputs
    lake_shore = "550200,550270,5800230,5800290 [EPSG:25832]"
    build = qgis.run("opencity:build", INPUT=town["MESH"], EXTENT=lake_shore, OUTPUT=home)
    assert build.outputs["OUTPUT"] == str(home / "town.opencity")
    assert [layer["name"] for layer in build.layers] == ["town: outline"]
    (water,) = qgis.run(
        "opencity:score", CLOUD=home / "town.opencity", POSITIVE="water", OUTPUT=home / "ü.tif"
    ).layers
    (joined,) = qgis.run("opencity:join", RASTER=water["id"], INPUT=town["PARCELS"]).layers
    seen = [row for row in joined["rows"] if row["score_mean"] is not None]
    assert {row["land_use"] for row in seen} >= {"water", "park"}
    assert max(seen, key=lambda row: row["score_mean"])["land_use"] == "water"
    assert len(seen) < len(joined["rows"])

    (odd,) = qgis.run("opencity:score", CLOUD=home / "town.opencity", POSITIVE=HOSTILE).layers
    assert (odd["name"], odd["renderer"]) == (HOSTILE, "singlebandpseudocolor")
    qgis.run("opencity:exportmap", INPUT=odd["id"], OVERLAY=town["PARCELS"], OUTPUT=home / "map.svg")
    words = words_of(home / "map.svg")
    assert words.count(HOSTILE) >= 2
    assert "less like" in words
    assert "<b>2" not in words


def invitations():
    from opencity.opencity_plugin.setup_banner import SetupBanner
    from qgis.gui import QgsMessageBar
    from qgis.PyQt.QtWidgets import QPushButton

    bar = QgsMessageBar()
    setup_banner = SetupBanner(bar)
    shown = [[item.text(), item.findChild(QPushButton).text()] for item in bar.items()]
    setup_banner.withdraw()
    assert not bar.items()
    return shown


def test_an_update_of_the_plugin_is_noticed(installed):
    qgis, _ = installed
    assert qgis.call(invitations) == []
    metadata = plugin_folder(qgis.profile) / "opencity" / "metadata.txt"
    before = metadata.read_text()
    metadata.write_text(before.replace("\nversion=", "\nversion=9"))
    try:
        assert "out of date. Run “Set up OpenCity”" in qgis.attempt("opencity:sample").error
        ((text, button),) = qgis.call(invitations)
        assert "out of date" in text and button == "Set up OpenCity…"
    finally:
        metadata.write_text(before)


def test_a_certificate_that_the_system_does_not_trust_is_refused(home, plugin_zip, proxy):
    with new_qgis(home / "distrustful", plugin_zip, proxy) as qgis:
        qgis.call(set_variables, {"SSL_CERT_FILE": ""})
        assert "CERTIFICATE_VERIFY_FAILED" in qgis.attempt("opencity:setup").error


def setup_without(target, replacement):
    from types import SimpleNamespace
    from unittest import mock

    with mock.patch(target, return_value=replacement and SimpleNamespace(**replacement)):
        return run("opencity:setup", {})["error"]  # noqa: F821


def test_what_is_lacking_is_named_before_any_download(home, plugin_zip, proxy):
    proxy.requests.clear()
    with new_qgis(home / "lacking", plugin_zip, proxy) as qgis:
        assert "0.1 GB are free" in qgis.call(setup_without, "shutil.disk_usage", {"free": 1e8})
        assert "has no pip" in qgis.call(setup_without, "importlib.util.find_spec", None)
    assert not proxy.requests


def test_a_python_that_is_already_there_is_preferred(home, plugin_zip, proxy):
    (home / "bin").mkdir()
    (home / "bin" / "python3").symlink_to(os.path.realpath(sys.executable))
    proxy.open.clear()
    with new_qgis(home / "equipped", plugin_zip, proxy) as qgis:
        qgis.call(set_variables, {"PATH": home / "bin", "OSGEO4W_ROOT": ""})
        log = qgis.attempt("opencity:setup", cancel_when="the packages").log
    proxy.open.set()
    assert f"Using {home / 'bin' / 'python3'}" in log


def model_in_use():
    from opencity.opencity_plugin.install.folder import find_backend
    from qgis.core import QgsProcessingFeedback

    return find_backend().call("prepare", [], {}, QgsProcessingFeedback())


def test_a_computer_without_internet_or_python_installs_from_the_bundle(installed, home, plugin_zip, proxy):
    with new_qgis(home / "offline", plugin_zip, proxy, password="wrong") as qgis:
        refused = qgis.attempt("opencity:setup")
        assert "Check the connection, and the proxy" in refused.error
        assert "Proxy: 127.0.0.1" in refused.log
        assert "wrong" not in refused.error + refused.log

        with (home / "bundle.zip").open("rb") as whole:
            (home / "cut.zip").write_bytes(whole.read(100_000))
        assert "not copied whole" in qgis.attempt("opencity:setup", BUNDLE=home / "cut.zip").error

        proxy.requests.clear()
        python = qgis.run("opencity:setup", BUNDLE=home / "bundle.zip").outputs["PYTHON"]
        assert os.path.realpath(python).startswith(str(home / "offline" / "data" / "opencity" / "python"))
        model = qgis.call(model_in_use)
        assert model["model"] == packaged("models")["default"]
        assert model["folder"].startswith(str(home / "offline"))
        assert not proxy.requests
