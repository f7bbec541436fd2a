"""The algorithms on the sample town, with the real model."""

import json
import os
import subprocess
from xml.etree import ElementTree

import psutil
import pytest
import rasterio

from qgis_side.props import HOSTILE, words_of
from qgis_side.session import qgis_environment, qgis_prefix

LAKE_SHORE = "550200,550260,5800240,5800270 [EPSG:25832]"


def test_inspect_tells_place_and_size_and_shows_a_preview(qgis, town):
    outcome = qgis.run("opencity:inspect", INPUT=town.mesh)
    assert outcome.outputs["CRS"].startswith("EPSG:25832")
    assert outcome.outputs["SQUARE_KM"] == pytest.approx(0.09, abs=0.01)
    assert [(layer["name"], layer["crs"]) for layer in outcome.layers] == [("town from above", "EPSG:25832")]


def test_a_score_is_named_and_has_a_legend_in_words(qgis, town_cloud, tmp_path):
    options = {"CELL_SIZE": 2, "LEVELS": [2, 3], "OUTPUT": tmp_path / "score.tif"}
    outcome = qgis.run("opencity:score", CLOUD=town_cloud, POSITIVE="-tree\n\nbush ", **options)
    (layer,) = outcome.layers
    assert (layer["name"], layer["renderer"]) == ("-tree, bush", "singlebandpseudocolor")
    assert any(0 < step < 100 for step in outcome.progress)
    with rasterio.open(tmp_path / "score.tif") as raster:
        assert (raster.res, json.loads(raster.tags()["LEVELS"])) == ((2, 2), [2, 3])


def test_classes_show_literally_in_the_legend_and_on_the_sheet(qgis, town, town_cloud, tmp_path):
    (layer,) = qgis.run("opencity:classify", CLOUD=town_cloud, CLASSES=f"water\n{HOSTILE}").layers
    assert layer["legend"][-2:] == ["water", HOSTILE]
    qgis.run("opencity:exportmap", INPUT=layer["id"], TITLE="Land cover", OUTPUT=tmp_path / "map.svg")
    words = words_of(tmp_path / "map.svg")
    assert words.count(HOSTILE) == 2  # The legend's heading and its entry. The note gives the method.
    assert "Band 1" not in words

    (joined,) = qgis.run("opencity:join", RASTER=layer["id"], INPUT=town.parcels).layers
    assert (joined["renderer"], "water" in joined["legend"]) == ("categorizedSymbol", True)


def test_outline_and_coverage(qgis, town_cloud):
    outcome = qgis.run("opencity:outline", CLOUD=town_cloud)
    assert sorted(layer["renderer"] for layer in outcome.layers) == ["singleSymbol", "singlebandpseudocolor"]
    with rasterio.open(outcome.outputs["OUTPUT"]) as raster:
        assert 2 < raster.read(1, masked=True).mean() <= 4


def test_mistakes_get_a_sentence_and_no_traceback(qgis, town_cloud, town, tmp_path):
    for algorithm, parameters, cause in [
        ("score", {"CLOUD": town_cloud, "POSITIVE": " \n"}, "“Look for”: no phrase"),
        ("score", {"CLOUD": tmp_path, "POSITIVE": "tree"}, str(tmp_path)),
        ("build", {}, "either a mesh or an orthophoto"),
        ("build", {"INPUT": tmp_path / "gone.obj"}, "gone.obj"),
        ("build", {"INPUT": town.mesh, "ORIGIN": "1;2"}, "3 numbers"),
    ]:
        error = qgis.attempt(f"opencity:{algorithm}", **parameters).error
        assert cause in error
        assert "\n" not in error


def run_as_a_script(name, parameters):
    import processing

    return processing.run(name, parameters)


def test_cancel_leaves_no_process_and_the_model_then_finishes_the_job(qgis, town, tmp_path):
    cloud, place = tmp_path / "shore.opencity", {"INPUT": town.mesh, "EXTENT": LAKE_SHORE}
    assert "Cancelled" in qgis.attempt("opencity:build", cancel_when="Building", OUTPUT=cloud, **place).error
    assert psutil.Process(qgis.process.pid).children(recursive=True) == []

    outputs = {"cloud": cloud, "map": tmp_path / "map.svg"}
    outcome = qgis.run("opencity:meshtomap", PARCELS=town.parcels, POSITIVE="water", **place, **outputs)
    layers = {(layer["name"], layer["renderer"]): layer for layer in outcome.layers}
    assert set(layers) == {
        ("water", "singleSymbol"),
        ("parcels: water", "categorizedSymbol"),
        ("water", "singlebandpseudocolor"),
        ("parcels: water", "RuleRenderer"),
        ("shore: outline", "singleSymbol"),
    }
    assert layers["water", "singleSymbol"]["rows"]
    answered = layers["parcels: water", "categorizedSymbol"]["rows"]
    assert "water" in {row["land_use"] for row in answered if row["answer"] == "yes"}
    seen = [row for row in layers["parcels: water", "RuleRenderer"]["rows"] if row["score_mean"] is not None]
    assert max(seen, key=lambda row: row["score_mean"])["land_use"] == "water"
    words = words_of(tmp_path / "map.svg")
    assert "Looked for: “water”" in words
    assert "unsure" in words
    assert "Scores rank" not in words

    # A script that knows only the first four outputs still runs, and an absent thing still gets its map.
    outputs |= {"score": tmp_path / "score.tif", "joined": tmp_path / "joined.gpkg"}
    given = {"PARCELS": town.parcels, "POSITIVE": "volcano", **place, **outputs}
    results = qgis.call(run_as_a_script, "opencity:meshtomap", given)
    assert all(results[name] == str(path) for name, path in outputs.items())
    assert "volcano: none found" in words_of(tmp_path / "map.svg")


def resting_milliseconds():
    from qgis.core import QgsApplication

    return QgsApplication.taskManager().threadPool().expiryTimeout()


def test_a_tasks_thread_never_ends_and_takes_the_definition_of_a_crs_with_it(qgis):
    assert qgis.call(resting_milliseconds) < 0


def test_qgis_process_with_relative_paths(qgis, town_cloud, tmp_path):
    def qgis_process(*words):
        command = [qgis_prefix() / "bin" / "qgis_process", *words]
        path = f"{command[0].parent}{os.pathsep}{os.environ['PATH']}"  # Ahead of a virtual one.
        return subprocess.check_output(command, env=qgis_environment(qgis.profile, PATH=path), cwd=tmp_path)

    qgis_process("plugins", "enable", "opencity")
    qgis_process("run", "opencity:score", "--", f"CLOUD={town_cloud}", "POSITIVE=Bäume", "OUTPUT=trees.tif")
    sheet = "INPUT=trees.tif", "PAPER=A3", "ORIENTATION=2", "OUTPUT=trees.svg"
    said = qgis_process("--json", "run", "opencity:exportmap", "--", *sheet)
    words = words_of(tmp_path / json.loads(said)["results"]["OUTPUT"])
    height = ElementTree.parse(tmp_path / "trees.svg").getroot().get("height")
    assert round(float(height.removesuffix("mm"))) == 420
    assert "Bäume" in words
    assert "more like" in words
