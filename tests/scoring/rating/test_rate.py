"""From a real cloud to a raster."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import geopandas
import numpy as np
import pytest
import rasterio

import opencity
from opencity import OpenCityError
from opencity.reporting import Reporter
from support.server import KEY, fails, says
from support.systems import IS_WINDOWS

pytestmark = pytest.mark.slow

WEST, NORTH, LENGTH, WIDTH = 550_000, 5_800_040, 250, 40


@pytest.fixture(scope="module")
def strip_cloud(tmp_path_factory):
    """Of a sharp image whose red counts the metres from its western edge, in several chunks."""
    folder = tmp_path_factory.mktemp("strip")
    rgb = np.full((3, WIDTH, LENGTH), 128, np.uint8)
    rgb[0] = np.arange(LENGTH)
    rgb = rgb.repeat(8, axis=1).repeat(8, axis=2)
    place = "EPSG:32632", rasterio.Affine(0.125, 0, WEST, 0, -0.125, NORTH)
    with rasterio.open(folder / "strip.tif", "w", "GTiff", 8 * LENGTH, 8 * WIDTH, 3, *place, "uint8") as file:
        file.write(rgb)
    return opencity.build(
        folder / "strip.tif", folder / "a.opencity", chunk_size=100, reporter=Reporter()
    ).cloud


@pytest.fixture
def rate(strip_cloud, server, log, tmp_path):
    def run(question="How green is it?", cloud=strip_cloud, **options):
        options = {"endpoint": server.address, "model": "org/seer", "reporter": log} | options
        return opencity.rate(cloud, tmp_path / "rating.tif", question, **options)

    return run


def read(result):
    with rasterio.open(result.raster) as raster:
        return raster.read(1), raster.tags(), raster.transform


def test_ratings_land_where_their_pictures_were_taken(rate, server, log):
    """The server says how far east each image lies. Three views of 96 m are spread over the strip."""
    server.answer = lambda it: says(f"{it.rgb[..., 0][it.rgb[..., 1] > 100].mean() / 25:.2f}")
    result = rate()
    ratings, _, transform = read(result)
    assert (ratings.shape, transform.c, transform.f) == ((WIDTH, LENGTH), WEST, NORTH)
    errors = np.abs(25 * ratings - np.arange(LENGTH))
    assert errors.max() < 49
    for stretch, middle in (np.s_[:84], 47.5), (np.s_[90:160], 124.5), (np.s_[166:], 201.5):
        np.testing.assert_allclose(25 * ratings[:, stretch], middle, atol=1)
    assert result.rated == result.sent == len({request.picture for request in server.requests})
    assert log.fractions == sorted(log.fractions) and log.fractions[-1] == 1


def test_refusals_and_failures_are_missing_and_never_zero(rate, server, log):
    replies = [says("8"), says("I'm sorry, I can't."), fails(400), says("8")]
    server.answer = lambda request: replies[request.number % 4]
    result = rate(concurrency=1)
    ratings = read(result)[0]
    np.testing.assert_allclose(ratings[np.isfinite(ratings)], 8, rtol=1e-5)
    assert result.unreadable and result.unanswered
    assert result.rated + result.unreadable + result.unanswered == result.views == len(server.requests)
    assert ["I'm sorry" in log.warnings[0], "400" in log.warnings[1], "every view 8" in log.warnings[2]] == [
        True
    ] * 3

    server.answer = lambda request: says("0")
    again = rate()
    assert (again.sent, again.unanswered, again.unreadable) == (result.unanswered, 0, result.unreadable)
    assert np.nanmin(read(again)[0]) < 8


def test_a_place_with_no_rated_view_has_no_data(rate, server):
    server.answer = lambda request: says("4" if request.rgb[..., 0].max() < 120 else "No comment.")
    ratings = read(rate())[0]
    np.testing.assert_allclose(ratings[:, :50], 4, rtol=1e-5)
    assert np.isnan(ratings[:, 120:]).all()


def test_no_rating_at_all_writes_nothing(rate, server, tmp_path):
    server.answer = lambda request: says("Nice.")
    with pytest.raises(OpenCityError, match="is a rating from 0 to 10"):
        rate()
    assert not (tmp_path / "rating.tif").exists()


def test_the_number_is_told_first_and_capped(rate, server, log):
    with pytest.raises(OpenCityError, match="at most 0 may be, so none was"):
        rate(max_pictures=0)
    count = int(log.notes[-1].split(": ")[1].partition(".")[0])
    with pytest.raises(OpenCityError, match=f"{count} images would be sent"):
        rate(max_pictures=count - 1)
    assert not server.requests
    log.notes.clear()
    server.answer = lambda request: says("5" if f": {count}." in log.notes[-1] else "")
    assert rate(max_pictures=count).rated == len(server.requests) == count


def test_a_rerun_pays_nothing_twice(rate, server, strip_cloud, tmp_path):
    server.answer = lambda request: says(f"Noise: {request.number % 3}\nDensity: 5\nDanger: 9")
    part = rate(None, preset="noise", extent=(WEST + 1, NORTH - 3, WEST + 3, NORTH - 1))
    assert np.isfinite(read(part)[0]).sum() == 4 and part.sent <= 4
    whole = rate(None, preset="noise")
    noise = read(whole)[0]
    assert part.sent + whole.sent == whole.views == len(server.requests)
    copy = shutil.copytree(strip_cloud, tmp_path / "copy.opencity")
    np.testing.assert_equal(read(rate(None, copy, preset="noise", max_pictures=0))[0], noise)
    danger, tags, _ = read(rate(None, preset="crime", max_pictures=0))
    assert (np.nanmax(noise) <= 2, np.nanmean(danger)) == (True, pytest.approx(9))
    assert (
        "no measure of crime" in tags["TITLE"] and "prejudices" in tags["CAVEAT"] and tags["MODEL"] == "seer"
    )
    for change in (
        {"model": "other"},
        {"temperature": 0},
        {"preset": "building-age"},
        {"endpoint": server.address + "2"},
    ):
        with pytest.raises(OpenCityError, match=f"{whole.views} images would be sent"):
            rate(None, **{"preset": "noise", "max_pictures": 0} | change)


def test_reference_values_come_from_a_layer(rate, server, tmp_path):
    years = [*map(str, range(1900, 2001, 10)), "9999", None]
    layer = geopandas.GeoDataFrame(
        {"built": years}, geometry=geopandas.points_from_xy([9] * 13, [52] * 13), crs=4326
    )
    layer.to_file(tmp_path / "years.gpkg")
    rate(None, preset="building-age", truth=tmp_path / "years.gpkg", field="built", unknown=["9999"])
    assert "3 meaning around 1930\n6 meaning around 1960\n9 meaning around 1990" in server.requests[0].prompt


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"question": None}, "none was given"),
        ({"preset": "noise"}, "a preset was given too"),
        ({"question": None, "preset": "tree"}, "Choose among building-age"),
        ({"model": " "}, "`model`"),
        ({"concurrency": 0}, "`concurrency`"),
        ({"timeout": float("nan")}, "`timeout`"),
        ({"field": "price"}, "need a layer"),
        ({"per_km2": True}, "describes a field"),
        ({"cell_size": 0}, "`cell_size`"),
        ({"extent": (0, 0, 1, 1)}, "the area misses"),
        ({"source": "gone.obj"}, "gone.obj"),
    ],
)
def test_bad_options_send_nothing(rate, server, options, words):
    with pytest.raises(OpenCityError, match=words):
        rate(**options)
    assert not server.requests


def test_the_command_can_be_cancelled_and_carries_on_without_showing_its_key(strip_cloud, server, tmp_path):
    words = [
        "rate",
        strip_cloud,
        "-q",
        "Grün?",
        "--endpoint",
        server.address,
        "--model",
        "m",
        "--concurrency",
        "1",
    ]
    command = [sys.executable, "-m", "opencity", "--json", *words, "-o", tmp_path / "a.tif"]
    options = {"env": os.environ | {"OPENCITY_CACHE": str(tmp_path)}, "stdout": subprocess.PIPE}
    server.answer = lambda request: says(
        KEY if request.number == 1 else "5", delay=600 * (request.number == 2)
    )
    with subprocess.Popen(command, **options, stderr=subprocess.STDOUT) as process:
        while len(server.requests) < 3 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)  # A background job inherits an ignored SIGINT.
        cancelled = process.communicate(timeout=60)[0]
    assert process.returncode == (1 if IS_WINDOWS else 130) and b"Traceback" not in cancelled
    printed = subprocess.run(command, **options, stderr=subprocess.STDOUT, check=True).stdout
    result = json.loads(printed.splitlines()[-1])
    assert (result["sent"], result["unreadable"]) == (result["views"] - 2, 1)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert KEY.encode() not in cancelled + printed + written and b"127.0.0.1" not in written
