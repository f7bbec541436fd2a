"""Where a map's examples lie, kept in its tags, so that points which taught it cannot also check it.

Examples that are at hand are kept as shapes. A saved question holds no positions, so each of its examples has
a digest of its place, which only a map of the same source can recognise.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np
import shapely

from opencity.cloud.reader import StoredCloud
from opencity.geometry import Frame

SHAPES_TAG = "TAUGHT_SHAPES"
DIGESTS_TAG = "TAUGHT_DIGESTS"
REACH_METRES = 1.0
"""A point this near to an example shows the same thing."""

_DEGREES = "OGC:CRS84"
_STEP_DEGREES = 7e-6
"""A digest stands for a square of this size, which is under a metre."""
_TOLERANCE_METRES = 0.25
_MOST_BYTES = 500_000_000


def taught_tags(shapes: np.ndarray, frame: Frame) -> dict[str, str]:
    """Return the tags of a map that the example `shapes` taught. They are in `frame`, and may be None."""
    present = shapes[~(shapely.is_missing(shapes) | shapely.is_empty(shapes))]
    if not len(present):
        return {}
    plain = shapely.simplify(shapely.force_2d(present), _TOLERANCE_METRES)
    wkb = shapely.geometrycollections(plain).wkb
    content = {
        "crs": frame.crs,
        "metres_per_unit": frame.metres_per_unit,
        "wkb": base64.b64encode(zlib.compress(wkb)).decode(),
    }
    return {SHAPES_TAG: json.dumps(content)}


def place_digests(shapes: np.ndarray, cloud: StoredCloud) -> list[str]:
    """Return a digest of the place of each of `shapes`, which are in the cloud's frame and not missing."""
    inner = shapely.get_coordinates(shapely.point_on_surface(shapes))
    return _digests(_squares(cloud.frame.to_crs(inner, _DEGREES)), cloud.manifest.source.fingerprint)


def digest_tags(digests: Iterable[str | None], cloud: StoredCloud) -> dict[str, str]:
    """Return the tags of a map of `cloud` that was taught by examples with these `place_digests`."""
    known = sorted(set(filter(None, digests)))
    content = {"source": cloud.manifest.source.fingerprint, "digests": known}
    return {DIGESTS_TAG: json.dumps(content)} if known else {}


def has_taught(tags: Mapping[str, str], xy: np.ndarray, crs: str) -> np.ndarray:
    """Return which of the positions (n, 2) in `crs` lie at an example of the map that has these tags.

    Raises:
        ValueError: If the tags are not as this module writes them.
    """
    found = np.zeros(len(xy), bool)
    try:
        if SHAPES_TAG in tags:
            found |= _near_shapes(json.loads(tags[SHAPES_TAG]), xy, crs)
        if DIGESTS_TAG in tags:
            found |= _has_digest(json.loads(tags[DIGESTS_TAG]), Frame(crs).to_crs(xy, _DEGREES))
    except (KeyError, TypeError, RuntimeError, zlib.error, shapely.errors.ShapelyError) as error:
        raise ValueError(error) from error
    return found


def _near_shapes(content: dict, xy: np.ndarray, crs: str) -> np.ndarray:
    frame = Frame(content["crs"], content["metres_per_unit"])
    wkb = zlib.decompressobj().decompress(base64.b64decode(content["wkb"]), _MOST_BYTES)
    examples = shapely.STRtree(shapely.get_parts(shapely.from_wkb(wkb)))
    near = examples.query(shapely.points(frame.from_crs(xy, crs)), "dwithin", REACH_METRES)[0]
    return np.isin(np.arange(len(xy)), near)


def _has_digest(content: dict, degrees: np.ndarray) -> np.ndarray:
    """The squares round a point's own count too, since an example may lie just across an edge."""
    known = set(content["digests"])
    squares = _squares(degrees)
    found = np.zeros(len(degrees), bool)
    for step in product((-1, 0, 1), repeat=2):
        found |= np.array([digest in known for digest in _digests(squares + step, content["source"])], bool)
    return found


def _squares(degrees: np.ndarray) -> np.ndarray:
    return np.floor(degrees / _STEP_DEGREES).astype(np.int64)


def _digests(squares: np.ndarray, source: str) -> list[str]:
    return [hashlib.sha256(f"{source} {x} {y}".encode()).hexdigest()[:16] for x, y in squares.tolist()]
