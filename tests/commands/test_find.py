"""`find`, on a photo whose finds are known, and with the real model on the sample town."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import rasterio
import shapely

import opencity
from opencity import OpenCityError
from support import strip
from support.explore import FEET, QUIET
from support.strip import BAR, BLUE, GREEN, LARGE, RED, SMALL, UNSEEN, YELLOW

COLUMNS = ["rank", "confidence", "area_m2", "lon", "lat"]
SUFFIXES = [".gpkg", ".geojson", ".fgb", ".shp", ".csv", ".xlsx"]


def read(path):
    if path.suffix == ".csv":
        return pd.read_csv(path)
    if path.suffix == ".xlsx":
        return pd.read_excel(path)
    return gpd.read_file(path)


def test_each_patch_is_one_valid_polygon_across_chunks_and_blocks(strip_cloud, log):
    finds = strip_cloud.find("yellow", reporter=log)
    assert list(finds.columns) == [*COLUMNS, "geometry"]
    assert list(finds["rank"]) == [1, 2, 3]
    assert finds.is_valid.all()
    assert set(finds.geom_type) == {"Polygon"}
    for patch in YELLOW:
        (outline,) = [it for it in strip.outlines(finds) if it.intersects(patch)]
        assert outline.contains(patch.buffer(-3))
        assert outline.within(patch.buffer(6))
    assert log.notes == [f"“yellow”: 3 found, {finds.area_m2.sum():,.0f} m² in all."]
    assert log.fractions == sorted(log.fractions)
    assert log.fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize("crs", [strip.CRS, FEET, "EPSG:3857"])
def test_areas_and_positions_are_true_in_any_crs(crs, build_strip):
    finds = build_strip(*([] if crs == strip.CRS else [crs, 80])).find("yellow", **QUIET)
    assert finds.crs == pyproj.CRS(crs)
    assert strip.found(finds, LARGE) == [1]
    degrees = finds.to_crs(4326).geometry
    areas = [pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in degrees]
    np.testing.assert_allclose(finds.area_m2, areas, atol=0.1)
    assert shapely.contains_xy(degrees.to_numpy(), finds.lon, finds.lat).all()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_holds_the_finds(suffix, strip_cloud, tmp_path):
    result = opencity.find(strip_cloud, tmp_path / f"Funde ä{suffix}", "yellow", **QUIET)
    expected = strip_cloud.find("yellow", **QUIET)
    written = read(result.output)
    np.testing.assert_allclose(written[COLUMNS], expected[COLUMNS], rtol=1e-12)
    assert (result.title, result.count) == ("yellow", 3)
    assert result.area_m2 == pytest.approx(expected.area_m2.sum())
    if suffix not in (".csv", ".xlsx"):
        assert strip.found(written, *YELLOW) == [1, 1, 1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_none_found_is_an_empty_layer_and_no_error(suffix, build_strip, command_line, tmp_path):
    output = tmp_path / f"none{suffix}"
    code, said = command_line("find", build_strip(FEET, 80).path, "-p", "red", "-o", output)
    assert code == 0
    assert "None found" in said
    written = read(output)
    assert len(written) == 0
    if suffix != ".geojson":  # It states its columns only in its features.
        assert list(written.columns[:5]) == COLUMNS
    if suffix in (".gpkg", ".fgb", ".shp"):
        assert "Polygon" in pyogrio.read_info(output)["geometry_type"]
        assert written.crs.axis_info[0].unit_conversion_factor == 0.3048


@pytest.mark.parametrize("suffix", SUFFIXES[:4])
def test_a_crs_that_has_no_code_keeps_the_finds_in_place(suffix, build_strip, tmp_path):
    cloud = build_strip(FEET, 80)
    output = opencity.find(cloud, tmp_path / f"a{suffix}", "yellow", **QUIET).output
    assert strip.found(read(output), LARGE) == [1]
    assert list(opencity.ask(cloud, output, positive="yellow", **QUIET).answer_2) == ["yes"]


@pytest.mark.parametrize("min_area", [5, 1e6])
def test_the_raster_tells_found_from_nothing_and_from_unseen(min_area, strip_cloud, tmp_path):
    outputs = {"raster": tmp_path / "a.tif", "sheet": tmp_path / "a.html", "sheet_count": 2}
    result = opencity.find(strip_cloud, tmp_path / "a.gpkg", "yellow", min_area=min_area, **outputs, **QUIET)
    places = strip.layer(LARGE, BAR, BLUE, UNSEEN).centroid.get_coordinates().to_numpy()
    with rasterio.open(result.raster) as raster:
        large, bar, blue, unseen = (cell[0] for cell in raster.sample(places, masked=True))
        area = (raster.read(1) > 0).sum()
        assert raster.tags()["TITLE"] == "yellow"
    assert [large > 0.5, bar > 0.5] == [min_area == 5] * 2
    assert blue == 0
    assert unseen is np.ma.masked
    assert area == pytest.approx(result.area_m2, rel=0.05)
    assert result.raster.with_suffix(".qml").exists()
    page = result.sheet.read_text(encoding="utf-8")
    assert page.count("<img") == (2 if min_area == 5 else 0)
    assert ("3 were found" if min_area == 5 else "None was found") in page


def test_a_moved_source_is_asked_for_before_the_work_and_only_for_a_sheet(strip_cloud, tmp_path, log):
    cloud = shutil.copytree(strip_cloud.path, tmp_path / "moved.opencity")
    manifest = json.loads((cloud / "cloud.json").read_bytes())
    photo = manifest["source"]["path"]
    manifest["source"]["path"] = str(tmp_path / "gone" / "photo.tif")
    (cloud / "cloud.json").write_text(json.dumps(manifest))
    outputs = {"output": tmp_path / "a.csv", "sheet": tmp_path / "a.html"}
    with pytest.raises(OpenCityError, match="`source`"):
        opencity.find(cloud, positive="red", **outputs, reporter=log)
    assert not log.fractions
    assert opencity.find(cloud, tmp_path / "b.csv", "red", **QUIET).count == 1
    sheet = opencity.find(cloud, positive="red", source=photo, **outputs, **QUIET).sheet
    assert sheet.read_text(encoding="utf-8").count("<img") == 1


def test_small_finds_are_left_out_and_the_rest_ranked_anew(strip_cloud):
    finds = strip_cloud.find("yellow", min_area=700, **QUIET)
    assert strip.found(finds, LARGE, SMALL, BAR) == [1, 0, 1]
    assert list(finds["rank"]) == [1, 2]


def test_several_phrases_find_any_of_them(strip_cloud):
    finds = strip_cloud.find(["yellow", "red"], **QUIET)
    assert strip.found(finds, *YELLOW, RED, GREEN, BLUE) == [1, 1, 1, 1, 0, 0]


def test_a_users_word_competes_and_is_saved_with_the_question(strip_cloud, tmp_path):
    words = tmp_path / "words.txt"
    words.write_text("yellow tarpaulin\n", encoding="utf-8")
    saved = strip_cloud.question("building", vocabulary=words, **QUIET)
    assert saved.vocabulary == ["yellow tarpaulin"]
    assert strip.found(strip_cloud.find(question=saved, **QUIET), LARGE) == [0]
    words.write_text("building > yellow tarpaulin\n", encoding="utf-8")
    saved = strip_cloud.question("building", vocabulary=words, **QUIET).save(tmp_path / "a.json")
    words.unlink()
    assert strip.found(strip_cloud.find(question=saved, **QUIET), LARGE) == [1]


def test_a_saved_question_takes_its_examples_to_another_cloud(build_strip, strip_cloud, tmp_path):
    saved = tmp_path / "question.json"
    examples = {"yes": strip.layer(*YELLOW), "no": strip.layer(BLUE)}
    first = opencity.find(
        strip_cloud, tmp_path / "a.gpkg", "green", threshold=0.6, save_question=saved, **examples, **QUIET
    )
    assert strip.found(read(first.output), BAR, GREEN) == [1, 1]
    again = strip_cloud.find(question=saved, **QUIET)
    np.testing.assert_array_equal(again[COLUMNS], read(first.output)[COLUMNS])
    other = build_strip(FEET, 80)
    assert other.find("green", **QUIET).empty
    assert strip.found(other.find(question=saved, **QUIET), LARGE) == [1]
    assert other.question(question=saved).threshold == 0.6
    longer = other.question(question=saved, no=strip.layer(shapely.Point(70, 30)), threshold=0.7, **QUIET)
    assert [example.is_yes for example in longer.examples] == [True] * 3 + [False] * 2
    assert longer.threshold == 0.7


def test_examples_that_are_empty_or_partly_unseen_do_no_harm(strip_cloud, log):
    assert not strip_cloud.question("yellow", yes=strip.layer(), no=strip.layer(), **QUIET).examples
    yes = strip.layer(LARGE, UNSEEN.centroid, None)
    assert len(strip_cloud.question("yellow", yes=yes, reporter=log).examples) == 1
    assert "no points for 2 of 3" in log.warnings[-1]
    with pytest.raises(OpenCityError, match="has no points there"):
        strip_cloud.find("yellow", no=strip.layer(UNSEEN.centroid), **QUIET)


def test_one_place_may_be_both_yes_and_no(strip_cloud):
    place = strip.layer(RED.centroid)
    finds = strip_cloud.find("yellow", yes=place, no=place, **QUIET)
    assert strip.found(finds, *YELLOW) == [1, 1, 1]


def example(value=0.25, length=16):
    return {"is_yes": True, "fine": [value] * length, "broad": [0.25] * length, "departure": [0.1] * length}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (b"", "cannot be read"),
        (b'{"opencity_question": 1, "posi', "cannot be read"),
        (b"II*\0\xff\xfe\x80", "cannot be read"),
        (b"[]", "not a saved question"),
        (b'{"type": "FeatureCollection"}', "not a saved question"),
        (b'{"opencity_question": 1}', "damaged .* lacks"),
        ({"opencity_question": True}, "not a saved question"),
        ({"opencity_question": 2}, "newer format"),
        ({"positive": []}, "no phrase"),
        ({"positive": [" "]}, "empty"),
        ({"positive": "yellow"}, "damaged"),
        ({"positive": ["roof without tiles"]}, "negation"),
        ({"negative": ["Yellow"]}, "say the same"),
        ({"language": "elvish"}, "elvish"),
        ({"threshold": 50}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
        ({"vocabulary": ["a > > b"]}, "line 1"),
        ({"examples": [example(float("nan"))]}, "value"),
        ({"examples": [example(1e300)]}, "value"),
        ({"examples": [example(None)]}, "damaged"),
        ({"examples": [example(), example(length=3)]}, "length"),
    ],
)
def test_a_damaged_or_foreign_question_is_refused_by_name(change, cause, strip_cloud, tmp_path):
    path = opencity.Question(["yellow"], [], "en", 0.5, model=strip_cloud.manifest.model.id).save(
        tmp_path / "question.json"
    )
    is_whole_file = isinstance(change, bytes)
    path.write_bytes(change if is_whole_file else json.dumps(json.loads(path.read_bytes()) | change).encode())
    with pytest.raises(OpenCityError, match=cause) as refusal:
        strip_cloud.find(question=path, **QUIET)
    assert refusal.value.subject == str(path)


def test_a_question_in_memory_is_checked_too(strip_cloud):
    question = strip_cloud.question("yellow", yes=strip.layer(LARGE), **QUIET)
    for change, cause in (({"threshold": 1}, "threshold"), ({"model": "other"}, "another model")):
        with pytest.raises(OpenCityError, match=cause):
            strip_cloud.find(question=replace(question, **change), **QUIET)


def test_only_a_question_is_replaced_by_one_even_after_an_editor_saved_it(strip_cloud, tmp_path, log):
    path = strip_cloud.question("yellow").save(tmp_path / "a.json")
    edited = json.dumps(json.loads(path.read_bytes()) | {"positive": ["red"]}, indent=2)
    path.write_text(edited, encoding="utf-8-sig", newline="\r\n")
    assert strip_cloud.question(question=path).positive == ["red"]
    strip_cloud.question("green").save(path)
    assert strip_cloud.question(question=path).positive == ["green"]
    path.write_text('{"mine": 1}')
    with pytest.raises(OpenCityError, match="not a saved question"):
        opencity.find(strip_cloud, tmp_path / "a.gpkg", "yellow", save_question=path, reporter=log)
    assert not log.fractions
    assert path.read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--positive: no phrase was given. Type"),
        (["-p", "tree", "-n", "trees"], "say the same"),
        (["-p", "tree", "--threshold", "50"], "--threshold"),
        (["-p", "tree", "--threshold", "nan"], "--threshold"),
        (["-p", "tree", "--min-area", "-1"], "--min-area"),
        (["-p", "tree", "--question", "a.json"], "not both"),
        (["--question", "a.json"], "a.json: cannot be read"),
        (["--question", "."], "cannot be read"),
        (["-p", "tree", "--vocabulary", "a.txt"], "a.txt: cannot be read"),
        (["-p", "tree", "--yes", "a.gpkg"], "a.gpkg"),
        (["-p", "tree", "--sheet", "a.pdf"], "End the name in .html"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(
    words, message, strip_cloud, command_line, tmp_path, monkeypatch
):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    code, said = command_line("find", strip_cloud.path, "-o", tmp_path / "finds.gpkg", *words)
    (line,) = said.splitlines()
    assert code == 1
    assert message in line
    assert "bug in OpenCity" not in line
    assert not (tmp_path / "finds.gpkg").exists()


@pytest.fixture
def town_finds(town_cloud):
    cloud = opencity.open_cloud(town_cloud)
    return lambda *phrases, **options: cloud.find(*phrases, **options, **QUIET)


@pytest.mark.parametrize(
    ("language", "water", "absent"), [("en", "water", "volcano"), ("de", "Wasser", "Vulkan")]
)
def test_the_town_has_one_lake_and_no_volcano(language, water, absent, town_finds, lake):
    finds = town_finds(water, language=language)
    assert list(finds.contains(shapely.Point(lake))) == [True]
    assert town_finds(absent, language=language).empty


def test_a_higher_threshold_keeps_the_surest_finds(town_finds):
    layers = [town_finds("red roof", threshold=threshold) for threshold in (0.05, 0.5, 0.9)]
    assert len(layers[0]) > len(layers[-1])
    for threshold, (loose, strict) in zip((0.5, 0.9), pairwise(layers), strict=True):
        assert loose.is_valid.all()
        assert loose.confidence.is_monotonic_decreasing
        assert (strict.confidence >= threshold).all()
        assert strict.geometry.equals(loose.geometry.head(len(strict)))


def test_a_counter_example_removes_its_find_and_adds_none(town_finds):
    before = town_finds("tree")
    clicked = before[before.area_m2 < 150].tail(1)
    after = town_finds("tree", no=clicked.set_geometry(clicked.representative_point()))
    assert not after.intersects(clicked.representative_point().iloc[0]).any()
    assert before.area_m2.sum() / 2 < after.area_m2.sum() < before.area_m2.sum()
    assert (after.union_all() - before.union_all().buffer(1)).area < 1


def test_an_example_adds_what_the_phrase_misses(town_finds, lake):
    place = gpd.GeoDataFrame(geometry=[shapely.Point(lake)], crs=strip.CRS)
    assert list(town_finds("volcano", yes=place).contains(shapely.Point(lake))) == [True]
