"""Each piece's weight: its floor area, times how residential it looks."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.disaggregation.learning import LEAST_ZONES, learnt
from opencity.analysis.disaggregation.pieces import Pieces
from opencity.analysis.disaggregation.survey import Survey
from opencity.analysis.disaggregation.targets import Targets
from opencity.analysis.disaggregation.uses import Uses, steadied
from opencity.reporting import Reporter

LEAST_SEEN = 0.25
"""From this share on, the part that was seen stands for the whole."""
_FOOTPRINT_BUILT = 0.5
_FOOTPRINT_M2 = 2000
_FOOTPRINTS_COVER = 0.7


@dataclass(frozen=True)
class Weights:
    values: np.ndarray
    """There is one for each piece, which is NaN where too little of it was seen."""
    how: str
    """It says in words what they are."""


def are_footprints(targets: Targets, pieces: Pieces, measured: Survey, zones: np.ndarray) -> bool:
    """Return whether the targets are outlines of buildings: small, mostly roof, and with room between."""
    seen = (measured.seen >= LEAST_SEEN) & (shapely.get_dimensions(targets.shapes[pieces.target]) == 2)
    if targets.are_found or not seen.any():
        return targets.are_found
    return bool(
        np.median(measured.built[seen]) >= _FOOTPRINT_BUILT
        and np.median(pieces.square_metres[seen]) < _FOOTPRINT_M2
        and pieces.square_metres.sum() < _FOOTPRINTS_COVER * shapely.area(zones[np.unique(pieces.zone)]).sum()
    )


def weigh(
    method: str,
    pieces: Pieces,
    measured: Survey,
    given_floors: np.ndarray,
    footprints: bool,
    uses: Uses,
    totals: np.ndarray,
    reporter: Reporter,
) -> Weights:
    """Return the weights by `method`: area, floor-area, homes, or auto, which may learn from `totals`.

    `footprints` count whole, even under trees. Other targets count by the roofs that were seen on them.
    """
    unseen = np.where(measured.seen >= LEAST_SEEN, 1, np.nan)
    if method == "area":
        return Weights(pieces.square_metres * unseen, "area")
    floors = np.where(np.isnan(given_floors), measured.floors, given_floors)
    has_floors = bool(np.isfinite(floors).any())
    floors = np.nan_to_num(floors, nan=np.nanmedian(floors) if has_floors else 1)
    roof_m2 = pieces.square_metres * measured.built
    weights = (pieces.square_metres if footprints else roof_m2) * floors
    how = "the footprints' area" if footprints else "the area of the roofs seen"
    if has_floors:
        how += " × floors, from " + (
            "the field" if np.isfinite(given_floors).any() else "the cloud's heights"
        )
    if method == "floor-area":
        return Weights(weights * unseen, how)
    looks = steadied(
        measured.looks, roof_m2 * measured.seen, shapely.get_coordinates(shapely.centroid(pieces.shapes))
    )
    weights *= uses.residents(looks, has_floors)
    how += ", × how residential it looks"
    if method == "auto":
        weights, validation = learnt(np.nan_to_num(weights * unseen), looks, pieces.zone, totals)
        if validation is None:
            reporter.info(f"Nothing is learnt from the totals, which takes {LEAST_ZONES} zones seen whole.")
        else:
            reporter.info(
                f"The totals of {validation.zones:,} held-out zones are off by {validation.after:.0%} with "
                f"weights learnt from the others, and by {validation.before:.0%} without. So what was learnt "
                f"is {'used' if validation.helps else 'not used: the gain is not clear'}."
            )
            how += ", as learnt from the totals" * bool(validation.helps)
    return Weights(weights * unseen, how)
