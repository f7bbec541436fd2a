"""An encoder that knows only colours, so that quick tests have known answers and need no model."""

import json
import zlib

import numpy as np
import rasterio

from opencity.building import build
from opencity.encoders import image, text
from opencity.encoders.models import CONFIG, Model

MODEL = Model("stand-in", "0", "stand-in", 16, 224, True)
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200), "yellow": (200, 200, 40)}
CRS = "EPSG:2263"
"""It is in US feet, so that a coordinate in metres shows up as a mistake."""
WEST, SOUTH, SIDE = 990_000, 200_000, 256


def embedding(rgb):
    centred = np.asarray(rgb, np.float32) / 128 - 1
    padded = np.concatenate([centred, np.full((*centred.shape[:-1], MODEL.dimensions - 3), 0.1)], axis=-1)
    return (padded / np.linalg.norm(padded, axis=-1, keepdims=True)).astype(np.float32)


class Encoder:
    def __init__(self, *_):
        pass

    def encode(self, picture):
        tokens = picture.reshape(14, 16, 14, 16, 3).mean(axis=(1, 3)).reshape(-1, 3)
        return embedding(np.vstack([tokens.mean(axis=0), tokens]))


def embed_texts(folder, texts, config):
    """A text that names a colour is that colour. Any other is a random direction that is no colour."""
    vectors = []
    for words in texts:
        other = (
            np.random.default_rng(zlib.crc32(words.encode())).normal(size=MODEL.dimensions).astype(np.float32)
        )
        other[:3] = 0
        named = [embedding(rgb) for name, rgb in COLOURS.items() if name in words.split()]
        vectors.append(named[0] if named else other / np.linalg.norm(other))
    return np.stack(vectors)


def install(monkeypatch, folder):
    (folder / CONFIG).write_text(json.dumps({"model_cfg": {"text_cfg": {}}}))
    monkeypatch.setattr(build, "find_model", lambda *_: (MODEL, folder))
    monkeypatch.setattr(image, "OpenVinoEncoder", Encoder)
    monkeypatch.setattr(text, "converted", lambda *_: folder)
    monkeypatch.setattr(text, "_embed", embed_texts)


def write_photo(path):
    """Red and green lie in the north, and blue and yellow in the south, each from west to east."""
    quarters = np.reshape(list(COLOURS.values()), (2, 2, 3)).repeat(SIDE, axis=0).repeat(SIDE, axis=1)
    pixels = (quarters + np.random.default_rng(0).integers(-20, 20, quarters.shape)).astype(np.uint8)
    place = rasterio.Affine(0.5, 0, WEST, 0, -0.5, SOUTH + SIDE)
    with rasterio.open(path, "w", "GTiff", 2 * SIDE, 2 * SIDE, 3, CRS, place, "uint8") as file:
        file.write(pixels.transpose(2, 0, 1))
    return path
