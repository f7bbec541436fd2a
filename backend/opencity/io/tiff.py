"""The bytes of a Cloud Optimized GeoTIFF of float32 bands.

GDAL's COG driver needs a whole raster on disk first, makes the overviews on one core, and does not report a
failure while it closes a file. For a city that took longer than the question may. So tiles are packed as they
come, and GDAL writes only the tags. The layout follows TIFF 6.0, Adobe's Technical Note 3 and the
documentation of that driver.
"""

import struct
from collections.abc import Mapping
from functools import cache
from itertools import product
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

TILE = 512
_MOST_CLASSIC_BYTES = 4_000_000_000
"""A larger file needs the 64-bit offsets of BigTIFF, which some old programs cannot read."""
_LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_NOTICE = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%s" % (len(_LAYOUT), _LAYOUT)
_LEADER = struct.Struct("<I")
_TRAILER_BYTES = 4
_TYPES = {2: "u1", 3: "<u2", 4: "<u4", 12: "<f8", 16: "<u8"}
"""These are TIFF's numbers for text, whole numbers and doubles."""
_TYPE_NUMBERS = {np.dtype(kind): number for number, kind in _TYPES.items()}
_SUBFILE_TYPE = 254
_WIDTH = 256
_HEIGHT = 257
_TILE_OFFSETS = 324
_TILE_BYTES = 325
_STRIP_TAGS = 273, 278, 279
_FIRST_GEO_TAG = 33550
_NODATA = 42113
_PACKING = {259: 8, 284: 2, 317: 3, 322: TILE, 323: TILE}
"""These say: Deflate, band by band, the floating-point predictor, and the tiles' size."""

Tags = Mapping[int, np.ndarray]


class TilePlace(NamedTuple):
    level: int
    """It is 0 for the raster itself, and each further level has half as many rows and columns."""
    row: int
    column: int


def packed(cells: np.ndarray) -> bytes:
    """Return one band of a tile (TILE, TILE) as it is stored: each row's bytes by rank, as differences."""
    by_rank = cells.astype("<f4", copy=False)[..., None].view(np.uint8)[..., ::-1].swapaxes(1, 2).ravel()
    steps = np.empty_like(by_rank)
    np.subtract(by_rank[1:], by_rank[:-1], out=steps[1:])
    steps[:: 4 * TILE] = by_rank[:: 4 * TILE]
    return isal_zlib.compress(steps, 1)


@cache
def _empty_tile() -> bytes:
    """Not every program reads a file that leaves tiles out."""
    return packed(np.full((TILE, TILE), np.nan, np.float32))


class TiledTiff:
    """Tiles come in any order, and wait in the file `waiting`. Those that never come hold NaN."""

    def __init__(self, waiting: BinaryIO, shape: tuple[int, int], bands: int) -> None:
        self._waiting = waiting
        self._bands = bands
        self._spans: dict[tuple[TilePlace, int], tuple[int, int]] = {}
        self.shapes = [shape]
        """These are the rows and columns of each level. The last fits into one tile."""
        while max(shape) > TILE:
            shape = (shape[0] + 1) // 2, (shape[1] + 1) // 2
            self.shapes.append(shape)
        self._empty = self._kept(_empty_tile())

    def add(self, place: TilePlace, bands: list[bytes]) -> None:
        """Take the `packed` bands of one tile."""
        for band, content in enumerate(bands):
            self._spans[place, band] = self._kept(content)

    def write(self, path: Path, template: bytes) -> None:
        """Write the file, with the tags of `template`: a small little-endian TIFF with the same bands."""
        spans = [self._spans_of(level) for level in range(len(self.shapes))]
        tags = _tags_of(template)
        is_big = sum(own[:, 1].sum() for own in spans) > _MOST_CLASSIC_BYTES
        length = len(self._header(tags, spans, 0, is_big))
        with path.open("wb") as file:
            file.write(self._header(tags, spans, length, is_big))
            for start, size in np.vstack(spans[::-1]).tolist():
                self._waiting.seek(start)
                file.write(self._waiting.read(size))

    def _kept(self, content: bytes) -> tuple[int, int]:
        start = self._waiting.tell()
        self._waiting.writelines([_LEADER.pack(len(content)), content, content[-_TRAILER_BYTES:]])
        return start, _LEADER.size + len(content) + _TRAILER_BYTES

    def _spans_of(self, level: int) -> np.ndarray:
        """Return the start and size (tiles, 2) of a level's waiting tiles, in the file's order."""
        rows, columns = (range(-(-side // TILE)) for side in self.shapes[level])
        places = product(range(self._bands), rows, columns)
        return np.array([self._spans.get((TilePlace(level, *at), band), self._empty) for band, *at in places])

    def _header(self, template: Tags, spans: list[np.ndarray], start: int, is_big: bool) -> bytes:
        """Return all that precedes the tiles, which begin at `start` with those of the coarsest level."""
        directories: list[Tags] = []
        for level, (height, width) in reversed(list(enumerate(self.shapes))):
            sizes = spans[level][:, 1]
            tags = {tag: values for tag, values in template.items() if _belongs(tag, level)}
            tags |= {tag: np.array([value], "<u2") for tag, value in _PACKING.items()}
            longs = {_SUBFILE_TYPE: int(level > 0), _WIDTH: width, _HEIGHT: height}
            tags |= {tag: np.array([value], "<u4") for tag, value in longs.items()}
            offsets = start + sizes.cumsum() - sizes + _LEADER.size
            tags[_TILE_OFFSETS] = offsets.astype("<u8" if is_big else "<u4")
            tags[_TILE_BYTES] = (sizes - _LEADER.size - _TRAILER_BYTES).astype("<u4")
            directories.insert(0, tags)
            start += sizes.sum()
        return _with_directories(directories, is_big)


def _belongs(tag: int, level: int) -> bool:
    """An overview has no georeference or names of its own."""
    return tag not in _STRIP_TAGS and (not level or tag < _FIRST_GEO_TAG or tag == _NODATA)


def _tags_of(tiff: bytes) -> Tags:
    """Return the tags of the first directory of a classic little-endian TIFF."""
    (start,) = struct.unpack_from("<I", tiff, 4)
    (count,) = struct.unpack_from("<H", tiff, start)
    tags = {}
    for place in range(start + 2, start + 2 + 12 * count, 12):
        tag, number, length, offset = struct.unpack_from("<HHII", tiff, place)
        kind = np.dtype(_TYPES[number])
        tags[tag] = np.frombuffer(tiff, kind, length, offset if length * kind.itemsize > 4 else place + 8)
    return tags


def _with_directories(directories: list[Tags], is_big: bool) -> bytes:
    """Return the file's first bytes: its mark, the directories, and the values too long for those."""
    mark, counter, word = (b"II+\0\x08\0\0\0", "<Q", "Q") if is_big else (b"II*\0", "<H", "I")
    offset = struct.Struct(f"<{word}")
    entry = struct.Struct(f"<HH{word}{offset.size}s")
    first = len(_even(mark + offset.pack(0) + _NOTICE))
    content = bytearray(_even(mark + offset.pack(first) + _NOTICE))
    end = first + sum(struct.calcsize(counter) + len(it) * entry.size + offset.size for it in directories)
    long_values = bytearray()
    for tags in directories:
        content += struct.pack(counter, len(tags))
        for tag, values in sorted(tags.items()):
            value = values.tobytes()
            if len(value) > offset.size:
                place = end + len(long_values)
                long_values += _even(value)
                value = offset.pack(place)
            content += entry.pack(tag, _TYPE_NUMBERS[values.dtype], len(values), value)
        following = len(content) + offset.size
        content += offset.pack(following if following < end else 0)
    return bytes(content + long_values)


def _even(content: bytes) -> bytes:
    """TIFF's offsets must be even."""
    return content + bytes(len(content) % 2)
