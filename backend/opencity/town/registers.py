"""The town's made-up registers, with the gaps and the leading zeros that real ones have."""

from collections.abc import Iterable, Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from opencity.geometry import Box
from opencity.town.plan import Plan

CRS = "EPSG:25832"
ORIGIN = (550000, 5800000, 50)

_LAND_USE = {"old": "town house", "suburban": "detached", "modern": "flats", "park": "park", "lake": "water"}
_PRICE_A_SQUARE_METRE = {"old": 4300, "suburban": 3100, "modern": 5600}
_FLOOR_AREA_A_PERSON = 55


def parcels(plan: Plan) -> gpd.GeoDataFrame:
    columns = {
        "parcel_id": [f"{number:05}" for number in range(1, len(plan.lots) + 1)],
        "land_use": [_LAND_USE[lot.kind] for lot in plan.lots],
        "area_m2": [round(lot.area.area, 1) for lot in plan.lots],
    }
    return _layer(columns, [lot.area for lot in plan.lots])


def buildings(plan: Plan, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """Return footprints. `year` is known for about six in ten."""
    built = plan.buildings
    years = pd.Series([building.year for building in built], dtype="Int32")
    columns = {
        "building_id": [f"{number:04}" for number in range(1, len(built) + 1)],
        "style": [building.style for building in built],
        "floors": [building.floors for building in built],
        "year": years.where(rng.random(len(built)) < 0.6),
    }
    return _layer(columns, [building.footprint for building in built])


def sales(plan: Plan, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """Return a point on every second building, with its price for a square metre."""
    built = plan.buildings
    sold = [built[index] for index in np.sort(rng.permutation(len(built))[: len(built) // 2])]
    columns = {
        "sale_id": [f"{number:03}" for number in range(1, len(sold) + 1)],
        "price_m2": [round(_PRICE_A_SQUARE_METRE[one.style] * rng.lognormal(0, 0.07), -1) for one in sold],
    }
    layer = _layer(columns, [building.footprint for building in sold])
    return layer.set_geometry(layer.centroid)


def census(plan: Plan, rng: np.random.Generator) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """Return areas of half a block, and a table of the population of three in four of them, keyed by
    `area_id`.
    """
    areas = [half for block in plan.blocks for half in block.halves()]
    inside = [[one for one in plan.buildings if one.footprint.overlaps(area)] for area in areas]
    floor_area = np.array([sum(one.footprint.area * one.floors for one in group) for group in inside])
    keys = [f"{index // 2 + 1:03}{index % 2 + 1}" for index in range(len(areas))]
    columns = {
        "area_id": keys,
        "district": [block.kind for block in plan.blocks for _ in block.halves()],
        "buildings": [len(group) for group in inside],
    }
    counts = pd.DataFrame({"area_id": keys, "population": rng.poisson(floor_area / _FLOOR_AREA_A_PERSON)})
    return _layer(columns, areas), counts.iloc[np.sort(rng.permutation(len(areas))[: len(areas) * 3 // 4])]


def _layer(columns: Mapping[str, object], boxes: Iterable[Box]) -> gpd.GeoDataFrame:
    east, north, _ = ORIGIN
    shapes = [shapely.box(b.west + east, b.south + north, b.east + east, b.north + north) for b in boxes]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)
