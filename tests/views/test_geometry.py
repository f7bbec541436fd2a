"""Rendering, occlusion, back-projection and the raster agree, on a mesh that shows its own coordinates."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import opencity
from opencity.building.fast.method import FastMethod
from opencity.building.fast.points import spread_points
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.view import Regions, ViewGeometry
from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans
from opencity.scoring.rasters import ranking_raster
from opencity.sources.model import Mesh, SourceOptions
from opencity.views.blanks import open_source
from opencity.views.camera import Camera
from opencity.views.lattice import Lattice
from opencity.views.part import LoadedPart
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from support import coded


@pytest.fixture(scope="module", params=[coded.as_obj, coded.as_earth_centred_tiles])
def source(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("coded"))


@pytest.fixture(scope="module")
def scene(source):
    return Scene(open_source(source[0], SourceOptions(**source[1]), 0.1))


@pytest.fixture(scope="module")
def cloud(source, scene, tmp_path_factory):
    """Built by the real pipeline, but each pixel is a patch, and its feature is the place that it shows."""

    def encode(self, camera):
        picture = RayCaster(scene).render(replace(camera, pixels=camera.pixels // 2, scale=camera.scale / 2))
        shown, rgb, depth = picture.shown, picture.rgb, picture.depth
        patches = np.where(shown, shown.cumsum().reshape(shown.shape) - 1, -1)
        rows = np.tile(np.arange(shown.sum()), (4, 1))
        return ViewGeometry(camera, patches, depth), Regions(rows, Embeddings.of(coded.decoded(rgb[shown])))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FastMethod, "encode", encode)
        path = tmp_path_factory.mktemp("cloud") / "coded.opencity"
        opencity.build(source[0], path, chunk_size=50, reporter=Reporter(), **source[1])
    return opencity.open_cloud(path)


@pytest.mark.parametrize(
    "camera",
    [
        Camera(tuple(coded.ORIGIN + 30), 0, 90, 200, 3),
        Camera(tuple(coded.ORIGIN + 20), 135, 50, 200, 2),
        Camera(tuple(coded.ORIGIN + np.array([30, -20, 45])), 10, 40, 200, 200, perspective=True),
        Camera(tuple(coded.ORIGIN + np.array([10, 10, 5])), 45, 5, 200, 200, perspective=True),
    ],
)
def test_each_pixel_shows_the_nearest_place_on_its_ray(scene, camera):
    picture = RayCaster(scene).render(camera)
    origins, steps = camera.rays(np.argwhere(picture.shown)[:, ::-1] + 0.5)
    local = origins + picture.depth[picture.shown, None] * steps - coded.ORIGIN
    assert len(local) > 5000
    errors = np.abs(coded.decoded(picture.rgb[picture.shown]) - local[:, :2])
    assert np.percentile(errors, 99.9) < 0.5
    assert np.median(errors) < 0.125
    enters, leaves = coded.through_the_block(local, -steps)
    assert not (leaves - np.maximum(enters, 0) > 0.1).any()
    assert (local[:, 2] > 1).sum() > 500


def test_every_ground_cell_has_one_top_point_and_walls_have_one_a_square_metre(scene):
    points = spread_points(scene, scene.bounds.grown(1))
    local = points.xyz - coded.ORIGIN
    tops = local[points.top]
    assert len(np.unique(np.floor(tops[:, :2]), axis=0)) == len(tops) == coded.SIZE**2
    on_roof = ((tops > coded.BLOCK[0]) & (tops < coded.BLOCK[1]))[:, :2].all(axis=1)
    np.testing.assert_allclose(tops[:, 2], 15 * on_roof, atol=0.02)
    assert (np.abs(points.normals[:, 2]) < 0.1).sum() == 2 * (20 + 16) * 15
    assert np.abs(coded.decoded(points.colours) - local[:, :2]).max() < 0.3


def test_points_are_linked_to_the_pixels_that_show_them(cloud):
    pixel = max(lattice["metres"] for lattice in cloud.manifest.settings["lattices"]["relief"]) / 224
    for chunk in cloud.chunks():
        errors = chunk.similarities(np.eye(2)) - (chunk.positions - coded.ORIGIN)[:, :2]
        assert np.percentile(np.abs(errors), 99) <= 1.15 * pixel
        assert np.abs(errors.mean(axis=0)).max() < 0.1


def test_no_view_is_linked_to_a_point_that_the_block_hides(cloud):
    hidden_somewhere = linked_anyway = 0
    for chunk in cloud.chunks():
        for key, weights in zip(chunk.views, chunk.visibility.toarray().T, strict=True):
            enters, leaves = coded.through_the_block(
                chunk.positions - coded.ORIGIN, -cloud.geometry(key).camera.axes[2]
            )
            hidden = (leaves - np.maximum(enters, 0) > 2.5) & (leaves > 2.5)
            linked_anyway += (weights[hidden] > 0).sum()
            hidden_somewhere += hidden.sum()
    assert hidden_somewhere > 1000
    assert linked_anyway < 0.005 * hidden_somewhere  # Within a pixel of the block's corners.


def test_wall_normals_point_outwards(cloud):
    local = np.concatenate([chunk.positions for chunk in cloud.chunks()]) - coded.ORIGIN
    normals = np.concatenate([chunk.normals for chunk in cloud.chunks()])
    walls = (np.abs(normals[:, 2]) < 0.1) & (local[:, 2] < 13)
    outwards = np.einsum("ij,ij->i", normals, local - coded.BLOCK.mean(axis=0))[walls] > 0
    assert walls.sum() > 800
    assert outwards.mean() > 0.98


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("cell", [1, 5])
def test_each_cell_holds_its_own_coordinates(cloud, tmp_path, axis, cell):
    def values(chunk):
        return chunk.similarities(np.eye(2))[:, axis]

    ranking_raster(CellMeans(cloud, values, 1, cell, "top"), {"TITLE": "x"}, Reporter()).write(
        tmp_path / "a.tif"
    )
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.crs.to_string() == coded.CRS
        centres = np.reshape(raster.xy(*np.indices(raster.shape).reshape(2, -1)), (2, *raster.shape))
        errors = raster.read(1) - (centres[axis] - coded.ORIGIN[axis])
    assert np.abs(errors).max() < cell / 2
    assert abs(errors.mean()) < 0.1


def test_a_fine_pattern_seen_from_afar_is_grey():
    checkers = np.repeat(
        (np.indices((512, 512)).sum(axis=0) % 2 * 255).astype(np.uint8)[..., None], 3, axis=2
    )
    corners = np.array([[0.0, 0, 0], [10, 0, 0], [0, 10, 0]])
    surface = LoadedPart([Mesh(corners, np.array([[0, 1, 2]]), corners[:, :2] / 10, checkers)])
    places = np.random.default_rng(0).uniform(0, 0.5, (500, 2)).astype(np.float32)
    faces = np.zeros(500, int)
    assert np.abs(surface.colours(faces, places, 0.2)[:, :3] - 127.5).max() < 2
    assert surface.colours(faces, places, 0.001)[:, 0].std() > 20


def test_a_scene_with_no_memory_to_spare_renders_the_same(town):
    source = open_source(town.mesh, SourceOptions(), 0.2)
    camera = Camera(tuple(source.bounds.corners().mean(axis=0)), 30, 50, 128, 1)
    roomy, cramped = (RayCaster(Scene(source, memory)).render(camera) for memory in (1e9, 0))
    assert roomy.shown.mean() > 0.9
    np.testing.assert_array_equal(roomy.rgb, cramped.rgb)


@given(st.sampled_from([0, 15, 90, 255]), st.sampled_from([50, 90]), st.floats(0, 1), st.integers(0, 999))
def test_every_position_lies_inside_exactly_one_view(heading, pitch, shift, seed):
    xyz = np.random.default_rng(seed).uniform(0, 300, (200, 3)).round(1) + coded.ORIGIN
    views = list(Lattice(heading, pitch, 96, (round(shift * 8) / 8, 0.5), 224).views(xyz, Box.around(xyz)))
    assert sorted(np.concatenate([members for _, _, members in views])) == list(range(200))
    assert len({key for key, _, _ in views}) == len(views)
    for _, camera, members in views:
        assert np.abs(camera.project(xyz[members])[0] - 224).max() <= 224.001
