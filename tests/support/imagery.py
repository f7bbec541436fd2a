"""A photo served on loopback as XYZ, WMTS, WMS and ArcGIS MapServer, for `server.Server`."""

import base64
import io
import json
import math
import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import rasterio
from PIL import Image
from rasterio.transform import from_bounds
from rasterio.warp import Resampling, reproject, transform_bounds

from support.server import Reply

EDGE = math.pi * 6378137
USER, PASSWORD = "surveyor", "s3cret-Pa55"  # pragma: allowlist secret
BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
XML = {"Content-Type": "text/xml"}
WMTS_SIZES = (1.6, 0.8, 0.4, 0.2, 0.1)

WMS = """<WMS_Capabilities version="1.3.0" xmlns="http://www.opengis.net/wms"
xmlns:xlink="http://www.w3.org/1999/xlink"><Service><Name>WMS</Name><Title>Photo</Title>
<MaxWidth>{largest}</MaxWidth><MaxHeight>{largest}</MaxHeight></Service><Capability><Request><GetMap>
<Format>image/png</Format><Format>image/jpeg</Format><DCPType><HTTP><Get>
<OnlineResource xlink:href="{root}/wms?"/></Get></HTTP></DCPType></GetMap></Request>
<Layer><Name>photo</Name><Title>Photo</Title><CRS>{crs}</CRS><CRS>CRS:84</CRS>
<BoundingBox CRS="{crs}" minx="{0}" miny="{1}" maxx="{2}" maxy="{3}"/>
<BoundingBox CRS="CRS:84" minx="{4}" miny="{5}" maxx="{6}" maxy="{7}"/></Layer>
</Capability></WMS_Capabilities>"""
WMTS = """<Capabilities version="1.0.0" xmlns="http://www.opengis.net/wmts/1.0"
xmlns:ows="http://www.opengis.net/ows/1.1"><Contents><Layer><ows:Identifier>photo</ows:Identifier>
<ows:BoundingBox crs="{crs}"><ows:LowerCorner>{0} {1}</ows:LowerCorner>
<ows:UpperCorner>{2} {3}</ows:UpperCorner></ows:BoundingBox>
<Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style><Format>image/png</Format>
<TileMatrixSetLink><TileMatrixSet>town</TileMatrixSet></TileMatrixSetLink><ResourceURL format="image/png"
resourceType="tile" template="{root}/wmts/{{TileMatrix}}/{{TileRow}}/{{TileCol}}"/></Layer>
<TileMatrixSet><ows:Identifier>town</ows:Identifier><ows:SupportedCRS>{crs}</ows:SupportedCRS>{levels}
</TileMatrixSet></Contents></Capabilities>"""
LEVEL = """<TileMatrix><ows:Identifier>{0}</ows:Identifier><ScaleDenominator>{1}</ScaleDenominator>
<TopLeftCorner>{2} {3}</TopLeftCorner><TileWidth>256</TileWidth><TileHeight>256</TileHeight>
<MatrixWidth>1000</MatrixWidth><MatrixHeight>1000</MatrixHeight></TileMatrix>"""


def is_picture(request):
    return bool(re.search(r"(?i)getmap|/export|/\d+/\d+/\d+", request.path))


def cut_off(reply):
    stream = io.BytesIO()
    Image.open(io.BytesIO(reply.body)).convert("RGB").save(stream, "JPEG")
    return Reply(
        stream.getvalue()[: stream.tell() * 2 // 3],
        200,
        {"Content-Type": "image/jpeg", "Cache-Control": "max-age=999"},
    )


TROUBLES = {
    "500": lambda reply: Reply(b"", 500),
    "dropped": lambda reply: None,
    "report": lambda reply: Reply(b"<ServiceExceptionReport/>", 200, XML),
    "404": lambda reply: Reply(b"", 404),
    "no image": lambda reply: Reply(
        b"\x89PNG", 200, {"Content-Type": "image/png", "Cache-Control": "max-age=999"}
    ),
    "misnamed": lambda reply: Reply(reply.body, 200, {"Content-Type": "text/html"}),
    "cut off": cut_off,
}
"""Each spoils a good reply."""


def behind_login(answer):
    """A real service asks for the password."""
    challenge = Reply(b"", 401, {"WWW-Authenticate": 'Basic realm="photo"'})
    return lambda request: answer(request) if request.headers["Authorization"] == BASIC else challenge


class Imagery:
    """Answers a request. A tile with no imagery, or beyond `deepest`, is a 404. A larger map is an error."""

    def __init__(self, photo, deepest=22, largest=2048, finest=0, resampling="nearest"):
        with rasterio.open(photo) as file:
            self.bands = np.concatenate([file.read((1, 2, 3)), file.dataset_mask()[None]])
            self.crs, self.transform, self.bounds = file.crs, file.transform, tuple(file.bounds)
        self.deepest, self.largest, self.finest = deepest, largest, finest
        self.code = f"EPSG:{self.crs.to_epsg()}"
        self.resampling = Resampling[resampling]
        self.corner = self.bounds[0] - 999.8, self.bounds[3] + 1000.6

    def __call__(self, request):
        address = urlsplit(request.path)
        query = {name.lower(): value for name, value in parse_qsl(address.query)}
        names = {"root": f"http://{request.headers['Host']}", "crs": self.code}
        if tile := re.search(r"/(xyz|wmts|tile)/(\d+)/(-?\d+)/(-?\d+)", address.path):
            return self.tile(tile[1], *map(int, tile.groups()[1:]), address.path.endswith(".jpg"))
        if "bbox" in query:
            return self._map(query)
        if "MapServer" in address.path:
            return Reply(
                self._description("cached" in address.path), 200, {"Content-Type": "application/json"}
            )
        if "wmts" in address.path:
            levels = [
                LEVEL.format(number, size / 0.00028, *self.corner) for number, size in enumerate(WMTS_SIZES)
            ]
            return Reply(WMTS.format(*self.bounds, levels="".join(levels), **names).encode(), 200, XML)
        degrees = transform_bounds(self.crs, 4326, *self.bounds)
        return Reply(WMS.format(*self.bounds, *degrees, largest=self.largest, **names).encode(), 200, XML)

    def _description(self, is_cached):
        reference = {"wkid": self.crs.to_epsg()}
        extent = dict(
            zip(("xmin", "ymin", "xmax", "ymax"), self.bounds, strict=True), spatialReference=reference
        )
        levels = [{"level": number, "resolution": size} for number, size in enumerate(WMTS_SIZES)]
        tiles = {
            "rows": 256,
            "cols": 256,
            "origin": dict(zip("xy", self.corner, strict=True)),
            "lods": levels,
        }
        limits = {"maxImageWidth": self.largest, "maxImageHeight": self.largest}
        about = {"extent": extent, "fullExtent": extent, "spatialReference": reference, **limits}
        return json.dumps({**about, "singleFusedMapCache": is_cached, "tileInfo": tiles}).encode()

    def _map(self, query):
        size = query["size"].split(",") if "size" in query else (query["width"], query["height"])
        width, height = map(int, size)
        if not 0 < min(width, height) <= max(width, height) <= self.largest:
            error = b'<ServiceExceptionReport><ServiceException code="InvalidSize"/></ServiceExceptionReport>'
            return Reply(error, 200, XML)
        bounds = [float(value) for value in query["bbox"].split(",")]
        pixels = self._drawn(query.get("crs", self.code), bounds, width, height)
        return _picture(pixels * ((bounds[2] - bounds[0]) / width >= self.finest), "jp" in query["format"])

    def tile(self, kind, level, first, second, is_jpeg=False):
        is_xyz = kind == "xyz"
        crs = "EPSG:3857" if is_xyz else self.code
        side = 2 * EDGE / 2**level if is_xyz else 256 * WMTS_SIZES[level]
        west = first * side - EDGE if is_xyz else self.corner[0] + second * side
        north = EDGE - second * side if is_xyz else self.corner[1] - first * side
        bounds = west, north - side, west + side, north
        pixels = self._drawn(crs, bounds, 256, 256)
        return _picture(pixels, is_jpeg) if pixels[3].any() and level <= self.deepest else Reply(b"", 404)

    def _drawn(self, crs, bounds, width, height):
        pixels = np.zeros((4, height, width), np.uint8)
        west, south, east, north = bounds if crs == self.code else transform_bounds(crs, self.crs, *bounds)
        if (
            west < self.bounds[2]
            and east > self.bounds[0]
            and south < self.bounds[3]
            and north > self.bounds[1]
        ):
            place = {"src_transform": self.transform, "src_crs": self.crs, "dst_crs": crs}
            target = from_bounds(*bounds, width, height)
            reproject(self.bands, pixels, dst_transform=target, resampling=self.resampling, **place)
        return pixels


def _picture(pixels, is_jpeg):
    image = Image.fromarray(np.ascontiguousarray(pixels.transpose(1, 2, 0)))
    stream = io.BytesIO()
    if is_jpeg:
        image.convert("RGB").save(stream, "JPEG", quality=85)
    else:
        image.save(stream, "PNG", compress_level=0)
    return Reply(stream.getvalue(), 200, {"Content-Type": "image/jpeg" if is_jpeg else "image/png"})


def layer_source(kind, server, crs=None, extra=""):
    """Return the source and the provider of a QGIS layer. Each server has its own, so no cache is shared."""
    root = f"http://127.0.0.1:{server.server_port}"
    picture = f"crs={crs}&layers=photo&format=image/png"
    return {
        "XYZ": (f"type=xyz&url={root}/xyz/%7Bz%7D/%7Bx%7D/%7By%7D.png&zmax=22&zmin=0{extra}", "wms"),
        "WMS": (f"{picture}&styles&url={root}/wms{extra}", "wms"),
        "WMTS": (
            f"{picture}&styles=default&tileMatrixSet=town&url={root}/wmts/WMTSCapabilities.xml{extra}",
            "wms",
        ),
        "ArcGIS": (f"format='PNG' layer='0' url='{root}/photo/MapServer' {extra}", "arcgismapserver"),
        "ArcGIS tiles": (f"format='PNG' layer='0' url='{root}/cached/MapServer' {extra}", "arcgismapserver"),
    }[kind]


def add_layer(source, provider):
    """Inside QGIS."""
    from qgis.core import QgsProject, QgsRasterLayer

    layer = QgsRasterLayer(source, "Town photo", provider)
    assert layer.isValid(), layer.error().summary()
    return QgsProject.instance().addMapLayer(layer).id()


def store_login(user, password):
    """Inside QGIS. Returns the id of the login in QGIS's own store."""
    from qgis.core import QgsApplication, QgsAuthMethodConfig

    manager = QgsApplication.authManager()
    assert manager.masterPasswordIsSet() or manager.setMasterPassword("master", True)
    config = QgsAuthMethodConfig("Basic")
    config.setName("Town")
    config.setConfigMap({"username": user, "password": password})
    assert manager.storeAuthenticationConfig(config)[0]
    return config.id()
