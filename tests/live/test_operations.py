"""What the panel is told is what the commands write."""

import os
import shutil

import numpy as np
import psutil
import pytest
import rasterio
import shapely
from rasterio.features import rasterize

import opencity
from opencity import OpenCityError
from opencity.analysis.viewing import screen, search, wide
from opencity.cloud import overview
from opencity.live.maps import RIM, UNSEEN
from opencity.options.table.measuring import DESIGN_FIELDS
from support import strip
from support.explore import FEET, QUIET
from support.strip import BAR, GREEN, LARGE, RED, SMALL

YELLOW = {"positive": ["yellow"]}
WHOLE = shapely.box(0, 0, strip.LENGTH, strip.WIDTH)


def placed(cloud, *shapes):
    return strip.layer(*shapes).to_crs(cloud.crs)


def view(cloud, area, pixels=(600, 60)):
    return {"bounds": placed(cloud, area).total_bounds.tolist(), "pixels": pixels}


def click(cloud, shape, **verdict):
    return {"wkt": placed(cloud, shape.centroid).geometry[0].wkt, **verdict}


def at(reply, cloud, *shapes):
    with rasterio.open(reply["raster"]) as file:
        return [int(it[0]) for it in file.sample(placed(cloud, *shapes).centroid.get_coordinates().values)]


@pytest.mark.parametrize("area", [WHOLE, shapely.box(425, 10, 465, 50)], ids=["all", "the bar's end"])
def test_the_map_is_what_find_writes(ask, cloud, area):
    examples = [click(cloud, SMALL, yes=False), click(cloud, GREEN, yes=True)]
    shown = view(cloud, area, (800, 800))
    *previews, result = ask("find", question=YELLOW | {"examples": examples}, view=shown)
    yes, no = (placed(cloud, it.centroid) for it in (GREEN, SMALL))
    finds = cloud.find("yellow", yes=yes, no=no, **QUIET)
    finds = finds[finds.intersects(shapely.box(*shown["bounds"]))]
    assert result["exact"]
    assert [it["exact"] for it in previews] == [False]
    assert result["count"] == result["counts"][50] == len(finds) > 0
    assert result["area_m2"] == pytest.approx(finds.area_m2.sum())
    with rasterio.open(result["raster"]) as file:
        pixels = file.read(1)
        written = rasterize(finds.geometry, file.shape, transform=file.transform) > 0
    np.testing.assert_array_equal((pixels != UNSEEN) & (pixels % RIM >= 50), written)
    assert 0 < ((pixels > RIM) & written).sum() < written.sum() / 2


def test_a_phrase_and_a_click_are_foreseen_from_the_overview(ask, cloud, monkeypatch):
    monkeypatch.setattr(search, "_SLOW_M2", 1)
    list(overview.Overview.of(cloud).chunks())
    for examples, expected in ([], [True, True]), ([click(cloud, SMALL, yes=False)], [False, True]):
        maps = ask("find", question=YELLOW | {"examples": examples}, view=view(cloud, WHOLE))
        assert [it["exact"] for it in maps] == [False, False, True]
        assert [[it % RIM >= 50 for it in at(reply, cloud, SMALL, LARGE)] for reply in maps] == [expected] * 3


def test_a_yes_is_found_however_unlike_the_phrase_it_looks(cloud):
    finds = cloud.find("yellow", yes=placed(cloud, strip.BLUE.centroid), threshold=0.99, **QUIET)
    assert strip.found(finds, strip.BLUE) == [1]


def test_unseen_is_nodata_and_an_absent_thing_is_none(ask, cloud):
    result = ask("find", question={"positive": ["volcano"], "threshold": None}, view=view(cloud, WHOLE))[-1]
    assert result["summary"] == "“volcano”: none found in view."
    assert at(result, cloud, LARGE, strip.UNSEEN) == [0, UNSEEN]
    beside = ask("find", question=YELLOW, view=view(cloud, shapely.box(0, 900, 50, 950)))[-1]
    assert (beside["raster"], beside["count"]) == (None, 0)


def test_verdicts_hold_in_the_review_and_in_the_saved_question(ask, cloud, tmp_path):
    question = YELLOW | {"threshold": 0.1}
    listed = ask("review", question=question)[-1]["finds"]
    assert [it["confidence"] for it in listed] == sorted(cloud.find(**question, **QUIET).confidence)
    small, large, _ = sorted(listed, key=lambda it: it["area_m2"])
    outside = {"wkt": "POINT (0 0)", "yes": True}
    examples = [{"wkt": small["example"], "yes": False}, {"wkt": large["example"], "yes": True}, outside]
    warning, result = ask("review", question=question | {"examples": examples})
    assert "1 of 3 examples" in warning["text"]
    assert (result["finds"][-1]["verdict"], result["finds"][-1]["confidence"]) == ("yes", 1)
    path = ask("save", question=question | {"examples": examples}, path=str(tmp_path / "q.json"))[-1]["path"]
    kept = cloud.find(question=path, **QUIET)
    assert sorted(kept.area_m2) == sorted(it["area_m2"] for it in result["finds"])
    assert strip.found(kept, SMALL, LARGE) == [0, 1]


def test_land_cover_is_what_classify_writes(ask, cloud):
    classes = ["yellow", "blue", "green"]
    asked = {"classes": classes, "examples": [click(cloud, RED, label="green")]}
    whole = {"bounds": cloud.coverage().bounds, "pixels": cloud.coverage().shape[::-1]}
    result = ask("classify", land_cover=asked, view=whole)[-1]
    examples = placed(cloud, RED.centroid).assign(kind="green")
    written = cloud.classify(classes, examples=examples, field="kind", **QUIET).read(1)
    with rasterio.open(result["raster"]) as file:
        np.testing.assert_array_equal(file.read(1), np.nan_to_num(written, nan=UNSEEN))
    assert [it["area_m2"] for it in result["classes"]] == [(written == it).sum() for it in (1, 2, 3)]
    assert at(result, cloud, BAR, RED) == [1, 3]


def test_the_running_estimate_is_that_of_the_command(ask, cloud, tmp_path):
    raster = str(cloud.classify(["yellow", "blue"], **QUIET).write(tmp_path / "map.tif"))
    sample = opencity.draw_sample(raster, count=30, **QUIET)
    for labelled in 0, 12, 30:
        sample["label"] = ["blue"] * labelled + [""] * (30 - labelled)
        points = (
            sample.to_crs(4326).to_wkt().rename(columns={"geometry": "wkt"})[["wkt", "label", *DESIGN_FIELDS]]
        )
        result = ask("estimate", raster=raster, crs="EPSG:4326", points=points.to_dict("records"))[-1]
        assert result["labels"][:2] == ["yellow", "blue"]
        assert bool(result["figures"]) == bool(labelled)
    assert result["figures"]["classes"] == opencity.estimate_area(raster, sample, **QUIET)["classes"]


@pytest.fixture
def all_is_wide(monkeypatch):
    monkeypatch.setattr(screen, "MOST_EXACT_M2", 0)
    monkeypatch.setattr(wide, "_SECONDS_A_MAP", 0)


@pytest.mark.usefixtures("all_is_wide")
def test_a_wide_view_grows_says_that_it_is_approximate_and_leaves_the_cloud_alone(ask, cloud, tmp_path):
    before = sorted(cloud.path.rglob("*"))
    *previews, result = ask("find", question=YELLOW, view=view(cloud, WHOLE))
    assert "is being made" in previews[0]["summary"]
    assert "approximate" in result["summary"]
    assert (result["exact"], result["count"]) == (False, 3)
    assert [it % RIM >= 50 for it in at(result, cloud, LARGE, BAR, GREEN)] == [True, True, False]
    covers = ask("classify", land_cover={"classes": ["yellow", "blue", "green"]}, view=view(cloud, WHOLE))[-1]
    assert (covers["exact"], at(covers, cloud, BAR, GREEN, strip.UNSEEN)) == (False, [1, 3, UNSEEN])
    assert sorted(cloud.path.rglob("*")) == before
    assert len(list((tmp_path / "cache").rglob("*.npz"))) == len(cloud.manifest.chunks)


@pytest.mark.usefixtures("all_is_wide")
def test_the_overview_survives_a_bad_cache_and_is_bounded(ask, cloud, tmp_path, monkeypatch):
    def kinds():
        return [len(it) for it in overview.Overview.of(opencity.open_cloud(cloud.path)).chunks()]

    expected = kinds()
    oldest, *others = (tmp_path / "cache/overviews").iterdir()
    oldest.write_bytes(b"cut off")
    assert kinds() == expected
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(overview, "MOST_CACHE_BYTES", sum(it.stat().st_size for it in others))
    overview.trim_cache()
    assert sorted(oldest.parent.iterdir()) == sorted(others)
    monkeypatch.setenv("OPENCITY_CACHE", str(others[0]))  # No folder can be made in a file.
    assert ask("find", question=YELLOW, view=view(cloud, WHOLE))[-1]["count"] == 3


@pytest.mark.parametrize("most_exact", [0, 1e9], ids=["overview", "exact"])
def test_a_cloud_that_is_extended_is_noticed_and_never_held(ask, cloud, tmp_path, monkeypatch, most_exact):
    monkeypatch.setattr(screen, "MOST_EXACT_M2", most_exact)
    path = tmp_path / "own.opencity"
    shutil.copytree(cloud.path / cloud.manifest.data / "views", path / cloud.manifest.data / "views")
    for length, count in (80, 1), (150, 2):
        extent = strip.WEST, strip.SOUTH, strip.WEST + length, strip.SOUTH + strip.WIDTH
        options = {"extent": extent, "extent_crs": strip.CRS, "output_crs": cloud.crs, "device": "cpu"}
        opencity.build(cloud.manifest.source.path, path, **options, **QUIET)
        assert ask("find", cloud=str(path), question=YELLOW, view=view(cloud, WHOLE))[-1]["count"] == count
        held = [*psutil.Process().open_files(), *psutil.Process().memory_maps()]
        assert not [it for it in held if it.path.startswith(str(tmp_path))]
    shutil.rmtree(path)
    with pytest.raises(OpenCityError, match="no such cloud"):
        ask("find", cloud=str(path), question=YELLOW, view=view(cloud, WHOLE))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"question": {}}, "no phrase was given"),
        ({"question": {"positive": "yellow"}}, "positive is 'yellow'"),
        ({"question": YELLOW | {"threshold": 7}}, "out of range"),
        ({"question": YELLOW | {"min_height": 3}}, "no heights"),
        ({"question": YELLOW | {"examples": [{"wkt": "POINT (1", "yes": True}]}}, "WKT"),
        ({"view": {"bounds": [0, 0, 0, 0]}}, "enclose nothing"),
        ({"view": {"bounds": [0, 0, 1, float("nan")]}}, "four numbers"),
        ({"view": {"bounds": [0, 0, 1, 1], "pixels": [10**6, 1]}}, "pixels"),
        ({"folder": "no/such/folder"}, "cannot be written"),
        ({"colour": 1}, "unknown key"),
    ],
)
def test_a_bad_request_gets_a_message(ask, cloud, change, words):
    with pytest.raises(OpenCityError, match=words):
        ask("find", **{"question": YELLOW, "view": view(cloud, WHOLE)} | change)


def test_a_draft_is_marked_and_a_build_that_ends_under_a_request_does_not_fail_it(ask, cloud, tmp_path):
    path = tmp_path / "own.opencity"
    area = shapely.box(0, 0, 60, strip.WIDTH)
    options = {"device": "cpu", "area": strip.layer(area), "output_crs": FEET, **QUIET}
    photo = cloud.manifest.source.path
    opencity.build(photo, path, draft=True, **options)
    request = {"cloud": str(path), "question": YELLOW, "view": view(cloud, area)}
    assert ask("open", cloud=str(path))[-1]["draft"]
    assert ask("classify", cloud=str(path), view=request["view"])[-1]["draft"]

    os.utime(path / "cloud.json")  # What has been read of it is forgotten.
    answer = search.Search.answer

    def overtaken(*arguments):
        patch.undo()
        opencity.build(photo, path, **options)
        return answer(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search.Search, "answer", overtaken)
        result = ask("find", **request)[-1]
    assert (result["draft"], result["count"]) == (False, 1)
