"""The model cache repairs what is cut off, and clears what killed conversions left."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import huggingface_hub
import numpy as np
import psutil
import pytest
from filelock import FileLock
from safetensors.numpy import save_file

from opencity import OpenCityError
from opencity.encoders import converted as cache
from opencity.encoders.hub import hub_file, is_complete
from opencity.encoders.models import FILES, default_model, find_model
from opencity.io.guard import is_linked
from opencity.reporting import Reporter
from support import systems

pytestmark = pytest.mark.slow

TEXT_FILES = "graph.xml", "graph.bin", "table.npy", "pieces.sqlite", "tokenizer-rest.json", FILES[0], FILES[2]


@pytest.fixture(scope="module")
def found():
    return find_model(default_model(), Reporter())


def link_files(source, folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        systems.link(folder / name, source / name)
    return folder


def cut_off(link, share):
    """Replace a link by the start of its file. Past a megabyte it is sparse, as only its length matters."""
    size = int(link.stat().st_size * share)
    with link.open("rb") as file:
        start = file.read(min(size, 1 << 20))
    link.unlink()
    with link.open("wb") as file:
        file.write(start)
        file.truncate(size)


@pytest.fixture
def tower(found, tmp_path, monkeypatch):
    """The text tower in a cache of its own, as links to the real one."""
    real = cache.converted(found[0], "text", Reporter())
    monkeypatch.setenv("OPENCITY_CACHE", str(tmp_path))
    return link_files(real, tmp_path / "models" / real.parent.name / real.name, TEXT_FILES)


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_cut_off_file_is_noticed(tower, name, share):
    assert is_complete(tower / name)
    cut_off(tower / name, share)
    assert not is_complete(tower / name)


def test_a_killed_conversion_is_cleared_and_a_cut_off_tower_is_made_again(found, tmp_path, monkeypatch):
    """It is the text tower, which is the quickest to convert."""
    real, image = (cache.converted(found[0], name, Reporter()) for name in ("text", "tokens"))
    monkeypatch.setenv("OPENCITY_CACHE", str(tmp_path))
    tower = link_files(real, tmp_path / "models" / real.parent.name / real.name, TEXT_FILES)
    other = link_files(image, tower.with_name(image.name), TEXT_FILES[:2])
    cut_off(tower / "graph.bin", 0.5)
    with subprocess.Popen([sys.executable, "-m", "opencity", "prepare"], stderr=subprocess.PIPE) as run:
        expected = 3 if systems.IS_WINDOWS else 1  # There a launcher stands before each Python.
        while len(children := psutil.Process(run.pid).children(recursive=True)) < expected:
            assert run.poll() is None
            time.sleep(0.01)
        run.kill()
    assert list(tower.parent.glob("tmp*"))
    assert cache.converted(found[0], "text", Reporter()) == tower
    assert (tower / "graph.bin").stat().st_size == (real / "graph.bin").stat().st_size
    assert {path for path in tower.parent.iterdir() if path.is_dir()} == {tower, other}
    assert all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children)


def test_a_live_conversion_is_left_alone(found, tower):
    unfinished = tower.with_name("tmpa1b2c3")
    (unfinished / "tower").mkdir(parents=True)
    with FileLock(tower.with_name("tokens-v2.lock")):
        cache.converted(found[0], "text", Reporter())
        assert unfinished.exists()
    cache.converted(found[0], "text", Reporter())
    assert not unfinished.exists()
    assert is_linked(tower / "graph.bin")


def test_a_cut_off_download_is_fetched_again(tmp_path, monkeypatch):
    whole = tmp_path / "whole.safetensors"
    save_file({"weights": np.ones(1000)}, whole)
    cached = Path(shutil.copy(whole, tmp_path / "model.safetensors"))
    forced = []

    def download(*names, force_download, **options):
        forced.append(force_download)
        return shutil.copy(whole, cached)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *names, revision: str(cached))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    cut_off(cached, 0.9)
    for _ in "mended", "whole":
        assert hub_file("some/model", cached.name, "main", Reporter()).read_bytes() == whole.read_bytes()
    assert forced == [True]


@pytest.mark.parametrize("name", FILES)
def test_a_cut_off_file_in_the_users_model_folder_is_named(found, tmp_path, name):
    cut_off(link_files(found[1], tmp_path, FILES) / name, 0.5)
    with pytest.raises(OpenCityError, match=f"{name}: this file is cut off"):
        find_model(str(tmp_path), Reporter())
