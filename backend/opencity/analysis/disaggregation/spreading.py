"""From measured pieces to an estimate for each target. What cannot be placed stays in the zone's account."""

from dataclasses import dataclass

import numpy as np

from opencity.analysis.disaggregation.account import ELSEWHERE, NO_TARGET, NOT_SEEN, Account
from opencity.analysis.disaggregation.allocation import shares, whole_numbers
from opencity.analysis.disaggregation.measured import Measured
from opencity.analysis.disaggregation.weights import Weights, weigh
from opencity.analysis.disaggregation.zones import Zones
from opencity.reporting import Reporter

_NEARLY_ALL = 0.95
_LEAST_HELD = 0.5
"""Targets that hold less of a zone's buildings are probably not all that it has."""


@dataclass(frozen=True)
class Method:
    """These are the options of the same names."""

    weights: str = "auto"
    targets_are: str = "auto"
    share: str = "auto"
    whole_numbers: bool = False


def spread(measured: Measured, method: Method, reporter: Reporter) -> Account:
    """Divide each zone's count among its targets, and report what could not be placed."""
    zone = measured.pieces.zone
    counts = _rounded(measured.zones, reporter) if method.whole_numbers else measured.zones.counts
    portions = _portions(measured, method.share)
    footprints = (
        measured.are_footprints() if method.targets_are == "auto" else method.targets_are == "buildings"
    )
    totals = np.where(_seen_whole(measured) & (portions == 1), counts, np.nan)
    weights = weigh(measured, method.weights, footprints, totals, reporter)
    seen = measured.seen_targets[measured.pieces.target]
    # Only by default do the targets that were not seen hold back their share.
    sharing = seen | (method.share == "auto")
    amounts = np.zeros(len(zone))
    amounts[sharing] = shares(weights.values[sharing], weights.sizes[sharing], zone[sharing])
    amounts *= seen * (counts * portions)[zone]
    if method.whole_numbers:
        amounts = whole_numbers(amounts, zone)
    account = _account(measured, method, counts, amounts, weights.how)
    account.report(measured, reporter)
    _warn_of_doubts(measured, method, weights, account, reporter)
    return account


def _rounded(zones: Zones, reporter: Reporter) -> np.ndarray:
    if (fractional := zones.counts % 1 > 0).any():
        reporter.warn(f"The count is rounded to a whole number in {zones.named(fractional)}.")
    return zones.counts.round()


def _portions(measured: Measured, share: str) -> np.ndarray:
    """Return the share of each zone's count that is its targets'."""
    if share == "part":
        portions = measured.held
    elif share == "auto" and measured.targets.are_found:
        portions = measured.of_zones.seen
    else:
        portions = np.ones(len(measured.zones.counts))
    return np.where(portions >= _NEARLY_ALL, 1, portions)


def _seen_whole(measured: Measured) -> np.ndarray:
    """Return the zones whose count belongs to targets that were seen, so that it can be learnt from."""
    areas = measured.pieces.square_metres
    seen_m2 = measured.by_zone(areas * measured.of_pieces.seen)
    return (seen_m2 >= _NEARLY_ALL * measured.by_zone(areas)) & (measured.held >= _LEAST_HELD)


def _account(
    measured: Measured, method: Method, counts: np.ndarray, amounts: np.ndarray, how: str
) -> Account:
    placed = np.where(np.isnan(counts), np.nan, measured.by_zone(amounts))
    unplaced = np.where(np.isclose(placed, counts, rtol=1e-9, atol=0), 0, counts - placed)
    reasons = np.full(len(counts), NOT_SEEN, object)
    if method.share == "part":
        reasons[measured.by_zone(measured.seen_targets[measured.pieces.target]) > 0] = ELSEWHERE
    reasons[measured.by_zone(measured.pieces.square_metres) == 0] = NO_TARGET
    reasons[~(unplaced > 0)] = None
    estimates = np.where(measured.seen_targets, measured.by_target(amounts), np.nan)
    return Account(estimates, placed, unplaced, reasons, how, method.whole_numbers)


def _warn_of_doubts(
    measured: Measured, method: Method, weights: Weights, account: Account, reporter: Reporter
) -> None:
    """Name the zones whose count was placed, but perhaps not where it belongs."""
    named = measured.zones.named
    is_placed = account.placed > 0
    if (bare := is_placed & (measured.by_zone(np.nan_to_num(weights.values)) == 0)).any():
        reporter.warn(f"No building was seen on the targets of {named(bare)}, which share by area.")
    few = is_placed & (account.unplaced == 0) & (measured.held < _LEAST_HELD)
    if method.share == "auto" and few.any():
        reporter.warn(
            f"The targets seem to hold under half of the buildings of {named(few)}, yet get the whole count. "
            "If some of it belongs to buildings outside them, set --share to the part."
        )
