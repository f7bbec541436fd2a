"""`render`, on scenes whose colours and heights are known at every place."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from geopandas import GeoSeries
from pyproj import Transformer
from scipy import ndimage

import opencity
from opencity import OpenCityError
from opencity.reporting import Reporter
from opencity.views import overhead, relief
from sources import city_writers
from sources import writers as w
from sources.scene import CRS_CODE, FACES, ORIGIN, colour_at
from sources.test_city_ground import houses
from sources.test_ortho import RGB, raster
from support.running import write_as_one_block

QUIET = {"reporter": Reporter()}
WEST, SOUTH = 392_000, 5_820_000
_X, _Y = np.meshgrid(np.arange(0.25, 200, 0.5), np.arange(149.75, 0, -0.5))
HALL = (abs(_X - 60) < 30) & (abs(_Y - 75) < 20)
HOUSE = (abs(_X - 150) < 8) & (abs(_Y - 75) < 10)
ABOVE_GROUND = 8 * HALL + (10 - 0.5 * abs(_X - 150)) * HOUSE
"""A flat hall, and a house whose roof has a pitch of 26.6°."""


@pytest.fixture
def mesh(folder):
    w.metadata(folder)
    return w.obj(folder / "a.obj", texel=0.1)


@pytest.fixture
def hillside(folder):
    """An orthophoto and its surface model, on ground that rises 3 m in 100 to the north."""
    place = Affine(0.5, 0, WEST, 0, -0.5, SOUTH + 150)
    colours = np.random.default_rng(0).integers(40, 200, (3, *_X.shape), np.uint8)
    surface = (300 + 0.03 * _Y + ABOVE_GROUND).astype(np.float32)[None]
    photo = raster(folder / "photo" / "photo.tif", colours, place)
    return {"source": photo, "surface": raster(folder / "surface.tif", surface, place), **QUIET}


def shown_pixels(path):
    """Return the places in the scene's own metres, and the colours, of the pixels that show something."""
    with rasterio.open(path) as photo:
        rows, columns = np.nonzero(photo.dataset_mask())
        xy = photo.transform @ (columns + 0.5, rows + 0.5)
        places = Transformer.from_crs(photo.crs, CRS_CODE, always_xy=True).transform(*xy)
        return np.column_stack(places) - ORIGIN[:2], photo.read()[:3, rows, columns].T.astype(int)


def read(path):
    with rasterio.open(path) as file:
        return file.read()


@pytest.mark.parametrize("output_crs", [None, "EPSG:3857"])
def test_a_mesh_keeps_its_resolution_and_each_pixel_its_place(mesh, tmp_path, monkeypatch, output_crs):
    monkeypatch.setattr(overhead, "BLOCK", 256)
    done = opencity.render(mesh, tmp_path / "photo.tif", output_crs=output_crs, **QUIET)
    places, colours = shown_pixels(done.output)
    assert done.cell_size == 0.1 and len(places) == pytest.approx(600 * 400, rel=0.01)
    assert np.abs(colours - colour_at(places.clip(0, 60))).max() <= 1
    with rasterio.open(done.output) as photo:
        assert photo.profile["tiled"] and photo.overviews(1) and photo.colorinterp[3].name == "alpha"


def test_an_orthophoto_comes_back_pixel_for_pixel(hillside, tmp_path):
    rgba = read(opencity.render(output=tmp_path / "photo.tif", **hillside).output)
    assert (rgba[:3] == read(hillside["source"])).all() and (rgba[3] == 255).all()


def test_only_the_area_is_drawn(mesh, tmp_path):
    triangle = shapely.Polygon(np.add(ORIGIN[:2], [(10, 10), (50, 10), (10, 30)]))
    area = GeoSeries([triangle], crs=CRS_CODE).to_crs(4326).to_frame("geometry")
    done = opencity.render(mesh, tmp_path / "a.tif", heights=tmp_path / "h.tif", area=area, **QUIET)
    places, _ = shown_pixels(done.output)
    assert len(places) == pytest.approx(triangle.area / 0.1**2, rel=0.01)
    assert shapely.contains_xy(triangle.buffer(0.01), places + ORIGIN[:2]).all()
    assert (np.isfinite(read(done.heights)) == (read(done.output)[3] > 0)).all()


def test_what_is_missing_has_no_colour_and_no_height(folder, tmp_path):
    w.metadata(folder)
    w.obj(folder / "south.obj", faces=FACES[:24])
    w.obj(folder / "north.obj", faces=FACES[24:]).with_suffix(".png").unlink()
    done = opencity.render(folder, tmp_path / "a.tif", heights=tmp_path / "h.tif", skip_missing=True, **QUIET)
    places, _ = shown_pixels(done.output)
    assert places[:, 1].max() == pytest.approx(20, abs=0.3)
    assert np.isfinite(read(done.heights)).sum(axis=(1, 2)).tolist() == [len(places)] * 2


def test_heights_and_slopes_on_a_hillside_whatever_the_blocks(hillside, tmp_path, monkeypatch):
    whole = read(opencity.render(output=tmp_path / "a.tif", heights=tmp_path / "h.tif", **hillside).heights)
    height, slope = whole
    near_walls = ndimage.morphological_gradient(ABOVE_GROUND, 7) > 4
    assert abs(height - ABOVE_GROUND)[~near_walls].max() < 0.5
    assert height[150, [120, 292, 380]] == pytest.approx([8, 8.1, 0], abs=0.3)
    assert slope[150, [120, 292, 380]] == pytest.approx([1.7, 26.6, 1.7], abs=0.5)
    assert 'maximumLabel="10 m above ground"' in (tmp_path / "h.qml").read_text()
    for module in (overhead, relief):
        monkeypatch.setattr(module, "BLOCK", 96)
    monkeypatch.setattr(relief, "write_geotiff", write_as_one_block)
    cut = read(opencity.render(output=tmp_path / "b.tif", heights=tmp_path / "i.tif", **hillside).heights)
    assert np.abs(cut - whole).max() <= 0.25


def test_a_roof_that_fills_the_extent_stands_on_the_ground_outside_it(hillside, tmp_path):
    roof = WEST + 50, SOUTH + 70, WEST + 70, SOUTH + 80
    done = opencity.render(output=tmp_path / "a.tif", heights=tmp_path / "h.tif", extent=roof, **hillside)
    assert (done.width, done.height) == (40, 20)
    assert read(done.heights)[0] == pytest.approx(8, abs=0.4)


def test_a_hole_in_the_surface_model_has_colour_but_no_height(hillside, tmp_path):
    hole = (_X > 180) & (_Y < 30)
    with rasterio.open(hillside["surface"], "r+") as surface:
        surface.write(np.where(hole, np.nan, surface.read()))
    done = opencity.render(output=tmp_path / "a.tif", heights=tmp_path / "h.tif", **hillside)
    unknown = np.isnan(read(done.heights))
    inside = ndimage.binary_erosion(hole, np.ones((3, 3)))  # The rim takes its neighbours' heights.
    assert unknown[:, inside].all() and not unknown[:, ~hole].any() and read(done.output)[3].all()


def test_a_city_model_has_heights_only_on_a_ground_which_no_output_replaces(folder, tmp_path):
    outputs = {"output": tmp_path / "a.tif", "heights": tmp_path / "h.tif", **QUIET}
    model = city_writers.save(folder, houses())
    ground = raster(folder / "photo" / "photo.tif")
    with rasterio.open(opencity.render(model, ground=ground, **outputs).heights) as heights:
        (roof, _), (yard, _) = heights.sample(np.add(ORIGIN[:2], [(6, 6), (30, 20)]))
    assert roof > 7 and yard < 1.5
    before = ground.read_bytes()
    for command in (opencity.render, opencity.inspect):
        with pytest.raises(OpenCityError, match="replace an input"):
            command(model, ground, ground=ground, **QUIET)
    assert ground.read_bytes() == before


def test_a_city_model_with_no_ground_has_no_heights(data, tmp_path, own_cache):
    with pytest.raises(OpenCityError, match="no ground to measure from"):
        opencity.render(
            data / "formats/plateau-citygml", tmp_path / "a.tif", heights=tmp_path / "h.tif", **QUIET
        )


def test_refusals_leave_earlier_results_whole(mesh, folder, tmp_path, monkeypatch):
    outputs = {"output": tmp_path / "a.tif", "heights": tmp_path / "h.tif"}
    opencity.render(mesh, **outputs, cell_size=1, **QUIET)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(OpenCityError, match="an orthophoto, which has no heights"):
        opencity.render(raster(folder / "flat" / "flat.tif", RGB), **outputs, **QUIET)
    with pytest.raises(OpenCityError, match="the area misses"):
        opencity.render(mesh, **outputs, extent=(0, 0, 9, 9), **QUIET)

    class Cancel(Reporter):
        def progress(self, stage, fraction):
            if stage == "Finding the ground":
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        opencity.render(mesh, **outputs, cell_size=0.5, reporter=Cancel())
    monkeypatch.setattr("shutil.disk_usage", lambda folder: type("Usage", (), {"free": 1000}))
    with pytest.raises(OpenCityError, match="of free space"):
        opencity.render(mesh, **outputs, **QUIET)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before
