"""Spreading counts over a photo whose roofs and uses the stand-in encoder knows."""

import functools

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import opencity
from opencity import OpenCityError
from support import estate, stand_in, strip
from support.estate import BEYOND, FACTORY, FLATS, HOUSES, LAWN, ZONES
from support.explore import QUIET
from support.strip import layer

BUILDINGS = layer(*HOUSES[:2], FACTORY, HOUSES[2], FLATS, name=list("abcde"))
CENSUS = layer(*ZONES, people=[100, 60], code=["01", "02"])
WIDE = shapely.box(200, 0, 600, 80)
"""Half of this zone lies beyond the photo."""


@pytest.fixture(scope="module")
def _estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estate")

    @functools.cache
    def build():
        photo = estate.write_photo(folder / "photo.tif")
        options = {"device": "cpu", "chunk_size": 160}
        return opencity.open_cloud(
            opencity.build(photo, folder / "estate.opencity", **options, **QUIET).cloud
        )

    return build, tmp_path_factory.mktemp("model")


@pytest.fixture
def cloud(_estate, monkeypatch):
    build, model = _estate
    stand_in.install(monkeypatch, model)
    monkeypatch.setattr("opencity.encoders.text._embed", estate.embed_texts)
    return build()


@pytest.fixture
def spread(cloud, log):
    def run(zones=CENSUS, targets=BUILDINGS, **options):
        return opencity.disaggregate(cloud, zones, targets, **{"field": "people"} | options, reporter=log)

    return run


def estimates(result):
    return result["estimate"].to_numpy(float, na_value=np.nan)


def test_homes_get_the_people_and_each_zone_keeps_its_total(spread, log):
    result = spread(targets=BUILDINGS.set_axis([9, 7, 5, 3, 1]))
    first, second, factory, house, flats = estimates(result)
    assert (first + second + factory, house + flats) == pytest.approx((100, 60))
    assert first == pytest.approx(second, rel=0.1)
    assert factory < first / 3 and flats > 2 * house
    assert list(result.index) == [9, 7, 5, 3, 1] and list(result) == ["name", "geometry", "estimate"]
    assert result.attrs == {"total": 160, "placed": 160, "unplaced": 0}
    assert not log.warnings and log.fractions == sorted(log.fractions) and log.fractions[-1] == 1


@pytest.mark.parametrize("sizes", [{"floors": "floors"}, {"height": "metres"}])
def test_floor_area_comes_from_a_field_and_a_gap_gets_the_median(spread, sizes):
    targets = BUILDINGS.assign(floors=["1", "3", "0", None, "4"], metres=[2.5, 9, -1.0, None, 12])
    result = spread(targets=targets, weights="floor-area", genuine=["-1"], **sizes)
    assert estimates(result) == pytest.approx([100 * 9 / 96, 100 * 27 / 96, 100 * 60 / 96, 180 / 7, 240 / 7])


def test_cells_count_by_their_roofs_and_one_may_straddle_zones(spread):
    cells = layer(
        *(shapely.box(west, 0, east, 80) for west, east in ((0, 120), (120, 280), (280, 350), (350, 400)))
    )
    result = spread(targets=cells.to_crs(4326), zones=CENSUS.to_crs(3857), weights="floor-area")
    assert estimates(result) == pytest.approx([100 * 18 / 38, 100 * 20 / 38 + 30, 30, 0], rel=0.08)
    assert result.estimate.sum() == pytest.approx(160) and result.crs == 4326
    assert estimates(spread(targets=cells, weights="area")) == pytest.approx([60, 40 + 24, 21, 15])


def test_a_registered_building_counts_even_where_no_roof_shows(spread):
    targets = layer(HOUSES[2], FLATS, shapely.box(360, 25, 390, 55))
    assert estimates(spread(targets=targets, weights="floor-area")) == pytest.approx([20, 20, 20])
    assert estimates(spread(targets=targets, weights="floor-area", targets_are="areas"))[2] == 0


def test_addresses_share_the_roof_that_is_nearest(spread):
    points = shapely.points([(35, 40), (35, 40), (85, 40), (235, 40), (380, 40)])
    result = spread(targets=layer(*points), weights="floor-area")
    assert estimates(result) == pytest.approx([25, 25, 50, 60, 0], rel=0.08)


def test_with_no_targets_the_buildings_are_found_and_the_unseen_part_is_held_back(spread):
    result = spread(layer(ZONES[0], WIDE, people=[100, 60]), None)
    assert strip.found(result, *HOUSES, FLATS, FACTORY, LAWN) == [1, 1, 1, 1, 1, 0]
    assert result.estimate.sum() == pytest.approx(130, abs=1)
    assert result.attrs["unplaced"] == pytest.approx(160 - result.estimate.sum())


def test_an_unseen_target_is_null_and_its_share_is_reported(spread, log, tmp_path):
    targets = layer(HOUSES[2], FLATS, BEYOND, HOUSES[0], None)
    zones = layer(WIDE, people=[60])
    result = spread(zones, targets, weights="floor-area", balance=tmp_path / "balance.gpkg")
    assert estimates(result) == pytest.approx([20, 20, np.nan, np.nan, np.nan], nan_ok=True)
    balance = gpd.read_file(tmp_path / "balance.gpkg").iloc[0]
    assert (balance.placed, balance.unplaced) == pytest.approx((40, 20)) and "not seen" in balance.reason
    for words in (
        "20 in 1 zone (row 1) could not",
        "1 of 5 targets were not seen",
        "2 of 5 targets lie in no",
    ):
        assert any(words in warning for warning in log.warnings), words
    whole = spread(zones, targets, weights="floor-area", share="whole")
    assert estimates(whole)[:3] == pytest.approx([30, 30, np.nan], nan_ok=True)


def test_a_few_of_a_zones_buildings_get_all_with_a_warning_or_their_part(spread, log):
    zones = CENSUS.head(1)
    assert estimates(spread(zones, BUILDINGS.head(1))) == pytest.approx([100])
    assert "under half of the buildings of 1 zone" in log.warnings[-1]
    part = spread(zones, BUILDINGS.head(1), share="part")
    assert estimates(part) == pytest.approx([100 * 9 / 38], rel=0.12)
    assert part.attrs["unplaced"] == pytest.approx(100 - part.estimate.sum())
    assert "outside the targets" in log.warnings[-1]


def test_no_count_is_lost_where_a_zone_has_no_target_no_roof_or_no_shape(spread, log, tmp_path):
    lawn = [shapely.box(350, 0, 400, 20), shapely.box(350, 20, 400, 80)]
    zones = layer(shapely.box(0, 0, 50.5, 80), shapely.box(345, 0, 400, 80), None, people=[7, 8, 5])
    # Only a sliver of the third target lies in the first zone.
    targets = layer(*lawn, shapely.box(50, 0, 110, 80))
    result = spread(zones, targets, output=tmp_path / "out.gpkg", balance=tmp_path / "balance.gpkg")
    assert (result.total, result.placed, result.unplaced) == (20, 8, 12)
    assert estimates(gpd.read_file(result.output)) == pytest.approx([2, 6, np.nan], nan_ok=True)
    assert gpd.read_file(result.balance).unplaced.tolist() == [7, 0, 5]
    assert "12 in 2 zones (rows 1, 3) could not be placed: no target" in log.warnings[0]
    assert "No building was seen on the targets of 1 zone (row 2)" in log.warnings[-1]


def test_whole_numbers_keep_the_totals_and_an_older_estimate_stays(spread, tmp_path):
    targets = pd.concat([BUILDINGS, layer(BEYOND)]).assign(Estimate="mine")
    zones = layer(ZONES[0], WIDE, people=[7, 11])
    result = spread(zones, targets, whole_numbers=True)
    assert result.estimate_2.dtype == "Int64" and result.estimate_2.isna().tolist() == [False] * 5 + [True]
    assert result.estimate_2[:3].sum() == 7 and result.estimate_2[3:].sum() + result.attrs["unplaced"] == 11
    assert spread(zones, targets, output=tmp_path / "out.gpkg").column == "estimate_2"
    assert set(result.Estimate) == {"mine"}


def test_counts_may_be_text_zero_suppressed_or_densities(spread, log):
    by_area = functools.partial(spread, weights="area")
    text = by_area(CENSUS.assign(people=["3 800", "x"]), unknown=["x"])
    assert estimates(text) == pytest.approx([900, 900, 2000, np.nan, np.nan], nan_ok=True)
    assert "no count for 1 zone (row 2)" in log.warnings[0]
    assert estimates(by_area(CENSUS.assign(people=[0, 60]))) == pytest.approx([0, 0, 0, 30, 30])
    dense = by_area(CENSUS.assign(per_km2=[1000, 5000]), field="per_km2", quantity="density")
    assert dense.attrs["total"] == pytest.approx(6000 * 0.016, rel=0.002)
    by_area(CENSUS.assign(v=[0.25, 0.5]), field="v")
    assert "as a rate would" in log.warnings[-1]


def test_the_command_takes_its_counts_from_a_table(cloud, command_line, tmp_path):
    CENSUS.drop(columns="people").to_file(tmp_path / "zones.gpkg")
    BUILDINGS.to_file(tmp_path / "buildings.shp")
    (tmp_path / "people.csv").write_text("Census 2022\ncode;people\n1;38\n2;10\n")
    files = tmp_path / "zones.gpkg", tmp_path / "buildings.shp", "-o", tmp_path / "out.gpkg"
    table = "--table", tmp_path / "people.csv", "--key", "code"
    code, said = command_line(
        "disaggregate", cloud.path, *files, "--field", "people", *table, "--weights", "area"
    )
    assert code == 0 and "unplaced: 0" in said
    assert estimates(gpd.read_file(tmp_path / "out.gpkg")) == pytest.approx([9, 9, 20, 5, 5])


def test_zones_that_partly_overlap_each_spread_their_count(spread, log):
    zones = layer(shapely.box(0, 0, 110, 80), shapely.box(60, 0, 200, 80), people=[10, 29])
    assert estimates(spread(zones, weights="area"))[:3] == pytest.approx([5, 14, 20])
    assert "2 zones (rows 1, 2) overlap" in log.warnings[0]


FAR = layer(shapely.box(9000, 0, 9100, 80), people=[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"zones": CENSUS.assign(people=[100, -5])}, "negative, such as -5, in 1 zone .row 2"),
        ({"zones": CENSUS.assign(people=["100", "<5"])}, "'<5' in row 2 is not a number.*unknown"),
        ({"zones": CENSUS.assign(people=None)}, "empty in every row"),
        ({"zones": CENSUS.assign(pop_density=[1, 2]), "field": "pop_density"}, "that of a rate"),
        ({"zones": CENSUS.iloc[[0, 1, 0]]}, "rows 1 and 3 lies within the other"),
        ({"zones": layer(*ZONES, shapely.union_all(ZONES), people=[1, 2, 3])}, "counted twice"),
        ({"zones": CENSUS.set_geometry(CENSUS.centroid)}, "holds no polygon"),
        ({"zones": FAR}, "no feature overlaps"),
        ({"zones": CENSUS.head(1), "targets": BUILDINGS.tail(1)}, "none of its zones with a count"),
        ({"targets": FAR}, "no feature overlaps"),
        ({"targets": BUILDINGS.head(0)}, "has 0 features"),
        ({"targets": BUILDINGS.set_geometry(BUILDINGS.boundary)}, "lines cannot hold"),
        ({"field": "residents"}, "no field 'residents'"),
        ({"floors": "a", "height": "b"}, "one of the two"),
        ({"floors": "a", "targets": None}, "no targets"),
    ],
)
def test_what_would_give_a_wrong_map_is_refused(spread, tmp_path, arguments, message):
    with pytest.raises(OpenCityError, match=message):
        spread(**arguments, output=tmp_path / "out.gpkg")
    assert not list(tmp_path.iterdir())
