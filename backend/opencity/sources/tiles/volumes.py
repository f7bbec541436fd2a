"""Bounding volumes, which tell whether a tile's content was turned the right way up."""

import numpy as np

from opencity.sources.place.georeference import geodetic
from opencity.sources.primitive import moved
from opencity.sources.typed_json import Json


def distance_outside(volume: Json, matrix: np.ndarray, points: np.ndarray) -> float:
    """Return roughly how far the furthest point lies outside a box, region or sphere, in metres."""
    if volume["box"]:
        box = volume["box"].numbers(12).reshape(4, 3)
        axes = box[1:] @ matrix[:3, :3].T
        halves = np.linalg.norm(axes, axis=1)
        along = (points - moved(box[:1], matrix)) @ (axes / np.maximum(halves, 1e-12)[:, None]).T
        return float((np.abs(along) - halves).max(initial=0))
    if volume["sphere"]:
        *centre, radius = volume["sphere"].numbers(4)
        radius *= np.linalg.norm(matrix[:3, :3], axis=0).max()
        return float(
            (np.linalg.norm(points - moved(np.array([centre]), matrix), axis=1) - radius).max(initial=0)
        )
    if volume["region"]:
        west, south, east, north, bottom, top = volume["region"].numbers(6)
        longitude, latitude, height = geodetic(points).T
        half = (east - west + (2 * np.pi if east < west else 0)) / 2
        across = np.abs((np.radians(longitude) - west - half + np.pi) % (2 * np.pi) - np.pi) - half
        along = np.abs(np.radians(latitude) - (south + north) / 2) - (north - south) / 2
        beyond = [across * 6.4e6 * np.cos(np.radians(latitude)), along * 6.4e6, bottom - height, height - top]
        return float(np.max(beyond, initial=0))
    return 0.0
