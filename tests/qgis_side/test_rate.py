"""Ratings from the toolbox, with the key in QGIS's authentication store."""

import numpy as np
import psutil
import pytest
import rasterio

from qgis_side.props import HOSTILE, add_memory_layer, square
from support.server import KEY, Server, fails, says

CORNER = "550100,550110,5800100,5800110 [EPSG:25832]"


def store_key(method, entries):
    from qgis.core import QgsApplication, QgsAuthMethodConfig

    manager, config = QgsApplication.authManager(), QgsAuthMethodConfig(method)
    manager.setPasswordHelperEnabled(False)
    assert manager.setMasterPassword("a test's own", True)
    config.setName("Chat")
    config.setConfigMap(entries)
    assert manager.storeAuthenticationConfig(config)[0]
    return config.id()


def set_variable(name, value):
    import os

    former = os.environ.pop(name, None)
    os.environ.update({name: value} if value else {})
    return former


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def inputs(qgis, server, town_cloud, tmp_path):
    former = qgis.call(set_variable, "OPENCITY_CACHE", str(tmp_path))
    yield {"CLOUD": town_cloud, "ENDPOINT": server.address, "MODEL": "seer", "EXTENT": CORNER}
    qgis.call(set_variable, "OPENCITY_CACHE", former)


def test_a_question_with_known_values_and_a_stored_key(qgis, server, inputs, tmp_path):
    commands = []

    def answer(request):
        commands.extend(" ".join(it.cmdline()) for it in psutil.Process(qgis.process.pid).children())
        return says("4")

    server.answer = answer
    stored = qgis.call(store_key, "Basic", {"username": "any", "password": KEY})
    rows = [[square(10 * place), 1000 * place] for place in range(11)]
    prices = qgis.call(add_memory_layer, "Polygon?crs=EPSG:25832&field=price:integer", rows)
    known = {"INPUT": prices, "FIELD": "price", "UNIT": "€", "GENUINE": "0"}
    outcome = qgis.run("opencity:rate", **inputs, **known, QUESTION=HOSTILE, AUTHENTICATION=stored)

    (layer,) = outcome.layers
    assert (layer["name"], layer["renderer"]) == (f"{HOSTILE}, rated by seer", "singlebandpseudocolor")
    with rasterio.open(layer["source"]) as raster:
        ratings = raster.read(1)
    assert ratings[np.isfinite(ratings)] == pytest.approx([4] * 100)
    assert f"{server.address}/chat/completions: {len(server.requests)}." in outcome.log
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert "3 meaning around 3000 €\n6 meaning around 6000 €" in server.requests[0].prompt
    assert commands and KEY not in repr([commands, outcome])
    files = [*qgis.profile.rglob("*.*"), *tmp_path.rglob("*.jsonl")]
    assert not [file for file in files if file.is_file() and KEY.encode() in file.read_bytes()]
    assert qgis.call(set_variable, "OPENCITY_API_KEY", None) is None


def test_a_refused_key_from_an_api_header(qgis, server, inputs):
    server.answer = lambda request: fails(401, f"Wrong key {KEY}")
    stored = qgis.call(store_key, "APIHeader", {"Authorization": f"Bearer {KEY}"})
    outcome = qgis.attempt("opencity:rate", **inputs, PRESET=4, AUTHENTICATION=stored)
    assert "401 Unauthorized. Check the key" in outcome.error and KEY not in repr(outcome)
    assert [request.headers["Authorization"] for request in server.requests] == [f"Bearer {KEY}"]
    assert "no measure of crime" in outcome.warnings[0]


def test_nothing_is_sent_past_the_cap_or_without_the_chosen_key(qgis, server, inputs):
    error = qgis.attempt("opencity:rate", **inputs, PRESET=0, MAX_PICTURES=0).error
    assert "“Most images to send”: 5 images would be sent" in error
    error = qgis.attempt("opencity:rate", **inputs, PRESET=0, AUTHENTICATION=KEY).error
    assert "no key could be read" in error and KEY not in error
    assert not server.requests
