"""The tree of a tileset, unfolded only as far as it is asked for."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.gltf.document import inline
from opencity.sources.limits import DamageError
from opencity.sources.tiles.content import SUFFIXES, TO_Z_UP, Content
from opencity.sources.tiles.implicit import ImplicitTiling
from opencity.sources.typed_json import Json, parse_json

EARTH_RADII = (6.3e6, 6.4e6)


@dataclass(frozen=True)
class _Holdings:
    contents: list[Content]
    missing: list[str]
    children: Callable[[], list["Tile"]] | None
    tilesets: list[Entry]


@dataclass(frozen=True)
class Tile:
    """Its place is known at once. Its files are looked for only when they are asked for."""

    key: str
    error: float
    adds: bool
    """Its children add to its content, rather than replace it."""
    volume: Json
    matrix: np.ndarray
    anchor: np.ndarray | None
    """This is the outermost of the transforms in `matrix` that reaches the Earth's surface, if one does."""
    look: Callable[[], _Holdings]

    @cached_property
    def _holdings(self) -> _Holdings:
        return self.look()

    @property
    def contents(self) -> list[Content]:
        return self._holdings.contents

    @property
    def missing(self) -> list[str]:
        return self._holdings.missing

    @property
    def children(self) -> Callable[[], list["Tile"]] | None:
        return self._holdings.children

    @property
    def linked(self) -> list[Entry]:
        """Return the tilesets that it leads to, which must be followed however fine its own content is."""
        return self._holdings.tilesets


@dataclass(frozen=True)
class _Above:
    """What a tile inherits."""

    files: tuple[Entry, ...]
    matrix: np.ndarray
    adds: bool = False
    up: str = "y"
    depth: int = 0
    anchor: np.ndarray | None = None


class Tree:
    """`up` overrides the tilesets' own word. `missing` gathers the tilesets and subtrees not found."""

    def __init__(self, file: Entry, up: str | None) -> None:
        self.missing: list[str] = []
        self._files: set[Entry] = set()
        self._up = up
        self._uses: Counter[Entry] = Counter()
        self._count = 0
        self.root = self._tileset(file, _Above((), np.eye(4)), "")

    def files(self, linked: bool) -> set[Entry]:
        """Unfold every level, and list its files, with the tiles' own textures and buffers if `linked`.

        A damaged branch is passed over, since it is an error only at the level that is read.
        """
        waiting = [self.root]
        while waiting and self._count <= limits.FILES.most:
            tile = waiting.pop()
            contents = []
            with suppress(OpenCityError):
                contents = tile.contents
                waiting += tile.children() if tile.children else []
            for content in contents if linked else ():
                with suppress(OpenCityError):
                    self._files.update(content.head().linked)
        return self._files

    def _tileset(self, file: Entry, above: _Above, key: str) -> Tile:
        if file in above.files:
            raise OpenCityError(file, "is part of a cycle of tilesets", "Export the tileset again.")
        self._use(file)
        with limits.reading(file):
            tileset = parse_json(file.read(), file)
            up = self._up or tileset["asset"]["gltfUpAxis"].text(above.up).lower()
            if up not in TO_Z_UP:
                raise DamageError(f"its gltfUpAxis is {up!r}")
            return self._tile(
                tileset["root"].required(), replace(above, files=(*above.files, file), up=up), key
            )

    def _tile(self, node: Json, above: _Above, key: str) -> Tile:
        file = above.files[-1]
        self._count += 1
        limits.FILES.check(self._count, above.files[0])
        limits.DEPTH.check(above.depth, file)
        matrix = above.matrix @ node["transform"].matrix() if node["transform"] else above.matrix
        anchors = above.anchor is None and EARTH_RADII[0] < np.linalg.norm(matrix[:3, 3]) < EARTH_RADII[1]
        here = replace(
            above,
            matrix=matrix,
            adds=node["refine"].text().upper() == "ADD" if node["refine"] else above.adds,
            depth=above.depth + 1,
            anchor=matrix if anchors else above.anchor,
        )
        look = partial(self._holdings, node, here, key)
        error = _error(node["geometricError"])
        return Tile(key, error, here.adds, node["boundingVolume"], here.matrix, here.anchor, look)

    def _holdings(self, node: Json, here: _Above, key: str) -> _Holdings:
        file = here.files[-1]
        with limits.reading(file):
            if tiling := node["implicitTiling"] or node.extension("3DTILES_implicit_tiling"):
                find = partial(self._subtree, file)
                node = ImplicitTiling(node, tiling, _uris(node), file, find, self._files).root()
            contents, tilesets, missing = self._follow(_uris(node), here)
            below = node["children"]
        children = partial(self._children, below, tilesets, here, key) if below or tilesets else None
        return _Holdings(contents, missing, children, tilesets)

    def _children(self, below: Json, tilesets: list[Entry], here: _Above, key: str) -> list[Tile]:
        with limits.reading(here.files[-1]):
            nodes = Json(below.value()) if callable(below.value) else below
            tiles = [self._tile(node, here, f"{key}/{index}") for index, node in enumerate(nodes)]
        for index, file in enumerate(tilesets):
            if file.is_file():
                tiles.append(self._tileset(file, here, f"{key}/t{index}"))
            else:
                self.missing.append(str(file))
        return tiles

    def _follow(self, uris: list[str], here: _Above) -> tuple[list[Content], list[Entry], list[str]]:
        contents = []
        tilesets = []
        missing = []
        for uri in uris:
            file = _find(here.files[-1], uri)
            if file is None:
                missing.append(here.files[-1].name_of(uri))
                continue
            self._files.add(file)
            if _is_tileset(file):
                tilesets.append(file)
            else:
                contents.append(Content(file, here.matrix, here.up, here.anchor))
        return contents, tilesets, missing

    def _subtree(self, base: Entry, uri: str) -> Entry | None:
        file = _find(base, uri)
        if file is None or not file.is_file():
            self.missing.append(base.name_of(uri))
            return None
        self._use(file)
        return file

    def _use(self, file: Entry) -> None:
        self._files.add(file)
        self._uses[file] += 1
        limits.REPEATS.check(self._uses[file], file)


def _error(stated: Json) -> float:
    """The error only sorts tiles into classes, so one that is quoted or not finite does no harm."""
    if isinstance(stated.value, str | float):
        with suppress(ValueError):
            return float(stated.value)
    return stated.number(0)


def _uris(node: Json) -> list[str]:
    several = node.extension("3DTILES_multiple_contents")
    contents = node["contents"] or several["contents"] or several["content"] or [node["content"]]
    return [uri.text() for content in contents if (uri := content["uri"] or content["url"])]


def _find(base: Entry, uri: str) -> Entry | None:
    if uri.startswith("data:"):
        return replace(base, data=inline(uri))
    return base.link(uri)


def _is_tileset(file: Entry) -> bool:
    """Names need not tell: the specification lets content have any extension or none."""
    if file.data is None and file.suffix in (*SUFFIXES, ".glb", ".gltf", ".json"):
        return file.suffix == ".json"
    if not file.is_file():
        return False
    content = file.read()
    with limits.reading(file):
        is_json = bytes(content[:64]).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{"
        return is_json and bool(parse_json(content, file)["root"])
