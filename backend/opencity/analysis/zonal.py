"""One band of a raster, and its statistics under each shape, gathered block by block."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.errors import RasterioError
from rasterio.windows import Window

from opencity.analysis.overlay import cover, full_weights
from opencity.errors import OpenCityError
from opencity.geometry import Frame, Grid, convert
from opencity.io.burning import outline
from opencity.io.drafts import DRAFT_TAG, note_draft
from opencity.io.layers import EQUAL_AREA, single_parts
from opencity.io.outputs import PathLike
from opencity.io.raster import CLASSES_TAG, Raster
from opencity.resources import bounded_thread_map
from opencity.sources.ortho.placing import named_sheet

_GDAL_CACHE_BYTES = 128 * 2**20
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Statistics:
    """One value a shape, weighted by coverage. All are NaN for a shape with no valid cell."""

    mean: np.ndarray
    min: np.ndarray
    max: np.ndarray
    std: np.ndarray
    cover: np.ndarray
    """The share of the shape's area, length or points that lies on valid cells."""


class Zones:
    """Shapes in a band's cell space. They may overlap, and may be None."""

    def __init__(self, shapes: np.ndarray, aspect: float = 1) -> None:
        self.count = len(shapes)
        self._aspect = aspect
        self._parts, self._owners = single_parts(shapes)
        self._tree = shapely.STRtree(self._parts)

    def under(
        self, band: Raster, tiles: Iterable[Window]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield batches of shape numbers, with the value and the weight of a valid cell under each."""

        def batches() -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
            for window in tiles:
                if len(near := self._tree.query(outline(window))):
                    values = band.read(1, window)
                    yield from ((window, values, batch) for batch in self._batches(near, window))

        return bounded_thread_map(lambda batch: self._under(*batch), batches())

    def whole_weights(self) -> np.ndarray:
        """Return what each shape's weights would add up to on an endless grid of valid cells."""
        return np.bincount(self._owners, full_weights(self._parts, self._aspect), self.count)

    def share(self, weights: np.ndarray) -> np.ndarray:
        """Return `weights` as a share of each whole shape, or NaN where there is none."""
        share = np.divide(weights, self.whole_weights(), out=np.full(self.count, np.nan), where=weights > 0)
        return share.astype(np.float32).clip(max=1).astype(float).round(6).clip(min=1e-6)

    def _under(
        self, window: Window, values: np.ndarray, batch: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found = cover(self._parts[batch], window, self._aspect)
        under = values[found.rows, found.columns]
        valid = ~np.isnan(under)
        return self._owners[batch][found.parts[valid]], under[valid], found.weights[valid]

    def _batches(self, near: np.ndarray, window: Window) -> list[np.ndarray]:
        """Keep memory bounded where many large shapes lie on top of each other."""
        west, south, east, north = shapely.bounds(self._parts[near]).T
        cells = (east - west + 2).clip(max=window.width) * (north - south + 2).clip(max=window.height)
        return np.split(near, np.flatnonzero(np.diff(np.cumsum(cells) // _CELLS_AT_ONCE)) + 1)


def zonal_statistics(band: Raster, shapes: np.ndarray, tiles: Iterable[Window]) -> Statistics:
    """Summarise `band` under `shapes`, which are in its cell space."""
    zones = Zones(shapes, band.grid.aspect)
    weight, first, second = np.zeros((3, zones.count))
    low, high, origin = np.full((3, zones.count), np.nan)
    for owners, values, weights in zones.under(band, tiles):
        # Sums run about one of the shape's own values: scores differ little, and squares would cancel.
        new = np.isnan(origin[owners])
        origin[owners[new]] = values[new]
        offsets = values - origin[owners]
        np.add.at(weight, owners, weights)
        np.add.at(first, owners, weights * offsets)
        np.add.at(second, owners, weights * offsets**2)
        np.fmin.at(low, owners, values)
        np.fmax.at(high, owners, values)
    total = np.where(weight > 0, weight, np.nan)
    variance = second / total - (first / total) ** 2
    return Statistics(origin + first / total, low, high, np.sqrt(variance.clip(0)), zones.share(weight))


def cell_areas(grid: Grid, positions: np.ndarray) -> np.ndarray:
    """Return the square metres on the ellipsoid that a cell has at each position (n, 2) in cell space."""
    steps = np.array([[-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]])
    sides = (positions + steps[:, None]).reshape(-1, 2)
    left, right, top, bottom = convert(grid.to_crs(sides), grid.frame.crs, EQUAL_AREA).reshape(4, -1, 2)
    with np.errstate(invalid="ignore"):
        return np.abs(np.linalg.det(np.stack([right - left, bottom - top], axis=1)))


def seen_cell_areas(grid: Grid, shapes: np.ndarray) -> np.ndarray:
    """Return a cell's square metres amid the part of each shape that is on the grid. It may reach far off."""
    corners = shapely.bounds(shapes).reshape(-1, 2, 2).clip(0, (grid.width, grid.height))
    return cell_areas(grid, corners.mean(axis=1))


@contextmanager
def open_band(raster: Raster | PathLike, number: int) -> Iterator[Raster]:
    """Yield band `number`, counted from 1, as a raster of its own in float64. A file is open meanwhile."""
    with open_raster(raster) as whole:
        if not 1 <= number <= len(whole.bands):
            raise OpenCityError(
                whole.name, f"it has no band {number}", f"Choose one from 1 to {len(whole.bands)}."
            )
        tags = {name: text for name, text in whole.tags.items() if number == 1 or name != CLASSES_TAG}
        yield replace(
            whole.with_band(lambda window: whole.read(number, window).astype(float, copy=False)), tags=tags
        )


@contextmanager
def open_raster(raster: Raster | PathLike) -> Iterator[Raster]:
    """Yield a raster with all its bands. A file is open meanwhile."""
    with nullcontext(raster) if isinstance(raster, Raster) else _opened(raster) as opened:
        if DRAFT_TAG in opened.tags:
            note_draft(Path(opened.name).name)
        yield opened


@contextmanager
def _opened(raster: PathLike) -> Iterator[Raster]:
    sheet = named_sheet(raster)
    path = sheet.file.path
    if sheet.stated_crs is None:
        raise OpenCityError(path, "the raster has no CRS", "Assign it one in QGIS.")
    with sheet.open() as dataset, rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES):

        def read(window: Window, band: int) -> np.ndarray:
            with _explained(path):
                stored = dataset.read(band + 1, window=window, masked=True).astype(np.float64).filled(np.nan)
            stored[np.isinf(stored)] = np.nan
            return stored * dataset.scales[band] + dataset.offsets[band]

        grid = Grid(Frame(sheet.stated_crs.to_wkt()), sheet.transform, (sheet.height, sheet.width))
        bands = tuple(name or "" for name in dataset.descriptions)
        yield Raster(
            grid,
            bands,
            lambda window, asked: [read(window, band) for band in asked],
            dataset.tags(),
            str(path),
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        cause = f"cannot be read as a raster ({error.__cause__ or error})"
        raise OpenCityError(path, cause, "Choose a whole GeoTIFF, such as one that score wrote.") from error
