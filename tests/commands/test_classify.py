"""`classify`: groups and examples on a photo whose answers are known, and land cover with the real model."""

import json
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.features import geometry_mask
from rasterio.windows import Window

import opencity
from opencity import OpenCityError
from opencity.scoring.taught import has_taught
from support import strip
from support.explore import QUIET
from support.strip import BLUE, GREEN, LARGE, RED, UNSEEN

COVERS = ("building", "sealed", "tree", "low vegetation", "bare ground", "water")


def names_at(raster, *shapes):
    xy = strip.layer(*shapes).centroid.get_coordinates().to_numpy()
    cells = raster.read(1)[raster.grid.cells(xy)]
    return [None if np.isnan(cell) else raster.classes[int(cell) - 1] for cell in cells]


def inside(raster, shapes):
    return geometry_mask(shapes, raster.shape, raster.transform, invert=True)


@pytest.mark.parametrize("cell_size", [0.5, 1, 5])
def test_a_group_takes_each_of_its_things_and_the_unseen_has_no_class(cell_size, strip_cloud):
    raster = strip_cloud.classify(["warm: red; yellow", "green", "blue"], cell_size=cell_size, **QUIET)
    assert names_at(raster, LARGE, RED, GREEN, BLUE, UNSEEN) == ["warm", "warm", "green", "blue", None]
    part = Window(int(40 / cell_size), 2, int(70 / cell_size), 7)
    np.testing.assert_allclose(raster.read(window=part), raster.read()[:, *part.toslices()], atol=1e-5)


@pytest.mark.parametrize("example", [GREEN.centroid, GREEN, shapely.LineString([(180, 25), (190, 35)])])
def test_an_example_changes_the_places_that_look_like_it_and_no_others(example, strip_cloud):
    classes = ["a: red", "b: yellow", "c: blue"]
    wrong = names_at(strip_cloud.classify(classes, **QUIET), GREEN)[0]
    right = "a" if wrong != "a" else "b"
    examples = strip.layer(example, LARGE, None, label=[f" {right.upper()}", None, "c"]).to_crs(4326)
    raster = strip_cloud.classify(classes, examples=examples, field="label", **QUIET)
    assert names_at(raster, shapely.Point(175, 20), RED, LARGE, BLUE) == [right, "a", "b", "c"]
    assert "1 example." in raster.tags["HOW"]
    xy = strip.layer(example, RED).representative_point().get_coordinates().to_numpy()
    assert has_taught(raster.tags, xy, strip.CRS).tolist() == [True, False]


@pytest.mark.parametrize(
    ("shape", "label", "field", "message"),
    [
        (RED, "tre", "label", r"'tre' in row 1 \(is it tree\?\)"),
        (RED, None, "label", "empty in every row"),
        (RED, "tree", None, "go with `field`"),
        (UNSEEN.centroid, "tree", "label", "has no points there"),
    ],
)
def test_examples_that_teach_nothing_are_refused(shape, label, field, message, strip_cloud, tmp_path):
    examples = strip.layer(shape, label=[label])
    with pytest.raises(OpenCityError, match=message):
        opencity.classify(
            strip_cloud, tmp_path / "a.tif", preset="land-cover", examples=examples, field=field
        )
    assert not list(tmp_path.iterdir())


def test_land_cover_has_the_town_s_roofs_and_lake_in_natural_colours(town, town_cloud, parcels, tmp_path):
    result = opencity.classify(town_cloud, tmp_path / "cover.tif", preset="Land cover", **QUIET)
    with rasterio.open(result.raster) as raster:
        cells = raster.read(1)
        assert (cells[inside(raster, gpd.read_file(town.buildings).geometry)] == 1).mean() > 0.9
        assert (cells[inside(raster, parcels[parcels.land_use == "water"].centroid.buffer(8))] == 6).all()
        assert "Height above ground" in raster.tags()["HOW"]
    entries = ElementTree.parse(result.style).findall(".//paletteEntry")
    assert tuple(entry.get("label") for entry in entries) == COVERS
    strongest = [np.argmax(list(bytes.fromhex(entries[it].get("color")[1:]))) for it in (0, 2, 3, 5)]
    assert strongest == [0, 1, 1, 2]


def test_lists_of_classes_agree_with_the_preset_and_take_its_colours(town_cloud):
    cloud = opencity.open_cloud(town_cloud)
    preset = cloud.classify(preset="land-cover", **QUIET)
    own = cloud.classify(["lake", "lawn", "street", "parking lot", "forest", "Haus: house", "sand"], **QUIET)
    covers = np.array([6, 4, 2, 2, 3, 1, 5])
    seen = np.isfinite(preset.read(1))
    assert (covers[own.read(1)[seen].astype(int) - 1] == preset.read(1)[seen]).mean() > 0.97
    natural, colours = (np.array(json.loads(raster.tags["COLOURS"])) for raster in (preset, own))
    assert (colours == natural[covers - 1]).tolist() == [True, True, True, False, True, True, True]
    coarse = cloud.classify(["impervious", "vegetation", "bare ground", "water"], **QUIET).read(1)
    assert (np.array([0, 1, 1, 2, 2, 3, 4])[preset.read(1)[seen].astype(int)] == coarse[seen]).mean() > 0.97


def test_real_land_cover_is_right_with_heights_and_a_terrain_model_does_not_mislead(data, tmp_path):
    picture = data / "orthos/flair/img/IMG_004142.tif"
    with rasterio.open(picture) as source:
        profile = {name: source.profile[name] for name in ("crs", "transform", "width", "height")}
        terrain = 200 + np.indices(source.shape)[0] / 50
        surface = terrain + source.read(5) / 5
        extent = *source.xy(300, 0), *source.xy(0, 300)
    with rasterio.open(data / "orthos/flair/msk/MSK_004142.tif") as mask:
        labels = mask.read(1)
    for name, heights in ("Height above ground", surface), ("No heights", terrain):
        with rasterio.open(tmp_path / f"{name}.tif", "w", count=1, dtype="float32", **profile) as file:
            file.write(heights, 1)
        built = opencity.build(
            picture, tmp_path / f"{name}.opencity", surface=file.name, extent=extent, **QUIET
        )
        raster = opencity.open_cloud(built.cloud).classify(preset="land-cover", **QUIET)
        assert name in raster.tags["HOW"]
        rows, columns = np.indices((56, 56)).reshape(2, -1) * 5 + 10
        cells = raster.read(1)[
            raster.grid.cells(np.transpose(rasterio.transform.xy(profile["transform"], rows, columns)))
        ]
        for cover, codes in (1, [1]), (2, [3]), (4, [8, 10]):
            assert (cells[np.isin(labels[rows, columns], codes)] == cover).mean() > 0.6
