"""Reading one chunk: its points, and their embeddings, without ever holding points × levels × dimensions."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from rasterio.windows import Window
from scipy import sparse

from opencity.cloud.links import STEPS_A_METRE
from opencity.cloud.manifest import ChunkEntry, Manifest
from opencity.cloud.view import Regions, is_photograph, load_regions
from opencity.geometry import Grid
from opencity.io.arrays import damaged, load_arrays

T = TypeVar("T")

_STEEP = 0.5
"""A facade's normal is within 30° of level."""


class lazy(Generic[T]):
    """Python 3.11's `cached_property` has one lock for all instances, so threads would take turns."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: object, owner: type) -> T:
        value = vars(instance)[self._function.__name__] = self._function(instance)
        return value


class Chunk:
    """Every array is read on first use.

    A point's embedding at a level is the weighted mean of its regions'.
    """

    def __init__(self, cloud: Path, manifest: Manifest, entry: ChunkEntry) -> None:
        self._cloud = cloud
        self._manifest = manifest
        self._entry = entry
        self.box = entry.box

    def __len__(self) -> int:
        return self._entry.points

    @lazy
    def positions(self) -> np.ndarray:
        """Return (n, 3) float64, in the frame's metres."""
        return ((self._read("start") + self._read("steps").cumsum(axis=1)) / STEPS_A_METRE).T

    @property
    def xyz(self) -> np.ndarray:
        """Return the points' coordinates (n, 3) in the results' CRS, with heights in metres."""
        return np.column_stack([self._manifest.frame.to_crs(self.positions[:, :2]), self.positions[:, 2]])

    @lazy
    def colours(self) -> np.ndarray:
        """Return (n, 3) uint8 sRGB."""
        return self._read("colours").T

    @lazy
    def normals(self) -> np.ndarray:
        """Return (n, 3) float32, towards the side that was seen."""
        return self._read("normals").T / np.float32(127)

    @lazy
    def top(self) -> np.ndarray:
        """Return (n,) bool: seen from straight above."""
        return self._read("top")

    @lazy
    def views(self) -> list[str]:
        """Return the keys of the views that see any of the points."""
        return [key.decode() for key in self._read("views")]

    @lazy
    def photographs(self) -> list[str]:
        """Return those of `views` that are images of the city, and not crops of footprints."""
        return list(filter(is_photograph, self.views))

    @lazy
    def view_count(self) -> np.ndarray:
        """Return (n,) the number of `photographs` that see each point."""
        counted = np.isin(self.views, self.photographs).repeat(self._counts)
        return np.bincount(self._linked[counted], minlength=len(self))

    @lazy
    def visibility(self) -> sparse.csc_array:
        """Return (n, views): the weight of each of `views` for each point, 0 where it does not see it."""
        starts = np.concatenate([[0], self._counts.cumsum()])
        return sparse.csc_array((self._weights, self._linked, starts), (len(self), len(self.views)))

    def on(self, surfaces: str) -> np.ndarray:
        """Return which points lie on `surfaces`: top, facades or all."""
        if surfaces == "facades":
            return np.abs(self.normals[:, 2]) < _STEEP
        return self.top if surfaces == "top" else np.ones(len(self), bool)

    def view_means(self, values: Mapping[str, float]) -> np.ndarray:
        """Return (n,) each point's mean of one value a view. Views with none, or NaN, are left out."""
        given = np.array([values.get(key, np.nan) for key in self.views], np.float32)
        return _ratio(self.visibility @ np.nan_to_num(given), self.visibility @ np.isfinite(given))

    def similarities(self, vectors: np.ndarray, levels: Sequence[int] | None = None) -> np.ndarray:
        """Return (n, k) dot products with `vectors` (k, dimensions), NaN for a point with no embedding.

        Levels are combined as the cloud's method does: by their mean, or by the maximum of equation 1.
        """
        vectors = np.asarray(vectors, np.float32)
        products = [regions.embeddings.dot(vectors) for regions in self._regions]
        values = np.concatenate([*products, np.zeros((1, len(vectors)), np.float32)])
        rows = self._rows(levels)
        if self._manifest.combine == "mean" and ((rows >= 0) == (rows[0] >= 0)).all():
            return self._lift(values.take(rows, axis=0).mean(axis=0), rows[0] >= 0)
        by_level = np.stack([self._lift(values[row], row >= 0) for row in rows])
        if self._manifest.combine == "max":
            return np.fmax.reduce(by_level)
        return _ratio(np.nansum(by_level, axis=0), np.isfinite(by_level).sum(axis=0, dtype=np.float32))

    def lifted(self, function: Callable[[Regions], np.ndarray]) -> np.ndarray:
        """Return each point's mean (n, k) of the values (patches, k) that `function` gives for each view."""
        values = np.concatenate([function(regions) for regions in self._regions])
        present = np.isfinite(values[:, 0])
        return self._lift(values if present.all() else np.where(present[:, None], values, 0), present)

    def cell_sums(self, grid: Grid, values: np.ndarray, surfaces: str) -> tuple[Window, np.ndarray] | None:
        """Return the number of points in each cell, and the sums of their views and of `values` (n, k)."""
        used = np.flatnonzero(self.on(surfaces) & np.isfinite(values[:, 0]))
        if not len(used):
            return None
        rows, columns = (index[used] for index in grid.cells(self.positions))
        window = Window(int(columns.min()), int(rows.min()), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1)
        cell = (rows - window.row_off) * window.width + columns - window.col_off
        layers = None, self.view_count[used], *values[used].T
        sums = [np.bincount(cell, layer, window.width * window.height).astype(np.float32) for layer in layers]
        return window, np.reshape(sums, (-1, window.height, window.width))

    def has_embedding(self, levels: Sequence[int] | None = None) -> np.ndarray:
        """Return (n,) bool: the points that have an embedding at any of `levels`."""
        return self._links @ (self._rows(levels) >= 0).any(axis=0) > 0

    def pooled(self, weights: sparse.sparray, levels: Sequence[int] | None = None) -> np.ndarray:
        """Return (k, dimensions) sums of the points' embeddings, averaged over `levels`, for `weights` (k,
        n).

        A point that is not `has_embedding` adds nothing.
        """
        on_regions = self._onto_regions(sparse.csr_array(weights, dtype=np.float32), self._rows(levels))
        total = np.zeros((weights.shape[0], self._manifest.model.dimensions), np.float32)
        start = 0
        for regions in self._regions:
            first, start = start, start + len(regions.embeddings)
            if on_regions.indptr[first] < on_regions.indptr[start]:
                own = on_regions[:, first:start].tocsr()
                touched = np.flatnonzero(np.diff(own.indptr))
                total[touched] += regions.embeddings.mix(own[touched])
        return total

    def _onto_regions(self, weights: sparse.csr_array, rows: np.ndarray) -> sparse.csc_array:
        """Carry weights on points over to the rows of all the views' embeddings."""
        totals = np.stack([self._links @ (row >= 0) for row in rows])
        shares = np.nan_to_num(_ratio(totals > 0, totals * (totals > 0).sum(axis=0, dtype=np.float32)))
        shape = rows.shape[1], sum(len(regions.embeddings) for regions in self._regions)
        links = self._links.tocsr()
        result = sparse.csr_array((weights.shape[0], shape[1]), dtype=np.float32)
        for row, share in zip(rows, shares, strict=True):
            patches = np.flatnonzero(row >= 0)
            to_rows = sparse.csr_array((np.ones(len(patches), np.float32), (patches, row[patches])), shape)
            result += weights.multiply(share).tocsr() @ links @ to_rows
        return result.tocsc()

    def _lift(self, on_patches: np.ndarray, present: np.ndarray) -> np.ndarray:
        return _ratio(self._links @ on_patches, (self._links @ present.astype(np.float32))[:, None])

    def _rows(self, levels: Sequence[int] | None) -> np.ndarray:
        """Return (levels, patches): for the patches of all views, the row among all their embeddings,
        or -1.
        """
        levels = self._manifest.default_levels if levels is None else levels
        blocks = [np.empty((len(levels), 0), np.intp)]
        start = 0
        for regions in self._regions:
            own = np.stack([regions.at(level) for level in levels]).astype(np.intp)
            blocks.append(np.where(own >= 0, own + start, -1))
            start += len(regions.embeddings)
        return np.concatenate(blocks, axis=1)

    @lazy
    def _links(self) -> sparse.coo_array:
        """Return (n, the patches of all views) weights."""
        sizes = self._sizes
        patches = self._read("patches")
        if (patches >= sizes.repeat(self._counts)).any():
            raise damaged(self._path, "it does not fit its views")
        columns = patches + (sizes.cumsum(dtype=np.int32) - sizes).repeat(self._counts)
        return sparse.coo_array((self._weights, (self._linked, columns)), (len(self), sizes.sum()))

    @lazy
    def _sizes(self) -> np.ndarray:
        """Return each view's number of patches."""
        return np.array([regions.rows.shape[1] for regions in self._regions], np.int32)

    @lazy
    def _regions(self) -> list[Regions]:
        return [load_regions(self._manifest.view_path(self._cloud, key)) for key in self.views]

    @lazy
    def _linked(self) -> np.ndarray:
        return self._read("points").cumsum(dtype=np.int32)

    @lazy
    def _counts(self) -> np.ndarray:
        return self._read("counts")

    @lazy
    def _weights(self) -> np.ndarray:
        return self._read("weights").astype(np.float32)

    @lazy
    def _path(self) -> Path:
        return self._manifest.chunk_path(self._cloud, self._entry.name)

    def _read(self, name: str) -> np.ndarray:
        return load_arrays(self._path, [name])[name]


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return sums / counts
