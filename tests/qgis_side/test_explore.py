"""similar, explain and exportpoints in real QGIS."""

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Transformer

from qgis_side.props import HOSTILE, add_memory_layer
from support.explore import Sheet

LAKE, ROAD = (550_250, 5_800_255), (550_265, 5_800_225)


def draw_points(layer_id, path, pixels):
    """Inside QGIS: wait for the layer's index, and draw the town."""
    import time

    from qgis import core
    from qgis.PyQt.QtCore import QSize

    layer, deadline = core.QgsProject.instance().mapLayer(layer_id), time.monotonic() + 120
    while core.QgsApplication.taskManager().countActiveTasks() or not layer.dataProvider().hasValidIndex():
        assert time.monotonic() < deadline, "QGIS made no index"
        core.QgsApplication.processEvents()
        time.sleep(0.02)
    settings = core.QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setOutputSize(QSize(pixels, pixels))
    settings.setExtent(core.QgsRectangle(550_000, 5_800_000, 550_300, 5_800_300))
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(path)
    renderer = layer.renderer3D()
    return {
        "renderer": layer.renderer().type(),
        "3d": renderer and renderer.type(),
        "attributes": [attribute.name() for attribute in layer.attributes().attributes()],
    }


def colour_at(path, place):
    return np.asarray(Image.open(path).convert("RGB"), int)[5_800_300 - place[1], place[0] - 550_000]


def test_similar_takes_a_click_in_any_crs_and_a_selection(qgis, town_cloud):
    points = [[f"POINT({x} {y})"] for x, y in (LAKE, ROAD)]
    layer = qgis.call(add_memory_layer, "Point?crs=EPSG:25832", points, HOSTILE)
    clicks = {
        "AT": "{},{} [EPSG:4326]".format(*Transformer.from_crs(25832, 4326, always_xy=True).transform(*LAKE)),
        "NOT_AT": "{},{} [EPSG:25832]".format(*ROAD),
    }
    (shown,) = qgis.run("opencity:similar", CLOUD=town_cloud, **clicks).layers
    assert shown["name"] == "Like {}, {} (not {}, {})".format(*LAKE, *ROAD)
    assert shown["renderer"] == "singlebandpseudocolor"
    with rasterio.open(shown["source"]) as raster:
        (lake,), (road,) = raster.sample([LAKE, ROAD], 1)
    assert lake > 0.9 > 0.1 > road

    (shown,) = qgis.run("opencity:similar", CLOUD=town_cloud, FEATURES=layer).layers
    assert shown["name"] == f"Like 2 of {HOSTILE}"
    assert "has no points there" in qgis.attempt("opencity:similar", CLOUD=town_cloud, AT="0,0").error


def test_explain_shows_prompts_and_names_literally(qgis, town_cloud):
    rows = [["POINT({} {})".format(*ROAD), "road"], ["POINT({} {})".format(*LAKE), HOSTILE]]
    layer = qgis.call(add_memory_layer, "Point?crs=EPSG:25832&field=address:string", rows)
    chosen = {"FEATURES": layer, "LABEL": "address", "VIEWS": 2}
    outcome = qgis.run("opencity:explain", CLOUD=town_cloud, POSITIVE=f"water\n{HOSTILE}", **chosen)
    sheet, (places,) = Sheet(outcome.outputs["OUTPUT"]), outcome.layers
    assert sheet.texts["h1"] == [f"The views behind the score: water, {HOSTILE}"]
    assert [row["Place"] for row in sheet.rows] == [f"Best: {HOSTILE}", "Worst: road"]
    assert len(sheet.pictures) == 4
    assert (places["name"], places["crs"]) == (f"water, {HOSTILE}: places shown", "EPSG:25832")
    assert [row["name"] for row in places["rows"]] == [HOSTILE, "road"]


@pytest.mark.parametrize("prompt", ["", "water"])
def test_qgis_draws_the_exported_points(qgis, town_cloud, tmp_path, prompt):
    (layer,) = qgis.run("opencity:exportpoints", CLOUD=town_cloud, POSITIVE=prompt).layers
    assert (layer["name"], layer["crs"]) == (prompt or "town", "EPSG:25832")
    assert layer["source"].endswith(".laz")
    drawn = qgis.call(draw_points, layer["id"], tmp_path / "map.png", 300)
    lake, road = (colour_at(tmp_path / "map.png", place) for place in (LAKE, ROAD))
    assert drawn["3d"] == "pointcloud"
    if prompt:
        assert (drawn["renderer"], "score" in drawn["attributes"]) == ("ramp", True)
        assert lake[1] > 100 > 20 > road[1]  # The ramp's green rises from 1, where there is no lead.
    else:
        assert drawn["renderer"] == "rgb"
        assert lake[2] - lake[0] > 50
        assert np.ptp(road) < 20 < road.min() < 220

    for pixels in 60, 390:  # The white canvas shows nowhere between the points.
        qgis.call(draw_points, layer["id"], tmp_path / "map.png", pixels)
        assert (np.asarray(Image.open(tmp_path / "map.png")) == 255).all(axis=2).mean() < 0.01

    again = qgis.attempt("opencity:exportpoints", CLOUD=town_cloud, POSITIVE="road", OUTPUT=layer["source"])
    assert "QGIS would show the earlier points" in again.error
