"""The finds in the order in which a person should check them."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.finds import Finds

MOST_LISTED = 500


@dataclass(frozen=True)
class Doubt:
    """One find. Its coordinates are in the cloud's CRS."""

    confidence: float
    area_m2: float
    bounds: tuple[float, float, float, float]
    wkt: str
    example: str
    """This is the point that a verdict on it teaches most from: where it looks most like the thing."""
    verdict: str | None


def for_review(finds: Finds) -> list[Doubt]:
    """Return the least sure finds first, and those that have had a verdict last."""
    objects = finds.objects
    has_yes, has_no = finds.evidence.verdicts.given(objects.outlines)
    verdicts = np.where(has_yes, "yes", np.where(has_no, "no", ""))
    rows = np.lexsort([-np.arange(len(verdicts)), has_yes | has_no])[:MOST_LISTED]
    spots = shapely.points(finds.evidence.cloud.frame.to_crs(objects.spots[rows]))
    return [
        Doubt(it.confidence, it.area_m2, it.geometry.bounds, it.geometry.wkt, spot.wkt, str(verdict) or None)
        for it, spot, verdict in zip(finds.table.iloc[rows].itertuples(), spots, verdicts[rows], strict=True)
    ]
