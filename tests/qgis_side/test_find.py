"""Finding things and answering for features, on the sample town with the real model."""

import csv

import geopandas as gpd
import pytest
import shapely

from opencity.scoring.question import read_question
from qgis_side.props import HOSTILE, add_memory_layer, words_of

COLUMNS = ["rank", "confidence", "area_m2", "lon", "lat"]


@pytest.fixture(scope="module")
def places(town):
    """A parcel of the lake, and the one that lies farthest from it, as WKT."""
    parcels = gpd.read_file(town.parcels).to_crs(25832)
    lake = max(parcels.geometry[parcels.land_use == "water"], key=shapely.area)
    far = max(parcels.geometry, key=lake.distance)
    return shapely.MultiPolygon(shapely.get_parts(lake)).wkt, shapely.MultiPolygon(shapely.get_parts(far)).wkt


def test_finds_come_with_their_count_and_area_and_a_question_to_keep(qgis, town_cloud, tmp_path):
    files = {"RASTER": "found.tif", "SHEET": "water.html", "SAVE_QUESTION": "water.json"}
    files = {name: tmp_path / file for name, file in files.items()}
    outcome = qgis.run("opencity:find", CLOUD=town_cloud, POSITIVE="water", SHEET_COUNT=1, **files)
    finds, raster = sorted(outcome.layers, key=lambda layer: layer["name"])
    assert (finds["name"], finds["fields"], finds["crs"]) == ("water", COLUMNS, "EPSG:25832")
    assert (raster["name"], raster["renderer"]) == ("water: confidence", "singlebandpseudocolor")
    assert outcome.outputs["COUNT"] == len(finds["rows"]) > 0
    assert outcome.outputs["AREA_M2"] == pytest.approx(sum(row["area_m2"] for row in finds["rows"]))
    assert f"{len(finds['rows'])} found" in outcome.log
    assert all(outcome.outputs[name] == str(path) and path.exists() for name, path in files.items())

    qgis.run("opencity:find", CLOUD=town_cloud, QUESTION=files["SAVE_QUESTION"], OUTPUT=tmp_path / "list.csv")
    with (tmp_path / "list.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["lon"]) for row in csv.DictReader(file)] == [row["lon"] for row in finds["rows"]]


def test_an_absent_thing_gives_an_empty_layer_that_says_so(qgis, town_cloud, tmp_path):
    outcome = qgis.run("opencity:find", CLOUD=town_cloud, POSITIVE="volcano", OUTPUT=tmp_path / "none.gpkg")
    (layer,) = outcome.layers
    assert (layer["name"], layer["rows"], layer["fields"][1:]) == ("volcano: none found", [], COLUMNS)
    assert (outcome.outputs["COUNT"], outcome.outputs["AREA_M2"]) == (0, 0)
    assert "None found" in outcome.log


def find_with_selection(cloud, layer, question):
    from qgis.core import QgsProcessingFeatureSourceDefinition

    selected = QgsProcessingFeatureSourceDefinition(layer, True)
    parameters = {"CLOUD": cloud, "POSITIVE": "water", "YES": selected, "SAVE_QUESTION": question}
    return run("opencity:find", parameters)["error"]  # noqa: F821


def test_only_the_selected_features_of_a_memory_layer_are_examples(qgis, town_cloud, places, tmp_path):
    points = [[shapely.from_wkt(place).representative_point().wkt] for place in places]
    layer = qgis.call(add_memory_layer, "Point?crs=EPSG:25832", points, "Examples", [1])
    assert qgis.call(find_with_selection, town_cloud, layer, tmp_path / "question.json") == ""
    assert [example.is_yes for example in read_question(tmp_path / "question.json").examples] == [True]


def test_answers_are_added_beside_a_users_own_columns(qgis, town_cloud, places):
    unseen = "MULTIPOLYGON(((0 0,9 0,9 9,0 0)))"
    rows = [[shape, "mine"] for shape in (*places, unseen)]
    parcels = qgis.call(add_memory_layer, "MultiPolygon?crs=EPSG:25832&field=Answer:string", rows, HOSTILE)
    outcome = qgis.run("opencity:ask", CLOUD=town_cloud, INPUT=parcels, POSITIVE="water")
    (layer,) = outcome.layers
    own, answer, _ = layer["fields"]
    assert [(row[own], row[answer]) for row in layer["rows"]] == [("mine", it) for it in ("yes", "no", None)]
    assert (layer["name"], layer["legend"]) == (f"{HOSTILE}: water", ["yes", "no", "unsure or not seen"])
    assert [outcome.outputs[f"{name}_COUNT"] for name in ("YES", "NO", "UNSURE")] == [1, 1, 0]


def test_options_learn_from_a_field_and_show_literally(qgis, town_cloud, places, tmp_path):
    options = ["water", HOSTILE]
    rows = [list(row) for row in zip(places, options, strict=True)]
    parcels = qgis.call(add_memory_layer, "MultiPolygon?crs=EPSG:25832&field=kind:string", rows)
    known = {"OPTIONS": "\n".join(options), "EXAMPLES": parcels, "FIELD": "kind"}
    (layer,) = qgis.run("opencity:ask", CLOUD=town_cloud, INPUT=parcels, **known).layers
    assert layer["rows"][0]["answer"] == "water"
    assert layer["legend"][:2] == options
    qgis.run("opencity:exportmap", INPUT=layer["id"], OUTPUT=tmp_path / "map.svg")
    assert f"Classes: “water”, “{HOSTILE}”" in words_of(tmp_path / "map.svg")
