"""`disaggregate` against Santa Monica's census blocks: `python -m benchmarks.disaggregation [SECTION…]`."""

from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from benchmarks.census import QUIET, blocks, city_cloud, squares
from benchmarks.cities import tiled_cloud
from benchmarks.measure import plain_pass, run, run_sections, scene_cloud, scratch, table

import opencity
from opencity.analysis.disaggregation.measured import Measured
from opencity.analysis.disaggregation.spreading import Method, spread
from opencity.analysis.disaggregation.targets import read_targets
from opencity.analysis.disaggregation.uses import Uses
from opencity.analysis.disaggregation.zones import read_zones
from opencity.io.names import VectorFile
from opencity.options import packaged

CITY = "santa_monica"
WEIGHTS = "floor-area", "homes", "auto"
GAINS = 0.6, 1.2, 2, 3
APARTMENT_FLOORS = 2, 4, 6
TARGETS = 200_000
ZONES = 2000


@cache
def cloud() -> opencity.Cloud:
    return opencity.open_cloud(city_cloud(CITY))


@cache
def counted_squares() -> gpd.GeoDataFrame:
    """The squares, with the `people` of the blocks under them, in proportion to the area."""
    own = squares(CITY).dropna(subset="block_pop_per_km2").to_crs(cloud().crs).reset_index(drop=True)
    return own.assign(people=own["block_pop_per_km2"] * own.area / 1e6)[["tract", "people", "geometry"]]


@cache
def block_parts() -> gpd.GeoDataFrame:
    """The blocks' parts of 500 m² or more in the squares, with the `people` of that share of the block."""
    cells = counted_squares()[["geometry"]].reset_index(names="square")
    parts = gpd.overlay(blocks().to_crs(cloud().crs), cells)
    parts = parts[parts.area >= 500].reset_index(drop=True)
    return parts.assign(people=parts["pop_per_km2"] * parts.area / 1e6)


def summed(targets: gpd.GeoDataFrame, key: str = "tract") -> gpd.GeoDataFrame:
    """Return the targets of each `key` as one zone, with the sum of their people."""
    return targets[[key, "people", "geometry"]].dissolve(key, aggfunc="sum")


def measure(zones: gpd.GeoDataFrame, targets: gpd.GeoDataFrame) -> Measured:
    counted = read_zones(VectorFile.of(zones), "people", "total", {}, cloud().frame, QUIET)
    receiving = read_targets(VectorFile.of(targets), None, None, {}, cloud(), QUIET)
    return Measured.of(cloud(), counted, receiving, Uses.of(), QUIET)


def errors(measured: Measured, targets: gpd.GeoDataFrame, weights: str) -> np.ndarray:
    """Return each target's absolute error. One that got NULL is wrong by all its people."""
    estimates = spread(measured, Method(weights), QUIET).estimates
    return np.abs(np.nan_to_num(estimates) - targets["people"].to_numpy())


@cache
def measured_squares() -> Measured:
    return measure(summed(counted_squares()), counted_squares())


def census() -> None:
    """The mean absolute error of each kind of weights, as a share of that of spreading by area."""
    own = counted_squares()
    parts = block_parts()
    tracts = summed(own).set_geometry(blocks().to_crs(own.crs).dissolve("tract").geometry)
    cases = {
        ("Squares, summed by tract", "Squares"): (measured_squares(), own),
        ("Whole tracts, with the same sums", "Squares"): (measure(tracts, own), own),
        ("Blocks' parts, summed by tract", "Blocks' parts"): (measure(summed(parts), parts), parts),
        ("Blocks' parts, summed by square", "Blocks' parts"): (
            measure(summed(parts, "square"), parts),
            parts,
        ),
    }
    rows: list[list[Any]] = [["Zones", "Targets", "Zones", "Targets", "Error by area, people", *WEIGHTS]]
    for titles, (measured, targets) in cases.items():
        by_area, *others = (errors(measured, targets, it).mean() for it in ("area", *WEIGHTS))
        sizes = len(measured.zones.counts), len(targets)
        rows.append([*titles, *sizes, float(by_area), *(float(it / by_area) for it in others)])
    table(rows)


def halves() -> None:
    """The gain and the apartments' floors are chosen on every second tract, and judged on the others."""
    own = counted_squares()
    measured = measured_squares()
    half = np.unique(own["tract"], return_inverse=True)[1] % 2
    tried = {
        settings: errors(replace(measured, uses=_uses(*settings)), own, "auto")
        for settings in product(GAINS, APARTMENT_FLOORS)
    }
    by_area, by_roofs, default = (errors(measured, own, it) for it in ("area", "floor-area", "auto"))
    rows: list[list[Any]] = [["Chosen on", "Gain", "Floors", "There", "Held out", "Built-up area", "Default"]]
    for number, name in enumerate("AB"):
        here = half == number
        best = min(tried, key=lambda settings: tried[settings][here].sum())
        ratios = [(tried[best], here), (tried[best], ~here), (by_roofs, ~here), (default, ~here)]
        rows.append([name, *best, *(float(it[part].sum() / by_area[part].sum()) for it, part in ratios)])
    table(rows)


def found() -> None:
    """With no targets, the buildings that `find` sees get the people, and are summed by square."""
    own = counted_squares()
    people = opencity.disaggregate(cloud(), summed(own), field="people", reporter=QUIET)
    placed = own.sjoin(people.set_geometry(people.representative_point()), how="left")
    error = (placed.groupby(level=0)["estimate"].sum() - own["people"]).abs().mean()
    by_area = errors(measured_squares(), own, "area").mean()
    figures = len(people), round(people.attrs["unplaced"]), float(error / by_area)
    table([["Buildings", "People not placed", "Error, against that by area"], figures])


def size(square_km: float = 25) -> None:
    """A grid of 200,000 cells in 2,000 zones, on copies of Wuhan's cloud."""
    with scratch() as folder:
        city = Path(folder, "city.opencity")
        area = tiled_cloud(scene_cloud("wuhan"), city, square_km)
        layers = [Path(folder, name) for name in ("zones.gpkg", "cells.gpkg")]
        for path, count in zip(layers, (ZONES, TARGETS), strict=True):
            _grid(opencity.open_cloud(city), count).to_file(path)
        done = run(["disaggregate", city, *layers, "--field", "people", "-o", Path(folder, "out.gpkg")])
    figures = (
        f"{area:.1f}",
        f"{done.seconds:.0f}",
        f"{done.seconds / plain_pass():.0f}",
        f"{done.peak_gb:.1f}",
    )
    table([["km²", "Seconds", "Plain passes", "GB"], figures])


def _uses(gain: float, floors: float) -> Uses:
    entries = packaged("building_uses")
    entries["uses"]["apartments"]["floors"] = floors
    return Uses.of(entries | {"gain": gain})


def _grid(over: opencity.Cloud, count: int) -> gpd.GeoDataFrame:
    side = round(count**0.5)
    low, high = np.reshape(over.bounds, (2, 2))
    step = (high - low) / side
    corners = low + step * np.array(list(np.ndindex(side, side)))
    people = np.random.default_rng(0).poisson(60, len(corners))
    return gpd.GeoDataFrame(
        {"people": people}, geometry=shapely.box(*corners.T, *(corners + step).T), crs=over.crs
    )


if __name__ == "__main__":
    run_sections(census, halves, found, size)
