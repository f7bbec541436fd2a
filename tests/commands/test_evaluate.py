import json

import numpy as np
import pytest
import shapely

from opencity import OpenCityError, evaluate
from opencity.analysis import pairs
from opencity.analysis import zonal as bands
from opencity.analysis.pairs import event_density
from opencity.cli import main

STRIPS = [shapely.box(x, 0, x + 1, 2) for x in range(10)]
CENTRES = [shapely.Point(x + 0.5, 0.5) for x in range(10)]


@pytest.fixture
def ramp(tmp_path, write_raster):
    """Ten columns that score 0 to 9, under a row of NoData."""
    return write_raster(tmp_path / "ramp.tif", [[np.nan] * 10, range(10), range(10)])


@pytest.fixture
def run(tmp_path, ramp, log):
    def run(layer, raster=ramp, **options):
        return json.loads(
            evaluate(raster, layer, tmp_path / "r.json", reporter=log, **options).report.read_text()
        )

    return run


def test_footprints_are_compared_at_every_valid_cell(tmp_path, write_layer, run, log):
    # Columns 5, 8 and 9 hold a footprint at their centres: they win 5 + 7 + 7 of 21 pairs.
    layer = write_layer(
        tmp_path / "in.gpkg", [shapely.box(7.6, 0, 10, 3), shapely.box(5, 0, 6.4, 3)], "EPSG:4326"
    )
    report = run(layer)
    assert (report["by"], report["count"], report["threshold"]) == ("cell", 20, 8)
    assert [report[name] for name in ("roc_auc", "best_accuracy", "f1")] == pytest.approx([19 / 21, 0.9, 0.8])
    assert report["dummy"]["best_accuracy"] == pytest.approx(0.7)
    limited = run(layer, area=write_layer(tmp_path / "area.gpkg", [shapely.box(5, 0, 9, 1)]))
    assert (limited["count"], limited["roc_auc"]) == (4, 0.5)


def test_footprints_of_one_corner_get_a_warning(tmp_path, write_layer, run, log):
    run(write_layer(tmp_path / "in.gpkg", STRIPS[8:]))
    assert "span 20% of the raster" in log.warnings[0]


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([0] * 6 + [1] * 4, {}),
        ([2] * 6 + [10] * 4, {}),
        ([False] * 6 + [True] * 4, {}),
        (["No"] * 6 + ["Yes"] * 4, {}),
        (["unsure", "road", "road", "tree", "tree", "road"] + ["Roof"] * 4, {"positive": "roof"}),
    ],
)
def test_two_valued_fields(tmp_path, write_layer, run, values, options):
    report = run(write_layer(tmp_path / "in.gpkg", CENTRES, truth=values), field="TRUTH", **options)
    assert (report["by"], report["roc_auc"], report["threshold"]) == ("feature", 1, 6)


@pytest.mark.parametrize("by", ["feature", "cell"])
@pytest.mark.parametrize(
    "shapes", [STRIPS, CENTRES, [shapely.LineString([(x + 0.5, 0.2), (x + 0.5, 1.8)]) for x in range(10)]]
)
def test_numbers_are_matched_by_quantiles(tmp_path, write_layer, run, shapes, by):
    # Matched, the scores become 15, 15, 35, 35, …: each errs by 5, and the two swapped ones by 15.
    layer = write_layer(tmp_path / "in.gpkg", shapes, price=[10, 30, 20, 40, 50, 60, 70, 80, 90, 100])
    report = run(layer, field="price", by=by)
    expected = {"spearman": 1 - 12 / 990, "f1": 0.8, "mae": 7, "rmse": 65**0.5}
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert report["dummy"]["mae"] == 25
    assert report["count"] == (20 if by == "cell" and shapes is not CENTRES else 10)


def test_a_raster_in_real_units_is_taken_as_it_is(tmp_path, write_layer, write_raster, run):
    layer = write_layer(tmp_path / "in.gpkg", CENTRES, height=np.arange(10) + 3)
    tagged = write_raster(tmp_path / "height.tif", [range(10)], UNITS="height")
    assert (
        run(layer, tagged, field="height")["mae"] == run(layer, field="height", same_units=True)["mae"] == 3
    )
    assert run(layer, field="height")["mae"] == 0.5


def test_counts_become_densities(tmp_path, write_layer, run):
    shapes = [shapely.box(0, 0, 6, 2), shapely.box(6, 0, 9, 2), shapely.box(9, 0, 10, 2)]
    layer = write_layer(tmp_path / "in.gpkg", shapes, people=[12, 9, 4])
    assert run(layer, field="people")["spearman"] == pytest.approx(-1)
    assert run(layer, field="people", per_km2=True)["spearman"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("crs", "corner", "cell"),
    [("EPSG:25832", (500000, 0), 10 * 0.9996), ("EPSG:3857", (0, 8399338), 20)],  # At 60° north.
)
def test_an_event_is_a_gaussian_in_ground_metres_across_tiles(
    tmp_path, write_raster, monkeypatch, crs, corner, cell
):
    monkeypatch.setattr("opencity.io.raster.BLOCK", 16)
    with bands.open_band(write_raster(tmp_path / "r.tif", np.zeros((61, 61)), cell, crs, corner), 1) as band:
        density, whole = event_density(band, np.array([[30.5, 30.5]]), np.array([3]), 50), np.zeros((61, 61))
        for window in band.windows():
            whole[window.toslices()] = density.read(1, window)
    peak = 3 * 63.662  # 1 km² over 2π (50 m)².
    assert [whole[30, 30], whole[30, 35], whole[27, 26]] == pytest.approx(
        [peak, *[peak * 0.60653] * 2], rel=4e-3
    )
    assert whole.sum() * 1e-4 == pytest.approx(3, rel=4e-3)


def test_events_by_cell_and_by_district(tmp_path, write_layer, run):
    events = write_layer(tmp_path / "in.gpkg", ["POINT(9.5 1)", "POINT(-40 1)"], count=[1, 50])
    districts = write_layer(tmp_path / "area.gpkg", STRIPS[::2])
    assert run(events, events=True, sigma=5)["spearman"] > 0.99
    report = run(events, events=True, field="count", by="feature", area=districts)
    assert (report["count"], report["spearman"]) == (5, pytest.approx(-1))


def test_a_large_raster_is_sampled_evenly(tmp_path, write_layer, write_raster, run, monkeypatch):
    monkeypatch.setattr("opencity.io.raster.BLOCK", 16)
    monkeypatch.setattr(pairs, "MAX_CELLS", 1000)
    raster = write_raster(tmp_path / "r.tif", np.arange(6400).reshape(80, 80))
    report = run(write_layer(tmp_path / "in.gpkg", [shapely.box(0, 0, 80, 20)]), raster)
    assert (report["count"], report["available"], report["roc_auc"]) == (1000, 6400, 1)
    assert report["dummy"]["best_accuracy"] == pytest.approx(0.75, abs=0.04)


def test_the_command_writes_a_page_in_which_users_text_stays_text(tmp_path, write_layer, write_raster):
    title, field = "<script>alert(1)</script>", r"$\frac$ 年 <b>"
    raster = write_raster(tmp_path / "r.tif", [range(10)], TITLE=title, CAVEAT="No measure of crime.")
    layer = write_layer(tmp_path / "in.gpkg", CENTRES, **{field: [*range(1900, 1909), -99999999]})
    command = ["evaluate", str(raster), str(layer), "--field", field, "-o", str(tmp_path / "r.json")]
    assert main(command) == 1
    assert main([*command, "--unknown", "-99999999"]) == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b>" not in page and "http://" not in page
    assert "&lt;script&gt;" in page and "No measure of crime." in page and "at 9 features" in page
    assert page.count("<img") == 3


@pytest.mark.parametrize(
    ("shapes", "values", "options", "message"),
    [
        (CENTRES, range(10), {"field": "year"}, "no field 'year'. Its fields are: fid, truth"),
        (CENTRES, range(10), {}, "holds no polygon. Name the field"),
        (CENTRES, [4] * 10, {"field": "truth"}, "the same in every feature"),
        (CENTRES, list("ababababcc"), {"field": "truth"}, "Name the positive value.*a, b, c"),
        (CENTRES, list("ababababcc"), {"field": "truth", "positive": "d"}, "no row has 'd'"),
        (CENTRES[:2], [0, 1], {"field": "truth"}, "only 2 features"),
        (STRIPS, range(10), {}, "the same in every cell"),
        (STRIPS, range(10), {"events": True}, "events must be points"),
        (STRIPS, range(10), {"per_km2": True}, "describes a field"),
        (CENTRES, range(10), {"events": True, "by": "feature"}, "need districts"),
        (CENTRES, range(10), {"events": True, "sigma": 0}, "`sigma`: 0 is out of range"),
        (CENTRES, range(10), {"field": "truth", "bins": 1}, "`bins`: 1 is out of range"),
        (CENTRES, range(10), {"field": "truth", "per_km2": True}, "no polygons to divide"),
    ],
)
def test_bad_input_is_explained(tmp_path, write_layer, run, shapes, values, options, message):
    with pytest.raises(OpenCityError, match=message):
        run(write_layer(tmp_path / "in.gpkg", shapes, truth=list(values)), **options)
    assert not (tmp_path / "r.json").exists()
