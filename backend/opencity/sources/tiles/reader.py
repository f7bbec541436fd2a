"""A tileset as a source: one part a tile, surveyed from the heads of its files."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import partial

import numpy as np

from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.sources import limits
from opencity.sources.delivery import Delivery
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest, files_digest
from opencity.sources.gaps import check_complete, some_of, untextured
from opencity.sources.model import Source, SourceOptions
from opencity.sources.parts import MeshPart, holds, usual_texel
from opencity.sources.place.placement import Placement
from opencity.sources.store import Record, stored
from opencity.sources.textures import Texture
from opencity.sources.tiles.content import Content, Head
from opencity.sources.tiles.detail import chosen_tiles
from opencity.sources.tiles.position import place_tiles, upright
from opencity.sources.tiles.tree import Tile, Tree
from opencity.sources.tiles.volumes import distance_outside


def open_tiles(delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    """Open a tileset's JSON, or one tile's file."""
    file = delivery.files[0]
    reading, measuring = reporter.split(1, 1)
    up, warnings = (options.up, []) if options.up or file.suffix != ".json" else _checked_up(file)
    contents, missing = _contents(file, up, resolution)
    if not options.up and (turned := upright(contents)):
        contents = turned
        warnings.append("The tiles' ground stands on edge, and was turned upright. --up keeps it as stated.")
    surveyed = {key: contents[key].head() for key in reading.track(sorted(contents), "Reading tiles")}
    missing = sorted({*missing, *(name for head in surveyed.values() for name in head.missing)})
    heads = {key: head for key, head in surveyed.items() if head.triangles}
    passed_over = sum(head.instanced or not head.triangles for head in surveyed.values())
    if missing and not heads:
        raise OpenCityError(
            file,
            f"needs files that are missing: {some_of(missing)}",
            "Restore them, as no tile is left to read.",
        )
    check_complete(file, missing, options.skip_missing)
    if not heads:
        cause = "holds no triangles" + (
            ", only points, instanced models or empty tiles" if passed_over else ""
        )
        raise OpenCityError(file, cause, "Export the city as a textured mesh.")
    if not any(head.textured for head in heads.values()):
        raise untextured(file, missing)
    if passed_over:
        warnings.append(
            f"Points and instanced models are not read; {passed_over:,} tiles hold those or nothing."
        )
    for picture in sorted({picture for head in heads.values() for picture in head.pictures}, key=str):
        Texture(picture).check()
    placement, remarks = place_tiles(file, [head.content for head in heads.values()], options)
    files = [each for head in heads.values() for each in (head.content.file, *head.linked)]
    content = digest(
        [files_digest(files), [(head.content.matrix.tolist(), head.content.up) for head in heads.values()]]
    )
    version = digest([content, *(each.stamp for each in files)])  # `content` only samples large files.
    boxes = _boxes(heads, placement, version, measuring)
    parts = [
        MeshPart(key, boxes[key], head.content.file, head.content.primitives, placement, resolution)
        for key, head in heads.items()
    ]
    triangles = sum(head.triangles for head in heads.values())
    every_file = {file, *files}
    if file.suffix == ".json" and file.archive is None:
        every_file |= Tree(file, up).files(linked=any(head.linked for head in heads.values()))
    source = placement.source("3D Tiles", parts, content, missing, warnings + remarks, every_file)
    return replace(source, triangles=triangles, texel=partial(usual_texel, parts), content=tuple(files))


def _contents(file: Entry, up: str | None, resolution: float) -> tuple[dict[str, Content], list[str]]:
    """Return those of the chosen level of detail by key, and the names of its missing files."""
    if file.suffix != ".json":
        return {"": Content(file, np.eye(4), up or "y")}, []
    tree = Tree(file, up)
    tiles = list(chosen_tiles(tree.root, resolution))
    contents = {
        f"{tile.key}:{index}": content for tile in tiles for index, content in enumerate(tile.contents)
    }
    return contents, tree.missing + [name for tile in tiles for name in tile.missing]


def _depth_first(root: Tile) -> Iterator[tuple[Tile, Content]]:
    waiting = [root]
    while waiting:
        tile = waiting.pop()
        yield from ((tile, content) for content in tile.contents)
        waiting += reversed(tile.children() if tile.children else [])


def _checked_up(file: Entry) -> tuple[str | None, list[str]]:
    """Return the up axis, if the first mesh fits its bounding volume only with another than the tileset
    states.
    """
    for tile, content in _depth_first(Tree(file, None).root):
        if len(points := _points(content)):
            other = replace(content, up="y" if content.up == "z" else "z")
            with limits.reading(file):
                stated, turned = (
                    distance_outside(tile.volume, tile.matrix, each) for each in (points, _points(other))
                )
            if stated > 2 and turned < min(stated / 20, 2):
                return other.up, [f"The tiles fit their bounding volumes only with {other.up.upper()} up."]
            break
    return None, []


def _points(content: Content) -> np.ndarray:
    return np.concatenate([np.empty((0, 3)), *(primitive.vertices for primitive in content.primitives())])


def _boxes(heads: dict[str, Head], placement: Placement, version: str, reporter: Reporter) -> dict[str, Box]:
    """Return the files' own boxes, where they stand upright and prove true. The rest are measured, once."""
    boxes = {
        key: placement.bounds(np.concatenate(head.boxes))
        for key, head in heads.items()
        if head.boxes and all(map(placement.is_upright, head.boxes))
    }
    for key in list(boxes)[:: len(boxes) // 3 + 1]:
        if not holds(boxes[key], placement.to_frame(_points(heads[key].content))):
            boxes = {}
            break
    unknown = [key for key in heads if key not in boxes]

    def measure(_folder: object) -> Record:
        found = ((key, _points(heads[key].content)) for key in reporter.track(unknown, "Measuring tiles"))
        anywhere = _points(next(iter(heads.values())).content)[:1]  # For a tile whose triangles have no area.
        return {key: astuple(placement.bounds(points if len(points) else anywhere)) for key, points in found}

    if unknown:
        place = placement.place
        _, measured = stored(
            ["tiles", version, unknown, place.crs.srs, place.matrix.tolist(), placement.frame], measure
        )
        boxes |= {key: Box(*box) for key, box in measured.items()}
    reporter.progress("Reading tiles", 1)
    return boxes
