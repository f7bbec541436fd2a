"""The choice of the results' CRS, and the length of its unit on the ground."""

import numpy as np
from pyproj import CRS, Geod, Transformer

from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.sources.place.georeference import horizontal, parse_crs
from opencity.sources.place.plausible import longitude_latitude

TRUE_ENOUGH = 0.005
"""A map's scale within this of 1 counts as 1, so that cells of 1 m lie on whole metres of the CRS."""
ROUND_ENOUGH = 0.05
AREA_TOLERANCE = 0.01
"""Results stay in the source's CRS if areas that are measured in it are true within this."""


def choose_frame(source_crs: CRS, longitude: float, latitude: float, output_crs: str | Frame | None) -> Frame:
    """Return the frame asked for; else the source's, if it is a true map; else the local UTM zone."""
    if isinstance(output_crs, Frame):
        return output_crs
    if output_crs is None:
        frame = _frame(source_crs, longitude, latitude)
        if frame and _keeps_areas(source_crs, frame):
            return frame
        zone = int((longitude + 180) % 360 // 6)
        return Frame(CRS.from_epsg((32601 if latitude >= 0 else 32701) + zone).to_wkt())
    crs = horizontal(parse_crs(output_crs, "--output-crs"))
    frame = _frame(crs, longitude, latitude)
    if frame is None:
        cause = "distorts, turns or mirrors the map at this place" if crs.is_projected else "is not projected"
        raise OpenCityError(
            "--output-crs",
            f"{crs.name} {cause}",
            "Name a projected CRS of the region, or leave the option out.",
        )
    return frame


def _keeps_areas(crs: CRS, frame: Frame) -> bool:
    """Web Mercator never counts: even at the equator it is 0.7% off, and over 1% from 3° on."""
    method = crs.coordinate_operation.method_name if crs.coordinate_operation else ""
    scale = frame.metres_per_unit / crs.axis_info[0].unit_conversion_factor
    return abs(scale**-2 - 1) <= AREA_TOLERANCE and "Pseudo Mercator" not in method


def _frame(crs: CRS, longitude: float, latitude: float) -> Frame | None:
    if not crs.is_projected or {axis.direction for axis in crs.axis_info} == {"south", "west"}:
        return None
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(longitude, latitude)
    unit = crs.axis_info[0].unit_conversion_factor
    step = 100 / unit
    start, *ends = (longitude_latitude(crs, x + dx, y + dy) for dx, dy in ((0, 0), (step, 0), (0, step)))
    (right, _, across), (up, _, along) = (Geod(ellps="WGS84").inv(*start, *end) for end in ends)
    if not (abs(across / along - 1) < ROUND_ENOUGH and np.sin(np.radians(right - up)) > 0.99):
        return None
    scale = (
        float(np.sqrt(across * along * np.sin(np.radians(right - up)))) / 100
    )  # That which keeps areas true.
    return Frame(crs.to_wkt(), unit if abs(scale - 1) < TRUE_ENOUGH else unit * round(scale, 3))
