"""The embeddings of one view's regions, stored small and queried without being unpacked."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class Matrix(Protocol):
    """Rows that need only be multiplied, from either side, and so need never be written out."""

    def __len__(self) -> int: ...

    def __matmul__(self, other: Any, /) -> np.ndarray: ...

    def __rmatmul__(self, other: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Embeddings:
    """Rows in the text space: first the `exact` ones, then `centre + codes @ basis` with each row's scale.

    The regions of one view are so alike that a few dozen directions describe them all.
    """

    exact: np.ndarray
    """It holds (1 + m, dimensions) float16; the first row is the centre, and no region's."""
    codes: np.ndarray
    """It holds (n, rank) int8."""
    basis: np.ndarray
    """It holds (rank, dimensions) int8."""
    scales: np.ndarray
    """It holds (n + rank,) float32, for the rows of `codes` and then of `basis`."""

    @staticmethod
    def of(exact: np.ndarray, reduced: Matrix | None = None, rank: int = 0) -> "Embeddings":
        """Keep the rows `exact` at half precision, and the rows `reduced` in `rank` directions."""
        if reduced is None:
            centre = np.zeros(exact.shape[1], np.float32)
            coordinates = np.empty((0, 0))
            basis = exact[:0]
        else:
            mean = np.full((1, len(reduced)), 1 / len(reduced), np.float32) @ reduced
            centre = mean[0].astype(np.float16).astype(np.float32)
            coordinates, basis = _main_directions(reduced, centre, rank)
        codes, code_scales = _in_bytes(coordinates)
        basis, basis_scales = _in_bytes(basis)
        rows = np.vstack([centre, exact]).astype(np.float16)
        return Embeddings(rows, codes, basis, np.concatenate([code_scales, basis_scales]))

    def __len__(self) -> int:
        return len(self.exact) - 1 + len(self.codes)

    @property
    def nbytes(self) -> int:
        return self.exact.nbytes + self.codes.nbytes + self.basis.nbytes + self.scales.nbytes

    def dot(self, vectors: np.ndarray, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Return the dot products (rows, k) of all rows, or of a range, with `vectors` (k, dimensions).

        Each vector's products lie together in memory, so a maximum or a sum over the vectors is quick.
        """
        whole = len(self.exact) - 1
        stop = len(self) if stop is None else stop
        coded = slice(max(start - whole, 0), max(stop - whole, 0))
        axes = np.empty((len(vectors), len(self.basis) + 1), np.float32)
        axes[:, :-1] = vectors @ self.basis.astype(np.float32).T * self.scales[len(self.codes) :]
        axes[:, -1] = vectors @ self.exact[0].astype(np.float32)
        codes = np.empty((len(self.basis) + 1, coded.stop - coded.start), np.float32)
        codes[:-1] = self.codes[coded].T
        codes[:-1] *= self.scales[coded]
        codes[-1] = 1
        products = axes @ codes
        if start < whole:
            products = np.hstack([vectors @ self.exact[1 + start : 1 + stop].astype(np.float32).T, products])
        return products.T

    def mix(self, weights: np.ndarray) -> np.ndarray:
        """Return weighted sums (k, dimensions) of the rows, for dense or sparse `weights` (k, rows)."""
        code_scales, basis_scales = np.split(self.scales[:, None], [len(self.codes)])
        whole = len(self.exact) - 1
        on_exact = weights[:, :whole]
        on_reduced = weights[:, whole:]
        exact = self.exact.astype(np.float32)
        reduced = (on_reduced @ (self.codes * code_scales)) @ (self.basis * basis_scales)
        return on_exact @ exact[1:] + reduced + np.outer(on_reduced.sum(axis=1), exact[0])


def _main_directions(rows: Matrix, centre: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinates (n, rank) of `rows - centre`, and their orthonormal basis (rank, dimensions).

    It is found by subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    inside = np.random.default_rng(0).standard_normal((len(rows), min(rank + 8, len(rows))), np.float32)
    for _ in range(2):
        span = np.linalg.qr((inside.T @ rows).T - np.outer(centre, inside.sum(axis=0)))[0]
        inside = rows @ span - centre @ span
    turn = np.linalg.eigh(inside.T @ inside)[1][:, ::-1][:, :rank]
    return inside @ turn, (span @ turn).T


def _in_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.abs(rows).max(axis=1, initial=1e-12).astype(np.float32) / 127
    return (rows / scales[:, None]).round().astype(np.int8), scales


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Return the vectors along the last axis scaled to length 1. A zero vector stays one."""
    return rows / np.sqrt(np.einsum("...i,...i", rows, rows) + 1e-12)[..., None]
