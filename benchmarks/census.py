"""The presets against the census, through `score` and `join`: `python -m benchmarks.census [SECTION…]`."""

import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from benchmarks.measure import DATA, run_sections, scene_cloud, scratch, table

import opencity
from opencity.analysis.metrics import spearman
from opencity.options import packaged
from opencity.reporting import Reporter

CENSUS = DATA / "census"
CITIES = "santa_monica", "claremont", "chico"
TRUTH = {
    "population-density": ("pop_per_km2", 1),
    "property-value": ("med_home_value", 1),
    "building-age": ("pct_built_before_1940", -1),
    "noise": ("traffic_density", 1),
}
"""Each preset's field in the squares, and the sign that makes it rise with the score."""
QUIET = Reporter()
_SHUFFLES = 2000


def city_cloud(city: str) -> Path:
    """The default cloud of a folder of squares, kept for later runs."""
    return scene_cloud(city, [CENSUS / city])


@cache
def squares(city: str) -> gpd.GeoDataFrame:
    """A city's squares of 154 m, each with its `tract` and that tract's figures."""
    every = gpd.read_file(CENSUS / "chips.geojson")
    return every[every["city"] == city].reset_index(drop=True)


@cache
def blocks() -> gpd.GeoDataFrame:
    """Santa Monica's census blocks, with `pop2010`, `pop_per_km2` and `tract`."""
    every = gpd.read_file(CENSUS / "santa_monica_blocks.gpkg")
    return every.assign(tract=every["GEO_ID"].str[9:20])


def presets() -> None:
    """Spearman's correlation within each city, of a square's mean score with its tract's figure."""
    rows: list[list[Any]] = [["Preset", "Map", *CITIES, "Mean", "Mean, by tract"]]
    for preset, (field, sign) in TRUTH.items():
        by_city = [pd.DataFrame(dict(_maps(preset, city, squares(city)))) for city in CITIES]
        for name in by_city[0]:
            pairs = [
                pd.DataFrame({"score": maps[name], "truth": sign * squares(city)[field]}).set_index(
                    squares(city)["tract"]
                )
                for city, maps in zip(CITIES, by_city, strict=True)
            ]
            own = [_agreement(it) for it in pairs]
            by_tract = [_agreement(it.groupby("tract").mean()) for it in pairs]
            rows.append([preset, name, *own, float(np.mean(own)), float(np.mean(by_tract))])
        chance = [_chance(city, field, maps["Preset"]) for city, maps in zip(CITIES, by_city, strict=True)]
        limits = [float(np.percentile(it, 95)) for it in (*chance, np.mean(chance, axis=0))]
        rows.append([preset, "Dummy: the best 5% of shuffled tracts", *limits, ""])
    table(rows)


def density() -> None:
    """Santa Monica's density by block: for every block that a square touches, and averaged over a square."""
    own = squares(CITIES[0])
    layers = {"Blocks": (blocks(), "pop_per_km2"), "Squares": (own, "block_pop_per_km2")}
    rows: list[list[Any]] = [["Rows", "Map", "Count", "Spearman"]]
    for title, (layer, field) in layers.items():
        for name, scores in _maps("population-density", CITIES[0], layer):
            pairs = pd.DataFrame({"score": scores, "truth": layer[field]}).dropna()
            rows.append([title, name, len(pairs), _agreement(pairs)])
    table(rows)


def footprints() -> None:
    """Level 4 against pooled tokens, on the same buildings of Santa Monica, by their tracts' figures."""
    rows: list[list[Any]] = [["Preset", "Phrases", "Buildings", "Levels 1 to 3", "Level 4"]]
    with scratch() as folder:
        cloud, buildings = _with_footprints(CITIES[0], Path(folder))
        for preset in ("property-value", "building-age"):
            field, sign = TRUTH[preset]
            entry = packaged("presets")[preset]
            for name, phrases in (("Ours", entry), ("The paper's", entry["paper"])):
                figures = []
                for levels in ([1, 2, 3], [4]):
                    scores = _means(_scored(cloud, phrases, "all", levels), buildings)
                    figures.append(
                        _agreement(pd.DataFrame({"score": scores, "truth": sign * buildings[field]}))
                    )
                rows.append([preset, name, len(buildings), *figures])
    table(rows)


def _with_footprints(city: str, folder: Path) -> tuple[opencity.Cloud, gpd.GeoDataFrame]:
    """A crop costs a pass of the encoder, so only two found buildings in each square get one."""
    copy = Path(shutil.copytree(city_cloud(city), folder / "copy.opencity"))
    found = opencity.open_cloud(copy).find("building", reporter=QUIET)
    found = found.loc[found["area_m2"].between(60, 1500), ["geometry"]]
    own = squares(city).to_crs(found.crs)
    nearest = {row for middle in own.centroid for row in found.distance(middle).nsmallest(2).index}
    buildings = found.loc[sorted(nearest)]
    buildings.to_file(outlines := folder / "buildings.gpkg")
    opencity.build(CENSUS / city, copy, footprints=outlines, reporter=QUIET)
    labelled = buildings.sjoin(own)
    return opencity.open_cloud(copy), labelled[~labelled.index.duplicated()].reset_index(drop=True)


def _scored(cloud: opencity.Cloud, phrases: dict[str, Any], among: str, levels: list[int]) -> opencity.Raster:
    asked = phrases["positive"], phrases["negative"]
    return cloud.score(*asked, among=among, levels=levels, language="en", reporter=QUIET)


def _maps(preset: str, city: str, layer: gpd.GeoDataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield each row's value in the preset's map, in that of the paper's phrases, and its built-up share."""
    cloud = opencity.open_cloud(city_cloud(city))
    entry = packaged("presets")[preset]
    among, levels = ("building", [1, 2, 3]) if "subject" in entry else ("all", [0])
    yield "Preset", _means(cloud.score(preset=preset, reporter=QUIET), layer)
    yield "The paper's phrases", _means(_scored(cloud, entry["paper"], among, levels), layer)
    shares = opencity.join(_land_cover(city), layer, reporter=QUIET)
    yield "Built-up share", shares["building_pct"]


@cache
def _land_cover(city: str) -> opencity.Raster:
    return opencity.open_cloud(city_cloud(city)).classify(preset="land-cover", reporter=QUIET)


def _means(raster: opencity.Raster, layer: gpd.GeoDataFrame) -> pd.Series:
    return opencity.join(raster, layer, prefix="own", reporter=QUIET)["own_mean"]


def _agreement(pairs: pd.DataFrame) -> float:
    known = pairs.dropna()
    return float(spearman(known["score"].to_numpy(), known["truth"].to_numpy()))


def _chance(city: str, field: str, scores: pd.Series) -> np.ndarray:
    """Return the correlations of `scores` with figures that are dealt out to the tracts at random."""
    own = squares(city)[scores.notna()]
    tracts, numbers = np.unique(own["tract"], return_inverse=True)
    figures = own.groupby("tract")[field].first()[tracts].to_numpy()
    generator = np.random.default_rng(CITIES.index(city))
    known = scores.dropna().to_numpy()
    return np.array([spearman(known, generator.permutation(figures)[numbers]) for _ in range(_SHUFFLES)])


if __name__ == "__main__":
    run_sections(presets, density, footprints)
