"""From a view's tokens to the embeddings of its regions, at three sizes.

A token is 3 m wide, noisy, and tinted by its neighbours. So a region takes the tokens not only of its own
pixels, but of all patches nearby that have its colour, grain and height. That removes the noise and keeps
the edges of roofs, crowns and roads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from opencity.building.fast.superpixels import Superpixels
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.view import Regions

_REACHES = 4
"""So many times its reach away, a patch has less than a thousandth of a say in a region, and is left out."""
_BLOCK_METRES = 32

_Block = tuple[np.ndarray, np.ndarray, np.ndarray]
"""These are some regions that lie together, the patches near them, and the weights (regions, patches)."""


@dataclass(frozen=True)
class RegionPooling:
    patch_metres: float
    patches_a_region: Sequence[int]
    """It is for levels 1 to 3, as is `reach_metres`."""
    reach_metres: Sequence[float]
    lightness: float
    """At this difference, and at each of the next three, a patch's weight has fallen to 0.6."""
    chroma: float
    grain: float
    height_metres: float
    rank: int

    def regions(self, patches: Superpixels, whole: np.ndarray, tokens: np.ndarray) -> Regions:
        """Level 0 is `whole`. The others pool `tokens` (size, size, dimensions)."""
        centred = patches.descriptors - patches.descriptors.mean(axis=0)
        rows = [np.zeros(len(patches.areas), int)]
        blocks = []
        count = 0
        for size, reach in zip(self.patches_a_region, self.reach_metres, strict=True):
            widths = [self.lightness, self.chroma, self.chroma, self.grain, self.height_metres, reach, reach]
            descriptors = centred / np.array(widths, np.float32)
            members, centres = _grouped(descriptors, size)
            for own, near, weights in _blocks(descriptors, centres, _BLOCK_METRES / reach):
                weights /= (weights @ patches.areas[near])[:, None]
                blocks.append((own + count, near, weights))
            rows.append(1 + count + members)
            count += len(centres)
        sums = _tokens_under(patches, len(tokens)) @ tokens.reshape(-1, tokens.shape[2])
        return Regions(np.array(rows), Embeddings.of(whole[None], _Pooled(count, blocks, sums), self.rank))


@dataclass(frozen=True)
class _Pooled:
    """The regions' embeddings, as weights times the patches' sums of tokens.

    Only a few dozen of their directions are stored, so working them out would be most of the time wasted.
    """

    count: int
    blocks: Sequence[_Block]
    sums: np.ndarray
    __array_ufunc__ = None  # An array on the left then leaves the product to this class.

    def __len__(self) -> int:
        return self.count

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        on_patches = self.sums @ other
        product = np.empty((self.count, other.shape[1]), np.float32)
        for own, near, weights in self.blocks:
            product[own] = weights @ on_patches[near]
        return product

    def __rmatmul__(self, other: np.ndarray) -> np.ndarray:
        on_patches = np.zeros((len(self.sums), len(other)), np.float32)
        for own, near, weights in self.blocks:
            on_patches[near] += weights.T @ other.T[own]
        return on_patches.T @ self.sums


def _blocks(descriptors: np.ndarray, centres: np.ndarray, side: float) -> Iterator[_Block]:
    """Yield the regions by squares of the image. The last two descriptors, and `side`, are in reaches."""
    squares = np.unique(centres[:, -2:] // side, axis=0, return_inverse=True)[1].ravel()
    right, down = np.ascontiguousarray(descriptors[:, -2:].T)
    for square in range(squares.max() + 1):
        own = np.flatnonzero(squares == square)
        low = centres[own, -2:].min(axis=0)
        high = centres[own, -2:].max(axis=0)
        away = np.hypot(right - right.clip(low[0], high[0]), down - down.clip(low[1], high[1]))
        near = np.flatnonzero(away <= away.min() + _REACHES)
        weights = _closeness(centres[own], descriptors[near])
        yield own, near, np.exp(np.maximum(weights, -40, out=weights), out=weights)


def _tokens_under(patches: Superpixels, size: int) -> sparse.csr_array:
    """Return (patches, tokens): the pixels that each pair shares."""
    rows, columns = np.nonzero(patches.labels >= 0)
    token = rows * size // len(patches.labels) * size + columns * size // len(patches.labels)
    pairs = np.ones(len(rows), np.float32), (patches.labels[rows, columns], token)
    return sparse.csr_array(pairs, (len(patches.areas), size * size))


def _grouped(descriptors: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's region, and the regions' mean descriptors: k-means with about `size` patches to a
    region.
    """
    members = np.arange(len(descriptors))
    centres = descriptors[::size]
    for _ in range(2 if size > 1 else 0):
        members = np.unique(_closeness(descriptors, centres).argmax(axis=1), return_inverse=True)[1]
        sums = np.column_stack([np.bincount(members, trait) for trait in descriptors.T])
        centres = (sums / np.bincount(members)[:, None]).astype(np.float32)
    return members, centres


def _closeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return minus half the squared distance between each pair of rows."""
    left = np.column_stack([first, -(first**2).sum(axis=1) / 2, np.ones(len(first), np.float32)])
    right = np.column_stack([second, np.ones(len(second), np.float32), -(second**2).sum(axis=1) / 2])
    return left @ right.T
