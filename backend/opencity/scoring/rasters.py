"""The rasters that a cloud gives: a ranking of its places, and the number of views."""

import math
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from opencity.cloud.reader import StoredCloud
from opencity.io.qml import ramp_ends, ramp_style
from opencity.io.raster import Raster
from opencity.io.spool import Spool, Spooled
from opencity.reporting import Reporter
from opencity.resources import bounded_thread_map
from opencity.scoring.cells import CellMeans

_BINS = 1 << 16
_STEPS_A_PERCENT = 256
"""Further digits would be noise, and a fifth of the file."""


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
    ranks = _Ranks(means)

    def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
        values, views = ranks.cells(window)
        return [ranks.of(values) if band == 1 else views if band == 2 else values for band in bands]

    def style() -> str:
        low, high = ramp_ends(ranks.value_at, anchor)
        return ramp_style(low, high, legend or ("less like", "more like"))

    raster = means.raster([band, "percentile", "views"], read, tags, style, reporter, is_thread_safe=True)
    return replace(raster, compute=ranks.compute)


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
    return means.raster(
        ["views"], lambda window, _: [means.read(window)[1]], tags, style, reporter, is_thread_safe=True
    )


class _Ranks:
    """Percentiles over the whole scene, from a fine histogram of its cells. Threads may share it.

    The cells are counted when a percentile is first needed, and their blocks are kept for the next reading.
    """

    def __init__(self, means: CellMeans) -> None:
        self._means = means
        self._percentiles = np.empty(0, np.float32)
        self._blocks: dict[Window, np.ndarray | Spooled] = {}
        self._spool = Spool()
        self._lock = threading.Lock()

    def cells(self, window: Window) -> np.ndarray:
        """Return the values and the views (2, rows, columns)."""
        with self._lock:
            if window in self._blocks:
                kept = self._blocks[window]
                return kept.copy() if isinstance(kept, np.ndarray) else kept[0:2]
        return self._read(window)

    def of(self, values: np.ndarray) -> np.ndarray:
        """Return the percentiles of `values`, which are NaN where those are."""
        rounded = (self._counted() * _STEPS_A_PERCENT).round() / _STEPS_A_PERCENT
        return rounded.take(self._bins(values))

    def value_at(self, percentile: float) -> float:
        place = np.searchsorted(self._counted()[:_BINS], percentile)
        return self._means.lowest + self._step * float(place)

    def compute(self, reporter: Reporter) -> list[Window]:
        """Score and count all cells, and return the blocks that may hold data."""
        with self._lock:
            if not len(self._percentiles):
                scoring, counting = reporter.split(9, 1)
                windows = counting.track(self._means.compute(scoring), "Ranking")
                counts = np.zeros(_BINS)
                with closing(bounded_thread_map(self._with_counts, windows)) as counted:
                    for window, cells, own in counted:
                        self._blocks[window] = self._spool.keep(cells)
                        counts += own
                percentiles = 100 * (counts.cumsum() - counts / 2) / counts.sum()
                self._percentiles = np.append(percentiles, np.nan).astype(np.float32)
            return list(self._blocks)

    def _counted(self) -> np.ndarray:
        """Return each bin's percentile, and then NaN."""
        if not len(self._percentiles):
            self.compute(Reporter())
        return self._percentiles

    def _with_counts(self, window: Window) -> tuple[Window, np.ndarray, np.ndarray]:
        cells = self._read(window)
        return window, cells, np.bincount(self._bins(cells[0]).ravel(), minlength=_BINS + 1)[:_BINS]

    def _read(self, window: Window) -> np.ndarray:
        (values,), views = self._means.read(window)
        return np.stack([values, views])

    @property
    def _step(self) -> float:
        return max(self._means.highest - self._means.lowest, 1e-12) / _BINS

    def _bins(self, values: np.ndarray) -> np.ndarray:
        """NaN has the bin after the last."""
        places = values - self._means.lowest
        places /= self._step
        return np.fmin(places.clip(0, _BINS - 1, out=places), _BINS, out=places).astype(np.int32)
