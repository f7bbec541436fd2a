"""What lies at a URL, and which format reads it."""

import posixpath
import re

from opencity.errors import OpenCityError
from opencity.io.addresses import Address, is_scene_service
from opencity.sources import formats
from opencity.sources.delivery import Delivery
from opencity.sources.remote.entry import RemoteEntry, not_found
from opencity.sources.remote.ranges import RangedFile, no_ranges
from opencity.sources.remote.site import ABSENT, Site

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JSON_OR_GZIP = re.compile(rb"(\xef\xbb\xbf)?\s*\{|\x1f\x8b")
_KINDS = "Give the URL of a tileset.json, an I3S SceneServer or a Cloud Optimized GeoTIFF."


def remote_delivery(address: Address) -> Delivery:
    """The name tells JSON from a raster where it can, so that the first request is not made in vain."""
    site = Site.of(address)
    if is_scene_service(address) and not address.lower().endswith((".json", ".gz")):
        return _document(RemoteEntry.at(site, f"{address.path}?f=json"))
    if address.lower().endswith(".json"):
        return _document(RemoteEntry.at(site, address.path))
    ranges = RangedFile(site, address.path)
    file = RemoteEntry.at(site, address.path, ranges)
    if ranges.version == ABSENT:
        raise not_found(file)
    if _JSON_OR_GZIP.match(ranges.head):
        return _document(RemoteEntry.at(site, address.path))
    if not ranges.head.startswith(_TIFF):
        raise _unread(file)
    if ranges.size is None:
        raise no_ranges(file)
    site.note(address.path, ranges.version)
    return Delivery(file, formats.ORTHOPHOTO, [file])


def remote_raster(address: Address) -> RemoteEntry:
    """Return the GeoTIFF at `address`, where nothing else will do."""
    delivery = remote_delivery(address)
    if not isinstance(delivery.subject, RemoteEntry) or delivery.format.is_mesh:
        raise OpenCityError(address, "is not a raster", "Give the URL of a Cloud Optimized GeoTIFF.")
    return delivery.subject


def _document(file: RemoteEntry) -> Delivery:
    content = bytes(file.read())
    file.site.folder = posixpath.dirname(file.site.known(file.target).path)
    if b'"geometricError"' in content:
        return Delivery(file, formats.TILES, [file])
    if re.search(rb'"(layerType|layers)"', content):
        return Delivery(file, formats.I3S, [file])
    raise _unread(file)


def _unread(file: RemoteEntry) -> OpenCityError:
    return OpenCityError(
        file,
        "is not of a kind that is read at a URL",
        f"{_KINDS} Download any other file first. A WMS, WMTS or XYZ service is read as a layer in QGIS.",
    )
