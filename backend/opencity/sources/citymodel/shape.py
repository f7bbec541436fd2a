"""From a file of a city model to textured triangles in work space."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from opencity.reporting import Reporter
from opencity.sources import limits
from opencity.sources.citymodel.choice import chosen_members
from opencity.sources.citymodel.city import City, Role, spans, table
from opencity.sources.citymodel.dress import Dress
from opencity.sources.citymodel.footing import lowest_corners, thinned
from opencity.sources.citymodel.pictures import Pictures
from opencity.sources.citymodel.srs import Axes, find_axes
from opencity.sources.citymodel.triangles import triangulate
from opencity.sources.files import Entry, References
from opencity.sources.model import SourceOptions
from opencity.sources.models.shape import Shape
from opencity.sources.primitive import Primitive, plain_colours
from opencity.sources.store import Record

Parser = Callable[[Entry, Reporter], City]

CORNERS = limits.Limit(100_000, "corners in one polygon")
_CORNERS_AT_ONCE = 500_000
_HIGHEST = 40_000
"""A greater height in a terrain intersection is a coordinate of a line that has no heights."""
_COLOURED = -2
_BARE = -1


@dataclass(frozen=True)
class _Corners:
    """The corners of some polygons, one polygon after the other."""

    stored: np.ndarray
    """It holds (n, 3) as the file has them."""
    points: np.ndarray
    """It holds (n, 3) in work space."""
    owners: np.ndarray
    """It says which of the polygons each belongs to."""
    rings: np.ndarray
    ring_starts: np.ndarray
    polygon_starts: np.ndarray


def read_city(parse: Parser, options: SourceOptions, reporter: Reporter, links: References) -> Shape:
    """Read one file. Its notes hold its place, its themes and what was left out."""
    city = parse(links.file, reporter)
    if not np.abs(table(city.corners)).max(initial=0) < 1e9:
        raise limits.DamageError("a vertex is not a number, or lies beyond the Moon")
    dress = Dress(city, options.theme)
    notes: Record = {"themes": dress.themes, "all themes": sorted({style.theme for style in city.styles})}
    point = _some_point(city)
    if point is None:
        return Shape([], False, notes=notes)
    axes = find_axes(links.file, city.crs_names, point, options)
    members = chosen_members(city, dress.style >= 0, axes.stretch)
    builder = _Builder(city, dress, axes, links)
    is_relief = builder.objects(members)[:, 0] == Role.RELIEF
    has_relief = bool(options.ground and is_relief.any())
    footing = None
    if options.ground and len(members):
        footing = builder.relief(members[is_relief]) if has_relief else builder.feet(members)
    # A relief gives way to the ground, and is nothing to look at without textures.
    shown = members[~is_relief | ((dress.style[members[:, 1]] >= 0) & (not options.ground))]
    primitives = list(builder.primitives(shown))
    notes |= {
        "crs names": city.crs_names,
        "point": point.tolist(),
        "axes": axes.key,
        "relief": has_relief,
        "left out": +city.left_out,
    }
    textured = any(primitive.picture for primitive in primitives)
    return Shape(primitives, textured, notes=notes, footing=footing, is_scattered=True)


def _some_point(city: City) -> np.ndarray | None:
    """Return a corner or reference point that is on the map, and not in a template."""
    members = table(city.members, 2)
    instances = table(city.geometries, 3)[members[:, 0], 2]
    starts = table(city.ring_starts)[table(city.polygon_starts)]
    direct = members[(instances < 0) & (np.diff(starts) > 0)[members[:, 1]], 1]
    if len(direct):
        return table(city.corners, 3)[starts[direct[len(direct) // 2]]]
    return table(city.instances, 15)[0, 12:] if (instances >= 0).any() else None


class _Builder:
    """It works on rows of `City.members`, in batches that bound the memory."""

    def __init__(self, city: City, dress: Dress, axes: Axes, links: References) -> None:
        self._city = city
        self._dress = dress
        self._axes = axes
        self._file = links.file
        self._pictures = Pictures(city.styles, links, axes)
        colours = [plain_colours(style.colour, 1) if style.colour else None for style in city.styles]
        self._is_coloured = np.array([*(colour is not None for colour in colours), False])
        self._colours = np.zeros((len(colours) + 1, 3), np.uint8)
        for number, colour in enumerate(colours):
            self._colours[number] = 0 if colour is None else colour
        self._sizes = np.diff(table(city.ring_starts)[table(city.polygon_starts)])

    def objects(self, members: np.ndarray) -> np.ndarray:
        """Return their rows of `City.objects`."""
        owners = table(self._city.geometries, 3)[members[:, 0], 0].astype(np.int64)
        return table(self._city.objects, 3)[owners]

    def relief(self, members: np.ndarray) -> np.ndarray:
        points = [thinned(self._corners(members[rows]).points) for rows in self._batches(members)]
        return thinned(np.concatenate(points))

    def feet(self, members: np.ndarray) -> np.ndarray:
        """Return where the buildings meet the terrain: as the file states, or else their lowest corners."""
        contacts = table(self._city.contacts, 4)
        contacts = contacts[(np.abs(contacts) < (1e9, 1e9, 1e9, _HIGHEST)).all(axis=1)]
        wholes = self.objects(members)[:, 2]
        is_wanted = (table(self._city.objects, 3)[wholes, 0] <= Role.PART) & ~np.isin(wholes, contacts[:, 0])
        members = members[is_wanted]
        wholes = wholes[is_wanted]
        found = [np.empty((0, 4))]
        for rows in self._batches(members):
            corners = self._corners(members[rows])
            found.append(lowest_corners(np.column_stack([corners.points, wholes[rows][corners.owners]])))
        lowest = lowest_corners(np.concatenate(found))[:, :3]
        return thinned(np.concatenate([lowest, self._axes.to_work(contacts[:, 1:])]))

    def primitives(self, members: np.ndarray) -> Iterator[Primitive]:
        """Yield one for each picture, one for the coloured polygons and one for the bare, in each batch."""
        groups = self._pictures.of_style[self._dress.style[members[:, 1]]]
        groups[(groups == _BARE) & self._is_coloured[self._dress.material[members[:, 1]]]] = _COLOURED
        order = np.argsort(groups, kind="stable")
        members = members[order]
        groups = groups[order]
        for rows in self._batches(members):
            yield from self._grouped(members[rows], groups[rows])

    def _batches(self, members: np.ndarray) -> Iterator[slice]:
        sizes = self._sizes[members[:, 1]]
        CORNERS.check(sizes.max(initial=0), self._file)
        limits.TRIANGLES.check(sizes.sum(), self._file)
        starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _CORNERS_AT_ONCE, prepend=-1))
        return (slice(start, end) for start, end in pairwise([*starts.tolist(), len(members)]))

    def _corners(self, members: np.ndarray) -> _Corners:
        city = self._city
        polygon_starts = table(city.polygon_starts)
        ring_starts = table(city.ring_starts)
        rings, ring_owners = spans(polygon_starts[members[:, 1]], polygon_starts[members[:, 1] + 1])
        at, corner_rings = spans(ring_starts[rings], ring_starts[rings + 1])
        owners = ring_owners[corner_rings]
        stored = table(city.corners, 3)[at]
        points = self._axes.to_work(stored)
        instance = table(city.geometries, 3)[members[:, 0], 2].astype(np.int64)[owners]
        rows = table(city.instances, 15)[instance[instance >= 0]]
        matrices = rows[:, :12].reshape(-1, 3, 4)
        offsets = np.einsum("nij,nj->ni", matrices[..., :3], stored[instance >= 0]) + matrices[..., 3]
        points[instance >= 0] = self._axes.to_work(rows[:, 12:]) + self._axes.offsets(offsets)
        if not np.abs(points).max() < 1e9:
            raise limits.DamageError("a vertex is not a number, or lies beyond the Moon")
        return _Corners(
            stored,
            points,
            owners,
            rings,
            np.searchsorted(corner_rings, np.arange(len(rings) + 1)),
            np.searchsorted(ring_owners, np.arange(len(members) + 1)),
        )

    def _grouped(self, members: np.ndarray, groups: np.ndarray) -> Iterator[Primitive]:
        corners = self._corners(members)
        faces, face_owners = triangulate(corners.points, corners.ring_starts, corners.polygon_starts)
        uv = self._uv(members[:, 1], corners)
        colours = self._colours[self._dress.material[members[:, 1]]][corners.owners]
        cuts = np.append(np.flatnonzero(np.diff(groups, prepend=_COLOURED - 1)), len(groups))
        corner_cuts = pairwise(np.searchsorted(corners.owners, cuts).tolist())
        face_cuts = pairwise(np.searchsorted(face_owners, cuts).tolist())
        for group, (start, end), rows in zip(groups[cuts[:-1]].tolist(), corner_cuts, face_cuts, strict=True):
            points = corners.points[start:end]
            own = (faces[slice(*rows)] - start).astype(np.int32)
            if len(own) and group >= 0:
                yield Primitive(points, own, uv[start:end], self._pictures.texture(group))
            elif len(own):
                yield Primitive(points, own, colours=colours[start:end] if group == _COLOURED else None)

    def _uv(self, polygons: np.ndarray, corners: _Corners) -> np.ndarray:
        """Return (n, 2) from the top left."""
        styles = self._dress.style[polygons]
        uv = self._dress.mapped_uv(corners.rings, np.repeat(styles, np.diff(corners.polygon_starts)))
        projected = self._dress.projected_uv(polygons[corners.owners], corners.stored)
        uv = np.where(np.isnan(projected), uv, projected)
        placed = np.flatnonzero(self._dress.georeferenced(polygons)[corners.owners])
        placed = placed[np.argsort(styles[corners.owners[placed]], kind="stable")]
        present, starts = np.unique(styles[corners.owners[placed]], return_index=True)
        for style, run in zip(present.tolist(), np.split(placed, starts[1:]), strict=False):
            uv[run] = self._pictures.placed_uv(style, corners.points[run])
        starts = corners.ring_starts[corners.polygon_starts]
        lacking = np.unique(corners.owners[~np.isfinite(uv).all(axis=1)])
        for polygon in lacking[styles[lacking] >= 0].tolist():
            own = slice(starts[polygon], starts[polygon + 1])
            _extrapolate(corners.points[own], uv[own])
        uv[:, 1] = 1 - uv[:, 1]
        return uv.astype(np.float32)


def _extrapolate(points: np.ndarray, uv: np.ndarray) -> None:
    """Give a hole that has no texture coordinates those that its outline implies."""
    known = np.isfinite(uv).all(axis=1)
    terms = np.column_stack([points - points[0], np.ones(len(points))])
    uv[~known] = terms[~known] @ np.linalg.lstsq(terms[known], uv[known], rcond=1e-4)[0]
