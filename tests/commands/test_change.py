"""`change` on a hamlet whose changes are known, with the stand-in encoder."""

import functools
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import opencity
from opencity import OpenCityError
from opencity.analysis.change import flight
from support import dates, stand_in
from support.dates import BEYOND, GONE, KEPT, NEW, POOL, RAISED, TREE, layer
from support.explore import FEET, QUIET, Sheet

SHIFT = 2, -1.5


@pytest.fixture(scope="module")
def _hamlet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hamlet")
    flights = {
        "before": dates.write_flight(folder / "before", dates.BEFORE),
        "after": dates.write_flight(folder / "after", dates.AFTER, SHIFT, (0.9, 0.8, 1), datum=45, width=82),
    }

    @functools.cache
    def build(date, heights=None, **options):
        path = tmp_path_factory.mktemp("cloud") / f"{date}.opencity"
        surface = heights and flights[heights][1]
        return opencity.build(flights[date][0], path, surface=surface, device="cpu", **options, **QUIET).cloud

    return build, tmp_path_factory.mktemp("model")


@pytest.fixture
def cloud(_hamlet, monkeypatch):
    """Return the function that gives a date's cloud, on the heights of some date. Read only."""
    build, model = _hamlet
    stand_in.install(monkeypatch, model)
    monkeypatch.setattr("opencity.encoders.text._embed", dates.embed_texts)
    return build


@pytest.fixture
def change(tmp_path, log):
    def run(before, after, *phrases, **options):
        result = opencity.change(before, after, tmp_path / "changes.gpkg", *phrases, reporter=log, **options)
        return result, gpd.read_file(result.output)

    return run


def assert_changes(table, *expected):
    """Each polygon has to be one of the expected boxes, where the later flight puts it."""
    assert sorted(table.change) == sorted(change for change, _ in expected)
    for change, box in expected:
        truth = layer(box).translate(*SHIFT)[0]
        own = table[table.change == change].to_crs(dates.CRS)
        assert (own.intersection(truth).area / own.union(truth).area).max() > 0.7


def test_buildings_come_and_go_whatever_the_light_and_the_shift(cloud, change, log):
    result, table = change(cloud("before"), cloud("after"), "building")
    assert_changes(table, ("appeared", NEW), ("disappeared", GONE))
    assert list(table.columns) == ["rank", "change", "confidence", "area_m2", "lon", "lat", "geometry"]
    assert table.confidence.is_monotonic_decreasing and table.confidence.between(0.5, 1).all()
    assert table.area_m2.tolist() == pytest.approx(table.area.tolist(), rel=0.002)
    assert result.shift_m == pytest.approx(np.hypot(*SHIFT), abs=0.4)
    assert result.compared_m2 == pytest.approx(82 * 98.5, rel=0.03)
    assert result.left_out_m2 == pytest.approx(100 * 100 - 82 * 97, rel=0.2)
    assert "not seen by both flights" in " ".join(log.notes)
    assert log.fractions == sorted(log.fractions) and log.fractions[-1] == 1


def test_another_crs_a_draft_and_heights_on_one_side_change_nothing(cloud, change):
    other = cloud("before", "before", output_crs=FEET, draft=True)
    result, table = change(other, cloud("after"), "Roofs")
    assert_changes(table, ("appeared", NEW), ("disappeared", GONE))
    assert not result.used_heights
    for pair in (other, cloud("before")), (cloud("before"), other):
        result, table = change(*pair)
        assert (result.count, len(table), list(table.columns[-3:-1])) == (0, 0, ["before", "after"])
        assert result.compared_m2 == pytest.approx(100 * 100, rel=0.03)


def test_heights_show_a_new_storey_across_two_datums(cloud, change):
    clouds = cloud("before", "before", output_crs=FEET, draft=True), cloud("after", "after")
    result, table = change(*clouds, "building")
    assert result.used_heights
    assert_changes(table, ("appeared", NEW), ("appeared", RAISED), ("disappeared", GONE))
    assert sorted(table.rise_m) == pytest.approx([-6, 6, 6], abs=1)
    assert "building raised" in change(*clouds)[0].counts
    assert "building lowered" in change(*clouds[::-1])[0].counts
    assert change(*clouds, "building", ignore_heights=True)[0].count == 2


def test_one_surface_model_under_both_dates_does_not_deny_the_changes(cloud, change, log):
    before = cloud("before", "before", output_crs=FEET, draft=True)
    _, table = change(before, cloud("after", "before", draft=True), "building")
    assert_changes(table, ("appeared", NEW), ("disappeared", GONE))
    assert any("same surface model" in warning for warning in log.warnings)


def test_what_looks_like_a_roof_and_lies_on_the_ground_is_no_lead(cloud, change):
    register = layer(*KEPT, RAISED)
    on_old_heights = cloud("after", "before", draft=True)
    assert change(register, on_old_heights, min_area=100)[0].count == 0
    assert_changes(change(register, on_old_heights, min_area=100, ignore_heights=True)[1], ("appeared", NEW))


def test_any_phrase_and_none(cloud, change):
    assert_changes(change(cloud("before"), cloud("after"), "blue")[1], ("appeared", POOL))
    _, table = change(cloud("before"), cloud("after"), min_area=150)
    expected = "low vegetation to building", "building to low vegetation", "tree to low vegetation"
    assert_changes(table, *zip(expected, (NEW, GONE, TREE), strict=True))
    assert (table.before + " to " + table.after).tolist() == table.change.tolist()


def test_the_blocks_leave_no_trace(cloud, change, monkeypatch):
    runs = [(cloud("before"), cloud("after")), (layer(*KEPT, GONE), cloud("after"))]
    whole = [change(*run)[1] for run in runs]
    monkeypatch.setattr(flight, "BLOCK", flight.TILE)
    for run, table in zip(runs, whole, strict=True):
        cut = change(*run)[1]
        assert len(table) and cut.geom_equals(table.geometry).all()
        assert cut.confidence.tolist() == pytest.approx(table.confidence.tolist(), abs=0.002)


def test_an_area_limits_the_comparison(cloud, change):
    result, table = change(
        cloud("before"), cloud("after"), "building", area=layer((30, 30, 70, 70)).to_crs(4326)
    )
    assert_changes(table, ("appeared", NEW))
    assert (result.compared_m2, result.left_out_m2) == (1600, 0)


def test_a_register_gives_leads_and_its_unseen_rows_are_not_gone(cloud, change, log, tmp_path):
    register = layer(*KEPT, RAISED, GONE, BEYOND, code=[f"0{number}" for number in range(7)]).to_crs(4326)
    # Blue and yellow cancel in the stand-in's tokens, which leaves a speck of red on the pool's rim.
    result, table = change(register, cloud("after"), key="CODE", min_area=20, sheet=tmp_path / "leads.html")
    assert sorted(table.change) == ["appeared", "disappeared"]
    assert_changes(table[table.change == "appeared"], ("appeared", NEW))
    (gone,) = table[table.change == "disappeared"].itertuples()
    assert (
        gone.register_id == "05" and shapely.hausdorff_distance(gone.geometry, layer(GONE).geometry[0]) < 0.01
    )
    assert table.note.str.contains("lead for a visit").all()
    assert result.left_out_m2 == 160
    page = (tmp_path / "leads.html").read_text(encoding="utf-8")
    assert "leads for a visit" in page and "leads for a visit" in " ".join(log.notes)
    assert page.count("<img") == 4


def test_the_command_line_takes_a_file_as_the_register(cloud, command_line, tmp_path):
    register = layer(*KEPT, RAISED, GONE)
    register.set_crs(4326, allow_override=True).to_file(tmp_path / "register.shp")
    words = "change", tmp_path / "register.shp", cloud("after"), "--layer-crs", dates.CRS, "-o"
    assert command_line(*words, tmp_path / "leads.csv")[0] == 0
    assert pd.read_csv(tmp_path / "leads.csv").register_id.dropna().tolist() == [6]
    code, said = command_line(*words, tmp_path / "register.shp")
    assert code == 1 and "an input" in said


class Cards(Sheet):
    def __init__(self, path):
        path.write_text(path.read_text(encoding="utf-8") + "<th>no</th><td>table</td>", encoding="utf-8")
        super().__init__(path)


@pytest.mark.parametrize("is_archived", [False, True])
def test_the_sheet_shows_before_and_after(cloud, change, log, tmp_path, is_archived):
    before = cloud("before")
    if is_archived:
        before = shutil.copytree(before, tmp_path / "archived.opencity")
        manifest = before / "cloud.json"
        manifest.write_text(manifest.read_text().replace("photo.tif", "elsewhere.tif"))
    _, table = change(before, cloud("after"), "building", sheet=tmp_path / "sheet.html")
    sheet = Cards(tmp_path / "sheet.html")
    is_red = [bool(picture[320, 320, 0] > 2 * int(picture[320, 320, 1])) for picture in sheet.pictures]
    assert is_red == [(kind == "appeared") == is_later for kind in table.change for is_later in (False, True)]
    assert sheet.texts["b"] == [f"Change {row.rank}: {row.change}" for row in table.itertuples()]
    assert any("--before-source" in warning for warning in log.warnings) == is_archived


def test_what_cannot_be_compared_is_refused(cloud, change, tmp_path):
    before, after = cloud("before"), cloud("after")
    elsewhere = cloud("before", extent=(dates.WEST + 90, dates.SOUTH, dates.WEST + 100, dates.SOUTH + 30))
    points = layer(*KEPT).centroid
    for arguments, options, message in (
        ((elsewhere, after), {}, "no ground that after.opencity shows too"),
        ((layer(*KEPT).translate(5000), after), {}, "no feature overlaps"),
        ((points, after), {}, "holds no polygon"),
        ((tmp_path / "none.opencity", after), {}, "no such cloud"),
        ((before, after), {"key": "id"}, "two clouds were given"),
        ((before, after), {"area": layer((500, 0, 600, 100))}, "nothing in it can be compared"),
        ((before, cloud("after", "after"), "roof higher than 3 m"), {}, "before.opencity.*no heights"),
    ):
        with pytest.raises(OpenCityError, match=message):
            change(*arguments, **options)
    assert not (tmp_path / "changes.gpkg").exists()
