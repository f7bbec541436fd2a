"""A green photo with houses, flats and sheds on it, and words for the stand-in encoder that know them."""

import zlib

import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize

from opencity.options import packaged
from support.stand_in import COLOURS, MODEL, embedding
from support.strip import CRS, SOUTH, WEST

LENGTH, WIDTH = 400, 80

HOUSES = [shapely.box(20, 25, 50, 55), shapely.box(70, 25, 100, 55), shapely.box(220, 25, 250, 55)]
FLATS = shapely.box(300, 25, 330, 55)
FACTORY = shapely.box(140, 20, 190, 60)
LAWN = shapely.box(360, 20, 390, 60)
BEYOND = shapely.box(430, 25, 460, 55)
"""The photo ends before this."""
ZONES = [shapely.box(0, 0, 200, 80), shapely.box(200, 0, 400, 80)]

_PAINTS = "green", "red", "blue", "yellow"
_USES = packaged("building_uses")["uses"]
_COVERS = packaged("land_cover")["classes"]
_MEANINGS = [
    ([*_COVERS["building"]["phrases"], "rooftop"], [0, 1, 1, 1]),
    (_COVERS["low vegetation"]["phrases"], [1, 0, 0, 0]),
    (_USES["houses"]["phrases"], [0, 1, 0, 0]),
    (_USES["apartments"]["phrases"], [0, 0, 1, 0]),
    (_USES["industry"]["phrases"], [0, 0, 0, 1]),
]


def embed_texts(folder, texts, config):
    """The phrases for roofs, grass and uses are like their colours. Any other is like none."""
    duals = np.linalg.pinv(embedding([COLOURS[name] for name in _PAINTS])).T
    vectors = []
    for text in texts:
        thing = text.removeprefix("aerial view of ")
        likeness = next((own for phrases, own in _MEANINGS if thing in phrases), [0, 0, 0, 0])
        own = 0.1 * np.array(likeness) @ duals
        rest = np.random.default_rng(zlib.crc32(text.encode())).normal(size=MODEL.dimensions - 3)
        rest = np.concatenate([np.zeros(3), rest - rest.mean()])
        vectors.append(own + rest * np.sqrt((1 - own @ own) / (rest @ rest)))
    return np.array(vectors, np.float32)


def write_photo(path):
    patches = [*((house, 1) for house in HOUSES), (FLATS, 2), (FACTORY, 3)]
    size = 2 * WIDTH, 2 * LENGTH
    kinds = rasterize(patches, size, transform=rasterio.Affine(0.5, 0, 0, 0, -0.5, WIDTH))
    colours = np.array([COLOURS[name] for name in _PAINTS])[kinds]
    colours += np.random.default_rng(0).integers(-10, 10, colours.shape)
    place = rasterio.Affine(0.5, 0, WEST, 0, -0.5, SOUTH + WIDTH)
    with rasterio.open(path, "w", "GTiff", *size[::-1], 3, CRS, place, "uint8") as file:
        file.write(colours.astype(np.uint8).transpose(2, 0, 1))
    return path
