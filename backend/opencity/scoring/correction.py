"""Examples on top of a phrase: a correction that is learnt from what the phrase gets wrong at them.

It is kernel ridge regression on the phrase's residuals, over how places depart from the scene's mean. So an
example changes only the places that look like it, and one that the phrase had right changes nothing.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from opencity.cloud.embeddings import unit_length

_MOST_KEPT = 300
"""Beyond this many, those that differ most from each other stand for them all."""
_DIRECTIONS = 48
_SCENE_DIRECTIONS = 144
"""What a scene has beyond so many directions cannot be among the first few once examples are added."""
_LOCALITY = 3.5
"""An example's say falls by a factor of e for each so many-th part of the cosine that is lost."""
_NOISE = 0.1
"""It shrinks what a lone example says, so each residual is enlarged as much."""
_ANCHOR_NOISE = 0.3
_ANCHORS = 200


@dataclass(frozen=True)
class Scene:
    """Embeddings (n, dimensions) of a scene's ordinary points, with what each fit to it needs."""

    sample: np.ndarray

    @cached_property
    def mean(self) -> np.ndarray:
        return self.sample.mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """Return the directions (k, dimensions) in which it varies most, each as long as it varies."""
        return _main_directions((self.sample - self.mean) / math.sqrt(len(self.sample)), _SCENE_DIRECTIONS)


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
        departures: np.ndarray, residuals: np.ndarray, sample: np.ndarray | Scene, sure: np.ndarray
    ) -> "Correction":
        """Learn the `residuals` (n, values) of examples that depart (n, dimensions) from their scene's mean.

        `sample` holds embeddings of this scene's points. Those that are `sure` hold their values in place.
        """
        scene = sample if isinstance(sample, Scene) else Scene(sample)
        kept = _most_different(unit_length(departures), _MOST_KEPT)
        spread = np.vstack([scene.spread, departures[kept] / math.sqrt(4 * len(kept))])
        directions = unit_length(_main_directions(spread, _DIRECTIONS)).astype(np.float32)
        centre = directions @ scene.mean
        anchors = unit_length((scene.sample @ directions.T)[sure] - centre)
        anchors = anchors[_most_different(anchors, _ANCHORS)]
        known = np.vstack([unit_length(departures[kept] @ directions.T), anchors])
        noise = np.repeat([_NOISE, _ANCHOR_NOISE], [len(kept), len(anchors)])
        targets = np.vstack([(1 + _NOISE) * residuals[kept], np.zeros((len(anchors), residuals.shape[1]))])
        weights = linalg.solve(_kernel(known, known) + np.diag(noise), targets, assume_a="pos")
        limits = np.array([residuals.min(axis=0, initial=0), residuals.max(axis=0, initial=0)], np.float32)
        return Correction(directions, centre, known.astype(np.float32), weights.astype(np.float32), limits)

    def __call__(self, products: np.ndarray) -> np.ndarray:
        """Return the corrections (n, values) from dot products (n, k) with `directions`."""
        return (_kernel(unit_length(products - self.centre), self.known) @ self.weights).clip(*self.limits)


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the likeness of each pair of unit rows."""
    products = (_LOCALITY * first) @ second.T
    products -= _LOCALITY
    return np.exp(products, out=products)


def _main_directions(rows: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` right singular vectors of `rows`, each times its singular value."""
    if len(rows) > rows.shape[1]:
        variances, directions = np.linalg.eigh(rows.T @ rows)
        return (directions * np.sqrt(variances.clip(0))).T[-count:]
    return np.linalg.eigh(rows @ rows.T)[1].T[-count:] @ rows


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
