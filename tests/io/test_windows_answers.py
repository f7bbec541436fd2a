"""A virus scanner and the limits on names, with Windows' answers mocked. tests/windows has the real ones."""

import errno
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from opencity import OpenCityError
from opencity.io import renaming, windows_paths
from opencity.io.guard import guard
from opencity.io.outputs import check_output
from support.writers import writer

WINDOWS = SimpleNamespace(platform="win32")


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(renaming, "sys", WINDOWS)
    monkeypatch.setattr(renaming, "time", SimpleNamespace(sleep=taken.append))
    return taken


def refusing(error):
    def refuse(*_):
        raise error

    return refuse


@pytest.mark.parametrize("suffix", [".tif", ".laz", ".shp", ".gpkg"])
def test_a_scanner_that_holds_each_file_for_a_moment_stops_nothing(suffix, pauses, tmp_path, monkeypatch):
    write = writer(suffix, tmp_path)
    replace = os.replace
    scanned = set()

    def after_a_scan(source, target):
        if source not in scanned:
            scanned.add(source)
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        replace(source, target)

    monkeypatch.setattr(os, "replace", after_a_scan)
    monkeypatch.setattr(os, "rename", after_a_scan)
    for _ in "written", "replaced":
        write(tmp_path / f"a{suffix}")
    assert len(pauses) == len(scanned) >= 2
    assert (tmp_path / f"a{suffix}").stat().st_size


@pytest.mark.parametrize(
    ("platform", "error", "seconds"),
    [("win32", PermissionError, 3), ("win32", FileNotFoundError, 0), ("linux", PermissionError, 0)],
)
def test_only_a_file_in_use_is_waited_for_and_only_briefly(platform, error, seconds, pauses, monkeypatch):
    monkeypatch.setattr(renaming, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(os, "replace", refusing(error))
    with pytest.raises(error):
        renaming.rename(Path("a"), Path("b"))
    assert sum(pauses) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (r"C:\maps\Aux.tif", "keeps the name AUX"),
        (r"C:\com3\a.tif", "keeps the name COM3"),
        (r"C:\maps\12:30.tif", "allows no ':'"),
        (r"C:\maps \a.tif", "at the end of a name"),
        ("C:\\" + "🙂" * 129, "has 261 characters"),
        (r"C:\auxiliary\com10\..\.a\null.con.tif", None),
        (r"\\?\C:\maps\a.tif", None),
        (r"\\server\share$\王 小明\a.tif", None),
        ("C:\\" + "n" * 256, None),
    ],
)
def test_which_paths_are_refused(path, cause, monkeypatch):
    monkeypatch.setattr(windows_paths, "sys", WINDOWS)
    monkeypatch.setattr(Path, "touch", refusing(FileNotFoundError))
    if cause:
        with pytest.raises(OpenCityError, match=cause):
            windows_paths.check_path(PureWindowsPath(path))
    else:
        assert windows_paths.check_path(PureWindowsPath(path)) is None


def test_a_devices_name_is_refused_before_the_system_is_asked_about_it(tmp_path, monkeypatch):
    """To look at `com1.tif` is to open a serial port, which can wait for ever."""
    with monkeypatch.context() as windows:
        windows.setattr(windows_paths, "sys", WINDOWS)
        for name in "stat", "lstat":
            windows.setattr(os, name, refusing(AssertionError("the system was asked")))
        for check in check_output, lambda path: guard([path], []):
            with pytest.raises(OpenCityError, match="keeps the name COM1"):
                check(tmp_path / "com1.tif")
