"""The labelled rows as the columns that a model is fitted to, and the way back to rows of inputs.

Scales and directions come from the rows' inputs, and never from their labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.utils.extmath import randomized_svd

from opencity.analysis.learning.inputs import Inputs, Part
from opencity.analysis.learning.models import Linear
from opencity.analysis.learning.trees import Trees

_LEAST_DIRECTIONS = 256
_ROWS_A_DIRECTION = 12
"""A feature's own embedding keeps more of its principal directions where there are rows enough."""
_DIRECTIONS_ROUND = 48
_MOST_ROWS_FOR_DIRECTIONS = 3000
_WEIGHT_ROUND = 0.7
_DESCRIPTOR_PENALTY = 10
"""A descriptor or a phrase's score has this penalty, however great that of the embeddings."""
_COPIES_FOR_TREES = 8
"""A tree sees a random tenth of the columns. With copies, most trees see each descriptor."""


@dataclass(frozen=True)
class _Block:
    """Some columns of the design, which are `(part - mean) @ matrix` for one part of a row."""

    part: Part
    mean: np.ndarray
    matrix: np.ndarray
    values: np.ndarray
    is_embedding: bool = False


@dataclass(frozen=True)
class LinearColumns:
    """The columns of one linear model, each with a factor that makes one penalty right for all."""

    inputs: Inputs
    blocks: Sequence[tuple[_Block, float]]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([block.values[rows] * np.float32(factor) for block, factor in self.blocks])

    def unfolded(self, model: Linear) -> Linear:
        """Return the same model for rows of `inputs`."""
        weights = np.zeros((self.inputs.width, len(model.bias)), np.float32)
        bias = model.bias
        ends = np.cumsum([block.matrix.shape[1] for block, _ in self.blocks])
        for (block, factor), own in zip(self.blocks, np.split(model.weights, ends[:-1]), strict=True):
            added = (block.matrix @ own * factor).astype(np.float32)
            weights[self.inputs.slices[block.part]] += added
            bias = bias - block.mean.astype(float) @ added
        return replace(model, weights=weights, bias=bias)


@dataclass(frozen=True)
class TreeColumns:
    """The columns that trees split: the feature's own embedding, and the descriptors as they are."""

    design: "Design"
    inputs: Inputs

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.design.rows[np.ix_(rows, self._places(self.design.inputs))]

    def unfolded(self, model: Trees) -> Trees:
        """Return the same trees for rows of `inputs`."""
        return replace(model, feature=self._places(self.inputs)[model.feature])

    def _places(self, among: Inputs) -> np.ndarray:
        described = [np.r_[among.slices[part]] for part in self.inputs.slices if part.width]
        return np.concatenate([np.arange(among.dimensions), *described * _COPIES_FOR_TREES])


@dataclass(frozen=True)
class Design:
    rows: np.ndarray
    inputs: Inputs
    phrases: np.ndarray | None = None
    """These are directions (k, dimensions), along which an embedding gets a score."""

    @property
    def embeddings(self) -> np.ndarray:
        return self.inputs.part(self.rows, "embedding")

    def linear(self, inputs: Inputs, has_phrases: bool, penalty: float) -> LinearColumns:
        """Return the columns of some of the inputs, for a model with this `penalty`."""
        light = np.sqrt(penalty / _DESCRIPTOR_PENALTY)
        blocks = [*self._blocks, *(self._scores if has_phrases else ())]
        slices = inputs.slices
        return LinearColumns(
            inputs, [(it, 1 if it.is_embedding else light) for it in blocks if it.part in slices]
        )

    @cached_property
    def _blocks(self) -> list[_Block]:
        return [
            self._block(part, np.eye(part.width)) if part.width else self._principal(part)
            for part in self.inputs.slices
        ]

    @cached_property
    def _scores(self) -> list[_Block]:
        if self.phrases is None:
            return []
        parts = [part for part in self.inputs.slices if part.name in ("embedding", "views round")]
        return [self._block(part, self.phrases.T) for part in parts]

    def _block(self, part: Part, directions: np.ndarray) -> _Block:
        own = self.inputs.part(self.rows, part.name)
        mean = own.mean(axis=0, dtype=float).astype(np.float32)
        values = (own - mean) @ directions.astype(np.float32)
        scale = np.maximum(values.std(axis=0), part.least_spread)
        return _Block(part, mean, directions / scale, values / scale)

    def _principal(self, part: Part) -> _Block:
        """Standardise an embedding, and keep the directions in which the rows differ most."""
        own = self.inputs.part(self.rows, part.name)
        mean = own.mean(axis=0, dtype=float).astype(np.float32)
        scale = own.std(axis=0)
        scale = np.maximum(scale, 1e-3 * scale.max() + part.least_spread)
        sample = (own[:: len(own) // _MOST_ROWS_FOR_DIRECTIONS + 1] - mean) / scale
        is_own = part.name == "embedding"
        count = max(_LEAST_DIRECTIONS, len(own) // _ROWS_A_DIRECTION) if is_own else _DIRECTIONS_ROUND
        directions = randomized_svd(sample, min(count, *sample.shape), n_iter=2, random_state=0)[2]
        matrix = directions.T / scale[:, None] * (1 if is_own else _WEIGHT_ROUND)
        return _Block(part, mean, matrix, (own - mean) @ matrix, is_embedding=True)
