"""One scene, written in each format and sidecar dialect, lands in the same place."""

import base64
import gzip
import json
import re
import struct

import DracoPy
import meshopt
import numpy as np
import pytest
from pyproj import CRS

from sources import writers as w
from sources.scene import (
    CRS_CODE,
    FACES,
    LOCAL,
    ORIGIN,
    QUADS,
    UV,
    WORLD,
    assert_is_scene,
    colour_at,
    earth_centred,
    east_north_up,
    in_crs,
    opened,
    texture,
    y_up,
)

US_FOOT = 1200 / 3937
FEET = "+proj=utm +zone=33 +ellps=GRS80 +towgs84=0,0,0 +units=us-ft"
ENU_ORIGIN = 52.505, 13.43
"""2.3 km from the scene."""
DELIVERIES, GLTF_CHANGES = [], []


def delivery(write):
    DELIVERIES.append(write)
    return write


def gltf_change(change):
    GLTF_CHANGES.append(change)
    return change


def with_metadata(folder, srs, vertices, origin=None):
    origin = vertices[0].round(2) if origin is None else np.array(origin)
    w.metadata(folder, srs, origin)
    return w.obj(folder / "scene.obj", vertices - origin)


def rc_info(mesh, matrix, kind, suffix=".rcInfo"):
    return w.put(
        mesh.with_name(mesh.name + suffix),
        '<Model globalCoordinateSystem="+proj=utm +zone=33 +ellps=GRS80 +units=m +no_defs"\n'
        '  globalCoordinateSystemName="epsg:25833 - ETRS89 / UTM zone 33N"'
        f' exportCoordinateSystemType="{kind}">\n'
        f"  <transformToModel>{matrix}</transformToModel>\n"
        '  <Header magic="5786959" version="1"/>\n</Model>\n'
        '<ModelExport exportBinary="1"/>\n',
    ).with_name(mesh.name)


@delivery
def context_capture_tiles(folder):
    w.metadata(folder)
    w.obj(folder / "Data/Tile_+000_+000/Tile_+000_+000.obj", faces=FACES[:24])
    w.obj(folder / "Data/Tile_+000_+001/Tile_+000_+001.obj", faces=FACES[24:])
    return folder


@delivery
def zip_of_tiles(folder):
    w.metadata(folder / "unpacked/Production")
    w.obj(folder / "unpacked/Production/Data/Tile ä/Tile ä.obj")
    return w.zipped(folder / "unpacked", folder / "delivery.ZIP")


@delivery
def blocks_with_an_origin_each(folder):
    for name, faces, shift in (("a", FACES[:24], 0), ("b", FACES[24:], 100)):
        w.metadata(folder / name, origin=ORIGIN + shift)
        w.obj(folder / name / "block.obj", LOCAL - shift, faces)
    return folder


@delivery
def enu_far_from_its_origin(folder):
    return with_metadata(folder, "ENU:{},{}".format(*ENU_ORIGIN), east_north_up(*ENU_ORIGIN), [0, 0, 0])


@delivery
def enu_with_an_offset(folder):
    return with_metadata(folder, "ENU:{},{}".format(*ENU_ORIGIN), east_north_up(*ENU_ORIGIN))


@delivery
def compound_crs(folder):
    return with_metadata(folder, "EPSG:25833+7837", WORLD)


@delivery
def wkt(folder):
    return with_metadata(folder, CRS(CRS_CODE).to_wkt("WKT1_GDAL"), WORLD)


@delivery
def north_east_axes(folder):
    return with_metadata(folder, "EPSG:3045", WORLD)


@delivery
def another_zone(folder):
    return with_metadata(folder, "EPSG:25832", in_crs(25832))


@delivery
def feet(folder):
    return with_metadata(folder, FEET, WORLD / US_FOOT)


@delivery
def heights_in_feet(folder):
    return with_metadata(folder, "EPSG:25833+6360", WORLD / [1, 1, US_FOOT])


@delivery
def web_mercator(folder):
    return with_metadata(folder, "EPSG:3857", in_crs(3857))


@delivery
def degrees(folder):
    return with_metadata(folder, "EPSG:4326", in_crs(4326))


@delivery
def earth_centred_obj(folder):
    return with_metadata(folder, "EPSG:4978", earth_centred())


@delivery
def absolute_with_esri_prj(folder):
    w.put(folder / "scene.prj", CRS(CRS_CODE).to_wkt("WKT1_ESRI"))
    return w.obj(folder / "scene.obj", WORLD)


@delivery
def y_up_obj_of_quads(folder):
    w.metadata(folder)
    return w.obj(folder / "scene.obj", y_up(LOCAL), QUADS)


@delivery
def sidecar_in_a_sibling_folder(folder):
    w.metadata(folder / "Metadaten")
    return w.obj(folder / "OBJ/scene.obj")


@delivery
def open_drone_map_project(folder):
    w.put(folder / "odm_georeferencing/coords.txt", "WGS84 UTM 33N\n392000 5820000\n-13.2 -55.3 344.0\n")
    for name in ("odm_texturing/odm_textured_model.obj", "odm_texturing_25d/odm_textured_model_geo.obj"):
        w.obj(folder / name, LOCAL * 2)
    w.obj(folder / "odm_texturing/odm_textured_model_geo.obj", WORLD - [392000, 5820000, 0])
    return folder


@delivery
def open_drone_map_glb(folder):
    w.put(folder / "odm_georeferencing/odm_georeferencing_model_geo.txt", "WGS84 UTM 33N\n392000 5820000\n")
    gltf = w.Gltf(WORLD - [392000, 5820000, 0])
    gltf.json["extensions"] = {"CESIUM_RTC": {"center": [392000, 5820000, 0]}}
    return w.put(folder / "odm_texturing/odm_textured_model_geo.glb", gltf.glb())


@delivery
def pix4d(folder):
    w.put(folder / "1_initial/params/site_offset.xyz", "{:.3f} {:.3f} {:.3f}\n".format(*ORIGIN))
    w.put(folder / "1_initial/params/site_wkt.prj", CRS(CRS_CODE).to_wkt("WKT1_GDAL"))
    return w.obj(folder / "2_densification/3d_mesh/site_simplified_3d_mesh.obj")


@delivery
def reality_capture_shifted(folder):
    return rc_info(w.obj(folder / "scene.obj"), "1 0 0 {} 0 1 0 {} 0 0 1 {} 0 0 0 1".format(*ORIGIN), 2)


@delivery
def reality_capture_with_the_mesh_s_axes_permuted(folder):
    mesh = w.obj(folder / "scene.obj", LOCAL[:, [1, 2, 0]])
    return rc_info(mesh, "0 0 1 {} 1 0 0 {} 0 1 0 {} 0 0 0 1".format(*ORIGIN), 2, ".rsInfo")


@delivery
def reality_capture_with_the_map_s_axes_permuted(folder):
    return rc_info(w.obj(folder / "scene.obj"), "0 0 1 {2} 1 0 0 {0} 0 1 0 {1} 0 0 0 1".format(*ORIGIN), 2)


@delivery
def reality_capture_earth_centred(folder):
    return rc_info(w.obj(folder / "scene.obj", earth_centred()), "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1", 3)


@delivery
def gltf_with_its_files_beside_it(folder):
    w.metadata(folder)
    gltf = w.Gltf()
    w.put(folder / "my scene.bin", gltf.body)
    w.put(folder / "textures/é.jpg", texture(format="JPEG"))
    outside = {"buffers": [{"uri": "my%20scene.bin"}], "images": [{"uri": "textures/%C3%A9.jpg"}]}
    return w.put(folder / "scene.gltf", json.dumps(gltf.json | outside))


@delivery
def gltf_with_data_uris(folder):
    w.metadata(folder)
    gltf = w.Gltf()
    buffer, image = (
        {"uri": "data:;base64," + base64.b64encode(data).decode()} for data in (gltf.body, texture())
    )
    return w.put(folder / "scene.gltf", json.dumps(gltf.json | {"buffers": [buffer], "images": [image]}))


@delivery
def glb_1_with_cesium_rtc(folder):
    return w.put(folder / "scene.glb", w.centred_gltf().glb_1(w.CENTRE))


def one_tile(folder, content, name="a.b3dm", **asset):
    w.put(folder / name, content)
    return w.tileset(folder / "tileset.json", w.tile(name), **asset)


@delivery
def rtc_center(folder):
    return one_tile(folder, w.placed_b3dm())


@delivery
def tile_of_gltf_1(folder):
    return one_tile(folder, w.b3dm(w.centred_gltf().glb_1(w.CENTRE)))


@delivery
def gzipped_tile_with_no_extension(folder):
    return one_tile(folder, gzip.compress(w.placed_b3dm()), "0")


@delivery
def composite(folder):
    points = struct.pack("<4s6I", b"pnts", 1, 28, 0, 0, 0, 0)
    return one_tile(
        folder, w.cmpt(w.placed_b3dm(faces=FACES[:24]), w.cmpt(points, w.placed_b3dm(faces=FACES[24:])))
    )


@delivery
def z_up_tile(folder):
    return one_tile(folder, w.b3dm(w.Gltf(earth_centred() - w.CENTRE).glb(), w.CENTRE), gltfUpAxis="Z")


@delivery
def three_tz(folder):
    one_tile(folder / "unpacked", w.placed_b3dm())
    return w.zipped(folder / "unpacked", folder / "city.3tz")


@delivery
def nested_transforms_and_multiple_contents(folder):
    """A turn in the outer tileset and a scale in the inner one, which do not commute with the shifts."""
    outer = np.eye(4)
    outer[:3] = np.column_stack([[[0, -1, 0], [1, 0, 0], [0, 0, 1]], w.CENTRE])
    inner = np.array([[2, 0, 0, 5], [0, 2, 0, 6], [0, 0, 2, 7], [0, 0, 0, 1.0]])
    vertices = (np.column_stack([earth_centred(), np.ones(35)]) @ np.linalg.inv(outer @ inner).T)[:, :3]
    for name, faces in (("a.glb", FACES[:24]), ("b.glb", FACES[24:])):
        w.put(folder / "inner" / name, w.Gltf(y_up(vertices), faces).glb())
    volume = {"box": [0, 0, 0, 30, 0, 0, 0, 30, 0, 0, 0, 30]}
    contents = [{"uri": "a.glb?v=2"}, {"uri": "./b.glb"}]
    root = w.tile(contents=contents, transform=inner.T.ravel().tolist(), boundingVolume=volume, children=None)
    w.tileset(folder / "inner/tileset.json", root)
    w.tileset(folder / "tileset.json", w.tile("Inner\\tileset.json", 50, transform=outer.T.ravel().tolist()))
    return folder


@delivery
def local_tileset_with_metadata(folder):
    w.metadata(folder)
    w.put(folder / "a.glb", w.Gltf().glb())
    return w.tileset(folder / "tileset.json", w.tile("a.glb", boundingVolume={"sphere": [30, 20, 0, 45]}))


@delivery
def implicit_quadtree(folder):
    """Content at level 1 (x 1, y 0), and at level 2 (x 1, y 2), which is the root of a second subtree."""
    w.put(
        folder / "s/0.0.0.subtree", w.subtree([1, 0, 1, 1, 0], [0, 0, 1, 0, 0], [n == 9 for n in range(16)])
    )
    w.put(folder / "s/2.1.2.subtree", w.subtree([1, 0, 0, 0, 0], [1, 0, 0, 0, 0], 0))
    w.put(folder / "c/1.1.0.b3dm", w.placed_b3dm(faces=FACES[:24]))
    w.put(folder / "c/2.1.2.b3dm", w.placed_b3dm(faces=FACES[24:]))
    tiling = {"subdivisionScheme": "QUADTREE", "subtreeLevels": 2, "availableLevels": 4}
    tiling["subtrees"] = {"uri": "s/{level}.{x}.{y}.subtree"}
    return w.tileset(folder / "tileset.json", w.tile("c/{level}.{x}.{y}.b3dm", 32, implicitTiling=tiling))


@pytest.mark.parametrize("write", DELIVERIES, ids=lambda write: write.__name__)
def test_a_delivery_lands_in_its_place_with_no_options(folder, write):
    source = opened(write(folder))
    assert_is_scene(source)
    assert source.bounds.bottom > 34 and source.bounds.top < 56


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("look", ["colours", "vertex uv", "corner uv"])
def test_ply(folder, look, encoding):
    faces = QUADS if "big" in encoding else FACES
    assert_is_scene(opened(w.ply(folder / "scene.ply", look, encoding, faces=faces), crs=CRS_CODE))


@gltf_change
def z_up(gltf):
    gltf.primitive["attributes"]["POSITION"] = gltf.accessor(LOCAL.astype("f4"))


@gltf_change
def turned_and_mirrored_by_nodes(gltf):
    gltf.primitive["attributes"]["POSITION"] = gltf.accessor(((LOCAL - [1, 2, 3]) / [-2, 2, 2]).astype("f4"))
    gltf.primitive["indices"] = gltf.accessor(FACES[:, ::-1].reshape(-1, 1).astype("u1"))
    gltf.node |= {"scale": [-2, 2, 2], "translation": [1, 2, 3]}
    gltf.json["nodes"].append({"children": [0], "rotation": [-(0.5**0.5), 0, 0, 0.5**0.5]})
    gltf.json["scenes"][0]["nodes"] = [1]


@gltf_change
def triangle_strip(gltf):
    rows = np.arange(35).reshape(5, 7)
    strips = [np.column_stack([rows[row + 1], rows[row]]).ravel() for row in range(4)]
    primitives = [
        {**gltf.primitive, "mode": 5, "indices": gltf.accessor(s[:, None].astype("u2"))} for s in strips
    ]
    gltf.json["meshes"][0]["primitives"] = primitives


@gltf_change
def triangle_fans_and_lines(gltf):
    fans = [
        {**gltf.primitive, "mode": 6, "indices": gltf.accessor(quad[:, None].astype("u4"))} for quad in QUADS
    ]
    gltf.json["meshes"][0]["primitives"] = [*fans, {**gltf.primitive, "mode": 1}]


@gltf_change
def interleaved_with_no_indices(gltf):
    rows = np.column_stack([y_up(LOCAL), UV])[FACES.ravel()].astype("f4")
    view = gltf.view(rows.tobytes(), byteStride=20)
    gltf.primitive["attributes"] = {
        "POSITION": gltf.accessor(rows[:, :3], bufferView=view),
        "TEXCOORD_0": gltf.accessor(rows[:, 3:], bufferView=view, byteOffset=12),
    }
    del gltf.primitive["indices"]


@gltf_change
def quantised(gltf):
    gltf.primitive["attributes"] = {
        "POSITION": gltf.accessor((y_up(LOCAL) / 64 * 32767).round().astype("i2"), normalized=True),
        "TEXCOORD_0": gltf.accessor((UV * 4000).round().astype("u2")),
    }
    gltf.node["scale"] = [64, 64, 64]
    gltf.use["extensions"] = {"KHR_texture_transform": {"scale": [1 / 4000, 1 / 4000]}}


@gltf_change
def texture_transform_on_a_second_set(gltf):
    """A quarter turn takes (u, v) to (v, -u)."""
    stored = np.column_stack([-(UV[:, 1] - 0.25) / 2, (UV[:, 0] - 0.5) / 3])
    gltf.primitive["attributes"] |= {"TEXCOORD_1": gltf.accessor(stored.astype("f4")), "TEXCOORD_0": 0}
    transform = {"offset": [0.5, 0.25], "rotation": np.pi / 2, "scale": [2, 3], "texCoord": 1}
    gltf.use["extensions"] = {"KHR_texture_transform": transform}


@gltf_change
def mirrored_texture(gltf):
    gltf.primitive["attributes"]["TEXCOORD_0"] = gltf.accessor((2 - UV).astype("f4"))
    gltf.json |= {"samplers": [{"wrapS": 33648, "wrapT": 33648}], "textures": [{"source": 0, "sampler": 0}]}


@gltf_change
def sparse(gltf):
    wrong = y_up(LOCAL).astype("f4")
    wrong[[3, 9]] = 0
    changes = {
        "count": 2,
        "indices": {"bufferView": gltf.view(bytes([3, 9])), "componentType": 5121},
        "values": {"bufferView": gltf.view(y_up(LOCAL)[[3, 9]].astype("f4").tobytes())},
    }
    gltf.primitive["attributes"]["POSITION"] = gltf.accessor(wrong, sparse=changes)


@gltf_change
def linear_vertex_colours(gltf):
    srgb = colour_at(LOCAL) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    gltf.primitive["attributes"]["COLOR_0"] = gltf.accessor((linear * 65535).astype("u2"), normalized=True)
    del gltf.primitive["material"]


@gltf_change
def webp(gltf):
    gltf.json["images"] = [{"bufferView": gltf.view(texture(format="WEBP"))}]
    gltf.json["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]


@gltf_change
def draco(gltf):
    packed = DracoPy.encode(
        y_up(LOCAL), FACES, tex_coord=UV, quantization_bits=16, tex_coord_quantization_bits=12
    )
    ids = {
        attribute["attribute_type"]: attribute["unique_id"] for attribute in DracoPy.decode(packed).attributes
    }
    attributes = {"POSITION": ids[0], "TEXCOORD_0": ids[3]}
    gltf.primitive["extensions"] = {
        "KHR_draco_mesh_compression": {"bufferView": gltf.view(packed), "attributes": attributes}
    }
    for accessor in gltf.json["accessors"]:
        del accessor["bufferView"]


@gltf_change
def meshopt_streams(gltf):
    streams = (y_up(LOCAL).astype("f4"), 12, "ATTRIBUTES"), (FACES.ravel().astype("u4"), 2, "TRIANGLES")
    for number, (values, stride, mode) in zip((0, 2), streams, strict=True):
        packed = gltf.json["bufferViews"][gltf.view(meshopt.encode_gltf_buffer(values, mode))]
        stream = {**packed, "count": len(values), "byteStride": stride, "mode": mode}
        gltf.json["bufferViews"][number] = {"buffer": 1, "extensions": {"EXT_meshopt_compression": stream}}


@pytest.mark.parametrize("change", GLTF_CHANGES, ids=lambda change: change.__name__)
def test_glb(folder, change):
    gltf = w.Gltf()
    change(gltf)
    assert_is_scene(opened(w.put(folder / "scene.glb", gltf.glb()), crs=CRS_CODE, origin=tuple(ORIGIN)))


@pytest.fixture(params=["{}.0", "{}e0"])
def whole_numbers_as_reals(request, monkeypatch):
    """Every integer in every JSON that the writers make is spelled as a real number."""
    dumps = json.dumps

    def spelled(match):
        return request.param.format(match[0]) if match[0].isdigit() else match[0]

    monkeypatch.setattr(
        json,
        "dumps",
        lambda *values, **options: re.sub(r'"(\\.|[^"])*"|[\d.e+-]+', spelled, dumps(*values, **options)),
    )


@pytest.mark.parametrize("change", GLTF_CHANGES, ids=lambda change: change.__name__)
def test_whole_numbers_in_a_gltf_may_be_spelled_as_reals(folder, change, whole_numbers_as_reals):
    gltf = w.Gltf()
    gltf.use["texCoord"] = 0
    change(gltf)
    assert re.search(rb'"texCoord": 0(\.|e)0', gltf.glb())
    assert_is_scene(opened(w.put(folder / "scene.glb", gltf.glb()), crs=CRS_CODE, origin=tuple(ORIGIN)))


def binary_rtc_center(folder):
    centre = w.CENTRE.astype("f4")
    table = w.padded({"BATCH_LENGTH": 0, "RTC_CENTER": {"byteOffset": 4}})
    rest = bytes(4) + centre.tobytes() + w.Gltf(y_up(earth_centred() - centre)).glb()
    header = struct.pack("<4s6I", b"b3dm", 1, 28 + len(table) + len(rest), len(table), 16, 0, 0)
    return one_tile(folder, header + table + rest)


@pytest.mark.parametrize("write", [implicit_quadtree, tile_of_gltf_1, binary_rtc_center])
def test_whole_numbers_in_a_tileset_may_be_spelled_as_reals(folder, write, whole_numbers_as_reals):
    assert_is_scene(opened(write(folder)))


@pytest.mark.parametrize("write", DELIVERIES, ids=lambda write: write.__name__)
def test_a_delivery_under_an_odd_path_needs_no_file_but_those_that_it_lists(folder, write):
    path = write(folder / "!a b%20#c {x}[1] & 100%")
    listed = opened(path).files
    assert all(file.is_file() for file in listed)
    for file in set(folder.rglob("*")) - set(listed):
        if file.is_file():
            file.unlink()
    assert_is_scene(opened(path))
