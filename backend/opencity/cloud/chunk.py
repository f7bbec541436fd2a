"""Reading one chunk: its points, and their embeddings, without ever holding points × levels × dimensions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from rasterio.windows import Window
from scipy import sparse

from opencity.cloud.links import STEPS_A_METRE
from opencity.cloud.manifest import ChunkEntry, Manifest
from opencity.cloud.memory import Memory
from opencity.cloud.products import patch_products, region_products, region_rows
from opencity.cloud.view import Regions, is_photograph, load_regions
from opencity.geometry import Grid
from opencity.io.arrays import damaged, load_arrays

T = TypeVar("T")

_STEEP = 0.5
"""A facade's normal is within 30° of level."""
_VIEWS_AT_ONCE = 16
"""So many stay in the processor's cache from their reading to their products."""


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
        self.shared: Memory | None = None
        """Neighbours that are asked the same question may keep the products of their common views here."""

    def __len__(self) -> int:
        return self._entry.points

    @lazy
    def positions(self) -> np.ndarray:
        """Return (n, 3) float64, in the frame's metres."""
        positions = self._own("steps").cumsum(axis=1, dtype=np.int32).astype(float)
        positions += self._read("start")
        positions /= STEPS_A_METRE
        return positions.T

    @property
    def xyz(self) -> np.ndarray:
        """Return the points' coordinates (n, 3) in the results' CRS, with heights in metres."""
        return np.column_stack([self._manifest.frame.to_crs(self.positions[:, :2]), self.positions[:, 2]])

    @lazy
    def colours(self) -> np.ndarray:
        """Return (n, 3) uint8 sRGB."""
        return self._own("colours").T

    @lazy
    def normals(self) -> np.ndarray:
        """Return (n, 3) float32, towards the side that was seen."""
        return self._own("normals").T / np.float32(127)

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
        linked = self._linked
        if self.photographs != self.views:
            linked = linked[np.isin(self.views, self.photographs).repeat(self._counts)]
        return np.bincount(linked, minlength=len(self))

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

    def narrowed(self, surfaces: str) -> "Chunk":
        """Return a chunk that has all the points on `surfaces`, and lacks others where that is quick.

        The default method stores walls last, and they are a third of a mesh's points.
        """
        if surfaces != "top" or self.top[-1:].all():
            return self
        return _Leading(self, len(self) - int(self.top[::-1].argmax()) if self.top.any() else 0)

    def view_means(self, values: Mapping[str, float]) -> np.ndarray:
        """Return (n,) each point's mean of one value a view. Views with none, or NaN, are left out."""
        given = np.array([values.get(key, np.nan) for key in self.views], np.float32)
        return _ratio(self.visibility @ np.nan_to_num(given), self.visibility @ np.isfinite(given))

    def similarities(self, vectors: np.ndarray, levels: Sequence[int] | None = None) -> np.ndarray:
        """Return (n, k) dot products with `vectors` (k, dimensions), NaN for a point with no embedding.

        Levels are combined as the cloud's method does: by their mean, or by the maximum of equation 1.
        """
        vectors = np.asarray(vectors, np.float32)
        levels = self._manifest.default_levels if levels is None else levels
        if self._manifest.combine == "mean" and (by_view := self._patch_products(vectors, levels)):
            self._sizes = np.array(list(map(len, by_view)), np.int32)
            return self._lifted(by_view)
        values = np.nan_to_num(region_products([it.embeddings for it in self._regions], vectors), copy=False)
        rows = self._rows(levels)
        by_level = np.stack([self._lift(values[row], row >= 0) for row in rows])
        if self._manifest.combine == "max":
            return np.fmax.reduce(by_level)
        return _ratio(np.nansum(by_level, axis=0), np.isfinite(by_level).sum(axis=0, dtype=np.float32))

    def lifted(self, function: Callable[[Regions], np.ndarray]) -> np.ndarray:
        """Return each point's mean (n, k) of the values (patches, k) that `function` gives for each view."""
        return self._lifted([function(regions) for regions in self._regions])

    def cell_sums(self, grid: Grid, values: np.ndarray, surfaces: str) -> tuple[Window, np.ndarray] | None:
        """Return the number of points in each cell, and the sums of their views and of `values` (n, k)."""
        used = np.flatnonzero(self.on(surfaces) & np.isfinite(values[:, 0]))
        if not len(used):
            return None
        rows, columns = (index[used] for index in grid.cells(self.positions))
        top, left = int(rows.min()), int(columns.min())
        window = Window(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
        cell = rows * window.width + columns - (top * window.width + left)
        sums = np.zeros((2 + values.shape[1], window.width * window.height), np.float32)
        sums[0][cell] = 1
        is_one_a_cell = np.count_nonzero(sums[0] > 0) == len(cell)
        if not is_one_a_cell:
            sums[0] = np.bincount(cell, None, sums.shape[1])
        for layer, own in zip(sums[1:], (self.view_count, *values.T), strict=True):
            if is_one_a_cell:
                layer[cell] = own[used].astype(np.float32, copy=False)
            else:
                layer[:] = np.bincount(cell, own[used], len(layer))
        return window, sums.reshape(-1, window.height, window.width)

    def has_embedding(self, levels: Sequence[int] | None = None) -> np.ndarray:
        """Return (n,) bool: the points that have an embedding at any of `levels`."""
        return self._totals(np.any(self._rows(levels) >= 0, axis=0)) > 0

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
        totals = np.stack([self._totals(row >= 0) for row in rows])
        shares = np.nan_to_num(_ratio(totals > 0, totals * (totals > 0).sum(axis=0, dtype=np.float32)))
        shape = rows.shape[1], sum(len(regions.embeddings) for regions in self._regions)
        links = self._links.tocsr()
        result = sparse.csr_array((weights.shape[0], shape[1]), dtype=np.float32)
        for row, share in zip(rows, shares, strict=True):
            patches = np.flatnonzero(row >= 0)
            to_rows = sparse.csr_array((np.ones(len(patches), np.float32), (patches, row[patches])), shape)
            result += weights.multiply(share).tocsr() @ links @ to_rows
        return result.tocsc()

    def _patch_products(self, vectors: np.ndarray, levels: Sequence[int]) -> list[np.ndarray] | None:
        """Return `patch_products` of the views. Those that are not loaded yet do not stay in memory."""
        question = vectors.tobytes(), tuple(levels)
        shared = self.shared or Memory()
        loaded = dict(zip(self.views, vars(self).get("_regions", ()), strict=False))
        found = {}
        lacking = []
        for key in self.views:
            if (known := shared.get((question, key))) is None:
                lacking.append(key)
            else:
                found[key] = known
            if len(lacking) == _VIEWS_AT_ONCE or (lacking and key == self.views[-1]):
                views = [loaded.get(own) or self._load(own) for own in lacking]
                if (products := patch_products(views, vectors, levels)) is None:
                    return None
                for own, values in zip(lacking, products, strict=True):
                    found[own] = shared.keep((question, own), values)
                lacking = []
        return [found[key] for key in self.views]

    def _lifted(self, by_view: Sequence[np.ndarray]) -> np.ndarray:
        values = np.concatenate(by_view)
        present = np.isfinite(values[:, 0])
        values[np.flatnonzero(~present)] = 0
        return self._lift(values, present)

    def _lift(self, on_patches: np.ndarray, present: np.ndarray) -> np.ndarray:
        sums = self._links @ on_patches
        with np.errstate(divide="ignore", invalid="ignore"):
            sums /= self._totals(present)[:, None]
        return sums

    def _totals(self, present: np.ndarray) -> np.ndarray:
        """Return each point's weight on the `present` patches. SciPy gives a lone one as a scalar."""
        return np.atleast_1d(self._links @ present.astype(np.float32))

    def _rows(self, levels: Sequence[int] | None) -> np.ndarray:
        return region_rows(self._regions, self._manifest.default_levels if levels is None else levels)

    @lazy
    def _links(self) -> sparse.coo_array:
        """Return (n, the patches of all views) weights."""
        sizes = self._sizes
        patches = self._linking("patches")
        seeing = self._counts > 0
        if (
            np.maximum.reduceat(patches, (self._counts.cumsum() - self._counts)[seeing]) >= sizes[seeing]
        ).any():
            raise damaged(self._path, "it does not fit its views")
        columns = (sizes.cumsum(dtype=np.int32) - sizes).repeat(self._counts)
        columns += patches
        return sparse.coo_array((self._weights, (self._linked, columns)), (len(self), sizes.sum()))

    @lazy
    def _sizes(self) -> np.ndarray:
        """Return each view's number of patches."""
        return np.array([regions.rows.shape[1] for regions in self._regions], np.int32)

    @lazy
    def _regions(self) -> list[Regions]:
        return [self._load(key) for key in self.views]

    @lazy
    def _linked(self) -> np.ndarray:
        return self._read("points").cumsum(dtype=np.int32)

    @lazy
    def _counts(self) -> np.ndarray:
        return self._read("counts")

    @lazy
    def _weights(self) -> np.ndarray:
        return self._linking("weights").astype(np.float32)

    @lazy
    def _path(self) -> Path:
        return self._manifest.chunk_path(self._cloud, self._entry.name)

    def _load(self, view: str) -> Regions:
        return load_regions(self._manifest.view_path(self._cloud, view))

    def _read(self, name: str) -> np.ndarray:
        return load_arrays(self._path, [name])[name]

    def _own(self, name: str) -> np.ndarray:
        """Return an array whose last axis has a value for each point."""
        return self._read(name)[..., : len(self)]

    def _linking(self, name: str) -> np.ndarray:
        """Return an array with a value for each link."""
        return self._read(name)


class _Leading(Chunk):
    """The first `count` points of a chunk."""

    def __init__(self, whole: Chunk, count: int) -> None:
        super().__init__(whole._cloud, whole._manifest, replace(whole._entry, points=count))
        self._whole = whole
        self.top = whole.top[:count]

    @lazy
    def _linked(self) -> np.ndarray:
        return self._whole._linked[self._is_kept]

    @lazy
    def _counts(self) -> np.ndarray:
        counts = self._whole._counts
        return counts - np.diff(np.flatnonzero(~self._is_kept).searchsorted(counts.cumsum()), prepend=0)

    @lazy
    def _is_kept(self) -> np.ndarray:
        return self._whole._linked < len(self)

    def _linking(self, name: str) -> np.ndarray:
        return self._read(name)[self._is_kept]


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return sums / counts
