"""Where the place is unknown or implausible, the answer is a question and never a guess."""

import numpy as np
import pytest
from pyproj import CRS

import opencity
from opencity.errors import OpenCityError
from sources import writers as w
from sources.scene import (
    CRS_CODE,
    LOCAL,
    ORIGIN,
    WORLD,
    assert_is_scene,
    in_crs,
    meshes,
    opened,
    refused,
    y_up,
)


@pytest.fixture
def mesh(folder):
    return w.obj(folder / "scene.obj")


def test_with_no_sidecar_the_crs_is_asked_for(mesh):
    refused(mesh, "does not say where it is.*`crs`")


def test_the_user_s_word_goes_before_a_sidecar_s(mesh, folder):
    w.metadata(folder, "LOCAL", ORIGIN)
    refused(mesh, "metadata.xml: the CRS 'LOCAL' is unknown")
    source = opened(mesh, crs=CRS_CODE)
    assert_is_scene(source)
    assert source.crs_origin == "the options and metadata.xml"
    w.put(folder / "metadata.xml", "<broken")
    assert_is_scene(opened(mesh, crs=CRS_CODE, origin=tuple(ORIGIN)))


@pytest.mark.parametrize(
    "crs", ["EPSG:25833", "EPSG:32633", "EPSG:2154", "EPSG:3857", "EPSG:6677", "+proj=utm +zone=33"]
)
def test_a_forgotten_offset_is_refused(mesh, crs):
    refused(mesh, "offset is probably missing", crs=crs)


def test_a_city_at_the_zero_of_its_crs_needs_only_saying_so(mesh):
    assert opened(mesh, crs="EPSG:6677", origin=(0, 0, 0)).bounds.east == pytest.approx(60, abs=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crs": "EPSG:25833", "origin": (0, 0, 0)}, "outside the area of use"),
        ({"crs": "EPSG:32633", "origin": (20000, 30000, 0)}, "outside the area of use"),
        ({"crs": "EPSG:25833", "origin": (784000, 11640000, 0)}, "outside the area of use"),
        ({"crs": "EPSG:31468", "origin": (5820000, 4590000, 0)}, "east and north swapped"),
        ({"crs": "EPSG:4326", "origin": tuple(ORIGIN)}, "outside the area of use"),
        ({"crs": "EPSG:4978"}, "from the Earth's surface"),
        ({"crs": "EPSG:25833", "origin": (392000, 5820000, 392000)}, "at a height of"),
        ({"crs": "EPSG:999999"}, "is unknown"),
        ({"crs": "Berlin"}, "is unknown"),
        ({"crs": "EPSG:5703"}, "not tied to the Earth"),
        ({"crs": "ENU:152,13"}, "not on Earth"),
        ({"crs": "EPSG:25833", "origin": tuple(ORIGIN), "output_crs": "EPSG:4326"}, "is not projected"),
        ({"crs": "EPSG:25833", "origin": tuple(ORIGIN), "output_crs": "EPSG:4087"}, "distorts"),
        ({"crs": "EPSG:25833", "origin": tuple(ORIGIN), "surface": "dsm.tif"}, "heights of its own"),
    ],
)
def test_implausible_options(mesh, options, message):
    refused(mesh, message, **options)


def test_a_zone_stretched_over_its_country_is_accepted(mesh):
    """Kirkenes, at 30° east, in Norway's zone 33."""
    assert opened(mesh, crs="EPSG:25833", origin=(1076000, 7807000, 0)).bounds.west == pytest.approx(
        1076000, abs=0.2
    )


@pytest.mark.parametrize(
    ("crs", "output", "code", "metres"),
    [
        ("EPSG:25833+7837", None, 25833, 1),
        ("EPSG:4326", None, 32633, 1),
        ("EPSG:3857", None, 32633, 1),
        ("EPSG:25833", "EPSG:3035", 3035, 1),
        ("EPSG:25833", "EPSG:3857", 3857, np.cos(np.radians(52.52))),
    ],
)
def test_the_frame(folder, crs, output, code, metres):
    source = opened(w.obj(folder / "scene.obj", in_crs(crs)), crs=crs, output_crs=output)
    assert CRS.from_wkt(source.frame.crs).to_epsg() == code
    assert source.frame.metres_per_unit == pytest.approx(metres, rel=0.004)
    assert_is_scene(source)


def test_a_frame_in_feet_is_measured_in_metres(folder):
    source = opened(w.obj(folder / "scene.obj", LOCAL / 0.3048), crs="EPSG:2263", origin=(988000, 212000, 0))
    assert source.frame.metres_per_unit == pytest.approx(1200 / 3937)
    assert np.ptp(meshes(source)[0].vertices, axis=0) == pytest.approx(np.ptp(LOCAL, axis=0), abs=0.01)


def test_a_mirrored_crs_gives_way_to_utm(mesh):
    source = opened(mesh, crs="EPSG:2065", origin=(1043000, 743000, 0))
    assert CRS.from_wkt(source.frame.crs).to_epsg() == 32633


def test_an_unknown_datum_shift_is_refused_until_it_is_stated_or_avoided(mesh):
    bessel = "+proj=tmerc +lon_0=12 +x_0=4500000 +ellps=bessel"
    place = {"origin": (4590000, 5820000, 0), "output_crs": CRS_CODE}
    refused(mesh, "no datum shift.*`output_crs`.*towgs84", crs=bessel, **place)
    stated = opened(mesh, crs=f"{bessel} +towgs84=598.1,73.7,418.2,0.202,0.045,-2.455,6.7", **place)
    assert stated.bounds.west == pytest.approx(opened(mesh, crs="EPSG:31468", **place).bounds.west, abs=3)
    assert opened(mesh, crs=bessel, origin=place["origin"]).bounds.west == pytest.approx(4590000, abs=1)


def test_the_up_axis_can_be_overridden(folder):
    mesh = w.obj(folder / "scene.obj", y_up(LOCAL))
    assert_is_scene(opened(mesh, crs=CRS_CODE, origin=tuple(ORIGIN), up="y"))
    on_end = opened(mesh, crs=CRS_CODE, origin=tuple(ORIGIN), up="z").bounds
    assert on_end.top - on_end.bottom == pytest.approx(40, abs=0.5)


@pytest.mark.parametrize(
    "offset",
    [
        "392000.3,5820000.3,40",
        "392000,3 5820000,3 40,0",
        "392000,3;5820000,3;40",
        "\ufeff3.920003e5\t5820000.3\t+40\r\n\r\n",
    ],
)
def test_offsets_as_people_type_them(mesh, folder, offset):
    w.put(folder / "SCENE_OFFSET.XYZ", offset)
    assert_is_scene(opened(mesh, crs=CRS_CODE))


@pytest.mark.parametrize(
    "offset",
    ["392,000.3 5,820,000.3 40", "392000,3,5820000,3,40", "392000.3 5820000.3", "392000,3 5820000,3"],
)
def test_an_ambiguous_offset_is_refused(mesh, folder, offset):
    w.put(folder / "scene_offset.xyz", offset)
    refused(mesh, "scene_offset.xyz.*is not 3 numbers", crs=CRS_CODE)


def test_the_nearest_sidecar_counts(folder):
    w.metadata(folder, origin=ORIGIN + 500)
    w.metadata(folder / "block")
    assert_is_scene(opened(w.obj(folder / "block/Data/scene.obj")))


def test_the_sidecars_of_other_data_are_not_borrowed(folder):
    mesh = w.obj(folder / "2024/scene.obj", WORLD)
    w.metadata(folder / "2019")
    for name in ("parcels.shp", "parcels.prj", "other.obj", "other.prj"):
        w.put(folder / "2024" / name, CRS(25832).to_wkt())
    refused(mesh, "does not say where it is")


def test_sidecars_that_disagree(mesh, folder):
    w.put(folder / "a_offset.xyz", "1 2 3")
    w.put(folder / "b_offset.xyz", "4 5 6")
    refused(mesh, "two sidecars that disagree", crs=CRS_CODE)


def test_an_ungeoreferenced_reality_capture_export(mesh):
    info = '<Model globalCoordinateSystem="+proj=geocent" globalCoordinateSystemName="local:1 - Euclidean"/>'
    w.put(mesh.with_name("scene.obj.rcInfo"), info)
    refused(mesh, "does not say where it is")


@pytest.mark.parametrize(
    "options", [{"origin": (1, 2, float("nan"))}, {"origin": (1, 2)}, {"bands": (0, 1, 2)}]
)
def test_numbers_that_are_no_offset_or_bands(mesh, options):
    with pytest.raises(OpenCityError, match=r"is not .*3 numbers"):
        opencity.inspect(mesh, crs="EPSG:25833", **options)
