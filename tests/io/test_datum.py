"""Datum shifts that PROJ does not know are refused, unless they are nil."""

import pytest
from pyproj import Transformer

from opencity.errors import OpenCityError
from opencity.io.datum import check_datum_shift

BERLIN = (13.4, 52.5)
BEIJING = (116.4, 39.9)
BESSEL = "+proj=tmerc +lon_0=12 +x_0=4500000 +ellps=bessel"


def check(source, target, place):
    point = Transformer.from_crs(4326, source, always_xy=True).transform(*place, 0)
    return check_datum_shift("city", source, target, point, "--crs")


@pytest.mark.parametrize(
    ("one", "other", "place"),
    [
        (BESSEL, "EPSG:25833", BERLIN),
        ("EPSG:2436", "EPSG:32650", BEIJING),
        ("EPSG:2436", "EPSG:4978", BEIJING),
        pytest.param("EPSG:2436", "EPSG:28420", BEIJING, id="two datums on one old ellipsoid"),
        pytest.param("EPSG:3405", "EPSG:4490", (105.8, 21.0), id="a shifted datum on a modern ellipsoid"),
    ],
)
def test_an_unknown_shift_is_refused_both_ways(one, other, place):
    for source, target in ((one, other), (other, one)):
        with pytest.raises(OpenCityError, match=r"no datum shift.*towgs84.*`crs`"):
            check(source, target, place)


@pytest.mark.parametrize(
    ("one", "other", "place"),
    [
        ("EPSG:31468", "EPSG:25833", BERLIN),
        ("EPSG:31468", BESSEL, BERLIN),
        (f"{BESSEL} +towgs84=598.1,73.7,418.2", "EPSG:25833", BERLIN),
        ("+proj=utm +zone=33 +ellps=GRS80", "EPSG:4326", BERLIN),
        ("EPSG:25833+7837", "EPSG:4979", BERLIN),
        ("EPSG:4548", "EPSG:32650", BEIJING),
        ("EPSG:4548", "EPSG:4978", BEIJING),
        ("EPSG:4548", "EPSG:3857", BEIJING),
        ("EPSG:2436", "EPSG:4214", BEIJING),
        ("EPSG:27700", "EPSG:4326", (-0.1, 51.5)),
        ("EPSG:2263", "EPSG:6539", (-74.0, 40.7)),
    ],
)
def test_a_known_or_nil_shift_passes_both_ways(one, other, place):
    assert check(one, other, place) is None
    assert check(other, one, place) is None
