"""The same mesh as 3D Tiles and as an SLPK: the seconds of one core to open it and to load its parts.

Wuhan is rewritten with all its levels of detail, in degrees, as I3S 1.6, 1.7 and 1.8 (with Draco).
"""

import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmarks.measure import DATA, WORK, scratch, table
from tests.sources.i3s_writer import Layer, Node

from opencity.options import packaged
from opencity.sources.files import Entry
from opencity.sources.model import SourceOptions
from opencity.sources.opening import read_source
from opencity.sources.place.georeference import geodetic
from opencity.sources.tiles.tree import Tile, Tree

TILESET = DATA / "meshes/wuhan/tileset.json"
VERSIONS = "1.6", "1.7", "1.8"


def rewritten(tile: Tile) -> Node:
    """A node has one image, so a finest tile with several is split, and a coarser one is left out."""
    children = [rewritten(child) for child in tile.children()] if tile.children else []
    nodes = [
        Node(geodetic(each.vertices), each.faces, each.uv, {"jpg": bytes(each.picture.content())})
        for content in tile.contents
        for each in content.primitives()
        if each.picture
    ]
    if len(nodes) != 1:
        return Node(children=children or nodes)
    nodes[0].children = children
    nodes[0].error = max(tile.error, 0.01)
    return nodes[0]


def package(version: str) -> Path:
    path = WORK / "deliveries" / f"wuhan-{version}.slpk"
    if not path.exists():
        root = Node(children=[rewritten(Tree(Entry(TILESET), None).root)])
        Layer(root, version).slpk(path.with_suffix(".part")).rename(path)
    return path


def measure(name: str, path: Path) -> list[object]:
    marks = [time.process_time()]
    with scratch() as cache, patch("opencity.sources.store.cache_folder", Path(cache).joinpath):
        for _ in range(2):
            source = read_source(path, SourceOptions(), packaged("fast")["resolution"])
            marks.append(time.process_time())
    triangles = sum(len(mesh.faces) for part in source.parts for mesh in part.load())
    marks.append(time.process_time())
    return [name, len(source.parts), f"{triangles:,}", *(f"{seconds:.1f}" for seconds in np.diff(marks))]


def main() -> None:
    sources = {"3D Tiles": TILESET} | {f"SLPK {version}": package(version) for version in VERSIONS}
    header = ["Source", "Parts", "Triangles", "Open", "Open again", "Load"]
    table([header, *(measure(name, path) for name, path in sources.items())])


if __name__ == "__main__":
    main()
