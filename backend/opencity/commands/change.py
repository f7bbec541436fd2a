"""`change` compares two clouds of one place, or a register and a cloud."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from opencity.analysis.change.dates import changes_between, leads_against, read_register
from opencity.analysis.change.register import Register
from opencity.analysis.change.subjects import BUILDING
from opencity.analysis.change.table import Limits
from opencity.api.cloud import Cloud, CloudLike, open_cloud
from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.addresses import is_url
from opencity.io.layers import read_polygons
from opencity.io.names import CrsLike, LayerLike, VectorFile
from opencity.io.outputs import PathLike, as_path, write_text
from opencity.io.vectors.writing import write_frame
from opencity.options.table.comparing import CHANGE_THRESHOLD
from opencity.options.table.finding import MIN_AREA, SHEET_COUNT
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.phrases import Prompts, prompt_list
from opencity.scoring.question import make_question


@dataclass(frozen=True)
class Changed:
    """What `change` wrote."""

    output: Path
    title: str
    count: int
    counts: dict[str, int]
    """It holds the number of polygons with each value of `change`."""
    area_m2: float
    compared_m2: int
    left_out_m2: int
    """One of the clouds did not see so much. For a register it is the area of the rows that were not seen."""
    shift_m: float
    """On average the two dates lay so far apart."""
    used_heights: bool
    sheet: Path | None


@command
def change(
    before: "CloudLike | LayerLike",
    after: CloudLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    language: str | None = None,
    threshold: float = CHANGE_THRESHOLD.default,
    min_area: float = MIN_AREA.default,
    area: "LayerLike | None" = None,
    key: str | None = None,
    ignore_heights: bool = False,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    sheet: PathLike | None = None,
    sheet_count: int = SHEET_COUNT.default,
    before_source: PathLike | None = None,
    after_source: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> Changed:
    """Write a polygon for each change, with rank, change, confidence, area_m2, lon and lat.

    With a phrase, `change` is appeared or disappeared. With none it names two covers, as in “tree to
    building”. With a layer as `before`, the polygons are leads for a visit: buildings that it lacks, and
    those of its rows that are gone.

    Example:
        >>> opencity.change(cloud, cloud, "changes.gpkg", "building").count
        0
    """
    for name, source in ("--before-source", before_source), ("--after-source", after_source):
        if is_url(source):
            raise OpenCityError(name, "a URL cannot be given here", "Name a file on disk.")
    later = open_cloud(after)
    earlier: Cloud | Register
    if isinstance(before, VectorFile):
        earlier = read_register(before, key, later, reporter)
    elif key:
        raise OpenCityError("--key", "it is a register's field, and two clouds were given", "Leave it out.")
    else:
        earlier = open_cloud(before)
    within = shapely.union_all(read_polygons(area, later.frame)) if area else None
    limits = Limits(threshold, min_area, within)
    comparing, drawing = reporter.split(2, bool(sheet))
    question = None
    if prompt_list(positive) or prompt_list(negative):
        question = make_question(later, positive, negative, None, None, language, None)
    if isinstance(earlier, Register):
        question = question or make_question(later, BUILDING, None, None, None, None, None)
        changes = leads_against(earlier, later, question, limits, not ignore_heights, comparing)
    else:
        changes = changes_between(earlier, later, question, limits, not ignore_heights, comparing)
    write_frame(changes.table, Path(output), "MultiPolygon")
    if sheet:
        from opencity.analysis.change.page import change_page

        page = change_page(earlier, later, changes, sheet_count, (before_source, after_source), drawing)
        write_text(Path(sheet), page.html())
    return Changed(
        Path(output),
        changes.title,
        len(changes.table),
        changes.counts,
        round(float(changes.table.area_m2.sum()), 1),
        changes.compared_m2,
        changes.left_out_m2,
        round(changes.shift_m, 1),
        changes.used_heights,
        as_path(sheet),
    )
