"""The small scene as a city of 8 by 8 blocks, in a tileset with four levels of detail: nested or implicit."""

from functools import cache
from itertools import product

import numpy as np

from opencity.sources.place.georeference import east_north_up
from sources import writers as w
from sources.scene import LOCAL, SIZE, y_up

DEEPEST = 3
WIDTH, HEIGHT = SIZE * 2**DEEPEST
PLACE = east_north_up(52.5, 15, 40).T.ravel().tolist()
"""It lies on the central meridian of UTM zone 33, so the city's edges run along the map's."""
WEST, SOUTH = 500_000, 5_816_652
TEXELS = 1, 1, 0.5, 0.125
"""Those of a level's texture, before it is stretched over its tile: 8, 4, 1 and 0.125 m on the ground."""


def extent(west, south, east, north):
    """Return an extent that is given in metres from the city's south-west corner."""
    return WEST + west, SOUTH + south, WEST + east, SOUTH + north


def address(path):
    """Return the level, column and row of a tile's or subtree's file."""
    return tuple(map(int, path.rpartition("/")[2].split(".")[0].split("_")))


def nested(folder, volume=None):
    """Each quarter has a tileset of its own, in a folder. `volume` may misstate the tiles' places."""
    volume = volume or box

    def node(level, x, y, prefix):
        name = f"{level}_{x}_{y}.glb"
        w.put(folder / prefix / name, glb(level, x, y))
        below = [node(level + 1, *each, prefix) for each in _quarters(x, y)] if level < DEEPEST else []
        error = 2 ** (DEEPEST - level) - 1
        return w.tile(name, error, boundingVolume=volume(level, x, y), children=below)

    links = []
    for x, y in _quarters(0, 0):
        w.tileset(folder / f"q{x}{y}/tileset.json", node(1, x, y, f"q{x}{y}"))
        links.append(w.tile(f"q{x}{y}/tileset.json", 8, boundingVolume=volume(1, x, y)))
    root = w.tile(None, 16, boundingVolume=volume(0, 0, 0), transform=PLACE, refine="REPLACE", children=links)
    return w.tileset(folder / "tileset.json", root)


def implicit(folder):
    """Its subtrees have two levels each."""
    for level in range(DEEPEST + 1):
        for x, y in product(range(2**level), repeat=2):
            w.put(folder / f"tiles/{level}_{x}_{y}.glb", glb(level, x, y))
            if level % 2 == 0:
                w.put(folder / f"subtrees/{level}_{x}_{y}.subtree", w.subtree(1, 1, int(level == 0)))
    tiling = {
        "subdivisionScheme": "QUADTREE",
        "subtreeLevels": 2,
        "availableLevels": DEEPEST + 1,
        "subtrees": {"uri": "subtrees/{level}_{x}_{y}.subtree"},
    }
    more = {"boundingVolume": box(0, 0, 0), "transform": PLACE, "refine": "REPLACE", "implicitTiling": tiling}
    return w.tileset(folder / "tileset.json", w.tile("tiles/{level}_{x}_{y}.glb", 16, **more))


def box(level, x, y):
    across, along = (SIZE * 2 ** (DEEPEST - level) / 2).tolist()
    return {"box": [(2 * x + 1) * across, (2 * y + 1) * along, 5, across, 0, 0, 0, along, 0, 0, 0, 6]}


def glb(level, x, y):
    """The same bytes serve each tile of a level, but for its node's place."""
    scale = 2 ** (DEEPEST - level)
    gltf = _gltf(level)
    gltf.node["translation"] = y_up(np.array([[*(SIZE * scale * (x, y)), 0]]))[0].tolist()
    return gltf.glb()


@cache
def _gltf(level):
    scale = 2 ** (DEEPEST - level)
    return w.Gltf(y_up(LOCAL * (scale, scale, 1)), texel=TEXELS[level])


def _quarters(x, y):
    return [(2 * x + east, 2 * y + north) for north in (0, 1) for east in (0, 1)]
