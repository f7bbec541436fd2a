"""Each piece's weight: its floor area, times how residential it looks."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from opencity.analysis.disaggregation.learning import LEAST_ZONES, learnt
from opencity.analysis.disaggregation.measured import LEAST_SEEN, Measured
from opencity.analysis.disaggregation.uses import steadied
from opencity.reporting import Reporter

_ROOF_TRUST = 0.5
"""The look of a roof alone is more extreme than that of a whole plot, and more often wrong."""
_PLOT_COVER = 0.2
"""Land that has less of its area under roofs is taken to be plots of this cover, and open country."""


@dataclass(frozen=True)
class Weights:
    """Each array has an entry for each piece."""

    values: np.ndarray
    """A piece of which too little was seen has NaN."""
    sizes: np.ndarray
    """These are known without the cloud, and stand in for `values` where there are none."""
    how: str
    """It says in words what the values are."""


def weigh(
    measured: Measured, method: str, footprints: bool, totals: np.ndarray, reporter: Reporter
) -> Weights:
    """Return the weights by `method`: area, floor-area, homes, or auto, which may learn from `totals`.

    `footprints` count whole, even under trees. Other targets count by the roofs that were seen on them.
    """
    pieces = measured.pieces
    survey = measured.of_pieces
    seen_m2 = np.where(survey.seen > LEAST_SEEN, pieces.square_metres, np.nan)
    if method == "area":
        return Weights(seen_m2, pieces.square_metres, "area")
    given = measured.targets.floors[pieces.target]
    floors = np.where(np.isnan(given), survey.floors, given)
    has_floors = bool(np.isfinite(floors).any())
    how = "the footprints' area" if footprints else "the area of the roofs seen"
    if has_floors:
        how += " × floors from " + ("the field" if np.isfinite(given).any() else "the cloud's heights")
    floor_m2 = seen_m2 * (1 if footprints else survey.built) * _filled(floors)
    weights = Weights(floor_m2, pieces.square_metres * _filled(given), how)
    if method == "floor-area":
        return weights
    centres = shapely.get_coordinates(shapely.centroid(pieces.shapes))
    looks = steadied(survey.looks, pieces.square_metres * survey.seen * survey.built, centres)
    residents = floor_m2 * measured.uses.residents(looks * (_ROOF_TRUST if footprints else 1), has_floors)
    if not (footprints or has_floors):
        # Residents rise only with the root of a plot's cover: trees hide houses, and halls fill their plots.
        residents /= np.sqrt(survey.built.clip(min=_PLOT_COVER))
    weights = replace(weights, values=residents, how=f"{how} × how residential it looks")
    return _taught(weights, looks, pieces.zone, totals, reporter) if method == "auto" else weights


def _filled(floors: np.ndarray) -> np.ndarray:
    return np.nan_to_num(floors, nan=np.nanmedian(floors) if np.isfinite(floors).any() else 1)


def _taught(
    weights: Weights, looks: np.ndarray, zone: np.ndarray, totals: np.ndarray, reporter: Reporter
) -> Weights:
    values, validation = learnt(np.nan_to_num(weights.values), looks, zone, totals)
    if validation is None:
        reporter.info(
            f"Nothing is learnt from the totals. That takes {LEAST_ZONES} zones that were seen whole."
        )
        return weights
    reporter.info(
        f"The totals of {validation.zones:,} held-out zones are off by {validation.after:.0%} with weights "
        f"learnt from the others, and by {validation.before:.0%} without. What was learnt is "
        + ("used." if validation.helps else "not used, as the gain is not clear.")
    )
    if not validation.helps:
        return weights
    values = np.where(np.isnan(weights.values), np.nan, values)
    return replace(weights, values=values, how=f"{weights.how}, as learnt from the totals")
