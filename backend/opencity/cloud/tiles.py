"""A cloud's top surfaces in small tiles that stay in memory, so that the next question reads no file.

The tiles are the chunks of a cloud like any other. So whatever asks a cloud about its top surfaces can ask
that one, and gets the same answer.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product

import numpy as np
from rasterio.windows import Window
from scipy import sparse

from opencity.cloud.chunk import Chunk, lazy
from opencity.cloud.links import STEPS_A_METRE
from opencity.cloud.manifest import ChunkEntry
from opencity.cloud.reader import StoredCloud
from opencity.cloud.view import Regions, load_regions
from opencity.geometry import Box, Grid
from opencity.io.arrays import load_arrays

_TILE_METRES = 125
"""It divides the usual chunks, and a view of the map needs little beyond its own edges."""
_TILES_A_RUN = 16


@dataclass(frozen=True)
class TilePoints:
    """Points at the centres of some cells of a lattice, one to a cell."""

    spacing: float
    corner: tuple[int, int]
    """These are the west and north edges of the first cell, in cells from the frame's origin."""
    shape: tuple[int, int]
    cells: np.ndarray
    """It holds (n,) each point's ascending place among the cells, row by row."""
    heights: np.ndarray
    """It holds (n,) centimetres."""
    colours: np.ndarray
    normals: np.ndarray
    view_count: np.ndarray
    views: list[str]
    shares: sparse.csr_array
    """It holds (n, the patches of all views) weights, which add up to 1 for each point that has any."""

    @property
    def nbytes(self) -> int:
        links = self.shares.data, self.shares.indices, self.shares.indptr
        own = self.cells, self.heights, self.colours, self.normals, self.view_count
        return sum(array.nbytes for array in (*links, *own))


class Tile(Chunk):
    """A chunk whose points are in memory, and all on top."""

    def __init__(
        self, cloud: StoredCloud, entry: ChunkEntry, points: TilePoints, regions: Sequence[Regions]
    ) -> None:
        super().__init__(cloud.path, cloud.manifest, entry)
        self._points = points
        self._links = points.shares
        self._regions = list(regions)
        self.views = points.views
        self.top = np.ones(len(self), bool)
        self.colours = points.colours
        self.view_count = points.view_count

    def __len__(self) -> int:
        return len(self._points.cells)

    @lazy
    def positions(self) -> np.ndarray:
        points = self._points
        rows, columns = np.divmod(points.cells, points.shape[1])
        x = (columns + (points.corner[0] + 0.5)) * points.spacing
        y = (points.corner[1] - 0.5 - rows) * points.spacing
        return np.array([x, y, points.heights / STEPS_A_METRE]).T

    @lazy
    def normals(self) -> np.ndarray:
        return self._points.normals / np.float32(127)

    def cell_sums(self, grid: Grid, values: np.ndarray, surfaces: str) -> tuple[Window, np.ndarray] | None:
        """On the lattice's own grid there is nothing to add up."""
        points = self._points
        used = np.isfinite(values[:, 0])
        if grid.cell_size != points.spacing or surfaces == "facades" or not used.any():
            return super().cell_sums(grid, values, surfaces)
        sums = np.zeros((2 + values.shape[1], math.prod(points.shape)), np.float32)
        cells = np.s_[:] if len(self) == sums.shape[1] else points.cells.astype(np.intp)
        for layer, own in zip(sums, (1, self.view_count, *values.T), strict=True):
            layer[cells] = own
        sums[:, points.cells[~used]] = 0
        row, column = grid.cells(np.add(points.corner, (0.5, -0.5)) * points.spacing)
        return Window(int(column), int(row), *points.shape[::-1]), sums.reshape(-1, *points.shape)

    def _lift(self, on_patches: np.ndarray, present: np.ndarray) -> np.ndarray:
        if not present.all():
            return super()._lift(on_patches, present)
        means = self._links @ on_patches
        means[np.flatnonzero(self.view_count == 0)] = np.nan
        return means


@dataclass(frozen=True)
class TiledCloud(StoredCloud):
    """The top surfaces of `whole`, whose points must lie on a lattice."""

    whole: dict[str, ChunkEntry]
    """It holds the chunks that the tiles are cut from, by name."""

    @staticmethod
    def of(cloud: StoredCloud) -> "TiledCloud":
        """Return the tiles of `cloud`. They stay in memory, within a bound, for as long as it is open."""

        def make() -> TiledCloud:
            chunks = cloud.manifest.chunks
            manifest = replace(
                cloud.manifest, chunks=[tile for it in chunks for tile in tile_entries(it, _TILE_METRES)]
            )
            return TiledCloud(cloud.path, manifest, {it.name: it for it in chunks})

        return cloud.memory.lasting("tiles", make)

    def chunk(self, entry: ChunkEntry) -> Chunk:
        points = self.memory.recent(entry.name, lambda: self._cut(self.whole[chunk_name(entry)])[entry.name])
        return Tile(self, entry, points, [self._regions(key) for key in points.views])

    def hold(self, area: Box, values: Hashable) -> None:
        """Keep the tiles in `area` in memory, and their views' `values`, however much is read elsewhere."""
        tiles = self.chunks(area)
        views = {key for tile in tiles for key in tile.views}
        self.memory.hold([*(it.name for it in tiles.entries), *views, *((values, key) for key in views)])

    def runs(self, entries: Sequence[ChunkEntry]) -> list[Sequence[ChunkEntry]]:
        """The tiles of one chunk share its file and most of their views."""
        chunks = [list(tiles) for _, tiles in groupby(entries, chunk_name)]
        return [
            it[start : start + _TILES_A_RUN] for it in chunks for start in range(0, len(it), _TILES_A_RUN)
        ]

    def _regions(self, key: str) -> Regions:
        return self.memory.recent(key, lambda: load_regions(self.manifest.view_path(self.path, key)))

    def _patch_count(self, key: str) -> int:
        """Most of a chunk's views may lie beyond what is asked for, so they are not loaded for this."""
        if key in self.memory:
            return self._regions(key).rows.shape[1]
        return load_arrays(self.manifest.view_path(self.path, key), ["rows"])["rows"].shape[1]

    def _cut(self, entry: ChunkEntry) -> dict[str, TilePoints]:
        """Return all tiles of a chunk by name, and keep them."""
        chunk = super().chunk(entry)
        chunk._sizes = np.array([self._patch_count(key) for key in chunk.views], np.int32)
        top = np.flatnonzero(chunk.top)
        columns, rows = np.floor(chunk.positions.T[:2].take(top, axis=1)).astype(np.int64)
        links = chunk._links.tocsr()
        tiles = {}
        for tile in tile_entries(entry, _TILE_METRES):
            west, south, east, north = map(math.floor, tile.box.edges)
            own = np.flatnonzero((columns >= west) & (columns <= east) & (rows >= south) & (rows <= north))
            shape = north - south + 1, east - west + 1
            cells = (north - rows[own]) * shape[1] + columns[own] - west
            order = np.argsort(cells, kind="stable")
            points = top[own[order]]
            tiles[tile.name] = TilePoints(
                1,
                (west, north + 1),
                shape,
                cells[order].astype(np.int16),
                (chunk.positions[points, 2] * STEPS_A_METRE).round().astype(np.int32),
                chunk.colours[points],
                (chunk.normals[points] * 127).round().astype(np.int8),
                chunk.view_count[points].astype(np.uint8),
                *_own_views(chunk, links[points]),
            )
        return {name: self.memory.recent(name, partial(tiles.__getitem__, name)) for name in tiles}


def tile_entries(entry: ChunkEntry, metres: int) -> list[ChunkEntry]:
    """Return the parts of a chunk in squares of this size. How many points each has, if any, is not known."""
    west, south, east, north = (int(edge // metres) for edge in entry.box.edges)
    entries = []
    for row, column in product(range(south, north + 1), range(west, east + 1)):
        square = Box(column * metres, row * metres, (column + 1) * metres - 0.5, (row + 1) * metres - 0.5)
        box = square.clipped(entry.box)
        if box.west <= box.east and box.south <= box.north:
            entries.append(ChunkEntry(f"{entry.name}/{column},{row}", box, 0, 0))
    return entries


def chunk_name(tile: ChunkEntry) -> str:
    """Return the name of the chunk that a tile is part of."""
    return tile.name.rpartition("/")[0]


def _own_views(chunk: Chunk, links: sparse.csr_array) -> tuple[list[str], sparse.csr_array]:
    """Return the views that some of a chunk's `links` lead to, and the shares of those views' patches."""
    sizes = chunk._sizes
    view = np.arange(len(sizes), dtype=np.int32).repeat(sizes)[links.indices]
    is_used = np.bincount(view, minlength=len(sizes)) > 0
    left_out = (sizes * ~is_used).cumsum(dtype=np.int32)
    totals = (links @ np.ones(links.shape[1], np.float32)).repeat(np.diff(links.indptr))
    shares = links.data / totals, links.indices - left_out[view], links.indptr
    keys = [key for key, used in zip(chunk.views, is_used, strict=True) if used]
    return keys, sparse.csr_array(shares, (links.shape[0], sizes[is_used].sum()))
