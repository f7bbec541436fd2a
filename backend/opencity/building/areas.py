"""The area to build, and its chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyproj
import shapely

from opencity.cloud.manifest import digest
from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.io.datum import check_datum_shift
from opencity.io.names import CrsLike
from opencity.io.outputs import PathLike
from opencity.sources.model import AreaInFrame, Source
from opencity.sources.remote.area import misses

MOST_SQUARE_KM = 20_000


@dataclass(frozen=True)
class Tile:
    """One chunk's square of the map."""

    column: int
    row: int
    size: float
    name: str
    """It changes with anything that decides the chunk's contents, so a chunk's file is never stale."""
    share: float
    """These are the square metres of source in it, roughly."""

    def chunk_name(self, draft: bool) -> str:
        """A draft has a file of its own, so that the full chunk never changes one that is being read."""
        return f"{self.name}_draft" if draft else self.name

    @property
    def work(self) -> float:
        """Return its weight in a progress bar. Even a sliver needs whole views."""
        return (self.share**0.5 + 60) ** 2

    @property
    def box(self) -> Box:
        return Box(*(self.size * step for step in (self.column, self.row, self.column + 1, self.row + 1)))


def asked(
    extent: Sequence[float] | None, extent_crs: "CrsLike | None", polygons: PathLike | None
) -> AreaInFrame | None:
    """Return what draws the area that lies in both `extent` and `polygons`, or None if neither is given."""

    @cache
    def draw(frame: Frame) -> shapely.Geometry:
        limits = [] if extent is None else [_extent(frame, extent, extent_crs)]
        if polygons is not None:
            from opencity.io.layers import read_polygons

            limits.append(shapely.union_all(read_polygons(polygons, frame)))
        return shapely.intersection_all(limits)

    return None if extent is None and polygons is None else draw


def asked_area(
    source: Source, extent: Sequence[float] | None, extent_crs: "CrsLike | None", polygons: PathLike | None
) -> shapely.Geometry | None:
    """Return what lies in both `extent` and `polygons`, in the frame's metres. None stands for everything."""
    draw = asked(extent, extent_crs, polygons)
    area = draw(source.frame) if draw else None
    if area is not None and not shapely.intersects(area, part_boxes(source)).any():
        boxes = [source.bounds, *(branch.bounds for branch in source.beyond)]
        raise misses(polygons or "--extent", source.path, boxes, source.frame)
    return area


def tiles(source: Source, area: shapely.Geometry | None, size: float, extras: object) -> list[Tile]:
    """Return the squares that hold some of both the source and `area`, row by row.

    `extras` is in their names.
    """
    boxes = part_boxes(source)
    if area is not None:
        shapely.prepare(area)
        boxes = shapely.clip_by_rect(
            boxes[shapely.intersects(area, boxes)], *shapely.envelope(area).buffer(1).bounds
        )
    if shapely.area(boxes).max(initial=0) > MOST_SQUARE_KM * 1e6:
        remedy = "Check the source's CRS and units, or limit the area with --extent."
        raise OpenCityError(source.path, f"it spans over {MOST_SQUARE_KM:,} km²", remedy)
    cells: set[tuple[int, int]] = set()
    for west, south, east, north in np.floor(shapely.bounds(boxes[~shapely.is_empty(boxes)]) / size).astype(
        int
    ):
        cells.update((row, column) for row in range(south, north + 1) for column in range(west, east + 1))
    index = shapely.STRtree(boxes)
    found = []
    for row, column in sorted(cells):
        square = shapely.box(column * size, row * size, (column + 1) * size, (row + 1) * size)
        wanted = square if area is None or area.covers(square) else square & area
        if wanted.area > 0:
            share = (shapely.union_all(boxes[index.query(square)]) & wanted).area
            name = f"{column}_{row}_{digest([wanted.normalize().wkb_hex, extras])}"
            found.append(Tile(column, row, size, name, max(share, 1)))
    return found


def part_boxes(source: Source) -> np.ndarray:
    bounds = [part.bounds for part in source.parts]
    return shapely.box(*np.array([box.edges for box in bounds]).T)


def _extent(frame: Frame, extent: Sequence[float], crs: "CrsLike | None") -> shapely.Geometry:
    if extent[0] >= extent[2] or extent[1] >= extent[3]:
        raise OpenCityError(
            "--extent", "this is not an area", "Give west, south, east and north, in that order."
        )
    box = shapely.box(*extent)
    try:
        check_datum_shift("--extent", crs or frame.crs, frame.crs, extent[:2], "--extent-crs")
        box = shapely.transform(box.segmentize(box.length / 64), lambda xy: frame.from_crs(xy, crs))
        if not np.isfinite(shapely.get_coordinates(box)).all():
            raise pyproj.exceptions.ProjError("it lies outside the CRS")
    except pyproj.exceptions.ProjError as error:
        cause = f"the extent cannot be converted from {crs}"
        raise OpenCityError(
            "--extent-crs", cause, "Name the extent's true CRS, such as EPSG:4326."
        ) from error
    return box
