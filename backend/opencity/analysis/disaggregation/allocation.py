"""Dividing each zone's count among its pieces. What they do not get is the zone's unplaced rest."""

import numpy as np


def shares(weights: np.ndarray, sizes: np.ndarray, zone: np.ndarray) -> np.ndarray:
    """Return each piece's share of its zone. In every zone they add up to 1.

    A piece whose weight is NaN gets the zone's mean for its size. A zone with no weight goes by size alone.
    """
    known = np.isfinite(weights)
    weights = np.where(known, weights, 0)
    rates = _ratio(np.bincount(zone, weights), np.bincount(zone, sizes * known))[zone]
    weights = np.where(rates > 0, np.where(known, weights, rates * sizes), sizes)
    return weights / np.bincount(zone, weights)[zone]


def whole_numbers(amounts: np.ndarray, zone: np.ndarray) -> np.ndarray:
    """Round `amounts` by largest remainders, so that each zone's sum is its own sum, rounded."""
    floors = np.floor(amounts)
    spare = np.round(np.bincount(zone, amounts)) - np.bincount(zone, floors)
    order = np.lexsort([floors - amounts, zone])
    ranks = np.empty(len(zone), int)
    ranks[order] = np.arange(len(zone)) - np.searchsorted(zone[order], zone[order])
    return floors + (ranks < spare[zone])


def _ratio(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.divide(sums, sizes, out=np.zeros(len(sums)), where=sizes > 0)
