"""Collars, fill values and painted grey are NoData. White roofs, shadows and drawings stay."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image
from scipy import ndimage

import opencity
from opencity.reporting import Reporter
from opencity.sources.blanks import BlankSearch
from opencity.views.blanks import check_not_uniform
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from sources import writers as w
from sources.scene import CRS_CODE, opened
from support.systems import IS_WINDOWS

pytestmark = pytest.mark.slow

SIZE = 512
WEST, NORTH = 392_000, 5_820_000
PLACE = Affine(0.2, 0, WEST, 0, -0.2, NORTH)
ROW, COLUMN = np.indices((SIZE, SIZE))
NOWHERE = ROW < 0


def grain(shape=(SIZE, SIZE), seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, *shape)), (0, 1.5, 1.5))
    return (120 + 25 * noise / noise.std()).clip(30, 225).astype(np.uint8)


def block(top, left, height, width):
    return (top <= ROW) & (top + height > ROW) & (left <= COLUMN) & (left + width > COLUMN)


def painted(photo, where, fill):
    photo = photo.copy()
    photo[:, where] = np.reshape(fill, (-1, 1))
    return photo


PHOTO = grain()
COLLARS = {
    "strip": COLUMN < 90,
    "frame": ~block(20, 20, 472, 472),
    "slant": COLUMN < 200 - 0.3 * ROW,
    "corner": ROW + COLUMN < 150,
    "rotated": ndimage.rotate(~NOWHERE * np.uint8(1), 12, reshape=False, order=0) == 0,
    "missing tile": block(256, 256, 256, 256),
    "gap": block(0, 240, SIZE, 30),
}
ROOFS = block(150, 300, 200, 150) | block(420, 250, 92, 120)
"""One of 40 × 30 m inside the image, and one that its edge cuts."""


def write(path, bands, transform=PLACE, **profile):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", None, width, height, count, CRS_CODE, transform, bands.dtype, **profile
    ) as file:
        file.write(bands)
    return path


def from_above(source, pixels=SIZE):
    centre = WEST + pixels / 10, NORTH - pixels / 10, 50
    return RayCaster(Scene(source)).render(Camera(centre, 0, 90, pixels, 5))


def assert_left_out(source, blank, fringe=1):
    """The blank is NoData and the rest is shown, apart from `fringe` pixels on either side of its edge."""
    shown = from_above(source, len(blank)).shown
    assert not shown[ndimage.binary_erosion(blank, iterations=fringe, border_value=1)].any()
    assert shown[~ndimage.binary_dilation(blank, iterations=fringe)].all()


def draped(folder, photo, tiles=1, suffix=".png"):
    """The photo on flat ground, as square tiles with a texture each."""
    step = photo.shape[1] // tiles
    for row, column in np.ndindex(tiles, tiles):
        name = f"tile_{row}_{column}"
        piece = photo[:, row * step : (row + 1) * step, column * step : (column + 1) * step]
        Image.fromarray(piece.transpose(1, 2, 0)).save(folder / f"{name}{suffix}", quality=90)
        corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
        lines = [f"v {(column + u) * step / 5} {(v - 1 - row) * step / 5} 0\nvt {u} {v}" for u, v in corners]
        w.put(folder / f"{name}.mtl", f"newmtl a\nmap_Kd {name}{suffix}\n")
        w.put(
            folder / f"{name}.obj", "\n".join([f"mtllib {name}.mtl", *lines, "usemtl a\nf 1/1 2/2 3/3 4/4\n"])
        )
    w.metadata(folder, origin=(WEST, NORTH, 0))
    return folder


@pytest.mark.parametrize("fill", [0, 255, (255, 0, 255), 200], ids=str)
@pytest.mark.parametrize("shape", COLLARS)
def test_a_collar_of_any_shape_and_colour(folder, shape, fill):
    assert_left_out(opened(write(folder / "a.tif", painted(PHOTO, COLLARS[shape], fill))), COLLARS[shape])


@pytest.mark.parametrize("fill", [0, 255, (255, 0, 255)], ids=str)
@pytest.mark.parametrize("shape", ["slant", "rotated", "frame"])
def test_a_collar_with_jpeg_ringing(folder, shape, fill):
    path = write(
        folder / "a.tif",
        painted(PHOTO, COLLARS[shape], fill),
        compress="jpeg",
        photometric="ycbcr",
        tiled=True,
    )
    # Windows' rasterio packs and unpacks JPEG to other pixels, which ring a little further.
    assert_left_out(opened(path), COLLARS[shape], fringe=5 if IS_WINDOWS else 4)


@pytest.mark.parametrize("fill", [0, 255, (20, 43, 59)], ids=str)
def test_flat_roofs_shadows_and_water_stay_even_beside_a_collar_of_their_colour(folder, fill):
    assert_left_out(opened(write(folder / "a.tif", painted(PHOTO, ROOFS, fill))), NOWHERE)
    collar = COLLARS["slant"]
    assert_left_out(opened(write(folder / "b.tif", painted(PHOTO, ROOFS | collar, fill))), collar)


@pytest.mark.parametrize("resolution", [0.2, 0.6])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("u2", 65535),
        ("u2", 0),
        ("u2", 9999),
        ("i2", -9999),
        ("i2", 32767),
        ("f4", -1),
        ("f4", -3.4e38),
        ("f4", np.nan),
    ],
)
def test_a_fill_value_leaves_the_stretch_alone(folder, dtype, fill, resolution):
    deep = PHOTO.astype(dtype) * 16
    collar = COLLARS["slant"]
    plain = from_above(opened(write(folder / "a.tif", deep), resolution))
    source = opened(write(folder / "b.tif", painted(deep, collar, fill)), resolution)
    assert_left_out(source, collar, fringe=8)
    rest = ~ndimage.binary_dilation(collar, iterations=10)
    assert np.abs(from_above(source).rgb.astype(int) - plain.rgb)[rest].max() <= 4


def test_a_fill_value_far_from_the_picture_is_no_data_at_any_size(folder):
    holes = block(100, 100, 6, 6)
    assert_left_out(opened(write(folder / "a.tif", painted(PHOTO.astype("i2") * 16, holes, -9999))), holes)


def test_a_grey_photo_is_grey_and_loses_its_collar(folder):
    source = opened(write(folder / "a.tif", painted(PHOTO[:1], COLLARS["strip"], 0)))
    assert_left_out(source, COLLARS["strip"])
    assert np.abs(from_above(source).rgb[:, 95:] - PHOTO[0, :, 95:, None].astype(int)).max() <= 1


def test_a_wide_collar_is_followed_across_squares(folder):
    row, column = np.indices((2200, 2200))
    collar = column < 1500 - 0.45 * row
    roof = (abs(row - 1024) < 150) & (abs(column - 1800) < 200)
    assert_left_out(opened(write(folder / "a.tif", painted(grain(row.shape), collar | roof, 255))), collar)


@pytest.mark.parametrize("as_vrt", [False, True])
def test_the_sheet_beneath_shows_through_a_collar(folder, as_vrt):
    slant = COLUMN + 0.1 * ROW
    write(folder / "a.tif", painted(PHOTO, slant > 300, 0)[:, :, :340])
    write(folder / "b.tif", painted(PHOTO, slant < 260, 255)[:, :, 180:], PLACE @ Affine.translation(180, 0))
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="{width}" ySize="512"/>'
            f'<DstRect xOff="{left}" yOff="0" xSize="{width}" ySize="512"/></SimpleSource>'
            for name, left, width in (("a.tif", 0, 340), ("b.tif", 180, 332))
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = f"<SRS>{CRS_CODE}</SRS><GeoTransform>{','.join(map(str, PLACE.to_gdal()))}</GeoTransform>"
    xml = f'<VRTDataset rasterXSize="512" rasterYSize="512">{place}{bands}</VRTDataset>'
    picture = from_above(opened(w.put(folder / "all.vrt", xml) if as_vrt else folder))
    assert np.abs(picture.rgb.transpose(2, 0, 1) - PHOTO.astype(int)).max() <= 1


@pytest.mark.parametrize(
    "colours", [[(200, 40, 40), (40, 200, 40), (40, 40, 200), (200, 200, 40)], [60, 100, 150, 200]]
)
def test_a_drawing_stays(folder, colours):
    drawing = PHOTO
    for (row, column), colour in zip(np.ndindex(2, 2), colours, strict=True):
        drawing = painted(drawing, block(256 * row, 256 * column, 256, 256), colour)
    assert_left_out(opened(write(folder / "a.tif", drawing)), NOWHERE)
    assert_left_out(opened(draped(folder, drawing) / "tile_0_0.obj"), NOWHERE)


@pytest.mark.parametrize("tiles", [1, 4])
@pytest.mark.parametrize("fill", [0, 255])
def test_a_mesh_loses_its_collar_and_keeps_a_roof_that_fills_a_tile(folder, tiles, fill):
    collar = COLLARS["slant"]
    photo = painted(PHOTO, collar | block(120, 250, 140, 140), fill)
    assert_left_out(opened(draped(folder, photo, tiles)), collar, fringe=6)


@pytest.mark.parametrize(("grey", "side"), [(128, 20), (127, 20), (180, 100)])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_grey_painted_into_a_texture(folder, grey, side, suffix):
    blank = block(203, 301, 2 * side, 2 * side)
    assert_left_out(opened(draped(folder, painted(PHOTO, blank, grey), suffix=suffix)), blank, fringe=4)


def test_a_large_atlas_is_searched_thinly_and_masked_exactly():
    atlas = np.tile(PHOTO, (1, 4, 4))
    atlas[:, 701:790, 1003:1100] = 128
    (area,) = BlankSearch(atlas, np.ones(atlas.shape[1:], bool), 0.1).flat_areas()
    assert area.mask.sum() == 89 * 97
    assert (atlas[:, area.window[0], area.window[1]][:, area.mask] == 128).all()


@pytest.mark.parametrize("fill", [0, 128, 255, (90, 140, 60)], ids=str)
@pytest.mark.parametrize("mesh", [False, True])
def test_one_colour_is_refused_before_the_work(folder, tmp_path, fill, mesh):
    photo = painted(PHOTO, ~NOWHERE, fill)
    source = draped(folder, photo) if mesh else write(folder / "a.tif", photo)
    with pytest.raises(opencity.OpenCityError, match="blank or all of one colour"):
        opencity.build(source, tmp_path / "a.opencity", reporter=Reporter())
    assert not (tmp_path / "a.opencity").exists()


def test_a_small_picture_in_a_large_collar_is_not_refused(folder):
    photo = np.zeros((3, 2200, 2200), "u2")
    photo[:, 1150:1406, 1150:1406] = PHOTO[:, :256, :256].astype("u2") * 16
    source = opened(write(folder / "a.tif", photo, compress="deflate"))
    check_not_uniform(source)
    assert_left_out(source, photo[0] == 0)


def test_the_preview_shows_a_collar_as_transparent(folder, tmp_path):
    source = write(folder / "a.tif", painted(PHOTO, COLLARS["strip"], 255))
    with rasterio.open(opencity.inspect(source, tmp_path / "p.tif", reporter=Reporter()).preview) as preview:
        alpha = preview.read(4)[2:-2]
    assert not alpha[:, :80].any()
    assert alpha[:, 90:-2].all()


def test_the_sample_town_has_no_blanks(town):
    assert not any(part.has_blanks() for part in opened(town.mesh).parts)


@pytest.mark.parametrize(
    "pattern", ["orthos/flair/img/*.tif", "census/chico/*_7?.tif", "things/solar_farms.tif"]
)
def test_real_photos_have_no_blanks(data, pattern):
    parts = [part for path in data.glob(pattern) for part in opened(path).parts]
    assert parts
    assert not any(part.has_blanks() for part in parts)


def test_quito_loses_its_white_corner_and_keeps_its_white_roof(data):
    source = opened(data / "meshes/quito/tileset.json", crs="EPSG:32717", origin=(773410, 9970650, 2900))
    box = source.bounds
    picture = RayCaster(Scene(source)).render(
        Camera((box.west + 110, box.north - 90, box.top), 0, 90, 220, 1)
    )
    assert not picture.shown[25:55, 25:80].any()
    assert picture.shown[90:, 25:].mean() > 0.999
    assert (picture.rgb[169:179, 181:191] > 220).all()


def test_a_cloud_that_took_a_collar_for_picture_is_mended_by_the_same_build(tmp_path, monkeypatch):
    photo = painted(PHOTO, ROW + COLUMN < 120, 0)[:, :130, :130]
    source = write(tmp_path / "a.tif", photo)
    cloud = tmp_path / "a.opencity"
    with monkeypatch.context() as earlier:
        earlier.setattr(BlankSearch, "flat_areas", lambda *_: iter([]))
        earlier.setattr("opencity.building.build.drop_stale_views", lambda *_: None)
        assert opencity.build(source, cloud, reporter=Reporter()).points == 26 * 26
    mended = opencity.build(source, cloud, reporter=Reporter())
    assert mended.encoded == mended.views
    assert mended.points == pytest.approx(26 * 26 - 24 * 24 / 2, abs=15)
    assert opencity.build(source, cloud, reporter=Reporter()).encoded == 0
