"""The small files in which photogrammetry programs say where a mesh is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from xml.etree.ElementTree import Element  # nosec B405

import numpy as np
from defusedxml import ElementTree

from opencity.sources import limits
from opencity.sources.files import Entry, blocks, plain_text
from opencity.sources.primitive import translation

REMEDY = "Restore it, or give the place with --crs and --origin."
SAME_AS_XMP = "3"
"""This is RealityCapture's export in earth-centred coordinates, whichever CRS it names."""


@dataclass(frozen=True)
class Sidecar:
    file: Entry
    srs: str | None = None
    matrix: np.ndarray | None = None
    """It leads from the mesh's coordinates to the CRS's."""


def is_sidecar(file: Entry) -> bool:
    return _reader(file) is not None


def read_sidecar(file: Entry) -> Sidecar:
    reader = _reader(file)
    with limits.reading(file, REMEDY):
        return reader(file) if reader else Sidecar(file)


def _reader(file: Entry) -> Callable[[Entry], Sidecar] | None:
    name = file.path.name.lower()
    if name.endswith("metadata.xml"):
        return _metadata
    if name == "coords.txt" or name.endswith("model_geo.txt"):
        return _open_drone_map
    if name.endswith("offset.xyz"):
        return _pix4d_offset
    return {".prj": _prj, ".rcinfo": _reality_capture, ".rsinfo": _reality_capture}.get(file.suffix)


def _metadata(file: Entry) -> Sidecar:
    """Read ContextCapture's, which DJI Terra and Metashape write too."""
    content = _content(file).lstrip()
    with limits.decoding("its XML", LookupError, ValueError):
        root = ElementTree.fromstring(content)
    origin = _value(root, "SRSOrigin")
    return Sidecar(file, _value(root, "SRS"), _offset(origin) if origin else None)


def _open_drone_map(file: Entry) -> Sidecar:
    """Read the CRS and the offset, then the cameras' positions."""
    head = plain_text(b"".join(islice(blocks(file, 1 << 16), 1)))
    srs, offset, *_ = [*filter(None, map(str.strip, head.splitlines())), "", ""]
    if match := re.fullmatch(r"WGS\s*84\s+UTM\s+(\d\d?)\s*([NS])", srs, re.IGNORECASE):
        srs = f"EPSG:{(32600 if match[2].upper() == 'N' else 32700) + int(match[1])}"
    elif not re.match(r"\+proj|EPSG:", srs, re.IGNORECASE):
        if file.path.name.lower() == "coords.txt" and "odm" not in file.path.parent.name.lower():
            return Sidecar(file)  # Anyone may call a file that.
        raise limits.DamageError("its first line is not a CRS")
    return Sidecar(file, srs, translation([*_numbers(offset, 2, 3), 0][:3]))


def _pix4d_offset(file: Entry) -> Sidecar:
    return Sidecar(file, matrix=_offset(plain_text(_content(file))))


def _prj(file: Entry) -> Sidecar:
    return Sidecar(file, plain_text(_content(file)).strip() or None)


def _reality_capture(file: Entry) -> Sidecar:
    """Read XML elements with no root.

    Despite its name, `transformToModel` leads from the mesh, row by row.
    """
    content = re.sub(r"<\?xml.*?\?>", "", plain_text(_content(file)), count=1)
    root = ElementTree.fromstring(f"<info>{content}</info>".encode(errors="replace"))
    name = _value(root, "globalCoordinateSystemName") or ""
    numbers = _value(root, "transformToModel")
    if name.lower().startswith("local"):
        return Sidecar(file)
    matrix = np.reshape(_numbers(numbers, 16), (4, 4)) if numbers else None
    if matrix is not None and not (
        np.allclose(matrix[3], [0, 0, 0, 1]) and abs(np.linalg.det(matrix)) > 1e-12
    ):
        raise limits.DamageError("its transformToModel is not a transform")
    if _value(root, "exportCoordinateSystemType") == SAME_AS_XMP:
        return Sidecar(file, "EPSG:4978", matrix)
    code = re.match(r"epsg:\d+", name, re.IGNORECASE)
    srs = _value(root, "globalCoordinateSystemWkt") or _value(root, "globalCoordinateSystem")
    return Sidecar(file, code[0] if code else srs, matrix)


def _content(file: Entry) -> bytes:
    limits.SIDECAR_BYTES.check(file.size, file)
    return bytes(file.read())


def _value(root: Element, name: str) -> str | None:
    """Return the value of the first element or attribute of that name, in any letter case and namespace."""
    for element in root.iter():
        for key, value in [
            (element.tag, element.text if len(element) == 0 else element[0].text),
            *element.attrib.items(),
        ]:
            if key.rpartition("}")[2].lower() == name.lower() and value and value.strip():
                return value.strip()
    return None


def _offset(words: str) -> np.ndarray:
    return translation(_numbers(words, 3))


def _numbers(words: str, *counts: int) -> list[float]:
    """A comma is a decimal mark where spaces or semicolons alone already part the numbers."""
    for parts in (re.split(r"[\s;]+", words.strip().replace(",", ".")), re.split(r"[\s;,]+", words.strip())):
        if len(parts) in counts and all(
            re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", p) for p in parts
        ):
            return [float(part) for part in parts]
    raise limits.DamageError(f"{words.strip()[:80]!r} is not {counts[0]} numbers")
