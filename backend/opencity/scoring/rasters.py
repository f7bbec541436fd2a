"""The rasters that a cloud gives: a ranking of its places, and the number of views."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from rasterio.windows import Window

from opencity.cloud.reader import StoredCloud
from opencity.io.qml import ramp_ends, ramp_style
from opencity.io.raster import Raster
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans

_BINS = 1 << 16


def ranking_raster(
    means: CellMeans,
    tags: Mapping[str, str],
    reporter: Reporter,
    legend: Sequence[str] = (),
    band: str = "score",
    anchor: tuple[float, float] | None = None,
) -> Raster:
    """Return the bands `band`, percentile and views.

    `legend` has words for the lowest and highest value. Without an `anchor`, as `ramp_ends` takes it, the
    colours are stretched to the scene.
    """
    ranks = cache(lambda: _Ranks(means))

    def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
        (values,), views = means.read(window)
        return [ranks().of(values) if band == 1 else views if band == 2 else values for band in bands]

    def style() -> str:
        low, high = ramp_ends(ranks().value_at, anchor)
        return ramp_style(low, high, legend or ("less like", "more like"))

    return means.raster([band, "percentile", "views"], read, tags, style, reporter)


def best_class(values: np.ndarray) -> np.ndarray:
    """Return the number, from 1, of the highest of `values` (classes, rows, columns) in each cell."""
    return np.where(np.isnan(values[0]), np.nan, values.argmax(axis=0) + 1).astype(np.float32)


def coverage_raster(cloud: StoredCloud, cell_size: float, surfaces: str, reporter: Reporter) -> Raster:
    """Return one band, with the mean number of views of each cell's points."""
    means = CellMeans(cloud, lambda chunk: chunk.view_count, 1, cell_size, surfaces)

    def style() -> str:
        most = math.ceil(means.highest)
        return ramp_style(0, most, ["no view", f"{most} views"])

    tags = {"TITLE": f"Views of {cloud.path.stem}"}
    return means.raster(["views"], lambda window, _: [means.read(window)[1]], tags, style, reporter)


class _Ranks:
    """Percentiles over the whole scene, from a fine histogram of its cells."""

    def __init__(self, means: CellMeans) -> None:
        windows = means.compute(Reporter())
        self._lowest = means.lowest
        self._step = max(means.highest - means.lowest, 1e-12) / _BINS
        counts = np.zeros(_BINS)
        for window in windows:
            values = means.read(window)[0]
            counts += np.bincount(self._bins(values[np.isfinite(values)]), minlength=_BINS)
        self._percentiles = (100 * (counts.cumsum() - counts / 2) / counts.sum()).astype(np.float32)

    def of(self, values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        return np.where(known, self._percentiles[self._bins(np.where(known, values, self._lowest))], np.nan)

    def value_at(self, percentile: float) -> float:
        return self._lowest + self._step * float(np.searchsorted(self._percentiles, percentile))

    def _bins(self, values: np.ndarray) -> np.ndarray:
        return ((values - self._lowest) / self._step).clip(0, _BINS - 1).astype(np.intp)
