"""From a view's tokens to the embeddings of its regions, at three sizes.

A token is 3 m wide, noisy, and tinted by its neighbours. So a region takes the tokens not only of its own
pixels, but of all patches nearby that have its colour, grain and height. That removes the noise and keeps
the edges of roofs, crowns and roads.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from opencity.building.fast.superpixels import Superpixels
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.view import Regions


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
        under = _tokens_under(patches, len(tokens))
        rows = [np.zeros(len(patches.areas), int)]
        weights = []
        start = 1
        for size, reach in zip(self.patches_a_region, self.reach_metres, strict=True):
            widths = [self.lightness, self.chroma, self.chroma, self.grain, self.height_metres, reach, reach]
            descriptors = (patches.descriptors - patches.descriptors.mean(axis=0)) / np.array(
                widths, np.float32
            )
            members, centres = _grouped(descriptors, size)
            weights.append(np.exp(_closeness(descriptors, centres).clip(min=-40)))
            rows.append(members + start)
            start += len(centres)
        on_tokens = (under.T @ np.hstack(weights)).T
        on_tokens /= on_tokens.sum(axis=1, keepdims=True)
        embeddings = on_tokens @ tokens.reshape(-1, tokens.shape[2])
        return Regions(np.array(rows), Embeddings.of(whole[None], embeddings, self.rank))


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
    products = first @ second.T
    products -= (first**2).sum(axis=1)[:, None] / 2
    products -= (second**2).sum(axis=1) / 2
    return products
