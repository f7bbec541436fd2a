"""A flight against a register: what the register lacks, and which of its rows are gone."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from scipy import ndimage
from scipy.special import expit

from opencity.analysis.change.edges import edges_of, shifts_between
from opencity.analysis.change.flight import Block, blocks_over, in_blocks
from opencity.analysis.change.patches import Patches, find_patches, joined, without_slivers
from opencity.analysis.change.subjects import APPEARED, DISAPPEARED, MOST_LEAD, Thing
from opencity.analysis.change.table import Changes, Limits, Rows, change_table
from opencity.io import burning
from opencity.reporting import Reporter

NOTES = {
    APPEARED: "A lead for a visit: seen, but not in the register",
    DISAPPEARED: "A lead for a visit: in the register, but not seen",
}
_LEAST_LEAD = -1
_HALO = 1.1
_HALO_METRES = 2
_SLIVER_METRES = 2
_NEAR_METRES = 3
_MOST_DEPTH = 4
_WEIGHTS = {"bias": -0.67, "lead": 1, "halo": -2.6, "near": -0.8, "depth": 1.35, "doubt": -1}
"""They give a cell's log odds of being unregistered. A missed building costs 20 times a false lead."""
_LEAST_SEEN = 0.7
"""A row is judged only if so much of it was seen."""
_USUAL_M2 = 30


@dataclass(frozen=True)
class Register:
    """The rows of a layer that are polygons."""

    shapes: np.ndarray
    """These are in the cloud's frame."""
    ids: list[str | None]


@dataclass(frozen=True)
class _Checked:
    """What one block gives."""

    unregistered: Patches
    rows: np.ndarray
    sums: np.ndarray
    """It holds (4, rows): the seen cells, and their sums of lead, probability and cover by trees."""
    cells: int
    shift: float


def check_register(
    subject: Thing, register: Register, area: shapely.Geometry, limits: Limits, reporter: Reporter
) -> Changes:
    """Return the leads in `area`, which is in the cloud's frame."""
    (flight,) = subject.flights
    grid = flight.grid
    shapes = shapely.transform(register.shapes, lambda xy: grid.from_crs(grid.frame.to_crs(xy)))
    work = partial(_check, subject, shapely.STRtree(shapes), limits)
    found = in_blocks(work, subject.flights, blocks_over(grid, area), reporter)
    patches = joined([block.unregistered for block in found])
    sums = np.zeros((4, len(shapes)))
    for block in found:
        sums[:, block.rows] += block.sums
    areas = shapely.area(shapes)
    is_seen = sums[0] >= np.maximum(_LEAST_SEEN * areas - np.sqrt(areas), 1)
    judged = np.flatnonzero(is_seen)
    lead, likely, hidden = sums[1:, judged] / sums[0, judged]
    gone = _confidence_of_gone(lead, likely, hidden, areas[judged])
    kinds = [
        _rows(APPEARED, patches.smoothed(), _confidence_of_new(patches), [None] * len(patches.cells)),
        _rows(DISAPPEARED, shapes[judged], gone, [register.ids[row] for row in judged]),
    ]
    cells = sum(block.cells for block in found)
    shift = sum(block.shift for block in found) / max(cells, 1)
    table = change_table(kinds, grid, limits)
    left_out = round(areas[~is_seen].sum())
    return Changes(table, subject.title, cells, shift, bool(subject.standing), left_out, is_register=True)


def _rows(change: str, outlines: np.ndarray, confidence: np.ndarray, ids: list[str | None]) -> Rows:
    columns = {"change": [change] * len(ids), "register_id": ids, "note": [NOTES[change]] * len(ids)}
    return Rows(outlines, confidence, columns)


def _check(subject: Thing, register: shapely.STRtree, limits: Limits, block: Block) -> _Checked:
    (flight,) = subject.flights
    cells = flight.cells(flight.grid, block.wider)
    lead = subject.lead(cells).clip(-MOST_LEAD, MOST_LEAD)
    likely = expit(lead) * cells.seen
    rows = np.sort(register.query(burning.outline(block.wider)))
    owners = burning.burn(register.geometries[rows], np.arange(len(rows)), -1)(block.wider).astype(int)
    places = shifts_between(
        *(edges_of(it[None].astype(np.float32), cells.seen) for it in (owners >= 0, likely))
    )
    owners = ndimage.map_coordinates(owners, places, order=0, mode="nearest")
    seen = cells.seen & limits.cells(flight.grid, block.wider)
    presence = subject.presence(cells).clip(-MOST_LEAD, MOST_LEAD)
    mask, layers = _unregistered(presence, subject.doubt(cells), owners >= 0, seen)

    def is_wanted(patches: Patches) -> np.ndarray:
        return _confidence_of_new(patches) >= limits.threshold

    patches = find_patches(block, mask, layers, subject.sureness(cells), is_wanted)
    counted = np.where(seen, owners + 1, 0)[block.inside].ravel()
    values = seen, lead, likely, subject.hidden(cells)
    sums = np.array([np.bincount(counted, it[block.inside].ravel(), len(rows) + 1)[1:] for it in values])
    shifts = np.hypot(*(places - np.indices(seen.shape))) * seen
    return _Checked(patches, rows, sums, int(seen[block.inside].sum()), float(shifts[block.inside].sum()))


def _unregistered(
    lead: np.ndarray, doubt: np.ndarray, registered: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the cells that may be missing from the register, and the layers that judge them.

    A roof's eaves reach beyond its footprint, and its score further still. So the cells beside a registered
    shape have no say, and those near it lose some of its lead. A yard is a thin strip, and a building deep.
    """
    halo = ndimage.gaussian_filter(lead.clip(min=0) * registered, _HALO_METRES)
    free = (lead - _HALO * halo > _LEAST_LEAD) & seen & ~ndimage.binary_dilation(registered)
    core = without_slivers(free, _SLIVER_METRES)
    mask = ndimage.binary_dilation(core) & (lead > _LEAST_LEAD) & seen & ~registered
    terms = {
        "bias": 1,
        "lead": lead,
        "halo": halo,
        "near": registered.any() & (ndimage.distance_transform_edt(~registered) <= _NEAR_METRES),
        "depth": ndimage.distance_transform_edt(core).clip(max=_MOST_DEPTH),
        "doubt": doubt,
    }
    return mask, {"core": core, "odds": core * sum(_WEIGHTS[name] * term for name, term in terms.items())}


def _confidence_of_new(patches: Patches) -> np.ndarray:
    odds = patches.sums["odds"] / np.maximum(patches.sums["core"], 1)
    return expit(np.minimum(odds, patches.peaks))


def _confidence_of_gone(
    lead: np.ndarray, likely: np.ndarray, hidden: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """A small shed is often missed, and one under a tree cannot be seen, so neither is soon called gone."""
    return expit(-lead - 1.5 - 4 * likely - 4 * hidden + np.log(areas / _USUAL_M2).clip(max=1))
