"""`estimate-area` turns labelled points into each class's true share, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

from opencity.analysis.checking.estimates import estimate, read_groups
from opencity.analysis.checking.opening import open_map
from opencity.analysis.checking.page import check_page, in_words, more_points_text
from opencity.analysis.checking.points import LABEL, read_points
from opencity.commands import command
from opencity.io.html import write_report
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, write_text
from opencity.io.raster import Raster
from opencity.reporting import PROGRESS_BAR, Reporter


@dataclass(frozen=True)
class Estimated:
    """What `estimate_area` wrote, with its main figures."""

    report: Path
    html: Path
    summary: str
    points: int
    """It says how many points were used."""
    more_points: int
    """So many more bring every interval within the wanted precision."""
    accuracy: float
    """This is the percent of the area on which the map is right."""
    classes: dict[str, dict[str, float]]
    """Each class has `pct`, `low` and `high`."""


class _Options(TypedDict, total=False):
    field: str
    layer: str | None
    area: "LayerLike | None"
    zones: "LayerLike | None"
    group_field: str | None
    sums: str | Sequence[str]
    precision: float | None
    unknown: str | Sequence[str]
    encoding: str | None
    layer_crs: "CrsLike | None"
    html: PathLike | None
    reporter: Reporter


@overload
def estimate_area(
    raster: Raster | PathLike, vector: "LayerLike", output: None = None, **options: Unpack[_Options]
) -> dict[str, Any]: ...
@overload
def estimate_area(
    raster: Raster | PathLike, vector: "LayerLike", output: PathLike, **options: Unpack[_Options]
) -> Estimated: ...
@command
def estimate_area(
    raster: Raster | PathLike,
    vector: "LayerLike",
    output: PathLike | None = None,
    *,
    field: str = LABEL,
    layer: str | None = None,
    area: "LayerLike | None" = None,
    zones: "LayerLike | None" = None,
    group_field: str | None = None,
    sums: str | Sequence[str] = (),
    precision: float | None = None,
    unknown: str | Sequence[str] = (),
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    html: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> "Estimated | dict[str, Any]":
    """Estimate each class's true share with a 95% interval, from random points that someone has labelled.

    The points are those of `draw_sample`, or any plain random sample. The figures go to `output` as JSON, and
    beside it as a page. With no `output` they are returned as a dict. For a find the classes are yes and no.

    Example:
        >>> covers = cloud.classify(["roof", "tree", "road"])
        >>> points = opencity.draw_sample(covers, count=30).assign(label="tree")
        >>> opencity.estimate_area(covers, points)["classes"]["tree"]["high"]
        100.0
    """
    counting, grouping = reporter.split(1, bool(zones))
    with open_map(raster, area, reporter) as class_map:
        names = class_map.spellings(list(map(str, unknown)))
        terms = names.sums(sums)
        groups = read_groups(zones, group_field, class_map)
        points = read_points(vector, class_map, field or LABEL, layer)
        labels = names.labels(points.layer, field or LABEL)
        census = class_map.census(class_map.region_of(area), counting)
        figures = estimate(class_map, census, points, labels, groups, terms, precision, grouping)
    figures |= in_words(figures)
    for warning in figures["warnings"]:
        reporter.warn(warning)
    reporter.info(more_points_text(figures))
    if not output:
        if html:
            write_text(Path(html), check_page(figures).html())
        return figures
    return Estimated(
        *write_report(output, html, figures, check_page(figures)),
        summary=figures["summary"],
        points=figures["points"]["used"],
        more_points=figures["more_points"],
        accuracy=figures["accuracy"]["overall"]["pct"],
        classes={
            name: {key: row[key] for key in ("pct", "low", "high")}
            for name, row in figures["classes"].items()
        },
    )
