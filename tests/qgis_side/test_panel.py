"""The search panel in the QGIS application, with the real backend and model, on the sample town."""

import os
import shutil
import signal
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import psutil
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.features import rasterize
from scipy import ndimage

import opencity
from qgis_side.props import HOSTILE, SOUTH, WEST
from support.explore import QUIET

pytestmark = pytest.mark.slow
both_releases = pytest.mark.parametrize("window", ["recent", "oldest"], indirect=True)

TOWN = WEST, SOUTH, WEST + 300, SOUTH + 300
ROOFS = "red roof"
LIVE = "red roof (live)"
POOL = 13
"""FLAIR labels swimming pools so."""


@pytest.fixture(scope="module")
def backdrop(write_raster, tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("backdrop") / "photo.tif", np.eye(3), cell=100)


@pytest.fixture(scope="module")
def roof(town_cloud):
    """The middle of the surest red roof that is small enough for one click to drop it."""
    finds = opencity.open_cloud(town_cloud).find(ROOFS, **QUIET)
    return shapely.maximum_inscribed_circle(finds[finds.area_m2 < 500].geometry.iloc[0]).coords[0]


@pytest.fixture
def panel(window, town_cloud, backdrop):
    """The window, with the panel open on the whole town."""
    window.add_raster(backdrop)
    window.open_panel()
    window.choose(town_cloud)
    window.wait()
    return window


def result(window):
    window.wait()
    return window.get("find.result.text")


def count(window):
    return int(result(window).replace("None", "0").split()[0])


def keep(window, page="find"):
    """Press Keep, and return the parameters that the history has of it."""
    earlier = len(window.history())
    window.push(f"{page}.keep_button")
    window.wait()
    (entry,) = window.history()[earlier:]
    assert entry["results"], window.words()
    return entry["parameters"]["inputs"]


def is_shown(window, x, y):
    """Return whether the live layer draws anything at a place."""
    painted, transform = painted_pixels(window)
    return bool(painted[rasterio.transform.rowcol(transform, x, y)])


def painted_pixels(window):
    window.wait()
    west, _, east, north = window.draw_live_layer(window.profile / "live.png")
    painted = np.asarray(Image.open(window.profile / "live.png").getchannel("A")) > 0
    size = (east - west) / painted.shape[1]
    return painted, rasterio.Affine(size, 0, west, 0, -size, north)


def test_a_phrase_gives_one_layer_that_follows_the_slider_and_the_map(panel, lake):
    panel.type("volcano")
    assert result(panel) == "None found"
    panel.type("water", "find.field", False)  # A pause in typing asks too.
    assert count(panel) == 1
    assert is_shown(panel, *lake)
    panel.type(ROOFS)
    usual = count(panel)
    assert panel.layers() == {LIVE: True}
    assert not is_shown(panel, *lake)

    area = painted_pixels(panel)[0].sum()
    at_once = panel.slide(95)
    assert at_once == result(panel)
    assert 0 < count(panel) < usual
    assert painted_pixels(panel)[0].sum() < area
    panel.slide(50)

    panel.look_at([WEST, SOUTH, WEST + 100, SOUTH + 100])
    assert count(panel) < usual
    panel.look_at([WEST + 5000, SOUTH, WEST + 5100, SOUTH + 100])
    assert result(panel) == "The cloud is out of view"
    panel.push("chooser.zoom")
    assert count(panel) == usual
    panel.toggle_panel()
    assert panel.layers() == {}


@both_releases
def test_the_map_at_full_zoom_is_what_keep_writes(panel, town_cloud, lake, tmp_path):
    panel.type(ROOFS)
    panel.slide(30)
    panel.push("find.teaching.buttons:yes")
    panel.click_map(*lake)
    panel.click_map(WEST + 20, SOUTH + 20, "RightButton")
    whole = result(panel)
    panel.look_at([lake[0] - 50, lake[1] - 90, lake[0] + 50, lake[1] + 10])
    painted, transform = painted_pixels(panel)
    live = shutil.copy(panel.get("workspace.live.layer.source"), tmp_path)

    inputs = keep(panel)
    assert (inputs["CLOUD"], inputs["POSITIVE"], inputs["THRESHOLD"]) == (str(town_cloud), ROOFS, 0.3)
    assert panel.layers() == {LIVE: False, ROOFS: True}
    assert panel.get("find.kept.text").startswith(f"{whole} in the whole cloud")
    finds = gpd.read_file(inputs["OUTPUT"]).union_all()
    with rasterio.open(live) as raster:
        written = rasterize([finds], raster.shape, transform=raster.transform) > 0
        assert (written == np.isin(raster.read(1) % 128, range(30, 101))).all()
    pixel = transform.a  # QGIS resamples that file, which moves an edge by up to a pixel each way.
    inner, outer = (
        rasterize([finds.buffer(pixels * pixel)], painted.shape, transform=transform) > 0
        for pixels in (-2, 2)
    )
    assert inner.sum() > 5000
    assert painted[inner].all()
    assert not painted[~outer].any()


def test_each_click_moves_the_map_and_can_be_undone(panel, roof):
    panel.type(ROOFS)
    panel.push("find.teaching.buttons:no")
    panel.click_map(*roof)
    assert not is_shown(panel, *roof)
    assert panel.marks() == [pytest.approx(roof, abs=1)]
    panel.click_map(*roof, "RightButton")  # It takes the place of the first.
    assert [label for *_, label in panel.examples(ROOFS)] == ["yes"]
    assert is_shown(panel, *roof)
    panel.press_on("map", "Backspace")
    assert not is_shown(panel, *roof)
    panel.push("find.teaching.clear_button")
    assert panel.marks() == []
    panel.push("find.teaching.undo_button")
    assert len(panel.marks()) == 1

    before = panel.extent()
    panel.drag_map(roof, [roof[0] - 40, roof[1]])
    assert panel.extent()[0] == pytest.approx(before[0] + 40, abs=2)
    panel.click_map(TOWN[2] + 20, roof[1])
    assert "That place lies outside the cloud." in panel.words()
    assert len(panel.marks()) == 1


def test_a_map_in_degrees_shows_and_teaches_the_same_places(panel, roof):
    place = gpd.GeoSeries([shapely.Point(roof)], crs=25832).to_crs(4326)[0].coords[0]
    panel.set_crs("EPSG:4326")
    panel.push("chooser.zoom")
    panel.type(ROOFS)
    assert is_shown(panel, *place)
    panel.push("find.teaching.buttons:no")
    panel.click_map(*place)
    assert panel.examples(ROOFS)[0][:2] == pytest.approx(roof, abs=2)
    assert not is_shown(panel, *place)


@both_releases
def test_a_review_by_keyboard_starts_at_the_least_sure_and_teaches(panel):
    panel.type(ROOFS)
    panel.wait()
    start = panel.extent()
    panel.push("find.review.button")
    panel.wait()
    confidences = [float(text.split()[1].rstrip(",")) for text in panel.review_details()]
    assert confidences == sorted(confidences) and confidences[0] < confidences[-1]
    west, south, east, north = panel.extent()
    assert east - west < 100

    panel.press("N")
    ((x, y, label),) = panel.examples(ROOFS)
    assert (west < x < east, south < y < north, label) == (True, True, "no")
    panel.press("Right")
    panel.press_on("map", "Y")
    assert [label for *_, label in panel.examples(ROOFS)] == ["no", "yes"]
    panel.press("Backspace", "Escape")
    assert panel.examples(ROOFS) == [[x, y, "no"]]
    assert panel.extent() == pytest.approx(start)
    assert not is_shown(panel, x, y)


@both_releases
def test_a_killed_backend_loses_no_click(panel, roof):
    panel.type(ROOFS)
    panel.wait()
    victim = panel.backend_id()
    os.kill(victim, signal.SIGSTOP)  # The window goes on, and the click cannot be answered before the kill.
    panel.push("find.teaching.buttons:no")
    panel.click_map(*roof)
    assert panel.get("workspace.client.is_waiting")
    os.kill(victim, signal.SIGKILL)
    assert not is_shown(panel, *roof)
    assert panel.backend_id() not in (None, victim)
    assert panel.get("note.text") == ""


@both_releases
def test_a_removed_layer_stays_away_until_the_next_question(panel):
    panel.type(ROOFS)
    usual = count(panel)
    panel.remove_layer(LIVE)
    panel.look_at([WEST, SOUTH, WEST + 100, SOUTH + 100])
    assert count(panel) < usual
    assert panel.layers() == {}
    panel.type("water")
    panel.wait()
    assert panel.layers() == {"water (live)": True}


@both_releases
def test_a_project_that_is_closed_in_mid_search_gets_no_answer(panel, town_cloud):
    backend = panel.backend_id()
    os.kill(backend, signal.SIGSTOP)
    panel.type(ROOFS)
    panel.push("find.keep_button")
    panel.close_project()
    os.kill(backend, signal.SIGCONT)
    panel.wait()
    assert (panel.layers(), panel.get("find.field.text"), result(panel)) == ({}, "", "")
    assert not panel.get("workspace.project.isDirty")
    panel.choose(town_cloud)
    panel.type("water")
    assert count(panel) == 1
    assert list(panel.layers()) == ["water (live)"]


@both_releases
def test_a_project_keeps_its_question_but_not_the_live_layer(window, town_cloud, backdrop, lake, tmp_path):
    home = tmp_path / "Jörg Müller"
    home.mkdir()
    window.add_raster(shutil.copy(backdrop, home))
    window.open_panel()
    window.choose(shutil.copytree(town_cloud, home / "東京.opencity"))
    window.type("water")
    window.type(ROOFS)
    window.wait()
    window.slide(70)
    window.push("find.teaching.buttons:yes")
    window.click_map(*lake)
    saved = result(window), window.marks()
    window.save_project(home / "town.qgz")
    window.wait()
    assert window.layers() == {LIVE: True}
    assert not window.get("workspace.project.isDirty")
    assert not window.get("workspace.live.layer.isTemporary")  # QGIS would ask about it at each closing.
    with zipfile.ZipFile(home / "town.qgz") as project:
        assert b"live" not in project.read("town.qgs")

    window.toggle_panel()
    window.open_project(home.rename(tmp_path / "moved") / "town.qgz")
    assert window.layers() == {}
    window.open_panel()
    assert (result(window), window.marks()) == saved
    assert (window.get("find.slider.value"), window.layers()) == (70, {LIVE: True})
    assert window.get("history") == [ROOFS, "water"]
    assert window.get("chooser.list.currentText").startswith("東京")
    assert not window.get("workspace.project.isDirty")


def test_the_locator_and_the_history_bring_a_question_back(panel, lake):
    panel.type("water")
    panel.push("find.teaching.buttons:no")
    panel.click_map(*lake)
    panel.toggle_panel()
    panel.locate(f"see {ROOFS}")
    assert count(panel) > 1
    assert (panel.layers(), panel.marks()) == ({LIVE: True}, [])
    panel.press_on("find.field", "Up")
    assert (panel.get("find.field.text"), len(panel.marks())) == ("water", 1)


def test_conditions_on_height_narrow_the_finds_and_reach_keep(panel):
    panel.type("building")
    everything = result(panel)
    panel.set_collapsed("find.conditions", False)
    panel.type("9", "find.conditions.limits:min_height")
    higher = result(panel)
    assert 0 < int(higher.split()[2]) < int(everything.split()[2])
    assert keep(panel)["MIN_HEIGHT"] == 9
    assert panel.get("find.kept.text").startswith(higher)


def test_a_users_text_stays_text(panel, tmp_path):
    panel.type(HOSTILE)
    panel.wait()
    assert list(panel.layers()) == [f"{HOSTILE} (live)"]
    assert panel.menu_texts("find.history") == [HOSTILE.replace("&", "&&")]
    panel.choose(tmp_path / "<b>gone<i>.opencity")
    panel.wait()
    assert "<b>gone<i>.opencity" in panel.get("note.text")
    assert panel.rich_labels() == []


def test_land_cover_learns_by_class_and_its_sample_narrows_the_intervals(panel, lake):
    panel.open_panel("cover")
    panel.wait()
    bare = panel.get("cover.teaching.buttons:bare ground/text")
    panel.push("cover.teaching.buttons:bare ground")
    panel.click_map(*lake)
    panel.wait()
    assert panel.get("cover.teaching.buttons:bare ground/text") != bare
    with rasterio.open(keep(panel, "cover")["OUTPUT"]) as raster:
        assert next(raster.sample([lake]))[0] == 5

    panel.open_panel("sample")
    panel.push("sample.draw_button")
    panel.wait()
    panel.push("sample.label_button")
    assert not any(panel.layers().values())
    path = panel.history()[-1]["results"]["OUTPUT"]
    points = gpd.read_file(path).sort_values("id")
    with rasterio.open(panel.history()[-2]["results"]["OUTPUT"]) as raster:
        keys = [str(int(cell[0])) for cell in raster.sample(points.get_coordinates().to_numpy())]
    widths = []
    for part in (keys[:30], keys[30:90]):
        panel.press(*part)
        panel.wait()
        share = panel.get("sample.intervals.classes")["building"]
        widths.append(share["high"] - share["low"])
    assert widths[1] < widths[0]
    panel.press("Backspace", "Escape")
    assert all(panel.layers().values())
    assert gpd.read_file(path).label.fillna("").astype(bool).sum() == 89
    assert "building" in Path(keep(panel, "sample")["REPORT"]).read_text(encoding="utf-8")


def test_an_orthophoto_becomes_a_checked_layer_of_pools_in_five_actions(window, data):
    with rasterio.open(data / "orthos/flair/msk/MSK_003022.tif") as mask:
        depth = ndimage.distance_transform_edt(mask.read(1) == POOL)
        x, y = mask.xy(*np.unravel_index(depth.argmax(), depth.shape))
    if window.get("isUserVisible"):
        window.toggle_panel()
    window.new_project()
    window.add_raster(data / "orthos/flair/img/IMG_003022.tif")
    window.look_at([x - 15, y - 15, x + 15, y + 15])

    window.toggle_panel()
    assert any("under a minute" in words for words in window.wait())
    window.push("offer.button")
    window.type("swimming pool")
    assert count(window) > 0
    assert not window.get("find.conditions.has_heights")
    window.push("find.review.button")
    while "All are checked" not in window.wait():
        window.press("Y")
    pools = gpd.read_file(keep(window)["OUTPUT"])
    assert window.actions_taken() == 5
    assert pools.contains(shapely.Point(x, y)).any()
    assert "EXTENT" in window.history()[-2]["parameters"]["inputs"]


def test_a_draft_says_so_and_its_answers_are_renewed_when_it_is_finished(window, data):
    photo = data / "orthos/flair/img/IMG_003022.tif"
    with rasterio.open(photo) as raster:
        x, y = raster.xy(256, 256)
    window.add_raster(photo, "drafted")
    window.look_at([x - 10, y - 10, x + 10, y + 10])
    window.open_panel()
    window.pick("A new cloud")
    window.wait()
    window.press_on("offer.only_draft", "Space")
    window.push("offer.button")
    window.type("tree")
    assert any("come from a draft" in words for words in window.wait())
    assert "tree, draft (live)" in window.layers()
    keep(window)
    assert sum(name.endswith(" (draft)") for name in window.layers()) == 1

    window.push("draft.button")
    assert not any("draft" in words for words in window.wait())
    assert "tree (live)" in window.layers()


def test_with_no_backend_the_panel_points_to_set_up(window, tmp_path):
    if window.get("isUserVisible"):
        window.toggle_panel()
    python = window.set_variable("OPENCITY_PYTHON", tmp_path / "python")
    try:
        window.toggle_panel()
        assert not window.get("body.isVisible")
        window.push("set_up_button")
        assert "set up opencity" in window.get("dialog.windowTitle").lower()
        window.get("dialog.close")
    finally:
        window.set_variable("OPENCITY_PYTHON", python)
    window.wait_for("body.isVisible")


def test_unloading_the_plugin_ends_the_backend_and_leaves_nothing(panel, lake):
    panel.type("water")
    panel.push("find.teaching.buttons:no")
    panel.click_map(*lake)
    panel.wait()
    backend = panel.backend_id()
    maps = Path(panel.get("workspace.map_folder"))
    assert panel.reload_plugin() == {"layers": 0, "marks": 0, "docks": 0, "menus": 0}
    assert not psutil.pid_exists(backend)
    assert not maps.exists()
