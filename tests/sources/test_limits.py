"""Files that would take endless time or memory, or reach beyond the disk, are refused."""

import gzip
import json
import select
import socket
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pytest

from opencity import OpenCityError
from sources import writers as w
from sources.scene import CRS_CODE, ORIGIN, meshes, opened, refused, texture
from sources.test_ortho import raster, vrt
from support.systems import needs_symlinks

BOMBS = []
ENTITIES = (
    '<!DOCTYPE a [<!ENTITY e0 "ha">'
    + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    + "]>"
)


def bomb(message):
    return lambda write: BOMBS.append(pytest.param(write, message, id=write.__name__))


def glb(folder, gltf):
    w.metadata(folder)
    return w.put(folder / "a.glb", gltf.glb())


@bomb("cycle of tilesets")
def tileset_cycle(folder):
    w.tileset(folder / "b/b.json", w.tile("../tileset.json"))
    return w.tileset(folder / "tileset.json", w.tile("b/b.json"))


@bomb("limit of 256 uses")
def tilesets_that_double_at_each_level(folder):
    for level in range(40):
        w.tileset(folder / f"{level}.json", w.tile(children=[w.tile(f"{level + 1}.json")] * 2))
    return folder / "0.json"


@bomb("limit of 100 levels")
def deep_tiles(folder):
    root = w.tile()
    for _ in range(150):
        root = w.tile(children=[root])
    return w.tileset(folder / "tileset.json", root)


@bomb("is damaged")
def deep_json(folder):
    return w.put(folder / "tileset.json", '{"geometricError": 1, "root": ' + "[" * 100_000)


@bomb("limit of 100 levels")
def deep_composite(folder):
    content = w.placed_b3dm()
    for _ in range(150):
        content = w.cmpt(content)
    return w.put(folder / "a.cmpt", content)


@bomb("false length")
def composite_of_empty_tiles(folder):
    return w.put(folder / "a.cmpt", struct.pack("<4s3I4s3I", b"cmpt", 1, 32, 2**32 - 1, b"b3dm", 1, 0, 0))


def implicit_octree(folder, subtree_levels, children):
    w.put(folder / "a.subtree", w.subtree(1, 0, children))
    tiling = {"subdivisionScheme": "OCTREE", "subtreeLevels": subtree_levels, "availableLevels": 30}
    return w.tileset(
        folder / "tileset.json", w.tile(implicitTiling=tiling | {"subtrees": {"uri": "a.subtree"}})
    )


@bomb("limit of 2,000,000 files or tiles")
def full_implicit_tree(folder):
    return implicit_octree(folder, subtree_levels=30, children=0)


@bomb("limit of 256 uses")
def subtree_that_is_its_own_child(folder):
    return implicit_octree(folder, subtree_levels=1, children=1)


@bomb("do not form a tree")
def node_cycle(folder):
    gltf = w.Gltf()
    gltf.node["children"] = [0]
    return glb(folder, gltf)


@bomb("false length")
def accessor_longer_than_its_file(folder):
    gltf = w.Gltf()
    gltf.json["accessors"][0]["count"] = 100_000_000
    return glb(folder, gltf)


@bomb("limit of 50,000,000 triangles")
def one_mesh_used_endlessly(folder):
    gltf = w.Gltf(faces=np.zeros((100_000, 3)))
    gltf.json |= {"nodes": [{"mesh": 0}] * 1000, "scenes": [{"nodes": list(range(1000))}]}
    return glb(folder, gltf)


@bomb("false length")
def meshopt_stream_of_a_gigabyte(folder):
    gltf = w.Gltf()
    stream = {"buffer": 0, "byteLength": 40, "count": 80_000_000, "byteStride": 12, "mode": "ATTRIBUTES"}
    gltf.json["bufferViews"][0]["extensions"] = {"EXT_meshopt_compression": stream}
    return glb(folder, gltf)


@bomb("false length")
def ply_longer_than_its_file(folder):
    path = w.ply(folder / "a.ply", "colours")
    return w.put(path, path.read_bytes().replace(b"vertex 35", b"vertex 4000000000"))


@bomb("faces name no vertices")
def ply_of_faces_with_no_corners(folder):
    path = w.ply(folder / "a.ply", "corner uv")
    return w.put(path, path.read_bytes().replace(b"vertex_indices", b"other"))


@bomb("pixels in a texture")
def texture_of_ten_gigapixels(folder):
    png = bytearray(texture())
    png[16:24] = struct.pack(">2I", 100_000, 100_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    mesh = w.obj(folder / "a.obj")
    w.put(folder / "a.png", bytes(png))
    return mesh


@bomb("bytes in a line")
def endless_line(folder):
    return w.put(folder / "a.obj", b"v " + b"1" * 5_000_000)


@bomb("unpacked bytes for each packed one")
def zip_of_zeros(folder):
    with (
        zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.obj", "w") as member,
    ):
        for _ in range(70):
            member.write(bytes(1_000_000))
    return folder / "a.zip"


@bomb("unpacked bytes for each packed one")
def gzip_of_zeros(folder):
    return w.put(folder / "a.b3dm", gzip.compress(bytes(30_000_000)))


@bomb("points outside it")
def zip_that_climbs_out(folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("../a.obj", w.obj_text())
    return folder / "a.zip"


@bomb("metadata.xml.*XML entities")
def entities_in_a_sidecar(folder):
    w.put(folder / "metadata.xml", f"{ENTITIES}<ModelMetadata><SRS>&e9;</SRS></ModelMetadata>")
    return w.obj(folder / "a.obj")


@bomb("a.vrt.*XML entities")
def entities_in_a_vrt(folder):
    return w.put(folder / "a.vrt", f"{ENTITIES}<VRTDataset>&e9;</VRTDataset>")


@bomb("VRTs inside one another")
def vrt_cycle(folder):
    return vrt(folder / "a.vrt", ["a.vrt"])


@bomb("squares of")
def endless_raster(folder):
    raster(folder / "a.tif")
    path = vrt(folder / "a.vrt", ["a.tif"])
    return w.put(
        path, path.read_text().replace('XSize="300" rasterYSize="200"', 'XSize="900000" rasterYSize="900000"')
    )


@pytest.mark.parametrize(("write", "message"), BOMBS)
def test_refused_in_little_memory(folder, write, message):
    path = write(folder)
    tracemalloc.start()
    try:
        refused(path, message)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@needs_symlinks
def test_folders_linked_in_a_circle_are_walked_once(folder):
    w.metadata(folder)
    w.obj(folder / "tiles/a.obj")
    for name in "xy":
        (folder / "tiles" / name).symlink_to(folder, target_is_directory=True)
    assert opened(folder).triangles == 48


@pytest.fixture
def server(monkeypatch):
    """The address of a socket of this test's own, and a function that tells whether anything connected."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/a.tif"
        yield url, lambda: bool(select.select([listening], [], [], 0)[0])


def test_references_to_urls_are_refused_unfetched(folder, server):
    url, reached = server
    mesh = w.obj(folder / "a.obj")
    w.put(folder / "a.mtl", f"newmtl ground\nmap_Kd {url}")
    paths = [
        mesh,
        w.put(folder / "a.gltf", json.dumps(w.Gltf().json | {"buffers": [{"uri": url}]})),
        w.tileset(folder / "tileset.json", w.tile(url)),
        vrt(folder / "a.vrt", [url]),
        vrt(folder / "b.vrt", [f"/vsicurl/{url}"]),
    ]
    for path in paths:
        refused(path, "no URL", crs=CRS_CODE, origin=tuple(ORIGIN))
    assert not reached()


def test_rasters_that_stand_for_a_service_fetch_nothing(folder, server):
    url, reached = server
    service = f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>"
    refused(w.put(folder / "service.tif", service), "not a mesh, tileset or raster")
    refused(vrt(folder / "a.vrt", ["service.tif"]), "not a mesh, tileset or raster")
    assert not reached()


@pytest.mark.parametrize("way", ["overview's name", "overview", "mask"])
def test_the_files_beside_a_raster_fetch_nothing(folder, server, way):
    url, reached = server
    photo = raster(folder / "a.tif")
    if way == "overview's name":
        item = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}</MDI></Metadata>'
        w.put(folder / "a.tif.aux.xml", f"<PAMDataset>{item}</PAMDataset>")
    else:
        service = f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>"
        w.put(folder / ("a.tif.ovr" if way == "overview" else "a.tif.msk"), service)
    with suppress(OpenCityError):
        meshes(opened(photo, resolution=0.8))
    assert not reached()
