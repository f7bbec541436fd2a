"""The text of an OBJ as arrays, a block at a time and in float64.

General readers keep either float32, with steps of 0.5 m at UTM northings, or many times the file in memory.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from opencity.sources import limits
from opencity.sources.files import Entry, blocks, plain_text, text

SPACE, NEWLINE, SLASH = b" \n/"
_BLANKS = bytes.maketrans(b"\t\r", b" \n")


@dataclass
class ObjText:
    """Lists of arrays, one or more a block."""

    vertices: list[np.ndarray] = field(default_factory=list)
    colours: list[np.ndarray | None] = field(default_factory=list)
    uv: list[np.ndarray] = field(default_factory=list)
    corners: dict[str, list[np.ndarray]] = field(default_factory=dict)
    """It holds, by material, (triangles, 3, 2): each corner's vertex and texture coordinate, or -1 for none.
    """
    libraries: list[str] = field(default_factory=list)
    material: str = ""
    triangles: int = 0


def parse_obj(file: Entry) -> ObjText:
    obj = ObjText()
    for block in _whole_lines(file):
        _parse_block(block, obj)
        limits.TRIANGLES.check(max(obj.triangles, sum(map(len, obj.vertices))), file)
    return obj


def _whole_lines(file: Entry) -> Iterator[bytes]:
    """Yield blocks of lines that start with their keyword and end in a line feed."""
    rest = b""
    for number, block in enumerate(blocks(file)):
        if number == 0:
            plain_text(block[:8])
            block = block.removeprefix(b"\xef\xbb\xbf")
        block = rest + block
        if b"\\" in block:
            block = re.sub(rb"(?<=[\d \t])\\\r?\n", b" ", block)
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        rest = block[end:]
        limits.LINE_BYTES.check(len(rest), file)
        yield _tidy(block[:end])
    yield _tidy(rest + b"\n")


def _tidy(block: bytes) -> bytes:
    """Blank lines at both ends let every line be found after a line feed, and be read three bytes deep."""
    block = b"\n" + block.translate(_BLANKS) + b"\n\n\n"
    return re.sub(rb"\n +", b"\n", block)


def _parse_block(block: bytes, obj: ObjText) -> None:
    data = np.frombuffer(block, np.uint8)
    starts = np.flatnonzero(data[:-3] == NEWLINE) + 1
    first = data[starts]
    second = data[starts + 1]
    third = data[starts + 2]
    is_vertex = (first == ord("v")) & (second == SPACE)
    is_face = (first == ord("f")) & (second == SPACE)
    is_uv = (first == ord("v")) & (second == ord("t")) & (third == SPACE)
    lines = _Lines(block, starts)
    changes, materials = _named(lines, np.flatnonzero(np.isin(first, list(b"umUM"))), obj)
    if is_face.any():
        known = [sum(map(len, obj.vertices)) + np.cumsum(is_vertex), sum(map(len, obj.uv)) + np.cumsum(is_uv)]
        corners, line = _triangles(lines.joined(is_face, b"f"), np.column_stack(known)[is_face])
        obj.triangles += len(corners)
        runs = np.split(corners, np.searchsorted(np.flatnonzero(is_face)[line], changes))
        for material, run in zip(materials, runs, strict=True):
            if len(run):
                obj.corners.setdefault(material, []).append(run)
    if is_vertex.any():
        values = _columns(lines.joined(is_vertex, b"v"), 3, "a vertex")
        obj.vertices.append(values[:, :3].copy())
        obj.colours.append(values[:, 3:6].astype(np.float32) if values.shape[1] >= 6 else None)
    if is_uv.any():
        obj.uv.append(
            _columns(lines.joined(is_uv, b"vt"), 2, "a texture coordinate")[:, :2].astype(np.float32)
        )


class _Lines:
    def __init__(self, block: bytes, starts: np.ndarray) -> None:
        self._block = block
        self._edges = np.append(starts, len(block))

    def line(self, index: int) -> str:
        return text(self._block[self._edges[index] : self._edges[index + 1]]).strip()

    def joined(self, chosen: np.ndarray, keyword: bytes) -> bytes:
        """Return the chosen lines, without their keyword and comments."""
        data = np.frombuffer(self._block, np.uint8)[self._edges[0] :]
        lines = data[np.repeat(chosen, np.diff(self._edges))].tobytes()
        lines = re.sub(rb"#.*", b"", lines) if b"#" in lines else lines
        return lines.translate(bytes.maketrans(keyword, b" " * len(keyword)))


def _named(lines: _Lines, candidates: np.ndarray, obj: ObjText) -> tuple[list[int], list[str]]:
    """Return the lines where the material changes, and the materials before, between and after them."""
    changes = []
    materials = [obj.material]
    for index in candidates.tolist():
        keyword, _, name = lines.line(index).partition(" ")
        if keyword.lower() == "usemtl":
            changes.append(index)
            materials.append(name.strip())
        elif keyword.lower() == "mtllib":
            obj.libraries.append(name.strip())
    obj.material = materials[-1]
    return changes, materials


def _words(lines: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return where each word starts, and how many each line has."""
    data = np.frombuffer(lines, np.uint8)
    filled = data > SPACE
    starts = np.flatnonzero(filled[1:] > filled[:-1]) + 1
    return starts, np.diff(np.searchsorted(starts, np.flatnonzero(data == NEWLINE)), prepend=0)


def _numbers(lines: bytes, kind: type, count: int, what: str) -> np.ndarray:
    try:
        numbers: np.ndarray = np.fromstring(lines, kind, sep=" ")
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) != count:
        raise limits.DamageError(f"{what} holds something that is not a number")
    return numbers


def _columns(lines: bytes, least: int, what: str) -> np.ndarray:
    """Return as many columns as every line has."""
    starts, counts = _words(lines)
    if counts.min() < least:
        raise limits.DamageError(f"{what} has fewer than {least} numbers, as when a file is cut off")
    numbers = _numbers(lines.replace(b",", b"."), np.float64, len(starts), what)
    return numbers[(np.cumsum(counts) - counts)[:, None] + np.arange(min(counts.min(), 6))]


def _triangles(lines: bytes, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return polygons as fans of corners, and each triangle's line.

    Negative indices count back from `known`.
    """
    lines = lines.replace(b"//", b"/0/")
    starts, counts = _words(lines)
    if counts.min() < 3:
        raise limits.DamageError("a face has fewer than three corners, as when a file is cut off")
    slashes = np.flatnonzero(np.frombuffer(lines, np.uint8) == SLASH)
    before = np.searchsorted(slashes, starts)
    numbers = _numbers(lines.replace(b"/", b" "), np.int64, len(starts) + len(slashes), "a face")
    at = np.arange(len(starts)) + before
    has_uv = np.diff(before, append=len(slashes)) > 0
    corners = np.column_stack([numbers[at], np.where(has_uv, numbers[at + has_uv], 0)])
    if corners.min() < 0:
        back = corners < 0
        corners += back * (np.repeat(known, counts, axis=0) + 1)
        corners[back & (corners < 1)] = -1
    if corners.min() < 0 or corners[:, 0].min() < 1 or corners.max() > np.iinfo(np.int32).max:
        raise limits.DamageError("a face names a vertex that does not exist")
    triangles, line = fans(counts)
    return (corners - 1).astype(np.int32)[triangles], line


def fans(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's three corners, and its polygon, for polygons of `counts` corners in a row."""
    polygon = np.repeat(np.arange(len(counts)), counts - 2)
    second = np.arange(len(polygon)) + 2 * polygon + 1
    return np.column_stack([(np.cumsum(counts) - counts)[polygon], second, second + 1]), polygon
