"""Which polygons are shown: each object once, in its best level of detail."""

import numpy as np

from opencity.sources.citymodel.city import City, Role, firsts, table

_TEXTURED = 100
"""It is added to a level of detail that has textures, since those are what there is to look at."""
_MIXERS = np.array([0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB])


def chosen_members(city: City, is_textured: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """Return the rows of `city.members` to show, and those of any relief, textured or not.

    `is_textured` is by polygon, and `stretch` brings coordinates to about metres.
    """
    members = table(city.members, 2)
    geometries = table(city.geometries, 3)
    roles, parents, wholes = table(city.objects, 3).T
    owners = geometries[members[:, 0], 0].astype(np.int64)
    levels = geometries[members[:, 0], 1]
    textured = is_textured[members[:, 1]]
    # Level 0 is an outline on the ground, or at no height at all.
    is_solid = (roles[owners] <= Role.OBJECT) & (levels >= 1)
    is_wanted = is_solid | (roles[owners] == Role.RELIEF) | (textured & (roles[owners] != Role.INTERIOR))
    rows = np.flatnonzero(is_wanted & _is_drawable(city)[members[:, 1]])
    best = np.full(len(roles), -np.inf)
    np.maximum.at(best, owners[rows], levels[rows] + _TEXTURED * textured[rows])
    is_part = (roles == Role.PART) & (parents >= 0)
    of_parts = np.full(len(roles), -np.inf)
    np.maximum.at(of_parts, parents[is_part], best[is_part])
    level = np.where(best >= _TEXTURED, best - _TEXTURED, best)
    is_replaced = (of_parts > best) & ~np.isclose(of_parts - _TEXTURED, level)
    rows = rows[np.isclose(levels[rows], level[owners[rows]]) & ~is_replaced[owners[rows]]]
    # A solid and its walls may each spell out the same polygon, and only one of them has the texture.
    shapes = _shapes(city, stretch)
    instances = geometries[members[rows, 0], 2]
    rows = rows[firsts([wholes[owners[rows]], instances, shapes[members[rows, 1]]], [~textured[rows]])]
    is_unseen = np.isin(shapes[members[rows, 1]], shapes[table(city.unseen)])
    return members[np.sort(rows[~is_unseen])]


def _is_drawable(city: City) -> np.ndarray:
    starts = table(city.polygon_starts)
    corners = np.append(np.diff(table(city.ring_starts)), 0)
    return (np.diff(starts) > 0) & (corners[starts[:-1]] >= 3)


def _shapes(city: City, stretch: np.ndarray) -> np.ndarray:
    """Return a hash of each polygon's corners to a millimetre, whichever it starts at and way it turns."""
    hashes = np.round(table(city.corners, 3) * (stretch * 1000)).astype(np.int64) @ _MIXERS
    for mixer in _MIXERS:
        hashes = (hashes ^ (hashes >> 31)) * mixer
    sums = np.concatenate([[0], np.cumsum(hashes)])
    return np.diff(sums[table(city.ring_starts)[table(city.polygon_starts)]])
