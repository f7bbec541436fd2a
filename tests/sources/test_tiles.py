"""Refinement, levels of detail and missing files in tilesets."""

import struct

import numpy as np
import pytest
from pyproj import Transformer
from scipy.spatial.transform import Rotation

from sources import writers as w
from sources.scene import (
    CRS_CODE,
    FACES,
    LOCAL,
    ORIGIN,
    assert_is_scene,
    earth_centred,
    east_north_up,
    in_crs,
    meshes,
    opened,
    refused,
    texture,
    y_up,
)

POINTS = struct.pack("<4s6I", b"pnts", 1, 28, 0, 0, 0, 0)


def pyramid(folder, errors=(8, 4, 0)):
    """Texels of 1, 0.5 and 0.25 m."""
    w.put(folder / "coarse.b3dm", w.placed_b3dm(texel=1))
    w.put(folder / "middle.b3dm", w.placed_b3dm(texel=0.5))
    w.put(folder / "south.b3dm", w.placed_b3dm(faces=FACES[:24]))
    w.put(folder / "north.b3dm", w.placed_b3dm(faces=FACES[24:]))
    middle = w.tile(
        "middle.b3dm", errors[1], children=[w.tile(f"{name}.b3dm", errors[2]) for name in ("south", "north")]
    )
    return w.tileset(
        folder / "tileset.json", w.tile("coarse.b3dm", errors[0], refine="REPLACE", children=[middle])
    )


def names(source):
    return sorted(part.part.file.path.stem for part in source.parts)


@pytest.mark.parametrize("errors", [(8, 4, 0), (900, 450, 225), (0.01, 0.005, 0), (0, 0, 0)])
@pytest.mark.parametrize(
    ("resolution", "chosen"), [(2, ["coarse"]), (0.6, ["middle"]), (0.2, ["north", "south"])]
)
def test_detail_follows_the_texels_whatever_the_errors_mean(folder, errors, resolution, chosen):
    assert names(opened(pyramid(folder, errors), resolution)) == chosen


def test_coarse_levels_of_points_or_of_nothing_are_refined(folder):
    path = pyramid(folder)
    w.put(folder / "coarse.b3dm", POINTS)
    empty = w.centred_gltf()
    empty.json["nodes"] = [{}]
    w.put(folder / "middle.b3dm", w.b3dm(empty.glb()))
    assert_is_scene(opened(path, resolution=1.5))


def test_add_keeps_the_parent_and_is_inherited(folder):
    for number in range(3):
        w.put(folder / f"{number}.b3dm", w.placed_b3dm(faces=FACES[number::3]))
    root = w.tile("0.b3dm", 8, refine="add", children=[w.tile("1.b3dm", 4, children=[w.tile("2.b3dm")])])
    assert_is_scene(opened(w.tileset(folder / "tileset.json", root), resolution=1.5))


def test_only_tiles_that_are_needed_count_as_missing(folder):
    path = pyramid(folder)
    (folder / "coarse.b3dm").unlink()
    assert_is_scene(opened(path))
    (folder / "north.b3dm").unlink()
    assert_is_scene(opened(path, resolution=0.6))
    refused(path, r"missing: .*north\.b3dm")
    source = opened(path, skip_missing=True)
    assert (names(source), source.missing) == (["south"], (str(folder / "north.b3dm"),))


def test_a_tile_s_missing_texture_is_found_at_opening(folder):
    path = pyramid(folder)
    gltf = w.centred_gltf(faces=FACES[24:])
    gltf.json["images"] = [{"uri": "north.jpg"}]
    w.put(folder / "north.b3dm", w.b3dm(gltf.glb(), w.CENTRE))
    refused(path, r"missing: .*north\.jpg")
    assert [mesh.texture.any() for mesh in meshes(opened(path, skip_missing=True))] == [True, False]


def test_a_cut_off_tile_is_found_at_opening(folder):
    path = pyramid(folder)
    w.put(folder / "north.b3dm", w.placed_b3dm()[:-100])
    refused(path, r"north\.b3dm: is damaged \(it is cut off")


def volumes():
    west, south, _ = np.radians(in_crs(4326)).min(axis=0)
    east, north, _ = np.radians(in_crs(4326)).max(axis=0)
    halves = np.abs(earth_centred() - w.CENTRE).max(axis=0)
    return [{"region": [west, south, east, north, 40, 50]}, {"box": [*w.CENTRE, *np.diag(halves).ravel()]}]


@pytest.mark.parametrize("volume", volumes(), ids=list)
def test_an_undeclared_z_up_is_found_from_the_bounding_volume(folder, volume):
    w.put(folder / "a.b3dm", w.b3dm(w.Gltf(earth_centred() - w.CENTRE).glb(), w.CENTRE))
    source = opened(w.tileset(folder / "tileset.json", w.tile("a.b3dm", boundingVolume=volume)))
    assert_is_scene(source)
    assert "Z up" in source.warnings[0]


def test_false_boxes_are_not_believed(folder):
    w.metadata(folder)
    gltf = w.Gltf()
    gltf.json["accessors"][0] |= {"min": [0, 0, 0], "max": [1, 1, 1]}
    w.put(folder / "a.glb", gltf.glb())
    assert_is_scene(opened(w.tileset(folder / "tileset.json", w.tile("a.glb"))))


def test_a_crs_for_earth_centred_tiles_is_a_misunderstanding(folder):
    refused(pyramid(folder), "already has its place.*`output_crs`", crs=CRS_CODE)


def test_utm_coordinates_as_long_as_the_earth_s_radius_are_not_taken_for_earth_centred(folder):
    w.put(folder / "a.b3dm", w.b3dm(w.Gltf(y_up(LOCAL)).glb(), [400000, 6365600, 20]))
    path = w.tileset(folder / "tileset.json", w.tile("a.b3dm"))
    refused(path, "does not say where it is")
    assert opened(path, crs="EPSG:3006").bounds.south == pytest.approx(6365600, abs=0.2)


def test_the_fingerprint_survives_a_move_and_notices_a_changed_byte(folder):
    before = opened(pyramid(folder / "a")).fingerprint
    moved = (folder / "a").rename(folder / "b")
    assert opened(moved).fingerprint == before
    content = bytearray((moved / "north.b3dm").read_bytes())
    content[-30] ^= 1
    w.put(moved / "north.b3dm", bytes(content))
    assert opened(moved).fingerprint != before


def test_a_folder_of_several_tilesets_asks_which(folder):
    pyramid(folder / "2019")
    pyramid(folder / "2024")
    refused(folder, "2 tilesets, such as 2019/tileset.json, 2024/tileset.json")


def test_a_tileset_with_no_tile_left_names_the_missing_ones(folder):
    path = w.tileset(folder / "tileset.json", w.tile("a.b3dm"))
    for skip_missing in (False, True):
        assert "`skip_missing`" not in refused(path, r"missing: .*a\.b3dm", skip_missing=skip_missing)


def test_the_files_of_every_level_are_listed_even_beside_a_damaged_branch(folder):
    for name, texel in (("coarse", 1), ("fine", 0.25)):
        gltf = w.centred_gltf()
        gltf.json["images"] = [{"uri": f"{name}.png"}]
        w.put(folder / f"{name}.png", texture(texel))
        w.put(folder / f"{name}.b3dm", w.b3dm(gltf.glb(), w.CENTRE))
    w.tileset(folder / "fine.json", w.tile("fine.b3dm"))
    w.put(folder / "damaged.json", "{")
    root = w.tile("coarse.b3dm", 8, children=[w.tile("fine.json"), w.tile("damaged.json")])
    source = opened(w.tileset(folder / "tileset.json", root), resolution=2)
    assert names(source) == ["coarse"]
    assert set(source.files) == set(folder.iterdir())


def test_instanced_models_are_left_out_and_the_city_stays(folder):
    trees = w.centred_gltf()
    offsets = trees.accessor(np.array([[0, 0, 0], [9, 0, 0]], "f4"))
    trees.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": offsets}}}
    w.put(folder / "trees.b3dm", w.b3dm(trees.glb(), w.CENTRE))
    refused(folder / "trees.b3dm", "no triangles, only points, instanced models")
    w.put(folder / "city.b3dm", w.placed_b3dm())
    root = w.tile(children=[w.tile("trees.b3dm"), w.tile("city.b3dm")])
    alone = opened(w.tileset(folder / "tileset.json", root))
    trees.json["nodes"].append({"mesh": 0})
    trees.json["scenes"][0]["nodes"].append(1)
    trees.json["extensions"] = {"CESIUM_RTC": {"center": w.CENTRE.tolist()}}
    for source in (alone, opened(w.put(folder / "both.glb", trees.glb()))):
        assert_is_scene(source)
        assert "nstanced models are not read" in source.warnings[0]


def anchored(folder, latitude, longitude, tiles, heading=0, **asset):
    """A tileset of local tiles under one transform, whose volume is too wide to tell the up axis."""
    pipeline = f"+proj=topocentric +ellps=WGS84 +lat_0={latitude} +lon_0={longitude} +h_0=0"
    zero, *ends = np.column_stack(
        Transformer.from_pipeline(pipeline).transform(*np.eye(4, 3, -1).T, direction="INVERSE")
    )
    transform = np.eye(4)
    transform[:3] = np.column_stack([(ends - zero).T @ turn(heading), zero])
    for number, tile in enumerate(tiles):
        w.put(folder / f"{number}.b3dm", tile)
    volume = {"sphere": [0, 0, 0, 9000]}
    children = [w.tile(f"{number}.b3dm", boundingVolume=volume) for number in range(len(tiles))]
    root = w.tile(transform=transform.T.ravel().tolist(), children=children, boundingVolume=volume)
    return w.tileset(folder / "tileset.json", root, **asset)


def turn(heading):
    return Rotation.from_euler("z", heading, degrees=True).as_matrix()


def halves(vertices, written=lambda points: points, centre=lambda point: point):
    """Two tiles, each about its own RTC_CENTER."""
    parts = ((faces, vertices[faces].mean(axis=(0, 1))) for faces in (FACES[:24], FACES[24:]))
    return [w.b3dm(w.Gltf(written(vertices - mean), faces).glb(), centre(mean)) for faces, mean in parts]


NEARBY = 52.52, 13.408
ON_EDGE = {
    "Z-up tiles": lambda xyz: ([w.b3dm(w.Gltf(xyz).glb())], {}),
    "Y-up tiles declared Z-up": lambda xyz: ([w.b3dm(w.Gltf(y_up(xyz)).glb())], {"gltfUpAxis": "Z"}),
    "Z-up tiles about true centres": lambda xyz: (halves(xyz), {}),
    "centres on edge too": lambda xyz: (halves(xyz, centre=lambda at: at[[0, 2, 1]] * [1, -1, 1]), {}),
}


@pytest.mark.parametrize("heading", [0, 70])
@pytest.mark.parametrize("mistake", ON_EDGE)
def test_ground_that_stands_on_edge_is_turned_upright(folder, mistake, heading):
    tiles, asset = ON_EDGE[mistake](east_north_up(*NEARBY) @ turn(heading))
    path = anchored(folder, *NEARBY, tiles, heading, **asset)
    source = opened(path)
    assert_is_scene(source)
    assert "on edge" in source.warnings[0]
    as_stated = opened(path, up=asset.get("gltfUpAxis", "y").lower()).bounds
    assert as_stated.top - as_stated.bottom > 25


def test_a_local_tileset_on_edge_is_turned_upright(folder):
    w.metadata(folder)
    w.put(folder / "a.glb", w.Gltf(LOCAL).glb())
    on_edge = {"box": [30, -5, 20, 30, 0, 0, 0, 5, 0, 0, 0, 20]}
    assert_is_scene(opened(w.tileset(folder / "tileset.json", w.tile("a.glb", boundingVolume=on_edge))))


def test_a_steep_hillside_stays_as_it_is(folder):
    hill = LOCAL * [1, 1, 0] + np.outer(LOCAL[:, 1], [0, 0, 1.5])
    source = opened(anchored(folder, *NEARBY, halves(hill, y_up)))
    assert source.bounds.top - source.bounds.bottom == pytest.approx(60, abs=1)
    assert not source.warnings


@pytest.mark.parametrize("written", [y_up, lambda points: points], ids=["upright", "on edge"])
def test_a_tileset_at_a_converter_s_default_place_is_moved_by_crs_and_origin(folder, written):
    path = anchored(folder, 45.46424200394995, 9.190277486808588, halves(LOCAL, written))
    assert "Obj2Tiles" in opened(path).warnings[-1]
    refused(path, "already has its place", crs=CRS_CODE)
    source = opened(path, crs=CRS_CODE, origin=tuple(ORIGIN))
    assert_is_scene(source)
    assert "moved from longitude 9.19028" in source.warnings[-1]


@pytest.mark.parametrize(
    "options", [{"crs": "EPSG:4326", "origin": (*NEARBY[::-1], 0)}, {"crs": "ENU:{},{}".format(*NEARBY)}]
)
def test_a_tileset_is_moved_to_a_place_in_degrees(folder, options):
    assert_is_scene(opened(anchored(folder, 0, 0, halves(east_north_up(*NEARBY), y_up)), **options))
