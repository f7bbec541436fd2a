"""Refusing coordinates that cannot be meant in their CRS, before they make a misplaced map."""

from functools import lru_cache

import numpy as np
from pyproj import CRS, Transformer

from opencity.errors import OpenCityError

AT_ZERO_METRES = 10_000
NEAR_ZERO_METRES = 100_000
"""It says where a forgotten offset leaves a city, so that no margin is allowed."""
MARGIN_DEGREES = 2
UTM_MARGIN_DEGREES = 13
"""Countries stretch one UTM zone over all their land: Norway's zone 33 reaches 13° beyond its edge."""


def longitude_latitude(crs: CRS, x: float, y: float) -> tuple[float, float]:
    """Return them in WGS 84, or numbers that are not finite where the CRS does not reach."""
    longitude, latitude = _to_degrees(crs).transform(x, y)
    return longitude, latitude


@lru_cache(maxsize=16)
def _to_degrees(crs: CRS) -> Transformer:
    return Transformer.from_crs(crs, 4326, always_xy=True)


def check_plausible(subject: object, crs: CRS, x: float, y: float, offset_known: bool) -> None:
    """`crs` is two-dimensional, and `x`, `y` a point of the scene in it."""
    where = f"its coordinates, about {x:,.0f} east and {y:,.0f} north,"
    offset = "An offset is probably missing: give it with --origin X,Y,Z"
    from_zero = np.hypot(x, y) * crs.axis_info[0].unit_conversion_factor if crs.is_projected else np.inf
    near_zero = from_zero < NEAR_ZERO_METRES
    if not is_within(crs, x, y, strictly=near_zero):
        remedy = f"{offset}, or check the CRS."
        if not near_zero and is_within(crs, y, x):
            remedy = (
                "They would fit with east and north swapped: give east first, whatever the CRS's own order."
            )
        raise OpenCityError(subject, f"{where} lie far outside the area of use of {crs.name}", remedy)
    if from_zero < AT_ZERO_METRES and not offset_known:
        raise OpenCityError(
            subject, f"{where} lie at the zero of {crs.name}", f"{offset}, or give 0,0,0 if there is none."
        )


def is_within(crs: CRS, x: float, y: float, strictly: bool = False) -> bool:
    """Return whether a point lies in the CRS's area of use, or unless `strictly` near it."""
    longitude, latitude = longitude_latitude(crs, x, y)
    if not (abs(longitude) <= 360 and abs(latitude) <= 90):
        return False
    crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
    area = crs.area_of_use or ((code := crs.to_epsg(min_confidence=90)) and CRS.from_epsg(code).area_of_use)
    if not area:
        return not (strictly and _has_false_origin(crs))
    margin = 0 if strictly else MARGIN_DEGREES
    sideways = UTM_MARGIN_DEGREES if crs.utm_zone and not strictly else margin
    width = area.east - area.west + (360 if area.east < area.west else 0)
    across = (longitude - area.west + sideways) % 360 <= width + 2 * sideways
    return across and area.south - margin <= latitude <= area.north + margin


def _has_false_origin(crs: CRS) -> bool:
    operation = crs.coordinate_operation
    return operation is not None and any(
        "easting" in parameter.name.lower() and abs(float(parameter.value)) > 50_000
        for parameter in operation.params
    )
