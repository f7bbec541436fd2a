"""The ground overlays of a KML or KMZ. GDAL's own driver would follow their links to any server."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote
from xml.etree.ElementTree import Element  # nosec B405

import numpy as np
from affine import Affine
from defusedxml import ElementTree

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry

REMEDY = "Export it again, or save it as a GeoTIFF in QGIS."


@dataclass(frozen=True)
class Overlay:
    picture: Entry
    transform: Affine
    """It leads from the unit square, with (0, 0) at the image's top left, to longitude and latitude."""


class Overlays:
    """The finest level of a pyramid of linked documents, with the documents read and the files missing."""

    def __init__(self, document: Entry) -> None:
        self.documents: dict[Entry, None] = {}
        self.missing: list[str] = []
        self.finest = list(self._read(document, depth=1))

    def _read(self, document: Entry, depth: int) -> Iterator[Overlay]:
        limits.DEPTH.check(depth, document)
        limits.JSON_BYTES.check(document.size, document)
        self.documents[document] = None
        content = bytes(document.read())
        with limits.reading(document, REMEDY), limits.decoding("its XML", ValueError, LookupError):
            root = ElementTree.fromstring(content)
        finer: list[Overlay] = []
        pyramid = False
        for link in root.iterfind(".//{*}NetworkLink"):
            linked = self._linked(document, link)
            if linked and linked not in self.documents:
                finer += self._read(linked, depth + 1)
                pyramid |= link.find("{*}Region") is not None
        yield from finer
        for overlay in () if finer and pyramid else root.iterfind(".//{*}GroundOverlay"):
            if picture := self._linked(document, overlay):
                yield Overlay(picture, _transform(document, overlay))

    def _linked(self, document: Entry, element: Element) -> Entry | None:
        name = element.findtext("*/{*}href", "").strip()
        file = document.find(name) or document.find(unquote(name))
        if file is None:
            self.missing.append(f"{name} (in {document.path.name})")
        return file


def _transform(document: Entry, overlay: Element) -> Affine:
    quad = overlay.findtext("{*}LatLonQuad/{*}coordinates")
    try:
        return _quad(quad) if quad else _box(overlay)
    except ValueError as error:
        cause = "has a ground overlay whose place is no rectangle or parallelogram"
        raise OpenCityError(document, cause, REMEDY) from error


def _box(overlay: Element) -> Affine:
    west, south, east, north = (
        float(overlay.findtext(f"{{*}}LatLonBox/{{*}}{side}", ""))
        for side in ("west", "south", "east", "north")
    )
    rotation = float(overlay.findtext("{*}LatLonBox/{*}rotation") or 0)
    width = (east - west) % 360
    latitude = (north + south) / 2
    narrowing = Affine.scale(math.cos(math.radians(latitude)), 1)  # The image turns on the ground.
    turn = ~narrowing @ Affine.rotation(rotation) @ narrowing
    centred = Affine.scale(width, south - north) @ Affine.translation(-0.5, -0.5)
    return Affine.translation(west + width / 2, latitude) @ turn @ centred


def _quad(coordinates: str) -> Affine:
    """The corners go anticlockwise from the image's bottom left."""
    corners = np.array([corner.split(",")[:2] for corner in coordinates.split()], float).reshape(4, 2)
    unit_square = np.array([[0, 1, 1], [1, 1, 1], [1, 0, 1], [0, 0, 1]])
    matrix = np.linalg.lstsq(unit_square, corners, rcond=None)[0]
    if not np.abs(unit_square @ matrix - corners).max() < 5e-6:  # Degrees: about half a metre.
        raise ValueError(coordinates)
    return Affine(*matrix.T.ravel().tolist())
