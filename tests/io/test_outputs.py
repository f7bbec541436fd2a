"""A result is whole or not there, under any name, and on a platform that answers as Windows does."""

import errno
import os
import stat
from contextlib import contextmanager
from pathlib import Path

import laspy
import pytest
import rasterio

import opencity
from opencity import OpenCityError
from opencity.io.outputs import atomic_write, check_output, scratch_folder, together, write_text
from opencity.reporting import Reporter
from support import project
from support.project import STORED_CLOUD, snapshot
from support.systems import IS_WINDOWS, needs_file_size_limit

ODD_NAMES = [
    "!a",
    "a!b",
    "#a",
    "%41%",
    "{a}",
    "-a",
    "x.zip",
    " é 東京",
    *(["n" * 100] if IS_WINDOWS else ["n" * 250, "a|b", "a?b=c", "zip:a", "s3:a"]),
]


def write_each(folder, stem, source):
    quiet = {"reporter": Reporter()}
    yield lambda: opencity.coverage(STORED_CLOUD, folder / f"{stem}.tif", **quiet).raster
    yield lambda: opencity.export_points(STORED_CLOUD, folder / f"{stem[:-1]}_.laz", **quiet).output
    yield lambda: opencity.inspect(source, folder / f"{stem[:-1]}+.tif", **quiet).preview


@contextmanager
def room_for(size):
    """No file may grow past `size` bytes, as on a disk that fills."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def hold_open(monkeypatch, *held):
    """Windows neither moves nor replaces a file that GDAL has open."""
    replace = os.replace

    def refusing(source, target):
        if {Path(source), Path(target)} & set(held):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    return project.raster(tmp_path_factory.mktemp("photo") / "photo.tif", 3)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_legal_name_works_in_any_folder(name, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views, points, preview = (write() for write in write_each(Path(name), name, photo))
    assert {file.parent for file in (views, points, preview)} == {tmp_path / name}
    for file, bands in ((views, 1), (preview, 4)):
        with rasterio.open(file) as written:
            assert len(written.read()) == bands
    assert len(laspy.read(points)) == 183
    assert len(snapshot(tmp_path)) == 6


@needs_file_size_limit
@pytest.mark.parametrize("which", range(3))
def test_a_disk_that_fills_leaves_the_earlier_result(which, photo, tmp_path):
    write = list(write_each(tmp_path, "result", photo))[which]
    size = write().stat().st_size
    before = snapshot(tmp_path)
    for room in (100, size // 2, size - 100, size - 5):
        with pytest.raises(OpenCityError, match="cannot be written"), room_for(room):
            write()
        assert snapshot(tmp_path) == before


def test_a_raster_that_gdal_cut_short_in_silence_does_not_count(photo, tmp_path, monkeypatch):
    copy = rasterio.shutil.copy

    def cut_short(source, path, *arguments, **options):
        copy(source, path, *arguments, **options)
        os.truncate(path, path.stat().st_size - 20)

    monkeypatch.setattr(rasterio.shutil, "copy", cut_short)
    with pytest.raises(OpenCityError, match="cannot be written"):
        opencity.inspect(photo, tmp_path / "preview.tif", reporter=Reporter())
    assert not snapshot(tmp_path)


@pytest.mark.parametrize(
    ("result", "stale", "kept"),
    [
        ("a.shp", "a.qix a.SBN a.sbx a.cpg a.prj", "a.qml a.shp.xml ab.qix a.tif a.tfw"),
        ("a.tif", "a.tif.aux.xml a.tif.ovr a.tif.msk a.tfw a.qml", "a.jpg.aux.xml a.obj a.prj"),
        ("a.tif", "a.tif.ovr", "a.jpg a.wld a.qml"),
        ("a.gpkg", "a.gpkg-wal a.gpkg-shm", "a.qml a.gml a.gfs"),
        ("a.csv", "a.csvt", "a.shp a.prj a.dbf"),
        ("a.gml", "a.gfs a.xsd", "a.qml"),
    ],
)
def test_stale_companions_go_and_those_of_others_stay(result, stale, kept, tmp_path):
    for name in f"{result} {stale} {kept}".split():
        (tmp_path / name).write_text("old")
    write_text(tmp_path / result, "new")
    found = {path.name: content for path, content in snapshot(tmp_path).items()}
    assert found == {result: b"new", **dict.fromkeys(kept.split(), b"old")}


@pytest.mark.parametrize("held", ["a.shp", "a.dbf", "a.qix", "a.prj", "a.html"])
def test_several_files_are_replaced_together_or_not_at_all(held, tmp_path, monkeypatch):
    shapes, _, _, page = project.texts(tmp_path, a_shp="old", a_dbf="old", a_qix="old", a_html="old")
    before = snapshot(tmp_path)
    hold_open(monkeypatch, tmp_path / held)
    with pytest.raises(OpenCityError, match="close the file"), together([shapes, page]):
        with atomic_write(shapes) as scratch:
            project.texts(scratch.parent, a_shp="new", a_dbf="new", a_prj="new")
        write_text(page, "new")
    assert snapshot(tmp_path) == before


def test_a_report_is_not_left_half_replaced(tmp_path, monkeypatch):
    inputs = project.raster(tmp_path / "score.tif"), project.layer(tmp_path / "truth.gpkg").path
    report, _ = project.texts(tmp_path, r_json="old", r_html="old")
    before = snapshot(tmp_path)
    monkeypatch.setattr("opencity.io.html.Page.html", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        opencity.evaluate(*inputs, report, reporter=Reporter())
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("held", ["views.tif", "views.tif.ovr"])
def test_a_result_that_is_open_is_found_before_the_work(held, tmp_path, monkeypatch):
    (tmp_path / held).write_text("old")
    hold_open(monkeypatch, tmp_path / held)
    reporter = Reporter()
    reporter.progress = lambda *_: pytest.fail("the work began")
    with pytest.raises(OpenCityError, match=f"{held}: cannot be written.*close the file"):
        opencity.coverage(STORED_CLOUD, tmp_path / "views.tif", reporter=reporter)


def test_a_read_only_folder_is_tried_once_where_windows_calls_it_writable(tmp_path, monkeypatch):
    tries = []
    make = os.mkdir

    def refusing(path, *mode):
        if Path(path).parent != tmp_path:
            return make(path, *mode)
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refusing)
    monkeypatch.setattr("tempfile._os", type("Windows", (), vars(os) | {"name": "nt"}))
    with pytest.raises(OpenCityError, match="Access is denied"):
        check_output(tmp_path / "a.tif")


def test_no_result_passes_through_a_folder_for_its_owner_alone(tmp_path, monkeypatch):
    """Windows turns the mode 0o700 into an access list that files keep when they are moved."""
    modes = []
    make = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: (modes.append(mode), make(path, mode)))
    opencity.coverage(STORED_CLOUD, tmp_path / "views.tif", reporter=Reporter())
    assert modes and all(mode & stat.S_IRWXO for mode in modes)


def test_nothing_makes_its_scratch_folder_with_tempfile():
    root = Path(__file__).parents[2]
    folders = ("backend/opencity", "opencity_plugin", "processing_provider")
    texts = {file: file.read_text("utf-8") for folder in folders for file in (root / folder).rglob("*.py")}
    names = ("mkdtemp", "mkstemp", "TemporaryDirectory", "NamedTemporaryFile")
    assert [file for file, text in texts.items() if any(name in text for name in names)] == []


def test_a_scratch_file_that_is_still_open_does_not_hide_the_error(tmp_path, monkeypatch):
    def refusing(*_, **__):
        raise PermissionError(errno.EACCES, "The file is being used by another process")

    with (
        monkeypatch.context() as windows,
        pytest.raises(KeyboardInterrupt),
        scratch_folder(tmp_path) as folder,
    ):
        (folder / "held.gpkg").touch()
        windows.setattr(os, "unlink", refusing)
        raise KeyboardInterrupt
