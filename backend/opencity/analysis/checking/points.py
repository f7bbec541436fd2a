"""Reading a layer of check points: where they lie, how they were drawn, and what their labels mean."""

import re
from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.checking.class_map import ClassMap
from opencity.analysis.labels.spelling import folded
from opencity.errors import OpenCityError
from opencity.io.layers import Layer, read_layer, single_parts
from opencity.io.outputs import PathLike
from opencity.options.table.measuring import DESIGN_FIELDS, LABEL_FIELD

LABEL = LABEL_FIELD.default
MOST_POINTS = 1_000_000
_THOUSANDS = re.compile(r"[,.'’ ](?=\d{3}(?!\d))")
"""The strata's fields hold whole numbers, so a spreadsheet's marks in them are no decimal marks."""


@dataclass(frozen=True)
class Points:
    """A layer's points on a map. Each array has an entry for each row."""

    layer: Layer
    xy: np.ndarray
    """These are positions in the map's cell space, and NaN for a row with none."""
    classes: np.ndarray
    """It holds the map's class, or -1 off the map."""
    confidence: np.ndarray
    key: str | None
    """It names the map and the area that the points were drawn on, if they say so."""
    is_drawn: np.ndarray
    """It is False for a row that was added to a drawn sample, or that has no position."""

    def inside(self, region: shapely.Geometry | None) -> np.ndarray:
        """Return which points lie on seen cells in `region`, which is in cell space."""
        if region is None:
            return self.classes >= 0
        shapely.prepare(region)
        return (self.classes >= 0) & shapely.intersects_xy(region, *self.xy.T)

    def recorded_strata(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each drawn point's stratum, counted from 0, and each stratum's square metres."""
        rows = np.flatnonzero(self.is_drawn)
        table = self.layer.table.reindex(columns=DESIGN_FIELDS[1:]).iloc[rows]
        texts = [[_THOUSANDS.sub("", folded(cell)) for cell in row] for row in table.to_numpy()]
        remedy = "Restore these fields as they were drawn, or give the map that the points were drawn on."
        for row, cells in zip(rows.tolist(), texts, strict=True):
            if not all(re.fullmatch(r"[1-9][0-9]{0,16}", cell) for cell in cells):
                cause = f"row {self.layer.row_numbers[row]} has no whole numbers in stratum and stratum_m2"
                raise OpenCityError(self.layer.path, cause, remedy)
        strata, own = np.unique(np.array(texts, np.int64), axis=0, return_inverse=True)
        if len(set(strata[:, 0])) < len(strata):
            raise OpenCityError(self.layer.path, "points of one stratum differ in stratum_m2", remedy)
        members = np.full(len(self.xy), -1)
        members[rows] = own
        return members, strata[:, 1].astype(float)


def read_points(source: PathLike, class_map: ClassMap, field: str | None, layer: str | None = None) -> Points:
    """Read the points of a layer, with its `field` of labels."""
    read = read_layer(source, layer, [field] if field else [], DESIGN_FIELDS)
    if not 0 < len(read) <= MOST_POINTS:
        remedy = f"Choose a layer of at most {MOST_POINTS:,} points, such as draw-sample makes."
        raise OpenCityError(read.path, f"it holds {len(read):,} rows", remedy)
    parts, rows = single_parts(read.shapes_on(class_map.cells))
    if shapely.get_dimensions(parts).any() or len(set(rows)) < len(rows):
        remedy = "Choose a layer with one point a row, such as draw-sample makes."
        raise OpenCityError(read.path, "it holds other shapes than single points", remedy)
    xy = np.full((len(read), 2), np.nan)
    xy[rows] = shapely.get_coordinates(parts)
    keys = np.array([_key(cell) for cell in read.table.get(DESIGN_FIELDS[0], [""] * len(read))])
    named = sorted(set(keys.tolist()) - {""})
    if len(named) > 1:
        cause = f"it mixes points that were drawn on {len(named)} maps or areas"
        raise OpenCityError(read.path, cause, "Select the points that share one value of the field sample.")
    key = next(iter(named), None)
    return Points(read, xy, *class_map.at(xy), key, (keys == (key or "")) & ~np.isnan(xy[:, 0]))


def _key(cell: object) -> str:
    """A user's own field of the same name says nothing of the design."""
    text = folded(cell)
    return text if re.fullmatch(r"map[0-9a-f]{12}(-area[0-9a-f]{6})?", text) else ""
