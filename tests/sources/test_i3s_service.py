"""A scene layer from a service on loopback: the same scene, and only what the area needs."""

import json

import pytest
import shapely

import opencity
from opencity import OpenCityError
from opencity.io.addresses import Address
from opencity.reporting import Reporter
from opencity.sources.model import Branch
from sources.scene import ORIGIN, assert_is_scene, opened, refused
from sources.test_i3s import VERSIONS, layer
from sources.web import TOKEN, Server
from support import stand_in
from support.running import assert_same_map

SERVICE = "/city/SceneServer"
LAYER = f"{SERVICE}/layers/0"


@pytest.fixture
def server(folder):
    with Server(folder) as running:
        yield running


def address(server, path=SERVICE):
    return Address.of(server.url + path)


def south_west(frame):
    return shapely.box(*ORIGIN[:2] + 2, *ORIGIN[:2] + 8)


def unfolded(pieces):
    return [part for it in pieces for part in (unfolded(it.unfold()) if isinstance(it, Branch) else [it])]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("wkid", "path"), [(4326, SERVICE), (25833, LAYER)])
def test_the_scene_lands_in_its_place(server, version, wkid, path):
    server.routes = layer(version, wkid).routes()
    server.token = TOKEN
    source = opened(address(server, f"{path}?token={TOKEN}"))
    assert_is_scene(source, tolerance=0.005)
    assert set(server.counts().values()) == {1}
    assert {request.status for request in server.requests} == {200}
    assert version != "1.8" or not server.counts("geometries/0")


@pytest.mark.parametrize("version", ["1.6", "1.8"])
def test_a_corner_fetches_its_own_nodes_and_the_rest_when_it_is_needed(server, version):
    server.routes = layer(version).routes()
    corner = opened(address(server), near=south_west)
    assert [part.key for part in corner.parts] == ["4"]
    images = [int(path.split("/")[-3]) % 100 for path in server.counts("textures/0")]
    assert sorted(images) == [1, 2, 4]
    rest = unfolded(corner.beyond)
    assert sorted(int(part.key) for part in rest) == list(range(5, 16))
    assert set(server.counts().values()) == {1}
    assert opened(address(server)).fingerprint == corner.fingerprint


def test_an_area_beside_the_layer(server):
    server.routes = layer().routes()
    refused(address(server), "the area misses", near=lambda frame: shapely.Point(ORIGIN[:2] - 100))
    assert not server.counts("textures/0")


@pytest.mark.parametrize("name", ["nodes/115/textures/0", "nodepages/3"])
def test_a_file_that_the_service_lacks(server, name):
    """ArcGIS says so in JSON, under the status 200."""
    server.routes = layer().routes()
    server.routes[f"{LAYER}/{name}"] = 200, {}, b'{"error": {"code": 404, "message": "Not found"}}'
    refused(address(server), f"files that are missing: {server.url}{LAYER}/{name}")
    assert len(opened(address(server), skip_missing=True).missing) == 1
    with pytest.raises(OpenCityError, match="files that are missing"):
        unfolded(opened(address(server), near=south_west).beyond)
    assert unfolded(opened(address(server), near=south_west, skip_missing=True).beyond)


def test_a_service_of_several_layers_or_of_points(server):
    server.routes = layer(kind="Point").routes()
    server.routes["/other/SceneServer"] = 200, {}, json.dumps({"layers": [{"id": 3}, {"id": 4}]}).encode()
    refused(address(server), "of points")
    refused(address(server, "/other/SceneServer"), "offers 2 scene layers.*layers/3")


def test_a_node_never_leads_to_another_server(server, folder):
    with Server(folder) as other:
        written = layer("1.6")
        written.resources["nodes/15"][1]["textureData"] = [{"href": f"{other.url}/a.jpg"}]
        server.routes = written.routes()
        refused(written.slpk(folder / "a.slpk"), "outside the layer")
        refused(address(server), "outside the layer")
        assert not other.requests


def test_the_cloud_from_the_service_is_that_from_the_package(server, folder, monkeypatch):
    stand_in.install(monkeypatch, folder)
    written = layer()
    server.routes = written.routes()
    for name, source in (("service", server.url + SERVICE), ("package", written.slpk(folder / "a.slpk"))):
        opencity.build(source, folder / f"{name}.opencity", reporter=Reporter())
    assert_same_map(folder / "service.opencity", folder / "package.opencity", folder)
