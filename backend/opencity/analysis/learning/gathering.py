"""Reading all the inputs of shapes or of cells, in one pass over a cloud's chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from opencity.analysis.learning.descriptors import COVERS, PointDescriptors
from opencity.analysis.learning.inputs import COVER_SHARES, HEIGHT, SURROUNDINGS, Inputs
from opencity.analysis.learning.surroundings import Surroundings, cell_members, point_values
from opencity.cloud.chunk import Chunk
from opencity.cloud.pooling import WALL_MARGIN, Pooled, Pooling
from opencity.cloud.reader import Chunks, StoredCloud, meeting
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map

_SHAPES_AT_ONCE = 20_000
_CELLS_AT_ONCE = 5000
_BAND_METRES = 2000
"""Shapes are taken in bands of this height, so that those of one batch share their chunks."""
_MARGIN_WEIGHT = 1e-3
"""The points round a polygon describe it only where it is too small to hold one."""
_SURROUNDINGS_STEP = 4.0
"""A raster's cells within a square of this many metres share their surroundings."""


class _Sums(NamedTuple):
    """Each array has a row for each shape, which begins with a count of points."""

    embeddings: np.ndarray
    descriptors: np.ndarray
    surroundings: np.ndarray


@dataclass(frozen=True)
class InputPooling(Pooling):
    """A pooling whose rows go on after the embedding, with the other `inputs`."""

    inputs: Inputs = field(kw_only=True)

    def pool(self, cloud: StoredCloud, shapes: np.ndarray, reporter: Reporter) -> Iterator[Pooled]:
        """Yield every shape that has points, once. `shapes` are in the cloud's frame, and may be None."""
        if self.inputs.is_image_alone:
            yield from super().pool(cloud, shapes, reporter)
            return
        west, south = shapely.bounds(shapes).T[:2]
        order = np.lexsort((west, np.floor(south / _BAND_METRES)))
        batches = np.array_split(order, len(order) // (_SHAPES_AT_ONCE + 1) + 1)
        for rows, stage in zip(batches, reporter.split(*[1] * len(batches)), strict=True):
            sums = self._sums_of_shapes(cloud, shapes[rows], stage)
            points = sums.embeddings[:, 0].astype(int)
            seen = np.flatnonzero(points)
            for part in np.array_split(seen, len(seen) // _CELLS_AT_ONCE + 1) if len(seen) else ():
                inputs = self._rows(_Sums(*(each[part] for each in sums)), sizes_of(shapes[rows[part]]))
                yield Pooled(rows[part], inputs, points[part])

    def by_cells(
        self,
        cloud: StoredCloud,
        chunk: Chunk,
        size: float,
        function: Callable[[np.ndarray], np.ndarray],
        count: int,
    ) -> np.ndarray:
        """Return for each point the `count` values that `function` gives for the inputs of its cell."""
        results = np.full((len(chunk), count), np.nan, np.float32)
        centres, members = cell_members(chunk, np.flatnonzero(self.usable(chunk)), size)
        if not len(centres):
            return results
        surroundings = self._surroundings(cloud)
        values = point_values(surroundings.descriptors, chunk)
        cells = surroundings.cells_round(chunk.box.grown(size)) if SURROUNDINGS in self.inputs else None
        if size < _SURROUNDINGS_STEP:
            centres = (centres // _SURROUNDINGS_STEP + 0.5) * _SURROUNDINGS_STEP
        for first in range(0, len(centres), _CELLS_AT_ONCE):
            own = members[first : first + _CELLS_AT_ONCE]
            places, shared = np.unique(centres[first : first + _CELLS_AT_ONCE], axis=0, return_inverse=True)
            sums = _Sums(
                np.column_stack([own.sum(axis=1), chunk.pooled(own, self.levels)]),
                own @ values,
                cells.near(shapely.points(places), self.inputs.metres + size / 2)[shared]
                if cells
                else np.empty((len(shared), 0)),
            )
            found = function(self._rows(sums, np.zeros((len(shared), 2))))
            results[own.indices] = found.repeat(np.diff(own.indptr), axis=0)
        return results

    def _surroundings(self, cloud: StoredCloud) -> Surroundings:
        is_described = COVER_SHARES in self.inputs or HEIGHT in self.inputs
        descriptors = PointDescriptors.of(cloud, Reporter()) if is_described else None
        return Surroundings(cloud, self.inputs.metres, descriptors)

    def _sums_of_shapes(self, cloud: StoredCloud, shapes: np.ndarray, reporter: Reporter) -> _Sums:
        surroundings = self._surroundings(cloud)
        is_surrounded = SURROUNDINGS in self.inputs
        radii = np.where(shapely.get_dimensions(shapes) == 2, 0, self.radius)
        reach = radii + 2 * WALL_MARGIN + surroundings.reach * is_surrounded
        bounds = shapely.bounds(shapes) + reach[:, None] * [-1, -1, 1, 1]
        widths = 1 + cloud.dimensions, PointDescriptors.COUNT, surroundings.width * is_surrounded
        inside = Pooling(self.levels, self.radius, "top")

        def zeros(count: int) -> _Sums:
            return _Sums(*(np.zeros((count, width), np.float32) for width in widths))

        def of_chunk(chunk: Chunk) -> tuple[np.ndarray, _Sums]:
            rows = meeting(bounds, chunk.box)
            sums = zeros(len(rows))
            values = point_values(surroundings.descriptors, chunk)
            for at, members in self.members(shapes[rows], chunk):
                sums.embeddings[at] = np.column_stack(
                    [members.sum(axis=1), chunk.pooled(members, self.levels)]
                )
                sums.descriptors[at] = _MARGIN_WEIGHT * (members @ values)
            for at, members in inside.members(shapes[rows], chunk) if surroundings.descriptors else ():
                sums.descriptors[at] += members @ values
            if is_surrounded:
                near = surroundings.cells(chunk, values).near(shapes[rows], surroundings.metres + radii[rows])
                sums = sums._replace(surroundings=near)
            return rows, sums

        entries = [
            entry for entry in cloud.manifest.chunks if entry.points and len(meeting(bounds, entry.box))
        ]
        totals = zeros(len(shapes))
        chunks = reporter.track(Chunks(cloud, entries), "Reading embeddings") if entries else ()
        for rows, sums in bounded_thread_map(of_chunk, chunks):
            for total, own in zip(totals, sums, strict=True):
                total[rows] += own
        return totals

    def _rows(self, sums: _Sums, sizes: np.ndarray) -> np.ndarray:
        parts = {"embedding": _means(sums.embeddings), "sizes": sizes}
        parts["covers"], parts["heights"] = np.hsplit(_means(sums.descriptors), [len(COVERS)])
        if SURROUNDINGS in self.inputs:
            ends = np.array([1, 2]) * sums.embeddings.shape[1]
            parts["embedding round"], parts["views round"], described = map(
                _means, np.hsplit(sums.surroundings, ends)
            )
            parts["covers round"], parts["heights round"] = np.hsplit(described, [len(COVERS)])
        return np.hstack([parts[part.name] for part in self.inputs.slices], dtype=np.float32)


def sizes_of(shapes: np.ndarray) -> np.ndarray:
    """Return (shapes, 2) logarithms of the area and of the outline's length, which together tell the form."""
    return np.log1p(np.column_stack([shapely.area(shapes), shapely.length(shapes)]))


def _means(sums: np.ndarray) -> np.ndarray:
    return sums[:, 1:] / np.maximum(sums[:, :1], 1e-9)
