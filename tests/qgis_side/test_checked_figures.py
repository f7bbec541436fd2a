"""Drawing points, labelling them in their form, and estimating, as a user does in QGIS."""

import json

import geopandas
import pytest

from support.covers import MAPPED, NAMES, WEST, boxes, class_raster

pytestmark = pytest.mark.slow


@pytest.fixture
def cover(tmp_path):
    return class_raster(MAPPED).write(tmp_path / "cover.tif")


def label_by_form(source, west):
    """Choose from the drop-down by the true stripes. Return its entries, and the columns that show."""
    from qgis.core import QgsProject, QgsVectorLayer

    layer = QgsProject.instance().mapLayer(source) or QgsVectorLayer(source)
    index = layer.fields().indexOf("label")
    entries = [next(iter(entry.values())) for entry in layer.editorWidgetSetup(index).config()["map"][1:]]
    layer.startEditing()
    for point in layer.getFeatures():
        x = point.geometry().asPoint().x() - west
        layer.changeAttributeValue(point.id(), index, entries[(x > 20) + (x > 65)])
    assert layer.commitChanges()
    return entries, [column.name for column in layer.attributeTableConfig().columns() if not column.hidden]


def test_points_are_drawn_labelled_extended_and_turned_into_figures(qgis, cover, tmp_path):
    saved = tmp_path / "points.gpkg"
    (points,) = qgis.run("opencity:drawsample", RASTER=cover, COUNT=100, OUTPUT=saved).layers
    assert (points["name"], points["legend"]) == ("Cover: points to check", ["to label", "labelled"])
    form = [[*NAMES, "other", "unsure"], ["id", "label"]]
    assert qgis.call(label_by_form, points["id"], WEST) == form
    assert "would lose its labels" in qgis.attempt("opencity:drawsample", RASTER=cover, OUTPUT=saved).error
    (longer,) = qgis.run("opencity:drawsample", RASTER=cover, COUNT=50, EXTEND=points["id"]).layers
    assert [bool(row["label"]) for row in longer["rows"]] == [True] * 100 + [False] * 50
    assert qgis.call(label_by_form, longer["id"], WEST) == form

    boxes((0, 0, 40, 100), (40, 0, 100, 100), part=["West", "East"]).to_file(tmp_path / "zones.gpkg")
    outcome = qgis.run(
        "opencity:estimatearea",
        RASTER=cover,
        INPUT=longer["id"],
        ZONES=tmp_path / "zones.gpkg",
        GROUP_FIELD="part",
        SUMS="green = tree + low vegetation",
        REPORT=tmp_path / "report.html",
        OUTPUT=tmp_path / "figures.json",
    )
    figures = json.loads((tmp_path / "figures.json").read_bytes())
    assert (figures["design"], figures["points"]["used"], list(figures["groups"])) == (
        "drawn",
        150,
        ["West", "East"],
    )
    assert figures["sums"]["green"]["low"] < 80 < figures["sums"]["green"]["high"] < 90
    assert outcome.outputs["SUMMARY"] == figures["summary"] and "West" in (
        tmp_path / "report.html"
    ).read_text("utf-8")


def test_points_from_the_command_line_open_with_their_form(qgis, cover, tmp_path, log):
    from opencity import draw_sample

    points = draw_sample(cover, tmp_path / "points.shp", count=5, reporter=log).output
    assert qgis.call(label_by_form, points, WEST) == [[*NAMES, "other", "unsure"], ["id", "label"]]


def test_class_columns_keep_their_units_in_a_shapefile_and_replace_nothing(qgis, cover, tmp_path):
    boxes((0, 0, 20, 10), tree_pct=["mine"]).to_file(tmp_path / "zones.gpkg")
    qgis.run("opencity:join", RASTER=cover, INPUT=tmp_path / "zones.gpkg", OUTPUT=tmp_path / "joined.shp")
    row = geopandas.read_file(tmp_path / "joined.shp").iloc[0]
    assert (row.tree_pct, row.tree_pct_2, row.low__pct_2, round(row.low_v_m2_2)) == ("mine", 0, 50, 100)
