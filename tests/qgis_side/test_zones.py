"""Land cover by zone, from the dialog to the words on its sheet."""

import datetime
import json
import re

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.features import geometry_mask

import opencity
from opencity.reporting import Reporter
from qgis_side.props import HOSTILE, SOUTH, WEST, add_memory_layer, words_of

ALGORITHM = "opencity:landcoverbyzone"
ZONES = "Polygon?crs=EPSG:25832&field=code:integer&field=name:string(0)&field=tree_pct:string"
LONG = "Bahnhofsviertel Süd-Ost mit dem ehemaligen Güterbahnhof " * 9


def box(west, south, east, north):
    return shapely.box(WEST + west, SOUTH + south, WEST + east, SOUTH + north)


def percent(raster, shape, *classes):
    """Count the cells, whose edges the shapes here follow."""
    with rasterio.open(raster) as file:
        cells = file.read(1)[geometry_mask([shape], file.shape, file.transform, invert=True)]
        numbers = [json.loads(file.tags()["CLASSES"]).index(name) + 1 for name in classes]
    return 100 * np.isin(cells, numbers).sum() / np.isfinite(cells).sum()


def labels_of(layer):
    from qgis.core import QgsExpression, QgsExpressionContext, QgsProject

    layer = QgsProject.instance().mapLayer(layer)
    expression, context = QgsExpression(layer.labeling().settings().fieldName), QgsExpressionContext()
    return [context.setFeature(it) or expression.evaluate(context) for it in layer.getFeatures()]


def test_the_layer_and_the_sheet_have_each_zones_figures(qgis, town_cloud, tmp_path):
    shapes = {
        "Block 10": box(10, 10, 150, 150),
        "Block 2": box(100, 100, 290, 200),
        HOSTILE: box(10, 200, 100, 290),
        "東京": box(200, 10, 290, 90),
        LONG: box(200, 210, 290, 290),
        "Far": box(900, 0, 1000, 100),
    }
    rows = [[shape.wkt, 7, name, "mine"] for name, shape in shapes.items()] + [[None, 7, None, "mine"]]
    zones = qgis.call(add_memory_layer, ZONES, rows, "Blocks")
    sheet, raster = tmp_path / "sheet.svg", tmp_path / "cover.tif"
    wording = {"IMAGERY_DATE": "[% 2+2 %]", "DPI": 50}
    done = qgis.run(ALGORITHM, CLOUD=town_cloud, INPUT=zones, SHEET=sheet, RASTER=raster, **wording)

    (layer,) = (it for it in done.layers if "rows" in it)
    words = words_of(sheet)
    for row, (name, shape) in zip(layer["rows"][:4], shapes.items(), strict=False):
        trees, sealed = percent(raster, shape, "tree"), percent(raster, shape, "building", "sealed")
        assert (row["name"], row["tree_pct"]) == (name, "mine")
        assert (row["tree_pct_2"], row["all_sealed_pct"]) == pytest.approx((trees, sealed), abs=0.01)
        printed = words.replace("<1", "0").partition(f"{name} {shape.area / 1e4:.2f} ")[2].split()[:2]
        assert list(map(int, printed)) == pytest.approx([trees, sealed], abs=0.501)  # A half goes either way.
    assert (layer["rows"][5]["tree_pct_2"], layer["rows"][5]["unseen_pct"]) == (None, 100)
    assert "Far 1.00 – – – – – – – 100" in words and "(no name) –" in words
    assert re.search(r"Bahnhofsviertel.{30,120}…", words)
    assert words.index("Block 2 1.90") < words.index("Block 10 1.96")

    union = shapely.union_all(list(shapes.values()))  # The two blocks overlap.
    assert done.outputs["TREE_PCT"] == pytest.approx(percent(raster, union, "tree"), abs=0.01)
    assert f"Sealed, incl. buildings {done.outputs['SEALED_PCT']:.0f}% from the map, not checked" in words
    assert f"Imagery of [% 2+2 %] · Made on {datetime.date.today()}" in words
    assert "Not checked" in words and "Method: " in words and "Buildings Paving Tree canopy" in words
    assert layer["legend"][0] == "40% or more"
    first = layer["rows"][0]
    label = f"Block 10\n{first['tree_pct_2']:.0f}% trees\n{first['all_sealed_pct']:.0f}% sealed"
    assert qgis.call(labels_of, layer["id"])[0] == label

    qgis.run("opencity:exportmap", INPUT=raster, DPI=50, OUTPUT=tmp_path / "map.svg")
    words = words_of(tmp_path / "map.svg")
    assert "building sealed tree low vegetation" in words and "Method: " in words and "Band" not in words


def test_check_points_correct_the_headline_and_many_zones_take_more_pages(qgis, town_cloud, tmp_path):
    shapes = [box(10, 10, 290, 140)] + [box(10 + 4 * step, 150, 14 + 4 * step, 290) for step in range(70)]
    names = ["South", *(f"Strip {step}" for step in range(70))]
    zones = geopandas.GeoDataFrame({"name": names}, geometry=shapes, crs=25832).to_crs(4326)
    zones.to_file(tmp_path / "zones.gpkg")
    covers = opencity.open_cloud(town_cloud).classify(preset="land-cover", reporter=Reporter())
    points = opencity.draw_sample(covers, count=80, area=zones, reporter=Reporter())
    points["label"] = np.where(points.geometry.x < WEST + 200, "tree", "building")
    points.to_file(tmp_path / "points.gpkg")
    expected = opencity.estimate_area(
        covers, points, area=zones, sums="both=building+sealed", reporter=Reporter()
    )

    files = {"SHEET": tmp_path / "sheet.svg", "REPORT": tmp_path / "check.html", "OUTPUT": tmp_path / "z.shp"}
    inputs = {"INPUT": tmp_path / "zones.gpkg", "CHECK_POINTS": tmp_path / "points.gpkg"}
    done = qgis.run(ALGORITHM, CLOUD=town_cloud, **inputs, **files, DPI=50)

    first, *further = map(words_of, [files["SHEET"], *sorted(tmp_path.glob("sheet-*.svg"))])
    for title, figures in (("canopy", expected["classes"]["tree"]), ("buildings", expected["sums"]["both"])):
        assert "{} {pct:.0f}% 95% interval: {low:.0f} to {high:.0f}%".format(title, **figures) in first
    assert done.outputs["TREE_PCT"] == pytest.approx(expected["classes"]["tree"]["pct"], abs=0.01)
    accuracy = expected["accuracy"]["overall"]["pct"]
    assert f"Checked at 80 points The map was right on {accuracy:.0f}%" in first
    assert "Not checked" not in first and "Make larger groups" not in first
    assert len(further) == 2 and all(f"Page {n} of 3" in page for n, page in enumerate(further, 2))
    assert re.findall(r"South|Strip \d+|checked at", " ".join(further)) == [
        names[0],
        "checked at",
        *names[1:],
    ]
    assert "South" in files["REPORT"].read_text(encoding="utf-8")
    assert {"tree_pct", "low_veg_m2", "low_ve_pct"} < set(geopandas.read_file(files["OUTPUT"]).columns)


def test_refusals_leave_earlier_results_whole(qgis, town_cloud, tmp_path):
    earlier = {"SHEET": tmp_path / "sheet.pdf", "RASTER": tmp_path / "cover.tif"}
    for path in earlier.values():
        path.write_text("earlier")
    far = qgis.call(add_memory_layer, ZONES, [[box(900, 0, 950, 50).wkt, 1, "a", ""]], "Far blocks")
    empty = qgis.call(add_memory_layer, ZONES, [], "Empty")
    for parameters, cause in [
        ({"INPUT": empty}, "Empty: the layer has no polygons"),
        ({"INPUT": far, "NAME_FIELD": "nom"}, "no field “nom”"),
        ({"INPUT": far, "SHEET": tmp_path / "sheet.docx"}, "End the name in .pdf"),
        ({"INPUT": far, "RASTER": town_cloud / "cover.tif"}, "inside an input"),
        ({"INPUT": far}, "Far blocks: no zone lies on"),
    ]:
        assert cause in qgis.attempt(ALGORITHM, CLOUD=town_cloud, **earlier | parameters).error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 2


def test_the_dialog_of_render_loads_the_photo_and_the_styled_heights(qgis, town):
    extent = f"{WEST},{WEST + 40},{SOUTH},{SOUTH + 40} [EPSG:25832]"
    options = {"EXTENT": extent, "CELL_SIZE": 0.5, "HEIGHTS": "TEMPORARY_OUTPUT"}
    layers = {it["name"]: it for it in qgis.run("opencity:render", INPUT=town.mesh, **options).layers}
    assert layers["town: orthophoto"]["renderer"] == "multibandcolor"
    assert layers["town: height above ground"]["renderer"] == "singlebandpseudocolor"
