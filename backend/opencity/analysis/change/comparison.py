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
from opencity.analysis.change.subjects import Subject, Thing
from opencity.analysis.change.table import Changes, Limits, Rows, change_table
from opencity.reporting import Reporter

_LEAST_GAIN = 0.4
"""In a patch the probability of what it has become has grown by this much."""
_SLIVER_METRES = 3
"""What is narrower may come from a leaning wall or a shadow."""
_MOST_LEAD = 5
_MOVED_METRES = 1.5
_WEIGHTS = {"bias": -3, "after": 1, "before": -1, "likeness": -8, "size": 1, "moved": 6}
"""They give the log odds of a change from a patch's means."""
_USUAL_M2 = 100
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
        "rise": rise,
        "moved": abs(rise) > _MOVED_METRES,
        "tall": np.maximum(subject.tallness(before), subject.tallness(after)),
    }
    seen &= limits.cells(grid, block.wider)

    def is_wanted(patches: Patches) -> np.ndarray:
        return _confidence(subject, patches) >= limits.threshold

    patches = []
    for kind, (earlier, later) in enumerate(zip(*subject.compared(before, after, rise), strict=True)):
        gain = ndimage.gaussian_filter((expit(later) - expit(earlier)) * seen, 0.7)
        mask = without_slivers((gain > _LEAST_GAIN) & (later > earlier) & seen, _SLIVER_METRES)
        leads = {
            "before": earlier.clip(-_MOST_LEAD, _MOST_LEAD),
            "after": later.clip(-_MOST_LEAD, _MOST_LEAD),
        }
        sureness = subject.sureness(before if kind else after)
        patches.append(find_patches(block, mask, layers | leads, sureness, is_wanted))
    shifts = np.hypot(*(places - np.indices(seen.shape))) * seen
    own = seen[block.inside]
    edges = layers["edges"][:, *block.inside][:, own].sum(axis=1, dtype=float)
    return _Compared(patches, int(own.sum()), float(shifts[block.inside].sum()), edges)


def _rise(before: Cells, after: Cells, seen: np.ndarray) -> np.ndarray:
    """Return the metres by which the surface has risen. What all the ground has done is the datum's doing."""
    datum = np.median((after.ground - before.ground)[seen]) if seen.any() else 0
    return (after.surface - before.surface - datum) * seen


def _confidence(subject: Subject, patches: Patches) -> np.ndarray:
    """Where the surface has moved, the edges may stay, as those of a roof do that has gained a storey."""
    moved = patches.mean("moved")
    edges, lines = likeness(patches.mean("edges"))
    alike = edges if isinstance(subject, Thing) else np.maximum(edges, lines)
    terms = {
        "bias": 1,
        "after": patches.mean("after"),
        "before": patches.mean("before"),
        "likeness": alike.clip(min=0) * (1 - moved),
        "size": np.log(patches.cells / _USUAL_M2).clip(max=1),
        "moved": moved - patches.mean("tall") / 2,
    }
    return expit(np.minimum(sum(_WEIGHTS[name] * term for name, term in terms.items()), patches.peaks))
