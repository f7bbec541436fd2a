"""Random numbers that let a thing look the same each time that it is painted."""

from collections.abc import Hashable
from copy import deepcopy

import numpy as np


class Draws:
    """One stream of random numbers, which remembers where each thing began to draw from it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._starts: dict[Hashable, np.random.Generator] = {}

    def of(self, thing: Hashable) -> np.random.Generator:
        """Return the stream for a new thing, and for a known one a copy that repeats its numbers."""
        if thing in self._starts:
            return deepcopy(self._starts[thing])
        self._starts[thing] = deepcopy(self.rng)
        return self.rng
