"""A long blue photo with a few patches on it, whose finds through the stand-in encoder are known."""

import zlib

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize

from support.stand_in import COLOURS, MODEL, embedding

CRS, WEST, SOUTH = "EPSG:25832", 550_000, 5_800_000
LENGTH, WIDTH = 600, 60

LARGE = shapely.box(20, 15, 50, 45)
SMALL = shapely.box(110, 22, 126, 38)
BAR = shapely.box(440, 20, 580, 40)
"""It crosses two chunks' borders."""
YELLOW = [LARGE, SMALL, BAR]
GREEN = shapely.box(170, 15, 200, 45)
RED = shapely.box(230, 15, 260, 45)
BLUE = shapely.box(70, 20, 90, 40)
UNSEEN = shapely.box(300, 0, 380, 60)
"""The photo is transparent here."""


def embed_texts(folder, texts, config):
    """A text is as like the colour that it names as a real model makes it, and unlike the others."""
    duals = np.linalg.pinv(embedding(list(COLOURS.values()))).T
    vectors = []
    for words in texts:
        own = 0.15 * np.array([name in words.split() for name in COLOURS]) @ duals
        rest = np.random.default_rng(zlib.crc32(words.encode())).normal(size=MODEL.dimensions - 3)
        rest = np.concatenate([np.zeros(3), rest - rest.mean()])
        vectors.append(own + rest * np.sqrt((1 - own @ own) / (rest @ rest)))
    return np.array(vectors, np.float32)


def write_photo(path):
    place = rasterio.Affine(0.5, 0, WEST, 0, -0.5, SOUTH + WIDTH)
    patches = [*((shape, 1) for shape in YELLOW), (GREEN, 2), (RED, 3), (UNSEEN, 4)]
    size = 2 * WIDTH, 2 * LENGTH
    kinds = rasterize(patches, size, transform=rasterio.Affine(0.5, 0, 0, 0, -0.5, WIDTH))
    colours = np.array([COLOURS[name] for name in ("blue", "yellow", "green", "red", "blue")])[kinds]
    colours += np.random.default_rng(0).integers(-10, 10, colours.shape)
    pixels = np.dstack([colours, 255 * (kinds != 4)]).astype(np.uint8)
    with rasterio.open(path, "w", "GTiff", *size[::-1], 4, CRS, place, "uint8", alpha="YES") as file:
        file.write(pixels.transpose(2, 0, 1))
    return path


def layer(*shapes, **columns):
    """Return a GeoDataFrame of shapes that are given in metres from the photo's corner."""
    placed = shapely.transform(np.array(shapes, object), lambda xy: xy + np.array([WEST, SOUTH]))
    return gpd.GeoDataFrame(columns, geometry=placed, crs=CRS)


def outlines(finds):
    """Return the shapes of a layer in metres from the photo's corner."""
    return shapely.transform(finds.to_crs(CRS).geometry.to_numpy(), lambda xy: xy - np.array([WEST, SOUTH]))


def found(finds, *shapes):
    """Return how many of `finds` hold the middle of each shape."""
    return [int(shapely.contains(outlines(finds), shape.centroid).sum()) for shape in shapes]
