"""The separate stretches of ground that an orthophoto covers, such as scattered sheets."""

import shapely

from opencity.geometry import Box
from opencity.sources.model import Source

_GAP_METRES = 10
"""Sheets that are nearer to each other than this are one piece."""
_SLACK = 1e-4
"""An outline has straight edges between a few points, so the true edge may bulge by a share of its length."""


class Pieces:
    """Boxes that do not meet, and that together hold the source. They never depend on a build's area.

    A mesh has none, nor has a source that may grow.
    """

    def __init__(self, source: Source) -> None:
        is_known = source.flat and not source.grows
        outline = source.outline() if source.outline and is_known else shapely.Polygon()
        self._index = shapely.STRtree(_apart(outline))

    def near(self, box: Box) -> list[Box]:
        """Return the pieces that meet `box`."""
        found = self._index.geometries[self._index.query(shapely.box(*box.edges))]
        return [Box(*piece.bounds, 0, 0).grown(_SLACK * piece.length / 4) for piece in found]


def _apart(outline: shapely.Geometry) -> list[shapely.Geometry]:
    """Return the boxes round the parts of `outline`, joined until no two are near each other."""
    boxes = shapely.envelope(shapely.get_parts(outline))
    while True:
        grown = shapely.union_all(shapely.buffer(boxes, _GAP_METRES / 2, join_style="mitre"))
        joined = shapely.envelope(shapely.get_parts(grown))
        if len(joined) == len(boxes) or grown.is_empty:
            return list(boxes)
        boxes = shapely.buffer(joined, -_GAP_METRES / 2, join_style="mitre")
