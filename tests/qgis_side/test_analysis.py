"""Evaluate, calibrate and predict, from the toolbox."""

import json
from pathlib import Path

import geopandas
import pytest
import rasterio

from qgis_side.props import HOSTILE, add_memory_layer, square, write_ramp

POLYGONS = "Polygon?crs=EPSG:25832"


def colour_of(layer, label):
    from qgis.core import QgsProject

    renderer = QgsProject.instance().mapLayer(layer).renderer()
    if renderer.type() == "paletted":
        return next(entry.color.name() for entry in renderer.classes() if entry.label == label)
    return next(entry.symbol().color().name() for entry in renderer.categories() if entry.label() == label)


@pytest.fixture
def ramp(tmp_path):
    return write_ramp(tmp_path / "ramp.tif")


def test_evaluate_footprints(qgis, ramp, tmp_path):
    layer = qgis.call(add_memory_layer, POLYGONS, [[square(10, 80)]], "Roofs")
    outputs = qgis.run("opencity:evaluate", RASTER=ramp, INPUT=layer, OUTPUT=tmp_path / "r.json").outputs
    assert (
        outputs["ROC_AUC"]
        == json.loads((tmp_path / "r.json").read_text("utf-8"))["roc_auc"]
        == pytest.approx(0.5)
    )
    page = Path(outputs["REPORT"]).read_text(encoding="utf-8")
    assert "inside Roofs" in page and HOSTILE not in page


def test_evaluate_numbers_in_text_with_a_code_for_unknown(qgis, ramp):
    rows = [
        [square(10 * place), value]
        for place, value in enumerate(["1,5", "2,5", "-99999999", "4", "k.A.", "9"])
    ]
    layer = qgis.call(add_memory_layer, f"{POLYGONS}&field=price:string", rows)
    inputs = {"RASTER": ramp, "INPUT": layer, "FIELD": "price"}
    error = qgis.attempt("opencity:evaluate", **inputs, UNKNOWN="k.A.").error
    assert "Parcels, field price: '-99999999' in row" in error
    assert qgis.run("opencity:evaluate", **inputs, UNKNOWN="k.A.; -99999999").outputs[
        "SPEARMAN"
    ] == pytest.approx(1)


def test_calibrate_with_dates(qgis, ramp):
    rows = [[square(10 * place), f"{1900 + 10 * place}-06-01"] for place in range(10)]
    layer = qgis.call(add_memory_layer, f"{POLYGONS}&field=built:date", rows)
    (years,) = qgis.run("opencity:calibrate", RASTER=ramp, INPUT=layer, FIELD="built").layers
    assert (years["name"], years["renderer"]) == (f"built, from {HOSTILE}", "singlebandpseudocolor")
    with rasterio.open(years["source"]) as raster:
        assert raster.read(1)[0, 5::20].tolist() == [1905, 1925, 1945, 1965, 1985]


def test_predict_from_a_table_and_then_from_the_saved_model(qgis, town, town_cloud, tmp_path):
    inputs, model = {"CLOUD": town_cloud, "INPUT": town.census}, tmp_path / "density.npz"
    table = {"TABLE": town.population, "TABLE_FIELD": "population", "KEY": "area_id", "PER_KM2": True}
    outcome = qgis.run("opencity:predict", **inputs, **table, SAVE_MODEL=model)
    (layer,) = outcome.layers
    assert (layer["name"], layer["renderer"]) == ("Predicted population per km²", "RuleRenderer")
    assert [row["area_id"] for row in layer["rows"]] == geopandas.read_file(town.census)["area_id"].tolist()
    assert sum(row["predicted_training"] for row in layer["rows"]) == 24
    assert "90% confidence" in Path(outcome.outputs["REPORT"]).read_text(encoding="utf-8")
    assert any("With 24 labels" in warning for warning in outcome.warnings)
    (again,) = qgis.run("opencity:predict", CLOUD=town_cloud, INPUT=layer["id"], SAVED_MODEL=model).layers
    assert [row["predicted2"] for row in again["rows"]] == pytest.approx(
        [row["predicted"] for row in layer["rows"]]
    )


def test_predict_categories_from_another_layer_with_a_raster(qgis, town, town_cloud, tmp_path):
    labels = {
        "LABELS": town.buildings,
        "LABELS_FIELD": "style",
        "RASTER": tmp_path / "style.tif",
        "CELL_SIZE": 5,
    }
    layers = qgis.run("opencity:predict", CLOUD=town_cloud, INPUT=town.sales, **labels).layers
    legends = {layer["renderer"]: set(layer["legend"]) for layer in layers}
    assert legends["categorizedSymbol"] & legends["paletted"] == {"modern", "old", "suburban"}
    first, second = (qgis.call(colour_of, layer["id"], "old") for layer in layers)
    assert first == second


def test_predict_with_no_field_loads_a_probability_raster(qgis, town, town_cloud):
    (layer,) = qgis.run("opencity:predict", CLOUD=town_cloud, INPUT=town.buildings, CELL_SIZE=10).layers
    assert (layer["name"], layer["renderer"]) == ("Probability of buildings", "singlebandpseudocolor")


def test_predict_refuses_counts_by_area_for_buildings(qgis, town, town_cloud):
    inputs = {
        "CLOUD": town_cloud,
        "INPUT": town.buildings,
        "LABELS": town.census,
        "LABELS_FIELD": "buildings",
    }
    assert "looks like a count or total" in qgis.attempt("opencity:predict", **inputs).error
    (layer,) = qgis.run("opencity:predict", **inputs, QUANTITY=2).layers
    assert len(layer["rows"]) == 108
