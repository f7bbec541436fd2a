"""Connected cells as polygons that carry the sums of some layers, found block by block and then joined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes
from rasterio.windows import Window
from scipy import ndimage, sparse

from opencity.analysis.change.flight import Block

_STEP_METRES = 0.75


@dataclass(frozen=True)
class Patches:
    """Each array has the patches along its last axis."""

    outlines: np.ndarray
    """These are polygons in cell space."""
    cells: np.ndarray
    sums: Mapping[str, np.ndarray]
    peaks: np.ndarray
    """It holds the highest value of one layer."""
    is_cut: np.ndarray
    """It says which may go on in another block."""

    def mean(self, name: str) -> np.ndarray:
        return self.sums[name] / self.cells

    def smoothed(self) -> np.ndarray:
        """Return the outlines without the steps of their cells, and with no trace of the blocks."""
        return shapely.simplify(shapely.normalize(shapely.simplify(self.outlines, 0)), _STEP_METRES)

    def __getitem__(self, which: np.ndarray) -> "Patches":
        sums = {name: values[..., which] for name, values in self.sums.items()}
        return Patches(self.outlines[which], self.cells[which], sums, self.peaks[which], self.is_cut[which])


def find_patches(
    block: Block,
    mask: np.ndarray,
    layers: Mapping[str, np.ndarray],
    peaks: np.ndarray,
    is_wanted: Callable[[Patches], np.ndarray],
) -> Patches:
    """Return the patches of `mask` in the block's own cells. All arrays cover its wider ones.

    Of the whole patches, only those that `is_wanted` picks are outlined.
    """
    labels, count = ndimage.label(mask[block.inside])
    rows, columns = np.nonzero(labels)
    owners = labels[rows, columns] - 1
    members = _members(owners, count)
    sums = {name: it[..., *block.inside][..., rows, columns] @ members for name, it in layers.items()}
    highest = _highest(owners, peaks[block.inside][rows, columns], count)
    rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    is_cut = np.isin(np.arange(count) + 1, rim)
    patches = Patches(np.full(count, None), members.sum(axis=0), sums, highest, is_cut)
    kept = is_cut | is_wanted(patches)
    for shape, label in shapes(labels, np.append(False, kept)[labels], transform=_corner(block.own)):
        patches.outlines[int(label) - 1] = shapely.geometry.shape(shape)
    return patches[kept]


def joined(parts: Sequence[Patches]) -> Patches:
    """Return the patches of all blocks, with those that share a side made into one."""
    outlines, cells, peaks, is_cut = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("outlines", "cells", "peaks", "is_cut")
    )
    cut = np.flatnonzero(is_cut)
    first, second = cut[shapely.STRtree(outlines[cut]).query(outlines[cut])]
    first, second = first[first < second], second[first < second]
    meet = shapely.relate_pattern(outlines[first], outlines[second], "****1****")
    touching = sparse.coo_array((np.ones(meet.sum()), (first[meet], second[meet])), (len(cells),) * 2)
    count, owners = sparse.csgraph.connected_components(touching, directed=False)
    members = _members(owners, count)
    whole = outlines[members.indices[members.indptr[:-1]]]
    for patch in np.flatnonzero(np.diff(members.indptr) > 1):
        whole[patch] = shapely.union_all(outlines[members.indices[slice(*members.indptr[patch : patch + 2])]])
    sums = {name: np.concatenate([it.sums[name] for it in parts], -1) @ members for name in parts[0].sums}
    return Patches(whole, cells @ members, sums, _highest(owners, peaks, count), np.zeros(count, bool))


def without_slivers(mask: np.ndarray, width: int) -> np.ndarray:
    """Return the cells of `mask` that lie in a full square of `width` cells."""
    return ndimage.binary_opening(mask, np.ones((width, width), bool))


def _members(owners: np.ndarray, count: int) -> sparse.csc_array:
    """Return (items, patches), with a 1 where an item belongs to a patch."""
    return sparse.csc_array((np.ones(len(owners)), (np.arange(len(owners)), owners)), (len(owners), count))


def _highest(owners: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    highest = np.full(count, -np.inf)
    np.maximum.at(highest, owners, values)
    return highest


def _corner(window: Window) -> Affine:
    return Affine.translation(window.col_off, window.row_off)
