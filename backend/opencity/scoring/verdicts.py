"""What an example means at its own place: a find with a yes stays, and a find with a no goes.

The correction that is learnt from examples is smooth, so alone it keeps neither promise. A saved question
must keep them too, without telling where its examples lie. So each position is sealed with the fingerprint of
the cloud's source.
"""

import hashlib
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud, meeting
from opencity.scoring.question import Example

REACH_METRES = 1.5
"""An example speaks for a find that comes this near."""
_FADED_METRES = 3.5
_AT_EXAMPLE = np.array([16, 4.5])
_FADED = np.array([-3, -3])
"""The least evidence and extent fade from an example's reach outwards, which makes a find of about 15 m²."""
MOST_REJECTED_M2 = 1000
"""A larger find may be wrong only in part, so a counter-example only wears it away."""
_SEALED = struct.Struct("<8sdd")
_MARK = b"opencity"


@dataclass(frozen=True)
class Verdicts:
    """The positions (n, 2) of the examples and of the counter-examples that lie on one cloud."""

    yes: np.ndarray
    no: np.ndarray

    @staticmethod
    def of(examples: Sequence[Example], cloud: StoredCloud) -> "Verdicts":
        """Those from another source, or from a file that holds no spots, are left out."""
        sides: dict[bool, list[list[float]]] = {True: [], False: []}
        for example in examples:
            with suppress(ValueError, struct.error):
                mark, *xy = _SEALED.unpack(_masked(bytes.fromhex(example.spot or ""), example.place, cloud))
                if mark == _MARK and np.isfinite(xy).all():
                    sides[bool(example.is_yes)].append(xy)
        return Verdicts(*(np.reshape(sides[side], (-1, 2)) for side in (True, False)))

    def confirm(self, chunk: Chunk, values: np.ndarray) -> None:
        """Raise the evidence and the extent (points, 2) of a chunk's points that lie at an example."""
        near = self.yes[meeting(np.hstack([self.yes, self.yes]), chunk.box.grown(_FADED_METRES))]
        if len(near):
            distances = KDTree(near).query(chunk.positions[:, :2], distance_upper_bound=_FADED_METRES)[0]
            at = np.flatnonzero(np.isfinite(distances))
            share = np.interp(distances[at], (REACH_METRES, _FADED_METRES), (1, 0))[:, None]
            values[at] = np.maximum(values[at], _FADED + share * (_AT_EXAMPLE - _FADED))

    def given(self, outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which of `outlines` have had a yes, and which a no."""
        tree = shapely.STRtree(outlines)
        yes, no = (tree.query(shapely.points(xy), "dwithin", REACH_METRES)[1] for xy in (self.yes, self.no))
        return np.isin(np.arange(len(outlines)), yes), np.isin(np.arange(len(outlines)), no)


def rejected(has_yes: np.ndarray, has_no: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return which finds go."""
    return has_no & ~has_yes & (areas <= MOST_REJECTED_M2)


def sealed_spot(shape: shapely.Geometry, place: str, cloud: StoredCloud) -> str:
    """Return `Example.spot` for a point inside `shape`, which is in the cloud's frame."""
    inner = shapely.point_on_surface(shape)
    return _masked(_SEALED.pack(_MARK, round(inner.x, 3), round(inner.y, 3)), place, cloud).hex()


def _masked(content: bytes, place: str | None, cloud: StoredCloud) -> bytes:
    key = f"{cloud.manifest.source.fingerprint} {cloud.frame} {place}".encode(errors="replace")
    return bytes(a ^ b for a, b in zip(content, hashlib.shake_256(key).digest(len(content)), strict=True))
