"""Raster files with their place, and the reading of a window from one at a coarser step."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
from affine import Affine
from pyproj import CRS, Transformer
from rasterio.enums import MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from opencity.errors import OpenCityError
from opencity.geometry import apply_affine
from opencity.sources.files import Entry
from opencity.sources.ortho.gdal import opened, warped
from opencity.sources.ortho.vrt import Vrt
from opencity.sources.place.georeference import horizontal


@dataclass(frozen=True)
class Sheet:
    file: Entry
    vrt: Vrt | None
    stated_crs: CRS | None
    said: str
    transform: Affine
    width: int
    height: int
    colours: tuple[str, ...]
    """It says what each band claims to be."""
    dtype: str
    bands: tuple[int, ...]
    """These are red, green and blue, or the one band of a palette or grey image. Empty if it is no image.
    """
    descriptions: tuple[str | None, ...] = ()
    table: str | None = None
    """It says which raster it is, in a file of several."""
    needs_warp: bool = False
    """It says whether it is placed by control points or RPCs. Its size and transform are those after the
    warp.
    """

    @property
    def crs(self) -> CRS:
        if self.stated_crs is None:
            raise OpenCityError(
                self.file, "does not say what its CRS is", "Give the CRS with --crs, or assign it in QGIS."
            )
        return self.stated_crs

    @property
    def files(self) -> list[Entry]:
        return [self.file, *(self.vrt.files if self.vrt else ())]

    @property
    def missing(self) -> list[str]:
        return list(self.vrt.missing) if self.vrt else []

    @contextmanager
    def open(self) -> Iterator[DatasetReader]:
        with opened(self.file, self.vrt.xml if self.vrt else None, self.table) as dataset:
            if self.needs_warp:
                with warped(self.file, dataset) as on_map:
                    yield on_map
            else:
                yield dataset

    def outline(self) -> np.ndarray:
        """Return points along its edge, as columns and rows."""
        return outline(0, 0, self.width, self.height)

    def read(
        self, bands: list[int], pixels: np.ndarray, step: tuple[int, int], resampling: Resampling
    ) -> tuple[np.ndarray, np.ndarray, Affine] | None:
        """Return values, validity and their transform round `pixels`, `step` columns and rows to a cell.

        Windows start on multiples of the step, so neighbouring reads agree where they overlap.
        """
        size = np.array([self.width, self.height])
        cell = np.array(step)
        low = ((np.floor(pixels.min(axis=0) / cell) - 1) * cell).clip(0, size).astype(int)
        high = ((np.ceil(pixels.max(axis=0) / cell) + 1) * cell).clip(0, size).astype(int)
        if (high <= low).any():
            return None
        columns, rows = np.ceil((high - low) / cell).astype(int).tolist()
        window = Window(*low, *(high - low))
        shape = (len(bands), rows, columns)
        with self.open() as dataset:
            values = dataset.read(bands, window=window, out_shape=shape, resampling=resampling)
            valid = np.isfinite(values).all(axis=0)
            if dataset.mask_flag_enums[bands[0] - 1] != [MaskFlags.all_valid]:
                # Any alpha above zero is data, since GDAL takes a fourth band of near infrared for alpha.
                masks = dataset.read_masks(bands, window=window, out_shape=shape, resampling=resampling)
                valid &= masks.any(axis=0)
        to_pixels = Affine.translation(*low) @ Affine.scale(*((high - low) / (columns, rows)))
        return values, valid & self._covered(to_pixels, valid.shape), self.transform @ to_pixels

    def _covered(self, to_pixels: Affine, shape: tuple[int, ...]) -> np.ndarray:
        if self.vrt is None or self.vrt.covered is None:
            return np.ones(shape, bool)
        covered = np.zeros(shape, bool)
        boxes = np.array(self.vrt.covered)
        starts, ends = (
            np.nan_to_num(apply_affine(~to_pixels, corner)).round().clip(0, shape[::-1]).astype(int)
            for corner in (boxes[:, :2], boxes[:, :2] + boxes[:, 2:])
        )
        for (left, top), (right, bottom) in np.stack([starts, ends], axis=1)[(ends > starts).all(axis=1)]:
            covered[top:bottom, left:right] = True
        return covered


def outline(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.stack(np.meshgrid(np.linspace(left, right, 5), np.linspace(top, bottom, 5)), axis=-1).reshape(
        -1, 2
    )


def converted(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    transformer = _transformer(source.srs, target.srs)
    return np.column_stack(transformer.transform(*points.T)) if transformer else points


@cache
def _transformer(source: str, target: str) -> Transformer | None:
    start = horizontal(CRS(source))
    end = horizontal(CRS(target))
    return None if start == end else Transformer.from_crs(start, end, always_xy=True)
