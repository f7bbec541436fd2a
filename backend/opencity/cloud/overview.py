"""A coarse copy of a cloud's top surfaces, a hundredth of its size, to search a whole city at once.

It has one point for each cell of four metres, and the cells that look alike share one embedding. It is made
from the cloud, square by square as each is first needed, and kept in the user's cache. So a cloud is never
written to, and a square whose chunk has changed is made again.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from opencity.cloud.chunk import Chunk
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.links import STEPS_A_METRE
from opencity.cloud.manifest import ChunkEntry, Manifest, Properties, digest
from opencity.cloud.reader import StoredCloud
from opencity.cloud.tiles import Tile, TilePoints, chunk_name, tile_entries
from opencity.cloud.view import Regions
from opencity.errors import OpenCityError
from opencity.geometry import Box, Grid
from opencity.io.arrays import damaged, load_arrays, save_arrays
from opencity.io.outputs import writing
from opencity.resources import cache_folder

CELL_METRES = 4
MOST_CACHE_BYTES = 2e9
_RECIPE = 1
"""Raise it when a square's file changes."""
_SQUARE_METRES = 500
_SQUARES_A_RUN = 8
_CELLS_A_KIND = 8
_LEAST_KINDS = 200
_RANK = 48
_SEEDING_ROUNDS = 8
_EMBEDDINGS = "exact", "codes", "basis", "scales"


class _CoarseManifest(Manifest):
    @property
    def properties(self) -> Properties:
        return replace(super().properties, point_spacing=CELL_METRES)


@dataclass(frozen=True)
class _Square:
    points: TilePoints
    regions: Regions

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.regions.nbytes


@dataclass(frozen=True)
class Overview(StoredCloud):
    """A cloud whose chunks are the coarse squares of `whole`. Its answers are approximate."""

    whole: StoredCloud
    sources: dict[str, ChunkEntry]

    @staticmethod
    def of(cloud: StoredCloud) -> "Overview":
        """Return the overview of `cloud`, whose points must lie on a lattice. Nothing is made yet."""

        def make() -> Overview:
            chunks = cloud.manifest.chunks
            squares = [square for entry in chunks for square in tile_entries(entry, _SQUARE_METRES)]
            manifest = replace(_CoarseManifest(**vars(cloud.manifest)), chunks=squares)
            whole = StoredCloud(cloud.path, cloud.manifest)
            return Overview(cloud.path, manifest, whole, {entry.name: entry for entry in chunks})

        return cloud.memory.lasting("overview", make)

    def part(self, entries: Sequence[ChunkEntry]) -> "Overview":
        """Return the overview of only some of the squares. It shares this one's memory."""
        part = replace(self, manifest=replace(self.manifest, chunks=list(entries)))
        vars(part)["memory"] = self.memory
        return part

    def chunk(self, entry: ChunkEntry) -> Chunk:
        square = self.memory.recent(entry.name, lambda: self._square(entry))
        return Tile(self, entry, square.points, [square.regions])

    def runs(self, entries: Sequence[ChunkEntry]) -> list[Sequence[ChunkEntry]]:
        """A square that must be made takes too long to keep others waiting behind it."""
        size = _SQUARES_A_RUN if all(map(self.has, entries)) else 1
        return [entries[start : start + size] for start in range(0, len(entries), size)]

    def has(self, entry: ChunkEntry) -> bool:
        """Return whether a square is made already."""
        return entry.name in self.memory or self._file(entry).exists()

    def covers(self, area: Box) -> bool:
        """Return whether all squares in `area` are made already."""
        return all(map(self.has, self.chunks(area).entries))

    def _file(self, entry: ChunkEntry) -> Path:
        """Its name stands for the very chunk that it was made from."""
        source = self.sources[chunk_name(entry)]
        path = self.manifest.chunk_path(self.path, source.name)
        try:
            status = path.stat()
        except OSError as error:
            raise damaged(path, error) from error
        made_from = self.manifest.data, entry.name, source.box.edges, status.st_size, status.st_mtime_ns
        return cache_folder("overviews") / f"{digest([_RECIPE, *made_from])}{digest(str(self.path))}.npz"

    def _square(self, entry: ChunkEntry) -> _Square:
        file = self._file(entry)
        try:
            arrays = load_arrays(file, ["corner", "kinds", "heights", "colours", *_EMBEDDINGS])
        except OpenCityError:
            arrays = _coarse(self.whole.chunk(self.sources[chunk_name(entry)]), entry, self.manifest)
            with suppress(OpenCityError), writing(file):  # Without a cache it lasts while it is in memory.
                file.parent.mkdir(parents=True, exist_ok=True)
                save_arrays(file, arrays, uncompressed=_EMBEDDINGS)
        with suppress(OSError):
            os.utime(file)
        return _unpacked(arrays, f"overview {entry.name}", max(self.manifest.properties.pooled_levels))


def trim_cache() -> None:
    """Delete the squares that were used longest ago, while the cache is over its bound."""
    files = []
    for file in cache_folder("overviews").glob("*.npz"):
        with suppress(OSError):
            files.append((file.stat().st_mtime, file.stat().st_size, file))
    excess = sum(size for _, size, _ in files) - MOST_CACHE_BYTES
    for _, size, file in sorted(files):
        if excess > 0:
            with suppress(OSError):
                file.unlink()
            excess -= size


def _coarse(chunk: Chunk, entry: ChunkEntry, manifest: Manifest) -> dict[str, np.ndarray]:
    """Return the arrays of the square `entry` of a chunk."""
    levels = sorted(manifest.properties.pooled_levels)
    used = np.flatnonzero(
        chunk.top & chunk.has_embedding(levels) & entry.box.grown(0.01).holds(chunk.positions)
    )
    grid = Grid.snapped(manifest.frame, entry.box, CELL_METRES)
    cells, own, counts = np.unique(
        np.ravel_multi_index(grid.cells(chunk.positions[used]), grid.shape),
        return_inverse=True,
        return_counts=True,
    )
    means = sparse.csr_array((1 / counts[own], (own, used)), (len(cells), len(chunk)), np.float32)
    kinds = np.full(grid.shape, -1, np.int16)
    heights = np.zeros(grid.shape, np.int16)
    colours = np.zeros((*grid.shape, 3), np.uint8)
    embeddings = Embeddings.of(np.empty((0, manifest.model.dimensions)))
    if len(cells):
        fine = chunk.pooled(means, levels[-1:])
        kinds.flat[cells] = members = _grouped(Embeddings.of(fine[:0], fine, _RANK))
        embeddings = Embeddings.of(fine[:0], _means_by(members) @ fine, _RANK)
        heights.flat[cells] = (means @ chunk.positions[:, 2] * 2).round().clip(-32767, 32767)
        colours.reshape(-1, 3)[cells] = (means @ chunk.colours.astype(np.float32)).round()
    corner = np.floor([entry.box.west / CELL_METRES, entry.box.north / CELL_METRES + 1]).astype(np.int64)
    return {"corner": corner, "kinds": kinds, "heights": heights, "colours": colours, **vars(embeddings)}


def _grouped(cells: Embeddings) -> np.ndarray:
    """Return each cell's kind, by k-means from seeds that favour unusual cells, so that rare ones stay."""
    rows = cells.codes * cells.scales[: len(cells.codes), None]
    count = max(len(rows) // _CELLS_A_KIND, _LEAST_KINDS)
    if len(rows) <= count:
        return np.arange(len(rows))
    random = np.random.default_rng(0)
    members = np.zeros(len(rows), np.intp)
    distances = np.full(len(rows), np.inf, np.float32)
    for done in range(_SEEDING_ROUNDS):
        chances = np.minimum(distances, 1) ** 2 / random.exponential(size=len(rows))
        nearest, own = _nearest(rows, rows[np.argsort(-chances)[: count // _SEEDING_ROUNDS]])
        members = np.where(own < distances, nearest + done * count, members)
        distances = np.minimum(own, distances)
    members = _nearest(rows, _means_by(np.unique(members, return_inverse=True)[1]) @ rows)[0]
    return np.unique(members, return_inverse=True)[1]


def _nearest(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest of `centres` to each of `rows`, and the squared distance."""
    halves = (centres**2).sum(axis=1) / 2
    parts = np.array_split(rows, len(rows) // 500 + 1)
    nearest = np.concatenate([(part @ centres.T - halves).argmax(axis=1) for part in parts])
    return nearest, ((rows - centres[nearest]) ** 2).sum(axis=1)


def _means_by(members: np.ndarray) -> sparse.csr_array:
    shares = (1 / np.bincount(members)[members]).astype(np.float32)
    return sparse.csr_array((shares, (members, np.arange(len(members)))))


def _unpacked(arrays: dict[str, np.ndarray], name: str, finest: int) -> _Square:
    embeddings = Embeddings(*(arrays[it] for it in _EMBEDDINGS))
    cells = np.flatnonzero(arrays["kinds"] >= 0)
    count = len(cells)
    links = np.ones(count, np.float32), arrays["kinds"].ravel()[cells], np.arange(count + 1, dtype=np.int32)
    points = TilePoints(
        CELL_METRES,
        tuple(arrays["corner"].tolist()),
        arrays["kinds"].shape,
        cells.astype(np.int16),
        arrays["heights"].ravel()[cells].astype(np.int32) * (STEPS_A_METRE // 2),
        arrays["colours"].reshape(-1, 3)[cells],
        np.tile(np.array([0, 0, 127], np.int8), (count, 1)),
        np.ones(count, np.uint8),
        [name],
        sparse.csr_array(links, (count, len(embeddings))),
    )
    rows = np.tile(np.arange(len(embeddings), dtype=np.int16), (finest + 1, 1))
    return _Square(points, Regions(rows, embeddings, name))
