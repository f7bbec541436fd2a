"""Layers and addresses that the backend fetches itself, with a login that only its environment holds."""

import json

import numpy as np
import pytest
import rasterio

from sources import city_writers
from sources import writers as w
from sources.scene import CRS_CODE, ORIGIN, colour_at
from sources.test_city_ground import houses
from sources.test_ortho import raster
from sources.web import TOKEN, Server
from support import imagery, server


@pytest.fixture
def site(tmp_path):
    w.put(tmp_path / "town" / "a.b3dm", w.placed_b3dm())
    w.tileset(tmp_path / "town" / "tileset.json", w.tile("a.b3dm", refine="REPLACE"))
    with Server(tmp_path, TOKEN) as serving:
        yield serving


def add_scene(source):
    from qgis.core import QgsProject, QgsTiledSceneLayer

    layer = QgsTiledSceneLayer(source, "Town mesh", "cesiumtiles")
    assert layer.isValid()
    return QgsProject.instance().addMapLayer(layer).id()


def handed_over(layer, ion_endpoint):
    """Inside QGIS. Cesium ion's address is put on loopback. Returns the source and the login, or an error."""
    from unittest import mock

    from opencity.opencity_plugin import layer_addresses
    from opencity.opencity_plugin.shared.errors import OpenCityError
    from qgis.core import QgsFeedback, QgsProject

    if layer.startswith("ion:"):  # A real layer would ask Cesium as it opens.
        layer = mock.Mock(**{"source.return_value": layer, "providerType.return_value": "cesiumtiles"})
        layer.name.return_value = "Town mesh"
    else:
        layer = QgsProject.instance().mapLayer(layer)
    try:
        with mock.patch.object(layer_addresses, "ION_ENDPOINT", ion_endpoint):
            source = layer_addresses.scene_source(layer, QgsFeedback())
    except OpenCityError as error:
        return error.message
    return source, layer_addresses.login_variables([source])


def test_a_scene_layer_is_read_with_its_login(qgis, site):
    login = qgis.call(imagery.store_login, imagery.USER, imagery.PASSWORD)
    site.token = imagery.BASIC
    layer = qgis.call(add_scene, f"url={site.url}/town/tileset.json&authcfg={login}&http-header:referer=town")
    outcome = qgis.run("opencity:inspect", SCENE=layer, OUTPUT=None)
    assert outcome.outputs["LONGITUDE"] == pytest.approx(13.41, abs=0.01)
    assert site.requests[-1].path == "/town/a.b3dm" and site.requests[-1].headers["Referer"] == "town"
    assert imagery.PASSWORD not in repr(outcome)


def test_a_scene_on_disk_is_a_path_and_a_raster_is_no_scene(qgis, site, tmp_path):
    path = str(tmp_path / "town" / "tileset.json")
    assert qgis.call(handed_over, qgis.call(add_scene, path), "") == [path, {}]
    photo = qgis.call(imagery.add_layer, raster(tmp_path / "a.tif"), "gdal")
    assert "no scene layer" in qgis.attempt("opencity:inspect", SCENE=photo).error
    assert "either a mesh" in qgis.attempt("opencity:inspect", SCENE=photo, ORTHOPHOTO=photo).error


def test_an_asset_of_cesium_ion_is_traded_for_its_address(qgis, site):
    answers = {
        "7": {"url": f"{site.url}/town/tileset.json?v=2", "accessToken": "for-an-hour"},
        "8": {"externalType": "3DTILES", "options": {"url": f"{site.url}/v1/3dtiles/root.json?key=a"}},
    }
    site.routes = {f"/{asset}": (200, {}, json.dumps(answer).encode()) for asset, answer in answers.items()}
    found = [
        qgis.call(handed_over, f"ion://?assetId={it}&accessToken={TOKEN}", site.url + "/{}") for it in "789"
    ]
    assert found[0][0] == f"{site.url}/town/tileset.json"
    login = {"query": "v=2", "headers": {"Authorization": "Bearer for-an-hour"}}
    assert json.loads(found[0][1]["OPENCITY_LOGIN"]) == {site.url: login}
    assert "Google's terms" in found[1] and "does not hand it out" in found[2]


def test_a_typed_token_reaches_the_server_and_is_not_remembered(qgis, site):
    outcome = qgis.run("opencity:inspect", INPUT=f"{site.url}/town/tileset.json?token={TOKEN}")
    assert outcome.layers[0]["name"] == "town from above"
    assert TOKEN not in repr(outcome)
    settings = "".join(file.read_text() for file in qgis.profile.rglob("*.ini"))
    assert f"{site.url}/town/tileset.json" in settings and TOKEN not in settings


def test_a_geotiff_at_a_url_goes_to_the_backend(qgis, site, tmp_path, monkeypatch):
    raster(tmp_path / "photo.tif", driver="COG")
    monkeypatch.setattr(site.RequestHandlerClass, "do_HEAD", lambda it: it.send_error(405), raising=False)
    layer = qgis.call(imagery.add_layer, f"/vsicurl/{site.url}/photo.tif?token={TOKEN}", "gdal")
    outcome = qgis.run("opencity:inspect", ORTHOPHOTO=layer, OUTPUT=None)
    assert outcome.outputs["SQUARE_KM"] == 0.0024 and outcome.outputs["REQUESTS"] == 0
    assert "GDAL" not in site.requests[-1].headers["User-Agent"] and TOKEN not in repr(outcome)


def test_a_city_model_stands_on_a_wms(qgis, tmp_path):
    with server.Server() as service:
        service.answer = imagery.Imagery(raster(tmp_path / "a.tif"))
        ground = qgis.call(imagery.add_layer, *imagery.layer_source("WMS", service, CRS_CODE))
        outcome = qgis.run("opencity:render", INPUT=city_writers.save(tmp_path, houses()), GROUND=ground)
    with rasterio.open(outcome.outputs["OUTPUT"]) as photo:
        colour = next(photo.sample([ORIGIN[:2] + np.array([30, 20])]))[:3]
    assert colour == pytest.approx(colour_at(np.array([[30, 20]]))[0], abs=3)
