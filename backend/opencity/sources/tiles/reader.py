"""A tileset as a source: one part a tile, surveyed from the heads of its files."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np

from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.sources.delivery import Delivery
from opencity.sources.fingerprint import digest, files_digest
from opencity.sources.gaps import check_complete, some_of, untextured
from opencity.sources.model import Source, SourceOptions
from opencity.sources.parts import MeshPart, holds, usual_texel
from opencity.sources.place.placement import Placement
from opencity.sources.store import Record, stored
from opencity.sources.textures import Texture
from opencity.sources.tiles.content import Head
from opencity.sources.tiles.position import place_tiles
from opencity.sources.tiles.selection import select
from opencity.sources.tiles.tree import Tree


def open_tiles(delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    """Open a tileset's JSON, or one tile's file."""
    file = delivery.files[0]
    fetching, reading, measuring = reporter.split(8 if file.is_remote else 0, 1, 1)
    selection = select(file, options, resolution, fetching)
    contents = selection.contents
    warnings = list(selection.warnings)
    surveyed = {key: contents[key].head() for key in reading.track(sorted(contents), "Reading tiles")}
    missing = sorted({*selection.missing, *(name for head in surveyed.values() for name in head.missing)})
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
    placement = selection.placement or placement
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
    if file.is_remote:
        content = files_digest([file])  # It must not depend on the area. A cloud lists the tiles one by one.
    elif file.suffix == ".json" and file.archive is None:
        every_file |= Tree(file, selection.up).files(linked=any(head.linked for head in heads.values()))
    source = placement.source("3D Tiles", parts, content, missing, warnings + remarks, every_file)
    texel = partial(usual_texel, parts)
    return replace(source, triangles=triangles, texel=texel, content=tuple(files), beyond=selection.beyond)


def _boxes(heads: dict[str, Head], placement: Placement, version: str, reporter: Reporter) -> dict[str, Box]:
    """Return the files' own boxes, where they stand upright and prove true. The rest are measured, once."""
    boxes = {
        key: placement.bounds(np.concatenate(head.boxes))
        for key, head in heads.items()
        if head.boxes and all(map(placement.is_upright, head.boxes))
    }
    for key in list(boxes)[:: len(boxes) // 3 + 1]:
        if not holds(boxes[key], placement.to_frame(heads[key].content.points())):
            boxes = {}
            break
    unknown = [key for key in heads if key not in boxes]

    def measure(_folder: object) -> Record:
        found = ((key, heads[key].content.points()) for key in reporter.track(unknown, "Measuring tiles"))
        anywhere = next(iter(heads.values())).content.points()[:1]  # For a tile with no area.
        return {key: astuple(placement.bounds(points if len(points) else anywhere)) for key, points in found}

    if unknown:
        place = placement.place
        _, measured = stored(
            ["tiles", version, unknown, place.crs.srs, place.matrix.tolist(), placement.frame], measure
        )
        boxes |= {key: Box(*box) for key, box in measured.items()}
    reporter.progress("Reading tiles", 1)
    return boxes
