"""Two flights of one place, compared block by block."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from scipy import ndimage
from scipy.special import expit

from opencity.analysis.change.edges import MOST_SHIFT, likeness, picture_edges, shared_edges, shifts_between
from opencity.analysis.change.flight import Block, Cells, blocks_over, in_blocks
from opencity.analysis.change.patches import Patches, find_patches, joined, without_slivers
from opencity.analysis.change.subjects import Subject
from opencity.analysis.change.table import Changes, Limits, Rows, change_table
from opencity.reporting import Reporter

_LEAST_GAIN = 2
"""In a changed cell the two leads differ by this much."""
_MOST_ALIKE = 0.4
_NEARBY_METRES = 2.5
"""And the edges round it are less alike than that."""
_CLEAR_GAIN = 4
_GROWTH_METRES = 8
"""A change reaches so far into cells whose leads differ by this much, whatever their edges."""
_HALO_METRES = 4
_SLIVER_METRES = 3
"""What is narrower may come from a leaning wall or a shadow."""
_SURE_LEAD = 5
"""Leads are cut off here, so that one very sure date cannot make up for a doubtful one."""
_MOVED_METRES = 1.5
_WEIGHTS = {
    "bias": -0.6,
    "present": 0.3,
    "absent": -0.4,
    "likeness": -6.5,
    "size": 1.5,
    "hidden": -1.2,
    "moved": 6,
}
"""They give the log odds of a change from a patch's means."""
_LEAST_ALIKE = 0.12


@dataclass(frozen=True)
class _Compared:
    """What one block gives."""

    patches: list[Patches]
    """There is one entry for each kind of change."""
    cells: int
    shift: float
    """This is the sum over those cells of the metres between the dates."""
    edges: np.ndarray
    """These are their sums of `shared_edges`."""


def compare_flights(subject: Subject, area: shapely.Geometry, limits: Limits, reporter: Reporter) -> Changes:
    """Return the changes in `area`, which is in the later cloud's frame and lies on both clouds."""
    grid = subject.flights[-1].grid
    blocks = blocks_over(grid, area)
    found = in_blocks(partial(_compare, subject, limits), subject.flights, blocks, reporter)
    rows = []
    for kind, parts in enumerate(zip(*(block.patches for block in found), strict=True)):
        patches = joined(parts)
        columns = subject.names(kind, patches.mean("earlier scores"), patches.mean("later scores"))
        rise = {"rise_m": patches.mean("rise").round(1)} if subject.standing else {}
        rows.append(Rows(patches.smoothed(), _confidence(subject, patches), {**columns, **rise}))
    cells = sum(block.cells for block in found)
    shift = sum(block.shift for block in found) / max(cells, 1)
    if cells and likeness(np.sum([block.edges for block in found], axis=0))[0] < _LEAST_ALIKE:
        reporter.warn(
            "The two flights have hardly an edge in common. Unless nearly all was rebuilt, they lie over "
            f"{MOST_SHIFT - 1} m apart, and most of these changes are false. Check that the images line up."
        )
    return Changes(change_table(rows, grid, limits), subject.title, cells, shift, bool(subject.standing))


def _compare(subject: Subject, limits: Limits, block: Block) -> _Compared:
    grid = subject.flights[-1].grid
    before, after = (flight.cells(grid, block.wider) for flight in subject.flights)
    seen = before.seen & after.seen
    places = shifts_between(picture_edges(before, seen), picture_edges(after, seen))
    before = before.at(places)
    seen = before.seen & after.seen
    rise = _rise(before, after, seen)
    layers = {
        "edges": shared_edges(picture_edges(before, seen), picture_edges(after, seen)),
        "earlier scores": before.scores,
        "later scores": after.scores,
        "hidden": np.maximum(subject.hidden(before), subject.hidden(after)),
        "rise": rise,
        "moved": abs(rise) > _MOVED_METRES,
        "tall": np.maximum(subject.tallness(before), subject.tallness(after)),
    }
    seen &= limits.cells(grid, block.wider)

    def is_wanted(patches: Patches) -> np.ndarray:
        return _confidence(subject, patches) >= limits.threshold

    nearby = ndimage.gaussian_filter(layers["edges"], _NEARBY_METRES, axes=(1, 2))
    differs = seen & ((_alike(subject, nearby) < _MOST_ALIKE) | layers["moved"])
    # Beside a surface that has moved, the heights give a sharper outline than the scores.
    beside = ndimage.binary_dilation(
        without_slivers(layers["moved"], _SLIVER_METRES), iterations=_HALO_METRES
    )
    allowed = seen & ~(beside & ~layers["moved"] & (layers["tall"] > 0.5))
    sureness = np.maximum(subject.sureness(before), subject.sureness(after))
    patches = []
    for leads in subject.kinds(before, after, rise):
        present, absent = np.clip(leads, -_SURE_LEAD, _SURE_LEAD)
        possible = _stands_out(subject, leads[0], allowed) & (absent < subject.most_absent)
        mask = _changed_cells(np.where(possible, present - absent, 0), differs)
        own_layers = layers | {"present": present, "absent": absent}
        patches.append(find_patches(block, mask, own_layers, sureness, is_wanted))
    shifts = np.hypot(*(places - np.indices(seen.shape))) * seen
    own = seen[block.inside]
    edges = layers["edges"][:, *block.inside][:, own].sum(axis=1, dtype=float)
    return _Compared(patches, int(own.sum()), float(shifts[block.inside].sum()), edges)


def _rise(before: Cells, after: Cells, seen: np.ndarray) -> np.ndarray:
    """Return the metres by which the surface has risen. What all the ground has done is the datum's doing."""
    datum = np.median((after.ground - before.ground)[seen]) if seen.any() else 0
    return (after.surface - before.surface - datum) * seen


def _changed_cells(gain: np.ndarray, differs: np.ndarray) -> np.ndarray:
    """Return where both the scores and the edges differ, and the cells nearby whose scores leave no doubt.

    A new roof may have a ridge where the field had a furrow, and would else have a hole there.
    """
    cores = without_slivers(differs & (gain > _LEAST_GAIN), _SLIVER_METRES)
    clear = without_slivers(gain > _CLEAR_GAIN, _SLIVER_METRES)
    return ndimage.binary_dilation(cores, iterations=_GROWTH_METRES, mask=clear)


def _stands_out(subject: Subject, lead: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return where the thing is. Beside a strong lead, a weak one is only its halo."""
    above = np.where(seen, lead.clip(max=2 * _SURE_LEAD) - subject.least_present + 1, 0)
    return (above > 1) & (above > ndimage.maximum_filter(above, 2 * _HALO_METRES + 1) / 2)


def _alike(subject: Subject, shared: np.ndarray) -> np.ndarray:
    edges, lines = likeness(shared)
    return np.maximum(edges, lines) if subject.ignores_colour else edges


def _confidence(subject: Subject, patches: Patches) -> np.ndarray:
    """Return the confidence of each patch.

    Where the surface has moved, the edges may stay, as those of a roof do that has gained a storey. A small
    patch that one date has under a crown is often there on both.
    """
    moved = patches.mean("moved")
    size = np.log(patches.cells / subject.usual_m2).clip(-1.25, 1)
    terms = {
        "bias": 1,
        "present": patches.mean("present"),
        "absent": patches.mean("absent"),
        "likeness": _alike(subject, patches.mean("edges")).clip(min=0) * (1 - moved),
        "size": size,
        "hidden": patches.mean("hidden") * (1 - size.clip(min=0)),
        "moved": moved - patches.mean("tall") / 2,
    }
    return expit(np.minimum(sum(_WEIGHTS[name] * term for name, term in terms.items()), patches.peaks))
