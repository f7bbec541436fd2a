"""Vector files as they come, and as they are written."""

import csv
import json
import random
import re
import struct
import subprocess
import sys
import zipfile

import geopandas as gpd
import pyarrow as pa
import pyogrio
import pytest
import shapely

from opencity import OpenCityError, join
from opencity.geometry import Frame
from opencity.io.layers import read_layer
from opencity.io.vectors.writing import write_frame
from support.systems import needs_file_size_limit

pytestmark = pytest.mark.slow

SUFFIXES = [".gpkg", ".geojson", ".fgb", ".shp", ".csv"]
SQUARES = [shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)]
STREETS = ["Łąkowa", "Żółta"]
NAME_PARTS = [
    *"!#%&'()+,;=@[]^`{}~$-. ",
    "%20",
    "a",
    "ü",
    "u\u0308",
    "東",
    "🙂",
    "gpkg",
    "sqlite_",
    ".zip",
    "vsi",
]
if sys.platform != "win32":
    NAME_PARTS += [*'?*:"<>|\\\t\n', "zip:", "|layername=x"]


@pytest.fixture
def raster(tmp_path, write_raster):
    return write_raster(tmp_path / "score.tif", [[20, 70]])


@pytest.fixture
def joined(tmp_path, raster, log):
    """Join a layer to the raster, and return the rows of the result."""

    def run(vector, suffix=".gpkg", **options):
        output = join(raster, vector, tmp_path / f"out{suffix}", reporter=log, **options).output
        return gpd.read_file(output, on_invalid="ignore")

    return run


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("seed", range(60))
def test_any_legal_name_is_written_and_read_back(tmp_path, write_raster, log, monkeypatch, seed):
    rng = random.Random(seed)
    names = ["".join(rng.choices(NAME_PARTS, k=rng.randint(1, 5))) + letter for letter in "frio"]
    folder = tmp_path / names[0]
    folder.mkdir()
    monkeypatch.chdir(folder)
    raster = write_raster(tmp_path / "r.tif", [[20, 70]], crs="EPSG:4326", corner=(9, 52))
    raster = raster.rename(folder / f"{names[1]}.tif")
    first = folder / (names[2] + rng.choice([str, str.upper])(SUFFIXES[seed % 5]))
    second = folder / (names[3] + rng.choice([str, str.upper])(SUFFIXES[seed // 5 % 5]))
    columns = {"code": ["007", "Łódź"], "lon": [9.5, 10.5], "lat": [52.5, 52.5]}
    points = shapely.points(columns["lon"], columns["lat"])
    write_frame(gpd.GeoDataFrame(columns, geometry=points, crs="EPSG:4326"), first)
    before = files_in(tmp_path)
    for _ in ("written", "replaced"):
        join(raster.name, first.name, second.name, reporter=log)
    after = files_in(tmp_path)
    assert before.items() <= after.items()
    assert {path.with_suffix("") for path in after.keys() - before.keys()} == {second.with_suffix("")}
    table = read_layer(second, fields=["code", "score_mean"]).table
    assert table["code"].tolist() == columns["code"]
    assert table["score_mean"].astype(float).tolist() == [20, 70]
    assert table.geometry.tolist() == points.tolist()


def test_an_output_with_an_exclamation_mark_spares_the_file_of_the_name_after_it(
    tmp_path, raster, write_layer, log, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    layer = write_layer(tmp_path / "points.geojson", SQUARES)
    before = layer.read_bytes()
    join(raster, "points.geojson", "!points.geojson", reporter=log)
    assert layer.read_bytes() == before
    assert len(json.loads((tmp_path / "!points.geojson").read_bytes())["features"]) == 2


FILL_THE_DISK = """
import resource, signal, sys
from pathlib import Path
from opencity import OpenCityError, join
from opencity.reporting import Reporter

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
raster, layer, *outputs = sys.argv[1:]
for output in map(Path, outputs):
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    join(raster, layer, output, reporter=Reporter())
    before = {path: path.read_bytes() for path in output.parent.iterdir()}
    size = max(map(len, before.values()))
    for room in (size - 2, size - 60, size // 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            join(raster, layer, output, reporter=Reporter())
        except OpenCityError as error:
            kept = before == {path: path.read_bytes() for path in output.parent.iterdir()}
            print("cannot be written" in str(error) and kept)
"""


@needs_file_size_limit
@pytest.mark.parametrize("vertices", [1, 20], ids=["the attributes are largest", "the shapes are"])
def test_a_disk_that_fills_in_the_last_bytes_spares_the_earlier_file(tmp_path, raster, write_layer, vertices):
    shapes = list(shapely.segmentize(SQUARES, 1 / vertices))
    layer = write_layer(tmp_path / "in.gpkg", shapes * 50, street=STREETS * 50)
    outputs = [tmp_path / suffix[1:] / f"out{suffix}" for suffix in [*SUFFIXES, ".xlsx"]]
    command = [sys.executable, "-B", "-c", FILL_THE_DISK, raster, layer, *outputs]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stdout.split() == ["True"] * 18, run.stderr


@pytest.mark.parametrize("ids", [[1090, 1070], [0, 1], [5, 5], [None, 7], ["b", "01"]])
def test_geojson_ids_and_their_order_are_kept(tmp_path, write_layer, joined, ids):
    layer = write_layer(tmp_path / "in.geojson", SQUARES, street=STREETS)
    document = json.loads(layer.read_bytes())
    for feature, one in zip(document["features"], ids, strict=True):
        feature["id"] = one
    layer.write_text(json.dumps(document))
    rows = joined(layer)
    assert rows["score_mean"].tolist() == [20, 70]
    assert rows["id"].dropna().tolist() == [one for one in ids if one is not None]
    join(tmp_path / "score.tif", layer, tmp_path / "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_bytes())["features"]
    assert [one["properties"]["id"] for one in features] == ids
    assert [one.get("id") for one in features] == ([None, None] if None in ids else ids)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"type": "feature"}, "feature 2 lacks"),
        ({"geometry": {"type": "Point", "coordinates": ["9", "52"]}}, "geometry of feature 2 cannot be read"),
    ],
)
def test_a_faulty_geojson_feature_is_named(tmp_path, write_layer, joined, fault, message):
    layer = write_layer(tmp_path / "in.geojson", SQUARES)
    document = json.loads(layer.read_bytes())
    document["features"][1] |= fault
    layer.write_text(json.dumps(document))
    with pytest.raises(OpenCityError, match=message):
        joined(layer)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".xlsx"])
def test_lists_and_mixed_values_reach_every_format(tmp_path, write_layer, joined, suffix):
    layer = write_layer(tmp_path / "in.geojson", SQUARES)
    document = json.loads(layer.read_bytes())
    for feature, mixed in zip(document["features"], [1, "n/a"], strict=True):
        feature["properties"] = {
            "list": [1, 2],
            "mixed": mixed,
            "tags": {"a": 1},
            "at": "2020-01-02T03:04:05Z",
        }
    layer.write_text(json.dumps(document))
    assert read_layer(layer, fields=["mixed"]).table["mixed"].tolist() == ["1", "n/a"]
    row = joined(layer, suffix).iloc[1]
    assert [re.findall(r"\d", str(row[name])) for name in ("list", "tags")] == [["1", "2"], ["1"]]
    assert row["mixed"] == "n/a"
    assert "03:04:05" in str(row["at"])


@pytest.mark.parametrize("code_page", [None, "UTF-8"])
def test_a_shapefile_in_another_code_page(tmp_path, write_layer, joined, code_page):
    layer = write_layer(tmp_path / "in.shp", SQUARES, ulicę=STREETS)
    gpd.read_file(layer).to_file(layer, encoding="cp1250")
    layer.with_suffix(".cpg").unlink()
    if code_page:
        layer.with_suffix(".cpg").write_text(code_page)
    with pytest.raises(OpenCityError, match="`encoding`"):
        joined(layer)
    assert len(read_layer(layer)) == 2
    assert joined(layer, encoding="cp1250")["ulicę"].tolist() == STREETS


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_geojson_in_another_encoding(tmp_path, write_layer, joined, encoding):
    layer = write_layer(tmp_path / "in.geojson", SQUARES, street=STREETS)
    layer.write_bytes(layer.read_text("utf-8").encode(encoding))
    with pytest.raises(OpenCityError, match="`encoding`"):
        joined(layer)
    assert joined(layer, encoding=encoding)["street"].tolist() == STREETS


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".gpkg"])
def test_an_encoding_meant_for_a_table_does_not_garble_a_layer_in_utf8(tmp_path, write_layer, joined, suffix):
    layer = write_layer(tmp_path / f"in{suffix}", SQUARES, street=STREETS)
    assert joined(layer, encoding="cp1252")["street"].tolist() == STREETS


def test_a_shapefiles_names_are_cut_between_characters(tmp_path, write_layer, joined, log):
    layer = write_layer(tmp_path / "in.gpkg", SQUARES, 建築物用途=["a", "b"], 建築物高度=[3, 4])
    assert joined(layer, ".shp")[["建築物", "建築_1"]].to_numpy().tolist() == [["a", 3], ["b", 4]]
    assert "建築物高度 to 建築_1" in log.warnings[0]


def test_a_shapefile_whose_parts_do_not_belong_together(tmp_path, write_layer, joined):
    layer = write_layer(tmp_path / "in.shp", SQUARES, street=STREETS)
    write_layer(tmp_path / "other.shp", SQUARES[:1], street=["x"]).with_suffix(".dbf").replace(
        layer.with_suffix(".dbf")
    )
    with pytest.raises(OpenCityError, match=r"2 shapes, but its \.dbf file has 1 rows"):
        joined(layer)


@pytest.mark.parametrize("suffix", [".geojson", ".geojsonl", ".fgb", ".gml", ".gpkg"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, write_layer, joined, suffix):
    layer = write_layer(tmp_path / f"in{suffix}", SQUARES * 300, street=STREETS * 300)
    assert len(read_layer(layer)) == 600
    layer.write_bytes(layer.read_bytes()[:-5000])
    with pytest.raises(OpenCityError, match=f"in{suffix}"):
        joined(layer)


def test_nothing_is_left_beside_a_gml_file(tmp_path, write_layer, joined):
    (tmp_path / "in").mkdir()
    layer = write_layer(tmp_path / "in" / "parcels.gml", SQUARES, number=["007", "008"])
    layer.with_suffix(".xsd").unlink()
    assert joined(layer)[["number", "score_mean"]].to_numpy().tolist() == [["007", 20], ["008", 70]]
    assert list(layer.parent.iterdir()) == [layer]


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson"])
def test_a_zip_with_a_folder(tmp_path, write_layer, joined, suffix):
    write_layer(tmp_path / f"parcels{suffix}", SQUARES, street=STREETS)
    archive = tmp_path / "!delivery {1.ZIP"
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("readme.txt", "Parcels")
        for part in tmp_path.glob("parcels.*"):
            packed.write(part, f"2024/Działki/{part.name}")
            packed.writestr(f"__MACOSX/._{part.name}", "")
    assert joined(archive)[["street", "score_mean"]].to_numpy().tolist() == [["Łąkowa", 20], ["Żółta", 70]]
    with zipfile.ZipFile(archive, "a") as packed:
        packed.write(write_layer(tmp_path / "wells.gpkg", SQUARES[1:]), "wells.gpkg")
    with pytest.raises(OpenCityError, match=f"holds 2 layers.*parcels{suffix}, wells.gpkg"):
        joined(archive)
    assert joined(archive, layer="wells")["score_mean"].tolist() == [70]


def test_a_drawing_needs_its_crs(tmp_path, write_layer, joined):
    layer = write_layer(tmp_path / "parcels.dxf", SQUARES)
    with pytest.raises(OpenCityError, match=r"has no CRS.*`layer_crs`"):
        joined(layer)
    with pytest.raises(OpenCityError, match=r"'EPSG:0' is unknown.*`layer_crs`"):
        joined(layer, layer_crs="EPSG:0")
    rows = joined(layer, layer_crs="EPSG:25832")
    assert rows["score_mean"].tolist() == [20, 70]
    assert rows.crs == "EPSG:25832"


def faces_of_a_house(west, east):
    """A floor, a roof over its western half, and a wall."""
    middle = (west + east) / 2
    rings = [
        [(west, 0, 0), (west, 1, 0), (east, 1, 0), (east, 0, 0)],
        [(west, 0, 5), (middle, 0, 5), (middle, 1, 5), (west, 1, 5)],
        [(west, 0, 0), (east, 0, 0), (east, 0, 5), (west, 0, 5)],
    ]
    return [shapely.Polygon([(550000 + x, 5800000 + y, z) for x, y, z in ring]) for ring in rings]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_polyhedral_building_counts_by_the_ground_that_it_covers(tmp_path, joined, suffix):
    faces = b"".join(shapely.to_wkb(faces_of_a_house(0, 2), flavor="iso", byte_order=1))
    solid = struct.pack("<BII", 1, 1015, 3) + faces
    table = pa.table({"geom": [solid, struct.pack("<BII", 1, 1007, 2) + solid * 2]})
    options = {"geometry_name": "geom", "geometry_type": "Unknown", "crs": "EPSG:25832"}
    with pytest.warns(RuntimeWarning, match="non-standard"):
        pyogrio.write_arrow(table[: 1 if suffix == ".shp" else 2], tmp_path / "in.gpkg", **options)
    assert set(shapely.area(read_layer(tmp_path / "in.gpkg").shapes_in(Frame("EPSG:25832")))) == {2}
    assert set(joined(tmp_path / "in.gpkg", suffix)["score_mean"].astype(float)) == {45}


@pytest.mark.parametrize("linked", [False, True])
def test_citygml_buildings(tmp_path, joined, linked):
    def building(name, faces):
        polygons = [
            f'<gml:Polygon gml:id="{name}{number}"><gml:exterior><gml:LinearRing>'
            + '<gml:posList srsDimension="3">'
            + " ".join(map(str, shapely.get_coordinates(face, include_z=True).ravel()))
            + "</gml:posList></gml:LinearRing></gml:exterior></gml:Polygon>"
            for number, face in enumerate(faces)
        ]
        members = [f"<gml:surfaceMember>{polygon}</gml:surfaceMember>" for polygon in polygons]
        links = [f'<gml:surfaceMember xlink:href="#{name}{number}"/>' for number in range(len(faces))]
        surfaces = [
            f"<bldg:boundedBy><bldg:WallSurface><bldg:lod2MultiSurface><gml:MultiSurface>{member}"
            "</gml:MultiSurface></bldg:lod2MultiSurface></bldg:WallSurface></bldg:boundedBy>"
            for member in members
        ]
        return (
            f'<cityObjectMember><bldg:Building gml:id="{name}"><bldg:lod2Solid><gml:Solid><gml:exterior>'
            f"<gml:CompositeSurface>{''.join(links if linked else members)}</gml:CompositeSurface>"
            f"</gml:exterior></gml:Solid></bldg:lod2Solid>{''.join(surfaces * linked)}"
            "</bldg:Building></cityObjectMember>"
        )

    (tmp_path / "city.gml").write_text(
        '<?xml version="1.0"?><CityModel xmlns="http://www.opengis.net/citygml/2.0" '
        'xmlns:bldg="http://www.opengis.net/citygml/building/2.0" xmlns:gml="http://www.opengis.net/gml" '
        'xmlns:xlink="http://www.w3.org/1999/xlink">'
        f"{building('a', faces_of_a_house(0, 2))}{building('b', faces_of_a_house(1, 2))}</CityModel>"
    )
    rows = joined(tmp_path / "city.gml", ".geojson", layer_crs="EPSG:25832")
    assert rows[["gml_id", "score_mean", "score_cover"]].to_numpy().tolist() == [["a", 45, 1], ["b", 70, 1]]


def test_csv_output_disarms_formulas_and_changes_no_other_text(tmp_path, raster, write_layer, log):
    formulas = ["=1+1", " =A1", "\t@SUM(A1)", "+cmd|x", "-2+3", "-1\n+A1"]
    others = ["007", "-4", "-1,5", "-1e-5", "-5 %", "+49 511 123", "-", 'a "b", c\nd', "Łódź", "a=b"]
    texts = formulas + others
    layer = write_layer(
        tmp_path / "in.gpkg", SQUARES[:1] * len(texts), **{"=text": texts}, third=[1 / 3] * len(texts)
    )
    output = join(raster, layer, tmp_path / "out.csv", reporter=log).output
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=text"] for row in rows] == [f"'{text}" for text in formulas] + others
    assert float(rows[0]["third"]) == 1 / 3
