"""Implicit tiling, spelled out on demand as the explicit tiles that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry, References, uri_path
from opencity.sources.gltf.document import span, unpack
from opencity.sources.limits import DamageError
from opencity.sources.tiles.volumes import subdivided
from opencity.sources.typed_json import Json, parse_json

Bits = Callable[[int], bool]
Node = dict[str, object]


@dataclass(frozen=True)
class _Subtree:
    tiles: Bits
    contents: list[Bits]
    children: Bits


@dataclass(frozen=True)
class _Address:
    """A tile's level and x, y (and z) in the whole tree, and its level and Morton index in its subtree."""

    level: int
    position: tuple[int, ...]
    inner_level: int = 0
    morton: int = 0


class ImplicitTiling:
    def __init__(
        self,
        node: Json,
        tiling: Json,
        uris: list[str],
        file: Entry,
        find: Callable[[str], Entry | None],
        buffers: set[Entry],
    ) -> None:
        """`find` gives a subtree's file, and `buffers` gathers the files that subtrees refer to."""
        self._buffers = buffers
        self._node = node
        self._uris = uris
        self._find = find
        self._is_remote = file.is_remote
        self._axes = tiling["subdivisionScheme"].choice({"QUADTREE": 2, "OCTREE": 3})
        self._branches = 1 << self._axes
        self._error = node["geometricError"].number()
        self._template = tiling["subtrees"]["uri"].text()
        self._inner_levels = tiling["subtreeLevels"].integer()
        self._levels = tiling["availableLevels"].integer(0) or tiling["maximumLevel"].integer() + 1
        limits.DEPTH.check(max(self._levels, self._inner_levels), file)
        if self._inner_levels < 1:
            raise DamageError("its subtrees have no levels")

    def root(self) -> Json:
        """Return the root as an explicit tile, whose `children` is a function."""
        found = self._subtree_root(_Address(0, (0,) * self._axes))
        return Json(found[0] if found else {})

    def _subtree_root(self, address: _Address) -> list[Node]:
        file = self._find(_filled(self._template, address))
        if file is None:
            return []
        with limits.reading(file):
            return self._tile(self._read(file, address), address)

    def _tile(self, subtree: _Subtree, address: _Address) -> list[Node]:
        index = self._tiles_above(address.inner_level) + address.morton
        if not subtree.tiles(index):
            return []
        uris = [uri for uri, present in zip(self._uris, subtree.contents, strict=False) if present(index)]
        tile = self._place(address) | {
            "contents": [{"uri": _filled(uri, address)} for uri in uris],
            "children": partial(self._children, subtree, address)
            if address.level + 1 < self._levels
            else None,
        }
        return [tile]

    def _place(self, address: _Address) -> Node:
        volume = subdivided(self._node["boundingVolume"], address.level, address.position)
        return {"boundingVolume": volume, "geometricError": self._error / 2**address.level}

    def _below(self, address: _Address) -> list[Node]:
        """At a URL an empty tile stands above a subtree, so that it is fetched only where it is needed."""
        if self._is_remote:
            return [self._place(address) | {"children": partial(self._subtree_root, address)}]
        return self._subtree_root(address)

    def _children(self, subtree: _Subtree, parent: _Address) -> list[Node]:
        children = []
        for branch in range(self._branches):
            position = tuple(2 * value + (branch >> axis & 1) for axis, value in enumerate(parent.position))
            level = parent.level + 1
            morton = parent.morton * self._branches + branch
            if parent.inner_level + 1 < self._inner_levels:
                children += self._tile(subtree, _Address(level, position, parent.inner_level + 1, morton))
            elif subtree.children(morton):
                children += self._below(_Address(level, position))
        return children

    def _tiles_above(self, level: int) -> int:
        return (self._branches**level - 1) // (self._branches - 1)

    def _read(self, file: Entry, address: _Address) -> _Subtree:
        data = file.read()
        body = data[:0]
        if data[:4] == b"subt":
            json_length, body_length = unpack("<2Q", data, 8)
            body = span(data, 24 + json_length, body_length)
            data = span(data, 24, json_length)
        subtree = parse_json(data, file)
        if subtree["tileAvailability"]["constant"].integer(0):
            levels = min(self._inner_levels, self._levels - address.level)
            limits.FILES.check(self._branches**levels, file)
        links = References(file)
        bits = partial(_bits, subtree, body, links)
        contents = (subtree.extension("3DTILES_multiple_contents") or subtree)["contentAvailability"]
        found = _Subtree(
            bits(subtree["tileAvailability"]),
            [bits(content) for content in ([contents] if isinstance(contents.value, dict) else contents)],
            bits(subtree["childSubtreeAvailability"]),
        )
        self._buffers.update(links.files)
        return found


def _bits(subtree: Json, body: memoryview, links: References, availability: Json) -> Bits:
    if availability["constant"]:
        constant = bool(availability["constant"].integer())
        return lambda _: constant
    view = subtree["bufferViews"].at((availability["bufferView"] or availability["bitstream"]).integer())
    if uri := subtree["buffers"].at(view["buffer"].integer())["uri"].text(""):
        buffer = links.find_uri(uri)
        if buffer is None:
            raise OpenCityError(
                links.file, f"needs {uri_path(uri)[:200]!r}, which is missing", "Restore that file."
            )
        body = buffer.read()
    return partial(_bit, bytes(span(body, view["byteOffset"].integer(0), view["byteLength"].integer())))


def _bit(stream: bytes, index: int) -> bool:
    if index >> 3 >= len(stream):
        raise DamageError("a subtree's availability is too short")
    return bool(stream[index >> 3] >> (index & 7) & 1)


def _filled(template: str, address: _Address) -> str:
    for name, value in zip(("level", "x", "y", "z"), (address.level, *address.position), strict=False):
        template = template.replace(f"{{{name}}}", str(value))
    return template
