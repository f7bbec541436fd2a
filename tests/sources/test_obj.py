"""OBJ deliveries as Windows and its programs write them."""

import os
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencity.sources import files
from opencity.sources.models import obj_text, pieces, splitting
from sources import writers as w
from sources.scene import (
    FACES,
    LOCAL,
    UV,
    assert_is_scene,
    colour_at,
    face_colours,
    meshes,
    opened,
    refused,
    texture,
)

SPELLINGS = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR alone": lambda text: text.replace("\n", "\r"),
    "tabs and indents": lambda text: text.replace(" ", " \t").replace("\n", " \n  "),
    "comments": lambda text: "# v 1 2 3\n" + re.sub(r"(\d)\n", r"\1 # f of v\n\n", text),
    "normals": lambda text: "vn 0 0 1\ng a\ns off\n" + re.sub(r"(\d+/\d+)", r"\1/1", text),
    "third texture coordinate": lambda text: re.sub(r"(vt .*)", r"\1 0", text),
    "decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text),
    "counting backwards": lambda text: re.sub(
        r"(\d+)/\d+", lambda m: f"{int(m[1]) - 36}/{int(m[1]) - 36}", text
    ),
    "continued lines": lambda text: re.sub(r"(f \S+) ", "\\1 \\\\\n", text),
    "no last line feed": str.rstrip,
    "other case of material": lambda text: text.replace("usemtl ground", "usemtl GROUND"),
}


@pytest.fixture
def mesh(folder):
    w.metadata(folder)
    return w.obj(folder / "scene.obj")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(mesh, spelling):
    assert_is_scene(opened(w.put(mesh, SPELLINGS[spelling](mesh.read_text()))))


@given(size=st.integers(1, 300))
def test_blocks_may_end_anywhere(size):
    text = SPELLINGS["counting backwards"](w.obj_text()).replace("\n", "\r\n").encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(obj_text, "blocks", lambda file: files.blocks(file, size + 3))
        parsed = obj_text.parse_obj(files.Entry(Path("a.obj"), data=text))
    assert np.allclose(np.concatenate(parsed.vertices), LOCAL, atol=1e-5)
    assert (np.concatenate(parsed.corners["ground"]) == FACES[..., None]).all()


@pytest.mark.parametrize(
    ("written", "stored", "encoding"),
    [
        ("Textures\\My Façade.PNG", "textures/my façade.png", "utf-8-sig"),
        ("façade.png", unicodedata.normalize("NFD", "façade.png"), "utf-8"),
        ("Straße é.png", "Straße é.png", "cp1252"),
        ("纹理.png", "纹理.png", "gbk"),
        ("D:\\Projekte\\Export\\tex\\a.png", "tex/a.png", "ascii"),
        ('"a b.png"', "a b.png", "ascii"),
        ("-s 1 1 1 -o 0 0 -bm 0.5 -clamp on 2 a.png", "2 a.png", "ascii"),
    ],
)
def test_texture_names(mesh, written, stored, encoding):
    w.put(mesh.parent / stored, texture())
    w.put(mesh.with_suffix(".mtl"), f"newmtl ground\r\n\tmap_kd {written}\r\n".encode(encoding))
    assert_is_scene(opened(mesh))


def test_vertex_colours(mesh):
    lines = [
        f"v {x} {y} {z} {r} {g} {b}" for x, y, z, r, g, b in np.column_stack([LOCAL, colour_at(LOCAL) / 255])
    ]
    assert_is_scene(
        opened(w.put(mesh, "\n".join(lines + [f"f {a}//1 {b}//1 {c}//1" for a, b, c in FACES + 1])))
    )


def test_grey_filler_is_no_data_and_a_plain_colour_stays(mesh):
    w.put(mesh, mesh.read_text() + "usemtl untextured\nf 1 2 9\nusemtl water\nf 2 3 10\n")
    library = mesh.with_suffix(".mtl")
    w.put(library, library.read_text() + "newmtl untextured\nKd 0.5 0.5 0.5\nnewmtl water\nKd 0 0.2 1\n")
    _, filler, water = meshes(opened(mesh))
    assert face_colours(filler)[0, 3] == 0
    assert face_colours(water).tolist() == [[0, 51, 255]]


def test_a_missing_texture_is_named_or_left_out_and_noticed_once_restored(folder):
    w.metadata(folder)
    w.obj(folder / "a.obj", faces=FACES[:24])
    w.obj(folder / "b.obj", faces=FACES[24:]).with_suffix(".png").unlink()
    refused(folder, r"missing: .*b\.png.*`skip_missing`")
    source = opened(folder, skip_missing=True)
    assert source.missing == (str(folder / "b.png"),)
    seen, unseen = meshes(source)
    assert seen.texture.shape[2] == 3 and not unseen.texture[..., 3].any()
    w.put(folder / "b.png", texture())
    assert_is_scene(opened(folder))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scene.obj", b"", "is empty"),
        ("scene.obj", w.obj_text()[:500], "no triangles|cut off"),
        ("scene.obj", w.obj_text()[:-12], "cut off"),
        ("scene.obj", w.obj_text() + "f 1/1 2/2 99/3\n", "vertex that does not exist"),
        ("scene.obj", w.obj_text().replace("v 0.0000000000", "v nan", 1), "not a number"),
        ("scene.obj", w.obj_text().replace("mtllib", "# "), "no textures"),
        ("scene.png", texture()[:-200], "scene.png: the image is cut off"),
        ("scene.png", texture(format="JPEG")[:-200], "scene.png: the image is cut off"),
        ("scene.png", b"GIF image", "not JPEG, PNG"),
        ("scene.mtl", "newmtl gro", "missing: material ground of .*scene.obj"),
        ("scene.mtl", "newmtl ground\nmap_Kd gone.jpg", "gone.jpg"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_files_are_refused_at_opening(mesh, name, content, message):
    w.put(mesh.with_name(name), content)
    refused(mesh, message)


@pytest.mark.parametrize("names", ["Tile_L{}.obj", "L{}/Tile.obj", "Tile_LOD{}.obj"])
@pytest.mark.parametrize(("resolution", "columns"), [(0.6, 120), (0.3, 240), (0.05, 480)])
def test_the_coarsest_level_that_is_fine_enough(folder, names, resolution, columns):
    w.metadata(folder)
    for level, texel in ((17, 0.5), (18, 0.25), (19, 0.125)):
        w.put(path := w.obj(folder / names.format(level), texel=texel), path.read_text() + "#" * level)
    source = opened(folder, resolution)
    assert_is_scene(source)
    assert meshes(source)[0].texture.shape[1] == columns


def test_a_quadtree_keeps_the_coarse_tiles_that_nothing_refines(folder):
    w.metadata(folder)
    tiles = {
        "L17": FACES,
        "L18_0": FACES[:24],
        "L18_1": FACES[24:],
        "L19_00": FACES[:12],
        "L19_01": FACES[12:24],
    }
    for name, faces in tiles.items():
        w.obj(folder / f"Tile_+1_+2_{name}.obj", faces=faces, texel=0.25 if "L19" in name else 0.5)
    source = opened(folder)
    assert_is_scene(source)
    assert len(source.parts) == 3


def test_map_sheets_called_l12_and_l13_are_both_kept(folder):
    w.metadata(folder)
    w.obj(folder / "sheet_L12.obj", faces=FACES[:24])
    w.obj(folder / "sheet_L13.obj", faces=FACES[24:])
    assert_is_scene(opened(folder))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_fine_texture_is_reduced_but_stays_finer_than_the_views(mesh, format):
    w.put(mesh.with_suffix(".png"), texture(0.04, format))
    source = opened(mesh)
    assert_is_scene(source)
    assert meshes(source)[0].texture.shape == (250, 375, 3)


def test_a_large_mesh_is_parsed_once_into_small_parts_with_their_own_cut_of_the_texture(mesh, monkeypatch):
    monkeypatch.setattr(splitting, "MOST_TRIANGLES", 6)
    source = opened(mesh)
    assert_is_scene(source)
    assert len(source.parts) == 8
    assert sum(each.texture.size for each in meshes(source)) < 0.4 * 8 * 240 * 160 * 3
    monkeypatch.setitem(pieces.READERS, ".obj", None)
    assert [part.key for part in opened(mesh).parts] == [part.key for part in source.parts]


def test_a_damaged_cache_is_made_again(mesh, own_cache):
    opened(mesh)
    next(own_cache.rglob("*.npz")).unlink()
    assert_is_scene(opened(mesh))


def test_the_fingerprint_follows_the_content_and_not_the_path(mesh, folder):
    seen = [opened(mesh).fingerprint]
    assert opened(shutil.copytree(folder, folder.with_name("copy"))).fingerprint == seen[0]
    for change in (
        lambda: w.put(mesh, mesh.read_text().replace(f"vt {UV[1, 0]:.6f}", "vt 0.166000", 1)),
        lambda: w.put(mesh.with_suffix(".png"), texture(0.5)),
        lambda: w.metadata(folder, origin=[392001, 5820000, 40]),
    ):
        change()
        seen.append(opened(mesh).fingerprint)
    assert len(set(seen)) == 4


def test_an_edit_that_keeps_the_size_and_time_is_noticed(mesh):
    before = opened(mesh).fingerprint
    status = mesh.stat()
    w.put(mesh, mesh.read_bytes().replace(b"vt 0.166667", b"vt 0.166000", 1))
    os.utime(mesh, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert opened(mesh).fingerprint != before
