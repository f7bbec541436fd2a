"""The sheet of finds, on a photo in feet that is sharper than the build's views."""

import base64
import io
import re
import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

import opencity
from opencity.analysis.finds_page import PIXELS, finds_page
from opencity.analysis.images import LINE, round_length
from opencity.reporting import Reporter
from support import stand_in
from support.stand_in import CRS, SOUTH, WEST

FOOT = 1200 / 3937
CELL = 0.15
"""It is in feet. The build takes four of these pixels together, which turns the stripes into plain grey."""
SIDE = 120
PATCH = shapely.box(WEST + 45, SOUTH + 60, WEST + 75, SOUTH + 75)


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """A blue patch lies on stripes that are two pixels wide, and the north edge is green."""
    folder = tmp_path_factory.mktemp("stripes")
    count = round(SIDE / CELL)
    rgb = np.random.default_rng(0).integers(60, 70, (3, count, count), np.uint8)
    rgb[:, :, np.arange(count) % 4 < 2] += 120
    rgb[0:2, 300:400, 300:500] = 20
    rgb[2, 300:400, 300:500] += 60
    rgb[0::2, :150] = 20
    place = rasterio.Affine(CELL, 0, WEST, 0, -CELL, SOUTH + SIDE)
    with rasterio.open(folder / "photo.tif", "w", "GTiff", count, count, 3, CRS, place, "uint8") as file:
        file.write(rgb)
    with pytest.MonkeyPatch.context() as monkeypatch:
        stand_in.install(monkeypatch, tmp_path_factory.mktemp("model"))
        built = opencity.build(folder / "photo.tif", folder / "c.opencity", output_crs=CRS, device="cpu")
    return opencity.open_cloud(built.cloud)


def sheet(cloud, shapes, count=9, moved_to=None):
    columns = {
        "rank": np.arange(len(shapes)) + 1,
        "confidence": 0.876,
        "area_m2": 600.2,
        "lon": -74,
        "lat": 40.5,
    }
    finds = gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)
    return finds_page(cloud, finds, "<b>pools</b>", count, moved_to, None, Reporter()).html()


def images(html):
    files = (io.BytesIO(base64.b64decode(data)) for data in re.findall('base64,([^"]+)', html))
    return [np.asarray(Image.open(file)).astype(int) for file in files]


def extent(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def is_line(rgb):
    return np.abs(rgb - LINE).max(axis=2) < 50


def test_the_outline_lies_round_the_thing_with_north_up(cloud):
    (rgb,) = images(sheet(cloud, [PATCH]))
    half = np.array([15, 7.5]) * FOOT * PIXELS / 24
    expected = PIXELS / 2 + np.concatenate([-half, half])
    np.testing.assert_allclose(extent(rgb[..., 2] - rgb[..., 0] > 70), expected, atol=2)
    np.testing.assert_allclose(extent(is_line(rgb)), expected + np.array([-6, -6, 6, 6]), atol=2)
    assert (rgb[:20, :, 1] - rgb[:20, :, 0]).mean() > 80


def test_the_image_is_as_sharp_as_the_source(cloud):
    (rgb,) = images(sheet(cloud, [PATCH]))
    assert rgb[450:550].std() > 35


def test_the_scale_bar_has_its_length(cloud):
    (rgb,) = images(sheet(cloud, [PATCH]))
    dark = rgb[PIXELS - 20, 5:].max(axis=1) < 40
    assert np.diff(np.flatnonzero(np.diff(dark))[:2]) == pytest.approx(5 * PIXELS / 24, abs=1)
    assert [round_length(most) for most in (1, 1.9, 6, 20, 499, 1000)] == [1, 1, 5, 20, 200, 1000]


def test_a_huge_find_fits_the_same_image_and_keeps_its_rank(cloud):
    html = sheet(cloud, [PATCH.buffer(20_000, join_style="mitre"), PATCH])
    huge, small = images(html)
    np.testing.assert_allclose(extent(is_line(huge)), np.array([1, 1, 5, 5]) * PIXELS / 6, atol=8)
    assert huge.shape == small.shape == (PIXELS, PIXELS, 3)
    assert re.findall(r"<b>(Find \d)", html) == ["Find 1", "Find 2"]


def test_the_totals_are_of_all_finds_and_the_images_of_the_first(cloud):
    html = sheet(cloud, [PATCH] * 3, count=2)
    assert "3 were found, with a total area of 1,801 m². This sheet shows the first 2." in html
    assert html.count("Confidence 0.88, area 600 m²<br>Lat 40.500000, lon -74.000000") == 2
    assert "&lt;b&gt;pools" in html
    assert "shows the first" not in sheet(cloud, [PATCH] * 2, count=2)


def test_none_found_needs_no_source(cloud, tmp_path):
    html = sheet(cloud, [], moved_to=tmp_path / "gone.tif")
    assert "None was found." in html
    assert not images(html)


def test_a_moved_source_serves_and_another_is_refused(cloud, tmp_path):
    moved = shutil.copy(cloud.manifest.source.path, tmp_path / "moved.tif")
    assert sheet(cloud, [PATCH], moved_to=moved) == sheet(cloud, [PATCH])
    with pytest.raises(opencity.OpenCityError, match="not the files that the cloud was built from"):
        sheet(cloud, [PATCH], moved_to=stand_in.write_photo(tmp_path / "other.tif"))
