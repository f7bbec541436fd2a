import geopandas
import numpy as np
import pandas
import pytest
import rasterio

from qgis_side.props import HOSTILE, add_memory_layer, square, write_ramp

POLYGONS = "Polygon?crs=EPSG:25832"
BOW_TIE = "POLYGON((550040 5800010,550050 5800020,550050 5800010,550040 5800020,550040 5800010))"


@pytest.fixture
def ramp(tmp_path):
    return write_ramp(tmp_path / "ramp.tif")


@pytest.mark.parametrize("output", ["TEMPORARY_OUTPUT", "joined.gpkg", "joined.shp"])
def test_every_row_and_attribute_survives(qgis, ramp, tmp_path, output):
    rows = [[square(20), "007"], [None, "0"], [square(500), "Jörg"], [BOW_TIE, "1e3"], [square(0), "東京"]]
    layer = qgis.call(add_memory_layer, f"{POLYGONS}&field=code:string", rows)
    outcome = qgis.run(
        "opencity:join", RASTER=ramp, INPUT=layer, OUTPUT=tmp_path / output if "." in output else output
    )
    (joined,) = outcome.layers
    assert [row["code"] for row in joined["rows"]] == [row[1] for row in rows]
    assert [row["score_mean"] for row in joined["rows"]] == pytest.approx([24.5, None, None, 44.5, 4.5])
    assert joined["name"] == f"Parcels: {HOSTILE}"
    assert [label for label in joined["legend"] if label.strip()] == ["more like", "less like", "no data"]
    assert any("2 of 5" in warning for warning in outcome.warnings)
    assert (tmp_path / "joined.qml").exists() == ("." in output)


@pytest.mark.parametrize("name", ["", "gpkg_contents", "SQLite_x", HOSTILE, "2024 Flurstücke/'東京'|" * 20])
def test_a_layer_may_have_any_name(qgis, ramp, name):
    layer = qgis.call(add_memory_layer, POLYGONS, [[square(0)]], name)
    (joined,) = qgis.run("opencity:join", RASTER=ramp, INPUT=layer).layers
    assert (joined["name"], joined["rows"][0]["score_mean"]) == (f"{name}: {HOSTILE}", 4.5)


def test_a_second_join_keeps_the_first_columns(qgis, ramp):
    layer = qgis.call(add_memory_layer, f"{POLYGONS}&field=Score_Mean:string", [[square(0), "mine"]])
    (joined,) = qgis.run("opencity:join", RASTER=ramp, INPUT=layer).layers
    assert (joined["rows"][0]["Score_Mean"], joined["rows"][0]["score2_mean"]) == ("mine", 4.5)


@pytest.mark.parametrize(
    ("kind", "keys"), [("integer", [9, 2, 2]), ("string", ["b", "a", "01"]), ("integer", [2, 5, 9])]
)
def test_a_field_called_fid_neither_sorts_nor_stops_a_geopackage(qgis, ramp, tmp_path, kind, keys):
    rows = [[square(10 * place), key] for place, key in enumerate(keys)]
    layer = qgis.call(add_memory_layer, f"{POLYGONS}&field=fid:{kind}", rows)
    (joined,) = qgis.run("opencity:join", RASTER=ramp, INPUT=layer, OUTPUT=tmp_path / "out.gpkg").layers
    assert [(row["fid"], row["score_mean"]) for row in joined["rows"]] == list(
        zip(keys, [4.5, 14.5, 24.5], strict=True)
    )


def join_selection(raster, layer):
    import processing
    from qgis.core import QgsProcessingFeatureSourceDefinition

    parameters = {
        "RASTER": raster,
        "INPUT": QgsProcessingFeatureSourceDefinition(layer, True),
        "OUTPUT": "memory:",
    }
    joined = processing.run("opencity:join", parameters)["OUTPUT"]
    return [feature["score_mean"] for feature in joined.getFeatures()], joined.renderer().type()


def test_a_selection_through_processing_run(qgis, ramp):
    layer = qgis.call(add_memory_layer, POLYGONS, [[square(0)], [square(10)], [square(20)]], "Parcels", [2])
    assert qgis.call(join_selection, ramp, layer) == [[14.5], "RuleRenderer"]


def test_curves_and_heights_come_back_as_they_were(qgis, ramp, tmp_path):
    circle = "CURVEPOLYGON Z(CIRCULARSTRING Z(550010 5800050 7,550030 5800050 7,550010 5800050 7))"
    layer = qgis.call(add_memory_layer, "CurvePolygonZ?crs=EPSG:25832", [[circle]])
    (joined,) = qgis.run("opencity:join", RASTER=ramp, INPUT=layer).layers
    assert joined["rows"][0]["score_mean"] == pytest.approx(19.5, abs=0.01)
    assert joined["source"].startswith("CurvePolygonZ")


def test_errors_name_the_layer(qgis, ramp):
    far = qgis.call(add_memory_layer, POLYGONS, [[square(9000)]], "Far away")
    assert "Far away" in qgis.attempt("opencity:join", RASTER=ramp, INPUT=far).error
    nowhere = qgis.call(add_memory_layer, "Polygon?crs=", [[square(0)]], "Nowhere")
    assert "Nowhere: the layer has no CRS" in qgis.attempt("opencity:join", RASTER=ramp, INPUT=nowhere).error


def test_outputs_that_would_lose_data_are_refused_first(qgis, ramp, tmp_path):
    parcels, store = tmp_path / "parcels.gpkg", tmp_path / "store.gpkg"
    table = geopandas.GeoSeries.from_wkt([square(0)], crs="EPSG:25832")
    table.to_file(parcels)
    table.to_file(store, layer="sewers")
    before = parcels.read_bytes(), store.read_bytes()
    for output, cause in [
        (parcels, "replace an input"),
        (store, "sewers"),
        (ramp / "out.gpkg", "cannot be written"),
    ]:
        outcome = qgis.attempt("opencity:join", RASTER=ramp, INPUT=parcels, OUTPUT=output)
        assert cause in outcome.error
        assert not outcome.statuses
    assert (parcels.read_bytes(), store.read_bytes()) == before


def add_file_layer(source, crs="", subset="", encoding=""):
    from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer, QgsVectorLayer

    layer = (
        QgsRasterLayer(source, "Scores") if source.startswith("GPKG:") else QgsVectorLayer(source, "Table")
    )
    assert layer.isValid()
    if crs:
        layer.setCrs(QgsCoordinateReferenceSystem(crs))
    if encoding:
        layer.setProviderEncoding(encoding)
    if subset:
        assert layer.setSubsetString(subset)
    return QgsProject.instance().addMapLayer(layer).id()


def test_a_raster_is_read_with_the_table_and_the_crs_that_qgis_shows(qgis, tmp_path):
    rasters = tmp_path / "two.gpkg"
    grid = (100, 100, 1, "EPSG:25833", rasterio.Affine(1, 0, 550000, 0, -1, 5800100), "float32")
    for table, slope in (("falling", -1), ("rising", 1)):
        with rasterio.open(rasters, "w", "GPKG", *grid, RASTER_TABLE=table, APPEND_SUBDATASET="YES") as file:
            file.write(np.tile(slope * np.arange(100, dtype="float32"), (1, 100, 1)))
    rows = [[square(10 * place), 1900 + place] for place in range(10)]
    inputs = {
        "RASTER": qgis.call(add_file_layer, f"GPKG:{rasters}:rising", "EPSG:25832"),
        "INPUT": qgis.call(add_memory_layer, f"{POLYGONS}&field=year:integer", rows),
    }
    assert qgis.run("opencity:join", **inputs).layers[0]["rows"][1]["score_mean"] == 14.5
    assert qgis.run("opencity:evaluate", **inputs, FIELD="year").outputs["SPEARMAN"] == pytest.approx(1)
    assert qgis.run("opencity:calibrate", **inputs, FIELD="year").layers[0]["crs"] == "EPSG:25832"


def test_a_label_table_is_read_as_qgis_shows_it(qgis, ramp, tmp_path):
    keys = ["Süd", "Öst", "Nörd", "Wëst"]
    rows = [[square(10 * place), key] for place, key in enumerate(keys)]
    layer = qgis.call(add_memory_layer, f"{POLYGONS}&field=code:string", rows)
    years = [
        pandas.DataFrame({"code": keys, "year": year, "price": prices})
        for year, prices in ((2023, [11, 12, 13, 14]), (2024, [14, 13, 12, 11]))
    ]
    book = tmp_path / "prices.xlsx"
    with pandas.ExcelWriter(book) as writer:
        for sheet, table in zip(["old", "new"], years, strict=True):
            table.to_excel(writer, sheet_name=sheet, index=False)
    pandas.concat(years).to_csv(tmp_path / "prices.csv", index=False, encoding="cp1252")

    def spearman(**table):
        inputs = {"RASTER": ramp, "INPUT": layer, "KEY": "code", "TABLE_FIELD": "price"}
        return qgis.run("opencity:evaluate", **inputs, **table).outputs["SPEARMAN"]

    filtered = qgis.call(add_file_layer, tmp_path / "prices.csv", "", "year = '2023'", "windows-1252")
    assert spearman(TABLE_LAYER=filtered) == pytest.approx(1)
    assert spearman(TABLE=qgis.call(add_file_layer, f"{book}|layername=new")) == pytest.approx(-1)
    assert spearman(TABLE=f"{book}|layername=old") == pytest.approx(1)
