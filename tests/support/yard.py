"""A chequered yard at Quito's height, with a tower on it. Its colours are its vertices'."""

from itertools import product

import numpy as np
import trimesh

CRS = "EPSG:32717"
ORIGIN = np.array([773_000.0, 9_970_000.0, 2900.0])
SIZE, TILE = 160, 20
TOWER = np.array([[70.0, 70, 0], [90, 86, 24]])
TOWER_COLOUR = 250, 250, 20


def write(path):
    """Every tile has a colour of its own."""
    random, tower = np.random.default_rng(0), trimesh.creation.box(bounds=TOWER)
    tower.visual.vertex_colors = TOWER_COLOUR
    meshes = [tower]
    for x, y in product(range(0, SIZE, TILE), repeat=2):
        corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]) * TILE + (x, y, 0)
        colours = np.tile(random.integers(0, 200, 3), (4, 1))
        meshes.append(trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]], vertex_colors=colours))
    trimesh.util.concatenate(meshes).export(path)
    return path


PLACE = {"crs": CRS, "origin": tuple(ORIGIN.tolist()), "up": "z"}


def behind_the_tower(xyz, camera):
    """How many metres of the line from each position to the camera lie in the tower."""
    local, towards = xyz - ORIGIN, camera.position - xyz
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (TOWER[:, None] - local) / towards
    enters, leaves = crossings.min(axis=0).max(axis=1).clip(0), crossings.max(axis=0).min(axis=1)
    return (leaves - enters) * np.linalg.norm(towards, axis=1)
