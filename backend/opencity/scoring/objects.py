"""From evidence at points to whole objects: polygons with a confidence.

Blocks are outlined one at a time, and their pieces joined. The work starts where there is a seed, or in the
area that is asked for, and follows each piece into the next block. So the objects of an area are the very
ones that the whole cloud has there, however far they reach.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from rasterio.windows import Window
from scipy import sparse
from scipy.special import logit

from opencity.cloud.tiles import TiledCloud
from opencity.geometry import Box
from opencity.io import burning
from opencity.io.qml import hits_style
from opencity.io.raster import Raster
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map
from opencity.scoring.cells import CellMeans, blocks_in, window_of
from opencity.scoring.edges import OUTLINING_GAIN, SharpMeans
from opencity.scoring.evidence import Evidence
from opencity.scoring.outlines import HOLE_STEP, OVERLAP, SMALL_HOLE, Block, highest_of_each, outline
from opencity.scoring.verdicts import rejected

Place = tuple[int, int]
"""These are a block's row and column."""

_SIDE = 384
"""A block has this many cells along a side. Smaller ones suit a close view, but spend more on margins."""
_NEIGHBOURS = (0, -1), (-1, 0), (0, 1), (1, 0)
_BATCH = 200
_MOST_KEPT_POINTS = 2_000_000
_TOUCHING = 1e-3
_TOLERANCE = 0.2
"""An outline is simplified by this many metres."""


@dataclass(frozen=True)
class Objects:
    """What was found, from the surest to the least sure."""

    outlines: np.ndarray
    """These are polygons in the cloud's frame."""
    confidence: np.ndarray
    spots: np.ndarray
    """It holds (n, 2): where in the frame each one's evidence is highest."""
    means: CellMeans

    def raster(self, tags: Mapping[str, str], threshold: float, reporter: Reporter) -> Raster:
        """Return one band: each find's confidence in its cells, and 0 in the other cells that were seen."""
        grid = self.means.grid
        shapes = shapely.transform(self.outlines, lambda xy: grid.from_crs(grid.frame.to_crs(xy)))
        found = burning.burn(shapes, self.confidence, 0)

        def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
            return [np.where(np.isnan(self.means.read(window)[1]), np.nan, found(window)).astype(np.float32)]

        return self.means.raster(["confidence"], read, tags, lambda: hits_style(threshold), reporter)


def evidence_by_cell(evidence: Evidence, is_for_all: bool = False) -> CellMeans:
    """Return the evidence and the extent in cells of one metre, to read in parts or else all at once.

    Tiles pay for their cutting only where they stay in memory for the next question.
    """
    cloud = evidence.cloud
    if not is_for_all or sum(entry.points for entry in cloud.manifest.chunks) <= _MOST_KEPT_POINTS:
        cloud = TiledCloud.of(cloud)
    return SharpMeans(cloud, evidence.at_points(), 2, 1, OUTLINING_GAIN)


class Outliner:
    """The objects that reach the question's threshold. It keeps its blocks for the next area."""

    def __init__(self, evidence: Evidence, means: CellMeans) -> None:
        self._evidence = evidence
        self._means = means
        self._least = evidence.scale.evidence_at(logit(evidence.question.threshold))
        self._places = blocks_in(means.clipped(), _SIDE)
        self._blocks: dict[Place, Block] = {}

    def objects(self, box: Box | None, min_area: float, reporter: Reporter) -> Objects:
        """Return those of `min_area` square metres or more: all, or those that reach into `box`."""
        finding, simplifying = reporter.split(19, 1)
        outlines, peaks = self._around(box, _steady(finding)) if box else self._everywhere(finding)
        batches = simplifying.track(np.array_split(outlines, len(outlines) // _BATCH + 1), "Outlining")
        outlines = np.concatenate(
            list(bounded_thread_map(lambda it: shapely.simplify(it, _TOLERANCE), batches))
        )
        areas = shapely.area(outlines)
        order = np.lexsort([-areas, -peaks[:, 0].round(4)])
        order = order[areas[order] >= min_area]
        grid = self._means.grid

        def placed(cells: np.ndarray) -> np.ndarray:
            return grid.frame.from_crs(grid.to_crs(cells))

        outlines = shapely.transform(outlines, placed)
        order = order[~rejected(*self._evidence.verdicts.given(outlines), areas)[order]]
        if box:
            order = order[shapely.intersects(outlines[order], shapely.box(*box.edges))]
        confidence = self._evidence.scale.confidence(peaks[order, 0])
        return Objects(outlines[order], confidence, placed(peaks[order, 1:]), self._means)

    def _everywhere(self, reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        scoring, outlining, joining = reporter.split(6, 2, 1)
        self._means.compute(scoring)
        seeded = self._means.blocks(_SIDE, self._least)
        self._outline(seeded, outlining)
        first = {place: self._blocks[place].peaks[:, 0] >= self._least for place in seeded}
        return self._filled(*self._followed(first, _steady(joining)), _steady(joining))[:2]

    def _around(self, box: Box, reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        """A piece with no seed may have one far away. A filled hole may hold the box, or a surer find."""
        if not (window := window_of(self._means.grid, box)):
            return np.empty(0, object), np.empty((0, 3))
        margin = HOLE_STEP
        while True:
            wider = self._means.clipped(window, margin)
            area = burning.outline(wider)
            self._outline(blocks_in(wider, _SIDE), reporter)
            if wider == self._means.clipped() or self._is_real_hole(area, reporter):
                break
            margin *= 4
        while True:
            west, north, east, south = map(int, area.bounds)
            places = self._places & blocks_in(
                Window(west - 1, north - 1, east - west + 2, south - north + 2), _SIDE
            )
            self._outline(places, reporter)
            shapely.prepare(area)
            first = {place: shapely.intersects(area, self._blocks[place].pieces) for place in places}
            outlines, peaks, holes = self._filled(*self._followed(first, reporter), reporter)
            if not len(beyond := holes[~shapely.covers(area, holes)]):
                return outlines, peaks
            area = shapely.union_all([area, *shapely.buffer(shapely.envelope(beyond), 1, join_style="mitre")])

    def _outline(self, places: Iterable[Place], reporter: Reporter) -> None:
        if not (new := sorted(place for place in places if place not in self._blocks)):
            return
        windows = [self._means.block(*place, _SIDE) for place in new]
        scoring, outlining = reporter.split(1, 1)
        self._means.score([self._means.clipped(it, OVERLAP) for it in windows], scoring)
        outlined = bounded_thread_map(lambda window: outline(self._means, window, self._least), windows)
        with closing(outlined):
            for place, block in zip(outlining.track(new, "Outlining"), outlined, strict=True):
                self._blocks[place] = block

    def _followed(self, first: dict[Place, np.ndarray], reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        """Return the seeded objects that some pieces of some blocks belong to, and their peaks."""
        reached = dict(first)
        newest = first
        while newest:
            arriving: dict[Place, list[np.ndarray]] = defaultdict(list)
            for ((row, column), new), (side, (down, right)) in product(
                newest.items(), enumerate(_NEIGHBOURS)
            ):
                block = self._blocks[row, column]
                if (leaving := new & block.is_cut[:, side]).any() and (
                    row + down,
                    column + right,
                ) in self._places:
                    arriving[row + down, column + right].append(block.pieces[leaving])
            self._outline(arriving, reporter)
            newest = {}
            for place, arrived in arriving.items():
                block = self._blocks[place]
                known = reached.get(place, np.zeros(len(block.pieces), bool))
                others = np.flatnonzero(block.is_cut.any(axis=1) & ~known)
                met = shapely.STRtree(block.pieces[others]).query(
                    np.concatenate(arrived), "dwithin", _TOUCHING
                )[1]
                if len(met):
                    newest[place] = np.isin(np.arange(len(known)), others[met])
                    reached[place] = known | newest[place]
        pieces, peaks, is_cut = (
            np.concatenate([none, *(getattr(self._blocks[it], name)[reached[it]] for it in sorted(reached))])
            for name, none in (
                ("pieces", np.empty(0, object)),
                ("peaks", np.empty((0, 3))),
                ("is_cut", np.empty((0, 4), bool)),
            )
        )
        is_cut = np.asarray(is_cut.any(axis=1))
        joined, joined_peaks = _joined(pieces[is_cut], peaks[is_cut], self._least, reporter)
        return np.append(pieces[~is_cut], joined), np.vstack([peaks[~is_cut], joined_peaks])

    def _filled(
        self, outlines: np.ndarray, peaks: np.ndarray, reporter: Reporter
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fill the holes that only the model's doubt made, as in a wide plain roof, with any islands in them.

        Those holes are returned too.
        """
        filled = []
        for row in reporter.track(np.flatnonzero(shapely.get_num_interior_rings(outlines)), "Outlining"):
            holes = shapely.polygons(shapely.get_rings(outlines[row])[1:])
            is_real = np.array([self._is_real_hole(hole, reporter) for hole in holes])
            outlines[row] = shapely.Polygon(
                outlines[row].exterior, list(shapely.get_exterior_ring(holes[is_real]))
            )
            filled += [(hole, row) for hole in holes[~is_real]]
        if not filled:
            return outlines, peaks, np.empty(0, object)
        holes, owners = map(np.array, zip(*filled, strict=True))
        hole, islands = shapely.STRtree(outlines).query(holes, "contains")
        for owner, island in zip(owners[hole], islands, strict=True):
            if peaks[island, 0] > peaks[owner, 0]:
                peaks[owner] = peaks[island]
        return np.delete(outlines, islands), np.delete(peaks, islands, axis=0), holes

    def _is_real_hole(self, hole: shapely.Polygon, reporter: Reporter) -> bool:
        if hole.area < SMALL_HOLE:
            return False
        west, north, east, south = (max(int(edge), 0) // HOLE_STEP for edge in hole.bounds)
        side = _SIDE // HOLE_STEP
        places = self._places & blocks_in(Window(west, north, east - west + 1, south - north + 1), side)
        shapely.prepare(hole)
        for row, column in sorted(places, key=lambda place: place not in self._blocks):
            if (row, column) not in self._blocks:
                self._outline([(row, column)], reporter)
            top = max(north - row * side, 0)
            left = max(west - column * side, 0)
            against = self._blocks[row, column].against
            rows, columns = np.nonzero(against[top : south - row * side + 1, left : east - column * side + 1])
            x = (columns + left + column * side) * HOLE_STEP + 0.5
            y = (rows + top + row * side) * HOLE_STEP + 0.5
            if shapely.contains_xy(hole, x, y).any():
                return True
        return False


def _steady(reporter: Reporter) -> Reporter:
    """Return a reporter for work of unknown length. It stands still, but the work can be cancelled."""
    return reporter.split(0, 1)[0]


def _joined(
    pieces: np.ndarray, peaks: np.ndarray, least: float, reporter: Reporter
) -> tuple[np.ndarray, np.ndarray]:
    """Return the objects that the pieces at the blocks' edges make up, and their peaks."""
    first, second = shapely.STRtree(pieces).query(pieces)
    first, second = first[first < second], second[first < second]
    shapely.prepare(pieces)
    meet = shapely.dwithin(pieces[first], pieces[second], _TOUCHING)
    shapely.destroy_prepared(pieces)
    touching = sparse.coo_array((np.ones(meet.sum()), (first[meet], second[meet])), (len(pieces),) * 2)
    groups = sparse.csgraph.connected_components(touching, directed=False)[1]
    best = peaks[highest_of_each(groups, peaks[:, 0])]
    members = defaultdict(list)
    for piece in np.flatnonzero(best[groups, 0] >= least):
        members[groups[piece]].append(piece)
    joining = reporter.track(members.values(), "Outlining")
    unions = np.array([shapely.union_all(pieces[own], grid_size=_TOUCHING) for own in joining], object)
    parts, owners = shapely.get_parts(unions, return_index=True)
    return parts, best[list(members)][owners]
