"""The map that is checked: a class and a confidence in each cell, and how much of an area each class has."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.analysis.labels.class_names import ClassNames
from opencity.analysis.overlay import cover
from opencity.analysis.zonal import Zones, cell_areas, seen_cell_areas
from opencity.errors import OpenCityError
from opencity.io.burning import outline
from opencity.io.layers import read_layer, single_parts
from opencity.io.outputs import PathLike
from opencity.io.raster import BLOCK, Raster
from opencity.reporting import Reporter

FIND_CLASSES = "yes", "no"
MOST_CLASSES = 255
_CONFIDENCE_BANDS = "confidence", "probability"
_ROUNDING = 1e-6


class Cells(NamedTuple):
    """An entry for each seen cell of a block that lies in an area. Rows and columns count in the block."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    """It says how much of the cell lies in the area."""
    values: np.ndarray


@dataclass(frozen=True)
class Census:
    """What the map shows in an area."""

    region: shapely.Geometry | None
    """This is the area in cell space, or None where that holds all that was seen."""
    map_digest: str
    """Two maps with the same classes in the same cells have the same one."""
    by_block: np.ndarray
    """It holds square metres (blocks, classes)."""
    mean_confidence: np.ndarray
    by_axis: tuple[np.ndarray, np.ndarray]
    """These are the seen cells in each column, and in each row."""

    @property
    def areas(self) -> np.ndarray:
        """The square metres of each class."""
        return self.by_block.sum(axis=0)

    @property
    def key(self) -> str:
        """The name of the map and the area, which a sample keeps. No spreadsheet takes it for a number."""
        if self.region is None:
            return f"map{self.map_digest}"
        seen = hashlib.sha256(" ".join(f"{it:.4g}" for it in self.areas).encode()).hexdigest()[:6]
        return f"map{self.map_digest}-area{seen}"


@dataclass(frozen=True)
class ClassMap:
    """A raster of classes, or a find's raster as the classes yes and no."""

    cells: Raster
    """Its one band holds each cell's class, counted from 0, plus half its confidence."""
    names: tuple[str, ...]
    is_find: bool

    @staticmethod
    def of(raster: Raster) -> "ClassMap":
        """Return the map that `raster` holds, or refuse it."""
        if len(raster.classes) > MOST_CLASSES:
            raise OpenCityError(raster.name, f"it has over {MOST_CLASSES} classes", "Merge some of them.")
        if raster.classes:
            return ClassMap(raster.with_band(lambda it: _class_values(raster, it)), raster.classes, False)
        try:
            threshold = float(raster.tags["THRESHOLD"])
        except (KeyError, ValueError) as error:
            remedy = "Choose a raster that classify wrote, or the confidence raster of find."
            raise OpenCityError(raster.name, "it holds neither classes nor finds", remedy) from error
        return ClassMap(raster.with_band(lambda it: _find_values(raster, it, threshold)), FIND_CLASSES, True)

    @property
    def title(self) -> str:
        return self.cells.tags.get("TITLE") or Path(self.cells.name).stem

    def spellings(self, unknown: Sequence[str] = ()) -> ClassNames:
        """Return the reader of labels for this map. Those that are `unknown` mean unsure."""
        return ClassNames(self.names, unknown, not self.is_find, self.title if self.is_find else None)

    def region_of(self, area: PathLike | None) -> shapely.Geometry | None:
        """Return the union of a layer's polygons in cell space, or None for no layer."""
        if not area:
            return None
        layer = read_layer(area)
        return union_of_polygons(layer.shapes_on(self.cells), layer.path)

    def at(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the class, or -1 where none was seen, and the confidence at positions in cell space."""
        values = np.full(len(xy), np.nan)
        grid = self.cells.grid
        rows = np.flatnonzero(((xy >= 0) & (xy < (grid.width, grid.height))).all(axis=1))
        cells = xy[rows].astype(int)
        blocks = cells[:, 1] // BLOCK * grid.width + cells[:, 0] // BLOCK
        for block in np.unique(blocks):
            own = cells[blocks == block]
            corner = own.min(axis=0)
            window = Window(*corner, *(own.max(axis=0) - corner + 1))
            values[rows[blocks == block]] = self.cells.read(1, window)[*(own - corner).T[::-1]]
        return decoded(values)

    def cells_in(self, window: Window, region: shapely.Geometry | None) -> Cells:
        """Return the seen cells of a block that lie in `region`."""
        return _cells_in(self.cells.read(1, window), window, region)

    def census(self, region: shapely.Geometry | None, reporter: Reporter) -> Census:
        """Go through the whole map once, and count what it shows in `region`."""
        computing, counting = reporter.split(4 * bool(self.cells.compute), 1)
        if self.cells.compute:
            self.cells.compute(computing)
        grid = self.cells.grid
        windows = self.cells.windows()
        sizes = cell_areas(grid, shapely.get_coordinates(shapely.centroid([outline(it) for it in windows])))
        digest = hashlib.sha256(repr([self.names, *(f"{it:.10g}" for it in grid.transform[:6])]).encode())
        areas, confidence_sums = np.zeros((2, len(windows), len(self.names)))
        by_axis = np.zeros(grid.width), np.zeros(grid.height)
        seen = 0
        for block, window in enumerate(counting.track(windows, "Reading the map")):
            values = self.cells.read(1, window)
            digest.update(np.nan_to_num(values, nan=MOST_CLASSES).astype(np.uint8).tobytes())
            seen += int(np.count_nonzero(~np.isnan(values)))
            cells = _cells_in(values, window, region)
            classes, confidence = decoded(cells.values)
            areas[block] = np.bincount(classes, cells.weights * sizes[block], len(self.names))
            confidence_sums[block] = np.bincount(
                classes, cells.weights * sizes[block] * confidence, len(self.names)
            )
            by_axis[0][window.toslices()[1]] += np.bincount(cells.columns, cells.weights, window.width)
            by_axis[1][window.toslices()[0]] += np.bincount(cells.rows, cells.weights, window.height)
        if not areas.sum() > 0:
            cause = "no cell of it was seen" + " in the area" * (region is not None)
            raise OpenCityError(self.cells.name, cause, "Choose a map that covers the place.")
        mean_confidence = _mean(confidence_sums.sum(axis=0), areas.sum(axis=0))
        region = None if by_axis[0].sum() >= seen * (1 - _ROUNDING) else region
        return Census(region, digest.hexdigest()[:12], areas, mean_confidence, by_axis)

    def tally(self, regions: np.ndarray, reporter: Reporter) -> tuple[np.ndarray, np.ndarray]:
        """Return the square metres and the mean confidence (regions, classes) in polygons of cell space."""
        weights, confidence_sums = np.zeros((2, len(regions), len(self.names)))
        tiles = reporter.track(self.cells.windows(), "Measuring the zones")
        for owners, values, parts in Zones(regions).under(self.cells, tiles):
            classes, confidence = decoded(values)
            np.add.at(weights, (owners, classes), parts)
            np.add.at(confidence_sums, (owners, classes), parts * confidence)
        sizes = seen_cell_areas(self.cells.grid, regions)
        return weights * np.nan_to_num(sizes)[:, None], _mean(confidence_sums, weights)


def decoded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, with -1 for NaN, and the confidence that a map's `values` hold."""
    classes = np.nan_to_num(values, nan=-1).astype(int)
    return classes, 2 * (values - classes)


def union_of_polygons(shapes: np.ndarray, subject: object) -> shapely.Geometry:
    """Return the ground that the polygons among `shapes` cover."""
    polygons = shapes[shapely.get_dimensions(shapes) == 2]
    if not len(polygons):
        raise OpenCityError(subject, "it holds no polygon", "Choose a polygon layer.")
    return shapely.union_all(single_parts(polygons)[0])


def _cells_in(values: np.ndarray, window: Window, region: shapely.Geometry | None) -> Cells:
    if region is None:
        rows, columns = np.nonzero(~np.isnan(values))
        return Cells(rows, columns, np.ones(len(rows)), values[rows, columns])
    parts = shapely.get_parts(region)
    _, rows, columns, weights = cover(parts[shapely.intersects(outline(window), parts)], window)
    seen = ~np.isnan(values[rows, columns])
    return Cells(rows[seen], columns[seen], weights[seen], values[rows, columns][seen])


def _class_values(raster: Raster, window: Window) -> np.ndarray:
    numbers = raster.read(1, window).astype(float)
    is_named = (numbers >= 1) & (numbers <= len(raster.classes)) & (numbers == np.floor(numbers))
    values = np.where(is_named, numbers - 1, np.nan)
    if band := next((name for name in raster.bands[1:] if name in _CONFIDENCE_BANDS), None):
        values += np.nan_to_num(raster.read(band, window)).clip(0, 1) / 2
    return values


def _find_values(raster: Raster, window: Window, threshold: float) -> np.ndarray:
    confidence = raster.read(1, window).astype(float)
    return (confidence < threshold - _ROUNDING) + confidence.clip(0, 1) / 2


def _mean(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 0, weights, 1)
