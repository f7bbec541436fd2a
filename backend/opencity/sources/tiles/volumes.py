"""Bounding volumes, which tell where a tile lies, and whether its content was turned the right way up."""

from itertools import product

import numpy as np

from opencity.sources.place.georeference import east_north_up, geodetic
from opencity.sources.primitive import moved
from opencity.sources.typed_json import Json

SLACK_METRES = 4
"""Content may lie this far outside its volume. Some makers simplify a tile after they measure it."""
_SIGNS = np.array(list(product((-1, 1), repeat=3)))


def corners(volume: Json, matrix: np.ndarray) -> np.ndarray | None:
    """Return the eight corners round a box, region or sphere with its slack, or None for another kind."""
    if volume["box"]:
        box = volume["box"].numbers(12).reshape(4, 3)
        axes = box[1:] @ matrix[:3, :3].T
        axes *= 1 + SLACK_METRES / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-12)
        return moved(box[:1], matrix) + _SIGNS @ axes
    if volume["sphere"]:
        centre, radius = _sphere(volume, matrix)
        return centre + _SIGNS * (radius + SLACK_METRES)
    if volume["region"]:
        west, south, east, north, bottom, top = volume["region"].numbers(6)
        spans = np.degrees([west, east]), np.degrees([south, north]).clip(-90, 90), (bottom, top)
        places = [
            east_north_up(latitude, longitude, height) for longitude, latitude, height in product(*spans)
        ]
        outwards = _SIGNS * SLACK_METRES
        return np.concatenate(
            [moved(step[None], place) for step, place in zip(outwards, places, strict=True)]
        )
    return None


def subdivided(volume: Json, level: int, position: tuple[int, ...]) -> object:
    """Return the volume of an implicit tile, from its root's. A quadtree keeps the whole height."""
    steps = [*position, 0][:3]
    shares = np.array([*(0.5**level for _ in position), 1][:3])
    if volume["box"]:
        centre, *axes = volume["box"].numbers(12).reshape(4, 3)
        middle = centre + ((2 * np.array(steps) + 1) * shares - 1) @ axes
        return {"box": np.vstack([middle, axes * shares[:, None]]).ravel().tolist()}
    if volume["region"]:
        west, south, east, north, bottom, top = volume["region"].numbers(6)
        size = (
            np.array([east - west + (2 * np.pi if east < west else 0), north - south, top - bottom]) * shares
        )
        low = np.array([west, south, bottom]) + steps * size
        return {"region": np.array([*low[:2], *(low + size)[:2], low[2], low[2] + size[2]]).tolist()}
    return volume.value


def distance_outside(volume: Json, matrix: np.ndarray, points: np.ndarray) -> float:
    """Return roughly how far the furthest point lies outside a box, region or sphere, in metres."""
    if volume["box"]:
        box = volume["box"].numbers(12).reshape(4, 3)
        axes = box[1:] @ matrix[:3, :3].T
        halves = np.linalg.norm(axes, axis=1)
        along = (points - moved(box[:1], matrix)) @ (axes / np.maximum(halves, 1e-12)[:, None]).T
        return float((np.abs(along) - halves).max(initial=0))
    if volume["sphere"]:
        centre, radius = _sphere(volume, matrix)
        return float((np.linalg.norm(points - centre, axis=1) - radius).max(initial=0))
    if volume["region"]:
        west, south, east, north, bottom, top = volume["region"].numbers(6)
        longitude, latitude, height = geodetic(points).T
        half = (east - west + (2 * np.pi if east < west else 0)) / 2
        across = np.abs((np.radians(longitude) - west - half + np.pi) % (2 * np.pi) - np.pi) - half
        along = np.abs(np.radians(latitude) - (south + north) / 2) - (north - south) / 2
        beyond = [across * 6.4e6 * np.cos(np.radians(latitude)), along * 6.4e6, bottom - height, height - top]
        return float(np.max(beyond, initial=0))
    return 0.0


def _sphere(volume: Json, matrix: np.ndarray) -> tuple[np.ndarray, float]:
    *centre, radius = volume["sphere"].numbers(4)
    return moved(np.array([centre]), matrix), radius * np.linalg.norm(matrix[:3, :3], axis=0).max()
