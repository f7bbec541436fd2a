"""What lies round a shape, summed from coarse cells, so that a wide reach costs no more than a narrow one.

It comes from the cloud alone. No label of a neighbour enters it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from scipy import sparse

from opencity.analysis.learning.descriptors import PointDescriptors
from opencity.cloud.chunk import Chunk
from opencity.cloud.manifest import ChunkEntry
from opencity.cloud.reader import StoredCloud
from opencity.geometry import Box

WHOLE_VIEWS = 0
"""At this level a point has the embeddings of the whole views that show it."""
_CELLS_IN_REACH = 3


@dataclass(frozen=True)
class CellSums:
    """Some cells' centres (cells, 2), and the sums (cells, width) of their points."""

    centres: np.ndarray
    sums: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.centres.nbytes + self.sums.nbytes

    def near(self, shapes: np.ndarray, metres: float | np.ndarray) -> np.ndarray:
        """Return for each shape the sums of the cells whose centres lie within `metres` of it."""
        pairs = shapely.STRtree(shapely.points(self.centres)).query(shapes, "dwithin", metres)
        ones = np.ones(pairs.shape[1], np.float32)
        return sparse.csr_array((ones, pairs), (len(shapes), len(self.sums))) @ self.sums


@dataclass(frozen=True)
class Surroundings:
    """All within `metres` of a shape, on one cloud."""

    cloud: StoredCloud
    metres: float
    descriptors: PointDescriptors | None

    @property
    def width(self) -> int:
        """Return the number of sums: two embeddings, each after its count of points, and the descriptors."""
        return 2 * (1 + self.cloud.dimensions) + PointDescriptors.COUNT

    @property
    def reach(self) -> float:
        """Return the metres from a shape beyond which no point counts."""
        return self.metres * (1 + 1 / _CELLS_IN_REACH)

    def cells(self, chunk: Chunk, values: np.ndarray) -> CellSums:
        """Sum a chunk by cell, with the `values` of its descriptors. A cell may go on in the next chunk."""
        centres, members = cell_members(chunk, np.arange(len(chunk)), self.metres / _CELLS_IN_REACH)
        columns = []
        for levels in self.cloud.levels(None), [WHOLE_VIEWS]:
            columns += [members @ chunk.has_embedding(levels), chunk.pooled(members, levels)]
        return CellSums(centres, np.column_stack([*columns, members @ values]))

    def cells_round(self, box: Box) -> CellSums:
        """Return the cells that count for any place in `box`. The cloud keeps those of recent chunks."""
        parts = [
            self.cloud.memory.recent(
                ("surroundings", entry.name, self.metres, bool(self.descriptors)), partial(self._read, entry)
            )
            for entry in self.cloud.chunks(box.grown(self.reach)).entries
        ]
        kept = [box.grown(self.reach).holds(part.centres) for part in parts]
        return CellSums(
            np.vstack([part.centres[rows] for part, rows in zip(parts, kept, strict=True)]),
            np.vstack([part.sums[rows] for part, rows in zip(parts, kept, strict=True)]),
        )

    def _read(self, entry: ChunkEntry) -> CellSums:
        chunk = self.cloud.chunk(entry)
        return self.cells(chunk, point_values(self.descriptors, chunk))


def point_values(descriptors: PointDescriptors | None, chunk: Chunk) -> np.ndarray:
    """Return the values of a chunk's points, which are 0 where no descriptors are wanted."""
    return descriptors(chunk) if descriptors else np.zeros((len(chunk), PointDescriptors.COUNT), np.float32)


def cell_members(chunk: Chunk, points: np.ndarray, size: float) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the centres of the cells that hold a chunk's `points`, and a (cells, points) matrix of ones."""
    places = np.floor(chunk.positions[points, :2] / size).astype(np.int64)
    keys = (places[:, 0] << 32) + places[:, 1]
    _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
    members = sparse.csr_array((np.ones(len(points), np.float32), (cells, points)), (len(first), len(chunk)))
    return (places[first] + 0.5) * size, members
