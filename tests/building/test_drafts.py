"""Drafts, and clouds that keep their recorded settings, with the stand-in encoder."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely

import opencity
from opencity import OpenCityError
from opencity.building import drafts
from opencity.building.fast import method as fast
from opencity.io.drafts import DRAFT_NOTE
from opencity.reporting import Reporter
from support import coded, stand_in
from support.running import files

FORMAT_1 = json.loads((Path(__file__).parents[1] / "cloud/stored/format1/cloud.json").read_bytes())
X, Y, _ = coded.ORIGIN
WEST = X, Y, X + 15, Y + 30
EAST = X + 15, Y, X + 45, Y + 30
QUIET = {"reporter": Reporter()}


class Acting(Reporter):
    """It calls `action` at the first progress of a stage."""

    def __init__(self, stage, action):
        self.stage, self.actions, self.notes = stage, [action], []

    def info(self, text):
        self.notes.append(text)

    def progress(self, stage, fraction):
        if stage == (self.stage or stage) and self.actions:
            self.actions.pop()()


def cancel():
    raise KeyboardInterrupt


def contents(cloud):
    """The manifest, the outline, and every array."""
    found = {name: (cloud / name).read_bytes() for name in ("cloud.json", "outline.geojson")}
    for path in cloud.rglob("*.npz"):
        with np.load(path) as arrays:
            found[path.name] = {name: arrays[name].tobytes() for name in arrays}
    return found


def view_counts(cloud):
    chunks = list(opencity.open_cloud(cloud).chunks())
    return {
        tuple(xyz): count for it in chunks for xyz, count in zip(it.positions, it.view_count, strict=True)
    }


@pytest.fixture(scope="module")
def build(block, tmp_path_factory):
    def build(cloud, **options):
        usual = {"crs": coded.CRS, "chunk_size": 50, "device": "cpu", **QUIET}
        return opencity.build(block, cloud, **usual | options)

    with pytest.MonkeyPatch.context() as patch:
        stand_in.install(patch, tmp_path_factory.mktemp("model"))
        yield build


@pytest.fixture(scope="module")
def full(build, tmp_path_factory):
    return build(tmp_path_factory.mktemp("full") / "a.opencity")


@pytest.fixture(scope="module")
def draft(build, tmp_path_factory):
    return build(tmp_path_factory.mktemp("draft") / "a.opencity", draft=True)


@pytest.fixture
def cloud(tmp_path):
    return tmp_path / "a.opencity"


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(drafts, "LEAST_SQUARE_METRES", 0)


def with_all_views(draft, full, cloud):
    """Return a copy of the draft that its build finishes with no encoding."""
    shutil.copytree(draft.cloud, cloud)
    (views,) = full.cloud.glob("*/views")
    shutil.copytree(views, cloud / views.relative_to(full.cloud), dirs_exist_ok=True)
    return cloud


def test_the_build_goes_on_from_a_draft_to_the_same_cloud_and_repeats_no_view(build, draft, full, cloud):
    assert (draft.draft, full.draft, draft.square_km) == (True, False, full.square_km)
    assert draft.encoded < full.encoded
    shutil.copytree(draft.cloud, cloud)
    assert build(cloud, draft=True).encoded == 0
    assert build(cloud).encoded == full.encoded - draft.encoded
    assert contents(cloud) == contents(full.cloud)


def test_only_a_draft_is_closed_to_earlier_releases(draft, full):
    written = [json.loads((it.cloud / "cloud.json").read_bytes()) for it in (draft, full)]
    assert [it["opencity_cloud"] for it in written] == [2, 1]
    assert written[1].keys() == FORMAT_1.keys()


def test_a_full_build_offers_its_draft_and_spreads_points_once(
    build, draft, full, cloud, as_if_large, monkeypatch
):
    boxes, seen = [], []
    spread = fast.FastMethod.points
    monkeypatch.setattr(fast.FastMethod, "points", lambda self, box: boxes.append(box) or spread(self, box))
    result = build(cloud, reporter=Acting("Building", lambda: seen.append(view_counts(cloud))))
    assert seen == [view_counts(draft.cloud)]
    assert len(boxes) == len(set(boxes))
    assert (result.encoded, result.draft) == (full.encoded, False)
    assert contents(cloud) == contents(full.cloud)


def test_cancel_after_the_draft_leaves_one_that_opens_and_resumes(build, full, cloud, as_if_large):
    with pytest.raises(KeyboardInterrupt):
        build(cloud, reporter=Acting("Building", cancel))
    assert opencity.open_cloud(cloud).is_draft
    build(cloud)
    assert contents(cloud) == contents(full.cloud)


@pytest.mark.parametrize("options", [{}, {"extent": WEST}, {"overwrite": True}])
def test_a_draft_never_downgrades_a_full_cloud(build, full, cloud, options):
    shutil.copytree(full.cloud, cloud)
    next(cloud.glob("*/views/*/*_50_*.npz")).unlink()
    result = build(cloud, draft=True, **options)
    assert (result.draft, result.encoded) == (False, 1)
    assert contents(cloud) == contents(full.cloud)


def test_a_draft_of_a_new_area_keeps_every_view_of_the_old_one(build, cloud):
    build(cloud, extent=WEST)
    before = view_counts(cloud)
    assert build(cloud, extent=EAST, draft=True).draft
    after = view_counts(cloud)
    assert len(after) > len(before)
    assert all(after[point] >= count for point, count in before.items())


def test_an_overwrite_keeps_the_full_cloud_until_the_new_one_is_whole(build, full, cloud, as_if_large):
    shutil.copytree(full.cloud, cloud)
    with pytest.raises(KeyboardInterrupt):
        build(cloud, origin=(3, 0, 0), overwrite=True, reporter=Acting("Building", cancel))
    assert view_counts(cloud) == view_counts(full.cloud)


def test_footprints_wait_for_the_full_build(build, draft, full, cloud):
    house = gpd.GeoDataFrame(geometry=[shapely.box(X + 20, Y + 20, X + 40, Y + 36)], crs=coded.CRS)
    shutil.copytree(draft.cloud, cloud)
    assert build(cloud, draft=True, footprints=house).encoded == 0
    with pytest.raises(OpenCityError, match=r"no level 4.*finish the draft"):
        opencity.open_cloud(cloud).levels([4])
    shutil.copytree(full.cloud, cloud, ignore=shutil.ignore_patterns("cloud.json"), dirs_exist_ok=True)
    assert build(cloud).encoded == 1
    assert opencity.open_cloud(cloud).levels([4]) == [4]


def test_the_papers_method_has_no_draft(build, cloud):
    with pytest.raises(OpenCityError, match="paper's method has no draft"):
        build(cloud, method="paper", draft=True)
    assert not cloud.exists()


def test_a_cloud_keeps_the_settings_that_it_records(build, full, cloud, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(fast, "settings_for", lambda _: FORMAT_1["settings"])
        with pytest.raises(KeyboardInterrupt):
            build(cloud, extent=WEST, reporter=Acting(None, cancel))
        build(cloud, extent=WEST)
    before = files(cloud)
    with pytest.raises(OpenCityError, match="earlier release, which have no draft"):
        build(cloud, extent=EAST, draft=True)
    assert files(cloud) == before
    build(cloud, extent=EAST)
    assert opencity.open_cloud(cloud).manifest.settings == FORMAT_1["settings"]
    assert all(path.read_bytes() == before[path] for path in before if "views" in path.parts)
    build(cloud, extent=WEST, overwrite=True, draft=True)
    assert opencity.open_cloud(cloud).manifest.settings == opencity.open_cloud(full.cloud).manifest.settings


def test_a_question_whose_draft_is_replaced_under_it_starts_again(build, draft, full, cloud, tmp_path):
    with_all_views(draft, full, cloud)
    held = opencity.open_cloud(cloud)
    lazy = held.coverage(**QUIET)
    reporter = Acting(None, lambda: build(cloud))
    written = opencity.coverage(cloud, tmp_path / "views.tif", reporter=reporter).raster
    assert "starts again" in reporter.notes[-1]
    with rasterio.open(written) as raster:
        assert "DRAFT" not in raster.tags()
        np.testing.assert_array_equal(raster.read(), opencity.open_cloud(full.cloud).coverage(**QUIET).read())
    spot = gpd.GeoDataFrame(geometry=[shapely.Point(X + 9, Y + 9)], crs=coded.CRS)
    np.testing.assert_array_equal(held.embed(spot, **QUIET), opencity.open_cloud(cloud).embed(spot, **QUIET))
    with pytest.raises(OpenCityError, match=r"replaced this draft\. Open the cloud again"):
        lazy.read()


def test_a_draft_file_that_windows_will_not_delete_does_not_fail_the_build(
    build, draft, full, cloud, monkeypatch
):
    def refuse(path, missing_ok=False):
        if path.stem.endswith("_draft"):
            raise PermissionError(13, "The file is being used by another process")

    with_all_views(draft, full, cloud)
    with monkeypatch.context() as windows:
        windows.setattr(Path, "unlink", refuse)
        assert not build(cloud).draft
    build(cloud)
    assert contents(cloud) == contents(full.cloud)


@pytest.mark.parametrize("is_draft", [True, False])
def test_every_kind_of_result_says_whether_it_comes_from_a_draft(draft, full, tmp_path, log, is_draft):
    cloud = (draft if is_draft else full).cloud
    note = DRAFT_NOTE if is_draft else None
    boxes = [shapely.box(X + x, Y + 5, X + x + 5, Y + 10) for x in range(0, 60, 5)]
    zones = gpd.GeoDataFrame({"value": range(12)}, geometry=boxes, crs=coded.CRS)
    raster = opencity.score(cloud, tmp_path / "red.tif", "red", reporter=log).raster
    assert sum("is a draft" in warning for warning in log.warnings) == is_draft
    with rasterio.open(raster) as written:
        assert written.tags().get("DRAFT") == note
    joined = opencity.join(raster, zones, tmp_path / "joined.gpkg", **QUIET).output
    assert (pyogrio.read_info(joined)["layer_metadata"] or {}).get("DRAFT") == note
    opencity.evaluate(raster, zones, tmp_path / "report.json", field="value", **QUIET)
    assert json.loads((tmp_path / "report.json").read_bytes()).get("draft", False) == is_draft
    assert (DRAFT_NOTE in (tmp_path / "report.html").read_text("utf-8")) == is_draft
    opened = opencity.open_cloud(cloud)
    assert opened.score("red", **QUIET).tags.get("DRAFT") == note
    assert opened.find("red", **QUIET).attrs.get("DRAFT") == note
