"""Clouds of `support.strip`, and the command line in this process, where the stand-in encoder holds."""

import functools

import pytest

import opencity
from opencity import cli
from support import stand_in, strip
from support.explore import QUIET


@pytest.fixture(scope="session")
def _strips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strip")
    photo = strip.write_photo(folder / "photo.tif")

    @functools.cache
    def build(crs=strip.CRS, length=strip.LENGTH):
        path = tmp_path_factory.mktemp("strip") / "strip.opencity"
        extent = strip.WEST, strip.SOUTH, strip.WEST + length, strip.SOUTH + strip.WIDTH
        options = {"output_crs": crs, "extent": extent, "extent_crs": strip.CRS, "chunk_size": 100}
        return opencity.open_cloud(opencity.build(photo, path, device="cpu", **options, **QUIET).cloud)

    return build, tmp_path_factory.mktemp("model")


@pytest.fixture
def build_strip(_strips, monkeypatch):
    """Return the function that gives the cloud of the strip's first metres in some CRS. Read only."""
    build, model = _strips
    stand_in.install(monkeypatch, model)
    monkeypatch.setattr("opencity.encoders.text._embed", strip.embed_texts)
    return build


@pytest.fixture
def strip_cloud(build_strip):
    return build_strip()


@pytest.fixture
def command_line(capsys):
    """Return the function that runs a command line, and gives its exit code and all that it printed."""

    def run(*words):
        capsys.readouterr()
        code = cli.main(list(map(str, words)))
        return code, "".join(capsys.readouterr())

    return run
