"""`estimate_area` on a map whose truth is known, with points as users bring them."""

import json
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import opencity
from opencity import OpenCityError, draw_sample
from opencity.cli import main
from opencity.reporting import Reporter
from opencity.scoring.taught import SHAPES_TAG, taught_tags
from support import strip
from support.covers import (
    MAPPED,
    NAMES,
    TRUTH,
    boxes,
    class_raster,
    labelled,
    plain_sample,
    points_at,
    raster_of,
    stripes,
    values_at,
)

COVER = class_raster(MAPPED)
TRUE_SHARES = [20, 45, 35]
QUIET = Reporter()


def estimate(points, raster=COVER, **options):
    return opencity.estimate_area(raster, points, reporter=QUIET, **options)


def drawn(count=150, raster=COVER, **options):
    return labelled(draw_sample(raster, count=count, reporter=QUIET, **options))


def assert_holds(rows, truths, widest):
    """Of these many 95% intervals some must miss, so each may be missed by a quarter of its width."""
    for row, truth in zip(rows.values(), truths, strict=True):
        width = row["high"] - row["low"]
        assert row["low"] - width / 4 <= truth <= row["high"] + width / 4 and width <= widest, (row, truth)


def said(figures, words):
    return any(words in warning for warning in figures["warnings"])


def test_the_command_corrects_a_biased_map_and_writes_a_report(tmp_path):
    raster = COVER.write(tmp_path / "cover.tif")
    drawn(2000).rename(columns={"label": "truth"}).to_crs(4326).to_file(tmp_path / "points.gpkg")
    boxes((0, 0, 40, 100), (40, 0, 100, 50), (40, 40, 150, 100), part=["<b>W", "E", "E"]).to_file(
        tmp_path / "z.gpkg"
    )
    arguments = [raster, tmp_path / "points.gpkg", "--field=Truth", "-o", tmp_path / "r.json", "--zones"]
    arguments += [tmp_path / "z.gpkg", "--group-field=part", "--sums=green = Trees + low_vegetation"]
    assert not main(["estimate-area", *map(str, arguments)])
    figures = json.loads((tmp_path / "r.json").read_bytes())
    assert [row["map_pct"] for row in figures["classes"].values()] == pytest.approx([10, 60, 30])
    assert sum(row["pct"] for row in figures["classes"].values()) == pytest.approx(100)
    assert figures["area_m2"] == pytest.approx(10_000 / 0.9996**2, abs=0.1)
    assert figures["classes"]["tree"]["m2"] == pytest.approx(100 * figures["classes"]["tree"]["pct"], 1e-3)
    assert_holds(figures["classes"], TRUE_SHARES, 4)
    assert_holds(figures["sums"], [80], 3)
    assert_holds(figures["groups"]["<b>W"]["classes"], [50, 50, 0], 7)
    assert_holds(figures["groups"]["E"]["classes"], [0, 2500 / 60, 3500 / 60], 4)
    assert_holds(figures["accuracy"]["users"], [100, 75, 100], 6)
    assert_holds(figures["accuracy"]["producers"], [50, 100, 3000 / 35], 9)
    assert_holds({"": figures["accuracy"]["overall"]}, [85], 4)
    assert not figures["warnings"]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;W" in page and "<b>W" not in page and f"{figures['classes']['tree']['pct']:.1f}%" in page


def test_a_plain_sample_and_one_that_lost_its_fields_need_only_labels():
    assert_holds(estimate(plain_sample(2000))["classes"], TRUE_SHARES, 4)
    points = drawn()
    assert estimate(points[["label", "geometry"]])["classes"] == estimate(points)["classes"]
    assert estimate(points.assign(sample="mine"))["design"] == "brought"


def test_a_sample_from_another_map_keeps_its_weights():
    """The other map's smallest class gets ten times its share of the points, and here it is no stratum."""
    points = drawn(3000, class_raster(stripes([10, 2, 88])))
    figures = estimate(points, zones=boxes((0, 0, 40, 100)))
    assert said(figures, "drawn on another map") and figures["area_m2"] == pytest.approx(10_008, abs=1)
    assert_holds(figures["classes"], TRUE_SHARES, 5)
    assert_holds(figures["groups"]["Row 1"]["classes"], [50, 50, 0], 8)
    assert_holds(figures["accuracy"]["users"], [100, 75, 100], 6)
    assert_holds(figures["accuracy"]["producers"], [50, 100, 3000 / 35], 10)
    assert (
        estimate(points.assign(stratum_m2=points.stratum_m2.map("{:,}".format)))["classes"]
        == figures["classes"]
    )
    assert estimate(points[["label", "geometry"]])["classes"]["building"]["low"] > 22


def test_the_figures_are_of_the_area_that_was_sampled():
    west = boxes((0, 0, 40, 100))
    points = drawn(400, area=west)
    own = estimate(points, area=west)
    assert not own["warnings"]
    for figures in (own, estimate(points), estimate(drawn(1000), area=west)):
        assert_holds(figures["classes"], [50, 50, 0], 10)
        assert figures["area_m2"] == pytest.approx(4003, abs=3)
    assert said(estimate(points), "in another area")
    assert said(estimate(points[["label", "geometry"]]), "beyond the outermost points")
    assert estimate(drawn(area=boxes((-5, -5, 105, 105))))["design"] == "drawn"


@pytest.mark.parametrize(
    "spellings",
    [[" BUILDINGS", "Low_Vegetation", "trees "], ["Building", "low-vegetation", "Trée"], [1.0, 2.0, 3.0]],
)
def test_labels_are_read_as_people_type_them(spellings):
    points = drawn()
    assert estimate(labelled(points, names=spellings))["classes"] == estimate(points)["classes"]


def test_points_that_cannot_count_are_left_out_and_counted():
    points = drawn(200)
    partly = points.assign(label=[*points.label[:150], *["Unsure", "?", "shadow"] * 10, *[None, " "] * 10])
    further = points_at([(500, 5), (5, 5)], label=["tree"] * 2)
    figures = estimate(pd.concat([partly, further, points[:3]]), unknown="Shadow")
    assert figures["classes"]["tree"]["low"] == estimate(points[:150])["classes"]["tree"]["low"]
    counts = {
        "used": 150,
        "outside": 1,
        "taught": 0,
        "added": 1,
        "repeated": 3,
        "unlabelled": 20,
        "unsure": 30,
    }
    assert figures["points"] == {"given": 205, **counts}
    assert said(figures, "17% of the labels are unsure") and said(figures, "20 with no label")


def test_what_is_none_of_the_classes_gets_a_share_of_its_own():
    figures = estimate(labelled(drawn(1000), names=["other", *NAMES[1:]]))
    assert_holds(figures["classes"], [0, 45, 35, 20], 5)
    assert figures["accuracy"]["producers"]["building"] is None


def test_no_error_and_no_point_in_a_class_widen_the_interval():
    points = labelled(drawn(), MAPPED)
    tree = estimate(points)["classes"]["tree"]
    assert tree["pct"] == pytest.approx(30) and tree["low"] < 28 and tree["high"] > 32
    figures = estimate(points[points.label != "tree"], zones=boxes((0, 0, 5, 5), (200, 0, 210, 5)))
    assert said(figures, "shows as tree, which is 30%") and figures["classes"]["tree"]["low"] < 10
    assert figures["accuracy"]["users"]["tree"] is None
    small, unseen = (group["classes"]["building"] for group in figures["groups"].values())
    assert (small["pct"], small["map_pct"], unseen["map_pct"]) == (None, 100, None)


def test_the_points_that_are_asked_for_bring_the_wanted_precision():
    points = drawn()
    more = estimate(points, precision=2)["more_points"]
    figures = estimate(drawn(more, extend=points), precision=2.2)
    assert 1.8 < max(row["high"] - row["low"] for row in figures["classes"].values()) / 2 < 2.2
    assert figures["more_points"] == 0 and figures["points"]["used"] == 150 + more


def taught_by(points, mapped=MAPPED):
    return class_raster(mapped, **taught_tags(points.geometry.to_numpy(), COVER.grid.frame))


def test_points_that_taught_the_map_cannot_check_it(tmp_path):
    examples = labelled(points_at([(15, 10), (15, 90)]))
    points = plain_sample()
    figures = estimate(pd.concat([points, examples]), taught_by(examples).write(tmp_path / "taught.tif"))
    assert figures["classes"] == estimate(points)["classes"] and said(figures, "2 at examples")
    with pytest.raises(OpenCityError, match="taught a map cannot also check it"):
        estimate(points, taught_by(points))
    with pytest.raises(OpenCityError, match="its examples is damaged"):
        estimate(points, replace(COVER, tags=COVER.tags | {SHAPES_TAG: "{}"}))


def test_the_examples_of_classify_of_find_and_of_a_saved_question_are_recognised(strip_cloud, tmp_path):
    """Each map is checked by ten points of a row, and by the two that taught it."""
    places = [(185, 30), (35, 30), *((x, 5) for x in range(10, 290, 28))]
    points = gpd.GeoDataFrame(
        geometry=shapely.points(np.add(places, (strip.WEST, strip.SOUTH))), crs=strip.CRS
    )
    examples = points[:2].assign(kind=["green", "yellow"])
    strip_cloud.classify(["yellow", "green", "blue"], examples=examples, field="kind", reporter=QUIET).write(
        tmp_path / "classes.tif"
    )
    outputs = {"output": tmp_path / "finds.gpkg", "reporter": QUIET}
    saved = tmp_path / "question.json"
    opencity.find(
        strip_cloud,
        positive="yellow",
        yes=examples,
        raster=tmp_path / "find.tif",
        save_question=saved,
        **outputs,
    )
    opencity.find(strip_cloud, question=saved, raster=tmp_path / "saved.tif", **outputs)
    for name, label in (("classes", "blue"), ("find", "no"), ("saved", "no")):
        counts = estimate(points.assign(label=label).to_crs(4326), tmp_path / f"{name}.tif")["points"]
        assert (counts["used"], counts["taught"]) == (10, 2), name


def test_teaching_a_map_its_mistakes_does_not_bias_the_shares_of_a_drawn_sample():
    points = drawn(300, seed=1)
    mistakes = points[values_at(points, MAPPED) != values_at(points, TRUTH)]
    corrected = MAPPED.copy()
    corrected[*values_at(mistakes, np.indices(MAPPED.shape).transpose(1, 2, 0)).T] = values_at(
        mistakes, TRUTH
    )
    figures = estimate(points, taught_by(mistakes, corrected))
    assert_holds(figures["classes"], TRUE_SHARES, 10)
    assert figures["accuracy"]["overall"]["low"] < 85 and said(figures, "flatter its accuracy")


def test_a_find_is_checked_by_its_raster_or_by_its_polygons(tmp_path):
    raster = raster_of(np.where(MAPPED == 0, 0.8, 0), THRESHOLD="0.8", TITLE="roof")
    points = labelled(draw_sample(raster, count=1000, reporter=QUIET), names=["Yes", "n", False])
    figures = estimate(points, raster)
    assert_holds(figures["classes"], [20, 80], 5)
    assert estimate(labelled(points, MAPPED, [1, 0, 0]), raster)["precision"] == 2
    assert figures["precision"] == 3 and figures["summary"].startswith("“roof” covers")
    finds = tmp_path / "finds.gpkg"
    boxes((0, 0, 10, 100)).to_crs(4326).to_file(finds)
    area = boxes((0, 0, 100, 100))
    points = labelled(draw_sample(finds, count=1000, area=area, reporter=QUIET), names=[1, 0, 0])
    assert_holds(estimate(points, finds, area=area)["classes"], [20, 80], 5)
    with pytest.raises(OpenCityError, match="Give the confidence raster"):
        estimate(points, finds)


def test_points_that_would_be_misread_are_refused():
    points = drawn()
    elsewhere = drawn(raster=class_raster(MAPPED.T))
    for given, options, message in (
        (points.replace("tree", "tere"), {}, r"'tere' in row \d+ \(is it tree\?\)"),
        (points.assign(label=None), {}, "only 0 of its 150 points"),
        (points, {"field": "class"}, "has no field 'class'"),
        (points[:0], {}, "holds 0 rows"),
        (points.set_geometry(points.buffer(1)), {}, "other shapes than single points"),
        (points.set_crs(25833, allow_override=True), {}, "no feature overlaps"),
        (pd.concat([points, elsewhere]), {}, "drawn on 2 maps"),
        (pd.concat([points, points.assign(label="tree")]), {}, "the same point different labels"),
        (elsewhere.drop(columns="stratum"), {}, "row 1 has no whole numbers"),
        (points, {"sums": "a = tree + lawn"}, "names no classes"),
        (points, {"group_field": "name"}, "no zones were given"),
        (points, {"zones": points}, "holds 0 groups"),
    ):
        with pytest.raises(OpenCityError, match=message):
            estimate(given, **options)
