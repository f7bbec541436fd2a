"""A mesh whose colours are its own coordinates: ground, with one block standing on it."""

import json

import numpy as np
import trimesh
from PIL import Image
from pyproj import Transformer

CRS = "EPSG:32632"
ORIGIN = np.array([550_020.0, 5_800_010.0, 50.0])
SIZE = 60
BLOCK = np.array([[20.0, 20, 0], [40, 36, 15]])
STEPS = 4
"""Red counts quarter metres east of the origin, and green north. Texels of half a metre hold that exactly."""


def local_mesh():
    ground = trimesh.Trimesh([[0, 0, 0], [SIZE, 0, 0], [SIZE, SIZE, 0], [0, SIZE, 0]], [[0, 1, 2], [0, 2, 3]])
    mesh = trimesh.util.concatenate([ground, trimesh.creation.box(bounds=BLOCK)])
    x, y = np.meshgrid(np.arange(SIZE * 2) + 0.5, np.arange(SIZE * 2)[::-1] + 0.5)
    image = Image.fromarray(np.dstack([x * STEPS / 2, y * STEPS / 2, x * 0 + 128]).round().astype(np.uint8))
    material = trimesh.visual.material.SimpleMaterial(image, diffuse=[255] * 4)
    mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2] / SIZE, material)
    return mesh


def as_obj(folder):
    """With absolute coordinates, at which float32 has steps of half a metre."""
    local_mesh().apply_translation(ORIGIN).export(folder / "coded.obj")
    return folder / "coded.obj", {"crs": CRS}


def as_earth_centred_tiles(folder):
    mesh = local_mesh()
    earth = np.column_stack(
        Transformer.from_crs(CRS, 4978, always_xy=True).transform(*(mesh.vertices + ORIGIN).T)
    )
    centre = earth.mean(axis=0)
    mesh.vertices = (earth - centre)[:, [0, 2, 1]] * [1, 1, -1]
    mesh.export(folder / "coded.glb")
    root = {
        "transform": trimesh.transformations.translation_matrix(centre).T.ravel().tolist(),
        "boundingVolume": {"sphere": [0, 0, 0, 2 * SIZE]},
        "geometricError": 0,
        "refine": "REPLACE",
        "content": {"uri": "coded.glb"},
    }
    (folder / "tileset.json").write_text(
        json.dumps({"asset": {"version": "1.1"}, "geometricError": 9, "root": root})
    )
    return folder / "tileset.json", {}


def decoded(rgb):
    return rgb[..., :2] / STEPS


def through_the_block(local, towards):
    """The distances at which the line from each point along `towards` enters and leaves the block."""
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (BLOCK[:, None] - local) / towards
    enters, leaves = crossings.min(axis=0).max(axis=1), crossings.max(axis=0).min(axis=1)
    return enters, leaves
