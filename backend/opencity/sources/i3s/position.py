"""Where a scene layer lies: its CRS, the unit of its heights, and the volumes of its nodes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.sources import limits
from opencity.sources.gltf.scene import rotation_matrix
from opencity.sources.i3s.layer import Layer
from opencity.sources.limits import DamageError
from opencity.sources.model import SourceOptions
from opencity.sources.place.georeference import (
    Georeference,
    east_north_up,
    geodetic,
    metres_per_height_unit,
    parse_crs,
    parse_srs,
)
from opencity.sources.place.placement import Placement
from opencity.sources.primitive import translation
from opencity.sources.typed_json import Json

US_FOOT = 1200 / 3937
METRES = {
    "meter": 1.0,
    "us-foot": US_FOOT,
    "foot": 0.3048,
    "clarke-foot": 0.3047972654,
    "clarke-yard": 0.9143917962,
    "clarke-link": 0.201166195164,
    "sears-yard": 0.914398414616,
    "sears-foot": 0.304799471539,
    "sears-chain": 20.116765121553,
    "benoit-1895-b-chain": 20.116782494376,
    "indian-yard": 0.914398530744,
    "indian-1937-yard": 0.91439523,
    "gold-coast-foot": 0.304799710182,
    "sears-1922-truncated-chain": 20.116756,
    "us-inch": US_FOOT / 12,
    "us-mile": US_FOOT * 5280,
    "us-yard": US_FOOT * 3,
    "millimeter": 0.001,
    "decimeter": 0.1,
    "centimeter": 0.01,
    "kilometer": 1000.0,
}
OFFSET_METRES = METRES | {"meters": 1.0, "feet": 0.3048, "us-feet": US_FOOT, "kilometers": 1000.0}
"""`elevationInfo` takes its units from web scenes, which spell them in the plural."""
_SIGNS = np.array(list(product((-1, 1), repeat=3)))


@dataclass(frozen=True)
class Volume:
    """An oriented box, or the cube round a sphere.

    In a layer in degrees its size is in metres, and its axes are earth-centred.
    """

    centre: np.ndarray
    axes: np.ndarray
    """Its rows lead from the centre to three faces."""
    diameter: float

    @staticmethod
    def of(node: Json) -> "Volume":
        if box := node["obb"]:
            halves = np.abs(box["halfSize"].numbers(3))
            axes = (rotation_matrix(box["quaternion"].numbers(4, (0, 0, 0, 1))) * halves).T
            volume = Volume(box["center"].numbers(3), axes, 2 * float(np.linalg.norm(halves)))
        else:
            sphere = node["mbs"].required().numbers(4)
            volume = Volume(sphere[:3], np.eye(3) * sphere[3], 2 * abs(float(sphere[3])))
        if not (np.abs([volume.centre, *volume.axes]) < 1e9).all():
            raise DamageError("a node's volume is not a number, or reaches beyond the Moon")
        return volume


class Position:
    """A layer's way into the frame. `point` is one place in it, and `frame` that of an earlier layer."""

    def __init__(self, layer: Layer, point: np.ndarray, options: SourceOptions, frame: Frame | None) -> None:
        if options.up == "y":
            raise OpenCityError(layer.file, "is a scene layer, in which Z is always up", "Leave out --up.")
        with limits.reading(layer.file):
            place = _stated_place(layer, options)
            stated_unit = _height_unit(layer.json)
            elevation = layer.json["elevationInfo"]
            mode = elevation["mode"].text("absoluteHeight")
            offset = 0 if mode == "onTheGround" else elevation["offset"].number(0)
            offset *= elevation["unit"].choice(OFFSET_METRES) if offset and elevation["unit"] else 1
        own_unit = metres_per_height_unit(place.crs)
        overridden = options.crs and len(place.crs.axis_info) > 2
        self._height_unit = own_unit if overridden or stated_unit is None else stated_unit
        heights = translation((0, 0, offset / own_unit)) @ np.diag([1, 1, self._height_unit / own_unit, 1])
        self.placement = Placement(layer.file, place.after(heights), point, options, frame)
        self.follows_ground = mode != "absoluteHeight"
        self._in_degrees = place.crs.is_geographic
        self.metres_per_unit = 1.0 if self._in_degrees else place.crs.axis_info[0].unit_conversion_factor
        """This is the unit of the volumes' sizes."""

    def corners(self, volume: Volume) -> np.ndarray:
        """Return the (8, 3) corners of a volume, in the layer's coordinates."""
        corners = _SIGNS @ volume.axes
        if not self._in_degrees:
            return volume.centre + corners
        longitude, latitude, height = volume.centre
        centre = east_north_up(latitude, longitude, height * self._height_unit)[:3, 3]
        return geodetic(centre + corners) / (1, 1, self._height_unit)


def _stated_place(layer: Layer, options: SourceOptions) -> Georeference:
    if options.crs:
        place = replace(parse_srs(options.crs, "--crs"), said="the options")
    else:
        place = Georeference(_crs(layer), said="the scene layer's spatial reference")
    if options.origin is None:
        return place
    said = place.said if options.crs else f"{place.said} and the options"
    return replace(place, said=said).after(translation(options.origin))


def _crs(layer: Layer) -> CRS:
    reference = layer.json["spatialReference"]
    codes = [reference[name].integer() for name in ("latestWkid", "wkid") if reference[name].value]
    if known := _registered(codes):
        return parse_crs(known.srs, layer.file)
    if reference["wkt"] or codes:
        return parse_crs(reference["wkt"].text() if reference["wkt"] else f"EPSG:{codes[0]}", layer.file)
    if address := layer.json["store"]["vertexCRS"] or layer.json["store"]["indexCRS"]:
        return parse_crs(f"EPSG:{address.text().rpartition('/')[2]}", layer.file)
    raise OpenCityError(layer.file, "does not say where it is", "Give its CRS with --crs.")


def _registered(codes: list[int]) -> CRS | None:
    """A well-known ID is a code of EPSG's or of Esri's own."""
    for code, authority in product(codes, ("EPSG", "ESRI")):
        with suppress(CRSError):
            return CRS.from_authority(authority, code)
    return None


def _height_unit(document: Json) -> float | None:
    """Return its length in metres, if the layer states one apart from its CRS.

    `ZFactor` does not count: ArcGIS leaves the factor of its input there, after it has applied it.
    """
    if unit := document["heightModelInfo"]["heightUnit"]:
        return unit.choice(METRES)
    reference = document["spatialReference"]
    vertical = _registered(
        [reference[name].integer() for name in ("latestVcsWkid", "vcsWkid") if reference[name]]
    )
    return vertical.axis_info[-1].unit_conversion_factor if vertical and vertical.is_vertical else None
