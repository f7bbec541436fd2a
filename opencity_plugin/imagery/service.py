"""What is known of a layer that QGIS has to draw, without asking its service."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsRasterLayer

from ..layer_addresses import check_not_google, is_passed_on, layer_title, login_request, source_parts
from ..layer_files import raster_file
from ..shared.errors import OpenCityError
from ..shared.io.addresses import is_url
from ..translation import tr
from .limits import Level, tile_levels

_PICTURE_PROVIDERS = ("wms", "arcgismapserver")
_DRIVERS_OF_QGIS = {
    *("ECW", "MrSID", "JPEGXL", "KEA", "HDF4", "HDF4Image", "OpenFileGDB", "TileDB", "GeoRaster"),
    *("GTI", "MRF", "STACIT", "STACTA", "WCS", "WMS", "WMTS"),
}
"""The backend's GDAL lacks the first kind. It never opens the second, whose files lead elsewhere."""
_IN_A_VRT = re.compile(r"(\.(ecw|sid|kea|jxl)$)|^/vsi(?!zip)", re.IGNORECASE)
_SECRET = re.compile(
    r"token|key|sig|auth|user|pass|secret|session|expires|credential|policy|header|referer|^x-amz|^s[et]$",
    re.I,
)


def is_drawn(layer: QgsRasterLayer) -> bool:
    """Return whether the backend cannot read the layer's file itself, or there is none."""
    name = raster_file(layer)
    if name is None:
        return True
    if layer.providerType() != "gdal":
        return Path(name).suffix.lower() != ".mbtiles"
    driver = gdal.IdentifyDriver(layer.source())
    if driver and driver.ShortName == "VRT" and Path(name).is_file():
        sources = re.findall(r"<SourceFilename[^>]*>([^<]+)<", Path(name).read_text("utf-8", "replace"))
        return any(map(_IN_A_VRT.search, sources))
    return bool(driver) and driver.ShortName in _DRIVERS_OF_QGIS


def is_cloud_geotiff(layer: QgsRasterLayer) -> bool:
    """Return whether the layer is a GeoTIFF at a URL, which the backend can read with the layer's login."""
    path = source_parts(layer).get("path") if layer.providerType() == "gdal" else None
    is_tiff = is_url(path) and urlsplit(str(path)).path.lower().endswith((".tif", ".tiff"))
    return is_tiff and is_passed_on(layer)


@dataclass(frozen=True)
class Service:
    """A web service, or a file or database that is read like one. `crs` is the one that it is taken in."""

    layer: QgsRasterLayer
    crs: QgsCoordinateReferenceSystem

    def check(self) -> None:
        """Refuse what may not or cannot be read, before any request."""
        check_not_google(self.layer)
        if not self.crs.isValid():
            raise OpenCityError(
                self.name, tr("the layer has no CRS"), tr("Set it under Layer Properties, Source.")
            )
        if self.layer.renderer() is None or not self.layer.renderer().usesBands():
            raise OpenCityError(
                self.name,
                tr("the layer shows no band"),
                tr("Choose its bands under Layer Properties, Symbology."),
            )
        login_request(self.layer)  # Without its login, a provider may draw nothing and not say why.

    @property
    def name(self) -> str:
        return layer_title(self.layer)

    @cached_property
    def parts(self) -> dict[str, Any]:
        return source_parts(self.layer)

    @property
    def is_remote(self) -> bool:
        return str(self.parts.get("url") or self.parts.get("path")).lower().startswith(("http:", "https:"))

    @property
    def sends_pictures(self) -> bool:
        """Return whether each reply is an image file, where others send values."""
        return self.layer.providerType() in _PICTURE_PROVIDERS

    @cached_property
    def levels(self) -> list[Level]:
        """Return the levels of a tile service, from the finest on. Others have none."""
        return tile_levels(self.layer.dataProvider()) if self.sends_pictures else []

    def key(self, *choices: object) -> str:
        """Return a name for this imagery, read with `choices`. It stays the same when a login is renewed."""
        parts = {name: value for name, value in self.parts.items() if not _SECRET.search(name)}
        for name in {"url", "path"} & parts.keys() if self.is_remote else ():
            address = urlsplit(parts[name])
            query = [pair for pair in parse_qsl(address.query) if not _SECRET.search(pair[0])]
            parts[name] = [address.netloc.rpartition("@")[2], address.path, query]
        renderer = self.layer.renderer()
        shown = [self.crs.authid() or self.crs.toProj(), renderer.type(), renderer.usesBands()]
        text = json.dumps([self.layer.providerType(), parts, shown, choices], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def login_error(self, reason: str) -> OpenCityError:
        return OpenCityError(
            self.name,
            tr("the login is missing, wrong or has run out ({})").format(reason),
            tr("Set it in the connection, add the layer anew, and run this again. What was read is kept."),
        )
