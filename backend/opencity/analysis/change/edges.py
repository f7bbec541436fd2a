"""The edges in two pictures: how far one picture lies from the other, and where they show the same things.

Light, season and haze change the colours of a place, but leave most of its edges where they were. The model's
scores are noisy in just the other way, so a change has to show in both.
"""

from itertools import product

import numpy as np
from scipy import ndimage

from opencity.analysis.change.flight import TILE, Cells

MOST_SHIFT = 5
"""Shifts are tried up to this many metres along each axis. One that ends there is not believed."""
_BLACK = 20
"""This is added to a colour before its logarithm is taken, so that the noise in a shadow is no edge."""
_FAINT = 0.05
"""A weaker edge, in the logarithm's units per metre, counts for less."""
_BLUR_METRES = 0.6
_NEAR_METRES = 1.5
_SURROUNDINGS_METRES = 41
_LEAST_PEAK = 0.1
"""A shift is believed where the edges correlate this much better with it than with the average one."""


def edges_of(bands: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the gradients (bands, 2, rows, columns), of nearly unit length wherever they are clear."""
    weight = ndimage.gaussian_filter(seen.astype(np.float32), _BLUR_METRES)
    blurred = ndimage.gaussian_filter(bands * seen, _BLUR_METRES, axes=(1, 2)) / np.maximum(weight, 1e-3)
    gradients = np.stack(np.gradient(blurred, axis=(1, 2)), axis=1) * ndimage.binary_erosion(seen)
    return gradients / np.sqrt((gradients**2).sum(axis=(0, 1)) + _FAINT**2)


def picture_edges(cells: Cells, seen: np.ndarray) -> np.ndarray:
    """Return the edges of lightness, redness and yellowness. A colour cast leaves them as they are."""
    red, green, blue = np.log(cells.colours + _BLACK)
    return edges_of(np.array([(red + green + blue) / 3, red - green, (red + green) / 2 - blue]), seen)


def darkness(cells: Cells) -> np.ndarray:
    """Return the logarithm of how much darker each cell is than its surroundings, and 0 where it is not."""
    light = np.log(cells.colours.mean(axis=0) + _BLACK) * cells.seen
    around, weight = (
        ndimage.uniform_filter(it, _SURROUNDINGS_METRES, float, "constant") for it in (light, cells.seen)
    )
    return (around / np.maximum(weight, 1e-6) - light).clip(min=0)


def shifts_between(moved: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Return for each cell of the edges `fixed` its row and column (2, rows, columns) in the edges `moved`.

    Each tile's shift is found over the five by five tiles round it. Where none is clear, it is 0.
    """
    height, width = fixed.shape[2:]

    def by_tile(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        products = np.einsum("bdrc,bdrc->rc", first, second)
        sums = products.reshape(height // TILE, TILE, -1).sum(axis=1).reshape(height // TILE, -1, TILE)
        return ndimage.gaussian_filter(sums.sum(axis=2), 1.2, mode="constant", radius=2)

    side = 2 * MOST_SHIFT + 1
    padded = np.pad(moved, [(0, 0)] * 2 + [(MOST_SHIFT, MOST_SHIFT)] * 2)
    matches = np.array(
        [
            by_tile(padded[:, :, row : row + height, column : column + width], fixed)
            for row, column in product(range(side), repeat=2)
        ]
    )
    matches /= np.sqrt(by_tile(moved, moved) * by_tile(fixed, fixed)) + 1
    best = matches.argmax(axis=0)
    steps = np.array(np.divmod(best, side)) - MOST_SHIFT
    is_clear = (matches.max(axis=0) - matches.mean(axis=0) > _LEAST_PEAK) & (abs(steps) < MOST_SHIFT).all(0)
    shifts = []
    for step, stride in zip(steps, (side, 1), strict=True):
        lower, peak, upper = (
            np.take_along_axis(matches, ((best + offset) % len(matches))[None], 0)[0]
            for offset in (-stride, 0, stride)
        )
        between = (upper - lower) / (2 * (2 * peak - lower - upper) + 1e-9)  # The top of a parabola.
        by_cell = ndimage.zoom(
            np.where(is_clear, step + between, 0), TILE, order=1, mode="nearest", grid_mode=True
        )
        shifts.append(by_cell)
    return np.indices((height, width)) + np.array(shifts)


def shared_edges(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (4, rows, columns), whose means over a patch `likeness` takes.

    Each cell has some of its neighbours' values, so that a patch has the edges along its outline too.
    """
    doubled = [_doubled(edges) for edges in (first, second)]
    layers = [
        (first * second).sum(axis=(0, 1)),
        (doubled[0] * doubled[1]).sum(axis=0),
        (first**2).sum(axis=(0, 1)),
        (second**2).sum(axis=(0, 1)),
    ]
    return ndimage.gaussian_filter(np.array(layers), _NEAR_METRES, axes=(1, 2))


def likeness(means: np.ndarray) -> np.ndarray:
    """Return two correlations (2, patches): of the edges, and of their lines, whichever side is brighter.

    A roof that was white and is now black keeps the second.
    """
    return means[:2] / (np.sqrt(means[2] * means[3]) + 1e-3)


def _doubled(edges: np.ndarray) -> np.ndarray:
    """Return vectors (2, rows, columns) at twice the edges' angles, so that opposite ones are the same."""
    down, right = edges.swapaxes(0, 1)
    length = np.sqrt((edges**2).sum(axis=(0, 1))) + 1e-6
    return np.array([(right**2 - down**2).sum(axis=0), 2 * (right * down).sum(axis=0)]) / length
