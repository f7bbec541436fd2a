"""The backend's process: isolation, pipes, Cancel and the proxy."""

import json
import sys

import psutil
import pytest

from qgis_side.props import set_proxy

STUBBORN = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
grandchild = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print(os.getpid(), grandchild.pid, flush=True)
time.sleep(600)
"""


def run_child(python, code, cancel=False, variables=None):
    import os
    from unittest import mock

    from opencity.opencity_plugin import child
    from opencity.opencity_plugin.install.folder import this_qgis
    from qgis.core import QgsFeedback

    feedback, lines = QgsFeedback(), []

    def listen(line):
        lines.append(line)
        if cancel:
            feedback.cancel()

    with mock.patch.dict(os.environ, variables or {}):
        try:
            return child.run([python, "-c", code], this_qgis().isolated(), feedback, listen, len), lines
        except child.Cancelled:
            return "cancelled", lines


def child_environment(qgis, variables=None):
    code = "import json, os; print(json.dumps(dict(os.environ)))"
    return json.loads(qgis.call(run_child, sys.executable, code, False, variables)[1][0])


def test_cancel_ends_a_silent_child_that_ignores_it_and_all_it_started(qgis):
    status, (line,) = qgis.call(run_child, sys.executable, STUBBORN, True)
    assert status == "cancelled"
    left = [psutil.Process(pid) for pid in map(int, line.split()) if psutil.pid_exists(pid)]
    _, alive = psutil.wait_procs(left, timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_flood_on_standard_error_blocks_nothing_and_the_status_is_read(qgis):
    code = "import sys; sys.stderr.write('noise\\n' * 100_000); print('Jörg/東京'); sys.exit(3)"
    assert qgis.call(run_child, sys.executable, code) == [3, ["Jörg/東京"]]


def test_nothing_of_qgis_reaches_the_child(qgis):
    poison = ("PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE", "PROJ_LIB", "GDAL_DATA", "LD_LIBRARY_PATH")
    osgeo = {"OSGEO4W_ROOT": "/osgeo", "PATH": "/osgeo/bin:/usr/bin", "SSL_CERT_FILE": "/osgeo/bin/ca.crt"}
    seen = child_environment(
        qgis, {**dict.fromkeys(poison, "/nowhere"), **osgeo, "REQUESTS_CA_BUNDLE": "/it/ca.pem"}
    )
    assert not seen.keys() & {*poison, "PROJ_DATA", "SSL_CERT_FILE"}
    assert (seen["PATH"], seen["REQUESTS_CA_BUNDLE"]) == ("/usr/bin", "/it/ca.pem")


def store_login(user, password):
    from qgis.core import QgsApplication, QgsAuthMethodConfig

    config = QgsAuthMethodConfig("Basic")
    config.setName("proxy")
    config.setConfigMap({"username": user, "password": password})
    QgsApplication.authManager().setPasswordHelperEnabled(False)
    assert QgsApplication.authManager().setMasterPassword("a test's own", True)  # All tests share the store.
    return QgsApplication.authManager().storeAuthenticationConfig(config)[1].id()


@pytest.mark.parametrize("stored", [False, True])
def test_the_proxy_and_its_login_are_passed_on(qgis, stored):
    user, password = "TOWN\\jörg", "p@ss:/#"
    login = (
        {"authcfg": qgis.call(store_login, user, password)}
        if stored
        else {"proxyUser": user, "proxyPassword": password}
    )
    proxy = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": "127.0.0.1", "proxyPort": "3128"}
    qgis.call(set_proxy, {**proxy, **login, "noProxyUrls": ["http://127.0.0.5/wms"]})
    try:
        seen = child_environment(qgis)
        report = qgis.run("opencity:setup", DIAGNOSE=True).outputs["DIAGNOSTICS"]
    finally:
        qgis.call(set_proxy, {})
    assert seen["HTTPS_PROXY"] == "http://TOWN%5Cj%C3%B6rg:p%40ss%3A%2F%23@127.0.0.1:3128"
    assert "127.0.0.5" in seen["NO_PROXY"].split(",")
    assert "Proxy: 127.0.0.1:3128" in report
    assert not any(secret in report for secret in (user, password, "TOWN%5C", "p%40"))


def sample_with(python):
    import os
    from unittest import mock

    with mock.patch.dict(os.environ, {"OPENCITY_PYTHON": python}):
        return run("opencity:sample", {})["error"]  # noqa: F821


def test_a_python_that_cannot_run_the_backend_is_explained(qgis, tmp_path):
    assert "there is no such Python" in qgis.call(sample_with, tmp_path / "python")
    (tmp_path / "python").write_text("#!/bin/sh\necho 'No module named numpy' >&2\nexit 1\n")
    assert "cannot be started" in qgis.call(sample_with, tmp_path / "python")
    (tmp_path / "python").chmod(0o700)
    error = qgis.call(sample_with, tmp_path / "python")
    assert "Set up OpenCity" in error
    assert "No module named numpy" in error
