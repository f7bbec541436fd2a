"""A hamlet on two dates, in colours that the stand-in encoder knows: red roofs, green trees, blue pools."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

from opencity.scoring.covers import land_covers
from support import stand_in

CRS = "EPSG:25832"
WEST, SOUTH, SIDE = 560_000, 5_800_000, 100
_CELL = 0.5
_COLOURS = {"building": "red", "tree": "green", "low vegetation": "yellow"}
_WORDS = {
    f"aerial view of {phrase}": _COLOURS[cover.name]
    for cover in land_covers()
    if cover.name in _COLOURS
    for phrase in cover.phrases
}

KEPT = [(8, 8, 24, 20), (34, 8, 46, 24), (8, 76, 22, 92), (36, 78, 54, 90)]
RAISED = (55, 8, 70, 22)
GONE = (8, 40, 24, 54)
NEW = (40, 42, 58, 56)
BEYOND = (88, 40, 98, 56)
"""It lies where the later flight ends."""
TREE = (62, 76, 78, 92)
POOL = (62, 58, 72, 68)
BEFORE = [*((box, "red", 6) for box in (*KEPT, RAISED, GONE, BEYOND)), (TREE, "green", 9)]
AFTER = [*((box, "red", 6) for box in (*KEPT, NEW)), (RAISED, "red", 12), (POOL, "blue", 0)]
"""Each thing has its box, its colour and its height."""


def embed_texts(folder, texts, config):
    return stand_in.embed_texts(folder, [_WORDS.get(text, text) for text in texts], config)


def write_flight(folder, things, shift=(0, 0), light=1, datum=0, width=SIDE):
    """Return an orthophoto and its surface model. The ground and each thing keep their own mottling."""
    folder.mkdir()
    cells = round(SIDE / _CELL)
    rgb = _mottled("yellow", cells, 0)
    heights = np.full((cells, cells), 20 + datum, np.float32)
    for (west, south, east, north), colour, height in things:
        place = np.s_[2 * (SIDE - north) : 2 * (SIDE - south), 2 * west : 2 * east]
        rgb[place] = _mottled(colour, cells, (west, south))[place]
        heights[place] += height
    transform = Affine(_CELL, 0, WEST + shift[0], 0, -_CELL, SOUTH + SIDE + shift[1])
    paths = folder / "photo.tif", folder / "surface.tif"
    for path, bands in zip(
        paths, ((rgb * light).astype(np.uint8).transpose(2, 0, 1), heights[None]), strict=True
    ):
        with rasterio.open(
            path, "w", "GTiff", 2 * width, cells, len(bands), CRS, transform, bands.dtype
        ) as file:
            file.write(bands[..., : 2 * width])
    return paths


def _mottled(colour, cells, seed):
    spots = np.random.default_rng(seed).uniform(-12, 12, (cells // 4, cells // 4, 1))
    return spots.repeat(4, 0).repeat(4, 1) + stand_in.COLOURS[colour]


def layer(*boxes, **columns):
    shapes = [shapely.box(*np.add(box, (WEST, SOUTH, WEST, SOUTH))) for box in boxes]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)
