"""Tables of points and of labels, as people save them."""

import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pyproj
import pytest
import shapely

from opencity import OpenCityError
from opencity.analysis.labels.reading import read_labels
from opencity.io.layers import read_layer
from opencity.io.names import VectorFile

NAN = np.nan
POINTS = [["007", shapely.Point(-9.5, 52.25)], ["Süd, 2", shapely.Point(10, 53)]]


@pytest.fixture
def points(tmp_path):
    def read(content, name="points.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_layer(VectorFile(tmp_path / name, **options), fields=["name"])

    return read


@pytest.mark.parametrize(
    "content",
    [
        'name,lon,lat\n007,-9.5,52.25\n"Süd, 2",10,53',
        "\ufeffName;LATITUDE;Longitude\r\n007;52,25;-9,5\r\n\r\nSüd, 2;53;10\r\n;;\r\n\x1a",
        '"Sales" of 2024\nSource: a, b\n\nname\tlng\tlat\n007\t−9.5°\t52.25°\nSüd, 2\t1e1\t53\n',
        "sep=|\r|name|lon|lat|\r|007|-9.5|52.25|\r|name|lon|lat|\r|Süd, 2|10|53|\r",
        'name, lon, lat\n007, "-9,5", 52.25,\n"Süd, 2", 10, 53,\n',
        'name,lon,lat,address\n007,-9.5,52.25,"Mill 1,\nHanover"\n"Süd, 2",10,53,5" pipe\n',
        'WKT,name\nPOINT (-9.5 52.25),007\nPOINT (10 53),"Süd, 2"\n',
    ],
)
def test_points_as_people_save_them(points, content):
    table = points(content).table
    assert table.to_numpy().tolist() == POINTS
    assert table.crs == "EPSG:4326"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('9,52,a\n9,52,"Old mill\n9,52,c\n', "a quote in row 3 is not closed"),
        ('9,52,"Old mill\n9,52,b\n9,52,"c"\n', "a quote in row 2 is not closed"),
        ('9,52,"Old mill\n9,52,b\n9,52,pipe 5"\n', "a quote in row 2 runs on"),
        ("9,52,a\n9,5,52,5,b\n", "row 3 has 5 cells and the header 3"),
        ("9,52,a\n9,5,52,\n", "row 3 has 4 cells and the header 3"),
        ("9,52,a\n9,5", "row 3 has 2 cells and the header 3"),
        ("9,52,a\n9;52;b\n", "row 3 has 1 cell"),
        ("9,52,a\n\n9.7 W,52,b\n", "'9.7 W' in row 4, column lon, is not a coordinate"),
        ("9,52,a\n9,,b\n", "row 3 has only one of its two coordinates"),
        ("9,52,a\n9,52348,b\n", "row 3 has .* not in degrees.*`layer_crs`"),
        ("9,52,a\0\n", "NUL characters.*`encoding`"),
        ("", "no rows under its header"),
    ],
)
def test_a_row_that_would_be_misread_is_named(points, rows, message):
    with pytest.raises(OpenCityError, match=message):
        points(f"lon,lat,name\n{rows}")


def test_rows_are_numbered_as_a_spreadsheet_shows_them(points):
    assert points("Sales\nname,lon,lat\na,9,52\n\nb,9,52\n").row_numbers == [3, 5]


def test_a_row_with_no_coordinates_stays(points):
    assert points("name,lon,lat\na,,\nb,9,52\nc,NA,NA\n").table.geometry.isna().tolist() == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "utf-16", "utf-16-le"])
def test_another_encoding_has_to_be_named(points, encoding):
    content = 'name,lon,lat\n007,-9.5,52.25\n"Süd, 2",10,53\n'.encode(encoding)
    with pytest.raises(OpenCityError, match="`encoding`"):
        points(content)
    assert points(content, encoding=encoding).table.to_numpy().tolist() == POINTS
    with pytest.raises(OpenCityError, match="'ansi8' is not a known encoding"):
        points(content, encoding="ansi8")


def test_x_and_y_take_their_crs_from_the_user_or_a_sidecar(tmp_path, points):
    content = "X,Y,name\n550000.5,5800000,12\n"
    with pytest.raises(OpenCityError, match="`layer_crs`"):
        points(content)
    assert points(content, default_crs="EPSG:25833").table.crs == "EPSG:25833"
    (tmp_path / "points.prj").write_text(points(content, crs="EPSG:25832").table.crs.to_wkt("WKT1_ESRI"))
    (tmp_path / "points.csvt").write_text('CoordX,CoordY,"Integer(10)"')
    table = points(content, default_crs="EPSG:25833").table
    assert table.crs.to_epsg() == 25832
    assert table.to_numpy().tolist() == [[12, shapely.Point(550000.5, 5800000)]]
    assert points(content, crs="EPSG:25833").table.crs == "EPSG:25833"


@pytest.mark.parametrize(("stated", "used"), [(4301, 4301), (25832, 4326)])
def test_degrees_take_the_datum_of_a_sidecar_but_not_its_projection(tmp_path, points, stated, used):
    (tmp_path / "points.prj").write_text(pyproj.CRS(stated).to_wkt("WKT1_GDAL"))
    assert points("name,lon,lat\na,139,35\n").table.crs.to_epsg() == used


def test_columns_with_no_name_or_the_same_name_are_all_kept(points):
    fields = points(",name,lon,lat,note,Note,\n0,a,9,52,b,c,\n").stored.fields
    assert fields.to_pylist() == [
        {"field_1": "0", "name": "a", "lon": 9, "lat": 52, "note": "b", "Note2": "c"}
    ]


def save_workbook(path, sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_points_on_a_sheet(tmp_path, points):
    rows = [
        ["Sales"],
        [],
        [None, "Name", "Lon", "Lat"],
        [None, "007", "-9,5", 52.25],
        [None, "Süd, 2", 10, 53],
    ]
    save_workbook(tmp_path / "points.xlsx", {"2023": rows[:4], "2024": rows})
    with pytest.raises(OpenCityError, match=r"sheets 2023, 2024 all have these columns.*layername=2023"):
        points(None, "points.xlsx")
    with pytest.raises(OpenCityError, match="no layer '2025'"):
        points(None, "points.xlsx", layer="2025")
    assert points(None, "points.xlsx", layer="2024").table.to_numpy().tolist() == POINTS


@pytest.fixture
def from_table(tmp_path, write_layer, log):
    shapes = [shapely.box(0, 0, 100, 100 * size) for size in (1, 2, 3, 4)]
    layer = write_layer(tmp_path / "areas.gpkg", shapes, code=["007", "010", "120", "033"])

    def read(content, name="table.csv", encoding=None, sheet=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = VectorFile(tmp_path / name, sheet, encoding)
        return read_labels(layer, None, "count", log, table=table, key="code", **options)[1].values

    return read


@pytest.mark.parametrize(
    "content",
    [
        "code,count\n120,3\n007,1200.5\n010,40\n",
        '\ufeffCODE ; Count ;\r\n120;3;\r\n\r\n007;"1.200,5";\r\n010;40;\r\n;;\r\nTotal;1.243,5 people\r\n',
        "Census 2021\nSource: a, b\n\nname\tcount\tcode\nx\t3\t120\ny\t1200.5\t007\nz\t40\t010\n",
        "sep=|\ncode|count\n120|3\n7|1200.5\n10|40\n",
        "code,count\n120.0,3\n7.0,1200.5\n10.0,40\n10.0,40\n33.0\n",
        "code,count\n'120,3\n'007,1200.5\ncode,count\n'010,40\n",
        "code,name,count\n120,Köln,3\n007,Süd,1200.5\n010,,40\n",
    ],
)
def test_a_csv_as_people_save_it(from_table, content):
    np.testing.assert_array_equal(from_table(content), [1200.5, 40, 3, NAN])


def test_a_workbook_with_a_title_a_cover_sheet_and_keys_as_numbers(tmp_path, from_table):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Census"],
        [],
        [None, "Area Id", "Count"],
        [None, 120, "3"],
        [None, 7, 1200.5],
        [None, 10, 40],
    ):
        sheet.append(row)
    book.save(tmp_path / "table.XLSX")
    np.testing.assert_array_equal(from_table(None, "table.XLSX", table_key="area_id"), [1200.5, 40, 3, NAN])
    book.copy_worksheet(sheet)
    book.save(tmp_path / "table.XLSX")
    with pytest.raises(OpenCityError, match="sheets Data, Data Copy all have these columns"):
        from_table(None, "table.XLSX", table_key="area_id")
    book["Data Copy"]["C4"] = 30
    book.save(tmp_path / "table.XLSX")
    assert from_table(None, "table.XLSX", sheet="Data Copy", table_key="area_id")[2] == 30


@pytest.mark.parametrize("name", ["table.gpkg", "table.dbf", "table.ods"])
def test_a_table_in_a_format_of_gdals(tmp_path, from_table, name):
    pyogrio.write_dataframe(
        pd.DataFrame({"Code": ["120", "007", "010"], "count": [3, 12.5, 40]}), tmp_path / name
    )
    np.testing.assert_array_equal(from_table(None, name), [12.5, 40, 3, NAN])


def test_zeros_count_where_both_sides_have_them(from_table, log):
    np.testing.assert_array_equal(from_table("code,count\n07,1\n010,2\n120,3\n033,4\n"), [NAN, 2, 3, 4])
    assert "1 of the keys in table.csv match no feature, such as ['07']" in log.warnings[0]


def test_counts_per_square_kilometre_use_the_true_area(from_table):
    density = from_table("code,count\n007,10\n010,10\n120,60\n", per_km2=True)
    scale = 0.9996 * (1 + 50_000**2 / (2 * 6_383_000**2))  # UTM's, 50 km from its meridian.
    np.testing.assert_allclose(density, np.array([1000, 500, 2000, NAN]) * scale**2, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("table.csv", "code,count\n007,1\n007,2\n", "rows 2 and 3 give the key '007' different values"),
        ("table.csv", "code,count\n007,1,5\n", "row 2 has 3 cells and the header 2"),
        ("table.csv", "code,people\n007,1\n", "Its columns are: code, people"),
        ("table.csv", "code,count,COUNT\n007,1,2\n", "two columns are called 'count'"),
        ("table.csv", "code,count\nA,1\n", r"none of its keys, such as \['a'\], is among the layer's"),
        ("table.csv", "code,count\n007,\n", "empty in every row"),
        ("table.csv", "code,count\n007,Süd\n".encode("cp1252"), "`encoding`"),
        ("table.csv", "code,count\n007,1\n".encode("utf-16"), "`encoding`"),
        ("table.csv", "code,count\n", "no rows under its header"),
        ("table.csv", "", "none of its first 100 rows"),
        ("table.xlsx", "PK cut off", "cannot be read as a table"),
        ("table.csv", 'code,count,name\n007,1,"a\n010,2,b\n', "a quote in row 2"),
        ("table.csv", "code,name,count\n007,1\n", "row 2 has 2 cells and the header 3"),
        ("table.xls", "old", "Save it as XLSX"),
        ("missing.csv", None, "no such file"),
    ],
)
def test_a_bad_table_is_explained(from_table, name, content, message):
    with pytest.raises(OpenCityError, match=message):
        from_table(content, name)


def test_another_encoding_can_be_named(from_table):
    content = "code\tcount\n007\t1\n010\t2\n120\t3\n".encode("utf-16")
    np.testing.assert_array_equal(from_table(content, encoding="utf-16"), [1, 2, 3, NAN])
