"""Finding changes on the sample town with the real model."""

import geopandas as gpd
import pytest
import shapely

import opencity
from opencity.town.later import SHIFT
from support.explore import QUIET

CORNER = 550_000, 5_800_000, 550_090, 5_800_090
"""One house has been pulled down here."""


@pytest.fixture(scope="module")
def later(town, tmp_path_factory):
    path = tmp_path_factory.mktemp("later") / "later.opencity"
    return opencity.build(
        town.later_photo, path, surface=town.later_surface, extent=CORNER, draft=True, **QUIET
    ).cloud


@pytest.fixture(scope="module")
def gone(town):
    return gpd.read_file(town.buildings).iloc[1]


def test_a_mesh_and_a_later_orthophoto_differ_in_the_house_that_is_gone(
    qgis, town_cloud, later, gone, tmp_path
):
    sheet = tmp_path / "changes.html"
    outcome = qgis.run("opencity:change", BEFORE=town_cloud, AFTER=later, POSITIVE="building", SHEET=sheet)
    (layer,) = outcome.layers
    assert (layer["name"], layer["renderer"]) == ("Changes: building (draft)", "categorizedSymbol")
    (row,) = layer["rows"]
    assert row["change"] == "disappeared" and row["rise_m"] < -3
    spot = gpd.GeoSeries([shapely.Point(row["lon"], row["lat"])], crs=4326).to_crs(25832)
    assert spot.translate(-SHIFT[0], -SHIFT[1]).within(gone.geometry).all()
    assert row["area_m2"] == pytest.approx(gone.geometry.area, rel=0.3)
    assert outcome.outputs["LEFT_OUT_M2"] == pytest.approx(300 * 300 - 90 * 90, rel=0.03)
    assert sheet.read_text(encoding="utf-8").count("<img") == 2


def test_a_register_gives_leads_for_a_visit(qgis, town, town_cloud, later, gone):
    outcome = qgis.run("opencity:change", REGISTER=town.buildings, KEY="building_id", AFTER=later)
    (layer,) = outcome.layers
    assert layer["name"].startswith("Leads for a visit")
    assert [row["register_id"] for row in layer["rows"]] == [gone.building_id]
    assert layer["legend"] == ["lead: registered, not seen"]
    for earlier in {}, {"BEFORE": town_cloud, "REGISTER": town.buildings}:
        assert "either an earlier cloud or" in qgis.attempt("opencity:change", AFTER=later, **earlier).error
