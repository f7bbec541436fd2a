"""Sources at a URL: what is fetched, where requests and tokens go, and what a fault of the server says."""

import json
import logging
import os
import pickle
import random
import socket
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely

from opencity import OpenCityError
from opencity.io.addresses import LOGIN_VARIABLE, TOKEN_VARIABLE, Address, named_addresses
from opencity.sources.model import SourceOptions
from opencity.sources.opening import read_source
from opencity.sources.primitive import Y_UP_TO_Z_UP
from opencity.sources.remote import connection
from opencity.sources.remote.cache import SIZE_VARIABLE, Cache
from opencity.sources.remote.ranges import BLOCK_BYTES, RangedFile
from opencity.sources.remote.site import Site
from opencity.sources.tiles.volumes import corners, subdivided
from opencity.sources.typed_json import Json
from opencity.views.blanks import open_source
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from sources import city
from sources import writers as w
from sources.scene import CRS_CODE, LOCAL, assert_is_scene, meshes, texture
from sources.web import TOKEN, Server

PAGE = b"\n<!-- sso --><!DOCTYPE html><html><body>Sign in</body></html>"


@pytest.fixture
def server(folder, monkeypatch):
    """It serves a tileset of one tile. Tries follow each other at once."""
    monkeypatch.setattr(connection, "PAUSES", (0, 0))
    w.put(folder / "a.b3dm", w.placed_b3dm())
    w.tileset(folder / "tileset.json", w.tile("a.b3dm"))
    with Server(folder) as serving:
        yield serving


@pytest.fixture
def elsewhere(folder):
    with Server(folder) as serving:
        yield serving


def opened(url, area=None, resolution=0.2, **options):
    near = None if area is None else lambda _: shapely.box(*area)
    return open_source(*named_addresses([url]), SourceOptions(near=near, **options), resolution)


def refusal(url, **options):
    with pytest.raises(OpenCityError) as caught:
        meshes(opened(url, **options))
    assert TOKEN not in caught.value.message
    return caught.value.message


def picture(source, x, y, pitch=90):
    return RayCaster(Scene(source)).render(Camera((city.WEST + x, city.SOUTH + y, 45), 0, pitch, 100, 2))


def with_outside_texture(folder, uri):
    gltf = w.centred_gltf()
    gltf.json["images"] = [{"uri": uri}]
    w.put(folder / "a.b3dm", w.b3dm(gltf.glb(), w.CENTRE))


def photo(path, side=2048, driver="COG", dtype="uint8", count=3, **options):
    """It is noise, so that no block is smaller than another, at 0.2 m."""
    pixels = np.random.default_rng(0).integers(1, 250, (count, side, side), np.uint8)
    place = rasterio.Affine(0.2, 0, 392000, 0, -0.2, 5820000)
    options = options | ({"blocksize": 256, "compress": "none"} if driver == "COG" else {})
    with rasterio.open(path, "w", driver, side, side, count, CRS_CODE, place, dtype, **options) as file:
        file.write(pixels)
    return path


@pytest.mark.parametrize("packs", [False, True])
def test_a_tileset_is_the_scene_and_each_file_is_fetched_once(server, folder, packs):
    server.packs = packs
    w.put(folder / "Bäume und/dach.png", texture())
    with_outside_texture(folder, "B%C3%A4ume und/dach.png")
    assert_is_scene(opened(f"{server.url}/tileset.json"))
    assert server.counts() == {"/tileset.json": 1, "/a.b3dm": 1, "/Bäume und/dach.png": 1}


@pytest.mark.parametrize("write", [city.nested, city.implicit])
def test_an_area_fetches_its_own_tiles_and_a_view_those_that_it_can_show(server, folder, write):
    whole = open_source(write(folder), SourceOptions(), 0.2)
    source = opened(f"{server.url}/tileset.json", city.extent(10, 10, 50, 30))
    assert {city.address(path)[1:] for path in server.counts(".glb")} == {(0, 0)}
    assert len(server.counts(".json") + server.counts(".subtree")) <= 3
    server.requests.clear()
    # The image is 50 m wide, and lies on the corner of four blocks in another quarter of the city.
    for pitch in (90, 70):
        np.testing.assert_array_equal(
            picture(source, 360, 240, pitch).rgb, picture(whole, 360, 240, pitch).rgb
        )
    assert picture(source, 360, 240).shown.all()
    assert set(map(city.address, server.counts(".glb"))) == {(3, x, y) for x in (5, 6) for y in (5, 6)}
    assert set(server.counts().values()) == {1}
    assert not server.counts("q10/tileset.json") and not server.counts("2_0_3.subtree")


def test_a_coarse_level_is_all_that_a_coarse_view_fetches(server, folder):
    city.nested(folder)
    source = opened(f"{server.url}/tileset.json", city.extent(10, 10, 50, 30), resolution=1.5)
    assert picture(source, 360, 240).shown.all()
    assert max(city.address(path)[0] for path in server.counts(".glb")) == 2


def test_volumes_that_are_wrong_are_not_trusted(server, folder):
    city.nested(folder, lambda level, x, y: city.box(level, x, 2**level - 1 - y))
    source = opened(f"{server.url}/tileset.json", city.extent(10, 10, 50, 30))
    assert len(source.parts) == 64
    assert "so all of it is fetched" in source.warnings[0]


def test_a_tileset_on_edge_is_fetched_whole_and_turned(server, folder):
    tileset = json.loads(city.nested(folder).read_text())
    on_edge = np.reshape(city.PLACE, (4, 4)).T @ Y_UP_TO_Z_UP
    w.tileset(folder / "tileset.json", tileset["root"] | {"transform": on_edge.T.ravel().tolist()})
    source = opened(f"{server.url}/tileset.json", city.extent(10, -5, 50, 5))
    assert source.bounds == open_source(folder / "tileset.json", SourceOptions(), 0.2).bounds
    assert "turned upright" in source.warnings[1]


def test_an_area_that_shows_only_a_wall_does_not_fetch_the_city(server, folder):
    tileset = json.loads(city.nested(folder).read_text())
    w.put(folder / "wall.glb", w.Gltf(LOCAL * (1, 1, 0) - (100, 0, 0)).glb())
    wall = w.tile("wall.glb", boundingVolume={"box": [-70, 0, 20, 30, 0, 0, 0, 1, 0, 0, 0, 20]})
    root = tileset["root"] | {"boundingVolume": {"sphere": [200, 160, 0, 400]}}
    w.tileset(folder / "tileset.json", root | {"children": [*root["children"], wall]})
    assert not opened(f"{server.url}/tileset.json", city.extent(-80, -5, -60, 5)).warnings
    assert list(server.counts(".glb")) == ["/wall.glb"]


def test_an_area_beside_the_tileset_says_where_that_is(server, folder):
    city.nested(folder)
    message = refusal(f"{server.url}/tileset.json", area=city.extent(900, 0, 950, 50))
    assert "the area misses" in message and "UTM zone 33N" in message
    assert len(server.counts(".glb")) == 1


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("kind", ["box", "region"])
def test_an_implicit_tile_has_the_share_of_the_root_that_its_address_says(kind, axes):
    root = {"box": [9, 8, 7, 0, 40, 0, -80, 0, 0, 0, 0, 16], "region": [0.2, 0.8, 0.24, 0.88, 0, 32]}
    expected = {
        ("box", 2): [29, 38, 7, 0, 10, 0, -20, 0, 0, 0, 0, 16],
        ("box", 3): [29, 38, 11, 0, 10, 0, -20, 0, 0, 0, 0, 4],
        ("region", 2): [0.23, 0.82, 0.24, 0.84, 0, 32],
        ("region", 3): [0.23, 0.82, 0.24, 0.84, 16, 24],
    }
    found = subdivided(Json({kind: root[kind]}), 2, (3, 1, 2)[:axes])
    assert found[kind] == pytest.approx(expected[kind, axes])


@pytest.mark.parametrize("kind", ["region", "sphere"])
def test_regions_and_spheres_choose_tiles_too(server, folder, kind):
    def volume(*address):
        around = corners(Json(city.box(*address)), np.eye(4))
        if kind == "sphere":
            return {"sphere": [*around.mean(axis=0), np.linalg.norm(np.ptp(around, axis=0)) / 2]}
        radians = np.radians([15, 52.5]) + around[[0, -1], :2] / (6.391e6 * np.cos(np.radians(52.5)), 6.376e6)
        return {"region": [*radians.ravel(), 38, 52]}

    city.nested(folder, volume)
    source = opened(f"{server.url}/tileset.json", city.extent(205, 135, 215, 145))
    fetched = {city.address(path) for path in server.counts(".glb")}
    assert (3, 3, 3) in fetched and len(source.parts) <= 9 and not source.warnings


def test_missing_tiles_stop_it_or_are_left_out_as_on_disk(server, folder):
    city.nested(folder)
    for name in ("q00/3_0_0.glb", "q00/3_3_3.glb", "q00/1_0_0.glb", "q10/tileset.json"):
        (folder / name).unlink()
    url = f"{server.url}/tileset.json"
    assert f"missing: {server.url}/q00/3_0_0.glb" in refusal(url, area=city.extent(10, 10, 90, 30))
    with pytest.raises(OpenCityError, match=r"3_3_3\.glb"):
        picture(opened(url, city.extent(70, 10, 90, 30)), 210, 140)
    source = opened(url, city.extent(10, 10, 90, 30), skip_missing=True)
    assert 0 < picture(source, 210, 140).shown.mean() < 0.3
    assert not picture(source, 360, 80).shown.any()


def test_a_geotiff_equals_the_file_and_only_the_blocks_in_use_are_fetched(server, folder):
    path = photo(folder / "photo")
    from_disk = open_source(path, SourceOptions(), 0.2).parts[-1].load()[0]
    by_url = opened(f"{server.url}/photo").parts[-1].load()[0]
    np.testing.assert_array_equal(by_url.texture, from_disk.texture)
    np.testing.assert_array_equal(by_url.vertices, from_disk.vertices)
    blocks = 5 * 5 * 3 * 256**2  # The square, and its apron.
    assert blocks <= server.bytes_sent <= blocks + 7 * BLOCK_BYTES
    server.requests.clear()
    opened(f"{server.url}/photo", resolution=0.8).parts[0].load()
    assert server.bytes_sent <= 3 * 512**2 + 2 * BLOCK_BYTES


def test_a_surface_model_at_a_url_drapes_a_photo_on_disk(server, folder):
    path = photo(folder / "photo.tif", 256)
    heights = photo(folder / "dsm.tif", 256, count=1, dtype="float32")
    expected = read_source(path, SourceOptions(surface=str(heights)), 0.2).parts[0].load()[0]
    found = (
        read_source(path, SourceOptions(surface=Address.of(f"{server.url}/dsm.tif")), 0.2).parts[0].load()[0]
    )
    np.testing.assert_array_equal(found.vertices, expected.vertices)


def test_a_block_that_fails_is_an_error_and_never_blank(server, folder):
    photo(folder / "photo.tif", 512)
    source = opened(f"{server.url}/photo.tif")
    server.fault = lambda request: (500, {}, b"")
    with pytest.raises(OpenCityError, match=r"photo\.tif: it answered 500 Internal Server Error, again"):
        source.parts[0].load()
    assert [request.status for request in server.requests].count(500) == 3
    server.fault = lambda request: None
    os.utime(folder / "photo.tif", (0, 0))
    with pytest.raises(OpenCityError, match="has changed on the server"):
        source.parts[0].load()


def test_a_geotiff_in_strips_is_read_with_a_warning(server, folder):
    photo(folder / "photo.tif", 1100, "GTiff")
    assert "has no tiles" in opened(f"{server.url}/photo.tif").warnings[0]


def test_a_server_without_ranges_is_named(server, folder):
    server.has_ranges = False
    photo(folder / "photo.tif", 512)
    assert "no support for HTTP ranges" in refusal(f"{server.url}/photo.tif")
    photo(folder / "small.tif", 64, "GTiff")
    assert meshes(opened(f"{server.url}/small.tif"))


def test_any_ranges_are_the_files_bytes_and_none_is_fetched_twice(server, folder):
    rng = random.Random(1)
    content = w.put(folder / "a.bin", rng.randbytes(9 * BLOCK_BYTES + 77)).read_bytes()
    file = RangedFile(Site.of(Address.of(f"{server.url}/a.bin")), "/a.bin")
    for _ in range(60):
        start = rng.choice([rng.randrange(len(content) + 9), rng.randrange(10) * BLOCK_BYTES])
        stop = start + rng.choice([0, 1, BLOCK_BYTES, rng.randrange(3 * BLOCK_BYTES)])
        assert file.read(start, stop) == content[start:stop]
    assert server.bytes_sent == len(content)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, {}, TOKEN.encode()), "wants a login, or the token has expired"),
        ((403, {}, b""), "does not allow it (it answered 403 Forbidden). Give a valid token"),
        ((404, {}, PAGE), "no such file (404 Not Found)"),
        ((400, {}, TOKEN.encode()), "it answered 400 Bad Request"),
        ((200, {}, PAGE), "sent a web page in place of the data"),
        ((200, {}, b'{"error": {"code": 498, "message": "Invalid token"}}'), "the token has expired"),
        ((200, {}, b'{"type": "FeatureCollection"}'), "is not of a kind that is read at a URL"),
        ((200, {}, b"PK\3\4"), "Download any other file first"),
        ((429, {"Retry-After": 3600}, b""), "asks for a pause of 60 minutes"),
        ((302, {"Location": "NAME"}, b""), "limit of 5 redirects"),
    ],
)
@pytest.mark.parametrize("name", ["tileset.json", "photo.tif"])
def test_a_refusal_says_why_and_hides_the_token(server, name, reply, words):
    status, headers, body = reply
    server.routes[f"/{name}"] = (
        status,
        {key: name if it == "NAME" else it for key, it in headers.items()},
        body,
    )
    message = refusal(f"http://me:{TOKEN}@{server.url[7:]}/{name}?token={TOKEN}")
    assert message.startswith(f"{server.url}/{name}: ") and words in message


def test_a_server_that_is_off_or_silent_is_named(own_cache, monkeypatch):
    monkeypatch.setattr(connection, "PAUSES", ())
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.05)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{own.getsockname()[1]}/tileset.json?token={TOKEN}"
        assert "cannot be reached" in refusal(url)
        own.listen()
        assert "did not answer in time" in refusal(url)


@pytest.mark.parametrize("packs", [False, True])
def test_a_file_beyond_the_limit_is_refused(server, folder, monkeypatch, packs):
    server.packs = packs
    w.put(folder / "a.b3dm", bytes(500_000))
    monkeypatch.setattr(connection, "REPLY_BYTES", connection.Limit(100_000, "bytes"))
    assert "a.b3dm: goes beyond the limit of 100,000 bytes" in refusal(f"{server.url}/tileset.json")


@pytest.mark.parametrize("fault", ["drop", (503, {}, b""), (429, {"Retry-After": "0.01"}, b"")])
def test_faults_that_pass_are_tried_again(server, fault):
    server.fault = lambda request: fault if server.counts()[request.path] < 3 else None
    assert_is_scene(opened(f"{server.url}/tileset.json"))


def test_references_start_from_where_a_redirect_leads(server):
    server.token = TOKEN
    server.routes["/latest/city.json"] = 302, {"Location": "../tileset.json"}, b""
    assert_is_scene(opened(f"{server.url}/latest/city.json?token={TOKEN}"))


@pytest.mark.parametrize("way", ["redirect", "tile", "tile with no scheme", "texture"])
def test_no_request_goes_to_another_origin(server, elsewhere, folder, way):
    target = f"{elsewhere.url}/b.glb?token={TOKEN}"
    if way == "redirect":
        server.routes["/a.b3dm"] = 307, {"Location": target}, b""
    elif way == "texture":
        with_outside_texture(folder, target)
    else:
        w.tileset(folder / "tileset.json", w.tile(target if way == "tile" else target.removeprefix("http:")))
    message = refusal(f"{server.url}/tileset.json?token={TOKEN}", skip_missing=True)
    assert f"{elsewhere.url}, and only {server.url} was named" in message
    assert not elsewhere.requests


def test_a_file_at_a_url_cannot_lead_to_one_on_disk(server, folder, tmp_path):
    private = w.put(tmp_path / "private.png", texture())
    with_outside_texture(folder, private.as_posix())
    expected = "a place outside its server" if private.drive else "missing"  # To a URL, C: is a scheme.
    assert expected in refusal(f"{server.url}/tileset.json")
    with_outside_texture(folder, private.as_uri())
    assert "a place outside its server" in refusal(f"{server.url}/tileset.json")


def test_a_file_on_disk_cannot_cause_a_fetch(server, folder):
    path = w.tileset(folder / "local.json", w.tile(f"{server.url}/a.b3dm?token={TOKEN}"))
    assert "no URL is ever fetched" in refusal(path)
    with pytest.raises(OpenCityError, match="Give the URL again"):
        read_source(f"{server.url}/tileset.json", SourceOptions(), 0.2)  # As text, it is a cloud's word.
    assert not server.requests


@pytest.mark.parametrize("way", ["query", "user part", "variable", "login query", "login header"])
def test_a_token_goes_with_every_request_and_into_no_name_or_log(server, own_cache, monkeypatch, caplog, way):
    caplog.set_level(logging.INFO)
    server.token = "Basic bWU6cC9z" if way == "user part" else TOKEN
    logins = {
        "login query": {"query": f"token={TOKEN}"},
        "login header": {"headers": {"authorization": TOKEN}},
    }
    monkeypatch.setenv(LOGIN_VARIABLE, json.dumps({f"{server.url}/": logins.get(way, {})}))
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN if way == "variable" else "")
    url = f"{server.url}/tileset.json" + f"?token={TOKEN}" * (way == "query")
    source = opened(url.replace("//", "//me:p%2Fs@") if way == "user part" else url)
    assert_is_scene(source)
    assert source.path == f"{server.url}/tileset.json"
    kept = [path.read_bytes() + bytes(path) for path in own_cache.rglob("*") if path.is_file()]
    assert TOKEN not in caplog.text + repr(source) and TOKEN.encode() not in b"".join(kept)


def test_a_token_in_the_environment_goes_to_one_origin(server, elsewhere, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    monkeypatch.setenv(LOGIN_VARIABLE, json.dumps({server.url: {"query": "key=1"}}))
    own, other = named_addresses([f"{server.url}/a.tif", f"{elsewhere.url}/dsm.tif"])
    assert (own.headers, own.query) == ({"Authorization": f"Bearer {TOKEN}"}, "key=1")
    assert (other.headers, other.query) == ({}, "")
    assert TOKEN.encode() not in pickle.dumps(own)
    monkeypatch.setenv(LOGIN_VARIABLE, TOKEN)
    assert f"{LOGIN_VARIABLE}: it is not JSON" in refusal(server.url)


def test_a_proxy_is_used_except_for_this_computer(server, elsewhere, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.url)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    opened(f"{server.url}/tileset.json")
    assert not elsewhere.requests
    monkeypatch.setattr("opencity.io.web.on_this_computer", lambda url: False)
    source = opened(f"{server.url}/tileset.json?token={TOKEN}")
    assert len(elsewhere.requests) == len(server.requests) == 2
    assert "travels unencrypted" in source.warnings[0]


@pytest.mark.parametrize(
    "url",
    [
        "https://tile.googleapis.com/v1/3dtiles/root.json?key=SECRET",
        "HTTPS://Tile.GoogleAPIs.com./other",
        "https://kh.google.co.uk/rt/earth",
        "https://api.cesium.com/v1/assets/2275207/endpoint",
        "http://127.0.0.1/proxy/v1/3dtiles/root.json",
    ],
)
def test_googles_tiles_are_refused_as_the_name_is_read(url):
    with pytest.raises(OpenCityError, match="Google's terms forbid") as caught:
        Address.of(url)
    assert "SECRET" not in caught.value.message


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (
            " HTTPS://me:pw@City.example:443/3D/tileset.json?key=1#view\n",
            "https://city.example/3D/tileset.json",
        ),
        ("/vsicurl/https://storage.googleapis.com/b/a.tif", "https://storage.googleapis.com/b/a.tif"),
        (Path("https://city.example/a.tif"), "https://city.example/a.tif"),
        ("http://[::1]:81", "http://[::1]:81/"),
        ("https://münchen.example/a.tif", "https://xn--mnchen-3ya.example/a.tif"),
    ],
)
def test_an_address_has_one_spelling(typed, shown):
    assert Address.of(typed) == shown


@pytest.mark.parametrize(
    "typed", ["s3://bucket/a.tif?SECRET", "https://me:SECRET/x@city.example/", "http://"]
)
def test_what_is_no_address_is_not_quoted(typed):
    with pytest.raises(OpenCityError, match="no http:// or https:// address") as caught:
        Address.of(typed)
    assert "SECRET" not in caught.value.message


@pytest.mark.parametrize("version", ["ETag", "Last-Modified", None])
def test_a_later_run_asks_only_whether_files_have_changed(server, folder, version):
    server.version = version
    for file in folder.iterdir():
        os.utime(file, (1e9, 1e9))
    opened(f"{server.url}/tileset.json?token=first")
    server.requests.clear()
    opened(f"{server.url}/tileset.json?token=second")
    assert [request.status for request in server.requests] == [304 if version else 200] * 2
    w.put(folder / "a.b3dm", w.placed_b3dm(texel=1))
    assert opened(f"{server.url}/tileset.json").texel() == pytest.approx(1, rel=0.1)


def test_the_cache_stands_in_for_a_server_that_refuses_but_not_for_other_data(server):
    server.token = TOKEN
    opened(f"{server.url}/tileset.json?year=2020&token={TOKEN}")
    source = opened(f"{server.url}/tileset.json?year=2020")
    assert_is_scene(source)
    assert "The copy in the cache is used" in source.warnings[0]
    assert "Give a valid token" in refusal(f"{server.url}/tileset.json?year=2024")


def test_a_damaged_copy_is_fetched_again(server, own_cache):
    opened(f"{server.url}/tileset.json")
    for path in own_cache.glob("web/*/*"):
        path.write_bytes(path.read_bytes()[:-1])
    assert_is_scene(opened(f"{server.url}/tileset.json"))


def test_the_cache_keeps_to_its_size_and_keeps_what_is_in_use(own_cache, monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "0,0001")
    cache = Cache()
    foreign = w.put(cache.folder / "00" / "notes.txt", "mine")
    for number in range(40):
        cache.write(f"{number:032x}", bytes(9000))
        os.utime(cache.folder / "00" / f"{number:032x}", (number, number))
        assert cache.read(f"{0:032x}")
        assert sum(path.stat().st_size for path in cache.folder.glob("*/0*")) <= 100_000
    assert cache.read(f"{39:032x}") and not cache.read(f"{20:032x}") and foreign.exists()


def test_an_area_that_outgrows_the_cache_is_refused(server, folder, monkeypatch):
    city.nested(folder)
    monkeypatch.setenv(SIZE_VARIABLE, "0.00005")
    assert "needs more than the cache's" in refusal(f"{server.url}/tileset.json")
