"""The names by which a mesh's files refer to each other, in any code page and with any legal character."""

import json
import sys
import zipfile
from urllib.parse import quote

import pytest

from sources import writers as w
from sources.scene import assert_is_scene, opened, refused, texture

NAMES = [
    ("Straße é", "cp1252"),
    ("Łódź 2", "cp1250"),
    ("крыша", "cp1251"),
    ("στέγη", "cp1253"),
    ("çatı", "cp1254"),
    ("模型_01", "gbk"),
    ("テクスチャ", "cp932"),
    ("지붕", "cp949"),
]
ODD_NAMES = [
    "!a",
    "100%",
    "a%20b",
    "a#b",
    "{x}",
    "[1]",
    *(["a?b", "12:30"] if sys.platform != "win32" else []),
]


def delivery(folder, name, encoding):
    w.metadata(folder)
    mesh = w.obj(folder / "scene.obj")
    (folder / "scene.png").unlink()
    w.put(folder / name / f"{name}.png", texture())
    w.put(folder / "scene.mtl", f"newmtl ground\nmap_Kd {name}\\{name}.PNG\n".encode(encoding))
    return mesh


def zipped(folder, encoding):
    """A zip as Windows makes it, with names in a code page and no mark that says so."""

    class Unmarked(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for file in folder.rglob("*.*"):
            archive.writestr(Unmarked(file.relative_to(folder).as_posix()), file.read_bytes())
    return folder.with_suffix(".zip")


@pytest.mark.parametrize(("name", "encoding"), NAMES)
def test_a_name_in_any_code_page_is_found_on_disk_and_in_zips(folder, name, encoding):
    for written in (encoding, "utf-8"):
        assert_is_scene(opened(delivery(folder / written, name, written)))
        for stored in (encoding, "utf-8"):
            assert_is_scene(opened(zipped(folder / written, stored)))


def test_a_zip_and_its_mesh_may_use_different_code_pages(folder):
    delivery(folder, "Straße é", "cp1252")
    assert_is_scene(opened(zipped(folder, "cp850")))


def test_a_name_that_fits_two_files_needs_the_encoding(folder):
    mesh = delivery(folder, "стена", "cp1251")
    w.put(folder / "стена/крыша.png", b"the wrong image")
    refused(mesh, "fits both.*`encoding`")
    assert_is_scene(opened(mesh, encoding="cp1251"))


def test_a_name_that_fits_two_files_of_a_zip_needs_the_encoding(folder):
    delivery(folder, "стена", "utf-8")
    w.put(folder / "стена/крыша.png", b"the wrong image")
    refused(zipped(folder, "cp866"), "fits both.*`encoding`")
    assert_is_scene(opened(zipped(folder, "cp866"), encoding="cp866"))


def test_one_texture_does_not_stand_in_for_a_missing_one(folder):
    mesh = delivery(folder, "ä", "cp1252")
    w.put(mesh, mesh.read_text() + "usemtl roof\nf 1/1 2/2 9/9\n")
    w.put(folder / "scene.mtl", "newmtl ground\nmap_Kd ä/ä.png\nnewmtl roof\nmap_Kd ä/ö.png".encode("cp1252"))
    refused(mesh, "two of the names.*`encoding`")
    refused(mesh, "missing", encoding="cp1252")


def test_an_unknown_encoding_is_named(folder):
    refused(delivery(folder, "a", "ascii"), "`encoding`: 'ansi-7'", encoding="ansi-7")


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("spelled", [quote, str])
def test_any_legal_name_works_in_a_uri_escaped_or_not(folder, name, spelled):
    gltf = w.centred_gltf()
    gltf.json |= {
        "buffers": [{"uri": spelled(f"{name}.bin")}],
        "images": [{"uri": spelled(f"{name}.png")}],
        "extensions": {"CESIUM_RTC": {"center": w.CENTRE.tolist()}},
    }
    city = folder / name
    w.put(city / f"{name}.bin", gltf.body)
    w.put(city / f"{name}.png", texture())
    w.put(city / f"{name}.gltf", json.dumps(gltf.json))
    assert_is_scene(opened(w.tileset(city / "tileset.json", w.tile(spelled(f"{name}.gltf")))))
    assert_is_scene(opened(w.zipped(city, folder / f"{name}.zip")))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_legal_name_works_for_an_obj(folder, name):
    w.metadata(folder / name)
    assert_is_scene(opened(w.obj(folder / name / f"{name}.obj")))
