import re
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import opencity
from opencity import OpenCityError
from opencity.analysis.explain.cell_scores import CellScores
from opencity.analysis.explain.page import closer, direction, outlined, rank_words, reading_order
from opencity.cloud.manifest import read_manifest, write_manifest
from opencity.cloud.source import reopen_source
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from qgis_side.props import HOSTILE
from support import coded
from support.explore import FEET, FOOT, QUIET, Sheet, Warnings
from support.running import command

ROOF = shapely.box(*(coded.ORIGIN + coded.BLOCK)[:, :2].ravel())


def test_the_best_and_the_worst_come_first_with_the_rasters_scores(town_cloud, parcels, tmp_path):
    page, layer = tmp_path / "water.html", tmp_path / "places.gpkg"
    done = command(
        "explain", town_cloud, "-p", "water", "--count", 2, "--views", 2, "-o", page, "--places", layer
    )
    assert (done.returncode, done.stderr) == (0, "")
    sheet, places = Sheet(page), gpd.read_file(layer)
    assert [text.partition(" (")[0] for text in sheet.texts["h2"]] == [
        "Best",
        "Worst",
        "2nd best",
        "2nd worst",
    ]
    assert [row["Score"] for row in sheet.rows] == [f"{score:.5f}" for score in places.score]
    assert places.score.is_monotonic_decreasing
    assert places.percentile.iloc[0] > 99 > 1 > places.percentile.iloc[-1]  # The very worst may be too near.
    assert places.geometry[0].intersects(parcels[parcels.land_use == "water"].union_all())
    assert min(a.distance(b) for a in places.geometry for b in places.geometry if a != b) >= 40

    assert len(sheet.pictures) == 8
    blue = [np.diff(picture[..., ::2].mean(axis=(0, 1))).item() for picture in sheet.pictures]
    assert min(blue[:2]) > max(0, *blue[2:4])
    ranks = [float(caption.rpartition(" ")[2]) for caption in sheet.texts["figcaption"]]
    assert all(highest >= lowest for highest, lowest in zip(ranks[::2], ranks[1::2], strict=True))
    assert min(ranks[:2]) > 90 > 50 > max(ranks[2:4])

    raster = opencity.score(town_cloud, tmp_path / "water.tif", "water", **QUIET).raster
    opencity.join(raster, layer, tmp_path / "joined.gpkg", **QUIET)
    spread = places.score.max() - places.score.min()
    assert np.abs(gpd.read_file(tmp_path / "joined.gpkg").score_mean - places.score).max() < 0.02 * spread


@pytest.mark.parametrize(("lowest_column", "shown"), [(5, [3, 0]), (4, [3, 1])])
def test_the_worst_square_is_shown_unless_it_lies_beside_the_best(lowest_column, shown):
    squares = np.array([[0, lowest_column], [0, 20], [0, 30], [0, 0]])
    found = CellScores(None, squares, np.arange(4.0), np.empty(0), np.empty(0, bool))
    assert found.extremes(1) == shown
    assert [found.percentile(score) for score in (0, 1, 3)] == [0, 25, 75]


def test_prompts_and_names_stay_text(feet_cloud, tmp_path):
    shapes = [ROOF, shapely.LineString(np.add(coded.ORIGIN[:2], [[5, 5], [50, 5]])), shapely.Point(0, 0)]
    table = gpd.GeoDataFrame({"Name": [HOSTILE, None, "far"]}, geometry=shapes, crs=coded.CRS)
    table.to_crs(4326).to_file(tmp_path / "lots.gpkg")
    reporter, options = Warnings(), {"features": tmp_path / "lots.gpkg", "label": "name"}
    result = opencity.explain(
        feet_cloud, tmp_path / "s.html", HOSTILE, "<script>$body", **options, reporter=reporter
    )
    sheet = Sheet(result.html)
    assert (
        sheet.texts["title"]
        == sheet.texts["h1"]
        == [f"The views behind the score: {HOSTILE} (not <script>$body)"]
    )
    assert {row["Place"].partition(": ")[2] for row in sheet.rows} == {HOSTILE, "Row 2"}
    assert any(HOSTILE in text for text in sheet.texts["h2"])
    assert not {"b", "script"} & set(sheet.texts)
    assert str(tmp_path.parent) not in result.html.read_text(encoding="utf-8")
    assert reporter.said == ["lots: the cloud has no points for 1 of 3 features. They are left out."]


def test_a_position_in_feet_and_a_presets_caveat(feet_cloud, tmp_path):
    at, reporter = np.divide(ROOF.centroid.coords[0], FOOT), Warnings()
    options = {"preset": "crime", "at": at, "size": 8, "places": tmp_path / "place.shp"}
    sheet = Sheet(opencity.explain(feet_cloud, tmp_path / "s.html", **options, reporter=reporter).html)
    ((row,), (outline,)) = sheet.rows, gpd.read_file(options["places"]).to_crs(coded.CRS).geometry
    np.testing.assert_allclose([float(row["East"]), float(row["North"])], at, atol=1)
    assert outline.hausdorff_distance(ROOF.centroid.buffer(4)) < 0.05
    assert int(row["Views"]) >= len(sheet.pictures) >= 2
    assert "prejudices" in reporter.said[0]
    assert reporter.said[0] in sheet.texts["p"]


@pytest.mark.parametrize(
    ("heading", "pitch", "words"), [(0, 90, "above"), (90, 50, "the west"), (135, 50, "the north-west")]
)
def test_the_outline_runs_round_the_place(feet_cloud, heading, pitch, words):
    """The mesh's colours say where the pixels under the line are."""
    renderer = RayCaster(Scene(reopen_source(read_manifest(feet_cloud).source)))
    area = shapely.box(24, 23, 36, 33)
    placed = shapely.transform(area, lambda xy: xy + coded.ORIGIN[:2])
    camera = Camera((*coded.ORIGIN[:2] + 30, 50), heading, pitch, 448, 448 / 96)
    corners = camera.project(shapely.get_coordinates(shapely.force_3d(placed, 65), include_z=True))[0]
    picture = renderer.render(closer(camera, np.array([corners.min(axis=0), corners.max(axis=0)])))
    line = (outlined(picture, placed) == [255, 221, 0]).all(axis=2)
    under = shapely.multipoints(coded.decoded(picture.rgb[line]))
    assert shapely.hausdorff_distance(under, area.boundary.segmentize(0.2)) < 0.8
    assert picture.camera.scale > 2 * camera.scale
    assert direction(camera) == f"from {words}"


def test_crops_of_footprints_give_the_score_and_real_views_the_pictures(feet_cloud, tmp_path):
    cloud, roof = shutil.copytree(feet_cloud, tmp_path / "c.opencity"), tmp_path / "roof.gpkg"
    gpd.GeoDataFrame(geometry=[ROOF], crs=coded.CRS).to_file(roof)
    place = {"crs": coded.CRS, "output_crs": FEET, "chunk_size": 50}
    opencity.build(feet_cloud.with_name("coded.obj"), cloud, footprints=roof, **place, **QUIET)
    plain, cropped = (
        Sheet(opencity.explain(it, tmp_path / "s.html", "roof", features=roof, levels=[level], **QUIET).html)
        for it, level in ((feet_cloud, 3), (cloud, 4))
    )
    assert cropped.rows[0]["Views"] == plain.rows[0]["Views"]
    assert {text.partition(": ")[2] for text in cropped.texts["figcaption"]} == {"no score of its own"}


def test_a_moved_source_is_asked_for_and_another_is_refused(feet_cloud, town, tmp_path):
    cloud, manifest = shutil.copytree(feet_cloud, tmp_path / "c.opencity"), read_manifest(feet_cloud)
    write_manifest(cloud, replace(manifest, source=replace(manifest.source, path=str(tmp_path / "gone.obj"))))
    arguments, options = (cloud, tmp_path / "s.html", "roof"), {"count": 1, **QUIET}
    with pytest.raises(OpenCityError, match=r"gone\.obj: .*no longer there.*`source`"):
        opencity.explain(*arguments, **options)
    other = shutil.copytree(
        feet_cloud.parent, tmp_path / "moved", ignore=shutil.ignore_patterns("*.opencity")
    )
    assert Sheet(opencity.explain(*arguments, source=other / "coded.obj", **options).html).pictures
    with (other / "coded.obj").open("a") as file:
        file.write("\nv 550020 5800010 99\n")
    with pytest.raises(OpenCityError, match="not the files that the cloud was built from"):
        opencity.explain(*arguments, source=other / "coded.obj", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"positive": None}, "no phrase was given"),
        ({"count": 51}, "`count`: 51 is out of range"),
        ({"views": 1}, "`views`: 1 is out of range"),
        ({"size": np.nan}, "`size`: nan is out of range"),
        ({"at": (0, 0)}, "has no points there"),
        ({"label": "name"}, "`label`: no features were given"),
        ({"output": "sheet.pdf"}, "End the name in .html"),
        ({"places": "places.txt"}, "End the name in .gpkg"),
    ],
)
def test_mistakes_are_named_and_write_nothing(feet_cloud, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OpenCityError, match=re.escape(cause)):
        opencity.explain(feet_cloud, **{"output": "s.html", "positive": "roof"} | options, **QUIET)
    assert not list(tmp_path.iterdir())


@given(st.integers(2, 100))
def test_each_place_is_shown_once_under_a_rank_of_its_own(count):
    words, order = rank_words(count), reading_order(count)
    assert [words[index] for index in order[:2]] == ["Best", "Worst"]
    assert sorted(order) == list(range(count))
    assert len(set(words)) == count
