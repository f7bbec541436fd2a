"""Real scenes and the formats' own samples: each loads in its place, or is refused for its true reason."""

import numpy as np
import pytest
from pyproj import CRS, Transformer

from opencity.geometry import Box
from opencity.sources.delivery import find_delivery
from opencity.sources.files import Entry, References
from opencity.sources.models.glb import read_gltf
from opencity.sources.textures import Texture
from opencity.sources.tiles.tree import Tree
from opencity.sources.tiles.volumes import distance_outside
from sources import writers as w
from sources.scene import CRS_CODE, ORIGIN, meshes, opened, refused

pytestmark = pytest.mark.usefixtures("own_cache")

CESIUM = "loaders-gl/CesiumJS/"
EXTON = -75.612, 40.0425
"""Where Cesium's samples stand."""
LOADS = {
    f"{CESIUM}Batched/BatchedTextured": (120, EXTON),
    f"{CESIUM}Batched/BatchedWithVertexColors": (120, EXTON),
    f"{CESIUM}Tilesets/TilesetWithExternalResources": (24, EXTON),
    f"{CESIUM}VNext/agi-ktx2": (18916, (-75.5967, 40.0388)),
    "3d-tiles-tools/Textured/batchedTextured.b3dm": (120, EXTON),
    "loaders-gl/real/TriangleStrip": (7472, (170.5077, -45.8832)),
}
REFUSED = {
    "no triangles": [
        "3d-tiles-samples/1.1/TilesetWithFullMetadata",
        "3d-tiles-tools/Textured/instancedTextured.i3dm",
        "3d-tiles-tools/gltf/glTF2*",
        f"{CESIUM}Composite/CompositeOfInstanced",
        f"{CESIUM}Tilesets/TilesetGlobal",
        f"{CESIUM}Tilesets/TilesetPoints",
    ],
    "does not say where it is": [
        "3d-tiles-samples/1.1/M*",
        "loaders-gl/real/Berlin/*",
        "loaders-gl/real/Frankfurt/L5/OF/*",
        "sum-ply",
    ],
    "b3dm: is empty": [f"{CESIUM}BasicExample", f"{CESIUM}FullQuadtree"],
    "files that are missing": [f"{CESIUM}VNext/cdb-yemen-cut"],
    "lacks 'nodes'": ["3d-tiles-tools/gltf/glTF1*"],
    "in SQLite": ["3d-tiles-tools/tileset.3dtiles"],
    "is a sidecar": ["odm-sidecars/*"],
    "not a mesh, tileset or raster": ["3d-tiles-tools/KtxUtility/golden/*"],
    "no textures and no vertex colours": ["3d-tiles-tools/gltf/Box*"],
}


def centre(source):
    west, south, east, north = source.bounds.in_crs(source.frame)
    to_degrees = Transformer.from_crs(CRS.from_wkt(source.frame.crs), 4326, always_xy=True)
    return to_degrees.transform((west + east) / 2, (south + north) / 2)


def tilesets(data):
    """Every sample that is a tileset, by its path under formats/."""
    found = [path.parent for path in (data / "formats").rglob("tileset.json")] + list(
        (data / "formats").rglob("*.3tz")
    )
    return {path.relative_to(data / "formats").as_posix(): path for path in sorted(found)}


def every_tile(tile):
    yield tile
    for child in tile.children() if tile.children else ():
        yield from every_tile(child)


@pytest.mark.parametrize(
    ("name", "options", "place", "square_km"),
    [
        ("wuhan", {}, (114.1228, 30.4628), 0.285),
        ("nanjing", {}, (118.922, 32.104), 0.03),
        ("quito", {"crs": "EPSG:32717", "origin": (773410, 9970650, 2900)}, (-78.5437, -0.2653), 0.22),
    ],
)
def test_real_scenes(data, name, options, place, square_km):
    source = opened(data / "meshes" / name, resolution=1, **options)
    assert centre(source) == pytest.approx(place, abs=0.001)
    assert square_km < source.bounds.area / 1e6 < 2 * square_km
    assert 20 < source.bounds.top - source.bounds.bottom < 60
    assert sum(len(mesh.faces) for mesh in meshes(source)) == source.triangles
    assert not source.warnings


@pytest.mark.parametrize("name", LOADS)
def test_samples_that_load(data, name):
    source = opened(data / "formats" / name)
    triangles, place = LOADS[name]
    assert sum(len(mesh.faces) for mesh in meshes(source)) == triangles
    assert centre(source) == pytest.approx(place, abs=0.001)
    assert source.bounds.top - source.bounds.bottom < 45


@pytest.mark.parametrize("reason", REFUSED)
def test_samples_that_are_refused(data, reason):
    for pattern in REFUSED[reason]:
        paths = list((data / "formats").glob(pattern))
        assert paths
        for path in paths:
            refused(path, reason)


def test_the_other_tilesets_are_bare_boxes(data):
    """That they name no image and no colour attribute is read from their bytes."""
    named = {
        path
        for patterns in REFUSED.values()
        for pattern in patterns
        for path in (data / "formats").glob(pattern)
    }
    others = [path for name, path in tilesets(data).items() if name not in LOADS and path not in named]
    assert len(others) > 40
    for path in others:
        refused(path, "no textures and no vertex colours")
        for tile in every_tile(Tree(find_delivery(path).files[0], None).root):
            for content in tile.contents:
                assert b"baseColorTexture" not in bytes(content.file.read())
                assert b"COLOR_0" not in bytes(content.file.read())


def test_every_sample_s_triangles_fill_the_volume_that_its_maker_states(data):
    """Transforms, up axes, RTC centres and old headers, also of the samples too bare to score."""
    checked, outside = 0, set()
    for name, path in tilesets(data).items():
        for tile in every_tile(Tree(find_delivery(path).files[0], None).root):
            for patch in (
                patch for content in tile.contents if content.file.size for patch in content.primitives()
            ):
                checked += 1
                if distance_outside(tile.volume, tile.matrix, patch.vertices) > 1:
                    outside.add(name)
    assert checked == 298
    # The first is a Y-up tile declared Z-up, and the second lies a degree north of its own region.
    assert outside == {f"{CESIUM}Batched/BatchedColorsZUp", f"{CESIUM}VNext/cdb-yemen-cut"}


@pytest.mark.parametrize("name", ["SparseImplicitQuadtree", "SparseImplicitOctree"])
def test_implicit_tiling_finds_exactly_the_files_that_exist(data, name):
    folder = data / "formats/3d-tiles-samples/1.1" / name
    tiles = list(every_tile(Tree(Entry(folder / "tileset.json"), None).root))
    assert sorted(content.file.path for tile in tiles for content in tile.contents) == sorted(
        folder.glob("content/*")
    )
    assert not any(tile.missing for tile in tiles)


@pytest.mark.parametrize("name", ["Box", "BoxDraco", "BoxMeshopt"])
def test_compressed_boxes_are_the_unit_cube(data, name):
    (patch,) = read_gltf(References(Entry(data / f"formats/3d-tiles-tools/gltf/{name}.glb"))).primitives
    assert len(patch.faces) == 12
    assert np.abs(patch.vertices) == pytest.approx(0.5, abs=0.002)


def test_both_ktx2_codecs_give_the_same_logo(data):
    etc1s, uastc = (
        Texture(Entry(path)).pixels(2) for path in sorted(data.glob("formats/*/KtxUtility/golden/*"))
    )
    assert etc1s.std() > 30
    assert np.abs(etc1s.astype(int) - uastc).mean() < 4


@pytest.mark.parametrize("path", ["loaders-gl/real/Berlin/*", "loaders-gl/real/Frankfurt/L5/OF/*"])
def test_lone_tiles_fill_their_stated_box_once_they_are_given_a_place(data, path):
    (file,) = (data / "formats").glob(path)
    source = opened(file, crs=CRS_CODE, origin=tuple(ORIGIN))
    vertices = np.concatenate([mesh.vertices for mesh in meshes(source)])
    assert Box.around(vertices).area == pytest.approx(source.bounds.area, rel=0.02)


def test_the_helsinki_ply(data):
    (mesh,) = meshes(opened(data / "formats/sum-ply", crs="EPSG:3879", origin=(25490000, 6668000, 0)))
    assert len(mesh.faces) == 1973
    assert np.ptp(mesh.vertices, axis=0)[:2] == pytest.approx([34, 23], abs=0.5)


def test_open_drone_map_s_own_sidecars(data, folder):
    for sidecar in (data / "formats/odm-sidecars").iterdir():
        w.put(folder / "odm_georeferencing" / sidecar.name, sidecar.read_bytes())
    source = opened(w.obj(folder / "odm_texturing/odm_textured_model_geo.obj"))
    assert CRS.from_wkt(source.frame.crs).to_epsg() == 32617
    assert meshes(source)[0].vertices.min(axis=0) == pytest.approx(
        [437081.963, 4572775.054, 0], abs=0.001, rel=0
    )


@pytest.mark.parametrize(
    ("name", "reason"), [("Data/Tile_+0/a.osgb", "is OSGB.*export"), ("a.laz", "is LAS.*PDAL")]
)
def test_formats_that_are_not_read_say_how_to_convert(folder, name, reason):
    refused(w.put(folder / name, b"content"), reason)
    refused(folder, reason)


def test_nothing_there(folder):
    refused(folder / "gone.obj", "no such file")
    refused(folder, "holds no tileset")
    refused(w.put(folder / "a.zip", b"PK\3\4 cut off"), "a.zip: is damaged")
