"""A cloud knows its source again, notices any edit of it, and keeps the frame that it was built in."""

import json
import os
import shutil

import numpy as np
import pytest
import rasterio
from pyproj import CRS

import opencity
from opencity.building import build as building
from opencity.cloud import manifest
from opencity.cloud.source import cloud_fingerprint, reopen_photo, reopen_source
from opencity.reporting import Reporter
from opencity.sources import fingerprint
from opencity.sources.model import SourceOptions
from opencity.sources.place import frame
from sources import writers as w
from sources.scene import CRS_CODE, ORIGIN, opened
from sources.test_ortho import assert_is_photo, raster, warped
from sources.test_rasters import two_tables
from sources.test_tiles import names, pyramid
from support.project import STORED_CLOUD

pytestmark = pytest.mark.slow


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A photo of which the quick fingerprint samples a twentieth."""
    monkeypatch.setattr(fingerprint, "BUDGET_BYTES", 9000)
    monkeypatch.setenv("OPENCITY_CACHE", str(tmp_path / "cache"))
    return raster(tmp_path / "a.tif")


def origin_of(name):
    source = opened(name)
    whole = cloud_fingerprint(source, source.frame, Reporter())
    return manifest.Origin(str(name), SourceOptions(), 0.2, whole, source.frame)


@pytest.mark.parametrize("row", range(15, 200, 30))
def test_one_edited_pixel_of_a_large_source_is_noticed(large, row):
    origin = origin_of(large)
    before = large.stat()
    with rasterio.open(large, "r+") as dataset:
        dataset.write(np.zeros((3, 1, 1), "u1"), window=((row, row + 1), (9, 10)))
    os.utime(large, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert large.stat().st_size == before.st_size
    with pytest.raises(opencity.OpenCityError, match="not the files that the cloud was built from"):
        reopen_source(origin)


def test_one_edited_byte_of_a_large_tileset_is_noticed(large, tmp_path):
    tile = w.put(tmp_path / "tiles/a.b3dm", w.placed_b3dm() + bytes(100_000))
    origin = origin_of(w.tileset(tmp_path / "tiles/tileset.json", w.tile("a.b3dm")))
    sampled = reopen_source(origin).fingerprint
    tile.write_bytes(tile.read_bytes()[:-50_000] + b"x" + bytes(49_999))
    assert opened(origin.path).fingerprint == sampled
    with pytest.raises(opencity.OpenCityError, match="not the files that the cloud was built from"):
        reopen_source(origin)


def test_a_large_source_is_read_in_full_once_and_may_be_copied(large, tmp_path, monkeypatch):
    origin = origin_of(large)
    assert_is_photo(reopen_source(origin, shutil.copy(large, tmp_path / "b.tif")))
    monkeypatch.setattr("opencity.sources.store.blocks", lambda file: pytest.fail("it was read again"))
    assert_is_photo(reopen_source(origin))


def test_a_moved_source_keeps_its_table_and_crs(tmp_path):
    path = two_tables(tmp_path / "a.gpkg")
    origin = origin_of(f"{path}|layername=rgb|crs=EPSG:32633")
    assert_is_photo(reopen_source(origin, path.rename(tmp_path / "b.gpkg")))


@pytest.mark.parametrize("skip_missing", [False, True])
def test_a_finer_level_is_opened_unless_it_is_incomplete(folder, log, skip_missing):
    path = pyramid(folder)
    built = opened(path, 0.6)
    whole = cloud_fingerprint(built, built.frame, log)
    origin = manifest.Origin(str(path), SourceOptions(skip_missing=skip_missing), 0.6, whole, built.frame)
    assert names(reopen_photo(origin, None, None, log)(0.15)) == ["north", "south"]
    assert not log.warnings
    (folder / "north.b3dm").unlink()
    assert names(reopen_photo(origin, None, None, log)(0.15)) == ["middle"]
    assert "incomplete" in log.warnings[0]


def test_a_cloud_of_format_1_in_web_mercator_carries_on_in_it(tmp_path, monkeypatch):
    def build(west, **options):
        extent = np.array([west, 10, west + 8, 18]) + np.tile(ORIGIN[:2], 2)
        return opencity.build(
            photo, cloud, extent=extent, extent_crs=CRS_CODE, reporter=Reporter(), **options
        )

    photo = warped(tmp_path / "a.tif", "EPSG:3857")
    cloud = tmp_path / "a.opencity"
    with monkeypatch.context() as format_1:
        format_1.setattr(frame, "_keeps_areas", lambda *_: True)
        format_1.setattr(building, "cloud_fingerprint", lambda source, *_: source.fingerprint)
        first = build(10)
    stored = manifest.read_manifest(cloud)
    assert CRS(stored.frame.crs).to_epsg() == 3857
    assert build(10).encoded == 0
    assert build(18).square_km == pytest.approx(2 * first.square_km, rel=0.15)
    assert first.square_km == pytest.approx(64e-6, rel=0.15)
    grown = manifest.read_manifest(cloud)
    assert (grown.frame, grown.data) == (stored.frame, stored.data)
    assert reopen_source(grown.source).frame == stored.frame


def test_a_manifest_of_format_1_is_written_as_it_was_read(tmp_path):
    manifest.write_manifest(tmp_path, manifest.read_manifest(STORED_CLOUD))
    written, stored = (json.loads((it / "cloud.json").read_bytes()) for it in (tmp_path, STORED_CLOUD))
    assert written == stored


@pytest.mark.parametrize(
    "change",
    [
        {"chunks": 3},
        {"levels": ["a"]},
        {"frame": None},
        {"source": []},
        {"model": {}},
        {"opencity_cloud": "1"},
    ],
)
def test_a_damaged_manifest_is_called_so(tmp_path, change):
    content = json.loads((STORED_CLOUD / "cloud.json").read_bytes())
    (tmp_path / "cloud.json").write_text(json.dumps(content | change))
    with pytest.raises(opencity.OpenCityError, match="not a readable cloud manifest"):
        manifest.read_manifest(tmp_path)


def test_a_bug_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(manifest.Origin, "__init__", lambda *_, **__: None.path)
    with pytest.raises(AttributeError):
        manifest.read_manifest(STORED_CLOUD)
