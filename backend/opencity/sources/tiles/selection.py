"""Which tiles are read: a whole level of detail or, at a URL, the part of it that meets an area."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.gaps import check_complete
from opencity.sources.model import Branch, SourceOptions
from opencity.sources.parts import MeshPart
from opencity.sources.place.placement import WIDEST_METRES, Placement
from opencity.sources.remote.area import TreeInArea, misses
from opencity.sources.tiles.content import Content
from opencity.sources.tiles.detail import chosen_tiles
from opencity.sources.tiles.position import place_tiles, place_volume, upright
from opencity.sources.tiles.tree import Tile, Tree
from opencity.sources.tiles.volumes import SLACK_METRES, corners, distance_outside

CHECKED_TILES = 8
TALLEST_METRES = 300
STRAY_METRES = 3 * SLACK_METRES
"""Content this far outside its volume shows that the volumes cannot be used to choose tiles."""


@dataclass(frozen=True)
class Selection:
    contents: dict[str, Content]
    missing: list[str]
    up: str | None
    warnings: list[str]
    placement: Placement | None = None
    """It is there if the tiles had to be placed before they were chosen."""
    beyond: Sequence[Branch] = ()


class _UnreliableError(Exception):
    """The tileset's bounding volumes do not say where its tiles lie."""


def select(file: Entry, options: SourceOptions, resolution: float, reporter: Reporter) -> Selection:
    """Return the contents of the level for `resolution` by key."""
    if file.is_remote:
        reporter.progress("Choosing tiles", 0)
    try:
        near = _near(file, options, resolution, reporter) if file.is_remote and options.near else None
    except _UnreliableError:
        warning = "The tileset's bounding volumes do not say where its tiles lie, so all of it is fetched."
        reporter.info("Fetching the whole tileset.")
        whole = _whole(file, options, resolution, reporter)
        return replace(whole, warnings=[warning, *whole.warnings])
    return near or _whole(file, options, resolution, reporter)


def _whole(file: Entry, options: SourceOptions, resolution: float, reporter: Reporter) -> Selection:
    up: str | None = options.up
    missing: list[str] = []
    warnings: list[str] = []
    if file.suffix != ".json" and not file.is_remote:
        contents = {"": Content(file, np.eye(4), up or "y")}
    else:
        if not up:
            up, warnings = _checked_up(file, _depth_first(Tree(file, None).root))
        tree = Tree(file, up)
        contents, missing = _contents(list(chosen_tiles(tree.root, resolution)), reporter)
        missing += tree.missing
    if not options.up and (turned := upright(contents)):
        contents = turned
        warnings.append("The tiles' ground stands on edge, and was turned upright. --up keeps it as stated.")
    return Selection(contents, missing, up, warnings)


def _near(file: Entry, options: SourceOptions, resolution: float, reporter: Reporter) -> Selection | None:
    """Return None if the area of interest is everything."""
    root = Tree(file, options.up).root
    placement = _first_placement(file, root, options)
    area = options.near(placement.frame) if options.near and placement else None
    if area is None or placement is None:
        return None
    in_area = TreeInArea(area, placement, partial(_corners, file), resolution)
    first = next(_depth_first(root, in_area.is_outside), None) or next(_depth_first(root), None)
    probes = [first] if first else []
    up, warnings = (options.up, []) if options.up else _checked_up(file, iter(probes))
    tree = Tree(file, up)
    tiles = list(in_area.detail.chosen(tree.root))
    contents, missing = _contents(tiles, reporter)
    chosen = [(tile, content) for tile in tiles for content in tile.contents if content.is_there()]
    samples = chosen or [(tile, replace(content, up=up or content.up)) for tile, content in probes]
    _check_volumes(file, root, samples[:: len(samples) // CHECKED_TILES + 1], placement, options)
    if not in_area.detail.passed and _corners(file, root) is None:
        raise _UnreliableError
    beyond = in_area.branches(partial(_parts, file, tree, placement, resolution, options.skip_missing))
    if beyond and not (contents or missing or tree.missing):
        raise misses("--extent", file, [branch.bounds for branch in beyond], placement.frame)
    return Selection(contents, [*tree.missing, *missing], up, warnings, placement, beyond)


def _first_placement(file: Entry, root: Tile, options: SourceOptions) -> Placement | None:
    """Place the tileset by its root's volume or, where that does not serve, by its first tile."""
    with suppress(OpenCityError):
        if (around := _corners(file, root)) is not None:
            return place_volume(file, around, root.anchor, options)
    first = next(_depth_first(root), None)
    return place_tiles(file, [first[1]], options)[0] if first else None


def _check_volumes(
    file: Entry, root: Tile, samples: list[tuple[Tile, Content]], placement: Placement, options: SourceOptions
) -> None:
    """Make sure that the tiles lie where their volumes said, and that the tileset is rightly placed."""
    solid = [(tile, content, points) for tile, content in samples if len(points := content.points())]
    if not solid:
        return
    place = place_tiles(file, [content for _, content, _ in solid], options)[0].place
    may_be_on_edge = not options.up and not _lies_flat(file, root, placement)
    if (
        any(_distance_outside(file, tile, points) > STRAY_METRES for tile, _, points in solid)
        or (may_be_on_edge and upright({tile.key: content for tile, content, _ in solid}))
        or place.crs != placement.place.crs
        or not np.allclose(place.matrix, placement.place.matrix, rtol=0, atol=1e-6)
    ):
        raise _UnreliableError


def _lies_flat(file: Entry, root: Tile, placement: Placement) -> bool:
    """Return whether the root's volume is too wide each way for a city on edge.

    The few tiles of a small area cannot tell, since they may show nothing but a wall.
    """
    around = _corners(file, root)
    return around is not None and np.ptp(placement.to_frame(around)[:, :2], axis=0).min() > TALLEST_METRES


def _parts(
    file: Entry, tree: Tree, placement: Placement, resolution: float, skip_missing: bool, tile: Tile
) -> list[MeshPart]:
    """Fetch a tile outside the area, and measure it."""
    contents, missing = _contents([tile], Reporter())
    heads = {key: content.head() for key, content in contents.items()}
    missing += [name for head in heads.values() for name in head.missing]
    check_complete(file, [*tree.missing, *missing], skip_missing)
    return [
        MeshPart(key, placement.bounds(points), content.file, content.primitives, placement, resolution)
        for key, content in contents.items()
        if len(points := content.points())
    ]


def _contents(tiles: list[Tile], reporter: Reporter) -> tuple[dict[str, Content], list[str]]:
    """Return the tiles' contents by key, and the names of those that are missing."""
    listed = {f"{tile.key}:{index}": content for tile in tiles for index, content in enumerate(tile.contents)}
    keys = (
        reporter.track(listed, "Fetching tiles") if any(it.file.is_remote for it in listed.values()) else ()
    )
    absent = {key: str(listed[key].file) for key in keys if not listed[key].is_there()}
    contents = {key: content for key, content in listed.items() if key not in absent}
    return contents, [*absent.values(), *(name for tile in tiles for name in tile.missing)]


def _depth_first(
    root: Tile, skip: Callable[[Tile], bool] = lambda _: False
) -> Iterator[tuple[Tile, Content]]:
    """Yield the contents that have triangles."""
    waiting = [root]
    while waiting:
        tile = waiting.pop()
        if not skip(tile):
            yield from ((tile, it) for it in tile.contents if it.is_there() and len(it.points()))
            waiting += reversed(tile.children() if tile.children else [])


def _checked_up(file: Entry, meshes: Iterator[tuple[Tile, Content]]) -> tuple[str | None, list[str]]:
    """Return the up axis, if the first mesh fits its volume only with another than the tileset states."""
    if first := next(meshes, None):
        tile, content = first
        other = replace(content, up="y" if content.up == "z" else "z")
        stated, turned = (_distance_outside(file, tile, each.points()) for each in (content, other))
        if stated > 2 and turned < min(stated / 20, 2):
            return other.up, [f"The tiles fit their bounding volumes only with {other.up.upper()} up."]
    return None, []


def _distance_outside(file: Entry, tile: Tile, points: np.ndarray) -> float:
    with limits.reading(file):
        return distance_outside(tile.volume, tile.matrix, points)


def _corners(file: Entry, tile: Tile) -> np.ndarray | None:
    """A volume that is too large for one map counts as unknown."""
    with limits.reading(file):
        around = corners(tile.volume, tile.matrix)
        is_known = around is not None and np.ptp(around, axis=0).max() < WIDEST_METRES
        is_wide = tile.volume["region"] and abs(np.diff(tile.volume["region"].numbers(6)[[0, 2]])[0]) > np.pi
    return around if is_known and not is_wide else None
