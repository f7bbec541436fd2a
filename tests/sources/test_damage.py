"""A damaged file either loads within the contract or gets a clear error. A bug is never called damage."""

import json
import os
import struct
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opencity import OpenCityError
from opencity.sources.gltf import accessors
from opencity.sources.i3s import geometry as i3s_geometry
from opencity.sources.i3s import nodes as i3s_nodes
from opencity.sources.models import obj_text
from opencity.sources.models import ply as ply_reader
from opencity.sources.place import sidecars
from opencity.sources.tiles import content as tile_content
from opencity.sources.tiles import implicit, tree
from sources import test_dialects as dialects
from sources import test_i3s as i3s
from sources import writers as w
from sources.scene import meshes, opened
from sources.test_ortho import tiles, vrt

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("OPENCITY_DAMAGE_EXAMPLES", 40))
ODD_VALUES = [
    None,
    -1,
    0,
    1,
    3,
    0.5,
    2**31,
    10**30,
    1e308,
    float("nan"),
    "",
    "x",
    "../..",
    [],
    [0],
    [[]],
    {},
    True,
]
ODD_BYTES = [
    b"",
    b"\0",
    b"\xff\xff\xff\x7f",
    b"-",
    b"9",
    b" ",
    b"\n",
    b"/",
    b"e99",
    b"nan",
    b"<",
    b"\xe4",
    b"\\",
]


def ply(encoding):
    def write(folder):
        w.metadata(folder, origin=[0, 0, 0])
        return w.ply(folder / "a.ply", "corner uv", encoding)

    return write


def changed_glb(change):
    def write(folder):
        w.metadata(folder)
        gltf = w.Gltf()
        change(gltf)
        return w.put(folder / "a.glb", gltf.glb())

    return write


def scene_layer(version, packaged=False):
    """One node with regions and tints. A saved service is not gzipped, so the damage reaches the readers."""

    def write(folder):
        node = i3s.soup(images={"png": i3s.texture(1)}, factor=(0.5, 1, 1))
        node.vertices = i3s.in_crs(4326, node.vertices)
        node.regions = np.tile([0, 0, 0.5, 1], (len(node.uv), 1))
        node.uv *= 2
        heights = {"heightModelInfo": {"heightUnit": "meter"}, "elevationInfo": {"offset": 1, "unit": "foot"}}
        layer = i3s.Layer(i3s.Node(children=[node]), version, **heights)
        return layer.slpk(folder / "a.slpk") if packaged else layer.folder(folder / "layer", packaged=False)

    return write


def load_or_refuse(path):
    with suppress(OpenCityError):
        meshes(opened(path))


def survives(folder, write, pattern, spoil):
    """Write a delivery, and load it again and again with its file `pattern` as `spoil(content, random)`."""
    path = write(folder)
    (file,) = folder.rglob(pattern)
    sound = file.read_bytes()

    @settings(max_examples=EXAMPLES)
    @given(st.randoms(use_true_random=True))
    def check(random):
        later = file.stat().st_mtime_ns + 1000  # A new time stamp even on a coarse clock.
        file.write_bytes(spoil(sound, random))
        os.utime(file, ns=(later, later))
        load_or_refuse(path)

    check()


def with_odd_bytes(sound, random):
    content = bytearray(sound)
    for _ in range(random.randint(1, 3)):
        at, new = (
            random.randrange(min(len(sound), random.choice([100, 3000, 10**6]))),
            random.choice(ODD_BYTES),
        )
        content[at : at + random.choice([len(new), len(new), len(new), 1, 10**6])] = new
    return content


@pytest.mark.parametrize(
    ("write", "pattern"),
    [
        (dialects.compound_crs, "*.obj"),
        (dialects.compound_crs, "*.mtl"),
        (dialects.compound_crs, "*.png"),
        (dialects.enu_with_an_offset, "*.xml"),
        (dialects.pix4d, "*.prj"),
        (dialects.open_drone_map_glb, "*.txt"),
        (dialects.pix4d, "*.xyz"),
        (changed_glb(dialects.draco), "*.glb"),
        (dialects.zip_of_tiles, "*.ZIP"),
        (dialects.reality_capture_shifted, "*.rcInfo"),
        (dialects.composite, "*.b3dm"),
        (dialects.tile_of_gltf_1, "*.b3dm"),
        (dialects.implicit_quadtree, "0.0.0.subtree"),
        (dialects.three_tz, "*.3tz"),
        (changed_glb(dialects.meshopt_streams), "*.glb"),
        (ply("ascii"), "*.ply"),
        (ply("binary_little_endian"), "*.ply"),
        (lambda folder: vrt(tiles(folder) / "a.vrt"), "*.vrt"),
        (scene_layer("1.6"), "geometries/0/*"),
        (scene_layer("1.7"), "geometries/0/*"),
        (scene_layer("1.8"), "geometries/1/*"),
        (scene_layer("1.8", packaged=True), "*.slpk"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_bytes(folder, write, pattern):
    survives(folder, write, pattern, with_odd_bytes)


def slots(value):
    """Every container and key in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def with_odd_value(content, random):
    """A JSON file or GLB, with one value of its JSON changed or deleted."""
    start, length = (
        (20, struct.unpack_from("<I", content, 12)[0]) if content[:4] == b"glTF" else (0, len(content))
    )
    document = json.loads(content[start : start + length])
    container, key = random.choice(list(slots(document)))
    container[key] = random.choice(ODD_VALUES)
    if random.random() < 0.2:
        del container[key]
    text, rest = w.padded(document), content[start + length :]
    head = content[:8] + struct.pack("<2I", 20 + len(text) + len(rest), len(text)) + content[16:20]
    return head + text + rest if start else text


@pytest.mark.parametrize(
    ("write", "pattern"),
    [
        (dialects.nested_transforms_and_multiple_contents, "inner/tileset.json"),
        (dialects.nested_transforms_and_multiple_contents, "a.glb"),
        (dialects.implicit_quadtree, "tileset.json"),
        (dialects.glb_1_with_cesium_rtc, "*.glb"),
        (dialects.gltf_with_its_files_beside_it, "*.gltf"),
        (scene_layer("1.6"), "layer/index.json"),
        (scene_layer("1.6"), "nodes/1/index.json"),
        (scene_layer("1.6"), "shared/index.json"),
        (scene_layer("1.7"), "layer/index.json"),
        (scene_layer("1.8"), "nodepages/0/*"),
        *(
            (changed_glb(change), "*.glb")
            for change in (
                dialects.sparse,
                dialects.draco,
                dialects.quantised,
                dialects.meshopt_streams,
                dialects.turned_and_mirrored_by_nodes,
                dialects.mirrored_texture,
            )
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_values_in_sound_json(folder, write, pattern):
    survives(folder, write, pattern, with_odd_value)


@pytest.mark.parametrize(
    "bug", [AttributeError, TypeError, KeyError, IndexError, ValueError, ZeroDivisionError]
)
@pytest.mark.parametrize(
    ("write", "module", "function"),
    [
        (dialects.compound_crs, obj_text, "_triangles"),
        (dialects.compound_crs, sidecars, "_value"),
        (ply("ascii"), ply_reader, "_columns"),
        (dialects.composite, tile_content, "_b3dm"),
        (dialects.composite, tree, "_uris"),
        (dialects.implicit_quadtree, implicit, "_bits"),
        (changed_glb(dialects.sparse), accessors, "_strided"),
        (scene_layer("1.6"), i3s_nodes, "_pixels"),
        (scene_layer("1.8"), i3s_geometry, "_real"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bug_in_a_reader_is_not_called_damage(folder, monkeypatch, write, module, function, bug):
    monkeypatch.setattr(module, function, Mock(side_effect=bug("planted")))
    with pytest.raises(bug, match="planted"):
        load_or_refuse(write(folder))


def test_the_fuzzing_fails_on_a_planted_bug(folder, monkeypatch):
    monkeypatch.setattr(obj_text, "_tidy", lambda block: None)
    with pytest.raises(TypeError, match="NoneType"):
        survives(folder, dialects.compound_crs, "*.obj", with_odd_bytes)
