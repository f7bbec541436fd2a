"""The figures of a check, as the JSON report holds them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from opencity.analysis.checking.class_map import Census, ClassMap, union_of_polygons
from opencity.analysis.checking.design import Design
from opencity.analysis.checking.intervals import Interval, Rates, Strata
from opencity.analysis.checking.points import Points
from opencity.analysis.checking.screening import LEAST_POINTS, Screened, screen
from opencity.analysis.labels.class_names import OTHER
from opencity.analysis.labels.spelling import text_of
from opencity.errors import OpenCityError
from opencity.io.layers import read_layer
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter

MOST_GROUPS = 1000
USUAL_PRECISION = 3.0
_FIND_PRECISION = 0.25
"""For a rare find the wanted margin is this part of its share, since that may be far under one point."""
_DIGITS = 6

Figures = dict[str, Any]


@dataclass(frozen=True)
class _Things:
    """What is estimated: the classes, and then the sums of classes."""

    classes: list[str]
    sums: list[str]
    labels: np.ndarray
    """It says which labels each is made of, as (things, labels). The last label is `other`."""

    @staticmethod
    def of(names: Sequence[str], has_other: bool, sums: Mapping[str, Sequence[int]]) -> "_Things":
        classes = [*names, OTHER] if has_other else list(names)
        terms = [*([number] for number in range(len(classes))), *sums.values()]
        return _Things(
            classes, list(sums), np.array([np.isin(range(len(names) + 1), it) for it in terms], float)
        )

    def figures(self, shares: Interval | None, mapped: np.ndarray, square_metres: float) -> list[Figures]:
        """Return each thing's figures. `mapped` holds the square metres of each class on the map."""
        on_map = self.labels[:, :-1] @ mapped / mapped.sum() if mapped.any() else None
        rows = []
        for thing in range(len(self.labels)):
            row = _percent(shares, thing)
            for name, percent in (("m2", "pct"), ("m2_low", "low"), ("m2_high", "high")):
                row[name] = None if shares is None else round(row[percent] / 100 * square_metres, 1)
            row["map_pct"] = None if on_map is None else round(100 * float(on_map[thing]), _DIGITS)
            rows.append(row)
        return rows

    def named(self, rows: list[Figures]) -> Figures:
        return {
            "classes": dict(zip(self.classes, rows, strict=False)),
            "sums": dict(zip(self.sums, rows[len(self.classes) :], strict=True)),
        }


def read_groups(
    zones: PathLike | None, field: str | None, class_map: ClassMap
) -> dict[str, shapely.Geometry]:
    """Return the ground of each group of `zones` in cell space. With no `field` each zone is a group."""
    if not zones:
        if field:
            raise OpenCityError("--group-field", "no zones were given", "Choose their layer as --zones.")
        return {}
    layer = read_layer(zones, fields=[field] if field else [])
    shapes = layer.shapes_on(class_map.cells)
    names = map(text_of, layer.table[field]) if field else (f"Row {row}" for row in layer.row_numbers)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        if shapely.get_dimensions(shapes[row]) == 2:
            rows.setdefault(name or "(no value)", []).append(row)
    if not 0 < len(rows) <= MOST_GROUPS:
        remedy = f"Choose polygons, and a --group-field that makes at most {MOST_GROUPS:,} groups of them."
        raise OpenCityError(layer.path, f"it holds {len(rows):,} groups of polygons", remedy)
    return {name: union_of_polygons(shapes[own], layer.path) for name, own in rows.items()}


def estimate(
    class_map: ClassMap,
    census: Census,
    points: Points,
    labels: np.ndarray,
    groups: Mapping[str, shapely.Geometry],
    sums: Mapping[str, Sequence[int]],
    precision: float | None,
    reporter: Reporter,
) -> Figures:
    """Return the true shares, the map's accuracy, and the points that a margin of `precision` takes."""
    screened = screen(points, labels, class_map, census)
    design = screened.for_shares
    things = _Things.of(class_map.names, bool((labels[design.used] == len(class_map.names)).any()), sums)
    rates = design.rates(things.labels)
    rows = things.figures(rates.shares(), census.areas, screened.square_metres)
    if precision is None and class_map.is_find and (share := max(rows[0]["pct"], rows[0]["map_pct"])):
        precision = min(float(f"{_FIND_PRECISION * share:.1g}"), USUAL_PRECISION)
    precision = precision or USUAL_PRECISION
    asked = screened.counts["used"] + screened.counts["unsure"]
    for row, growth in zip(rows, rates.growth_for(precision / 100), strict=True):
        row["more_points"] = 10 * math.ceil(round(asked * (growth - 1), 6) / 10)
    by_group = _by_group(class_map, census, points, design, rates, things, groups, reporter)
    warnings = list(screened.warnings)
    if few := sum(group["points"] < LEAST_POINTS for group in by_group.values()):
        warnings.append(
            f"{few:,} of {len(by_group):,} groups of zones have under {LEAST_POINTS} labelled points, and "
            "get no estimate. Make larger groups, or label more points."
        )
    return {
        "title": class_map.title,
        "raster": Path(class_map.cells.name).name,
        "layer": points.layer.title,
        "kind": "find" if class_map.is_find else "classes",
        "area_m2": round(screened.square_metres, 1),
        "points": screened.counts,
        **things.named(rows),
        "precision": precision,
        "more_points": max(row["more_points"] for row in rows),
        "accuracy": _accuracy(screened, class_map.names),
        "groups": by_group,
        "design": "other map" if not design.is_by_class else "drawn" if points.key else "brought",
        "warnings": warnings,
    }


def _by_group(
    class_map: ClassMap,
    census: Census,
    points: Points,
    design: Design,
    whole: Rates,
    things: _Things,
    groups: Mapping[str, shapely.Geometry],
    reporter: Reporter,
) -> dict[str, Figures]:
    """A group is estimated from its own points. Only a stratum with none there borrows the whole's rates."""
    regions = np.array(list(groups.values()), object)
    if census.region is not None:
        regions = shapely.intersection(regions, census.region)
        regions[shapely.get_dimensions(regions) < 2] = None
    if not len(regions):
        return {}
    found = {}
    for name, region, areas, confidence in zip(
        groups, regions, *class_map.tally(regions, reporter), strict=True
    ):
        inside = points.inside(region) if areas.any() else np.zeros(len(points.xy), bool)
        part = design.within(inside, Strata(areas, confidence))
        count = int(part.used.sum())
        shares = part.rates(things.labels, whole.values).shares() if count >= LEAST_POINTS else None
        rows = things.figures(shares, areas, float(areas.sum()))
        found[name] = {"area_m2": round(float(areas.sum()), 1), "points": count, **things.named(rows)}
    return found


def _accuracy(screened: Screened, names: Sequence[str]) -> Figures:
    design = screened.for_accuracy
    overall = design.overall_accuracy()
    lowest = screened.at_worst.overall_accuracy().low
    by_class = {
        "users": design.users_accuracy(len(names)),
        "producers": design.producers_accuracy(len(names)),
    }
    counts = np.zeros((len(names), len(names) + 1), int)
    np.add.at(counts, (design.mapped[design.used], design.labels[design.used]), 1)
    columns = [*names, OTHER] if counts[:, -1].any() else names
    return {
        "overall": _percent(overall._replace(low=np.minimum(overall.low, lowest)), 0),
        **{
            kind: {name: it and _percent(it, 0) for name, it in zip(names, found, strict=True)}
            for kind, found in by_class.items()
        },
        "points": {
            name: dict(zip(columns, row, strict=False))
            for name, row in zip(names, counts.tolist(), strict=True)
        },
    }


def _percent(interval: Interval | None, entry: int) -> Figures:
    names = "pct", "low", "high", "standard_error"
    if interval is None:
        return dict.fromkeys(names)
    return {name: round(100 * float(it[entry]), _DIGITS) for name, it in zip(names, interval, strict=True)}
