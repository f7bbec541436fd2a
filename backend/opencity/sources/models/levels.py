"""One level of detail a tile, among files named like `Tile_L17_0031.obj` or `LOD2/tile.obj`."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from opencity.sources.files import Entry
from opencity.sources.models.pieces import MeshFile, open_model
from opencity.sources.primitive import texel_size

_LEVEL = re.compile(
    r"(?<![a-z0-9])L(?:OD[-_]?)?(\d\d?)(?:_(\d+)[a-z0-9]*(?=\.\w+$))?(?![a-z0-9])", re.IGNORECASE
)

Levels = dict[int, list[tuple[str, Entry]]]
"""This holds one tile's files by level, each with the digits that tell it from the others of its level."""


def one_level(folder: Path, files: list[Entry], resolution: float) -> list[Entry]:
    """Return the coarsest level whose texels are no larger than `resolution`, as measured on the largest
    tile.
    """
    tiles: dict[str, Levels] = defaultdict(lambda: defaultdict(list))
    for file in files:
        name = file.path.relative_to(folder).as_posix()
        found = list(_LEVEL.finditer(name))
        level, branch = (int(found[-1][1]), found[-1][2] or "") if found else (-1, "")
        tiles[re.sub(r"[-_ ]+(?=[./])", "", _LEVEL.sub("", name))][level].append((branch, file))
    options = [_whole_levels(levels) for levels in tiles.values()]
    sample = max(options, key=lambda levels: (len(levels), _bytes([*levels.values()][-1])))
    if len(sample) == 1 or not _same_ground(*list(sample.values())[:2]):
        return files
    enough = next((level for level, its in list(sample.items())[:-1] if _texel(its) <= resolution), None)
    chosen = (levels[enough] if enough in levels else [*levels.values()][-1] for levels in options)
    return [file for its in chosen for file in its]


def _whole_levels(levels: Levels) -> dict[int, list[Entry]]:
    """Return the levels from coarse to fine.

    In a quadtree a level includes the coarser files that nothing refines.
    """
    numbers = sorted(levels)
    whole = {number: [file for _, file in levels[number]] for number in numbers}
    lengths = [{len(branch) for branch, _ in levels[number]} for number in numbers]
    if any(max(coarse) < min(fine) for coarse, fine in pairwise(lengths)) and all(
        len(each) == 1 for each in lengths
    ):
        leaves: list[Entry] = []
        for coarse, fine in pairwise(numbers):
            refined = {branch[: len(levels[coarse][0][0])] for branch, _ in levels[fine]}
            leaves += [file for branch, file in levels[coarse] if branch not in refined]
            whole[fine] += leaves
    return dict(sorted(whole.items(), key=lambda item: _bytes(item[1])))


def _bytes(files: list[Entry]) -> int:
    return sum(file.size for file in files)


def _same_ground(coarse: list[Entry], fine: list[Entry]) -> bool:
    """Return False for map sheets that merely happen to be called L12 and L13."""
    boxes = [[piece.box for file in files for piece in open_model(file).pieces] for files in (coarse, fine)]
    if not all(boxes):
        return True
    (low, high), (other_low, other_high) = (
        (np.min(each, axis=(0, 1)), np.max(each, axis=(0, 1))) for each in boxes
    )
    shared = np.minimum(high, other_high) - np.maximum(low, other_low)
    narrower = np.minimum(high - low, other_high - other_low)
    return bool((shared >= narrower / 2)[np.argsort(narrower)[1:]].all())


def _texel(files: list[Entry]) -> float:
    model: MeshFile = open_model(max(files, key=lambda file: file.size))
    return texel_size(
        [
            primitive
            for piece in model.pieces[:: len(model.pieces) // 4 + 1]
            for primitive in piece.primitives()
        ]
    )
