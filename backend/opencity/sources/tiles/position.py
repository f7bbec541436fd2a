"""Where a tileset lies, and which way up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opencity.errors import OpenCityError
from opencity.io.datum import WGS84, check_datum_shift
from opencity.sources.files import Entry
from opencity.sources.model import SourceOptions
from opencity.sources.place.georeference import (
    EARTH_CENTRED,
    Georeference,
    east_north_up,
    geodetic,
    on_earth,
    parse_srs,
)
from opencity.sources.place.placement import Placement
from opencity.sources.place.plausible import check_plausible, longitude_latitude
from opencity.sources.place.stated import stated_place
from opencity.sources.primitive import Y_UP_TO_Z_UP, area_vectors
from opencity.sources.tiles.content import Content

SAMPLED_TILES = 8
OBJ2TILES_DEFAULT = (9.190277486808588, 45.46424200394995)
"""This is Milan's cathedral, where that converter puts a mesh that is given no place."""


@dataclass(frozen=True)
class _Sample:
    """What a few tiles tell of the ground."""

    vertices: np.ndarray
    facing: np.ndarray
    """This is the sum of the faces' normals over the sum of their areas. On open ground it points up."""

    @property
    def centre(self) -> np.ndarray:
        return self.vertices.mean(axis=0)

    @property
    def on_earth(self) -> bool:
        return on_earth(self.centre, self.facing)


def upright(contents: dict[str, Content]) -> dict[str, Content] | None:
    """Return the contents turned so that their ground faces up, if it stands on edge as they are stated.

    Makers confuse Y-up and Z-up in each tile, or in the whole model, bounding volumes and all.
    """
    keys = sorted(contents)[:: len(contents) // SAMPLED_TILES + 1]
    stated = _sample(contents[key] for key in keys)
    if stated is None:
        return None
    frame = _level_frame(stated.centre) if stated.on_earth else np.eye(4)
    up = frame[:3, 2]
    openness = np.linalg.norm(stated.facing)
    if not (openness > 0.1 and abs(stated.facing @ up) < openness / 2):
        return None
    lowest = np.ptp(stated.vertices @ up)
    best = None
    for turn in (Y_UP_TO_Z_UP, Y_UP_TO_Z_UP.T, None):
        turned = {key: _turned(content, turn, frame) for key, content in contents.items()}
        sample = _sample(turned[key] for key in keys)
        if sample and sample.facing @ up > 0.85 * openness and np.ptp(sample.vertices @ up) < lowest:
            lowest = np.ptp(sample.vertices @ up)
            best = turned
    return best


def place_tiles(
    file: Entry, contents: Sequence[Content], options: SourceOptions
) -> tuple[Placement, list[str]]:
    """Return the placement of tiles that hold triangles, and what the user should know about it."""
    sample = _sample(contents[:1])
    if sample is None:
        raise OpenCityError(contents[0].file, "is damaged (its triangles have no area)", "Export it again.")
    return _placed(file, sample, _shared_zero(contents), options)


def place_volume(
    file: Entry, corners: np.ndarray, anchor: np.ndarray | None, options: SourceOptions
) -> Placement:
    """Return the placement by the root's volume and transform alone, before any tile is fetched."""
    facing = np.array([0, 0, 1]) if options.crs and anchor is None else corners.mean(axis=0)
    return _placed(file, _Sample(corners, facing), None if anchor is None else anchor[:3, 3], options)[0]


def _placed(
    file: Entry, sample: _Sample, anchored: np.ndarray | None, options: SourceOptions
) -> tuple[Placement, list[str]]:
    zero = anchored if sample.on_earth else None
    warnings = []
    if sample.on_earth and options.origin is None and options.crs is None:
        place = Georeference(EARTH_CENTRED, said="the tiles' earth-centred coordinates")
        if zero is not None and np.allclose(
            geodetic(zero[None])[0, :2], OBJ2TILES_DEFAULT, rtol=0, atol=1e-5
        ):
            warnings.append(
                "The tiles lie in Milan, where Obj2Tiles puts a mesh that has no place. "
                "Move them with --crs and --origin."
            )
    elif zero is not None and _gives_new_place(options):
        place = _new_place(file, options).after(np.linalg.inv(_level_frame(zero)))
        longitude, latitude, _ = geodetic(zero[None])[0]
        warnings.append(f"The tiles were moved from longitude {longitude:.5f}, latitude {latitude:.5f}.")
    else:
        place = stated_place(file, options, sample.on_earth)
    return Placement(file, place, sample.centre, options), warnings


def _sample(contents: Iterable[Content]) -> _Sample | None:
    vertices = []
    facing = np.zeros(3)
    area = 0.0
    for primitive in (primitive for content in contents for primitive in content.primitives()):
        vectors = area_vectors(primitive.vertices, primitive.faces)
        facing += vectors.sum(axis=0)
        area += np.linalg.norm(vectors, axis=1).sum()
        vertices.append(primitive.vertices)
    return _Sample(np.concatenate(vertices), facing / max(area, 1e-12)) if vertices else None


def _level_frame(point: np.ndarray) -> np.ndarray:
    longitude, latitude, height = geodetic(point[None])[0]
    return east_north_up(latitude, longitude, height)


def _turned(content: Content, turn: np.ndarray | None, frame: np.ndarray) -> Content:
    """Turn the whole model about its own zero or, with no `turn`, give the tile the other up axis."""
    if turn is None:
        return replace(content, up="y" if content.up == "z" else "z")
    own = frame if content.anchor is None or abs(np.linalg.det(content.anchor)) < 1e-12 else content.anchor
    return replace(content, matrix=own @ turn @ np.linalg.inv(own) @ content.matrix)


def _shared_zero(contents: Sequence[Content]) -> np.ndarray | None:
    """Return the zero of the model's own coordinates, if one transform puts all tiles on the Earth."""
    zeros = {None if content.anchor is None else tuple(content.anchor[:3, 3]) for content in contents}
    return None if len(zeros) > 1 or None in zeros else np.array(zeros.pop())


def _gives_new_place(options: SourceOptions) -> bool:
    """A CRS alone is no place, unless it is `ENU:latitude,longitude`."""
    if options.crs is None:
        return False
    stated = parse_srs(options.crs, "--crs")
    return bool(stated.matrix[:3, 3].any()) if stated.crs.is_geocentric else options.origin is not None


def _new_place(file: Entry, options: SourceOptions) -> Georeference:
    """A model's coordinates are never degrees, so an origin in degrees says only where its zero lies."""
    x, y, height = origin = options.origin or (0, 0, 0)
    place = stated_place(file, replace(options, origin=origin))
    if not place.crs.is_geographic:
        return place
    check_plausible(file, place.crs, x, y, offset_known=True)
    check_datum_shift(file, place.crs, WGS84, origin, "--crs")
    longitude, latitude = longitude_latitude(place.crs, x, y)
    return Georeference(EARTH_CENTRED, east_north_up(latitude, longitude, height), place.said)
