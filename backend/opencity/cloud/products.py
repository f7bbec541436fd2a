"""Dot products with the embeddings of several views at once.

They equal those of each view in turn. But threads queue for Python's lock after every call to NumPy, so here
a view has little more than its matrix products to itself, and all else is done once. A shared product would
round differently with a view's place among the others, and a part of a map would then not equal the whole.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from opencity.cloud.embeddings import Embeddings
from opencity.cloud.view import Regions


def region_products(views: Sequence[Embeddings], vectors: np.ndarray) -> np.ndarray:
    """Return the products (rows + 1, k) of the rows of all `views` with `vectors`, and a last row of NaN."""
    columns = np.ascontiguousarray(vectors.T, np.float32)
    sizes = [len(view) for view in views]
    products = np.full((sum(sizes) + 1, len(vectors)), np.nan, np.float32)
    scales = np.ones(len(products), np.float32)
    centres = np.zeros((len(views), len(vectors)), np.float32)
    exact_rows = []
    for view, end, centre in zip(views, accumulate(sizes), centres, strict=True):
        count = len(view.codes)
        axes = view.basis.astype(np.float32) @ columns
        axes *= view.scales[count:, None]
        np.matmul(view.codes.astype(np.float32), axes, out=products[end - count : end])
        scales[end - count : end] = view.scales[:count]
        exact = view.exact.astype(np.float32) @ columns
        centre[:] = exact[0]
        exact_rows.append((slice(end - len(view), end - count), exact[1:]))
    products *= scales[:, None]
    products[:-1] += centres.repeat(sizes, axis=0)
    for rows, exact in exact_rows:
        products[rows] = exact
    return products


def region_rows(views: Sequence[Regions], levels: Sequence[int]) -> np.ndarray:
    """Return (levels, patches): for the patches of all `views`, the row among all their embeddings, or -1."""
    sizes = np.array([view.rows.shape[1] for view in views], int)
    own = np.full((max(levels) + 1, sizes.sum()), -1, np.int16)
    for view, end in zip(views, sizes.cumsum().tolist(), strict=True):
        stored = view.rows[: len(own)]
        own[: len(stored), end - stored.shape[1] : end] = stored
    own = own[list(levels)]
    counts = np.array([len(view.embeddings) for view in views], np.intp)
    rows = own + (counts.cumsum() - counts).repeat(sizes)
    rows[own < 0] = -1
    return rows


def patch_products(
    views: Sequence[Regions], vectors: np.ndarray, levels: Sequence[int]
) -> list[np.ndarray] | None:
    """Return each view's products (patches, k) as the mean over `levels`, and NaN for a patch with none.

    If any patch has only some of the levels, no such mean can stand for it, and the result is None.
    """
    rows = region_rows(views, levels)
    if ((rows >= 0) != (rows[0] >= 0)).any():
        return None
    products = region_products([view.embeddings for view in views], vectors / len(levels))
    means = products.take(rows[0], axis=0)
    for row in rows[1:]:
        means += products.take(row, axis=0)
    return np.split(means, np.cumsum([view.rows.shape[1] for view in views[:-1]], dtype=int))
