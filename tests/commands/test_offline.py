"""With its model downloaded, the product opens no connection, not even while it converts that model."""

import os
import shutil
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from opencity.resources import cache_folder
from support.running import command

# Every Python process under the test loads this, and an audit hook runs before the call that it reports.
_GUARD = """
import os, sys
EVENTS = "socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "urllib.Request"
def guard(event, arguments):
    if event in EVENTS:
        with open(os.environ["ATTEMPTS"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("no network in this test")
sys.addaudithook(guard)
"""


def lend_phrases(cache):
    """Copy the phrases that are embedded already, since the vocabulary of `find` would take a minute."""
    for tower in cache.glob("models/*/text-v*/"):
        for phrase in cache_folder("models").glob(f"{tower.parent.name}/{tower.name}/prompt-*.npz"):
            shutil.copy(phrase, tower)


def test_the_main_job_attempts_no_connection(town, town_cloud, tmp_path):
    home, attempts, cloud = tmp_path / "home", tmp_path / "attempts.txt", tmp_path / "a.opencity"
    home.mkdir()
    (tmp_path / "sitecustomize.py").write_text(_GUARD)
    environment = {
        name: None for name in os.environ if name == "CI" or name.endswith(("TELEMETRY", "OFFLINE"))
    }
    environment |= {"PYTHONPATH": tmp_path, "ATTEMPTS": attempts, "HOME": home, "HF_HUB_CACHE": HF_HUB_CACHE}
    environment |= {"OPENCITY_CACHE": tmp_path / "cache"}
    for arguments in [
        ["build", town.mesh, "--extent", "550100,5800100,550110,5800110", "-o", cloud],
        ["score", cloud, "-p", "tree", "-o", tmp_path / "a.tif"],
        ["find", cloud, "-p", "tree", "-o", tmp_path / "a.xlsx", "--sheet", tmp_path / "a.html"],
        ["ask", cloud, town.census, "-p", "tree", "-o", tmp_path / "b.gpkg"],
        ["join", tmp_path / "a.tif", town.census, "-o", tmp_path / "a.gpkg"],
    ]:
        done = command(*arguments, before="import sys; sys.modules['torch'] = None", **environment)
        assert done.returncode == 0, done.stderr
        lend_phrases(tmp_path / "cache")
    assert not attempts.exists(), attempts.read_text()
    assert not Path(home, "intel").exists()

    command("--help", before="import socket; socket.getaddrinfo('127.0.0.1', 0)", **environment)
    assert "socket.getaddrinfo" in attempts.read_text()
