"""Names that Windows treats in its own way, and consoles that cannot show them."""

import json
import sys
import tempfile
from pathlib import Path

import pytest

import opencity
from opencity import OpenCityError
from opencity.io import windows_paths
from support import project, stand_in
from support.explore import QUIET
from support.running import bands, command
from support.systems import IS_WINE
from support.writers import SUFFIXES, writer

USER = "Jörg 王 小明"


@pytest.fixture
def photo(tmp_path, own_cache, monkeypatch):
    stand_in.install(monkeypatch, tmp_path)
    return stand_in.write_photo(tmp_path / "photo.tif")


def of_length(length, folder, suffix):
    """Return a path in folders below `folder`, with a name of 20 characters before `suffix`."""
    spare = length - len(str(folder / f"{'n' * 20}{suffix}"))
    return folder / ("f" * (spare // 2 - 1)) / ("g" * (spare - spare // 2 - 1)) / f"{'n' * 20}{suffix}"


@pytest.fixture
def short_paths_only(monkeypatch):
    """Wine takes paths of any length. This refuses Python the long ones, as Windows does by default."""
    longest = {"open": 259, "os.rename": 259, "os.mkdir": 247}

    def refuse(event, arguments):
        for path in arguments[:2] if event in longest else ():
            if isinstance(path, str | Path) and len(str(path)) > longest[event]:
                raise FileNotFoundError(2, "The system cannot find the path specified")

    sys.addaudithook(refuse)
    yield
    longest.clear()


@pytest.mark.parametrize(
    "name", ["nul", "CON", "aux.1", "com1", "lpt9 ", "12:30", "what?", "prn\\a", "a.\\b"]
)
def test_a_name_that_windows_keeps_is_refused(name, photo, tmp_path):
    runs = {suffix: writer(suffix, tmp_path) for suffix in (".tif", ".shp")}
    runs[".opencity"] = lambda path: opencity.build(photo, path, **QUIET)
    before = project.snapshot(tmp_path)
    for suffix, run in runs.items():
        with pytest.raises(OpenCityError, match=r"Windows (keeps|allows no).*Choose another name"):
            run(f"{tmp_path}\\{name}{suffix}")
    assert project.snapshot(tmp_path) == before


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_longest_path_that_is_taken_works(suffix, tmp_path, short_paths_only):
    write = writer(suffix, tmp_path)
    for _ in "written", "replaced":
        write(of_length(232, tmp_path, suffix))
    with pytest.raises(OpenCityError, match="has 233 characters, and Windows leaves room for 232"):
        write(of_length(233, tmp_path, suffix))


def test_a_cloud_is_refused_at_once_if_its_inner_paths_would_be_too_long(photo, tmp_path, short_paths_only):
    cloud = opencity.build(photo, of_length(169, tmp_path, ".opencity"), **QUIET).cloud
    assert bands(cloud, tmp_path, "red").any()
    before = project.snapshot(tmp_path)
    with pytest.raises(OpenCityError, match="has 170 characters, and Windows leaves room for 169"):
        opencity.build(photo, of_length(170, tmp_path, ".opencity"), **QUIET)
    assert project.snapshot(tmp_path) == before


def test_long_paths_work_where_they_are_turned_on(photo, tmp_path):
    """They are only just long, since Wine cannot resolve a path of more than about 265 characters."""
    if not windows_paths._takes_long_paths():
        pytest.skip("long paths are turned off on this computer")
    cloud = opencity.build(photo, of_length(260, tmp_path, ".opencity"), **QUIET).cloud
    assert bands(cloud, cloud.parent, "red").any()
    for suffix in SUFFIXES:
        output = of_length(262, tmp_path / suffix[1:], suffix)
        writer(suffix, tmp_path)(output)
        assert output.stat().st_size


@pytest.mark.skipif(not IS_WINE, reason="only Wine's user is named by the tests")
def test_every_test_runs_in_the_folders_of_a_user_with_a_chinese_name(tmp_path):
    assert all(USER in path.parts for path in (tmp_path, Path.home(), Path(tempfile.gettempdir())))


@pytest.mark.slow
def test_a_pipe_in_the_legacy_code_page_carries_any_name(tmp_path):
    legacy = {"PYTHONUTF8": None, "PYTHONIOENCODING": None}
    output = tmp_path / f"{USER}.tif"
    done = command("coverage", project.STORED_CLOUD, "-o", output, **legacy)
    assert (done.returncode, done.stderr) == (0, "")
    done = command("--json", "coverage", project.STORED_CLOUD, "-o", output, **legacy)
    assert json.loads(done.stdout.splitlines()[-1])["raster"] == str(output)
    failed = command("coverage", tmp_path / USER, "-o", output, **legacy)
    assert (failed.returncode, "no such cloud" in failed.stderr) == (1, True)
