"""The choice of a level of detail.

Makers disagree on what `geometricError` measures, by a factor of hundreds, but each uses it consistently.
So it only sorts tiles into classes, and a few tiles of each class are decoded to measure their texels.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import median_high

from opencity.sources.primitive import texel_size
from opencity.sources.tiles.tree import Tile

SAMPLES = 5


def chosen_tiles(root: Tile, resolution: float) -> Iterator[Tile]:
    """Yield the coarsest tiles with texels no larger than `resolution`, or the finest that there are."""
    classes: dict[float, list[Tile]] = defaultdict(list)
    waiting = [(root, False)]
    while waiting:
        tile, judged = waiting.pop()
        if not judged and tile.children and tile.contents and not (tile.adds or tile.linked or tile.missing):
            classes[round(2 * math.log2(tile.error)) if 0 < tile.error < math.inf else -math.inf].append(tile)
        else:
            below = tile.children() if tile.children else []
            if tile.adds or tile.linked or not below:
                yield tile
            waiting += [(child, False) for child in below]
        while classes and not waiting:
            tiles = classes.pop(max(classes))
            fine = _fine_enough(tiles, resolution)
            for tile in tiles:
                if fine and any(content.head().textured for content in tile.contents):
                    yield tile
                else:
                    waiting.append((tile, True))


def _fine_enough(tiles: list[Tile], resolution: float) -> bool:
    sizes: list[float] = []
    for tile in tiles[:: math.ceil(len(tiles) / SAMPLES)]:
        sizes.append(
            texel_size([primitive for content in tile.contents for primitive in content.primitives()])
        )
        if sizes[-1] > 4 * resolution and len(sizes) > 1 and min(sizes) > 2 * resolution:
            return False
    return median_high(sizes) <= resolution
