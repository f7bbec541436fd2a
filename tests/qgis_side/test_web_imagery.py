"""Raster layers that QGIS draws for the backend, from services on loopback that fail in every way."""

import json
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.merge import merge

import opencity
from opencity.cloud.manifest import read_manifest
from opencity.cloud.source import reopen_source
from opencity.reporting import Reporter
from support import stand_in
from support.imagery import (
    EDGE,
    PASSWORD,
    TROUBLES,
    USER,
    Imagery,
    add_layer,
    behind_login,
    is_picture,
    layer_source,
    store_login,
)
from support.server import Reply, Server

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore::PendingDeprecationWarning"
)

UTM = "EPSG:25833"
KINDS = ("XYZ", "WMS", "WMTS", "ArcGIS", "ArcGIS tiles")
NOISE = np.random.default_rng(0).integers(1, 255, (3, 256, 1280), np.uint8)
"""Two blocks wide. Any shift or blur of it shows."""
ZOOM_19 = 2 * EDGE / 256 / 2**19
PLACES = {
    UTM: rasterio.Affine(0.2, 0, 392_000, 0, -0.2, 5_820_000),
    "EPSG:3857": rasterio.Affine(
        ZOOM_19, 0, 70_410 * 1024 * ZOOM_19 - EDGE, 0, -ZOOM_19, EDGE - 42_970 * 1024 * ZOOM_19
    ),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    paths = {crs: tmp_path_factory.mktemp("photo") / "photo.tif" for crs in PLACES}
    for crs, path in paths.items():
        with rasterio.open(path, "w", "GTiff", 1280, 256, 3, crs, PLACES[crs], "uint8") as file:
            file.write(NOISE)
    return paths


def read_layer(layer, folder, bounds, metres, margin, skip_missing):
    """Inside QGIS, on the main thread as under qgis_process, and with short pauses."""
    from pathlib import Path
    from unittest import mock

    from opencity.opencity_plugin.imagery import area, drawing, pictures, reading, service
    from opencity.opencity_plugin.shared.errors import OpenCityError
    from qgis import core

    layer = core.QgsProject.instance().mapLayer(layer)
    feedback = core.QgsProcessingFeedback()
    limits = [(core.QgsGeometry.fromRect(core.QgsRectangle(*bounds)), layer.crs())] if bounds else []
    try:
        with mock.patch.object(drawing, "FIRST_PAUSE", 0.001):
            drawn = service.Service(layer, layer.crs())
            drawn.check()
            chosen = area.chosen_area(drawn, limits, core.QgsCoordinateTransformContext())
            reading.Reading(drawn, chosen, metres, margin, feedback).fill(
                pictures.Pictures(Path(folder)), skip_missing
            )
    except OpenCityError as error:
        return error.message, feedback.textLog()
    return "", feedback.textLog()


class Served:
    """A photo as a layer. `trouble` may answer in the service's place, given a request for a picture."""

    def __init__(self, qgis, server, photo, folder, kind, extra="", **options):
        self.qgis, self.server, self.folder = qgis, server, folder
        self.imagery = Imagery(photo, **options)
        self.trouble = lambda request, reply: reply
        server.answer = self.answer
        self.source = layer_source(kind, server, UTM, extra)
        self.layer = qgis.call(add_layer, *self.source)
        self.extent = "{0},{2},{1},{3} [{4}]".format(*self.imagery.bounds, self.imagery.crs)

    def answer(self, request):
        reply = self.imagery(request)
        return self.trouble(request, reply) if is_picture(request) else reply

    def read(self, bounds=None, metres=0.2, margin=0, skip_missing=False):
        bounds = self.imagery.bounds if bounds is None else bounds
        error, self.log = self.qgis.call(
            read_layer, self.layer, self.folder, bounds, metres, margin, skip_missing
        )
        return error

    @property
    def asked(self):
        return [request.path for request in self.server.requests if is_picture(request)]

    def pixels(self, folder=None):
        return merge(sorted((folder or self.folder).glob("*.tif")), self.imagery.bounds)[0]

    def is_exact(self, folder=None):
        """QGIS cannot draw the outermost pixels of a tile of XYZ or WMTS in their places."""
        pixels = self.pixels(folder)
        is_stretched = self.source[1] == "wms" and "/wms" not in self.source[0]
        return pixels[3].all() and (pixels[:3] == NOISE).mean() >= (0.97 if is_stretched else 1)


@pytest.fixture
def serve(qgis, photos, tmp_path):
    with Server() as server:
        yield lambda kind, *extra, **options: Served(
            qgis,
            server,
            photos["EPSG:3857" if kind == "XYZ" else UTM],
            tmp_path / "kept",
            kind,
            *extra,
            **options,
        )


def is_eastern(request):
    """It is the fifth tile of the photo in XYZ, and the second block in a WMS."""
    return f"/{70_410 * 4 + 4}/{42_970 * 4}." in request.path or "BBOX=392204" in request.path


@pytest.mark.parametrize("kind", KINDS)
def test_the_pictures_are_the_services_pixels_though_each_first_try_fails(serve, kind):
    served = serve(kind, largest=512, deepest=19)
    troubles = count(KINDS.index(kind))
    tried = set()

    def fail_once(request, reply):
        is_first = reply.status == 200 and request.path not in tried
        tried.add(request.path)
        return list(TROUBLES.values())[next(troubles) % len(TROUBLES)](reply) if is_first else reply

    served.trouble = fail_once
    assert served.read() == ""
    assert served.is_exact()


@pytest.mark.parametrize("kind", ["WMS", "WMTS", "ArcGIS"])
def test_the_number_of_requests_is_told_and_none_is_too_large(serve, kind):
    served = serve(kind, largest=300)
    assert served.read() == ""
    told = int(served.log.partition(": about ")[2].split(",")[0])
    assert told <= len(served.asked) <= told + 2  # Two are samples.
    before = len(served.asked)
    assert served.read() == "" and len(served.asked) == before


@pytest.mark.parametrize(
    ("kind", "trouble"), [("XYZ", "500"), ("XYZ", "cut off"), ("WMS", "404"), ("WMS", "report")]
)
def test_a_tile_that_always_fails_is_named_and_only_it_is_asked_for_again(serve, kind, trouble):
    served = serve(kind, deepest=19)
    is_failing = lambda request, reply: is_eastern(request) and reply.status == 200  # noqa: E731
    served.trouble = lambda *both: TROUBLES[trouble](both[1]) if is_failing(*both) else both[1]
    error = served.read()
    assert "these tiles failed" in error and error.count("longitude 13.") == 1 and "127.0.0.1" not in error
    assert len(list(served.folder.glob("*.tif"))) == 1
    served.trouble = lambda request, reply: reply
    assert served.read() == "" and "1 of 2 pictures are kept" in served.log
    assert served.is_exact()


def test_a_failed_tile_is_nodata_only_if_the_user_says_so(serve):
    served = serve("XYZ", deepest=19)
    served.trouble = lambda request, reply: Reply(b"", 403) if is_eastern(request) else reply
    assert served.read(skip_missing=True) == ""
    assert "are NoData: 23 m round longitude" in served.log and "(HTTP 403)" in served.log
    assert served.pixels()[3, :, :1024].all() and not served.pixels()[3, :, 1026:].any()
    assert "HTTP 403" in served.read()
    served.trouble = lambda request, reply: reply
    assert served.read() == "" and served.is_exact()


def test_a_tile_that_does_not_exist_is_nodata(serve):
    served = serve("XYZ", deepest=19)
    served.trouble = lambda request, reply: Reply(b"", 404) if is_eastern(request) else reply
    assert served.read() == "" and "the service lacks 28 tiles" in served.log
    assert served.pixels()[3, :, :1024].all() and not served.pixels()[3, :, 1026:].any()


@pytest.mark.parametrize("kind", ["WMTS", "WMS"])
def test_the_service_gets_the_pause_that_it_asks_for(serve, kind):
    served = serve(kind)
    pauses = iter(["0.3", "9000"])
    refused = []

    def refuse_twice(request, reply):
        if len(served.asked) in (1, 3) and (pause := next(pauses)):
            refused.append(request)
            return Reply(b"", 429, {"Retry-After": pause})
        return reply

    served.trouble = refuse_twice
    assert "asks for a pause of 150 minutes" in served.read()
    assert served.server.requests[refused[0].number + 1].time - refused[0].time >= 0.3
    assert len(served.asked) == 3
    assert served.read() == "" and served.is_exact()


def test_levels_that_do_not_exist_are_passed_over(serve):
    served = serve("XYZ", deepest=19)
    notice = Reply(
        served.imagery.tile("xyz", 19, 70_410 * 4, 42_970 * 4).body, 200, {"Content-Type": "image/png"}
    )
    served.trouble = lambda request, reply: notice if "/xyz/20/" in request.path else reply
    assert served.read(metres=None) == "" and served.is_exact()


def test_a_wms_is_read_no_finer_than_it_draws(serve):
    served = serve("WMS", finest=0.39)
    assert served.read() == "" and "at 0.40 m a pixel" in served.log
    assert served.pixels().shape == (4, 128, 640)


def test_bad_areas_and_coarse_or_empty_layers_are_refused(serve, tmp_path):
    served = serve("XYZ")
    assert "covers more than 100 km²" in served.read(bounds=[]) and "“Extent”" in served.read(bounds=[])
    assert "larger than 2,000 km²" in served.read(bounds=[0, 0, 50_000, 50_000])
    served.layer = served.qgis.call(add_layer, served.source[0].replace("zmax=22", "zmax=14"), "wms")
    assert "5.8 m wide" in served.read()
    assert served.asked == []
    served = serve("WMS", finest=100)
    assert "misses this layer" in served.read(bounds=[0, 0, 9, 9])
    assert "shows nothing in this area" in served.read()
    served.imagery.finest = 0
    assert served.read() == "" and served.is_exact()


def refuse_this_computer(layer):
    """The rule for Google's hosts is put on loopback, so that no request can leave if it breaks."""
    import re
    from unittest import mock

    from opencity.opencity_plugin.shared.io import addresses

    with mock.patch.object(addresses, "_GOOGLE_HOST", re.compile(r"127\.0\.0\.1")):
        return run("opencity:build", {"ORTHOPHOTO": layer, "EXTENT": "0,99,0,99 [EPSG:3857]"})["error"]  # noqa: F821


def test_googles_tiles_are_refused_before_any_request(serve):
    served = serve("XYZ")
    assert "Google's terms forbid" in served.qgis.call(refuse_this_computer, served.layer)
    assert served.server.requests == []


@pytest.mark.parametrize("kind", ["XYZ", "ArcGIS tiles"])
def test_the_layers_stored_login_is_used_and_a_wrong_one_is_said(serve, qgis, kind):
    separator = "&" if kind == "XYZ" else " "
    served = serve(kind, f"{separator}authcfg={qgis.call(store_login, USER, 'wrong')}", deepest=19)
    served.server.answer = behind_login(served.answer)
    assert "the login is missing, wrong or has run out (HTTP 401)" in served.read()
    login = f"{separator}authcfg={qgis.call(store_login, USER, PASSWORD)}"
    served.layer = qgis.call(add_layer, *layer_source(kind, served.server, UTM, login))
    assert served.read() == "" and served.is_exact()


def test_inspect_counts_the_requests_without_making_them(serve, qgis):
    served = serve("XYZ", deepest=19)
    outcome = qgis.run("opencity:inspect", ORTHOPHOTO=served.layer, EXTENT=served.extent)
    assert outcome.outputs["SQUARE_KM"] == pytest.approx(1280 * 256 * 0.1817**2 / 1e6, rel=0.03)
    assert outcome.outputs["CRS"].startswith("EPSG:32633") and outcome.outputs["MINUTES"] > 0
    assert outcome.outputs["REQUESTS"] == 4 * 3 * 16  # With the views' margin, it is four blocks by three.
    assert Counter(path.split("/")[2] for path in served.asked) == {"19": 2, "17": 2}
    with rasterio.open(outcome.outputs["OUTPUT"]) as preview:
        assert preview.bounds == pytest.approx(served.imagery.bounds, abs=0.01) and preview.read(4).all()


def test_a_build_resumes_after_cancel_keeps_no_secret_and_works_offline(serve, qgis, tmp_path):
    served = serve("WMS", f"%3Fkey%3Dk3y-in-url&username={USER}&password={PASSWORD}")
    served.server.answer = behind_login(served.answer)
    served.trouble = lambda request, reply: Reply(b"", delay=3) if is_eastern(request) else reply
    given = {
        "ORTHOPHOTO": served.layer,
        "EXTENT": f"392130,392140,5819970,5819980 [{UTM}]",
        "OUTPUT": tmp_path,
    }
    given["PIXEL_SIZE"] = 0.2
    assert qgis.attempt("opencity:build", "picture 2 of 2", **given).error
    served.trouble = lambda request, reply: reply
    before = len(served.server.requests)
    outcome = qgis.run("opencity:build", **given)
    assert all(map(is_eastern, served.server.requests[before:])) and "1 of 2 pictures are kept" in outcome.log
    (folder,) = (tmp_path / "Town_photo.pictures").iterdir()
    assert served.is_exact(folder)
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for secret in (PASSWORD, "k3y-in-url"):
        assert secret.encode() not in written and secret not in repr(outcome)
    served.server.answer = lambda request: None
    assert reopen_source(read_manifest(tmp_path / "Town_photo.opencity").source).parts[0].load()
    before = len(served.server.requests)
    assert "from another source" in qgis.attempt("opencity:build", **given | {"PIXEL_SIZE": 0.5}).error
    assert len(served.server.requests) == before


def test_a_cloud_gets_a_new_area_and_is_what_one_build_would_give(serve, tmp_path, monkeypatch):
    stand_in.install(monkeypatch, tmp_path)
    served = serve("WMS")
    west, east = (392_010, 5_819_960, 392_030, 5_819_980), (392_220, 5_819_960, 392_240, 5_819_980)

    def build(name, extent):
        return opencity.build(served.folder, tmp_path / name, extent=extent, reporter=Reporter())

    assert served.read(west, margin=141) == "" and len(list(served.folder.glob("*.tif"))) == 1
    build("grown.opencity", west)
    assert served.read(east, margin=141) == ""
    grown = build("grown.opencity", east)
    assert 0 < grown.encoded < grown.views
    build("whole.opencity", east)
    whole = build("whole.opencity", west)
    scores = [opencity.open_cloud(it.cloud).score("red", reporter=Reporter()).read() for it in (grown, whole)]
    np.testing.assert_allclose(*scores, atol=1e-3)
    lost = sorted(served.folder.glob("*.tif"))[0]
    lost.unlink()
    with pytest.raises(opencity.OpenCityError, match=f"missing: {lost.name}"):
        reopen_source(read_manifest(grown.cloud).source)


def save_as_kea(photo, path):
    from osgeo import gdal

    gdal.Translate(path, photo, format="KEA").FlushCache()


def test_a_file_that_only_qgis_reads_is_rendered(qgis, photos, tmp_path):
    """KEA stands in for ECW, whose driver is not free."""
    qgis.call(save_as_kea, photos[UTM], tmp_path / "photo.kea")
    layer = qgis.call(add_layer, str(tmp_path / "photo.kea"), "gdal")
    with rasterio.open(qgis.run("opencity:render", ORTHOPHOTO=layer).outputs["OUTPUT"]) as photo:
        assert photo.transform.almost_equals(PLACES[UTM], 1e-3)
        assert np.abs(photo.read((1, 2, 3)).astype(int) - NOISE).mean() < 1


def test_a_damaged_record_is_refused_on_both_sides(serve):
    served = serve("WMS")
    assert served.read() == ""
    record = Path(served.folder, "opencity-pictures.json")
    record.write_text(json.dumps([1]))
    assert "missing or damaged" in served.read()
    with pytest.raises(opencity.OpenCityError, match="is damaged"):
        opencity.inspect(served.folder, reporter=Reporter())


def test_a_service_that_gdal_reads_for_qgis_fails_aloud_too(serve, qgis, tmp_path):
    served = serve("XYZ", deepest=19)
    corners = {"UpperLeftX": -EDGE, "UpperLeftY": EDGE, "LowerRightX": EDGE, "LowerRightY": -EDGE}
    window = "".join(f"<{name}>{value}</{name}>" for name, value in corners.items())
    (tmp_path / "tiles.xml").write_text(
        f'<GDAL_WMS><Service name="TMS"><ServerUrl>http://127.0.0.1:{served.server.server_port}'
        "/xyz/${z}/${x}/${y}.png</ServerUrl></Service>"
        f"<DataWindow>{window}<TileLevel>19</TileLevel><YOrigin>top</YOrigin>"
        "</DataWindow><Projection>EPSG:3857</Projection><BlockSizeX>256</BlockSizeX>"
        "<BlockSizeY>256</BlockSizeY><BandsCount>4</BandsCount><ZeroBlockHttpCodes>404</ZeroBlockHttpCodes>"
        "</GDAL_WMS>"
    )
    served.layer = qgis.call(add_layer, tmp_path / "tiles.xml", "gdal")
    served.trouble = lambda request, reply: Reply(b"", 500) if is_eastern(request) else reply
    assert "QGIS cannot read it" in served.read()
    served.trouble = lambda request, reply: reply
    assert served.read() == "" and served.is_exact()
