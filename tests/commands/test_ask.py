"""`ask`, on a photo whose answers are known, and with the real model on the sample town."""

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

import opencity
from opencity import OpenCityError
from support import strip
from support.explore import FEET, QUIET
from support.strip import BAR, BLUE, GREEN, LARGE, RED, SMALL, UNSEEN

COLOURS = ["yellow", "red", "green"]
FAR = shapely.box(9000, 0, 9010, 10)


def answers(layer, column="answer"):
    return [answer if isinstance(answer, str) and answer else None for answer in layer[column]]


@pytest.mark.parametrize("question", [{"positive": "yellow"}, {"options": ["yellow", "blue"]}])
def test_every_kind_of_shape_is_answered_and_the_unseen_is_null(question, strip_cloud):
    yes, no = question.get("options", ["yes", "no"])
    cases = [
        (LARGE, yes),
        (BLUE, no),
        (BAR, yes),
        (SMALL.centroid, yes),
        (BLUE.centroid, no),
        (shapely.LineString([(450, 30), (570, 30)]), yes),
        (shapely.LineString([(70, 30), (90, 30)]), no),
        (shapely.MultiPolygon([SMALL, BAR, FAR]), yes),
        (shapely.GeometryCollection([LARGE, LARGE.centroid]), yes),
        (shapely.Polygon([(20, 15), (50, 45), (50, 15), (20, 45)]), yes),
        (UNSEEN.buffer(-15), None),
        (FAR, None),
        (shapely.Polygon(), None),
        (None, None),
    ]
    shapes, expected = zip(*cases, strict=True)
    features = strip.layer(*shapes).to_crs(4326).set_axis(range(50, 50 + len(cases)))
    asked = opencity.ask(strip_cloud, features, **question, **QUIET)
    assert answers(asked) == list(expected)
    assert list(asked.confidence.isna()) == [answer is None for answer in expected]
    assert asked.geometry.equals(features.geometry)
    assert list(features.columns) == ["geometry"]


def test_a_small_thing_on_a_large_feature_counts_but_not_one_in_its_hole(strip_cloud):
    block = shapely.box(65, 0, 290, 60)
    features = strip.layer(block, block - SMALL.buffer(10))
    assert answers(opencity.ask(strip_cloud, features, positive="yellow", **QUIET)) == ["yes", "no"]


def test_the_radius_says_what_belongs_to_a_point(strip_cloud):
    point = strip.layer(shapely.Point(80, 30))
    for radius, expected in ((3, "no"), (40, "yes")):
        asked = opencity.ask(strip_cloud, point, positive="yellow", radius=radius, **QUIET)
        assert answers(asked) == [expected]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp", ".csv", ".xlsx"])
def test_every_format_holds_the_answers_and_the_fields(suffix, strip_cloud, tmp_path, log):
    features = strip.layer(LARGE, BLUE, FAR, SMALL, name=["Süd", "007", "c", "d"])
    result = opencity.ask(strip_cloud, features, tmp_path / f"a{suffix}", "yellow", reporter=log)
    options = {".xlsx": {"HEADERS": "FORCE"}, ".csv": {"encoding": "utf-8"}}
    written = pyogrio.read_dataframe(result.output, **options.get(suffix, {}))
    assert list(written["name"]) == ["Süd", "007", "c", "d"]
    assert answers(written) == ["yes", "no", None, "yes"]
    assert list(pd.to_numeric(written.confidence).round().fillna(-1)) == [1, 0, -1, 1]
    assert (result.counts, result.unsure, result.unseen) == ({"yes": 2, "no": 1}, 0, 1)
    assert log.notes == ["“yellow”: 2 yes, 1 no, 0 unsure, 1 not seen."]
    (warning,) = log.warnings
    assert "default model only" in warning
    assert log.fractions == sorted(log.fractions)


@pytest.mark.parametrize("question", [["-p", "yellow"], ["--options", *COLOURS]])
def test_an_empty_layer_gives_an_empty_one_with_the_columns(question, strip_cloud, command_line, tmp_path):
    strip.layer(LARGE, name=["a"]).head(0).to_file(tmp_path / "empty.gpkg")
    code, said = command_line(
        "ask", strip_cloud.path, tmp_path / "empty.gpkg", "-o", tmp_path / "a.gpkg", *question
    )
    assert code == 0, said
    written = gpd.read_file(tmp_path / "a.gpkg")
    assert written.empty
    assert list(written.columns) == ["name", "answer", "confidence", "geometry"]


@pytest.mark.parametrize(("suffix", "confidence"), [(".gpkg", "confidence"), (".shp", "confiden")])
def test_further_questions_add_numbered_columns(suffix, confidence, strip_cloud, tmp_path):
    layer = strip.layer(LARGE, RED, GREEN)
    names = []
    for colour in COLOURS:
        result = opencity.ask(strip_cloud, layer, tmp_path / f"{colour}{suffix}", colour, **QUIET)
        layer = result.output
        names += result.columns
    assert names == ["answer", "confidence", "answer_2", f"{confidence}_2", "answer_3", f"{confidence}_3"]
    written = gpd.read_file(layer)
    assert list(written.columns) == [*names, "geometry"]
    assert [answers(written, name).index("yes") for name in names[::2]] == [0, 1, 2]


def test_finds_keep_their_own_confidence(strip_cloud):
    finds = strip_cloud.find("yellow", **QUIET)
    asked = opencity.ask(strip_cloud, finds, positive="red", **QUIET)
    assert asked[finds.columns].equals(finds)
    assert answers(asked, "answer_2") == ["no"] * 3
    assert (asked.confidence_2 < 0.2).all()


def test_a_feature_that_shows_no_option_gets_none(strip_cloud, tmp_path):
    features = strip.layer(GREEN, LARGE, RED, BLUE)
    result = opencity.ask(strip_cloud, features, tmp_path / "a.gpkg", options=COLOURS, **QUIET)
    assert answers(gpd.read_file(result.output)) == ["green", "yellow", "red", None]
    assert (result.counts, result.unseen) == (dict.fromkeys(COLOURS, 1), 1)


def test_examples_correct_yes_or_no_here_and_on_another_cloud(build_strip, strip_cloud, tmp_path, log):
    features = strip.layer(LARGE, GREEN, BLUE)
    saved = tmp_path / "question.json"
    assert answers(opencity.ask(strip_cloud, features, positive="green", **QUIET)) == ["no", "yes", "no"]
    options = {"yes": strip.layer(BAR, SMALL, LARGE, FAR, None), "save_question": saved}
    asked = opencity.ask(strip_cloud, features, positive="green", **options, reporter=log)
    assert answers(asked) == ["yes", "yes", "no"]
    assert "no points for 2 of 5" in log.warnings[-1]
    elsewhere = opencity.ask(build_strip(FEET, 80), features, question=saved, **QUIET)
    assert answers(elsewhere) == ["yes", None, "no"]


def test_examples_of_options_are_read_from_a_table_as_people_type_it(strip_cloud, tmp_path):
    rows = [(BAR, " RED "), (RED, "Yellow"), (GREEN, "")]
    places = strip.layer(*(shape.centroid for shape, _ in rows)).get_coordinates().to_numpy()
    lines = [f"{x};{y};{name}" for (x, y), (_, name) in zip(places, rows, strict=True)]
    table = tmp_path / "known.csv"
    table.write_text("\n".join(["x;y;Kind", *lines]))
    options = {"examples": table, "field": "kind", "layer_crs": strip.CRS, "certainty": 0.5}
    features = strip.layer(BAR.centroid, RED.centroid, GREEN)
    plain, taught = (
        opencity.ask(strip_cloud, features, options=COLOURS, **it, **QUIET) for it in ({}, options)
    )
    assert answers(plain) == COLOURS
    assert answers(taught) != COLOURS
    assert answers(taught)[2] == "green"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no phrase was given"),
        ({"options": ["red"]}, "Give 2 to"),
        ({"options": ["red roof", "Red roofs"]}, "say the same"),
        ({"options": COLOURS, "positive": "red"}, "either a thing"),
        ({"options": COLOURS, "yes": strip.layer(RED)}, "either a thing"),
        ({"options": COLOURS, "examples": strip.layer(RED)}, "`field`"),
        ({"positive": "red", "examples": strip.layer(RED, a=["red"]), "field": "a"}, "use `yes`"),
        ({"options": COLOURS, "examples": strip.layer(RED, a=["red"]), "field": "b"}, "no field 'b'"),
        ({"options": COLOURS, "examples": strip.layer(RED, BAR, a=["red", "rot"]), "field": "a"}, "row 2"),
        ({"options": COLOURS, "examples": strip.layer(RED, a=[None]), "field": "a"}, "empty in every row"),
        ({"options": COLOURS, "examples": strip.layer(FAR, a=["red"]), "field": "a"}, "no points there"),
        ({"positive": "red", "no": strip.layer(FAR)}, "no points there"),
        ({"positive": "red", "certainty": 80}, "`certainty`"),
        ({"positive": "red", "vector": strip.layer(FAR)}, "no feature overlaps"),
        ({"positive": "red", "vector": strip.layer(RED).set_crs(None, allow_override=True)}, "no CRS"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(options, message, strip_cloud, tmp_path):
    with pytest.raises(OpenCityError, match=message):
        opencity.ask(
            strip_cloud, output=tmp_path / "a.gpkg", **{"vector": strip.layer(RED)} | options, **QUIET
        )
    assert not list(tmp_path.iterdir())


def test_only_the_towns_lake_is_water(town_cloud, parcels):
    asked = opencity.ask(town_cloud, parcels, positive="water", **QUIET)
    assert list(asked.land_use[asked.answer == "yes"]) == ["water"]
    assert (asked.answer == "no").mean() > 0.9


def test_certainty_leaves_the_unsure_without_an_answer(town_cloud, parcels, tmp_path):
    every = opencity.ask(town_cloud, parcels, positive="tree", certainty=0.5, **QUIET)
    assert answers(every) == ["yes" if confidence >= 0.5 else "no" for confidence in every.confidence]
    result = opencity.ask(town_cloud, parcels, tmp_path / "a.gpkg", "tree", certainty=0.9, **QUIET)
    sure = gpd.read_file(result.output)
    assert list(sure.confidence) == list(every.confidence)
    assert list(sure.answer.isna()) == list(sure.confidence.between(0.1, 0.9, inclusive="neither"))
    assert result.unsure == sure.answer.isna().sum() > 0


def test_options_tell_the_towns_flat_roofs_from_its_pitched_ones(town_cloud, town):
    asked = opencity.ask(town_cloud, town.buildings, options=["flat roof", "pitched roof"], **QUIET)
    answered = asked.dropna(subset="answer")
    assert len(answered) > 0.7 * len(asked)
    assert ((answered.answer == "flat roof") == (answered["style"] == "modern")).mean() > 0.9
