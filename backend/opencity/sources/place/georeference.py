"""What a file's coordinates mean: a CRS, and the matrix that brings them into it."""

import re
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from opencity.errors import OpenCityError
from opencity.sources.files import Entry

EARTH_CENTRED = CRS.from_epsg(4978)


@dataclass(frozen=True)
class Georeference:
    """`matrix` gives east, north and up in the units of `crs`, whatever order the CRS itself declares."""

    crs: CRS
    matrix: np.ndarray = field(default_factory=lambda: np.eye(4))
    said: str = ""
    """It says where this came from, in words."""
    offset_known: bool = True
    """It is False where nothing says whether an offset was taken off the coordinates."""
    oriented: bool = False
    """The matrix already turns the mesh the right way up."""
    sidecars: tuple[Entry, ...] = ()

    def after(self, matrix: np.ndarray) -> "Georeference":
        """Return the georeference for coordinates that `matrix` must be applied to first."""
        return replace(self, matrix=self.matrix @ matrix)


def parse_srs(text: str, subject: object) -> Georeference:
    """Return an authority code, `EPSG:h+v`, WKT, a PROJ string, or `ENU:latitude,longitude`."""
    text = text.strip()
    if match := re.fullmatch(r"ENU\s*:\s*([-+]?\d+\.?\d*)\s*,\s*([-+]?\d+\.?\d*)", text, re.IGNORECASE):
        latitude, longitude = map(float, match.groups())
        if abs(latitude) > 90 or abs(longitude) > 360:
            raise OpenCityError(subject, f"{text} is not on Earth", "Write it as ENU:latitude,longitude.")
        return Georeference(EARTH_CENTRED, east_north_up(latitude, longitude))
    return Georeference(parse_crs(text, subject))


def parse_crs(text: str, subject: object) -> CRS:
    remedy = "Give the CRS with --crs, as a code such as EPSG:25833."
    text = re.sub(r"\+\s*EPSG:", "+", text.strip().encode(errors="replace").decode(), flags=re.IGNORECASE)
    try:
        # PROJ would take any other word for the start of some CRS's name, which is a guess.
        if not re.search(r"[:\[=]|^\d+$", text):
            raise CRSError(text)
        crs = CRS.from_user_input(text)
    except (CRSError, ValueError) as error:
        raise OpenCityError(subject, f"the CRS {text[:80]!r} is unknown", remedy) from error
    if not (crs.is_projected or crs.is_geographic or crs.is_geocentric):
        raise OpenCityError(subject, f"the CRS {crs.name!r} is not tied to the Earth", remedy)
    return crs


def horizontal(crs: CRS) -> CRS:
    """Return the CRS without its heights, and under its EPSG code if it has one."""
    flat = crs.sub_crs_list[0] if crs.is_compound else crs
    flat = flat if flat.is_geocentric or len(flat.axis_info) == 2 else flat.to_2d()
    if flat.area_of_use is None and not flat.is_bound and (code := flat.to_epsg(min_confidence=90)):
        return CRS.from_epsg(code)
    return flat


def metres_per_height_unit(crs: CRS) -> float:
    """Heights are in the vertical axis's unit, or else in that of a projected CRS."""
    axes = crs.axis_info
    if len(axes) > 2:
        return axes[2].unit_conversion_factor * (-1 if axes[2].direction == "down" else 1)
    return axes[0].unit_conversion_factor if crs.is_projected else 1.0


def geodetic(earth_centred: np.ndarray) -> np.ndarray:
    """Return longitude, latitude and ellipsoidal height, (n, 3)."""
    return np.column_stack(_to_geodetic().transform(*earth_centred.T))


def on_earth(centre: np.ndarray, facing: np.ndarray) -> bool:
    """Return whether a surface at `centre`, with the summed normal `facing`, is in earth-centred
    coordinates.
    """
    if not -2000 < geodetic(centre[None])[0, 2] < 9000:
        return False
    # UTM coordinates from Scandinavia are an Earth's radius long too, and would land on the equator.
    return bool(abs(centre[2]) > 9000 or abs(facing[2]) < np.linalg.norm(facing) / 2)


@cache
def _to_geodetic() -> Transformer:
    return Transformer.from_crs(EARTH_CENTRED, 4979, always_xy=True)


def east_north_up(latitude: float, longitude: float, height: float = 0) -> np.ndarray:
    """Return the matrix from metres east, north and up of a place to earth-centred coordinates."""
    phi, lam = np.radians([latitude, longitude])
    east = np.array([-np.sin(lam), np.cos(lam), 0])
    up = np.array([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)])
    origin = _to_geodetic().transform(longitude, latitude, height, direction="INVERSE")
    return np.vstack([np.column_stack([east, np.cross(up, east), up, origin]), [0, 0, 0, 1]])
