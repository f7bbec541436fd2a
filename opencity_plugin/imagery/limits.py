"""How a service cuts its imagery: its levels of tiles, or its largest picture.

QGIS has no functions for most of this, so it is taken from the provider's description, by numbers and the
service's own keys, which are not translated.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from qgis.core import QgsRasterDataProvider

USUAL_TILE = 256
_NUMBER = r"(-?\d[\d.e+-]*)"
_MATRIX = re.compile("<tr>" + f"<td>(?:<font[^>]*>)?{_NUMBER}(?:</font>)?</td>" * 13 + "</tr>")
"""Of a matrix's 13 numbers, the second is a tile's width, and the tenth and eleventh are top and left."""


@dataclass(frozen=True)
class Level:
    """A pixel's size and the first tile's corner are in the layer's units, and a tile's side in pixels."""

    size: float
    west: float = 0
    north: float = 0
    tile: int = USUAL_TILE


def tile_levels(provider: QgsRasterDataProvider) -> list[Level]:
    """Return them from the finest on. Where the corner is not told, a picture may be half a pixel off."""
    sizes = sorted(provider.nativeResolutions())
    if not sizes:
        return []
    matrices = _MATRIX.findall(provider.htmlMetadata())
    if len(matrices) == len(sizes):
        return [Level(size, float(it[10]), float(it[9]), int(it[1])) for size, it in zip(sizes, matrices)]
    found = re.search(rf"cols (\d+) .* origin (?:.*? )?x {_NUMBER} y {_NUMBER}", _description(provider))
    return [
        Level(size, float(found[2]), float(found[3]), int(found[1])) if found else Level(size)
        for size in sizes
    ]


def largest_picture(provider: QgsRasterDataProvider) -> int:
    """Return the most pixels a side that one request may ask for."""
    sides = [provider.maximumTileSize().width(), provider.maximumTileSize().height()]
    if provider.name() == "arcgismapserver":  # It fails on a picture of just the largest size.
        sides += [
            int(side) - 1 for side in re.findall(r"maxImage(?:Width|Height) (\d+)", _description(provider))
        ]
    return min(side for side in sides if side > 0)


def _description(provider: QgsRasterDataProvider) -> str:
    return " ".join(re.sub(r"<[^>]*>", " ", provider.htmlMetadata()).split())
