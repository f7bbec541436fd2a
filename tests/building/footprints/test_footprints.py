"""`build --footprints`, and the presets."""

import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
import trimesh

import opencity
from opencity import OpenCityError
from opencity.building.footprints import method as stage
from opencity.building.footprints.portraits import Portraits
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.query import Query
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from support import yard

pytestmark = pytest.mark.slow

TOWER, SHED, ELSEWHERE = (
    shapely.box(*np.tile(yard.ORIGIN[:2], 2) + corners)
    for corners in (yard.TOWER[:, :2].ravel(), (90, 70, 104, 80), (900, 900, 920, 920))
)


def layer(folder, shapes, crs=yard.CRS):
    gpd.GeoSeries(shapes, crs=yard.CRS).to_crs(crs).to_file(folder / "buildings.gpkg")
    return folder / "buildings.gpkg"


@pytest.fixture(scope="module")
def build(yard_mesh):
    extent = (TOWER | SHED).buffer(4).bounds
    return lambda cloud, **options: opencity.build(
        yard_mesh, cloud, extent=extent, reporter=Reporter(), **yard.PLACE | options
    )


@pytest.fixture(scope="module")
def plain(build, tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain") / "yard.opencity").cloud


@pytest.fixture(scope="module")
def cloud(build, plain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("footprints")
    footprints = layer(folder, [TOWER, SHED, ELSEWHERE])
    return build(shutil.copytree(plain, folder / "yard.opencity"), footprints=footprints).cloud


def scored(cloud, folder, **options):
    result = opencity.score(cloud, folder / "score.tif", reporter=Reporter(), **options)
    with rasterio.open(result.raster) as raster:
        return raster.read(), raster.tags()


def test_each_building_has_one_feature_on_its_roof_and_facades_and_the_ground_has_none(cloud):
    opened = opencity.open_cloud(cloud)
    (chunk,) = opened.chunks()
    values = chunk.similarities(Query.of("yellow").vectors(opened, [4], Reporter()), [4])[:, 0]
    tower, shed = (shapely.distance(it, shapely.points(chunk.positions)) for it in (TOWER, SHED))
    on_tower, on_shed = (tower < 0.01) & (shed > 0.6), (shed < 0.01) & (tower > 0.6)
    assert (on_tower & ~chunk.top).sum() > 500
    assert np.ptp(values[on_tower]) < 1e-6 and np.ptp(values[on_shed]) < 1e-6
    assert values[on_tower][0] > values[on_shed][0]
    assert np.isnan(values[np.minimum(tower, shed) > 1.6]).all()


def test_the_level_is_used_only_when_asked_for_and_other_maps_do_not_change(cloud, plain, tmp_path):
    for preset in ("building-age", "property-value"):
        levels = [scored(cloud, tmp_path, preset=preset, levels=it)[1]["LEVELS"] for it in (None, [4])]
        assert levels == ["[1, 2, 3]", "[4]"]
    before, after = (scored(it, tmp_path, preset="building", surfaces="all")[0] for it in (plain, cloud))
    np.testing.assert_array_equal(before, after)
    assert len({opencity.open_cloud(it).manifest.chunks[0].points for it in (plain, cloud)}) == 1


def test_only_changed_buildings_cost_passes_and_no_more_than_their_views(build, cloud, tmp_path, monkeypatch):
    passes, embed_crop = [], stage.embed_crop
    monkeypatch.setattr(stage, "embed_crop", lambda *given: passes.append(1) or embed_crop(*given))
    own = shutil.copytree(cloud, tmp_path / "own.opencity")
    same = [None, shapely.MultiPolygon([SHED.reverse(), ELSEWHERE]), TOWER, TOWER, shapely.Point(0, 0)]
    assert build(own, footprints=layer(tmp_path, same)).encoded == build(own).encoded == len(passes) == 0
    assert 4 in opencity.open_cloud(own).manifest.levels
    assert build(own, footprints=layer(tmp_path, [TOWER], "EPSG:4326")).encoded == 1
    assert len(passes) == packaged("footprints")["portraits"]["views"]


def test_the_best_views_avoid_what_hides_a_building(tmp_path):
    house, wall = [[0, 0, 0], [10, 10, 8]], [[-60, -6, 0], [70, -2, 90]]
    boxes = [trimesh.creation.box(bounds=it) for it in (house, wall, [[-70, -70, -1], [70, 70, 0]])]
    for box, shade in zip(boxes, (20, 60, 100), strict=True):
        box.visual.vertex_colors = [shade] * 3
    trimesh.util.concatenate(boxes).export(tmp_path / "wall.ply")
    scene = Scene(open_source(tmp_path / "wall.ply", SourceOptions(**yard.PLACE), 0.2, Reporter()))
    corners = np.add(yard.ORIGIN[:2], [[0, 0], [10, 0], [10, 10], [0, 10]])

    def house_pixels(flat):
        portraits = Portraits(RayCaster(scene), flat, **packaged("footprints")["portraits"])
        crops = portraits.of(
            corners, lambda xyz: (np.abs(xyz[:, :2] - corners.mean(axis=0)) < 5.1).all(axis=1)
        )
        return [(crop == 20).all(axis=2).sum() for crop in crops]

    (from_above,), from_the_sides = house_pixels(True), house_pixels(False)
    assert len(from_the_sides) > 1 and min(from_the_sides) > from_above > 1000


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([ELSEWHERE], {}, "no polygon of 4 m² or more lies on"),
        ([TOWER.centroid], {}, "holds no polygon"),
        ([TOWER.buffer(900)], {}, "Choose a layer of buildings"),
        ([TOWER], {"method": "paper"}, "choose the default method"),
    ],
)
def test_unusable_footprints_are_refused_at_once(build, tmp_path, shapes, options, message):
    with pytest.raises(OpenCityError, match=message):
        build(tmp_path / "bad.opencity", footprints=layer(tmp_path, shapes), **options)
    assert not (tmp_path / "bad.opencity" / "cloud.json").exists()


@pytest.mark.parametrize("preset", packaged("presets"))
def test_a_preset_has_its_levels_and_says_whose_evidence_it_has(plain, tmp_path, preset):
    bands, tags = scored(plain, tmp_path, preset=preset)
    assert tags["LEVELS"] == ("[0]" if preset in ("crime", "noise") else "[1, 2, 3]")
    assert "Ours" in tags["EVIDENCE"] or "The paper's" in tags["EVIDENCE"]
    assert np.nanmin(bands[0]) > 0 and np.nanmax(bands[0]) < 1
