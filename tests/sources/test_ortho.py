"""Orthophotos whose colours say where each pixel lies."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp, Resampling
from rasterio.warp import calculate_default_transform, reproject

from opencity.sources.ortho import grid, mosaic
from opencity.sources.ortho import heights as surface
from sources import writers as w
from sources.scene import CRS_CODE, ORIGIN, colour_at, meshes, opened, refused, to_world

PLACE = Affine(0.2, 0, ORIGIN[0], 0, -0.2, ORIGIN[1] + 40)
_X, _Y = np.meshgrid(np.arange(0.1, 60, 0.2), np.arange(39.9, 0, -0.2))
RGB = colour_at(np.column_stack([_X.ravel(), _Y.ravel()])).T.reshape(3, 200, 300)
HOLE = (_X < 10) & (_Y < 10)


@pytest.fixture(autouse=True)
def small_squares(monkeypatch):
    for module in (grid, mosaic, surface):
        monkeypatch.setattr(module, "SIDE", 128)


def raster(path, bands=RGB, transform=PLACE, crs=CRS_CODE, colours=None, mask=None, **profile):
    path.parent.mkdir(exist_ok=True)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", profile.pop("driver", None), width, height, count, crs, transform, bands.dtype, **profile
    ) as dataset:
        if colours:
            dataset.colorinterp = [ColorInterp[colour] for colour in colours.split()]
        dataset.write(bands)
        if mask is not None:
            dataset.write_mask(mask)
    return path


def texels(source):
    """The local position and colour of every texel with data."""
    places, colours = [], []
    for mesh in meshes(source):
        size = np.array(mesh.texture.shape[1::-1])
        at = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1).reshape(-1, 2)
        uv = (at + 0.5) / size
        pixels = mesh.texture.reshape(len(at), -1)
        keep = ((uv > mesh.uv.min(axis=0)) & (uv < mesh.uv.max(axis=0))).all(axis=1) & (
            pixels[:, 3:] > 127
        ).all(axis=1)
        local = to_world(source, mesh.vertices) - ORIGIN
        fit = np.linalg.lstsq(
            np.column_stack([mesh.uv, np.ones(len(local))]).astype(float), local, rcond=None
        )[0]
        places.append(np.column_stack([uv[keep], np.ones(keep.sum())]) @ fit)
        colours.append(pixels[keep, :3])
    return np.concatenate(places), np.concatenate(colours)


def assert_is_photo(source, hole=False, count=60000):
    """A colour step of 1 is 0.25 m."""
    places, colours = texels(source)
    assert len(places) == pytest.approx(count - hole * count / 24, rel=0.02)
    assert np.abs(colours.astype(int) - colour_at(places.clip(0, 60))).max() <= 1
    assert not (hole and (places[:, :2] < 9.8).all(axis=1).any())


def tiles(folder):
    for top, left in ((0, 0), (0, 150), (100, 0), (100, 150)):
        place = PLACE @ Affine.translation(left, top)
        raster(folder / f"tile {top} {left}.TIF", RGB[:, top : top + 100, left : left + 150], place)
    return folder


def vrt(path, names=("tile 0 0.TIF", "tile 0 150.TIF", "tile 100 0.TIF", "tile 100 150.TIF")):
    bands = ""
    for band in (1, 2, 3):
        bands += f'<VRTRasterBand dataType="Byte" band="{band}">'
        for name, (top, left) in zip(names, ((0, 0), (0, 150), (100, 0), (100, 150)), strict=False):
            bands += (
                f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
                f"<SourceBand>{band}</SourceBand>"
                '<SrcRect xOff="0" yOff="0" xSize="150" ySize="100"/>'
                f'<DstRect xOff="{left}" yOff="{top}" xSize="150" ySize="100"/></SimpleSource>'
            )
        bands += "</VRTRasterBand>"
    place = f"<SRS>{CRS_CODE}</SRS><GeoTransform>{','.join(map(str, PLACE.to_gdal()))}</GeoTransform>"
    return w.put(path, f'<VRTDataset rasterXSize="300" rasterYSize="200">{place}{bands}</VRTDataset>')


def with_band(values):
    return np.concatenate([RGB, np.broadcast_to(values, (1, 200, 300)).astype(np.uint8)])


def test_a_flat_photo(folder):
    source = opened(raster(folder / "a.tif"))
    assert_is_photo(source)
    assert (source.flat, source.format, len(source.parts)) == (True, "Orthophoto", 6)
    assert source.texel() == pytest.approx(0.2)
    assert not any(mesh.vertices[:, 2].any() for mesh in meshes(source))


@pytest.mark.parametrize(
    "write",
    [
        tiles,
        lambda folder: vrt(tiles(folder) / "all.vrt"),
        lambda folder: w.zipped(vrt(tiles(folder / "in") / "all.vrt").parent, folder / "a.zip"),
        lambda folder: raster(folder / "a.tif", RGB.astype("u2") * 257),
        lambda folder: raster(folder / "a.tif", RGB.astype("f4") / 255),
        lambda folder: raster(folder / "a.tif", RGB[::-1], colours="blue green red"),
        lambda folder: raster(folder / "a.tif", with_band(30)),
        lambda folder: raster(folder / "a.tif", np.concatenate([RGB, 0 * RGB[:2]])),
        lambda folder: raster(folder / "a.png").parent,
        lambda folder: raster(folder / "a.tif", RGB[:, ::-1], PLACE @ Affine(1, 0, 0, 0, -1, 200)),
        lambda folder: raster(folder / "a.tif", RGB.transpose(0, 2, 1), PLACE @ Affine.permutation()),
    ],
    ids=[
        "tiles",
        "VRT",
        "zip",
        "16-bit",
        "float",
        "BGR",
        "infrared",
        "five-bands",
        "PNG",
        "south-up",
        "transposed",
    ],
)
def test_the_same_photo_however_it_is_stored(folder, write):
    assert_is_photo(opened(write(folder)))


@pytest.mark.parametrize(
    "stored",
    [
        {"bands": np.where(HOLE, 0, RGB), "nodata": 0},
        {"bands": with_band(255 * ~HOLE)},
        {"mask": ~HOLE},
        {"bands": np.where(HOLE, np.nan, RGB).astype("f4")},
    ],
    ids=["nodata", "alpha", "mask", "NaN"],
)
@pytest.mark.parametrize("resolution", [0.2, 0.4])
def test_no_data(folder, stored, resolution):
    source = opened(raster(folder / "a.tif", **stored), resolution)
    assert_is_photo(source, hole=True, count=2400 / resolution**2)


def test_twelve_bits_are_stretched(folder):
    _, colours = texels(opened(raster(folder / "a.tif", RGB.astype("u2") * 16 + 100)))
    assert (colours.min(), colours.max()) == (0, 255)


def test_a_palette(folder):
    with rasterio.open(raster(folder / "a.tif", HOLE[None].astype("u1")), "r+") as dataset:
        dataset.write_colormap(1, {0: (10, 20, 30), 1: (200, 100, 0)})
    assert np.unique(texels(opened(folder / "a.tif"))[1], axis=0).tolist() == [[10, 20, 30], [200, 100, 0]]


def test_a_fine_photo_is_averaged(folder):
    stripes = np.arange(300) % 2 * 200
    _, colours = texels(opened(raster(folder / "a.tif", np.array([*RGB[:2], 0 * _X + stripes], "u1")), 0.8))
    assert len(colours) == 75 * 50 and (colours[:, 2] == 100).all()


def warped(path, crs):
    bounds = rasterio.transform.array_bounds(200, 300, PLACE)
    transform, width, height = calculate_default_transform(
        CRS_CODE, crs, 300, 200, *bounds, dst_width=300, dst_height=200
    )
    bands = np.zeros((4, height, width), "u1")
    places = {"src_transform": PLACE, "src_crs": CRS_CODE, "dst_transform": transform, "dst_crs": crs}
    reproject(with_band(255), bands, **places, resampling=Resampling.bilinear)
    return raster(path, bands, transform, crs)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_other_crss_are_measured_in_ground_metres(folder, crs):
    source = opened(warped(folder / "a.tif", crs))
    assert_is_photo(source, count=2400 / source.texel() ** 2)
    assert source.bounds.east - source.bounds.west == pytest.approx(61.5, abs=1.2)


def test_tiles_of_another_crs_and_collars_of_no_data_join_up(folder):
    raster(folder / "a.tif", np.where(_X < 30, 0, RGB), nodata=0)
    warped(folder / "b.tif", "EPSG:3857")
    assert_is_photo(opened(folder))


def test_a_world_file_needs_a_prj_or_a_crs(folder):
    path = raster(folder / "a.tif", crs=None)
    refused(path, "does not say what its CRS is")
    assert_is_photo(opened(path, crs=CRS_CODE))
    w.put(folder / "A.PRJ", rasterio.CRS.from_string(CRS_CODE).to_wkt())
    assert_is_photo(opened(path))


def test_gaps_and_missing_tiles_of_a_vrt_are_no_data(folder):
    path = vrt(tiles(folder) / "all.vrt", ["tile 0 0.TIF", "TILE 0 150.tif", "gone.tif"])
    refused(path, "missing: gone.tif")
    assert_is_photo(opened(path, skip_missing=True), count=30000)


def test_a_vrt_inside_a_vrt(folder):
    vrt(tiles(folder) / "inner.vrt")
    assert_is_photo(opened(vrt(folder / "outer.vrt", ["inner.vrt"])), count=15000)


def slope(path, cell=0.5, factor=1.0, holes=False, **profile):
    x, y = np.meshgrid(np.arange(-5 + cell / 2, 65, cell), np.arange(45 - cell / 2, -5, -cell))
    heights = np.where(holes & (np.hypot(x - 25, y - 15) < 6), -9999, (100 + x / 2 + y / 4) * factor)
    return str(
        raster(
            path,
            heights[None].astype("f4"),
            Affine(cell, 0, ORIGIN[0] - 5, 0, -cell, ORIGIN[1] + 45),
            **profile,
        )
    )


@pytest.mark.parametrize(
    ("cell", "factor", "crs"), [(0.1, 1, CRS_CODE), (2, 1, CRS_CODE), (0.5, 1 / 0.3048, "EPSG:25833+8228")]
)
def test_draping(folder, cell, factor, crs):
    source = opened(raster(folder / "a.tif"), surface=slope(folder / "dsm.tif", cell, factor, crs=crs))
    x, y, z = (np.concatenate([mesh.vertices for mesh in meshes(source)]) - [*ORIGIN[:2], 0]).T
    assert z == pytest.approx(100 + x / 2 + y / 4, abs=0.05)
    assert source.bounds.bottom > 95 and source.bounds.top < 145
    assert_is_photo(source)


@pytest.mark.parametrize("cell", [0.13, 0.5])
def test_draped_parts_meet_exactly_even_across_a_hole(folder, cell):
    source = opened(raster(folder / "a.tif"), surface=slope(folder / "dsm.tif", cell, holes=True))
    vertices = np.concatenate([mesh.vertices for mesh in meshes(source)])
    places, shared = np.unique(vertices[:, :2], axis=0, return_inverse=True)
    heights = np.zeros(len(places))
    heights[shared] = vertices[:, 2]
    assert len(places) == 76 * 51 < len(vertices)
    assert np.abs(heights[shared] - vertices[:, 2]).max() < 1e-6
    assert vertices[:, 2].min() > 99


def test_rasters_of_the_wrong_kind(folder):
    photo, model = raster(folder / "a.tif"), slope(folder / "dsm.tif")
    assert_is_photo(opened(folder))
    refused(model, "no red, green and blue bands")
    refused(photo, "not a georeferenced raster of heights", surface=str(photo))
    refused(photo, "no heights under the orthophoto", surface=slope(folder / "far.tif", crs="EPSG:25832"))
    refused(raster(folder / "b.tif", transform=None, crs=None), "is not georeferenced")
    refused(raster(folder / "c.tif", transform=Affine(0.2, 0, 0, 0, -0.2, 40)), "outside the area of use")


def test_other_rasters_in_the_folder_are_left_out_and_named(folder):
    raster(tiles(folder) / "score.tif", np.ones((3, 50, 50), "f4"), PLACE @ Affine.scale(10))
    raster(folder / "lost.tif", transform=None, crs=None)
    source = opened(folder)
    assert_is_photo(source)
    assert source.warnings[0].endswith("left out: lost.tif, score.tif.")


def test_a_cut_off_photo_is_found_at_opening(folder):
    path = raster(folder / "a.tif", compress="deflate", tiled=True, blockxsize=64, blockysize=64)
    refused(w.put(path, path.read_bytes()[:-300]), "a.tif: cannot be read as a raster")


def test_the_fingerprint_notices_a_changed_pixel(folder):
    before = opened(raster(folder / "a.tif")).fingerprint
    assert opened(raster(folder / "b.tif")).fingerprint == before
    assert (
        opened(
            raster(folder / "a.tif", np.where((_X > 30) & (_X < 30.2) & (_Y // 1 == 20), 0, RGB))
        ).fingerprint
        != before
    )
