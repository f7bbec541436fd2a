"""A city model on an orthophoto, with and without a terrain model."""

import re
import shutil
from functools import partial

import numpy as np
import pytest
from affine import Affine

import opencity
from sources import city_writers as c
from sources import test_city_dialects as dialects
from sources import writers as w
from sources.scene import ORIGIN, WORLD, meshes, opened, refused
from sources.test_city_models import assert_shows_the_scene, from_above
from sources.test_ortho import RGB, raster, slope, small_squares, tiles, warped  # noqa: F401
from support import stand_in

CORNERS = (2, 2), (50, 2), (2, 30), (50, 30)
OPEN = [(30, 20), (20, 8), (40, 30), (15, 15)]
ROOFS = [(x + 4, y + 4) for x, y in CORNERS]


def terrain(points):
    """This is the slope that `test_ortho.slope` writes."""
    return 100 + np.array(points) @ (1 / 2, 1 / 4)


def houses(*more, depth=0, extra=lambda ring: ""):
    """Four cubes of 8 m, whose floors are at the terrain's height under their centres."""
    members = []
    for number, (corner, level) in enumerate(zip(CORNERS, terrain(ROOFS), strict=True)):
        size = (*corner, 8, level - depth, level + 10)
        members.append(c.member(c.solid(1, *c.box_polygons(f"h{number}_", *size)), extra(c.box(*size)[0])))
    return c.model(*members, *more)


@pytest.fixture
def photo(folder):
    return str(raster(folder / "photo" / "photo.tif"))


@pytest.mark.parametrize(
    "ground",
    [lambda path: raster(path / "a.tif"), tiles, lambda path: warped(path / "a.tif", "EPSG:3857")],
    ids=["file", "tiles", "other CRS"],
)
def test_bare_roofs_take_the_photo_and_the_ground_follows_the_feet(folder, ground):
    (folder / "photo").mkdir()
    source = opened(c.save(folder, houses()), ground=str(ground(folder / "photo")))
    assert source.flat
    assert_shows_the_scene(source, OPEN + ROOFS)
    assert from_above(source, ROOFS)[1] == pytest.approx(terrain(ROOFS) + 10, abs=0.01)
    assert from_above(source, OPEN)[1] == pytest.approx(terrain(OPEN), abs=2)
    walls = [mesh for mesh in meshes(source) if mesh.texture.size == 4]
    assert [len(mesh.faces) for mesh in walls] == [32]


def test_a_terrain_model_goes_first(folder, photo):
    source = opened(
        c.save(folder, houses(depth=3)), ground=photo, surface=slope(folder / "photo" / "dtm.tif")
    )
    assert from_above(source, OPEN)[1] == pytest.approx(terrain(OPEN), abs=0.05)
    assert (source.warnings, len(meshes(source)) > 2) == ((), True)
    assert {file.name for file in source.files} == {"city.gml", "photo.tif", "dtm.tif"}


def test_a_terrain_on_another_datum_is_reported(folder, photo):
    source = opened(
        c.save(folder, houses(depth=40)), ground=photo, surface=slope(folder / "photo" / "dtm.tif")
    )
    assert "about 40 m above the feet of the buildings" in source.warnings[0]


def test_a_stated_terrain_intersection_goes_before_a_cellar(folder, photo):
    def intersection(roof):
        line = np.column_stack([roof[:, :2], terrain(roof[:, :2] - ORIGIN[:2])])
        return c.tag(
            "bldg:lod1TerrainIntersection", c.tag("gml:LineString", c.tag("gml:posList", c.numbers(line)))
        )

    source = opened(c.save(folder, houses(depth=9, extra=intersection)), ground=photo)
    assert from_above(source, OPEN)[1] == pytest.approx(terrain(OPEN), abs=0.05)


def test_a_relief_in_another_file_is_the_terrain(folder, photo):
    points = np.column_stack([WORLD[:, :2], terrain(WORLD[:, :2] - ORIGIN[:2])])
    tin = c.tag("dem:tin", c.tag("gml:TriangulatedSurface", *c.scene_polygons(points)))
    c.save(folder / "udx", c.model(c.member(tin, kind="dem:TINRelief")), "dem.gml")
    c.save(folder / "udx", houses(depth=9), "bldg.gml")
    source = opened(folder / "udx", ground=photo)
    assert from_above(source, OPEN)[1] == pytest.approx(terrain(OPEN), abs=0.05)
    assert source.triangles == 48


def test_a_texture_goes_before_the_photo_and_the_photo_before_paint(folder, photo):
    own = c.textured(c.target("h0_0", np.full((4, 2), 0.5)))
    path = c.save(folder, houses(c.appearance(own, c.material("1 0 0", "h1_0", "h1_1"))))
    source = opened(path, ground=photo)
    assert not source.flat
    assert from_above(source, ROOFS[:1])[0][0] == pytest.approx([120, 80, 200], abs=2)
    assert_shows_the_scene(source, ROOFS[1:])
    assert [mesh.colours[0].tolist() for mesh in meshes(source) if mesh.colours is not None] == [[255, 0, 0]]


def test_the_ground_ends_near_the_model_and_a_roof_beyond_the_photo_is_no_data(folder):
    wide = raster(folder / "wide.tif", RGB, Affine(2, 0, ORIGIN[0] + 20, 0, -2, ORIGIN[1] + 200))
    source = opened(c.save(folder, houses()), ground=str(wide))
    assert np.subtract(source.bounds.edges[1:], ORIGIN[[1, 0, 1]]) == pytest.approx((-48, 108, 88), abs=2.5)
    assert np.isnan(from_above(source, ROOFS)[1]).tolist() == [True, False, True, False]
    assert meshes(source)


def test_the_fingerprint_covers_the_ground_wherever_it_lies(folder, photo):
    path = dialects.version_2(folder)
    moved = shutil.copy(photo, folder / "moved.tif")
    other = raster(folder / "other.tif", RGB[::-1])
    prints = [
        opened(path, ground=ground and str(ground)).fingerprint for ground in (photo, moved, other, None)
    ]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3


def test_a_bare_model_with_no_ground_is_inspected_but_not_drawn(folder, log):
    path = c.save(folder, houses())
    found = opencity.inspect(path, reporter=log)
    assert np.subtract(found.extent, ORIGIN[[0, 1, 0, 1]]) == pytest.approx((2, 2, 58, 38), abs=0.2)
    assert re.match("A build will refuse this source. .* has no textures.* --ground", log.warnings[-1])
    with pytest.raises(opencity.OpenCityError, match="has no textures"):
        opencity.render(path, folder / "a.tif", skip_missing=True, reporter=log)
    assert not (folder / "a.tif").exists()


def test_grounds_that_do_not_fit(folder):
    path = c.save(folder, houses())
    far = raster(folder / "far.tif", transform=Affine(0.2, 0, 400000, 0, -0.2, 5830000))
    refused(path, "far.tif: lies nowhere near the city model", ground=str(far))
    coarse = raster(folder / "coarse.tif", transform=Affine(10, 0, ORIGIN[0], 0, -10, ORIGIN[1] + 40))
    refused(path, "coarse.tif: its pixels are 10.0 m wide", ground=str(coarse))
    refused(
        path, "is a mesh, and no ground", ground=str(w.ply(folder / "a.ply", "corner uv")) + "|crs=EPSG:25833"
    )
    unplaced = str(raster(folder / "no crs.tif", crs=None))
    refused(path, r"no crs.tif\|crs=EPSG", ground=unplaced)
    assert_shows_the_scene(opened(path, ground=f"{unplaced}|crs=EPSG:25833"), OPEN)


@pytest.mark.slow
def test_a_cloud_resumes_and_finds_its_ground_again_for_a_sheet(
    folder, photo, tmp_path_factory, monkeypatch, log
):
    stand_in.install(monkeypatch, tmp_path_factory.mktemp("model"))
    cloud = folder / "a.opencity"
    page = tmp_path_factory.mktemp("sheet") / "a.html"
    given = {"ground": photo, "surface": slope(folder / "photo" / "dtm.tif"), "reporter": log}
    path = c.save(folder, houses())
    assert opencity.build(path, cloud, **given).square_km == pytest.approx(0.0024, rel=0.05)
    assert opencity.build(path, cloud, **given).encoded == 0
    sheet = partial(opencity.explain, cloud, page, "blue", at=ORIGIN[:2] + 6, reporter=log)
    sheet()
    before = (page).read_text("utf-8")
    moved = shutil.move(photo, folder / "moved.tif")
    with pytest.raises(opencity.OpenCityError, match="where it is now, with `ground`"):
        sheet()
    with pytest.raises(opencity.OpenCityError, match="not the files that the cloud was built from"):
        sheet(ground=raster(folder / "other.tif", RGB[::-1]))
    sheet(ground=moved)
    assert (
        re.findall('src="data:[^"]+', (page).read_text("utf-8"))
        == re.findall('src="data:[^"]+', before)
        != []
    )
