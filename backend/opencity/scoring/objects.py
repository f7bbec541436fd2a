"""From evidence at points to whole objects: polygons with a confidence.

An object is a connected area whose extent is above a level, and it is found if its evidence is high anywhere.
So it is found strictly and outlined loosely. Blocks are outlined one at a time, and their pieces joined
afterwards.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import contourpy
import numpy as np
import shapely
from rasterio.windows import Window
from scipy import ndimage, sparse
from scipy.special import logit

from opencity.io.burning import burn
from opencity.io.qml import hits_style
from opencity.io.raster import BLOCK, Raster
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map
from opencity.scoring.cells import CellMeans
from opencity.scoring.edges import OUTLINING_GAIN, SharpMeans
from opencity.scoring.evidence import OUTLINE_LEVEL, Evidence

_PEAK_CELLS = 4
_PEAK_SHARE = 0.42
"""Beside a strong peak the outline lies at this share of it, or the halo of a pool would count as water."""
_SMALL_HOLE = 30
"""A hole of fewer square metres is filled, and so is one in which nothing speaks against the thing."""
_AGAINST = -1.5
_HOLE_STEP = 4
_TOLERANCE = 0.2
"""An outline is simplified by this many metres."""


@dataclass(frozen=True)
class Objects:
    """What was found, from the surest to the least sure."""

    outlines: np.ndarray
    """These are polygons in the cloud's frame."""
    confidence: np.ndarray
    means: CellMeans

    def raster(self, tags: Mapping[str, str], threshold: float, reporter: Reporter) -> Raster:
        """Return one band: each find's confidence in its cells, and 0 in the other cells that were seen."""
        grid = self.means.grid
        shapes = shapely.transform(self.outlines, lambda xy: grid.from_crs(grid.frame.to_crs(xy)))
        found = burn(shapes, self.confidence, 0)

        def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
            return [np.where(np.isnan(self.means.read(window)[1]), np.nan, found(window)).astype(np.float32)]

        return self.means.raster(["confidence"], read, tags, lambda: hits_style(threshold), reporter)


@dataclass(frozen=True)
class _Block:
    pieces: np.ndarray
    """These are polygons in cell space that hold a seed, or that go on in another block."""
    peaks: np.ndarray
    is_cut: np.ndarray
    against: np.ndarray
    """It says at every `_HOLE_STEP`-th cell whether that is unseen, or clearly not the thing."""


def find_objects(evidence: Evidence, min_area: float, reporter: Reporter) -> Objects:
    """Return the objects of `min_area` square metres or more that reach the question's threshold."""
    means = SharpMeans(evidence.cloud, evidence.at_points(), 2, 1, OUTLINING_GAIN)
    scoring, outlining = reporter.split(4, 1)
    windows = means.compute(scoring)
    least = evidence.scale.evidence_at(logit(evidence.question.threshold))
    if means.highest < least:
        outlining.progress("Outlining", 1)
        return Objects(np.empty(0, object), np.empty(0), means)
    outlined = bounded_thread_map(
        lambda window: _outline(means, window, least), outlining.track(windows, "Outlining")
    )
    blocks = {
        (window.row_off // BLOCK, window.col_off // BLOCK): block
        for window, block in zip(windows, outlined, strict=True)
    }
    pieces, peaks, is_cut = (
        np.concatenate([getattr(it, name) for it in blocks.values()])
        for name in ("pieces", "peaks", "is_cut")
    )
    joined, joined_peaks = _joined(pieces[is_cut], peaks[is_cut], least)
    outlines, peaks = _filled(
        np.append(pieces[~is_cut], joined), np.append(peaks[~is_cut], joined_peaks), blocks
    )
    outlines = shapely.simplify(outlines, _TOLERANCE)
    areas = shapely.area(outlines)
    order = np.lexsort([-areas, -peaks.round(4)])
    order = order[areas[order] >= min_area]
    grid = means.grid
    placed = shapely.transform(outlines[order], lambda xy: grid.frame.from_crs(grid.to_crs(xy)))
    return Objects(placed, evidence.scale.confidence(peaks[order]), means)


def _outline(means: CellMeans, window: Window, least: float) -> _Block:
    """Contour from this block's cell centres to the first of the next block's, so that their pieces meet."""
    wider = means.clipped(window, _PEAK_CELLS + 2)
    evidence, extent = means.read(wider)[0]
    seen = np.isfinite(extent)
    extent = np.where(seen, extent, _AGAINST * 9)
    height = extent - np.maximum(
        OUTLINE_LEVEL, _PEAK_SHARE * ndimage.maximum_filter(extent, 2 * _PEAK_CELLS + 1)
    )
    # Beyond the data a cell mirrors its neighbour below zero, so that an outline ends on the data's edge.
    height = np.pad(np.where(seen, height, np.nan), 1, constant_values=np.nan)
    height = np.where(
        np.isnan(height), -np.maximum(ndimage.maximum_filter(np.nan_to_num(height), 3), 0.1), height
    )
    top = window.row_off - wider.row_off + 1
    left = window.col_off - wider.col_off + 1
    rows = np.arange(top - (window.row_off == 0), top + window.height + 1)
    columns = np.arange(left - (window.col_off == 0), left + window.width + 1)
    x = columns + wider.col_off - 0.5
    y = rows + wider.row_off - 0.5
    own = height[np.ix_(rows, columns)]
    pieces = _contours(x, y, own)
    values = np.pad(evidence, 1)[np.ix_(rows, columns)]
    labels, count = ndimage.label(own > 0)
    peaks = np.full(len(pieces), -np.inf)
    if count and (seeds := np.flatnonzero((values >= least) & (labels > 0))).size:
        seeds = seeds[np.argsort(-values.flat[seeds], kind="stable")]
        seeds = seeds[np.unique(labels.flat[seeds], return_index=True)[1]]
        places = shapely.points(x[seeds % len(x)], y[seeds // len(x)])
        piece, seed = shapely.STRtree(places).query(pieces, "intersects")
        np.maximum.at(peaks, piece, values.flat[seeds[seed]])
    is_cut = (shapely.bounds(pieces) == (x[0], y[0], x[-1], y[-1])).any(axis=1)
    kept = is_cut | (peaks >= least)
    against = ~(extent - OUTLINE_LEVEL > _AGAINST)[top - 1 :, left - 1 :][
        :BLOCK:_HOLE_STEP, :BLOCK:_HOLE_STEP
    ]
    return _Block(pieces[kept], peaks[kept], is_cut[kept], against.copy())


def _contours(x: np.ndarray, y: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the polygons in which `heights` (y, x) is above 0."""
    generator = contourpy.contour_generator(x, y, heights, fill_type="ChunkCombinedOffsetOffset")
    (points,), (rings,), (polygons,) = generator.filled(0, np.inf)  # type: ignore[misc]
    if points is None:
        return np.empty(0, object)
    found = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, polygons))
    invalid = ~shapely.is_valid(found)
    found[invalid] = shapely.make_valid(found[invalid], method="structure", keep_collapsed=False)
    return shapely.get_parts(found[~shapely.is_empty(found)])


def _joined(pieces: np.ndarray, peaks: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the objects that the pieces at the blocks' edges make up, and their peaks."""
    first, second = shapely.STRtree(pieces).query(pieces, "dwithin", 1e-3)
    touching = sparse.coo_array((np.ones(len(first)), (first, second)), (len(pieces),) * 2)
    members = defaultdict(list)
    for piece, group in enumerate(sparse.csgraph.connected_components(touching, directed=False)[1]):
        members[group].append(piece)
    groups = [group for group in members.values() if peaks[group].max() >= least]
    unions = np.array([shapely.union_all(pieces[group], grid_size=1e-3) for group in groups], object)
    parts, owners = shapely.get_parts(unions, return_index=True)
    return parts, np.array([peaks[group].max() for group in groups])[owners]


def _filled(
    outlines: np.ndarray, peaks: np.ndarray, blocks: Mapping[tuple[int, int], _Block]
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the holes that only the model's doubt made, as in a wide plain roof, with any islands in them."""
    filled = []
    for row in np.flatnonzero(shapely.get_num_interior_rings(outlines)):
        holes = shapely.polygons(shapely.get_rings(outlines[row])[1:])
        is_real = np.array([hole.area >= _SMALL_HOLE and _speaks_against(hole, blocks) for hole in holes])
        outlines[row] = shapely.Polygon(
            outlines[row].exterior, list(shapely.get_exterior_ring(holes[is_real]))
        )
        filled += [(hole, row) for hole in holes[~is_real]]
    if not filled:
        return outlines, peaks
    holes, owners = map(np.array, zip(*filled, strict=True))
    hole, island = shapely.STRtree(outlines).query(holes, "contains")
    np.maximum.at(peaks, owners[hole], peaks[island])
    return np.delete(outlines, island), np.delete(peaks, island)


def _speaks_against(hole: shapely.Polygon, blocks: Mapping[tuple[int, int], _Block]) -> bool:
    west, south, east, north = (int(edge) // _HOLE_STEP for edge in hole.bounds)
    side = BLOCK // _HOLE_STEP
    shapely.prepare(hole)
    for row, column in product(
        range(south // side, north // side + 1), range(west // side, east // side + 1)
    ):
        if (block := blocks.get((row, column))) is None:
            return True
        top = max(south - row * side, 0)
        left = max(west - column * side, 0)
        rows, columns = np.nonzero(
            block.against[top : north - row * side + 1, left : east - column * side + 1]
        )
        x = (columns + left + column * side) * _HOLE_STEP + 0.5
        y = (rows + top + row * side) * _HOLE_STEP + 0.5
        if shapely.contains_xy(hole, x, y).any():
            return True
    return False
