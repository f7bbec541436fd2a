import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from opencity import OpenCityError, sample
from opencity.reporting import Reporter
from opencity.sources.model import SourceOptions
from opencity.town.later import SHIFT
from opencity.views.blanks import open_source

pytestmark = pytest.mark.slow


def test_the_mesh_stands_on_its_footprints(town):
    source = open_source(town.mesh, SourceOptions(), 0.2)
    meshes = [mesh for part in source.parts for mesh in part.load()]
    assert all(mesh.texture is not None for mesh in meshes)
    xyz = np.vstack([mesh.vertices for mesh in meshes])
    assert (xyz[:, 0].min(), xyz[:, 1].max()) == pytest.approx((550000, 5800300), abs=0.01)
    buildings = gpd.read_file(town.buildings)
    for footprint, floors in zip(buildings.geometry, buildings["floors"], strict=True):
        corner = shapely.get_coordinates(footprint)[0]
        heights = xyz[np.hypot(*(xyz[:, :2] - corner).T) < 0.02, 2]
        assert (heights.min(), heights.max()) == pytest.approx((50, 50.5 + 3 * floors), abs=0.01)


def test_the_registers_have_gaps_and_leading_zeros(town):
    parcels, buildings, sales, census = map(
        gpd.read_file, (town.parcels, town.buildings, town.sales, town.census)
    )
    population = pd.read_csv(town.population, dtype=str)
    assert parcels["parcel_id"].is_unique and parcels["parcel_id"].str.startswith("0").all()
    assert buildings.within(parcels.union_all()).all() and sales.within(buildings.union_all()).all()
    assert 0.4 < buildings["year"].notna().mean() < 0.8
    assert buildings.groupby("style")["year"].mean().sort_values().index.tolist() == [
        "old",
        "suburban",
        "modern",
    ]
    assert set(population["area_id"]) < set(census["area_id"])
    assert census["buildings"].sum() == len(buildings)


def test_the_later_flight_is_shifted_and_differs_in_three_registered_buildings(town):
    buildings = gpd.read_file(town.buildings)
    corners = buildings.bounds[["minx", "miny"]].to_numpy() + 1 + np.array(SHIFT[:2])
    with rasterio.open(town.later_surface) as surface, rasterio.open(town.later_photo) as photo:
        assert photo.bounds == surface.bounds == pytest.approx((550001.2, 5799999.2, 550301.2, 5800299.2))
        heights = np.concatenate(list(surface.sample(corners))) - 50 - SHIFT[2]
    floors = np.floor(heights / 3) - buildings["floors"]
    assert (heights == 0).sum() == 2
    assert floors[heights > 0].value_counts().to_dict() == {0: len(buildings) - 3, 2: 1}


def test_the_seed_alone_decides_and_an_earlier_town_may_be_replaced(town, tmp_path):
    assert sample(tmp_path, seed=1, reporter=Reporter()).mesh.read_bytes() != town.mesh.read_bytes()
    again = sample(tmp_path, reporter=Reporter())
    for name in ("town.obj", "town_above.jpg", "town_walls.jpg", "later.tif", "population.csv"):
        assert again.mesh.with_name(name).read_bytes() == town.mesh.with_name(name).read_bytes()


def test_somebodys_own_files_are_never_replaced(tmp_path):
    (tmp_path / "parcels.gpkg").write_text("mine")
    with pytest.raises(OpenCityError, match=r"would replace parcels\.gpkg"):
        sample(tmp_path, reporter=Reporter())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("parcels.gpkg", "mine")]
