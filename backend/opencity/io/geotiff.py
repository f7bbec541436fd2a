"""Writing Cloud Optimized GeoTIFFs, block by block."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.windows import Window

from opencity.geometry import Grid
from opencity.io.drafts import draft_tags
from opencity.io.outputs import (
    SOFTWARE,
    atomic_write,
    not_written,
    scratch_folder,
    writing,
)

_SIGNATURE = {"TIFFTAG_SOFTWARE": SOFTWARE}
_FLOATS = {"dtype": "float32", "nodata": np.nan, "interleave": "band"}
_COLOURS = {"dtype": "uint8", "photometric": "RGB", "alpha": "YES"}

Blocks = Iterable[tuple[Window, np.ndarray]]


@contextmanager
def scratch_raster(beside: Path, grid: Grid, bands: int, kind: Mapping[str, Any] = _FLOATS) -> Iterator[Any]:
    """Yield a raster to read and write, which takes disk space only where it is written."""
    layout = {"tiled": True, "sparse_ok": True, "bigtiff": "yes"}
    place = {"width": grid.width, "height": grid.height, "crs": grid.frame.crs, "transform": grid.transform}
    with (
        writing(beside, CPLE_BaseError, UnicodeEncodeError),
        rasterio.Env(GDAL_CACHEMAX=256 << 20, CHECK_DISK_FREE_SPACE=False),
        scratch_folder(beside.parent) as folder,
        rasterio.open(folder / "scratch.tif", "w+", "GTiff", count=bands, **place, **layout, **kind) as file,
    ):
        yield file


def write_geotiff(
    output: Path,
    grid: Grid,
    blocks: Blocks,
    names: Sequence[str],
    tags: Mapping[str, str],
    style: Callable[[], str],
    resampling: str,
) -> None:
    """Write `blocks` (bands, rows, columns) with NaN as NoData, and then the QML that `style` gives."""
    with atomic_write(output) as scratch, scratch_raster(output, grid, len(names)) as raster:
        checksums = _fill(raster, blocks)
        raster.descriptions = tuple(names)
        tags = {**tags, **draft_tags()}
        raster.update_tags(**{name: _storable(str(text)) for name, text in tags.items()} | _SIGNATURE)
        _copy_optimized(raster, checksums, scratch, output, resampling)
        scratch.with_suffix(".qml").write_text(style(), encoding="utf-8")


def write_photo(output: Path, grid: Grid, blocks: Blocks) -> None:
    """Write `blocks` of red, green, blue and alpha.

    It is not signed as a result, since a photo can become the source of a cloud, and must then be guarded.
    """
    with atomic_write(output) as scratch, scratch_raster(output, grid, 4, _COLOURS) as raster:
        _copy_optimized(raster, _fill(raster, blocks), scratch, output, "average")


def _fill(raster: Any, blocks: Blocks) -> list[tuple[Window, int]]:
    checksums = []
    for window, bands in blocks:
        values = bands.astype(raster.dtypes[0], copy=False)
        raster.write(values, window=window)
        checksums.append((window, _checksum(values)))
    return checksums


def _copy_optimized(
    raster: Any, checksums: list[tuple[Window, int]], scratch: Path, output: Path, resampling: str
) -> None:
    plain = scratch.with_name("raster")  # GDAL lengthens the name for its own scratch files.
    options = {"compress": "deflate", "level": 1, "predictor": "yes", "num_threads": "all_cpus"}
    with writing(output, SystemError):  # rasterio's answer to a copy that fails with no message.
        rasterio.shutil.copy(raster, plain, "COG", resampling=resampling, bigtiff="if_safer", **options)
    with rasterio.open(plain) as written:  # GDAL does not report a failure while it closes a file.
        if any(_checksum(written.read(window=window)) != checksum for window, checksum in checksums):
            raise not_written(output, "it does not read back whole")
    plain.replace(scratch)


def _checksum(values: np.ndarray) -> int:
    """NaN has many bit patterns, and GDAL keeps only one of them in an empty block."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.float32("nan"), values)
    return zlib.crc32(values.tobytes())


def _storable(text: str) -> str:
    """A title may quote a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()
