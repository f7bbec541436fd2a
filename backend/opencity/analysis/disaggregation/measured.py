"""The targets' pieces in the zones, with what the cloud shows of both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from opencity.analysis.disaggregation.pieces import Pieces, cut
from opencity.analysis.disaggregation.survey import Survey, survey
from opencity.analysis.disaggregation.targets import Targets
from opencity.analysis.disaggregation.uses import Uses
from opencity.analysis.disaggregation.zones import Zones
from opencity.cloud.placed import reach
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.reporting import Reporter

LEAST_SEEN = 0.25
"""From this share on, the part that was seen stands for the whole."""
_FOOTPRINT_BUILT = 0.5
_FOOTPRINT_M2 = 2000
_FOOTPRINTS_COVER = 0.7


@dataclass(frozen=True)
class Measured:
    """Only zones that have a count have pieces."""

    zones: Zones
    targets: Targets
    uses: Uses
    pieces: Pieces
    of_pieces: Survey
    of_zones: Survey

    @staticmethod
    def of(cloud: StoredCloud, zones: Zones, targets: Targets, uses: Uses, reporter: Reporter) -> "Measured":
        """Cut `targets` along `zones`, and survey both in one pass over the cloud."""
        cutting, surveying = reporter.split(1, 9)
        cutting.progress("Cutting the targets along the zones", 0)
        near = reach(cloud)
        for rows in (zones, targets):
            if not shapely.intersects(near, rows.shapes).any():
                raise rows.layer.apart_from(cloud.path, cloud.frame.crs, cloud.box.in_crs(cloud.frame))
        pieces = cut(targets.shapes, np.where(np.isnan(zones.counts), np.array(None), zones.shapes))
        if not len(pieces):
            cause = "none of its zones with a count holds a target"
            raise OpenCityError(zones.layer.path, cause, "Check that both layers show the same place.")
        used = np.where(np.isin(np.arange(len(zones.shapes)), pieces.zone), zones.shapes, np.array(None))
        both = survey(cloud, np.concatenate([pieces.shapes, used]), uses.phrases, surveying)
        return Measured(zones, targets, uses, pieces, *both.split(len(pieces)))

    def by_zone(self, values: np.ndarray) -> np.ndarray:
        """Return each zone's sum of its pieces' `values`."""
        return np.bincount(self.pieces.zone, values, len(self.zones.counts))

    def by_target(self, values: np.ndarray) -> np.ndarray:
        """Return each target's sum of its pieces' `values`."""
        return np.bincount(self.pieces.target, values, len(self.targets.shapes))

    @cached_property
    def seen_targets(self) -> np.ndarray:
        """It says which targets were seen, as far as they lie in the zones."""
        areas = self.pieces.square_metres
        return self.by_target(areas * self.of_pieces.seen) > LEAST_SEEN * self.by_target(areas)

    @cached_property
    def held(self) -> np.ndarray:
        """This is the share of each zone's floor area, or else of its area, that the seen targets hold.

        The part of a zone that was not seen is taken to be built up as the rest is.
        """
        areas = self.pieces.square_metres * self.seen_targets[self.pieces.target]
        own, whole = (it.built * np.nan_to_num(it.floors, nan=1) for it in (self.of_pieces, self.of_zones))
        held_m2 = np.divide(self.by_zone(areas * own), whole, out=self.by_zone(areas), where=whole > 0)
        return np.minimum(held_m2 / np.nan_to_num(shapely.area(self.zones.shapes), nan=1), 1)

    def are_footprints(self) -> bool:
        """Return whether the targets are outlines of buildings: small, mostly roof, and with room between."""
        is_polygon = shapely.get_dimensions(self.targets.shapes[self.pieces.target]) == 2
        seen = is_polygon & (self.of_pieces.seen > LEAST_SEEN)
        if self.targets.are_found or not seen.any():
            return self.targets.are_found
        areas = self.pieces.square_metres
        land = shapely.area(self.zones.shapes[np.unique(self.pieces.zone)]).sum()
        return bool(
            np.median(self.of_pieces.built[seen]) >= _FOOTPRINT_BUILT
            and np.median(areas[seen]) < _FOOTPRINT_M2
            and areas.sum() < _FOOTPRINTS_COVER * land
        )
