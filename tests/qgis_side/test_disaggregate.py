"""Spreading the sample town's population, with the real model and the mesh's heights."""

import geopandas as gpd
import pandas as pd
import pytest

from qgis_side.props import words_of


def test_the_walk_through_keeps_the_totals_and_follows_the_floors(qgis, town, town_cloud, tmp_path):
    counts = {"ZONES": town.census, "TABLE": town.population, "TABLE_FIELD": "population", "KEY": "area_id"}
    outcome = qgis.run(
        "opencity:disaggregate",
        CLOUD=town_cloud,
        TARGETS=town.buildings,
        WEIGHTS="floor-area",
        BALANCE=tmp_path / "balance.gpkg",
        **counts,
    )
    people, balance = sorted(outcome.layers, key=lambda layer: layer["name"])
    assert (people["name"], balance["name"]) == ("population: estimate", "population: not placed")
    assert people["legend"][0].endswith(" or more") and people["legend"][-2:] == ["0", "no data"]
    total = pd.read_csv(town.population).population.sum()
    assert (outcome.outputs["PLACED"], outcome.outputs["UNPLACED"]) == (pytest.approx(total), 0)
    assert sum(row["placed"] or 0 for row in balance["rows"]) == pytest.approx(total)
    assert "the footprints' area × floors from the cloud's heights" in outcome.log

    buildings = gpd.read_file(town.buildings).assign(estimate=[row["estimate"] for row in people["rows"]])
    flats = buildings[buildings["style"] == "modern"].dropna(subset="estimate")
    assert (flats.estimate / flats.area).corr(flats.floors) > 0.7
    qgis.run("opencity:exportmap", INPUT=people["id"], OUTPUT=tmp_path / "map.svg")
    assert "Only the zones' totals were counted" in words_of(tmp_path / "map.svg")


def test_with_no_targets_the_found_buildings_are_the_layer(qgis, town, town_cloud):
    (layer,) = qgis.run(
        "opencity:disaggregate", CLOUD=town_cloud, ZONES=town.census, FIELD="buildings"
    ).layers
    assert layer["fields"][-1] == "estimate" and "confidence" in layer["fields"]
    placed = sum(row["estimate"] or 0 for row in layer["rows"])
    assert placed == pytest.approx(len(gpd.read_file(town.buildings)), rel=0.15)
    assert (
        "Choose the field" in qgis.attempt("opencity:disaggregate", CLOUD=town_cloud, ZONES=town.census).error
    )
