"""`join` on a raster of classes."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from opencity import OpenCityError, join
from opencity.cli import main
from opencity.io.field_names import shapefile_names
from opencity.io.layers import read_layer
from opencity.reporting import Reporter
from support.covers import MAPPED, boxes, class_raster, points_at

HOLED = np.where(np.arange(100)[:, None] < 20, np.nan, MAPPED)
COVER = class_raster(HOLED)
STEMS = ["building", "low_vegetation", "tree", "unseen"]
QUIET = Reporter()


def true_areas(zones):
    shapes = shapely.orient_polygons(zones.to_crs(4326).geometry)
    return [pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in shapes]


def test_each_class_has_its_area_and_its_share_of_what_was_seen():
    zones = pd.concat([boxes((5, 10, 25, 50), (-10, 0, 50, 15), (300, 0, 310, 10)), points_at([(80, 50)])])
    zones.loc[9] = None
    joined = join(COVER, zones, reporter=QUIET)
    square_metres = joined[[f"{stem}_m2" for stem in STEMS]] * 0.9996**2
    nothing = [np.nan] * 3
    expected = [[150, 450, 0, 200], [*nothing, 900], [*nothing, 100], [np.nan] * 4, [np.nan] * 4]
    np.testing.assert_allclose(square_metres, expected, 1e-6)
    expected = [[25, 75, 0, 25], [*nothing, 100], [*nothing, 100], [0, 0, 100, 0], [np.nan] * 4]
    np.testing.assert_allclose(joined[[f"{stem}_pct" for stem in STEMS]], expected, 1e-6)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([25832, 4326, 3857, 2263]))
def test_the_classes_and_the_unseen_part_add_up_to_the_zone(seed, crs):
    random = np.random.default_rng(seed)
    sizes = 10 ** random.uniform(-1, 3.5, (12, 1, 1))
    corners = random.uniform(-30, 130, (12, 1, 2)) + sizes * random.uniform(-1, 1, (12, 5, 2))
    hulls = [points_at(own).union_all().convex_hull for own in corners]
    zones = pd.concat([boxes((3, 30, 97, 70)), gpd.GeoDataFrame(geometry=hulls, crs=25832)])
    joined = join(COVER, zones.to_crs(crs), reporter=QUIET)
    areas = joined[[f"{stem}_m2" for stem in STEMS]]
    np.testing.assert_allclose(areas.sum(axis=1), true_areas(zones), 1e-5, 1e-4)
    seen = zones.intersection(boxes((0, 20, 100, 100)).geometry[0]).area / 0.9996**2
    np.testing.assert_allclose(areas.iloc[:, :3].sum(axis=1), seen, 1e-4, 1e-3)
    percent = joined[[f"{stem}_pct" for stem in STEMS[:3]]].sum(axis=1, skipna=False)
    np.testing.assert_allclose(percent, np.where(seen > 0, 100, np.nan))
    assert not (areas < 0).any(axis=None)


@pytest.mark.parametrize(
    ("crs", "corner", "cell"), [(3857, (1e6, 8e6), 2), (4326, (10, 60), 1e-5), (2263, (1e6, 2e5), 3)]
)
def test_square_metres_are_true_on_a_raster_in_any_units(crs, corner, cell, tmp_path, write_raster):
    raster = write_raster(tmp_path / "c.tif", [[1, 2]], cell, f"EPSG:{crs}", corner, CLASSES='["a", "b"]')
    zone = gpd.GeoDataFrame(geometry=[shapely.box(*corner, corner[0] + 4 * cell, corner[1] + cell)], crs=crs)
    joined = join(raster, zone, reporter=QUIET)
    assert joined[["a_m2", "b_m2", "unseen_m2"]].iloc[0].tolist() == pytest.approx(
        np.array([0.25, 0.25, 0.5]) * true_areas(zone), 1e-3
    )


def test_odd_classes_get_plain_names_and_replace_no_column():
    names = ["Grünfläche (öffentlich)", "a b", "A-B", "???", "unseen", "=1+1", "पेड़", "long " * 30]
    raster = class_raster(MAPPED, names)
    once = join(raster, boxes((0, 0, 50, 50)), reporter=QUIET)
    stems = ["grünfläche_öffentlich", "a_b", "a_b_2", "class_4", "unseen_2", "1_1", "पेड़", "long_" * 9 + "lon"]
    assert list(once.columns[4::2]) == [f"{stem}_m2" for stem in [*stems, "unseen"]]
    assert list(join(raster, once, reporter=QUIET).columns[-2:]) == ["unseen_m2_2", "unseen_pct_2"]
    assert list(join(raster, once, prefix="y", reporter=QUIET).columns[-2:]) == [
        "y_unseen_m2",
        "y_unseen_pct",
    ]


def test_a_shapefile_keeps_the_units_apart():
    names = [
        "low_vegetation_m2",
        "low_vegetation_pct",
        "low_vegetables_pct",
        "building_pct_2",
        "grünfläche_m2",
    ]
    assert shapefile_names(names) == ["low_veg_m2", "low_ve_pct", "low_v1_pct", "buil_pct_2", "grünfl_m2"]


@pytest.mark.parametrize(("suffix", "read"), [(".xlsx", pd.read_excel), (".parquet", gpd.read_parquet)])
def test_the_command_writes_a_workbook_and_geoparquet(suffix, read, tmp_path):
    boxes((0, 20, 20, 30), (0, 0, 5, 5), name=["Süd", None]).to_file(tmp_path / "zones.gpkg")
    output = tmp_path / f"out{suffix}"
    assert not main(
        ["join", str(COVER.write(tmp_path / "c.tif")), str(tmp_path / "zones.gpkg"), f"-o{output}"]
    )
    rows = read(output)
    assert rows.name[0] == "Süd" and rows.building_pct[0] == 50 and np.isnan(rows.building_pct[1])


def test_geoparquet_keeps_heights_crs_and_values_and_is_read_back(tmp_path):
    zones = boxes((0, 20, 20, 30), (0, 0, 5, 5), use=pd.Categorical(["shop", "home"]), geom=["007", None])
    zones = zones.set_geometry([shapely.force_3d(zones.geometry[0], 7), None], crs=25832).to_crs(4326)
    zones.to_parquet(tmp_path / "zones.parquet")
    output = join(COVER, tmp_path / "zones.parquet", tmp_path / "out.parquet", reporter=QUIET).output
    rows = gpd.read_parquet(output)
    assert rows.crs == zones.crs and rows.geometry.to_wkb().equals(zones.geometry.to_wkb())
    assert rows.use.tolist() == ["shop", "home"] and rows.geom[0] == "007"
    geo = json.loads(pyarrow.parquet.read_metadata(output).metadata[b"geo"])
    assert geo["columns"]["geometry"]["geometry_types"] == ["Polygon Z"]
    assert read_layer(output, fields=["building_pct"]).table.building_pct[0] == pytest.approx(50)
    zones.to_parquet(output, geometry_encoding="geoarrow")
    with pytest.raises(OpenCityError, match="encoded as 'polygon'"):
        read_layer(output)
    output.write_bytes(output.read_bytes()[:-20])
    with pytest.raises(OpenCityError, match="cannot be read"):
        read_layer(output)
