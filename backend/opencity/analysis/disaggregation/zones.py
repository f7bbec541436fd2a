"""The zones and their counts, checked for what would make a spread count wrong."""

from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.labels import LabelOptions
from opencity.analysis.labels.quantities import are_totals, names_a_rate
from opencity.analysis.labels.reading import read_labels
from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.io.layers import Layer
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter

_ROWS_NAMED = 5
_OVERLAP = 0.05
"""Two zones that share less of the smaller one only have untidy borders."""
_NESTED = 0.9


@dataclass(frozen=True)
class Zones:
    """Each array has an entry for each row of the layer."""

    layer: Layer
    shapes: np.ndarray
    """These are polygons in the cloud's frame, and None for a row that has none."""
    counts: np.ndarray
    """A count that is not known is NaN."""

    def named(self, chosen: np.ndarray) -> str:
        """Return the zones that the mask `chosen` picks, in words: “2 zones (rows 3, 7)”."""
        rows = np.flatnonzero(chosen)
        plural = "s" * (len(rows) > 1)
        numbers = ", ".join(str(self.layer.row_numbers[row]) for row in rows[:_ROWS_NAMED])
        return f"{len(rows):,} zone{plural} (row{plural} {numbers}{', …' * (len(rows) > _ROWS_NAMED)})"


def read_zones(
    source: PathLike, field: str, quantity: str, options: LabelOptions, frame: Frame, reporter: Reporter
) -> Zones:
    """Read polygons with a count in `field`. `quantity` is auto, total, or density for a count per km²."""
    options = {**options, "kind": "number"}
    layer, labels = read_labels(source, None, field, reporter, holds="counts", **options)
    shapes = layer.shapes_in(frame)
    shapes[~(shapely.area(shapes) > 0)] = None
    if shapely.is_missing(shapes).all():
        raise OpenCityError(layer.path, "it holds no polygon", "Choose the zones that the counts are for.")
    areas = layer.square_metres()
    zones = Zones(layer, shapes, labels.values * areas / 1e6 if quantity == "density" else labels.values)
    subject = f"{layer.path}, field {field}"
    if (negative := labels.values < 0).any():
        cause = (
            f"the count is negative, such as {labels.values[negative][0]:.10g}, in {zones.named(negative)}"
        )
        raise OpenCityError(subject, cause, "Declare a code for a suppressed count as unknown (--unknown).")
    if quantity == "auto":
        _check_totals(subject, field, labels.values[labels.known], areas[labels.known], reporter)
    _check_overlaps(zones, reporter)
    return zones


def _check_totals(
    subject: str, field: str, values: np.ndarray, areas: np.ndarray, reporter: Reporter
) -> None:
    remedy = "Choose a count, or say with --quantity that it is a total, or a density per km²."
    if names_a_rate(field):
        cause = "its name is that of a rate, a share or a mean, and these do not add up over a zone"
        raise OpenCityError(subject, cause, remedy)
    if (values % 1).any() and not are_totals(field, values, areas):
        reporter.warn(f"“{field}” has fractions, as a rate would, but is spread as a count. {remedy}")


def _check_overlaps(zones: Zones, reporter: Reporter) -> None:
    """Refuse a zone within another, as a repeated row or a city's total is. Both would be spread."""
    shapes = np.where(zones.counts > 0, zones.shapes, np.array(None))
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    first, second = first[first < second], second[first < second]
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    shared /= np.minimum(shapely.area(shapes[first]), shapely.area(shapes[second]))
    if len(nested := np.flatnonzero(shared >= _NESTED)):
        one, other = (zones.layer.row_numbers[rows[nested[0]]] for rows in (first, second))
        cause = f"one of rows {one} and {other} lies within the other, so the place would be counted twice"
        remedy = "Keep one level of zones, with one row for each. Add up rows that are parts of one count."
        raise OpenCityError(zones.layer.path, cause, remedy)
    overlapping = np.isin(np.arange(len(shapes)), [first[shared > _OVERLAP], second[shared > _OVERLAP]])
    if overlapping.any():
        reporter.warn(f"{zones.named(overlapping)} overlap. A target in two of them gets a share of each.")
