"""Maps of a view, in one byte a pixel, as the panel draws them."""

import secrets
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError

from opencity.geometry import Grid
from opencity.io.outputs import writing

RIM = 128
"""This is added on the rim of each find, so that a palette alone draws outlines."""
UNSEEN = 255
_RIM_PIXELS = 2


def with_rims(percents: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the bytes of a map of finds, from their confidence in whole percents (rows, columns)."""
    lowest = percents.copy()
    for _ in range(_RIM_PIXELS):
        before = lowest.copy()
        for near, far in (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]):
            np.minimum(lowest[near], before[far], out=lowest[near])
            np.minimum(lowest[:, near], before[:, far], out=lowest[:, near])
    pixels = percents + (lowest < percents) * np.uint8(RIM)
    pixels[~seen & (percents == 0)] = UNSEEN
    return pixels


def write_map(folder: str, grid: Grid, pixels: np.ndarray) -> str:
    """Write a plain GeoTIFF under a new name. Nobody learns that name before the file is whole."""
    path = Path(folder, f"map-{secrets.token_hex(6)}.tif").absolute()
    layout = grid.width, grid.height, 1, grid.frame.crs, grid.transform, "uint8", UNSEEN
    with writing(path, CPLE_BaseError), rasterio.MemoryFile() as memory:
        with memory.open("GTiff", *layout) as raster:
            raster.write(pixels, 1)
        path.write_bytes(memory.getbuffer())
    return str(path)
