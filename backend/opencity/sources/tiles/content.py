"""What one tile's file holds: b3dm, cmpt or plain glTF. Points and instanced models are passed over."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opencity.sources import limits
from opencity.sources.files import Entry, References
from opencity.sources.gltf.document import Document, span, unpack
from opencity.sources.gltf.scene import GltfPrimitive, primitives, rtc_centre
from opencity.sources.limits import DamageError
from opencity.sources.primitive import Y_UP_TO_Z_UP, Primitive, translation
from opencity.sources.typed_json import Json, parse_json

SUFFIXES = (".b3dm", ".cmpt", ".i3dm", ".pnts")
TO_Z_UP = {
    "x": np.array([[0.0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]]),
    "y": Y_UP_TO_Z_UP,
    "z": np.eye(4),
}
TEXT_AS_LENGTH = 0x20000000
"""Four bytes of JSON or the word glTF, read as a length, come to more than this."""


@dataclass(frozen=True)
class Head:
    """What a tile's file says of itself before anything is decoded."""

    content: "Content"
    triangles: int
    textured: bool
    instanced: bool
    boxes: list[np.ndarray]
    """This holds each primitive's eight corners; none unless all state theirs."""
    linked: list[Entry]
    pictures: set[Entry]
    """These are those of the linked files that are textures."""
    missing: list[str]


@dataclass(frozen=True)
class Content:
    """A tile's file, with what its tileset says about it."""

    file: Entry
    matrix: np.ndarray
    up: str
    anchor: np.ndarray | None = None
    """This is the outermost of the transforms in `matrix` that reaches the Earth's surface, if one does."""

    def expect(self) -> None:
        self.file.expect()

    def is_there(self) -> bool:
        """A file on disk was found when its tile was read. One at a URL has to be fetched to tell."""
        return not self.file.is_remote or self.file.is_file()

    def head(self) -> Head:
        links = References(self.file)
        with limits.reading(self.file):
            found, instanced = self._open(links)
            boxes = [box for primitive in found if (box := primitive.corners()) is not None]
            pictures = (primitive.material.picture for primitive in found)
            return Head(
                self,
                sum(primitive.triangles for primitive in found),
                any(primitive.textured for primitive in found),
                instanced,
                boxes if len(boxes) == len(found) and (np.abs(boxes) < 1e9).all() else [],
                links.files,
                {picture.file for picture in pictures if picture and picture.data is None},
                links.missing,
            )

    def primitives(self) -> list[Primitive]:
        with limits.reading(self.file):
            found, _ = self._open(References(self.file))
            return [decoded for primitive in found if len((decoded := primitive.decode()).faces)]

    def points(self) -> np.ndarray:
        """Return all vertices, (n, 3)."""
        return np.concatenate([np.empty((0, 3)), *(primitive.vertices for primitive in self.primitives())])

    def _open(self, links: References) -> tuple[list[GltfPrimitive], bool]:
        """Return the primitives, and whether instanced models were passed over."""
        tiles = list(_inner_tiles(self.file.read(), self.file, depth=0))
        scenes = [self._primitives(tile, links) for tile in tiles if tile[:4] not in (b"i3dm", b"pnts")]
        instanced = any(tile[:4] == b"i3dm" for tile in tiles) or any(flag for _, flag in scenes)
        return [primitive for found, _ in scenes for primitive in found], instanced

    def _primitives(self, tile: memoryview, links: References) -> tuple[list[GltfPrimitive], bool]:
        gltf, centre = _b3dm(tile, self.file) if tile[:4] == b"b3dm" else (tile, np.zeros(3))
        if gltf[:4] != b"glTF" and b"{" not in bytes(gltf[:64]):
            raise DamageError("it is neither b3dm, cmpt, i3dm, pnts nor glTF")
        document = Document(gltf, links)
        return primitives(
            document, self.matrix @ translation(centre + rtc_centre(document)) @ TO_Z_UP[self.up]
        )


def _inner_tiles(data: memoryview, file: Entry, depth: int) -> Iterator[memoryview]:
    if data[:4] != b"cmpt":
        yield data
        return
    limits.DEPTH.check(depth, file)
    length, count = unpack("<2I", data, 8)
    data = span(data, 0, length)
    start = 16
    for _ in range(count):
        (length,) = unpack("<I", data, start + 8)
        if length < 16:
            raise DamageError("an inner tile states a false length")
        yield from _inner_tiles(span(data, start, length), file, depth + 1)
        start += length


def _b3dm(data: memoryview, file: Entry) -> tuple[memoryview, np.ndarray]:
    """Return the glTF and RTC_CENTER.

    Headers from before 1.0 are 20 or 24 bytes long, and have no feature table.
    """
    length, *tables = unpack("<5I", data, 8)
    data = span(data, 0, length)
    if tables[2] >= TEXT_AS_LENGTH:
        return data[20 + tables[1] :], np.zeros(3)
    if tables[3] >= TEXT_AS_LENGTH:
        return data[24 + tables[0] + tables[1] :], np.zeros(3)
    stated = (parse_json(span(data, 28, tables[0]), file) if tables[0] else Json())["RTC_CENTER"]
    if isinstance(stated.value, dict):
        binary = span(data, 28 + tables[0], tables[1])
        stated = Json(list(unpack("<3f", binary, stated["byteOffset"].integer())), stated.name)
    start = 28 + sum(tables)
    return span(data, start, length - start), stated.numbers(3, (0, 0, 0))
