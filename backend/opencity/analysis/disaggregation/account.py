"""Where each zone's count went, as columns and in words."""

from dataclasses import dataclass

import numpy as np

from opencity.analysis.disaggregation.measured import Measured
from opencity.io.columns import Columns
from opencity.reporting import Reporter

NO_TARGET = "no target lies in the zone"
NOT_SEEN = "the cloud has not seen that part of the zone"
ELSEWHERE = "it belongs to buildings outside the targets"


@dataclass(frozen=True)
class Account:
    """In every zone that has a count, `placed` and `unplaced` add up to it. In the others they are NaN."""

    estimates: np.ndarray
    """There is one for each target. It is NaN for one that was not seen, or lies in no zone with a count."""
    placed: np.ndarray
    unplaced: np.ndarray
    reasons: np.ndarray
    """Each says why some of a zone's count was not placed, or is None."""
    how: str
    """It says in words what the counts were spread by."""
    is_whole: bool

    def target_columns(self) -> Columns:
        return {"estimate": self._stored(self.estimates)}

    def zone_columns(self) -> Columns:
        numbers = {"placed": self._stored(self.placed), "unplaced": self._stored(self.unplaced)}
        return numbers | {"reason": self.reasons}

    def totals(self) -> dict[str, float]:
        """Return the sums over all zones, less the noise in their last digits."""
        placed = np.nansum(self.placed)
        unplaced = np.nansum(self.unplaced)
        sums = {"total": placed + unplaced, "placed": placed, "unplaced": unplaced}
        return {name: float(f"{value:.12g}") for name, value in sums.items()}

    def report(self, measured: Measured, reporter: Reporter) -> None:
        """Say how much was placed, and name what was not."""
        zones = measured.zones
        total, placed, _ = map(_number, self.totals().values())
        estimated = np.isfinite(self.estimates)
        reporter.info(f"{placed} of {total} went to {estimated.sum():,} targets, by {self.how}.")
        for reason in (NO_TARGET, NOT_SEEN, ELSEWHERE):
            if (own := self.reasons == reason).any():
                amount = _number(self.unplaced[own].sum())
                reporter.warn(f"{amount} in {zones.named(own)} could not be placed: {reason}.")
        if (unknown := np.isnan(zones.counts)).any():
            reporter.warn(f"There is no count for {zones.named(unknown)}, so nothing is spread there.")
        inside = np.isin(np.arange(len(estimated)), measured.pieces.target)
        for rows, cause in ((inside & ~estimated, "were not seen"), (~inside, "lie in no zone with a count")):
            if rows.any():
                reporter.warn(f"{rows.sum():,} of {len(rows):,} targets {cause}, and get NULL.")

    def _stored(self, values: np.ndarray) -> np.ndarray:
        if not self.is_whole:
            return values
        return np.ma.array(np.nan_to_num(values), np.int64, mask=np.isnan(values))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
