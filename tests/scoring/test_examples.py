import json
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import Transformer
from rasterio.features import geometry_mask

import opencity
from opencity import OpenCityError
from opencity.cloud.manifest import read_manifest, write_manifest
from opencity.cloud.source import reopen_source
from opencity.scoring import photos
from opencity.scoring.examples import ExampleEmbeddings, ExampleQuery
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from support import coded
from support.explore import FEET, FOOT, QUIET, Warnings
from support.running import command

ROOF = coded.ORIGIN[:2] + coded.BLOCK.mean(axis=0)[:2]


def likeness(cloud, folder, **examples):
    return read(opencity.similar(cloud, folder / "like.tif", **QUIET | examples).raster)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()


def within(path, shapes, band=2):
    """The median percentile under the shapes."""
    with rasterio.open(path) as raster:
        return np.nanmedian(
            raster.read(band)[geometry_mask(shapes, raster.shape, raster.transform, invert=True)]
        )


def test_a_click_on_the_lake_finds_the_water(town_cloud, lake, parcels, tmp_path):
    done = command("similar", town_cloud, "--at", "{},{}".format(*lake), "-o", tmp_path / "like.tif")
    assert (done.returncode, done.stderr) == (0, "")
    ranks = {use: within(tmp_path / "like.tif", own.geometry) for use, own in parcels.groupby("land_use")}
    assert max(ranks, key=ranks.get) == "water"
    assert ranks["water"] > 95
    with rasterio.open(tmp_path / "like.tif") as raster:
        assert raster.descriptions == ("score", "percentile", "views")
        assert raster.tags()["TITLE"] == "Like {:.0f}, {:.0f}".format(*lake)
    assert "more like" in (tmp_path / "like.qml").read_text()


def test_examples_of_two_kinds_find_both_and_a_counter_example_removes_one(town, town_cloud, lake, tmp_path):
    buildings, water = gpd.read_file(town.buildings), [shapely.Point(lake).buffer(10)]
    buildings[::2].to_file(tmp_path / "some.gpkg")
    others, path = buildings.geometry[1::2], tmp_path / "like.tif"
    result = opencity.similar(town_cloud, path, at=lake, features=tmp_path / "some.gpkg", **QUIET)
    assert result.title.endswith(f"; {len(buildings[::2])} of some")
    assert min(within(path, others, 1), within(path, water, 1)) > 0.6

    result = opencity.similar(town_cloud, path, not_at=lake, features=tmp_path / "some.gpkg", **QUIET)
    assert within(path, others, 1) > 0.6 > 0.1 > within(path, water, 1)
    with rasterio.open(path) as raster:
        assert json.loads(raster.tags()["NEGATIVE"]) == ["{:.0f}, {:.0f}".format(*lake)]


def test_a_photo_is_an_example(town_cloud, lake, parcels, tmp_path):
    source = reopen_source(opencity.open_cloud(town_cloud).manifest.source)
    picture = RayCaster(Scene(source)).render(Camera((*lake, 100), 30, 90, 200, 12))
    Image.fromarray(picture.rgb).save(tmp_path / "Sée.jpg")
    result = opencity.similar(town_cloud, tmp_path / "like.tif", photo=tmp_path / "Sée.jpg", **QUIET)
    assert result.title == "Like Sée.jpg"
    assert within(result.raster, parcels[parcels.land_use == "water"].geometry) > 95


def test_a_place_is_the_same_in_feet_in_degrees_and_as_a_feature(feet_cloud, tmp_path):
    expected = likeness(feet_cloud, tmp_path, at=ROOF / FOOT)
    assert within(tmp_path / "like.tif", [shapely.Point(ROOF / FOOT).buffer(2 / FOOT)], 1) > 0.9
    degrees = Transformer.from_crs(coded.CRS, 4326, always_xy=True).transform(*ROOF)
    np.testing.assert_allclose(
        likeness(feet_cloud, tmp_path, at=degrees, at_crs="EPSG:4326"), expected, atol=1e-4
    )

    shapes, reporter = [None, shapely.Point(degrees), shapely.Point(0, 0)], Warnings()
    gpd.GeoDataFrame(geometry=shapes, crs=4326).to_file(tmp_path / "picked.geojson")
    found = likeness(feet_cloud, tmp_path, features=tmp_path / "picked.geojson", reporter=reporter)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert reporter.said == ["picked: the cloud has no points for 2 of 3 features. They are left out."]


def test_chunks_leave_no_trace(feet_cloud, tmp_path):
    whole = shutil.copytree(feet_cloud, tmp_path / "whole.opencity")
    opencity.build(
        feet_cloud.with_name("coded.obj"), whole, crs=coded.CRS, output_crs=FEET, chunk_size=1000, **QUIET
    )
    assert len(opencity.open_cloud(whole).chunks()) < len(opencity.open_cloud(feet_cloud).chunks())
    on_an_edge = np.array([550_050, 5_800_050]) / FOOT
    found, expected = (likeness(it, tmp_path, at=on_an_edge, radius=5)[0] for it in (feet_cloud, whole))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_levels_are_averaged_on_a_cloud_that_takes_a_prompts_maximum(feet_cloud, tmp_path):
    other = shutil.copytree(feet_cloud, tmp_path / "other.opencity")
    write_manifest(other, replace(read_manifest(other), combine="max"))
    found, expected = (likeness(it, tmp_path, at=ROOF / FOOT)[0] for it in (other, feet_cloud))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_on_facades_an_example_needs_a_wall(feet_cloud, tmp_path):
    wall = (ROOF - [10, 0]) / FOOT
    scores = likeness(feet_cloud, tmp_path, at=wall, surfaces="facades")[0]
    assert 0 < np.isfinite(scores).mean() < 0.1
    with pytest.raises(OpenCityError, match="no points there on the surfaces 'facades'"):
        likeness(feet_cloud, tmp_path, at=ROOF / FOOT, surfaces="facades")


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ({}, "no example was given"),
        ({"not_at": ROOF / FOOT}, "no example was given"),
        ({"at": (9.7, 52.3)}, "The position 9.7, 52.3: feet.opencity has no points there.*it spans 18"),
        ({"at": ROOF / FOOT, "not_at": (0, 0)}, "The position 0, 0"),
        ({"at": (np.nan, 1)}, "not 2 numbers"),
        ({"at": (1e300, 1e300)}, "no points there"),
        ({"at": (200, 95), "at_crs": "EPSG:4326"}, "no points there"),
        ({"at": (1, 2, 3)}, "not 2 numbers"),
        ({"at": (1, 2), "at_crs": "Mars"}, "'Mars' is unknown"),
        ({"at": ROOF / FOOT, "radius": 0}, "`radius`: 0 is out of range"),
        ({"at": ROOF / FOOT, "levels": [4]}, "no level 4"),
        ({"features": "gone.gpkg"}, "gone.gpkg: there is no such file"),
        ({"photo": "gone.jpg"}, "gone.jpg: cannot be read as a photo"),
        ({"photo": __file__}, "cannot be read as a photo"),
        ({"photo": ["a.jpg"] * 101}, "at most 100"),
    ],
)
def test_mistakes_are_named_and_spoil_nothing(feet_cloud, tmp_path, examples, cause):
    (tmp_path / "like.tif").write_text("earlier")
    with pytest.raises(OpenCityError, match=cause):
        likeness(feet_cloud, tmp_path, **examples)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_output_never_replaces_the_photo(feet_cloud, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "like.tif")
    with pytest.raises(OpenCityError, match="would replace an input"):
        likeness(feet_cloud, tmp_path, photo=tmp_path / "like.tif")


def turned(photo, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(path, "JPEG", exif=exif, quality=95)


@pytest.mark.parametrize(
    "save",
    [
        turned,
        lambda photo, path: photo.convert("CMYK").save(path, "JPEG", quality=95),
        lambda photo, path: photo.convert("P", palette=Image.Palette.ADAPTIVE).save(path, "GIF"),
        lambda photo, path: photo.convert("RGBA").save(path, "WEBP", lossless=True),
        lambda photo, path: Image.fromarray(np.asarray(photo.convert("L"), np.uint16) * 257).save(
            path, "PNG"
        ),
        lambda photo, path: photo.resize((3000, 1000)).save(path, "JPEG", progressive=True),
    ],
    ids=["turned", "CMYK", "palette", "alpha", "16 bits", "large"],
)
def test_photos_read_alike_however_they_were_saved(tmp_path, save):
    photo = Image.linear_gradient("L").resize((90, 60)).convert("RGB")
    save(photo, tmp_path / "photo.jpg")
    found = np.asarray(photos.read_photo(tmp_path / "photo.jpg", 32), float)
    assert np.abs(found - np.asarray(photo.resize((32, 32)))).max() < 6


def test_cut_off_and_huge_photos_are_refused(tmp_path):
    Image.effect_noise((300, 300), 50).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:5000])
    Image.new("1", (13_000, 12_000)).save(tmp_path / "huge.png", compress_level=1)
    for name, cause in ("cut.jpg", "truncated"), ("huge.png", "over 150,000,000 pixels"):
        with pytest.raises(OpenCityError, match=cause):
            photos.read_photo(tmp_path / name, 32)


@given(st.integers(0, 99), st.integers(1, 40), st.floats(-5, 5))
def test_likeness_finds_the_examples_kinds_whatever_all_places_share(seed, count, shared):
    rng = np.random.default_rng(seed)
    kinds, centres = np.arange(400) % 5, np.eye(5, 48)
    features = centres[kinds] + rng.normal(0, 0.03, (400, 48)) + shared
    none = features[:0]
    found = ExampleQuery.of(
        ExampleEmbeddings(features[kinds < 2][: count + 1], none), ExampleEmbeddings(none, none), features
    )
    scores = found.scores(features @ found.vectors.T)
    assert scores[kinds < 2].min() > 0.7 > 0.3 > scores[kinds >= 2].max()
    assert np.isnan(found.scores(np.full((1, len(found.vectors)), np.nan))).all()
