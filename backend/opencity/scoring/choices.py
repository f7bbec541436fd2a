"""Examples for a choice among several names, which `classify` and `ask` both learn from."""

from dataclasses import dataclass

import numpy as np

from opencity.scoring.places import Places


@dataclass(frozen=True)
class Choices:
    """Places whose right choice is known."""

    places: Places
    numbers: np.ndarray
    """It holds each place's choice, counted from 0."""


def choice_residuals(scores: np.ndarray, numbers: np.ndarray, margin: float) -> np.ndarray:
    """Return the least change to `scores` (n, choices) that gives each right choice a lead of `margin`."""
    is_own = np.eye(scores.shape[1], dtype=bool)[numbers]
    lacking = (scores - scores[is_own][:, None] + margin).clip(min=0) * ~is_own
    rise = lacking.max(axis=1, keepdims=True) / 2
    return np.where(is_own, rise, -(lacking - rise).clip(min=0))
