"""The lengths that a shapefile's parts state. GDAL reads what lies past a cut as missing."""

import struct

from opencity.io.vectors.stored import Member, find_sidecar

_HEADER_BYTES = 100
_INDEX_RECORD_BYTES = 8


def find_damage(shapes: Member) -> str | None:
    """Say what is wrong with the shapefile `shapes`, if a part is cut off or the parts do not match."""
    rows = {}
    for suffix in (".shp", ".shx", ".dbf"):
        part = find_sidecar(shapes, suffix)
        if part is None:
            continue
        with part.open("rb") as file:
            header = file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\xff")
            size = file.seek(0, 2)
        if suffix == ".dbf":
            rows[suffix], start, width = struct.unpack_from("<IHH", header, 4)
            if not (start and width):
                return "the header of its .dbf file is damaged"
            stated = start + rows[suffix] * width
        else:
            stated = 2 * struct.unpack_from(">I", header, 24)[0]  # It counts 16-bit words.
            if stated < _HEADER_BYTES:
                return f"the header of its {suffix} file is damaged"
        if size < stated:
            return (
                "the file is cut off" if suffix == shapes.suffix.lower() else f"its {suffix} file is cut off"
            )
        if suffix == ".shx":
            rows[suffix] = (stated - _HEADER_BYTES) // _INDEX_RECORD_BYTES
    if len(set(rows.values())) > 1:
        return f"it has {rows['.shx']:,} shapes, but its .dbf file has {rows['.dbf']:,} rows"
    return None
