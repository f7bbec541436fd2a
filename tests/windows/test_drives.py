"""A drive's root, a drive that fills and one that takes no files. `scripts/wine.py` provides them."""

import os
import shutil
from pathlib import Path

import pytest
import rasterio

import opencity
from opencity import OpenCityError
from opencity.reporting import Reporter
from support import project, stand_in
from support.explore import QUIET
from support.running import assert_same_map
from support.writers import SUFFIXES, writer

BLOCK = 4096


def named_drive(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no drive")
    return Path(os.environ[variable])


@pytest.fixture
def small():
    """The root of an empty drive of a few megabytes."""
    drive = named_drive("OPENCITY_SMALL_DRIVE")
    assert not list(drive.iterdir())
    yield drive
    for path in drive.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def photo(tmp_path, own_cache, monkeypatch):
    stand_in.install(monkeypatch, tmp_path)
    return stand_in.write_photo(tmp_path / "photo.tif")


def leave_free(drive, size):
    ballast = drive / "ballast"
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(shutil.disk_usage(drive).free - size))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_drive_that_fills_leaves_the_earlier_result(suffix, small, tmp_path):
    write = writer(suffix, tmp_path)
    output = small / "results" / f"a{suffix}"
    write(output)
    before = project.snapshot(output.parent)
    refusals = 0
    for free in (0, *(round(1.5**power) * BLOCK for power in range(18))):
        leave_free(small, free)
        try:
            write(output)
        except OpenCityError as error:
            assert "cannot be written" in error.cause
            assert project.snapshot(output.parent) == before
            refusals += 1
        else:
            break
    assert 0 < refusals < 19
    assert {path: path.stat().st_size for path in output.parent.iterdir()} == pytest.approx(
        {path: len(content) for path, content in before.items()}, abs=8
    )


def test_a_build_carries_on_once_the_drive_has_room(photo, small, tmp_path):
    cloud = small / "a.opencity"
    leave_free(small, 10 * BLOCK)
    with pytest.raises(OpenCityError, match="and 0 MB are free"):
        opencity.build(photo, cloud, **QUIET)

    def fill_the_drive(*_):
        if any(cloud.glob("data-*/views/*/*.npz")) and not (small / "ballast").exists():
            leave_free(small, 0)

    (small / "ballast").unlink()
    filling = Reporter()
    filling.progress = fill_the_drive
    with pytest.raises(OpenCityError, match="cannot be written"):
        opencity.build(photo, cloud, reporter=filling)
    (small / "ballast").unlink()
    opencity.build(photo, cloud, **QUIET)
    assert_same_map(cloud, opencity.build(photo, tmp_path / "b.opencity", **QUIET).cloud, tmp_path)


def test_a_source_a_cloud_and_results_may_lie_in_a_drives_root(photo, small, monkeypatch):
    mesh = project.mesh(small).path
    monkeypatch.chdir(small)
    cloud = opencity.build(mesh, f"{small.drive}/a.opencity", **QUIET).cloud
    for name in ("a.tif", "\\b.tif", f"{small.drive}c.tif", f"{small.drive.lower()}\\d.tif"):
        with rasterio.open(opencity.score(cloud, name, "red", **QUIET).raster) as written:
            assert written.crs.to_epsg() == 32632
    assert sorted(path.name for path in small.glob("*.tif")) == ["a.tif", "b.tif", "c.tif", "d.tif"]


def test_a_drives_root_may_be_a_source_or_a_cloud(photo, small, tmp_path):
    assert opencity.build(photo, small, **QUIET).cloud == small
    opencity.score(small, tmp_path / "a.tif", "red", **QUIET)
    with pytest.raises(OpenCityError, match="inside an input"):
        opencity.score(small, small / "a.tif", "red", **QUIET)
    project.mesh(small)
    assert opencity.inspect(small, **QUIET).triangles == 2


@pytest.mark.parametrize("suffix", [".tif", ".gpkg"])
def test_a_drives_root_is_no_name_for_a_file(suffix, small, tmp_path):
    with pytest.raises(OpenCityError, match="End the name in"):
        writer(suffix, tmp_path)(small)


def test_a_read_only_drive_is_refused_at_once(photo, tmp_path):
    """Python's own temporary folders would try it two billion times."""
    drive = named_drive("OPENCITY_READ_ONLY_DRIVE")
    for run in (
        lambda: writer(".tif", tmp_path)(drive / "a.tif"),
        lambda: writer(".gpkg", tmp_path)(drive / "new" / "a.gpkg"),
        lambda: opencity.build(photo, drive / "a.opencity", **QUIET),
        lambda: opencity.sample(drive, **QUIET),
    ):
        with pytest.raises(OpenCityError, match=r"cannot be written.*a folder that you may write to"):
            run()


def test_a_drive_that_is_not_there_is_named(tmp_path):
    absent = next(drive for letter in "QPONM" if not (drive := Path(f"{letter}:\\")).exists())
    with pytest.raises(OpenCityError, match=r"a\.tif: cannot be written"):
        writer(".tif", tmp_path)(absent / "a.tif")
    with pytest.raises(OpenCityError, match="no such cloud"):
        opencity.open_cloud(absent / "a.opencity")
