"""The CRS of a city model from the many spellings of its name, and the order of its axes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pyproj import CRS

from opencity.errors import OpenCityError
from opencity.sources.files import Entry
from opencity.sources.model import SourceOptions
from opencity.sources.place.georeference import Georeference, horizontal, parse_crs
from opencity.sources.place.plausible import is_within
from opencity.sources.place.stated import stated_place
from opencity.sources.primitive import moved, translation

METRES_A_DEGREE = 111_200
_GERMAN_ZONES = {
    "ETRS89_UTM": {31: 25831, 32: 25832, 33: 25833},
    "DE_DHDN_3GK": {2: 31466, 3: 31467, 4: 31468, 5: 31469},
    "DE_42-83_3GK": {3: 2397, 4: 2398, 5: 2399},
    "DE_PD-83_3GK": {3: 3396, 4: 3397},
    "DE_RD-83_3GK": {4: 3398, 5: 3399},
}
_JAPANESE_DATUMS = {"2000": 4612, "2011": 6668}
_JAPANESE_FIRST_ZONES = {"2000": 2443, "2011": 6669}


@dataclass(frozen=True)
class Axes:
    """The way from a file's coordinates to *work space*: east first, and in about metres or feet."""

    place: Georeference
    """It leads on from work space."""
    is_swapped: bool
    stretch: np.ndarray
    """It holds the units of work space in one of the file's, along each axis."""
    latitude: float = 0

    @property
    def key(self) -> list[float]:
        """It is all that work space depends on."""
        return [self.is_swapped, *self.stretch.tolist(), self.latitude]

    def to_work(self, points: np.ndarray) -> np.ndarray:
        return (points[:, [1, 0, 2]] if self.is_swapped else points) * self.stretch

    def offsets(self, template: np.ndarray) -> np.ndarray:
        """Return a template's lengths in work space. Among degrees they are metres east, north and up."""
        return template / (np.cos(np.radians(self.latitude)), 1, 1)


def find_axes(file: Entry, names: Sequence[str], point: np.ndarray, options: SourceOptions) -> Axes:
    """Return the axes of a file that states the CRS `names`, and has `point` among its corners."""
    if options.crs:
        code = _code(options.crs)
        is_official = code is not None and _is_official(options.crs)
        place = stated_place(file, replace(options, crs=code or options.crs))
    elif names:
        is_official = _is_official(names[0])
        place = Georeference(
            _one_crs(file, names), translation(options.origin or (0, 0, 0)), "the file itself"
        )
    else:
        is_official = False
        place = stated_place(file, options)
    crs = horizontal(place.crs)
    if crs.is_geocentric:
        return Axes(place, False, np.ones(3))
    is_swapped = is_official and crs.axis_info[0].direction == "north"
    # Makers keep to neither order, so the other is taken where only that lies in the CRS's area.
    for swap in (is_swapped, not is_swapped):
        east, north, _ = moved(point[None, [1, 0, 2] if swap else [0, 1, 2]], place.matrix)[0].tolist()
        prefix = _zone_prefix(crs, east)
        if is_within(crs, east - prefix, north):
            is_swapped = swap
            place = replace(place, matrix=translation([-prefix, 0, 0]) @ place.matrix)
            break
    if not crs.is_geographic:
        return Axes(place, is_swapped, np.ones(3))
    stretch = np.array([METRES_A_DEGREE, METRES_A_DEGREE, 1.0])
    latitude = float(np.clip(point[0 if is_swapped else 1], -89, 89))
    return Axes(place.after(np.diag([*1 / stretch, 1])), is_swapped, stretch, latitude)


def _one_crs(file: Entry, names: Sequence[str]) -> CRS:
    codes = list(dict.fromkeys(_code(name) or name for name in names))
    first = parse_crs(codes[0], file)
    for code in codes[1:]:
        if horizontal(parse_crs(code, file)) != horizontal(first):
            raise OpenCityError(
                file,
                f"mixes the CRSs {codes[0][:80]} and {code[:80]}",
                "Export it in one CRS, or give that with --crs if only the names are wrong.",
            )
    return first


def _code(name: str) -> str | None:
    """Return a name as PROJ takes it, or None if it is none of the spellings of GML."""
    if german := re.search(rf"\b({'|'.join(_GERMAN_ZONES)})(\d\d?)(?!\d)", name):
        code = _GERMAN_ZONES[german[1]].get(int(german[2]))
        return f"EPSG:{code}" if code else None
    if re.match(r"(urn|https?|OGC):.{0,80}CRS84h?$", name):
        return "OGC:CRS84"
    if japanese := re.match(
        r"(?:fguuid:)?JGD(2000|2011)\b.{0,12}?(?:(\d\d?) ?\(X|\(B|bl$)", name, re.IGNORECASE
    ):
        datum, zone = japanese.groups()
        return f"EPSG:{_JAPANESE_FIRST_ZONES[datum] + int(zone) - 1 if zone else _JAPANESE_DATUMS[datum]}"
    if re.match(r"\s*(urn:|https?:|EPSG:)", name, re.IGNORECASE):
        codes = re.findall(
            r"(?:EPSG(?:\.xml#|[:/]+(?:[\d.]+[:/])?)|\+)(\d{4,6})(?![\d.])", name, re.IGNORECASE
        )
        return f"EPSG:{'+'.join(codes[:2])}" if codes else None
    return None


def _is_official(name: str) -> bool:
    """Return whether a spelling stands for the CRS's own order of axes. The others put east first."""
    return (
        re.match(r"\s*(urn:(x-)?ogc:|https?://www\.opengis\.net/def/|(fguuid:)?JGD)", name, re.I) is not None
    )


def _zone_prefix(crs: CRS, east: float) -> float:
    """German surveys write the number of the UTM zone before the easting, and may not say so."""
    zone = int(crs.utm_zone[:-1]) if crs.utm_zone else 0
    return zone * 1e6 if east // 1e6 == zone else 0
