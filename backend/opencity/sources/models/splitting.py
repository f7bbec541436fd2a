"""Cutting a mesh into pieces that are small and lie close together."""

from collections.abc import Iterator

import numpy as np

from opencity.sources.primitive import Primitive

MOST_TRIANGLES = 100_000
FEW_TRIANGLES = 2000
WIDEST = 200
"""It is in the file's units. A wider piece is cut again, unless it has few triangles and few images."""
FEW_PICTURES = 4


def pieces(primitives: list[Primitive], is_scattered: bool = False) -> Iterator[list[Primitive]]:
    """A large primitive is cut on its own, so that a piece needs one atlas and not all.

    Small ones are pooled. No piece of a scattered mesh is wide, however little it holds.
    """
    for primitive in primitives:
        if len(primitive.faces) > FEW_TRIANGLES:
            yield from _cut([primitive], is_scattered)
    if small := [primitive for primitive in primitives if 0 < len(primitive.faces) <= FEW_TRIANGLES]:
        yield from _cut(small, is_scattered)


def _cut(primitives: list[Primitive], is_scattered: bool) -> Iterator[list[Primitive]]:
    firsts = np.cumsum([0, *(len(primitive.faces) for primitive in primitives)])
    origin = primitives[0].vertices[primitives[0].faces[0, 0]]
    places = np.concatenate(
        [(primitive.vertices[primitive.faces[:, 0]] - origin).astype(np.float32) for primitive in primitives]
    )
    columns = np.ascontiguousarray(places.T)
    waiting = [np.arange(len(places), dtype=np.int32)]
    while waiting:
        rows = waiting.pop()
        spans = [np.ptp(column[rows]) for column in columns]
        owners = np.searchsorted(firsts, rows, side="right") - 1
        heavy = is_scattered or len(rows) > FEW_TRIANGLES or len(np.unique(owners)) > FEW_PICTURES
        if len(rows) > MOST_TRIANGLES or (heavy and max(spans) > WIDEST):
            lower = _lower_half(
                columns[np.argmax(spans)][rows], by_length=is_scattered and max(spans) > WIDEST
            )
            waiting += [rows[~lower], rows[lower]]
            continue
        present, starts = np.unique(owners, return_index=True)
        runs = np.split(rows, starts[1:])
        yield [primitives[owner].only(run - firsts[owner]) for owner, run in zip(present, runs, strict=True)]


def _lower_half(places: np.ndarray, by_length: bool) -> np.ndarray:
    """Among buildings the middle of the length is likelier to fall in a gap than that of the count."""
    if by_length:
        return places < (places.min() + places.max()) / 2
    lower = np.zeros(len(places), bool)
    lower[np.argsort(places, kind="stable")[: len(places) // 2]] = True
    return lower
