"""The inputs that a model may learn from, and where each lies in a row of numbers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from opencity.analysis.learning.descriptors import COVERS

IMAGE = "image"
SURROUNDINGS = "surroundings"
COVER_SHARES = "covers"
HEIGHT = "height"
SIZE = "size"
INPUTS = IMAGE, SURROUNDINGS, COVER_SHARES, HEIGHT, SIZE
PHRASES = "phrases"
"""Their scores are directions in the embeddings, so a row needs no columns for them."""


@dataclass(frozen=True)
class Part:
    """Some columns that belong together. A row has them if it has all the inputs that they `need`."""

    name: str
    needs: tuple[str, ...]
    width: int | None = None
    """It is None for an embedding."""
    least_spread: float = 1e-6
    """A standard deviation below this is noise, and is not enlarged."""


PARTS = (
    Part("embedding", (IMAGE,)),
    Part("covers", (COVER_SHARES,), len(COVERS), 0.05),
    Part("heights", (HEIGHT,), 2, 0.5),
    Part("sizes", (SIZE,), 2, 0.1),
    Part("embedding round", (SURROUNDINGS,)),
    Part("views round", (SURROUNDINGS,)),
    Part("covers round", (SURROUNDINGS, COVER_SHARES), len(COVERS), 0.05),
    Part("heights round", (SURROUNDINGS, HEIGHT), 2, 0.5),
)
"""Saved models depend on this order and on these widths."""


@dataclass(frozen=True)
class Inputs:
    """What a row holds. It always begins with the feature's own embedding."""

    dimensions: int
    names: tuple[str, ...] = (IMAGE,)
    metres: float = 0
    """The surroundings reach this far."""

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @property
    def is_image_alone(self) -> bool:
        return self.names == (IMAGE,)

    @property
    def slices(self) -> dict[Part, slice]:
        """Return the columns of each part."""
        parts = [part for part in PARTS if set(part.needs) <= set(self.names)]
        ends = list(accumulate(part.width or self.dimensions for part in parts))
        return dict(zip(parts, map(slice, [0, *ends], ends), strict=False))

    @property
    def width(self) -> int:
        return max(columns.stop for columns in self.slices.values())

    def only(self, names: Collection[str]) -> "Inputs":
        """Return the image with those of these inputs that are among `names`."""
        return replace(self, names=tuple(name for name in self.names if name == IMAGE or name in names))

    def with_also(self, added: str) -> "Inputs":
        return replace(self, names=tuple(name for name in INPUTS if name == added or name in self.names))

    def without(self, names: Iterable[str]) -> "Inputs":
        return self.only(set(self.names).difference(names))

    def part(self, rows: np.ndarray, name: str) -> np.ndarray:
        """Return a view of one part of `rows`."""
        return next(rows[:, columns] for part, columns in self.slices.items() if part.name == name)

    def narrowed(self, rows: np.ndarray, fewer: "Inputs") -> np.ndarray:
        """Return a copy of `rows` with only the columns of `fewer`."""
        slices = self.slices
        return np.hstack([rows[:, slices[part]] for part in fewer.slices])
