import csv
import datetime
import json
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window, subdivide

from opencity import OpenCityError, join
from opencity.analysis.overlay import cover
from opencity.analysis.zonal import zonal_statistics
from opencity.cli import main
from opencity.geometry import Frame, Grid
from opencity.io.layers import read_layer, single_parts
from opencity.io.raster import Raster

COLUMNS = ["score_mean", "score_min", "score_max", "score_std", "score_cover"]
NULLS = [np.nan] * 5
SQUARE = shapely.box(550000, 5800000, 550001, 5800001)


@pytest.fixture
def raster(tmp_path, write_raster):
    return write_raster(tmp_path / "score.tif", [[1, 2, np.nan], [4, 8, 16]])


@pytest.mark.parametrize("crs", ["EPSG:25832", "EPSG:4326", "EPSG:3857", "EPSG:31467"])
def test_statistics_of_every_kind_of_geometry_in_any_crs(tmp_path, raster, write_layer, log, crs):
    cases = {
        "POLYGON((0 0,1.5 0,1.5 1,0 1,0 0))": [16 / 3, 4, 8, (32 / 9) ** 0.5, 1],
        "POLYGON((1 1,5 1,5 2,1 2,1 1))": [2, 2, 2, 0, 0.25],
        "POLYGON((0 0,2 1,2 0,0 1,0 0))": [6, 4, 8, 2, 1],  # A bow tie.
        "MULTIPOLYGON(((0 1,1 1,1 2,0 2,0 1)),((2 0,3 0,3 1,2 1,2 0)))": [8.5, 1, 16, 7.5, 1],
        "GEOMETRYCOLLECTION(POINT(2.5 0.5),MULTIPOLYGON(((0 0,1 0,1 1,0 1,0 0))))": [4, 4, 4, 0, 1],
        "LINESTRING(0.5 0.5,2 0.5)": [20 / 3, 4, 8, (32 / 9) ** 0.5, 1],
        "LINESTRING(2.5 -2,2.5 2)": [16, 16, 16, 0, 0.25],
        "POINT(1.5 1.5)": [2, 2, 2, 0, 1],
        "MULTIPOINT(0.5 0.5,1.5 0.5,2.5 1.5,9 9)": [6, 4, 8, 2, 0.5],
        "POINT(2.5 1.5)": NULLS,
        "POLYGON((2 1,3 1,3 2,2 2,2 1))": NULLS,
        "POLYGON((50 50,60 50,60 60,50 50))": NULLS,
        "POLYGON EMPTY": NULLS,
        None: NULLS,
    }
    if crs == "EPSG:31467":  # A datum shift there and back errs by a millimetre, which touches other cells.
        cases = {shape: row for shape, row in cases.items() if shape and "POINT" in shape[:10]}
    layer = write_layer(tmp_path / "in.gpkg", list(cases), crs)
    result = join(raster, layer, tmp_path / "out.gpkg", reporter=log)
    joined = gpd.read_file(result.output)
    expected = np.array(list(cases.values()))
    np.testing.assert_allclose(joined[COLUMNS], expected, atol=1e-4)
    assert joined.crs == crs
    assert (result.columns, result.rows) == (COLUMNS, len(cases))
    assert result.covered == np.isfinite(expected[:, 0]).sum()


@given(st.integers(0, 10**6), st.integers(1, 9), st.booleans())
def test_any_tiling_agrees_with_intersecting_every_cell(seed, tile, line):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((7, 8)) < 0.2, np.nan, 0.1 + 1e-4 * rng.random((7, 8)))
    corners = rng.uniform(-2, 10, (5, 2))
    shape = shapely.LineString(corners) if line else shapely.MultiPoint(corners).convex_hull
    band = Raster(
        Grid(Frame("EPSG:25832"), Affine.identity(), (7, 8)),
        ("",),
        lambda window, _: [values[window.toslices()]],
        {},
        "",
    )
    found = zonal_statistics(band, np.array([shape]), subdivide(Window(0, 0, 8, 7), tile, tile))
    rows, columns = np.nonzero(~np.isnan(values))
    measure = shapely.length if line else shapely.area
    weights = measure(shapely.intersection(shape, shapely.box(columns, rows, columns + 1, rows + 1)))
    mean = np.average(values[rows, columns], weights=weights)
    variance = np.average((values[rows, columns] - mean) ** 2, weights=weights)
    assert found.mean[0] == pytest.approx(mean, abs=1e-9)
    assert found.std[0] == pytest.approx(variance**0.5, abs=1e-8)
    assert found.max[0] == values[rows, columns][weights > 1e-6].max()
    assert found.cover[0] == pytest.approx(weights.sum() / measure(shape), abs=1e-5)


@given(st.integers(0, 10**6), st.booleans())
def test_shapes_with_holes_and_bays_cover_what_intersecting_every_cell_gives(seed, is_on_the_grid):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-3, 12, (6, 8, 2))
    tangles = shapely.polygons(corners.round() if is_on_the_grid else corners)
    shapes = shapely.make_valid(tangles, method="structure", keep_collapsed=False)
    parts, _ = single_parts(shapely.difference(shapes, shapely.box(3.2, 3, 4.5, 5)))
    found = cover(parts, Window(1, 2, 8, 7))
    areas = np.zeros((len(parts), 7, 8))
    np.add.at(areas, (found.parts, found.rows, found.columns), found.weights)
    y, x = np.mgrid[2:9, 1:9]
    expected = shapely.area(shapely.intersection(parts[:, None, None], shapely.box(x, y, x + 1, y + 1)))
    np.testing.assert_allclose(areas, expected, atol=2e-6)


def stored(path, table):
    with closing(sqlite3.connect(path)) as database:
        types = {row[1]: row[2] for row in database.execute(f"pragma table_info({table})")}
        return types, database.execute(f"select * from {table}").fetchall()


def test_rows_types_and_keys_survive_untouched(tmp_path, raster, log):
    curve = bytes.fromhex("010a00000001000000010800000003000000")
    curve += np.array([550000.1, 5800000.5, 550000.9, 5800000.5, 550000.1, 5800000.5]).tobytes()
    table = {
        "objectid": [7, 20, 300],
        "parcel": ["007", None, "=1+1 東京"],
        "big": [2**62 + 1, None, 0],
        "floors": pa.array([None, 2, 3], pa.int16()),
        "listed": [True, None, False],
        "sold": [datetime.date(1650, 2, 1), None, datetime.date(9999, 12, 31)],
        "photo": [b"\x00\xff", None, b"1"],
        "geom": [shapely.force_3d(SQUARE, 5).wkb, None, curve],
    }
    source = tmp_path / "in.gpkg"
    options = {"geometry_name": "geom", "geometry_type": "Unknown", "crs": "EPSG:25832"}
    pyogrio.write_arrow(pa.table(table), source, "parcels", layer_options={"FID": "objectid"}, **options)
    output = join(raster, source, tmp_path / "out.gpkg", reporter=log).output
    (types, rows), (new_types, new_rows) = stored(source, "parcels"), stored(output, "out")
    assert new_types == types | dict.fromkeys(COLUMNS, "REAL")
    assert [row[:-5] for row in new_rows] == rows
    assert [row[-5] for row in new_rows] == [4, None, 4]


@pytest.mark.parametrize("source", [".shp", ".geojson", ".gpkg"])
@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp"])
def test_formats_keep_order_zeros_and_crs(tmp_path, raster, write_layer, log, source, suffix):
    shapes = [
        shapely.box(2, 0, 3, 1),
        shapely.box(0, 1, 1, 2) | shapely.box(7, 7, 8, 8),
        shapely.box(1, 0, 2, 1),
    ]
    layer = write_layer(tmp_path / f"Jörg 東京{source}", shapes, key=["03", "01", "ü2"], id=[9, 3, 5])
    joined = gpd.read_file(join(raster, layer, tmp_path / f"out{suffix}", reporter=log).output)
    rows = list(zip(joined["key"], joined["id"], joined["score_mean"], strict=True))
    assert sorted(rows) == [("01", 3, 1), ("03", 9, 16), ("ü2", 5, 8)]
    assert read_layer(tmp_path / f"out{suffix}", fields=["key"]).table["key"].tolist() == ["03", "01", "ü2"]
    assert joined.crs == "EPSG:25832"


def test_fields_named_like_a_geopackages_own_columns_survive(tmp_path, raster, write_layer, log):
    layer = write_layer(tmp_path / "in.shp", ["POINT(0.5 0.5)"] * 2, fid=[4, 4], geom=["a", "b"])
    joined = gpd.read_file(join(raster, layer, tmp_path / "out.gpkg", reporter=log).output)
    assert joined[["fid", "geom"]].to_numpy().tolist() == [[4, "a"], [4, "b"]]


def test_csv_points_in_and_no_formula_out(tmp_path, write_raster, log):
    raster = write_raster(tmp_path / "degrees.tif", [[3, 5]], crs="EPSG:4326", corner=(9, 52))
    (tmp_path / "in.csv").write_text("key;Lon;Lat;note\n01;9,5;52,5;=1+1\n02;10,5;52,5;-4\n")
    output = join(raster, tmp_path / "in.csv", tmp_path / "out.csv", reporter=log).output
    rows = csv.DictReader(output.read_text(encoding="utf-8-sig").splitlines())
    assert [(row["key"], row["note"], row["score_mean"]) for row in rows] == [
        ("01", "'=1+1", "3"),
        ("02", "-4", "5"),
    ]


def test_an_existing_column_is_never_overwritten(tmp_path, raster, write_layer, log):
    layer = write_layer(tmp_path / "in.gpkg", ["POINT(0.5 0.5)"], SCORE_MAX=["mine"], score2_std=[1])
    result = join(raster, layer, tmp_path / "out.gpkg", reporter=log)
    row = gpd.read_file(result.output).iloc[0]
    assert result.columns == [name.replace("score", "score3") for name in COLUMNS]
    assert (row["SCORE_MAX"], row["score2_std"], row["score3_max"]) == ("mine", 1, 4)


def test_a_scaled_integer_band_on_a_turned_grid(tmp_path, write_layer, log):
    turned = Affine(0, 2, 550000, 2, 0, 5800000)
    with rasterio.open(tmp_path / "r.tif", "w", "GTiff", 2, 1, 2, "EPSG:25832", turned, "int16", -1) as file:
        file.write(np.array([[[0, 0]], [[-1, 30]]], np.int16))
        file.scales, file.offsets = (1, 0.1), (0, 100)
    layer = write_layer(tmp_path / "in.gpkg", [shapely.box(0, 0, 2, 4)])
    output = join(tmp_path / "r.tif", layer, tmp_path / "out.gpkg", band=2, prefix="z", reporter=log).output
    assert gpd.read_file(output)[["z_mean", "z_cover"]].to_numpy().tolist() == [[103, 0.5]]


def test_layers_that_miss_each_other_get_both_extents(tmp_path, raster, write_layer, log):
    layer = write_layer(tmp_path / "in.gpkg", [shapely.box(1000, 1000, 1010, 1020)])
    with pytest.raises(
        OpenCityError, match=r"551000, 5801000 to 551010, 5801020.*550000, 5800000 to 550003, 5800002"
    ):
        join(raster, layer, tmp_path / "out.gpkg", reporter=log)


def test_metres_mistaken_for_degrees_are_explained(tmp_path, raster, log):
    (tmp_path / "in.geojson").write_text(shapely.to_geojson(SQUARE))
    with pytest.raises(OpenCityError, match=r"550000\.00000.*WGS 84.*true CRS"):
        join(raster, tmp_path / "in.geojson", tmp_path / "out.gpkg", reporter=log)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "score.tif").unlink(), "score.tif: there is no such file"),
        (lambda folder: (folder / "score.tif").write_bytes(b""), "score.tif: is empty"),
        (lambda folder: cut(folder / "score.tif", 8), "score.tif: the raster has no CRS"),
        (lambda folder: (folder / "in.shp").write_bytes(b""), "in.shp: the file is cut off"),
        (lambda folder: (folder / "in.prj").unlink(), "in.shp: the layer has no CRS.*`layer_crs`"),
        (lambda folder: cut(folder / "in.shp", 40), "in.shp: the file is cut off"),
        (lambda folder: cut(folder / "in.dbf", 40), "in.shp: its .dbf file is cut off"),
    ],
)
def test_bad_input_is_explained_and_spares_the_earlier_result(
    tmp_path, raster, write_layer, log, spoil, message
):
    layer = write_layer(tmp_path / "in.shp", [shapely.box(0, 0, 1, 1)] * 3, key=["a", "b", "c"])
    before = join(raster, layer, tmp_path / "out.gpkg", reporter=log).output.read_bytes()
    spoil(tmp_path)
    with pytest.raises(OpenCityError, match=message):
        join(raster, layer, tmp_path / "out.gpkg", reporter=log)
    assert (tmp_path / "out.gpkg").read_bytes() == before


def cut(path, count):
    path.write_bytes(path.read_bytes()[:-count])


def test_a_file_of_several_layers_is_neither_guessed_at_nor_replaced(tmp_path, raster, write_layer, log):
    both = write_layer(tmp_path / "city.gpkg", ["POINT(0.5 0.5)"], layer="trees")
    write_layer(both, ["POINT(1.5 0.5)"] * 2, layer="lamps")
    with pytest.raises(OpenCityError, match=r"holds 2 layers.*trees, lamps"):
        join(raster, both, tmp_path / "out.gpkg", reporter=log)
    assert join(raster, both, tmp_path / "out.gpkg", layer="lamps", reporter=log).rows == 2
    assert join(raster, f"{both}|layername=trees", tmp_path / "out.gpkg", reporter=log).rows == 1
    with pytest.raises(OpenCityError, match="would lose its layers lamps, trees"):
        join(raster, tmp_path / "out.gpkg", both, reporter=log)
    with pytest.raises(OpenCityError, match="would replace an input"):
        join(raster, f"{both}|layername=trees", both, reporter=log)


def test_the_command(tmp_path, raster, write_layer):
    layer, output = write_layer(tmp_path / "in.gpkg", ["POINT(0.5 0.5)"]), tmp_path / "out.geojson"
    assert main(["join", str(raster), str(layer), "-o", str(output), "--prefix", "tree"]) == 0
    assert json.loads(output.read_text())["features"][0]["properties"]["tree_mean"] == 4


def test_classes_are_counted_and_not_averaged(tmp_path, write_raster, write_layer, log):
    raster = write_raster(tmp_path / "classes.tif", [[1, 3, 3, np.nan]], CLASSES='["roof", "road", "tree"]')
    layer = write_layer(tmp_path / "in.gpkg", [shapely.box(0, 0, 4, 1), shapely.box(3, 0, 4, 1)])
    result = join(raster, layer, tmp_path / "out.gpkg", reporter=log)
    rows = gpd.read_file(result.output)[result.columns[:3]]
    assert rows.iloc[0].to_dict() == {"score_class": "tree", "score_share": 2 / 3, "score_cover": 0.75}
    assert rows.iloc[1].isna().all()


def test_lines_on_a_raster_in_degrees_count_by_their_length_on_the_ground(tmp_path, write_raster, log):
    raster = write_raster(tmp_path / "degrees.tif", [[7]], 0.001, "EPSG:4326", (10, 60))
    east_inside_then_north_outside = [[(10, 60.0005), (10.001, 60.0005)], [(10.002, 60), (10.002, 60.001)]]
    line = shapely.MultiLineString(east_inside_then_north_outside)
    gpd.GeoSeries([line], crs="EPSG:4326").to_file(tmp_path / "in.gpkg")
    output = join(raster, tmp_path / "in.gpkg", tmp_path / "out.gpkg", reporter=log).output
    assert gpd.read_file(output)["score_cover"][0] == pytest.approx(1 / 3, abs=0.001)


def test_a_datum_shift_that_proj_does_not_know_is_refused_until_it_is_stated(tmp_path, write_raster, log):
    raster = write_raster(tmp_path / "utm.tif", [[7]], 20_000, "EPSG:32650", (490_000, 4_420_000))
    layer = tmp_path / "beijing.gpkg"
    gpd.GeoSeries([shapely.box(500_000, 4_430_000, 500_010, 4_430_010)], crs="EPSG:2436").to_file(layer)
    with pytest.raises(OpenCityError, match=r"beijing.gpkg: no datum shift.*`layer_crs`"):
        join(raster, layer, tmp_path / "out.gpkg", reporter=log)
    assert read_layer(layer).square_metres() == pytest.approx([100], rel=1e-3)
    stated = "+proj=tmerc +lon_0=117 +x_0=500000 +ellps=krass +towgs84=15.8,-154.4,-82.3"
    assert join(raster, layer, tmp_path / "out.gpkg", layer_crs=stated, reporter=log).covered == 1


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326", "+proj=utm +zone=32 +datum=WGS84 +units=us-ft"])
def test_areas_are_true_in_any_crs(tmp_path, write_layer, crs):
    layer = write_layer(tmp_path / "in.gpkg", [shapely.box(0, 0, 100, 200), "POINT(0 0)", None], crs)
    scale = 0.9996 * (1 + 50_000**2 / (2 * 6_383_000**2))  # UTM's, 50 km from its meridian.
    assert read_layer(layer).square_metres() == pytest.approx([20_000 / scale**2, 0, 0], rel=1e-5)


def test_a_rasters_name_may_give_its_table_and_its_crs(tmp_path, write_layer, log):
    rasters = tmp_path / "!two.gpkg"
    grid = (2, 2, 1, "EPSG:25833", Affine(1, 0, 550000, 0, -1, 5800002), "float32")
    for table, value in (("first", 20), ("second", 70)):
        with rasterio.open(rasters, "w", "GPKG", *grid, RASTER_TABLE=table, APPEND_SUBDATASET="YES") as file:
            file.write(np.full((1, 2, 2), value, np.float32))
    layer = write_layer(tmp_path / "in.gpkg", ["POINT(0.5 0.5)"])
    output = join(
        f"{rasters}|layername=second|crs=EPSG:25832", layer, tmp_path / "out.gpkg", reporter=log
    ).output
    assert gpd.read_file(output)["score_mean"][0] == 70
