"""A raster is read as QGIS shows it: its table, CRS, bands and place, under any name."""

import shutil
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from pyproj import CRS, Geod, Transformer
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import opencity
from opencity.errors import OpenCityError
from opencity.io.names import RasterFile
from opencity.reporting import Reporter
from opencity.sources.ortho.bands import picture_bands
from opencity.sources.ortho.placing import named_sheet
from opencity.sources.place.frame import choose_frame
from opencity.sources.sharpness import check_sharpness
from sources import writers as w
from sources.scene import CRS_CODE, ORIGIN, colour_at, in_crs, opened, refused
from sources.test_ortho import PLACE, RGB, assert_is_photo, raster, slope, texels, tiles, vrt, warped
from support import yard
from support.systems import IS_WINDOWS

INFRARED = np.array([255 - RGB[1], RGB[0], RGB[1]])


def described(path, bands, *descriptions):
    with rasterio.open(raster(path, bands), "r+") as dataset:
        dataset.descriptions = descriptions
    return path


def two_tables(path):
    raster(path, INFRARED, driver="GPKG", raster_table="cir", tile_format="PNG")
    return raster(path, driver="GPKG", raster_table="rgb", tile_format="PNG", append_subdataset="YES")


def zipped(path, *files):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return path


@pytest.mark.parametrize(
    ("descriptions", "bands"),
    [
        (["Blue", "Green", "Red", "Red edge", "NIR"], (3, 2, 1)),
        (["Coastal Blue", "blue", "Green", "Yellow", "RedEdge", "RED"], (6, 3, 2)),
        (["B2 (Blue)", "B3 (Green)", "B4 (Red)"], (3, 2, 1)),
        (["Infrarot", "Rot", "Grün", "Blau"], (2, 3, 4)),
        (["B", "G", "R", "N"], (3, 2, 1)),
        (["Band 1", "Band 2", "Band 3", "NIR"], (1, 2, 3)),
        ([None, None, None, "near infrared"], (1, 2, 3)),
        (["NIR", "Red", "Green"], ()),
        (["Green", "Red", "Red edge", "NIR"], ()),
        (["Near infra-red", None, None], ()),
        (["B2", "B3", "B4"], ()),
    ],
)
def test_bands_by_their_descriptions(descriptions, bands):
    assert picture_bands(["undefined"] * len(descriptions), descriptions, "uint16") == bands


def test_descriptions_outrank_gdals_colours_and_the_user_outranks_both(folder):
    assert_is_photo(opened(described(folder / "a.tif", RGB[::-1], "Blue", "Green", "Red")))
    path = described(folder / "b.tif", RGB[[2, 0, 1]], "NIR", "Red", "Green")
    refused(path, "1 NIR, 2 Red, 3 Green.*`bands`")
    assert_is_photo(opened(path, bands=(2, 3, 1)))
    refused(path, "has no band 4", bands=(2, 3, 4))
    with pytest.raises(OpenCityError, match="not 1 or 3 numbers"):
        opencity.inspect(path, bands=(0, 1, 2))
    assert opened(path, bands=(2, 3, 1)).fingerprint != opened(path, bands=(3, 2, 1)).fingerprint


@pytest.mark.parametrize(
    ("bands", "options"),
    [(RGB[:1], {}), (RGB[:1].astype("u2") * 257, {}), (RGB[::-1], {"bands": (3,)})],
    ids=["8 bits", "16 bits", "chosen"],
)
def test_a_grey_photo(folder, bands, options):
    places, colours = texels(opened(raster(folder / "a.tif", bands), **options))
    assert len(places) == 60000
    assert np.abs(colours - places[:, :1] * 4).max() <= 1


def test_a_mask_beside_a_colour_photo_is_left_out(folder):
    raster(folder / "a mask.tif", RGB[:1])
    assert_is_photo(opened(raster(folder / "photo.tif").parent))


def test_a_crs_in_the_name_counts_for_the_photo_and_for_the_surface(folder):
    photo = raster(folder / "a.tif", crs="EPSG:25832")
    model = slope(folder / "dsm.tif", crs="EPSG:25834")
    source = opened(f"{photo}|crs={CRS_CODE}", surface=f"{model}|crs={CRS(CRS_CODE).to_wkt()}")
    assert_is_photo(source)
    assert source.bounds.bottom == pytest.approx(100, abs=3)


@pytest.mark.parametrize("spelling", ["{}|layername=rgb", "GPKG:{}:rgb", 'GPKG:"{}":rgb'])
def test_the_table_that_is_named(folder, spelling):
    assert_is_photo(opened(spelling.format(two_tables(folder / "a.gpkg"))))


def test_a_geopackage_needs_a_name_only_among_several_rasters(folder):
    path = two_tables(folder / "a.gpkg")
    refused(path, r"holds 2 rasters: cir, rgb.*\|layername=")
    refused(f"{path}|layername=other", "holds no raster called 'other'")
    assert opened(f"{path}|layername=rgb").fingerprint != opened(f"{path}|layername=cir").fingerprint
    assert_is_photo(opened(raster(folder / "one/a.gpkg", driver="GPKG", tile_format="PNG").parent))


def test_a_page_of_a_tiff(folder):
    raster(folder / "a.tif", INFRARED)
    assert_is_photo(opened(f"{raster(folder / 'a.tif', append_subdataset='YES')}|layername=2"))


def test_two_pictures_of_one_place_are_refused_and_either_can_be_named(folder):
    sheets = [raster(folder / "in/cir.tif", INFRARED), raster(folder / "in/rgb.tif")]
    archive = zipped(folder / "a.zip", *sheets)
    for delivery in (folder / "in", archive):
        refused(delivery, "cir.tif and rgb.tif are different images of the same place")
    for spelling in ("{}/rgb.tif", "/vsizip/{}/rgb.tif", "/vsizip/{{{}}}/rgb.tif"):
        assert_is_photo(opened(spelling.format(archive)))
    refused(archive / "other.tif", "no such file")


def test_neighbours_copies_and_insets_still_make_a_mosaic(folder):
    raster(folder / "neighbours/a.tif", RGB[:, :, :190])
    raster(folder / "neighbours/b.tif", INFRARED[:, :, 70:], PLACE @ Affine.translation(70, 0))
    raster(folder / "copies/a.tif")
    raster(folder / "copies/a.png")
    raster(folder / "inset/a.tif", RGB[:, :100, :100])
    raster(folder / "inset/b.tif", INFRARED[:, ::2, ::2], PLACE @ Affine.scale(2))
    for kind in ("neighbours", "copies", "inset"):
        places, colours = texels(opened(folder / kind))
        north_west = (places[:, 0] < 20) & (places[:, 1] > 20)
        assert len(places) == 60000
        assert np.abs(colours[north_west] - colour_at(places[north_west]).astype(int)).max() <= 1


@pytest.mark.parametrize("crs", [CRS_CODE, None])
def test_control_points_are_followed_round_a_bend(folder, crs):
    def local(column, row):
        return np.column_stack([column * 0.18 + (row - 100) ** 2 / 4000, 40 - row * 0.2])

    columns, rows = np.meshgrid(np.arange(300) + 0.5, np.arange(200) + 0.5)
    pixels = colour_at(local(columns.ravel(), rows.ravel())).T.reshape(3, 200, 300)
    marks = [(column, row) for column in (0, 150, 300) for row in (0, 50, 100, 200)]
    points = [GroundControlPoint(row, column, *(local(column, row)[0] + ORIGIN[:2])) for column, row in marks]
    path = raster(folder / "a.tif", pixels, None, crs or rasterio.CRS(), gcps=points)
    source = opened(path, crs=None if crs else CRS_CODE)
    assert_is_photo(source, count=54 * 40 / source.texel() ** 2)


def kml(body):
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'


def overlay(name, place):
    return kml(f"<GroundOverlay><Icon><href>{name}</href></Icon>{place}</GroundOverlay>")


def test_a_kmz_is_read_at_its_finest_level(folder):
    with rasterio.open(warped(folder / "a.tif", "EPSG:4326")) as photo:
        bands = photo.read().repeat(3, axis=1).repeat(3, axis=2)
        raster(folder / "b.tif", bands, photo.transform @ Affine.scale(1 / 3), photo.crs)
    rasterio.shutil.copy(folder / "b.tif", folder / "a.kmz", driver="KMLSUPEROVERLAY", format="PNG")
    source = opened(folder / "a.kmz", 0.05)
    places, colours = texels(source)
    assert source.texel() < 0.1 and not source.warnings
    for name in ("a.kmz", "copy.kmz"):
        w.put(folder / "in" / name, (folder / "a.kmz").read_bytes())
    assert opened(folder / "in", 0.05).bounds == source.bounds
    assert len(places) == pytest.approx(2400 / source.texel() ** 2, rel=0.03)
    assert np.abs(colours.astype(int) - colour_at(places.clip(0, 60))).max() <= 2


@pytest.mark.parametrize("kind", ["quad", "box"])
def test_an_overlay_that_is_turned(folder, kind):
    raster(folder / "my photo.png", transform=None, crs=None)
    corners = in_crs(4326, ORIGIN + np.array([[0, 0, 0], [60, 0, 0], [60, 40, 0], [0, 40, 0]]))[:, :2]
    place = (
        f"<LatLonQuad><coordinates>{' '.join(f'{x},{y},0' for x, y in corners)}</coordinates></LatLonQuad>"
    )
    if kind == "box":
        earth = Geod(ellps="WGS84")
        x, y = corners.mean(axis=0)
        east = earth.fwd(x, y, 90, 30)[0]
        north = earth.fwd(x, y, 0, 20)[1]
        sides = {"west": 2 * x - east, "east": east, "south": 2 * y - north, "north": north}
        sides["rotation"] = 90 - earth.inv(*corners[0], *corners[1])[0]
        place = f"<LatLonBox>{''.join(f'<{k}>{v}</{k}>' for k, v in sides.items())}</LatLonBox>"
    assert_is_photo(opened(w.put(folder / "a.kml", overlay("my%20photo.png", place))))


def test_a_kml_reaches_no_server_and_names_what_is_missing(folder):
    link = "<NetworkLink><Link><href>https://example.invalid/a.kml</href></Link></NetworkLink>"
    refused(w.put(folder / "a.kml", kml(link)), "no URL is ever fetched")
    refused(w.put(folder / "a.kml", overlay("https://example.invalid/a.png", "")), "no URL is ever fetched")
    refused(w.put(folder / "a.kml", overlay("gone.png", "")), "missing: gone.png")
    raster(folder / "a.png")
    refused(w.put(folder / "a.kml", overlay("a.png", "<LatLonBox/>")), "no rectangle")


@pytest.mark.parametrize(
    "name",
    ["!a!b", "{a", "a}", "x.zip", "100%20", "a&b;'"]
    + (["a=c#d"] if IS_WINDOWS else ["a|b", "a|layername=b", "a|crs=b", "a?b=c#d", "a:b"]),
)
def test_any_legal_name(folder, name):
    plain = folder / "plain"
    vrt(tiles(plain) / "all.vrt")
    zipped(plain / "a.zip", raster(plain / "a.tif"))
    two_tables(plain / "a.gpkg")
    odd = plain.rename(folder / name)
    for suffix in (".tif", ".zip", ".gpkg"):
        (odd / f"a{suffix}").rename(odd / f"{name}{suffix}")
    before = sorted(odd.iterdir())
    for file in ("all.vrt", f"{name}.tif", f"{name}.zip", f"{name}.zip/a.tif", f"{name}.gpkg|layername=rgb"):
        assert_is_photo(opened(str(RasterFile.of(f"{odd}/{file}|crs={CRS_CODE}"))))
    assert named_sheet(odd / f"{name}.tif").transform == PLACE
    assert sorted(odd.iterdir()) == before


def test_every_file_that_is_read_is_listed(folder):
    raster(folder / "a.png", worldfile="YES")
    w.put(folder / "A.PRJ", CRS(CRS_CODE).to_wkt())
    shutil.copy(raster(folder / "other.tif", RGB[:, ::2, ::2]), folder / "a.png.ovr")
    archive = zipped(folder / "dsm.zip", folder / slope(folder / "dsm.tif"))
    source = opened(folder / "a.png", surface=str(archive))
    names = {"a.png", "a.wld", "a.png.aux.xml", "A.PRJ", "a.png.ovr", "dsm.zip"}
    assert set(source.files) == {folder / name for name in names}
    vrt(tiles(folder / "in") / "inner.vrt")
    assert set(opened(vrt(folder / "in/outer.vrt", ["inner.vrt"])).files) == set((folder / "in").iterdir())


def test_coarse_imagery_is_refused_before_the_work(folder):
    photo = raster(folder / "a.tif", transform=PLACE @ Affine.scale(50))
    w.metadata(folder / "mesh")
    mesh = w.obj(folder / "mesh/a.obj", texel=10)
    for source in (photo, mesh):
        with pytest.raises(opencity.OpenCityError, match=r"are 10.0 m wide, which is too coarse"):
            opencity.build(source, folder / "a.opencity", reporter=Reporter())
    assert not list(folder.glob("a.opencity/*"))


def test_vertex_colours_are_coarse_unless_faces_are_plain(folder):
    drawn = opened(yard.write(folder / "yard.ply"), **yard.PLACE)
    assert drawn.texel() > 10
    check_sharpness(drawn, drawn.texel())
    w.ply(folder / "a.ply", "colours")
    blurred = opened(folder / "a.ply", crs=CRS_CODE)
    with pytest.raises(opencity.OpenCityError, match="too coarse"):
        check_sharpness(blurred, blurred.texel())


def test_a_coarse_sheet_beside_a_fine_one_is_left_out(folder):
    raster(folder / "a.tif", transform=PLACE @ Affine.scale(50))
    source = opened(raster(folder / "b.tif").parent)
    assert_is_photo(source)
    assert source.warnings == ("Too coarse, so left out: a.tif.",)


@pytest.mark.parametrize(
    ("crs", "place", "chosen"),
    [
        (3857, (13.4, 52.5), 32633),
        (3857, (32.6, 0.3), 32636),
        (3395, (-58.4, -34.6), 32721),
        (3034, (13.4, 52.5), 32633),
        (3978, (-114.1, 58.0), 32611),
        (3035, (-9.1, 38.7), 3035),
        (5070, (-122.3, 47.6), 5070),
        (5070, (-94.6, 39.1), 5070),
        (2263, (-74.0, 40.7), 2263),
        (25833, (13.4, 52.5), 25833),
    ],
)
def test_results_are_in_a_crs_of_true_areas(crs, place, chosen):
    def area(frame):
        to_degrees = Transformer.from_crs(frame.crs, 4326, always_xy=True)
        corner = np.array(to_degrees.transform(*place, direction="INVERSE"))
        square = corner + shapely.get_coordinates(shapely.box(0, 0, 100, 100)) / frame.metres_per_unit
        return Geod(ellps="WGS84").polygon_area_perimeter(*to_degrees.transform(*square.T))[0]

    frame = choose_frame(CRS(crs), *place, None)
    assert CRS(frame.crs).to_epsg() == chosen
    assert area(frame) == pytest.approx(1e4, rel=0.003)
    assert area(choose_frame(CRS(crs), *place, f"EPSG:{crs}")) == pytest.approx(1e4, rel=0.01)


def test_the_area_of_a_turned_photo_is_not_that_of_its_box(folder):
    path = raster(folder / "a.tif", transform=PLACE @ Affine.rotation(30))
    assert opencity.inspect(path, reporter=Reporter()).square_km == 0.0024


def test_a_terrain_model_beside_the_surface_model_is_refused(folder):
    photo = raster(folder / "a.tif")
    slope(folder / "heights/dsm.tif")
    slope(folder / "heights/dsm coarse.tif", cell=2)
    assert_is_photo(opened(photo, surface=str(folder / "heights")))
    slope(folder / "heights/dtm.tif", factor=0.98)
    refused(photo, "and dtm.tif are different heights of the same place", surface=str(folder / "heights"))


@pytest.mark.parametrize("count", [1, 3])
def test_control_points_on_one_line_place_nothing(folder, count):
    points = [GroundControlPoint(step, step, *(ORIGIN[:2] + step)) for step in range(count)]
    refused(raster(folder / "a.tif", transform=None, gcps=points), "control points")


def test_a_photo_that_is_placed_by_rpcs(folder):
    with rasterio.open(warped(folder / "a.tif", "EPSG:4326")) as photo:
        bands = photo.read()
        west, south, east, north = photo.bounds
    terms = np.eye(20).tolist()
    rpcs = RPC(
        height_off=0,
        height_scale=100,
        lat_off=(north + south) / 2,
        lat_scale=(south - north) / 2,
        long_off=(east + west) / 2,
        long_scale=(east - west) / 2,
        line_off=99.5,
        line_scale=100,
        line_num_coeff=terms[2],
        line_den_coeff=terms[0],
        samp_off=149.5,
        samp_scale=150,
        samp_num_coeff=terms[1],
        samp_den_coeff=terms[0],
    )
    places, colours = texels(opened(raster(folder / "b.tif", bands, None, None, rpcs=rpcs)))
    assert np.abs(colours.astype(int) - colour_at(places.clip(0, 60))).max() <= 2
