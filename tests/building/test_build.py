"""What `build` refuses, and how it treats a cloud that exists."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pytest
import shapely

import opencity
from opencity.building.folder import locked
from opencity.cloud.source import reopen_source
from opencity.reporting import Reporter
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from support import coded
from support.running import assert_same_map, bands, command, files, piped

X, Y, _ = coded.ORIGIN


def build(source, cloud, **options):
    return opencity.build(source, cloud, **{"crs": coded.CRS, "reporter": Reporter()} | options)


def untextured(folder):
    (folder / "a.obj").write_text("v 550000 5800000 0\nv 550009 5800000 0\nv 550000 5800009 0\nf 1 2 3\n")
    return folder / "a.obj"


def cut_off(folder):
    coded.local_mesh().export(folder / "a.glb")
    (folder / "a.glb").write_bytes((folder / "a.glb").read_bytes()[:900])
    return folder / "a.glb"


def empty(folder):
    (folder / "a.obj").touch()
    return folder / "a.obj"


@pytest.mark.parametrize("make", [lambda folder: folder / "a.obj", empty, cut_off, untextured])
def test_a_bad_source_is_named_and_the_cloud_stays(make, own_cloud, tmp_path):
    source, before = make(tmp_path), files(own_cloud)
    done = command("build", source, "--crs", coded.CRS, "-o", own_cloud, "--overwrite")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert piped(source) in done.stderr
    assert files(own_cloud) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crs": "EPSG:999999"}, "999999"),
        ({"crs": None}, "`crs`"),
        ({"extent": (0, 0, 10, 10)}, "misses .* spans 550020, 5800010"),
        ({"extent": (X + 9, Y, X, Y + 9)}, "not an area"),
        ({"extent": (X, Y, X + 9, Y + 9), "extent_crs": "EPSG:4326"}, "cannot be converted"),
        ({"chunk_size": 1}, "out of range"),
        ({"method": "slow"}, "fast, paper"),
        ({"views": 10}, "`method` paper"),
        ({"model": "no such folder"}, "not an open_clip model"),
        ({"device": "tpu"}, "unknown. Choose among auto"),
    ],
)
def test_a_bad_option_makes_no_cloud(block, tmp_path, options, message):
    with pytest.raises(opencity.OpenCityError, match=message):
        build(block, tmp_path / "a.opencity", **options)
    assert not list(tmp_path.iterdir())


def test_only_a_cloud_or_an_empty_folder_is_written_to(block, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for output, message in [
        ("", "holds other files"),
        ("notes.txt", "is a file"),
        ("notes.txt/a", "cannot be written"),
    ]:
        with pytest.raises(opencity.OpenCityError, match=message):
            build(block, tmp_path / output, overwrite=True)
    assert files(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_two_builds_cannot_share_a_cloud(block, own_cloud):
    with locked(own_cloud):
        done = command("build", block, "--crs", coded.CRS, "-o", own_cloud)
    assert "another build is writing" in done.stderr


def test_a_moved_source_and_another_chunk_size_need_no_encoding(block, block_cloud, own_cloud, tmp_path):
    moved = shutil.copytree(block.parent, tmp_path / "Jörg Müller 東京") / block.name
    assert build(moved, own_cloud, chunk_size=50).encoded == 0
    assert len(list(own_cloud.glob("*/chunks/*"))) == len(opencity.open_cloud(own_cloud).chunks()) == 4
    assert_same_map(own_cloud, block_cloud, tmp_path)


def test_changes_are_never_mixed_in(block, own_cloud, tmp_path):
    changed, before = shutil.copytree(block.parent, tmp_path / "changed") / block.name, files(own_cloud)
    changed.write_text(changed.read_text().replace("65.00000000", "70.0"))
    with pytest.raises(opencity.OpenCityError, match="built with another source"):
        build(changed, own_cloud)
    with pytest.raises(opencity.OpenCityError, match="built with another origin"):
        build(block, own_cloud, origin=(1, 0, 0))
    assert files(own_cloud) == before
    (own_cloud / "my notes").mkdir()
    result = build(changed, own_cloud, overwrite=True)
    assert result.encoded >= result.views > 0
    assert opencity.open_cloud(own_cloud).box.top == 70
    assert (len(list(own_cloud.glob("data-*"))), (own_cloud / "my notes").exists()) == (1, True)


def test_a_cloud_grows_to_what_one_build_gives(block, block_cloud, tmp_path):
    cloud, corner = tmp_path / "a.opencity", shapely.Polygon([(X, Y), (X + 20, Y), (X, Y + 20)])
    gpd.GeoSeries([corner], crs=coded.CRS).to_crs(4326).to_file(tmp_path / "area.gpkg")
    first = build(block, cloud, area=tmp_path / "area.gpkg")
    assert first.square_km == pytest.approx(200e-6, rel=0.06)
    assert np.isnan(bands(cloud, tmp_path)[:, 0, -1]).all()
    second = build(block, cloud, extent=(X + 50, Y + 50, X + 60, Y + 60))
    assert second.square_km == pytest.approx(first.square_km + 100e-6)
    last = build(block, cloud)
    assert first.encoded + second.encoded + last.encoded == len(list(block_cloud.glob("*/views/*/*.npz")))
    assert_same_map(cloud, block_cloud, tmp_path)


def test_a_stored_view_can_be_rendered_again(block_cloud):
    cloud = opencity.open_cloud(block_cloud)
    renderer = RayCaster(Scene(reopen_source(cloud.manifest.source)))
    (chunk,) = cloud.chunks()
    for geometry in map(cloud.geometry, chunk.views):
        depth = renderer.render(geometry.camera).depth[::2, ::2]
        assert np.median(np.abs(depth - geometry.depth)[geometry.patches >= 0]) < 0.3


def test_a_newer_format_is_refused(own_cloud):
    manifest = own_cloud / "cloud.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"opencity_cloud": 99}))
    with pytest.raises(opencity.OpenCityError, match="newer format 99"):
        opencity.open_cloud(own_cloud)
