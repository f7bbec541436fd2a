"""From zones and targets to an estimate for each target, and an account of each zone's count."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.disaggregation.allocation import shares, whole_numbers
from opencity.analysis.disaggregation.pieces import Pieces, cut
from opencity.analysis.disaggregation.survey import Survey, survey
from opencity.analysis.disaggregation.targets import Targets
from opencity.analysis.disaggregation.uses import Uses
from opencity.analysis.disaggregation.weights import LEAST_SEEN, are_footprints, weigh
from opencity.analysis.disaggregation.zones import Zones
from opencity.cloud.placed import reach
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.columns import Columns
from opencity.reporting import Reporter

NO_TARGET = "no target lies in the zone"
NOT_SEEN = "the cloud has not seen all of the zone's targets"
ELSEWHERE = "it belongs to buildings outside the targets"

_SEEN_WHOLE = 0.95
_LEAST_HELD = 0.5
"""Targets that hold less of a zone's buildings are probably not all that it has."""


@dataclass(frozen=True)
class Method:
    """These are the options of the same names."""

    weights: str
    targets_are: str
    share: str
    whole_numbers: bool


@dataclass(frozen=True)
class Spread:
    """In every zone that has a count, `placed` and `unplaced` add up to it. In the others they are NaN."""

    estimates: np.ndarray
    """There is one for each target. It is NaN for one that was not seen, or lies in no zone with a count."""
    placed: np.ndarray
    unplaced: np.ndarray
    reasons: np.ndarray
    """Each says why some of a zone's count was not placed, or is None."""
    how: str
    is_whole: bool

    def target_columns(self) -> Columns:
        return {"estimate": self._stored(self.estimates)}

    def zone_columns(self) -> Columns:
        numbers = {"placed": self._stored(self.placed), "unplaced": self._stored(self.unplaced)}
        return numbers | {"reason": self.reasons}

    def totals(self) -> dict[str, float]:
        placed, unplaced = (float(np.nansum(it).round(6)) for it in (self.placed, self.unplaced))
        return {"total": round(placed + unplaced, 6), "placed": placed, "unplaced": unplaced}

    def _stored(self, values: np.ndarray) -> np.ndarray:
        return (
            np.ma.array(np.nan_to_num(values), np.int64, mask=np.isnan(values)) if self.is_whole else values
        )


@dataclass(frozen=True)
class Measured:
    """The targets' pieces in the zones that have a count, with what the cloud shows of both."""

    zones: Zones
    targets: Targets
    pieces: Pieces
    of_pieces: Survey
    of_zones: Survey

    @staticmethod
    def of(cloud: StoredCloud, zones: Zones, targets: Targets, uses: Uses, reporter: Reporter) -> "Measured":
        cutting, surveying = reporter.split(1, 9)
        cutting.progress("Cutting the targets along the zones", 0)
        for rows in (zones, targets):
            if not shapely.intersects(reach(cloud), rows.shapes).any():
                raise rows.layer.apart_from(cloud.path, cloud.frame.crs, cloud.box.in_crs(cloud.frame))
        pieces = cut(targets.shapes, np.where(np.isnan(zones.counts), np.array(None), zones.shapes))
        if not len(pieces):
            cause = "none of its zones with a count holds a target"
            raise OpenCityError(zones.layer.path, cause, "Check that both layers show the same place.")
        used = np.where(np.isin(np.arange(len(zones.shapes)), pieces.zone), zones.shapes, np.array(None))
        both = survey(cloud, np.concatenate([pieces.shapes, used]), uses.phrases, surveying)
        return Measured(
            zones, targets, pieces, both.take(np.s_[: len(pieces)]), both.take(np.s_[len(pieces) :])
        )

    def by_zone(self, values: np.ndarray) -> np.ndarray:
        """Return each zone's sum of its pieces' `values`."""
        return np.bincount(self.pieces.zone, values, len(self.zones.counts))

    def by_target(self, values: np.ndarray) -> np.ndarray:
        """Return each target's sum of its pieces' `values`."""
        return np.bincount(self.pieces.target, values, len(self.targets.shapes))

    def seen_targets(self) -> np.ndarray:
        """Return which targets were seen, as far as they lie in the zones."""
        areas = self.pieces.square_metres
        return self.by_target(areas * self.of_pieces.seen) > LEAST_SEEN * self.by_target(areas)

    def held(self) -> np.ndarray:
        """Return the share of each zone's floor area, or else of its area, that the seen targets hold.

        The part of a zone that was not seen is taken to be built up as the rest is.
        """
        areas = self.pieces.square_metres * self.seen_targets()[self.pieces.target]
        zone_areas = np.nan_to_num(shapely.area(self.zones.shapes), nan=1)
        own, whole = (it.built * np.nan_to_num(it.floors, nan=1) for it in (self.of_pieces, self.of_zones))
        by_floors = self.by_zone(areas * own) / np.where(whole > 0, whole, 1)
        return np.minimum(np.where(whole > 0, by_floors, self.by_zone(areas)) / zone_areas, 1)


def spread(measured: Measured, method: Method, uses: Uses, reporter: Reporter) -> Spread:
    """Divide each zone's count among its targets, and report what could not be placed."""
    zones = measured.zones
    pieces = measured.pieces
    counts = zones.counts
    if method.whole_numbers:
        counts = _rounded(zones, reporter)
    has_estimate = measured.seen_targets()
    seen = has_estimate[pieces.target]
    held = measured.held()
    portion = _portion(measured, method, held)
    floors = measured.targets.floors[pieces.target]
    sizes = pieces.square_metres * np.nan_to_num(
        floors, nan=np.nanmedian(floors) if np.isfinite(floors).any() else 1
    )
    is_seen_whole = measured.by_zone(sizes * measured.of_pieces.seen) >= 0.9 * measured.by_zone(sizes)
    totals = np.where(is_seen_whole & (held >= _LEAST_HELD) & (portion >= _SEEN_WHOLE), counts, np.nan)
    footprints = method.targets_are == "buildings" or (
        method.targets_are == "auto"
        and are_footprints(measured.targets, pieces, measured.of_pieces, zones.shapes)
    )
    weights = weigh(method.weights, pieces, measured.of_pieces, floors, footprints, uses, totals, reporter)
    # Only by default do the targets that were not seen hold back their share.
    sharing = seen | (method.share == "auto")
    amounts = np.zeros(len(pieces))
    amounts[sharing] = shares(weights.values[sharing], sizes[sharing], pieces.zone[sharing])
    amounts *= seen * (counts * portion)[pieces.zone]
    if method.whole_numbers:
        amounts = whole_numbers(amounts, pieces.zone)
    placed = np.where(np.isnan(counts), np.nan, measured.by_zone(amounts))
    unplaced = np.where(np.isclose(placed, counts, rtol=1e-9, atol=0), 0, counts - placed)
    cases = [
        ~(unplaced > 0),
        measured.by_zone(sizes) == 0,
        (method.share == "part") & (measured.by_zone(seen) > 0),
    ]
    reasons = np.select(cases, np.array([[None], [NO_TARGET], [ELSEWHERE]], object), NOT_SEEN)
    estimates = np.where(has_estimate, measured.by_target(amounts), np.nan)
    result = Spread(estimates, placed, unplaced, reasons, weights.how, method.whole_numbers)
    _report(measured, result, reporter)
    if (bare := (placed > 0) & (measured.by_zone(np.nan_to_num(weights.values)) == 0)).any():
        reporter.warn(f"No building was seen on the targets of {zones.named(bare)}, which share by area.")
    if method.share == "auto" and (few := (placed > 0) & (held < _LEAST_HELD) & (unplaced == 0)).any():
        reporter.warn(
            f"The targets seem to hold under half of the buildings of {zones.named(few)}, yet get the whole "
            "count. If it also belongs to buildings outside them, choose the part with --share."
        )
    return result


def _rounded(zones: Zones, reporter: Reporter) -> np.ndarray:
    if (fractional := zones.counts % 1 > 0).any():
        reporter.warn(f"The count is rounded to a whole number in {zones.named(fractional)}.")
    return zones.counts.round()


def _portion(measured: Measured, method: Method, held: np.ndarray) -> np.ndarray:
    """Return the share of each zone's count that is its targets'."""
    if method.share == "part":
        portion = held
    elif method.share == "auto" and measured.targets.are_found:
        portion = measured.of_zones.seen
    else:
        portion = np.ones(len(held))
    return np.where(portion >= _SEEN_WHOLE, 1, portion)


def _report(measured: Measured, result: Spread, reporter: Reporter) -> None:
    zones = measured.zones
    totals = result.totals()
    estimated = np.isfinite(result.estimates)
    reporter.info(
        f"{_number(totals['placed'])} of {_number(totals['total'])} went to {estimated.sum():,} targets, "
        f"by {result.how}."
    )
    for reason in (NO_TARGET, NOT_SEEN, ELSEWHERE):
        if (own := result.reasons == reason).any():
            amount = _number(result.unplaced[own].sum())
            reporter.warn(f"{amount} in {zones.named(own)} could not be placed: {reason}.")
    if (unknown := np.isnan(zones.counts)).any():
        reporter.warn(
            f"There is no count for {zones.named(unknown)}. Targets get nothing for their part there."
        )
    inside = np.isin(np.arange(len(estimated)), measured.pieces.target)
    for rows, cause in ((inside & ~estimated, "were not seen"), (~inside, "lie in no zone with a count")):
        if rows.any():
            reporter.warn(f"{rows.sum():,} of {len(rows):,} targets {cause}, and get NULL.")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
