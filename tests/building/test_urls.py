"""Clouds that are built from a URL, with the stand-in encoder."""

import shutil

import numpy as np
import pytest
import rasterio

import opencity
from opencity import OpenCityError
from opencity.cloud.source import reopen_photo, reopen_source
from opencity.encoders import image
from opencity.io.addresses import TOKEN_VARIABLE, Address
from opencity.reporting import Reporter
from sources import city
from sources import writers as w
from sources.web import TOKEN, Server
from support import stand_in
from support.running import assert_same_map, files

SPOT = city.extent(200, 130, 204, 134)
QUIET = {"reporter": Reporter()}


@pytest.fixture
def server(folder, tmp_path_factory, monkeypatch):
    stand_in.install(monkeypatch, tmp_path_factory.mktemp("model"))
    city.nested(folder)
    with Server(folder, TOKEN) as serving:
        yield serving


@pytest.fixture
def url(server):
    return f"{server.url}/tileset.json?token={TOKEN}"


@pytest.fixture
def cloud(tmp_path):
    return tmp_path / "url.opencity"


def origin(cloud):
    return opencity.open_cloud(cloud).manifest.source


def test_a_cloud_by_url_is_that_from_disk_and_holds_no_token(server, url, folder, cloud, tmp_path, log):
    opencity.build(url, cloud, extent=SPOT, reporter=log)
    assert set(server.counts().values()) == {1}
    assert len(server.counts(".glb")) < len(list(folder.rglob("*.glb"))) / 2
    from_disk = opencity.build(folder / "tileset.json", tmp_path / "disk.opencity", extent=SPOT, **QUIET)
    assert_same_map(cloud, from_disk.cloud, tmp_path)
    assert TOKEN.encode() not in b"".join(files(cloud).values())
    assert TOKEN not in str([log.notes, log.warnings, repr(opencity.open_cloud(cloud))])
    assert origin(cloud).path == f"{server.url}/tileset.json"


def test_going_on_from_a_draft_fetches_no_tile_again(server, url, cloud):
    assert opencity.build(url, cloud, extent=SPOT, draft=True, **QUIET).draft
    assert not opencity.build(url, cloud, extent=SPOT, **QUIET).draft
    sent = [it.path for it in server.requests if it.status == 200]
    assert len(sent) == len(set(sent)) > 1


def test_a_sheet_works_from_the_cache_or_asks_for_the_token(server, url, cloud, own_cache, tmp_path, log):
    opencity.build(url, cloud, extent=SPOT, **QUIET)
    server.requests.clear()
    place = np.add(SPOT[:2], 2)
    opencity.explain(cloud, tmp_path / "a.html", "blue", at=place, **QUIET)
    assert reopen_photo(origin(cloud), None, None, log)(0.05).parts
    shutil.rmtree(own_cache / "web")
    with pytest.raises(OpenCityError, match="Give the URL again, with any token, as `source`"):
        opencity.explain(cloud, tmp_path / "a.html", "blue", at=place, **QUIET)
    assert not server.requests
    opencity.explain(cloud, tmp_path / "a.html", "blue", at=place, source=url, **QUIET)
    assert TOKEN not in (tmp_path / "a.html").read_text("utf-8")


def test_a_cancelled_build_resumes_and_takes_another_area(server, url, cloud, monkeypatch):
    def cancel(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(image.OpenVinoEncoder, "encode", cancel)
        opencity.build(url, cloud, extent=SPOT, **QUIET)
    first = opencity.build(url, cloud, extent=SPOT, **QUIET)
    assert (
        max(sum(it.path == path and it.status == 200 for it in server.requests) for path in server.counts())
        == 1
    )
    bare = url.partition("?")[0]
    assert opencity.build(bare, cloud, extent=SPOT, **QUIET).encoded == 0
    far = city.extent(440, 290, 444, 294)
    with pytest.raises(OpenCityError, match=f"Give a valid token.*{TOKEN_VARIABLE}"):
        opencity.build(bare, cloud, extent=far, **QUIET)
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    assert opencity.build(bare, cloud, extent=far, **QUIET).points == 2 * first.points


def test_a_changed_tile_is_noticed_and_a_mirror_passes(server, url, folder, cloud):
    built = opencity.build(url, cloud, extent=SPOT, **QUIET)
    with Server(folder.parent) as mirror:
        assert reopen_source(origin(cloud), Address.of(f"{mirror.url}/{folder.name}/tileset.json")).parts
    w.put(folder / "q00/3_3_3.glb", city.glb(3, 3, 3).replace(b'"scene": 0', b'"scene":0 '))
    with pytest.raises(OpenCityError, match=r"3_3_3\.glb: has changed since the cloud was built"):
        opencity.build(url, cloud, extent=SPOT, **QUIET)
    assert opencity.build(url, cloud, extent=SPOT, overwrite=True, **QUIET).encoded == built.encoded


def test_a_geotiff_gives_the_cloud_of_its_file_until_it_changes(server, folder, cloud, tmp_path, own_cache):
    server.token = None
    path = stand_in.write_photo(folder / "photo.tif")
    url = f"{server.url}/photo.tif"
    spot = {"extent": np.add([stand_in.WEST, stand_in.SOUTH] * 2, [10, 10, 30, 30]), **QUIET}
    opencity.build(url, cloud, **spot)
    assert_same_map(cloud, opencity.build(path, tmp_path / "disk.opencity", **spot).cloud, tmp_path)
    # What the cache has dropped of an open URL is fetched again, unless nobody here has named it.
    for block in (file for file in own_cache.glob("web/*/*") if file.stat().st_size > 1000):
        block.unlink()
    assert reopen_source(origin(cloud)).parts[0].load()
    with rasterio.open(path, "r+") as file:
        file.write(file.read(1)[::-1], 1)
    with pytest.raises(OpenCityError, match=r"photo\.tif: has changed since the cloud was built"):
        opencity.build(url, cloud, **spot)
    shutil.rmtree(own_cache / "web")
    server.requests.clear()
    with pytest.raises(OpenCityError, match="Give the URL again"):
        reopen_source(origin(cloud))
    assert not server.requests


def test_inspect_and_render_fetch_little(server, url, folder, tmp_path):
    found = opencity.inspect(url, **QUIET)
    expected = opencity.inspect(folder / "tileset.json", **QUIET)
    assert (found.crs, found.texel_metres) == (expected.crs, expected.texel_metres)
    assert (found.square_km, found.triangles) == pytest.approx((expected.square_km, expected.triangles), 0.05)
    assert sum(city.address(path)[0] == city.DEEPEST for path in server.counts(".glb")) <= 6
    server.requests.clear()
    strip = {"extent": city.extent(10, 10, 110, 20), "cell_size": 0.25, **QUIET}
    pictures = []
    for source in (url, folder / "tileset.json"):
        with rasterio.open(opencity.render(source, tmp_path / "photo.tif", **strip).output) as file:
            pictures.append(file.read())
    np.testing.assert_array_equal(*pictures)
    assert {city.address(path)[2] for path in server.counts(".glb")} == {0}


def test_no_other_option_takes_a_url(server, url, folder, cloud):
    with pytest.raises(OpenCityError, match="`area`: a URL cannot be given here"):
        opencity.build(folder / "tileset.json", cloud, area=url, **QUIET)
    assert not server.requests
