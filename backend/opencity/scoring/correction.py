"""Examples on top of a phrase: a correction that is learnt from what the phrase gets wrong at them.

It is kernel ridge regression on the phrase's residuals, over how places depart from the scene's mean. So an
example changes only the places that look like it, and one that the phrase had right changes nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from opencity.cloud.embeddings import unit_length

_MOST_KEPT = 300
"""Beyond this many, those that differ most from each other stand for them all."""
_DIRECTIONS = 48
_LOCALITY = 3.5
"""An example's say falls by a factor of e for each so many-th part of the cosine that is lost."""
_NOISE = 0.1
"""It shrinks what a lone example says, so each residual is enlarged as much."""
_ANCHOR_NOISE = 0.3
_ANCHORS = 200


@dataclass(frozen=True)
class Correction:
    """What to add to some values at each place."""

    directions: np.ndarray
    """It holds (k, dimensions). The embeddings' dot products with these go into a call."""
    centre: np.ndarray
    known: np.ndarray
    weights: np.ndarray
    limits: np.ndarray
    """No value is moved further down or up than at an example. So counter-examples alone never add a find."""

    @staticmethod
    def fit(
        departures: np.ndarray, residuals: np.ndarray, sample: np.ndarray, sure: np.ndarray
    ) -> "Correction":
        """Learn the `residuals` (n, values) of examples that depart (n, dimensions) from their scene's mean.

        `sample` holds embeddings of this scene's points. Those that are `sure` hold their values in place.
        """
        mean = sample.mean(axis=0)
        kept = _most_different(unit_length(departures), _MOST_KEPT)
        spread = np.vstack(
            [(sample - mean) / np.sqrt(len(sample)), departures[kept] / np.sqrt(4 * len(kept))]
        )
        largest = max(len(mean) - _DIRECTIONS, 0), len(mean) - 1
        directions = linalg.eigh(spread.T @ spread, subset_by_index=largest)[1].T
        anchors = unit_length((sample[sure] - mean) @ directions.T)
        anchors = anchors[_most_different(anchors, _ANCHORS)]
        known = np.vstack([unit_length(departures[kept] @ directions.T), anchors])
        noise = np.repeat([_NOISE, _ANCHOR_NOISE], [len(kept), len(anchors)])
        targets = np.vstack([(1 + _NOISE) * residuals[kept], np.zeros((len(anchors), residuals.shape[1]))])
        weights = linalg.solve(_kernel(known, known) + np.diag(noise), targets, assume_a="pos")
        limits = np.array([residuals.min(axis=0, initial=0), residuals.max(axis=0, initial=0)], np.float32)
        return Correction(directions, directions @ mean, known, weights.astype(np.float32), limits)

    def __call__(self, products: np.ndarray) -> np.ndarray:
        """Return the corrections (n, values) from dot products (n, k) with `directions`."""
        return (_kernel(unit_length(products - self.centre), self.known) @ self.weights).clip(*self.limits)


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(_LOCALITY * (first @ second.T - 1))


def _most_different(rows: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` of the unit `rows`, each as far as can be from those before it."""
    if len(rows) <= count:
        return np.arange(len(rows))
    chosen = [0]
    closeness = rows @ rows[0]
    while len(chosen) < count:
        chosen.append(int(closeness.argmin()))
        closeness = np.maximum(closeness, rows @ rows[chosen[-1]])
    return np.array(chosen)
