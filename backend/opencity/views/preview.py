"""A source seen from above, as a GeoTIFF to lay over a map."""

import math
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.io import MemoryFile

from opencity.geometry import Box
from opencity.io.outputs import atomic_write
from opencity.sources.model import Source
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

PIXELS = 1024


def pixel_metres(bounds: Box, finest: float) -> float:
    return max((bounds.east - bounds.west) / PIXELS, (bounds.north - bounds.south) / PIXELS, finest)


def write_preview(source: Source, metres: float, path: Path) -> None:
    """Write red, green, blue and alpha, at `metres` a pixel."""
    box = source.bounds
    width = math.ceil((box.east - box.west) / metres)
    height = math.ceil((box.north - box.south) / metres)
    side = max(width, height)
    centre = box.west + side * metres / 2, box.north - side * metres / 2, box.top
    # Each part is drawn once, so none is worth keeping.
    picture = RayCaster(Scene(source, memory=0)).render(Camera(centre, 0, 90, side, 1 / metres))
    rgba = np.dstack([picture.rgb, picture.shown * np.uint8(255)])[:height, :width]
    place = Affine.scale(1 / source.frame.metres_per_unit) @ Affine(
        metres, 0, box.west, 0, -metres, box.north
    )
    profile = {"photometric": "RGB", "alpha": "YES", "compress": "deflate", "tiled": True}
    with (
        MemoryFile() as memory,
        atomic_write(path) as scratch,
    ):  # Unlike GDAL, Python reports every failed write.
        with memory.open("GTiff", width, height, 4, source.frame.crs, place, "uint8", **profile) as file:
            file.write(rgba.transpose(2, 0, 1))
        scratch.write_bytes(memory.read())
