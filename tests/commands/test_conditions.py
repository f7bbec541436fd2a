"""Conditions on height and slope, and the forms of roofs, on the sample town, whose shapes are known."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import opencity
from opencity import OpenCityError
from opencity.scoring.heights import Heights
from support.explore import QUIET


@pytest.fixture(scope="module")
def cloud(town_cloud):
    return opencity.open_cloud(town_cloud)


@pytest.fixture(scope="module")
def buildings(town):
    return gpd.read_file(town.buildings)


def covered(finds, buildings):
    return buildings.intersection(finds.union_all()).area / buildings.area


def test_every_roof_is_told_flat_or_pitched(cloud, buildings, lake):
    is_flat = (buildings["style"] == "modern").tolist()
    shapes = [*buildings.geometry, shapely.Point(lake), shapely.Point(0, 0)]
    features = gpd.GeoDataFrame(geometry=shapes, crs=buildings.crs)
    chosen = opencity.ask(cloud, features, options=["Pitched roofs", "Flachdach"], **QUIET)
    assert chosen.answer.fillna("").tolist() == [*np.where(is_flat, "Flachdach", "Pitched roofs"), "", ""]
    asked = opencity.ask(cloud, features, positive="pitched roof", **QUIET)
    assert asked.answer.fillna("").tolist() == [*np.where(is_flat, "no", "yes"), "no", ""]
    for phrase, wanted in ("flat roof", np.array(is_flat)), ("pitched roof", ~np.array(is_flat)):
        shares = covered(cloud.find(phrase, **QUIET), buildings)
        assert shares[wanted].median() > 0.7
        assert shares[~wanted].max() < 0.2


def test_a_height_leaves_out_what_is_lower_and_is_saved_with_the_question(cloud, buildings, tmp_path):
    low = buildings.floors <= 2
    tall = buildings.floors >= 4
    question = cloud.question("building higher than 11 m", **QUIET)
    assert question == cloud.question("building", min_height=11, **QUIET)
    assert question.title == "building, higher than 11 m"
    saved = question.save(tmp_path / "tall.json")
    shares = covered(cloud.find(question=saved, **QUIET), buildings)
    assert shares[low].max() == 0
    assert shares[tall].median() > 0.8
    asked = opencity.ask(cloud, buildings, question=saved, **QUIET)
    assert set(asked.answer[low]) == {"no"}
    assert (asked.answer[tall] == "yes").mean() > 0.9
    shares = covered(cloud.find(question=saved, min_height=2, max_height=11, **QUIET), buildings)
    assert shares[low].median() > 0.7
    assert shares[tall].max() < 0.1


def test_heights_are_those_of_the_flat_roofs(cloud, buildings):
    positions = np.vstack([chunk.positions[chunk.top] for chunk in cloud.chunks()])
    relief = Heights(cloud).at(positions)
    for building in buildings[buildings["style"] == "modern"].itertuples():
        on_roof = shapely.contains_xy(building.geometry.buffer(-2), *positions.T[:2])
        assert np.median(relief.height[on_roof]) == pytest.approx(3 * building.floors + 0.5, abs=0.25)
        assert np.median(relief.slope[on_roof]) < 1


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (
            {"positive": "yellow", "min_height": 3},
            "has no heights, so it cannot tell what is higher than 3 m",
        ),
        ({"positive": "yellow steeper than 5°"}, "has no heights"),
        ({"positive": "yellow", "min_slope": 30, "max_slope": 20}, "nothing is steeper than 30° and flatter"),
        ({"positive": "yellow steeper than 95°"}, "95 is out of range"),
        ({"positive": "higher than 3 m"}, "goes with the thing to look for"),
        ({"positive": ["yellow higher than 3 m", "red"]}, "holds for all phrases"),
        ({"positive": "yellow", "negative": "red lower than 3 m"}, "goes with the thing to look for"),
    ],
)
def test_conditions_that_cannot_be_met_are_refused(question, message, strip_cloud):
    with pytest.raises(OpenCityError, match=message):
        strip_cloud.find(**question, **QUIET)
