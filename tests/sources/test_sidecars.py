"""However people save a sidecar or a material library, it is read rightly or refused by name."""

import re

import numpy as np
import pytest
from pyproj import CRS

from sources import test_dialects as dialects
from sources import writers as w
from sources.scene import CRS_CODE, UV, WORLD, assert_is_scene, opened, refused, texture

SIDECARS = {
    "*.xml": dialects.compound_crs,
    "*.mtl": dialects.compound_crs,
    "*.txt": dialects.open_drone_map_project,
    "*.xyz": dialects.pix4d,
    "*.prj": dialects.pix4d,
    "*.rcInfo": dialects.reality_capture_shifted,
}
SAVED = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR alone": lambda text: text.replace("\n", "\r"),
    "blank lines and trailing spaces": lambda text: "\n" + text.replace("\n", " \t\n\n"),
    "no last line feed": str.rstrip,
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("pattern", SIDECARS)
def test_line_ends_and_marks(folder, pattern, saved):
    path = SIDECARS[pattern](folder)
    (file,) = folder.rglob(pattern)
    w.put(file, SAVED[saved](file.read_text()))
    assert_is_scene(opened(path))


@pytest.mark.parametrize("pattern", [*SIDECARS, "*.obj"][1:])
def test_utf_16_is_refused_with_the_remedy(folder, pattern):
    path = SIDECARS.get(pattern, dialects.compound_crs)(folder)
    (file,) = folder.rglob(pattern)
    w.put(file, file.read_text().encode("utf-16"))
    refused(path, f"{re.escape(file.name)}.*save it as UTF-8")


@pytest.mark.parametrize(
    "offset",
    [
        "392000 5820000,5",
        "392000,0;5820000,5",
        "392000,5820000.5",
        "392000, 5820000.5, 0",
        "3.92E5\t5820000.5",
    ],
)
def test_commas_in_an_offset(folder, offset):
    w.put(folder / "coords.txt", f"EPSG:25833\n{offset}\n")
    assert_is_scene(opened(w.obj(folder / "a.obj", WORLD - [392000, 5820000.5, 0])))


def test_a_prj_may_name_its_crs_in_a_code_page(folder):
    wkt = CRS(CRS_CODE).to_wkt("WKT1_GDAL").replace("UTM zone 33N", "Köpenick")
    w.put(folder / "a.prj", wkt.encode("cp1252"))
    assert_is_scene(opened(w.obj(folder / "a.obj", WORLD)))


def test_materials_that_differ_only_in_case_stay_apart(folder):
    mesh = dialects.compound_crs(folder)
    w.put(folder / "scene.mtl", "newmtl ground\nmap_Kd scene.png\nnewmtl GROUND\nKd 1 0 0\n")
    assert_is_scene(opened(mesh))


@pytest.mark.parametrize("scale", ["0.5", "0,5", "5e-1"])
def test_a_texture_s_scale_in_any_spelling(folder, scale):
    mesh = dialects.compound_crs(folder)
    doubled = iter(np.column_stack([UV[:, 0], 1 - UV[:, 1]]) * 2)
    w.put(mesh, re.sub("vt .*", lambda _: "vt {} {}".format(*next(doubled)), mesh.read_text()))
    w.put(folder / "a.png", texture())
    w.put(folder / "scene.mtl", f"newmtl ground\nmap_Kd -s {scale} {scale} 1 a.png\n")
    assert_is_scene(opened(mesh))
