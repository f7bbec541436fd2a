"""Which views a source gets, and what they cost."""

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

import opencity
from opencity.building.estimate import estimate
from opencity.building.fast.regions import RegionPooling
from opencity.building.fast.settings import settings_for
from opencity.building.fast.superpixels import Superpixels
from opencity.building.fast.tokens import encode_view
from opencity.geometry import Box
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source
from opencity.views.camera import Camera, Rendering
from opencity.views.lattice import Lattice
from opencity.views.pieces import Pieces
from support import stand_in

WEST, NORTH = 500_130, 5_800_090
SIDE = 153.6


def sheets(folder, pixel, corners, side=SIDE):
    """Squares of coloured blocks, with their north-west corners so many metres east and south."""
    folder.mkdir(exist_ok=True)
    size = round(side / pixel)
    for number, (east, south) in enumerate(corners):
        blocks = np.random.default_rng(number).integers(30, 220, (3, size // 8 + 1, size // 8 + 1), np.uint8)
        place = rasterio.Affine(pixel, 0, WEST + east, 0, -pixel, NORTH - south)
        with rasterio.open(
            folder / f"{number}.tif", "w", "GTiff", size, size, 3, 25832, place, "uint8"
        ) as file:
            file.write(blocks.repeat(8, axis=1).repeat(8, axis=2)[:, :size, :size])
    return folder


def opened(path):
    return open_source(path, SourceOptions(), packaged("fast")["resolution"])


@given(st.sampled_from([0, 90, 180]), st.integers(1, 4), st.floats(5, 1500), st.floats(5, 1500))
def test_a_small_piece_gets_the_fewest_views_and_every_position_lies_inside_one(
    heading, tiles, width, height
):
    piece = Box(WEST, NORTH, WEST + width, NORTH + height, 0, 0)
    shares = np.stack(np.meshgrid(*[np.linspace(0, 0.99999, 60)] * 2, 0), axis=-1).reshape(-1, 3)
    xyz = shares * (width, height, 0) + (WEST, NORTH, 0)
    lattice = Lattice(heading, 90, 128, (0.5, 0.25), 224, tiles, fitted=True)
    views = list(lattice.views(xyz, piece.grown(5000), [piece]))
    assert sorted(np.concatenate([members for _, _, members in views])) == list(range(len(xyz)))
    for _, camera, members in views:
        assert np.abs(camera.project(xyz[members])[0] / camera.pixels - 0.5).max() <= 0.500001
    if max(width, height) < 1000:
        assert len(views) <= np.ceil((width + 2) / 128) * np.ceil((height + 2) / 128)


def test_the_views_of_a_large_piece_are_fixed_to_the_map():
    lattice = Lattice(0, 90, 128, (0, 0), 224, fitted=True)
    xyz = np.array([[WEST, NORTH, 0.0]])
    keys = {
        next(lattice.views(xyz, piece, [piece]))[0]
        for piece in (Box.around(xyz).grown(metres) for metres in (700, 1234))
    }
    assert len(keys) == 1


def test_sheets_that_share_an_edge_are_one_piece(tmp_path):
    corners = [(0, 0), (30, 0), (60, 0), (0, 30), (0, 60.6), (89.4, 29.4), (300, 300)]
    source = opened(sheets(tmp_path / "sheets", 0.6, corners, side=30))
    sides = sorted(round(piece.east - piece.west) for piece in Pieces(source).near(source.bounds))
    assert sides == [30, 30, 90]


@pytest.mark.parametrize(
    ("pixel", "kind"),
    [(0.05, "fine"), (0.15, "fine"), (0.2, "medium"), (0.4, "medium"), (0.5, "coarse"), (1, "coarse")],
)
def test_a_cloud_records_the_lattices_for_its_pixel_size(tmp_path, pixel, kind):
    settings = settings_for(opened(sheets(tmp_path / "sheets", pixel, [(0, 0)], side=60)))
    assert settings["lattices"] == {"flat": packaged("fast")["lattices"][kind]}


def test_scattered_squares_get_whole_views_whatever_the_chunks_and_the_first_area(tmp_path, monkeypatch):
    stand_in.install(monkeypatch, tmp_path)
    folder = sheets(tmp_path / "sheets", 0.6, [(0, 0), (700.2, 333)])
    whole = opencity.build(folder, tmp_path / "whole.opencity", reporter=Reporter())
    assert whole.views == 2 * len(packaged("fast")["lattices"]["coarse"])
    assert whole.square_km == pytest.approx(2 * SIDE**2 / 1e6, rel=0.01)
    assert estimate(opened(folder)).views == whole.views
    corner = WEST + 10, NORTH - 40, WEST + 40, NORTH - 10
    assert estimate(opened(folder), shapely.box(*corner)).views == whole.views / 2

    grown = tmp_path / "grown.opencity"
    first = opencity.build(folder, grown, extent=corner, chunk_size=100, reporter=Reporter())
    rest = opencity.build(folder, grown, chunk_size=100, reporter=Reporter())
    assert first.encoded == rest.encoded == whole.views / 2
    expected, found = (
        opencity.open_cloud(cloud).score("red", reporter=Reporter()).read(1) for cloud in (whole.cloud, grown)
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("tiles", "columns", "passes"), [(2, 448, 5), (3, 672, 10), (3, 230, 4), (3, 300, 7)]
)
def test_a_tile_that_is_nearly_empty_gets_no_pass(tiles, columns, passes):
    class Counting(stand_in.Encoder):
        count = 0

        def encode(self, picture):
            self.count += 1
            return super().encode(picture)

    pixels = 224 * tiles
    rgb = np.zeros((pixels, pixels, 3), np.uint8)
    rgb[: pixels // 2, :columns] = stand_in.COLOURS["red"]
    rgb[pixels // 2 :, :columns] = stand_in.COLOURS["blue"]
    depth = np.where(rgb.any(axis=2), 0, np.inf)
    encoder = Counting()
    picture = Rendering(Camera((0, 0, 0), 0, 90, pixels, 4), rgb, depth)
    tokens = encode_view(picture, tiles, encoder, 0.3, 2, least_shown=0.1)[1]
    assert encoder.count == passes
    np.testing.assert_allclose(tokens[0, -1], stand_in.embedding(stand_in.COLOURS["red"]), atol=0.01)
    np.testing.assert_allclose(tokens[-1, 0], stand_in.embedding(stand_in.COLOURS["blue"]), atol=0.01)


def test_a_region_is_the_mean_of_all_tokens_weighted_by_likeness():
    random = np.random.default_rng(0)
    labels = np.arange(40 * 40).reshape(40, 40)
    down, right = np.indices(labels.shape).reshape(2, -1) * 2.5
    descriptors = np.column_stack([random.normal(size=(labels.size, 5)), right, down]).astype(np.float32)
    patches = Superpixels(labels, np.zeros(labels.shape), np.ones(labels.size, np.float32), descriptors)
    tokens = random.normal(size=(40, 40, 16)).astype(np.float32)
    regions = RegionPooling(2.5, [1], [6], 2, 2, 2, 2, rank=16).regions(patches, tokens[0, 0], tokens)

    scaled = descriptors / [2, 2, 2, 2, 2, 6, 6]
    weights = np.exp(-np.square(scaled[::7, None] - scaled).sum(axis=2) / 2)
    expected = weights @ tokens.reshape(-1, 16) / weights.sum(axis=1, keepdims=True)
    found = regions.similarities(np.eye(16, dtype=np.float32), [1])[::7]
    assert np.linalg.norm(found - expected) < 0.015 * np.linalg.norm(expected)
