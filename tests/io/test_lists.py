"""Lists for the field: workbooks, and polygon layers that may be empty."""

import zipfile
from datetime import date, datetime
from pathlib import Path

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import shapely
from openpyxl.utils.escape import unescape

from opencity import OpenCityError
from opencity.io.columns import check_layer_output
from opencity.io.layers import read_layer
from opencity.io.vectors.stored import Stored
from opencity.io.vectors.writing import write_frame, write_stored

COLUMNS = ["rank", "confidence", "area_m2", "lon", "lat"]
SQUARE = shapely.box(0, 0, 1, 1)
TWO_SQUARES = shapely.MultiPolygon([shapely.box(2, 0, 3, 1), shapely.box(4, 0, 5, 1)])


def finds(shapes):
    numbers = {name: np.full(len(shapes), 0.5) for name in COLUMNS[1:]}
    return gpd.GeoDataFrame({"rank": np.arange(len(shapes)) + 1} | numbers, geometry=shapes, crs=25832)


def sheet_of(path, columns):
    write_stored(Stored("layer", pa.table(columns), None), path)
    return openpyxl.load_workbook(path).active


def test_cells_keep_their_types(tmp_path):
    columns = {
        "count": [7, None],
        "share": pa.array([0.3, np.nan], pa.float32()),
        "far": [1.5, np.inf],
        "id": [12345678901234567, 2],
        "code": ["007", None],
        "sure": [True, False],
        "built": [date(1985, 3, 2), date(1250, 1, 1)],
        "seen": pa.array(pd.to_datetime(["2024-07-01 12:30", None]).tz_localize("Europe/Berlin")),
        "list": [[1, 2], None],
        "bytes": [b"\x01\xff", None],
    }
    sheet = sheet_of(tmp_path / "a.xlsx", columns)
    assert {name: cells for name, *cells in zip(*sheet.values, strict=True)} == {
        "count": [7, None],
        "share": [0.3, None],
        "far": [1.5, "inf"],
        "id": ["12345678901234567", "2"],
        "code": ["007", None],
        "sure": [True, False],
        "built": [datetime(1985, 3, 2), "1250-01-01"],
        "seen": [datetime(2024, 7, 1, 10, 30), None],
        "list": ["[1, 2]", None],
        "bytes": ["01ff", None],
    }
    assert "UTC" in sheet["H2"].number_format


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "-2+3", "@A1", "#N/A", " a ", "<b>&", "bell\x07", "_x0041_", "\uffff", "東京 🙂"]
    cells = sheet_of(tmp_path / "a.xlsx", {"=name": texts})["A"]
    assert [unescape(cell.value) for cell in cells] == ["=name", *texts]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.quotePrefix for cell in cells[:5]] == [True, True, True, True, False]


def test_the_header_is_frozen_and_filters_and_the_columns_fit(tmp_path):
    columns = {"n": [1, 2], "street": ["x" * 20, "y"], "note": ["x" * 500, ""], "町": ["東" * 10, ""]}
    sheet = sheet_of(tmp_path / "a.xlsx", columns)
    assert sheet.freeze_panes == "A2"
    assert sheet.auto_filter.ref == "A1:D3"
    assert [sheet.column_dimensions[letter].width for letter in "ABCD"] == [8, 22, 50, 22]


@pytest.mark.parametrize(
    ("stem", "name"), [("[a]", "_a_"), ("History", "History_"), ("'" + "b" * 40, "b" * 30)]
)
def test_the_sheet_has_a_name_that_excel_takes(tmp_path, stem, name):
    assert sheet_of(tmp_path / f"{stem}.xlsx", {"n": [1]}).title == name


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"n": np.zeros(1_048_576, np.int8)}, "1,048,576 rows"),
        ({str(number): pa.nulls(0) for number in range(16_385)}, "16,385 columns"),
        ({"note": ["a", "x" * 32_768]}, "'note' of feature 2"),
        ({"note": ["🙂" * 16_384]}, "32,767 letters"),
    ],
)
def test_what_excel_cannot_hold_is_refused_and_the_earlier_file_stays(tmp_path, columns, cause):
    path = tmp_path / "a.xlsx"
    assert len(sheet_of(path, {"note": ["x" * 32_767]})["A2"].value) == 32_767
    earlier = path.read_bytes()
    with pytest.raises(OpenCityError, match=f"a.xlsx.*{cause}.*gpkg"):
        sheet_of(path, columns)
    assert path.read_bytes() == earlier


def test_a_sheet_that_was_cut_off_is_not_delivered(tmp_path, monkeypatch):
    def write_half(archive, file, name):
        archive.writestr(name, Path(file).read_bytes()[:-20])

    monkeypatch.setattr(zipfile.ZipFile, "write", write_half)
    with pytest.raises(OpenCityError, match="incomplete"):
        write_frame(finds([SQUARE]), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_workbook_of_finds_is_a_layer_of_points(tmp_path):
    path = check_layer_output(tmp_path / "a.XLSX")
    write_frame(finds([SQUARE]).assign(lon=9.75, lat=52.5), path)
    assert list(read_layer(path).table.geometry) == [shapely.Point(9.75, 52.5)]


def test_an_empty_list_has_its_header(tmp_path):
    write_frame(finds([]), tmp_path / "a.xlsx", "MultiPolygon")
    write_frame(finds([]), tmp_path / "a.csv", "MultiPolygon")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values) == [tuple(COLUMNS)]
    assert list(pd.read_csv(tmp_path / "a.csv")) == COLUMNS


@pytest.mark.parametrize(
    ("suffix", "kind"), [(".gpkg", "MultiPolygon"), (".fgb", "MultiPolygon"), (".shp", "Polygon")]
)
def test_an_empty_layer_has_its_types_and_crs(tmp_path, suffix, kind):
    write_frame(finds([]), tmp_path / f"a{suffix}", "MultiPolygon")
    info = pyogrio.read_info(tmp_path / f"a{suffix}", force_feature_count=True)
    assert (info["features"], info["geometry_type"], info["crs"]) == (0, kind, "EPSG:25832")
    assert list(info["fields"]) == COLUMNS
    assert list(info["dtypes"]) == ["int64", *["float64"] * 4]


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb", ".geojson"])
@pytest.mark.parametrize(("shapes", "asked"), [([SQUARE, TWO_SQUARES], None), ([SQUARE], "MultiPolygon")])
def test_polygons_become_multipolygons(tmp_path, suffix, shapes, asked):
    path = tmp_path / f"a{suffix}"
    write_frame(finds(shapes), path, asked)
    written = gpd.read_file(path)
    assert pyogrio.read_info(path)["geometry_type"] == "MultiPolygon"
    assert set(written.geom_type) == {"MultiPolygon"}
    assert shapely.equals(written.geometry.to_numpy(), shapes).all()
