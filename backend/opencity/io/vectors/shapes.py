"""Stored geometries as shapely's, which knows neither curves nor polyhedral surfaces."""

import struct

import numpy as np
import pyarrow as pa
import shapely

from opencity.io.vectors.gdal import straightened

_POINT = 1
_LINE = 2
_POLYGON = 3
_MULTIPOLYGON = 6
_COLLECTION = 7
_ARCS = 8
_PLAIN_TWINS = {15: _MULTIPOLYGON, 16: _MULTIPOLYGON, 17: _POLYGON}
"""A polyhedral surface, a TIN and a triangle have the same bytes as these, but for the type."""


def from_wkb(wkb: pa.ChunkedArray) -> np.ndarray:
    """Return 2D geometries. Curves become short straight pieces, and solids the ground that they cover."""
    stored = np.array(wkb.to_pylist(), object)
    types = np.array([_header(one, 0)[1] if one else 0 for one in stored], int)
    unusual = np.flatnonzero(types >= _COLLECTION)
    if len(unusual):
        stored[unusual] = straightened(pa.array([with_plain_faces(one) for one in stored[unusual]]))
    shapes = shapely.force_2d(shapely.from_wkb(stored, on_invalid="fix"))
    for row in np.flatnonzero(np.isin(types, [_COLLECTION, *_PLAIN_TWINS])):
        shapes[row] = _covered_ground(shapes[row])
    return shapes


def with_heights(wkb: pa.ChunkedArray) -> np.ndarray:
    """Return geometries with their heights. Only curves and collections, which may hold curves, lose them."""
    shapes = from_wkb(wkb)
    for row, one in enumerate(wkb.to_pylist()):
        _, kind, numbers = _header(one, 0) if one else ("", 0, 0)
        if numbers > 2 and _PLAIN_TWINS.get(kind, kind) < _COLLECTION:
            shapes[row] = shapely.from_wkb(with_plain_faces(one), on_invalid="fix")
    return shapes


def with_plain_faces(wkb: bytes) -> bytes:
    """Return WKB in which each polyhedral surface or TIN is a multipolygon of the same faces."""
    data = bytearray(wkb)
    _retype(data, 0)
    return bytes(data)


def _covered_ground(shape: shapely.Geometry | None) -> shapely.Geometry | None:
    """Roofs and floors lie on top of each other, and walls cover nothing."""
    if shapely.get_dimensions(shape) != 2:
        return shape
    faces = shapely.make_valid(shapely.get_parts(shape), method="structure", keep_collapsed=False)
    return shapely.union_all(faces[shapely.area(faces) > 0])


def _header(wkb: bytes | bytearray, start: int) -> tuple[str, int, int]:
    """Return the byte order, the type and the numbers a vertex of ISO or of extended WKB."""
    order = "<" if wkb[start] else ">"
    (code,) = struct.unpack_from(f"{order}I", wkb, start + 1)
    thousands, kind = divmod(code & 0xFFFF, 1000)
    return order, kind, 2 + (thousands + 1) // 2 + (code >> 30).bit_count()


def _retype(wkb: bytearray, start: int) -> int:
    """Change the types within the geometry at `start`, and return where it ends."""
    order, kind, numbers = _header(wkb, start)
    integer = struct.Struct(f"{order}I")
    plain = _PLAIN_TWINS.get(kind, kind)
    integer.pack_into(wkb, start + 1, integer.unpack_from(wkb, start + 1)[0] - kind + plain)
    if plain == _POINT:
        return start + 5 + 8 * numbers
    (count,) = integer.unpack_from(wkb, start + 5)
    end = start + 9
    if plain in (_LINE, _ARCS):
        return end + 8 * numbers * count
    for _ in range(count):
        if plain == _POLYGON:
            end += 4 + 8 * numbers * integer.unpack_from(wkb, end)[0]
        else:
            end = _retype(wkb, end)
    return end
