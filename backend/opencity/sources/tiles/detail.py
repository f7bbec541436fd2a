"""The choice of a level of detail.

Makers disagree on what `geometricError` measures, by a factor of hundreds, but each uses it consistently.
So it only sorts tiles into classes, and a few tiles of each class are decoded to measure their texels.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median_high
from typing import Any, Generic, Protocol, TypeVar

from opencity.sources.files import Entry
from opencity.sources.primitive import texel_size

SAMPLES = 5


class Node(Protocol):
    """A tile of any tree of levels of detail."""

    @property
    def key(self) -> str: ...

    @property
    def error(self) -> float:
        """It is larger for a coarser tile."""

    @property
    def adds(self) -> bool:
        """Its children add to its content, rather than replace it."""

    @property
    def linked(self) -> Sequence[Entry]:
        """Return the files that its children are listed in, if they must be followed at any level."""

    @property
    def missing(self) -> Sequence[str]: ...

    @property
    def contents(self) -> Sequence[Any]:
        """Each has `expect()`, `is_there()`, `primitives()` in metres, and `head().textured`."""

    @property
    def children(self) -> Callable[[], list[Any]] | None: ...


Tile = TypeVar("Tile", bound=Node)


class Detail(Generic[Tile]):
    """The level for `resolution`. Tiles that are `outside` are not looked into, and gather in `passed`."""

    def __init__(self, resolution: float, outside: Callable[[Tile], bool] = lambda _: False) -> None:
        self.passed: list[Tile] = []
        self._resolution = resolution
        self._outside = outside
        self._is_fine: dict[float, bool] = {}

    def chosen(self, root: Tile) -> Iterator[Tile]:
        """Yield the coarsest tiles with texels no larger than the resolution, or else the finest."""
        classes: dict[float, list[Tile]] = defaultdict(list)
        waiting = [(tile, False) for tile in self._inside([root])]
        while waiting:
            tile, judged = waiting.pop()
            if not judged and _may_stand_in(tile):
                classes[_class(tile)].append(tile)
            else:
                is_shown, below = _refined(tile)
                if is_shown:
                    _expect([tile])
                    yield tile
                waiting += [(child, False) for child in self._inside(below)]
            while classes and not waiting:
                tiles = classes.pop(coarsest := max(classes))
                fine = self._is_fine[coarsest] = _fine_enough(tiles, self._resolution)
                _expect(tiles if fine else [])
                for tile in tiles:
                    if fine and _is_textured(tile):
                        yield tile
                    else:
                        waiting.append((tile, True))

    def step(self, tile: Tile) -> tuple[bool, list[Tile]]:
        """Return whether a tile that was passed by is of the chosen level, and the children to go on with.

        It goes by what `chosen` has measured, so the order in which tiles are asked for makes no difference.
        """
        own = _class(tile)
        is_fine = self._is_fine.get(own, any(fine and own < each for each, fine in self._is_fine.items()))
        return (True, []) if _may_stand_in(tile) and is_fine and _is_textured(tile) else _refined(tile)

    def _inside(self, tiles: list[Tile]) -> list[Tile]:
        inside: list[Tile] = []
        for tile in tiles:
            (self.passed if self._outside(tile) else inside).append(tile)
        for file in (file for tile in inside for file in tile.linked or ()):
            file.expect()
        return inside


def chosen_tiles(root: Tile, resolution: float) -> Iterator[Tile]:
    """Yield the tiles of the whole tree's level for `resolution`."""
    return Detail[Tile](resolution).chosen(root)


def _may_stand_in(tile: Node) -> bool:
    """Return whether the tile's content could be shown in place of its children's."""
    return bool(tile.children and tile.contents and not (tile.adds or tile.linked or tile.missing))


def _refined(tile: Tile) -> tuple[bool, list[Tile]]:
    below = tile.children() if tile.children else []
    return bool(tile.adds or tile.linked or not below), below


def _class(tile: Node) -> float:
    return round(2 * math.log2(tile.error)) if 0 < tile.error < math.inf else -math.inf


def _expect(tiles: Iterable[Node]) -> None:
    for content in (content for tile in tiles for content in tile.contents):
        content.expect()


def _is_there(tile: Node) -> bool:
    """At a URL, only the request for a tile tells that it is missing."""
    return all(content.is_there() for content in tile.contents)


def _is_textured(tile: Node) -> bool:
    return _is_there(tile) and any(content.head().textured for content in tile.contents)


def _fine_enough(tiles: Sequence[Node], resolution: float) -> bool:
    sizes: list[float] = []
    for tile in filter(_is_there, tiles[:: math.ceil(len(tiles) / SAMPLES)]):
        sizes.append(
            texel_size([primitive for content in tile.contents for primitive in content.primitives()])
        )
        if sizes[-1] > 4 * resolution and len(sizes) > 1 and min(sizes) > 2 * resolution:
            return False
    return bool(sizes) and median_high(sizes) <= resolution
