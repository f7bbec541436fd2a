"""The separate stretches of ground that an orthophoto covers, such as scattered sheets."""

from dataclasses import replace

import shapely

from opencity.geometry import Box
from opencity.sources.model import Source

_GAP_METRES = 2
"""Sheets that are nearer to each other than this are one piece."""
_NECK_METRES = 10
"""Sheets that meet along less than this, as at a corner, are not."""
_SLACK = 1e-4
"""An outline has straight edges between a few points, so the true edge may bulge by a share of its length."""


class Pieces:
    """The boxes round a source's pieces. They never depend on a build's area.

    A mesh has none, nor has a source that may grow.
    """

    def __init__(self, source: Source) -> None:
        is_known = source.flat and not source.grows
        outline = source.outline() if source.outline and is_known else shapely.Polygon()
        closed = outline.buffer(_GAP_METRES / 2, join_style="mitre")
        cores = shapely.get_parts(closed.buffer(-(_GAP_METRES + _NECK_METRES) / 2, join_style="mitre"))
        boxes = shapely.envelope(shapely.buffer(cores, _NECK_METRES / 2, join_style="mitre"))
        self._index = shapely.STRtree(sorted(boxes, key=lambda box: -box.area))

    def near(self, box: Box) -> list[Box]:
        """Return the pieces that meet `box`. Where they overlap, the later and smaller one counts."""
        found = self._index.geometries[sorted(self._index.query(shapely.box(*box.edges)))]
        return [replace(Box(*it.bounds), bottom=0, top=0).grown(_SLACK * it.length / 4) for it in found]
