"""Changes as a table that can be handed over, with how much was compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.windows import Window

from opencity.analysis.finds import ranked_table
from opencity.geometry import Grid

_NOTABLE_SHIFT = 0.5
_ONLY_LEADS = "These are leads for a visit, not findings: an image proves neither a building nor its absence."
_IN_A_REGISTER = {"appeared": "not in the register", "disappeared": "registered and not seen"}


@dataclass(frozen=True)
class Limits:
    """Which changes are wanted."""

    threshold: float
    min_area: float
    area: shapely.Geometry | None = None
    """Only what lies in this, in the later cloud's frame, is compared."""

    def cells(self, grid: Grid, window: Window) -> np.ndarray:
        """Return which cells of a window are to be compared."""
        shape = window.height, window.width
        if self.area is None:
            return np.ones(shape, bool)
        box = grid.box(window.row_off, window.col_off, *shape)
        part = shapely.clip_by_rect(self.area, *box.grown(1).edges)
        if part.is_empty:
            return np.zeros(shape, bool)
        return geometry_mask([part], shape, Affine(1, 0, box.west, 0, -1, box.north), invert=True)


@dataclass(frozen=True)
class Rows:
    """Changes of one kind."""

    outlines: np.ndarray
    """These are polygons in cell space."""
    confidence: np.ndarray
    columns: Mapping[str, Any]
    """The first is `change`."""


@dataclass(frozen=True)
class Changes:
    """What a comparison found."""

    table: gpd.GeoDataFrame
    title: str
    compared_m2: int
    shift_m: float
    """This is the mean shift that was taken out."""
    used_heights: bool
    left_out_m2: int = 0
    """Only one of the clouds saw so much. For a register it is the area of the rows that were not seen."""
    is_register: bool = False

    @property
    def counts(self) -> dict[str, int]:
        """The number of polygons with each value of `change`, the most frequent first."""
        return {str(name): int(count) for name, count in self.table.change.value_counts().items()}

    @property
    def summary(self) -> str:
        """The numbers and areas, in a sentence."""
        if not len(self.table):
            return (
                f"None found: no {'lead' if self.is_register else 'change'} of {self.title} is sure enough."
            )
        words = _IN_A_REGISTER if self.is_register else {}
        areas = self.table.groupby("change").area_m2.sum()
        parts = (
            f"{count:,} {words.get(name, name)} ({areas[name]:,.0f} m²)"
            for name, count in self.counts.items()
        )
        return f"“{self.title}”: {', '.join(parts)}."

    @property
    def notes(self) -> list[str]:
        """What was compared and how, in sentences."""
        notes = [
            f"{self.compared_m2:,} m² were compared, {'with' if self.used_heights else 'without'} heights."
        ]
        if self.is_register:
            notes.insert(0, _ONLY_LEADS)
        if self.left_out_m2:
            unseen = (
                "of registered shapes were not seen" if self.is_register else "were not seen by both flights"
            )
            notes.append(f"{self.left_out_m2:,} m² {unseen}, and are left out.")
        if self.shift_m >= _NOTABLE_SHIFT:
            notes.append(f"The two lie {self.shift_m:.1f} m apart on average, which was allowed for.")
        return notes


def change_table(kinds: Sequence[Rows], grid: Grid, limits: Limits) -> gpd.GeoDataFrame:
    """Return the rows that are sure and large enough, the surest first."""
    outlines = np.concatenate([rows.outlines for rows in kinds])
    confidence = np.concatenate([rows.confidence for rows in kinds])
    areas = shapely.area(outlines)
    order = np.lexsort([-areas, -confidence.round(3)])
    order = order[(confidence[order] >= limits.threshold) & (areas[order] >= limits.min_area)]
    placed = shapely.transform(outlines[order], lambda cells: grid.frame.from_crs(grid.to_crs(cells)))
    table = ranked_table(grid.frame, placed, confidence[order])
    for name in kinds[0].columns:
        values = [value for rows in kinds for value in rows.columns[name]]
        kind = getattr(kinds[0].columns[name], "dtype", "string")
        place = 1 if name == "change" else len(table.columns) - 1
        table.insert(place, name, pd.array(values, kind)[order])
    return table
