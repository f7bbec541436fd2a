"""`build --method paper` with the real SAM and SigLIP, and its ablations."""

import numpy as np
import pytest
import rasterio
from threadpoolctl import ThreadpoolController

import opencity
from opencity import OpenCityError
from opencity.building.paper import method as method
from opencity.building.paper import segments as crops
from opencity.cloud.view import load_regions
from opencity.encoders.models import model_folder
from opencity.encoders.text import embed_prompts
from opencity.reporting import Reporter
from opencity.scoring.query import Query, Scorer
from opencity.views.raycast import RayCaster
from support import yard

ONE_CHUNK = {"chunk_size": 1000}
ROUND_THE_TOWER = tuple(np.add(np.tile(yard.ORIGIN[:2], 2), (55, 55, 105, 105)))


class Log(Reporter):
    def __init__(self):
        self.lines = []

    def info(self, text):
        self.lines.append(text)


@pytest.fixture(scope="module")
def cloud(build_yard):
    built = build_yard(sam_points=4, sam_crop_layers=0, extent=ROUND_THE_TOWER, **ONE_CHUNK)
    return opencity.open_cloud(built.cloud)


def point_features(cloud, xyz):
    """(points, levels, dimensions): section 3 written out, from the stored images alone."""
    (chunk,) = cloud.chunks()
    sums, counts = np.zeros((len(xyz), 4, 768)), np.zeros((len(xyz), 4, 1))
    for key in chunk.views:
        geometry, regions = cloud.geometry(key), load_regions(cloud.manifest.view_path(cloud.path, key))
        for point, (right, down, ahead) in enumerate(
            (xyz - geometry.camera.position) @ geometry.camera.axes.T
        ):
            row, column = (
                int(600 * down / ahead + 192 + 1000) - 1000,
                int(600 * right / ahead + 192 + 1000) - 1000,
            )
            if 0 <= row < 384 and 0 <= column < 384 and abs(geometry.depth[row, column] - ahead) <= 2.5:
                rows = regions.rows[:, geometry.patches[row, column]]
                sums[point, rows >= 0] += regions.embeddings.exact[1:][rows[rows >= 0]]
                counts[point, rows >= 0] += 1
    return sums / np.where(counts > 0, counts, np.nan)


def test_scores_follow_equations_1_and_2(cloud, tmp_path):
    (chunk,) = cloud.chunks()
    vectors = embed_prompts(cloud.manifest.model, ["yellow", "blue", "green"], Reporter())
    strengths = np.nanmax(np.exp(point_features(cloud, chunk.positions) @ vectors.T), axis=1)
    expected = strengths[:, 0] / strengths.sum(axis=1)

    output = opencity.score(cloud.path, tmp_path / "s.tif", "yellow", ["blue", "green"], reporter=Reporter())
    with rasterio.open(output.raster) as raster:
        rows, columns = rasterio.transform.rowcol(
            raster.transform, *(chunk.positions[chunk.top, :2] + 1e-4).T
        )
        cells = np.ravel_multi_index((rows, columns), raster.shape)
        found = raster.read(1).ravel()[cells]
    means = np.bincount(cells, expected[chunk.top])[cells] / np.bincount(cells)[cells]
    np.testing.assert_allclose(found, means, atol=1e-5)
    assert np.ptp(means) > 1e-3 and chunk.view_count.max() == 2
    asked = Scorer.of(Query.of(preset="noise"), cloud, None, Reporter())
    assert asked.levels == [0, 1, 2, 3]
    assert (asked.query.positive, asked.query.negative) == (["noisy urban area"], ["quiet area"])
    assert asked.tags()["EVIDENCE"].startswith("The paper's")


def test_sam_finds_the_tiles_and_each_has_a_unit_feature(cloud, yard_scene):
    (chunk,) = cloud.chunks()
    for key in chunk.views:
        geometry, regions = cloud.geometry(key), load_regions(cloud.manifest.view_path(cloud.path, key))
        colours = RayCaster(yard_scene).render(geometry.camera).rgb @ [65536, 256, 1]
        small = np.where(geometry.patches >= 0, regions.rows[3, geometry.patches], -1)
        overlaps = []
        for mask in (small == row for row in np.unique(small[small >= 0])):
            tile = colours == np.median(colours[mask])
            overlaps.append((mask & tile).sum() / (mask | tile).sum())
        assert np.sum(np.array(overlaps) > 0.9) >= 4
        assert len(regions.rows) == 4 and not regions.rows[0].any()
        np.testing.assert_allclose(np.linalg.norm(regions.embeddings.exact[1:], axis=1), 1, atol=2e-3)


def metres_of_tower_before_linked_points(cloud):
    (chunk,) = cloud.chunks()
    linked, ground = chunk.visibility.toarray().T > 0, chunk.positions[:, 2] < yard.ORIGIN[2] + 0.1
    cameras = (cloud.geometry(key).camera for key in chunk.views)
    return np.concatenate(
        [
            yard.behind_the_tower(chunk.positions[own & ground], it)
            for own, it in zip(linked, cameras, strict=True)
        ]
    )


def test_the_depth_test_hides_what_a_flat_grid_does_not(build_yard):
    options = {"whole_views": True, "extent": ROUND_THE_TOWER, "views": 4, **ONE_CHUNK}
    solid, flat = (opencity.open_cloud(build_yard(**options, flat_grid=it).cloud) for it in (False, True))
    assert solid.manifest.levels == [0]
    assert np.nanmax(metres_of_tower_before_linked_points(solid)) < 4
    assert np.nanmax(metres_of_tower_before_linked_points(flat)) > 15
    assert flat.box.bottom == flat.box.top == yard.ORIGIN[2]


def test_the_time_comes_first_and_the_seed_decides_the_views(build_yard):
    def views(**options):
        built = build_yard(whole_views=True, points=3000, **options)
        assert built.points <= 3000
        return built, {key for chunk in opencity.open_cloud(built.cloud).chunks() for key in chunk.views}

    first, keys = views(reporter=(log := Log()))
    said = [line.split()[-1] for line in log.lines if "needs about" in line or "Choosing" in line]
    assert said == ["views.", "views."] and "for 2 views" in "".join(log.lines).partition("Choosing")[0]
    assert len(keys) == first.encoded == 2
    assert views(chunk_size=50)[1] == keys
    assert not views(seed=1)[1] & keys
    next(first.cloud.glob("*/plan-*.json")).write_text("{")
    again, _ = views(output=first.cloud)
    assert (again.encoded, again.points) == (0, first.points)


@pytest.mark.parametrize("style", crops.STYLES)
def test_the_encoder_gets_the_whole_view_and_a_crop_in_the_chosen_style(build_yard, monkeypatch, style):
    class OneSquare:
        def segment(self, rgb):
            return np.pad(np.ones((3, 1, 40, 40), bool), [(0, 0), (0, 0), (172, 172), (172, 172)])

    sizes, embed_crop = [], crops.embed_crop
    monkeypatch.setattr(method, "_segmenter", lambda context: OneSquare())
    monkeypatch.setattr(
        crops, "embed_crop", lambda rgb, *rest: sizes.append(len(rgb)) or embed_crop(rgb, *rest)
    )
    build_yard(views=1, crops=style, extent=ROUND_THE_TOWER)
    assert sizes == [384] + [{"highlighted": 90, "blanked": 40}[style]] * 3


def test_clip_in_place_of_siglip(build_yard, yard_scene):
    import open_clip
    import torch
    from PIL import Image

    name = "timm/vit_base_patch32_clip_224.openai"
    cloud = opencity.open_cloud(build_yard(model=name, whole_views=True, views=1, **ONE_CHUNK).cloud)
    (chunk,) = cloud.chunks()
    picture = Image.fromarray(RayCaster(yard_scene).render(cloud.geometry(chunk.views[0]).camera).rgb)
    network, prepare = open_clip.create_model_from_pretrained(
        f"local-dir:{model_folder(cloud.manifest.model, Reporter())}"
    )
    prompts = ["coloured squares", "a forest"]
    with torch.inference_mode():
        seen, said, _ = network.eval()(prepare(picture)[None], open_clip.tokenize(prompts))
    found = chunk.similarities(embed_prompts(cloud.manifest.model, prompts, Reporter()))
    np.testing.assert_allclose(found[0], said @ seen[0], atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": 0}, "`views`.*from 1"),
        ({"sam_points": 2.5}, "`sam_points`.*whole number"),
        ({"crops": "red"}, "highlighted, blanked"),
        ({"sam_model": "sam_vit_b.pth"}, "no SAM weights"),
        ({"colour": "red"}, "unexpected keyword argument 'colour'"),
        ({"method": "fast"}, "choose `method` paper"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(build_yard, tmp_path, options, message):
    with pytest.raises(TypeError if "colour" in options else OpenCityError, match=message):
        build_yard(output=tmp_path / "bad.opencity", **options)
    assert not any(tmp_path.iterdir())


def test_no_two_threads_spread_their_products_over_all_cores(build_yard, monkeypatch):
    """On Windows that hangs. Choosing the views is the first thing that runs on threads."""
    blas, limits, render = ThreadpoolController().select(user_api="blas"), set(), RayCaster.render

    def watched(*arguments):
        limits.update(it["num_threads"] for it in blas.info())
        return render(*arguments)

    monkeypatch.setattr(RayCaster, "render", watched)
    build_yard(whole_views=True, views=1, points=1000)
    assert limits == {1}
