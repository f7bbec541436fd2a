"""Files that another process holds open or mapped, which Windows neither replaces nor deletes."""

import gc
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

import opencity
from opencity import OpenCityError
from opencity.io.outputs import atomic_write, scratch_folder
from opencity.reporting import Reporter
from support import project, stand_in
from support.explore import QUIET
from support.writers import writer

HOLDERS = {
    "open": "held = open(path, 'rb')",
    "mapped": "import numpy; held = numpy.memmap(path, mode='r')",
    "loaded": "import rasterio; held = rasterio.open(path)",
}


@contextmanager
def held(path, how="open"):
    """Yield a function that ends the hold early."""
    script = f"import sys; path = sys.argv[1]; {HOLDERS[how]}; print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as holder:
        assert holder.stdout.readline()
        yield holder.stdin.close


@pytest.mark.parametrize("how", HOLDERS)
def test_a_held_result_is_named_before_the_work_and_is_replaced_once_it_is_free(how, tmp_path):
    output = opencity.coverage(project.STORED_CLOUD, tmp_path / "a.tif", **QUIET).raster
    before = project.snapshot(tmp_path)
    reporter = Reporter()
    reporter.progress = lambda *_: pytest.fail("the work began")
    with held(output, how), pytest.raises(OpenCityError, match=r"a\.tif: cannot be written.*close the file"):
        opencity.coverage(project.STORED_CLOUD, output, reporter=reporter)
    assert project.snapshot(tmp_path) == before
    opencity.coverage(project.STORED_CLOUD, output, **QUIET)


def test_a_shapefile_stays_whole_if_one_part_is_opened_during_the_work(tmp_path):
    shapes, table = project.texts(tmp_path, a_shp="old", a_dbf="old")
    before = project.snapshot(tmp_path)
    with held(table), pytest.raises(OpenCityError, match=r"a\.dbf: cannot be"), atomic_write(shapes) as new:
        project.texts(new.parent, a_shp="new", a_dbf="new")
    assert project.snapshot(tmp_path) == before


def test_a_rename_waits_for_a_scanner(tmp_path):
    (output,) = project.texts(tmp_path, a_txt="old")
    with held(output) as release:
        with pytest.raises(PermissionError):
            output.unlink()
        threading.Timer(0.3, release).start()
        with atomic_write(output) as new:
            new.write_text("new")
    assert project.snapshot(tmp_path) == {output: b"new"}


@pytest.mark.parametrize("how", ["open", "mapped"])
def test_a_held_input_is_read(how, tmp_path):
    write = writer(".csv", tmp_path)
    with held(tmp_path / "score.tif", how), held(tmp_path / "parcels.gpkg", how):
        assert write(tmp_path / "a.csv").output.exists()


def test_a_scratch_file_that_is_still_open_does_not_hide_cancel(tmp_path):
    with pytest.raises(KeyboardInterrupt), scratch_folder(tmp_path) as folder:
        file = (folder / "held.gpkg").open("wb")
        raise KeyboardInterrupt
    file.close()
    assert folder.exists()


def test_a_cloud_is_replaced_while_another_process_reads_it(tmp_path, own_cache, monkeypatch):
    stand_in.install(monkeypatch, tmp_path)
    photo = stand_in.write_photo(tmp_path / "photo.tif")
    cloud = opencity.build(photo, tmp_path / "a.opencity", **QUIET).cloud
    with held(next(cloud.glob("*/chunks/*.npz"))):
        opencity.build(photo, cloud, output_crs="EPSG:32618", overwrite=True, **QUIET)
    assert opencity.open_cloud(cloud).crs.to_epsg() == 32618


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_source_can_be_copied_again_after_it_was_read(is_damaged, folder, request):
    """Its files are mapped, and must be let go without waiting for the garbage collector."""
    mesh = project.mesh(folder)
    contents = {file: file.read_bytes() for file in mesh.files}
    if is_damaged:
        mesh.parts[-1].write_bytes(contents[mesh.parts[-1]][:20])
    gc.disable()
    request.addfinalizer(gc.enable)
    with suppress(OpenCityError):
        opencity.inspect(mesh.path, folder.parent / "preview.tif", **QUIET)
    assert (folder.parent / "preview.tif").exists() != is_damaged
    for file, content in contents.items():
        file.write_bytes(content)
