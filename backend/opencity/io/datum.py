"""The one rule for a change of datum that PROJ does not know, for sources and layers alike."""

from collections.abc import Sequence

import numpy as np
from pyproj import CRS, Transformer

from opencity.errors import OpenCityError
from opencity.io.names import CrsLike

WGS84 = CRS.from_epsg(4326)
WGS84_RADIUS = 6_378_137
NIL_DEGREES = 5e-5
"""This is about 5 m. Modern datums agree this well with each other, and older ones differ by tens of metres.
"""


def check_datum_shift(
    subject: object, source: "CrsLike", target: "CrsLike", point: Sequence[float], option: str
) -> None:
    """Refuse to convert coordinates where PROJ would leave out a datum shift that is not nil.

    PROJ falls back on a "ballpark" operation, which keeps latitude and longitude and can be hundreds of
    metres off. Its operations hold for regions, so `point` is a place in the data: in `source`, east first.
    `option` is the one with which the user states the CRS of `subject`.
    """
    source = CRS.from_user_input(source)
    target = CRS.from_user_input(target)
    if source == target or not _is_ballpark(source, target, point):
        return
    if _share_unnamed_datum(source, target):
        return
    in_target = Transformer.from_crs(source, target, always_xy=True).transform(*_xyz(point))
    if _agrees_with_wgs84(source, point) and _agrees_with_wgs84(target, in_target):
        return
    raise OpenCityError(
        subject,
        f"no datum shift from {source.name} to {target.name} is known at this place, "
        "so the result could lie hundreds of metres off",
        "Keep the data and the results on one datum (build takes --output-crs), or state the shift: give the "
        f"CRS that lacks it as a PROJ string with +towgs84=DX,DY,DZ, here with {option}.",
    )


def _is_ballpark(source: CRS, target: CRS, point: Sequence[float]) -> bool:
    transformer = Transformer.from_crs(source, target, always_xy=True)
    if not np.isfinite(transformer.transform(*_xyz(point))).all():
        return False
    used = transformer.get_last_used_operation() if transformer.name == "unknown" else transformer
    description = used.description.lower()
    return "ballpark geographic" in description or "ballpark geocentric" in description


def _share_unnamed_datum(source: CRS, target: CRS) -> bool:
    """Return whether one CRS names only its ellipsoid, as PROJ strings do, and the other has that
    ellipsoid.
    """
    if source.ellipsoid is None or target.ellipsoid is None:
        return False
    names = [crs.datum.name.lower() for crs in (source, target) if crs.datum]
    unnamed = any("unknown" in name or "not specified" in name for name in names)
    return unnamed and abs(source.ellipsoid.semi_major_metre - target.ellipsoid.semi_major_metre) < 1


def _agrees_with_wgs84(crs: CRS, point: Sequence[float]) -> bool:
    """Return whether a CRS has a modern ellipsoid and no known shift: Greece's and Vietnam's have both."""
    ellipsoid = crs.ellipsoid
    if ellipsoid is None:
        return False
    is_sphere = ellipsoid.semi_major_metre == ellipsoid.semi_minor_metre
    if not is_sphere and abs(ellipsoid.semi_major_metre - WGS84_RADIUS) > 1:
        return False
    unshifted = CRS.from_proj4("+proj=longlat +ellps=GRS80")
    places = [
        Transformer.from_crs(crs, to, always_xy=True).transform(*_xyz(point)) for to in (WGS84, unshifted)
    ]
    return bool(np.allclose(places[0][:2], places[1][:2], rtol=0, atol=NIL_DEGREES))


def _xyz(point: Sequence[float]) -> tuple[float, float, float]:
    return point[0], point[1], point[2] if len(point) > 2 else 0.0
