"""Writing Cloud Optimized GeoTIFFs, block by block."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import product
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
from opencity.io.renaming import rename
from opencity.io.spool import Spool
from opencity.io.tiff import TILE, TiledTiff, TilePlace, packed
from opencity.resources import bounded_thread_map

_SIGNATURE = {"TIFFTAG_SOFTWARE": SOFTWARE}
_FLOATS = {"dtype": "float32", "nodata": np.nan, "interleave": "band"}
_COLOURS = {"dtype": "uint8", "photometric": "RGB", "alpha": "YES"}
_TILES_AHEAD = 4

Blocks = Iterable[tuple[Window, np.ndarray]]
Tiles = Iterator[tuple[TilePlace, np.ndarray]]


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
    """Write `blocks` (bands, rows, columns) with NaN as NoData, and then the QML that `style` gives.

    Each block begins at a multiple of `TILE`, and ends at one or at the grid's edge. Overviews are made by
    the `resampling` "average" or "nearest".
    """
    with (
        atomic_write(output) as scratch,
        scratch_folder(output.parent) as folder,
        (folder / "tiles").open("w+b") as waiting,
    ):
        tiff = TiledTiff(waiting, grid.shape, len(names))
        tiles = _tiles(blocks)
        for _ in tiff.shapes:
            tiles = _add_level(tiff, tiles, _HALVINGS[resampling])
        with writing(output, CPLE_BaseError):
            template = _template(grid, names, {**tags, **draft_tags()})
        tiff.write(scratch, template)
        scratch.with_suffix(".qml").write_text(style(), encoding="utf-8")


def write_photo(output: Path, grid: Grid, blocks: Blocks) -> None:
    """Write `blocks` of red, green, blue and alpha.

    It is not signed as a result, since a photo can become the source of a cloud, and must then be guarded.
    """
    options = {"compress": "deflate", "level": 1, "predictor": "yes", "num_threads": "all_cpus"}
    with atomic_write(output) as scratch, scratch_raster(output, grid, 4, _COLOURS) as raster:
        checksums = []
        for window, bands in blocks:
            values = bands.astype(np.uint8, copy=False)
            raster.write(values, window=window)
            checksums.append((window, zlib.crc32(values.tobytes())))
        plain = scratch.with_name("raster")  # GDAL lengthens the name for its own scratch files.
        with writing(output, SystemError):  # rasterio's answer to a copy that fails with no message.
            rasterio.shutil.copy(raster, plain, "COG", resampling="average", bigtiff="if_safer", **options)
        with rasterio.open(plain) as written:  # GDAL does not report a failure while it closes a file.
            if any(zlib.crc32(written.read(window=at).tobytes()) != checksum for at, checksum in checksums):
                raise not_written(output, "it does not read back whole")
        rename(plain, scratch)


def _tiles(blocks: Blocks) -> Tiles:
    for window, bands in blocks:
        top, left = int(window.row_off), int(window.col_off)
        if top % TILE or left % TILE:
            raise ValueError(f"{window} does not begin at a tile's corner")
        for row, column in product(range(0, bands.shape[1], TILE), range(0, bands.shape[2], TILE)):
            place = TilePlace(0, (top + row) // TILE, (left + column) // TILE)
            yield place, bands[:, row : row + TILE, column : column + TILE]


def _add_level(tiff: TiledTiff, tiles: Tiles, halved: Callable[[np.ndarray], np.ndarray]) -> Tiles:
    """Pack one level's `tiles` on all cores, and return those of the next."""

    def pack(tile: tuple[TilePlace, np.ndarray]) -> tuple[TilePlace, list[bytes], np.ndarray]:
        place, bands = tile
        bands = bands.astype(np.float32, copy=False)
        if bands.shape[1:] != (TILE, TILE) or bands.strides[2] != bands.itemsize:
            bands = _on_a_tile([(0, 0, bands)])
        return place, [packed(band) for band in bands], np.stack([halved(band) for band in bands])

    spool = Spool()
    quarters = defaultdict(list)
    with closing(bounded_thread_map(pack, tiles, _TILES_AHEAD)) as packing:
        for place, contents, half in packing:
            tiff.add(place, contents)
            above = TilePlace(place.level + 1, place.row // 2, place.column // 2)
            quarters[above].append(
                (place.row % 2 * TILE // 2, place.column % 2 * TILE // 2, spool.keep(half))
            )
    return _joined(quarters, spool)


def _joined(quarters: Mapping[TilePlace, Sequence[tuple[int, int, Any]]], spool: Spool) -> Tiles:
    """The quarters last as long as their `spool` does."""
    for place, own in quarters.items():
        yield place, _on_a_tile([(top, left, kept[0 : kept.shape[0]]) for top, left, kept in own])


def _on_a_tile(parts: Sequence[tuple[int, int, np.ndarray]]) -> np.ndarray:
    """Return a whole tile's bands, with each part's at its row and column, and NaN elsewhere."""
    tile = np.full((len(parts[0][2]), TILE, TILE), np.nan, np.float32)
    for top, left, bands in parts:
        tile[:, top : top + bands.shape[1], left : left + bands.shape[2]] = bands
    return tile


def _averaged(cells: np.ndarray) -> np.ndarray:
    """Return the mean of the values in each square of four cells."""

    def combined(combine: np.ufunc) -> np.ndarray:
        pairs = combine(cells[::2], cells[1::2])
        return combine(pairs[:, ::2], pairs[:, 1::2])

    means = combined(np.add) / 4
    if (lacking := np.isnan(means)).any():
        rows, columns = np.divmod(np.flatnonzero(lacking & ~np.isnan(combined(np.fmax))), len(means))
        means[rows, columns] = np.nanmean(cells.reshape(len(means), 2, -1, 2)[rows, :, columns], axis=(1, 2))
    return means


_HALVINGS = {"average": _averaged, "nearest": lambda cells: cells[::2, ::2]}


def _template(grid: Grid, names: Sequence[str], tags: Mapping[str, str]) -> bytes:
    """Return a GeoTIFF of the grid's first cell, which has all that GDAL writes about the raster."""
    place = {"width": 1, "height": 1, "crs": grid.frame.crs, "transform": grid.transform}
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", count=len(names), endianness="little", **place, **_FLOATS) as raster:
            raster.descriptions = tuple(names)
            raster.update_tags(**{name: _storable(str(text)) for name, text in tags.items()} | _SIGNATURE)
        return memory.read()


def _storable(text: str) -> str:
    """A title may quote a file name that is not UTF-8."""
    return text.encode(errors="replace").decode()
