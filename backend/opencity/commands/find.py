"""`find` turns a phrase into polygons, a count and a list."""

from dataclasses import dataclass
from pathlib import Path

from opencity.analysis.finds import find_things
from opencity.api.cloud import CloudLike, open_cloud
from opencity.cloud.source import reopen_source
from opencity.commands import command
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, as_path, write_text
from opencity.io.vectors.writing import write_frame
from opencity.options.table.finding import MIN_AREA, SHEET_COUNT
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.conditions import Conditions
from opencity.scoring.phrases import Prompts
from opencity.scoring.question import Question, check_question_output, make_question


@dataclass(frozen=True)
class Found:
    """What `find` wrote."""

    output: Path
    title: str
    count: int
    area_m2: float
    raster: Path | None
    sheet: Path | None
    question: Path | None


@command
def find(
    cloud: CloudLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    yes: "LayerLike | None" = None,
    no: "LayerLike | None" = None,
    question: Question | PathLike | None = None,
    vocabulary: PathLike | None = None,
    language: str | None = None,
    threshold: float | None = None,
    min_height: float | None = None,
    max_height: float | None = None,
    min_slope: float | None = None,
    max_slope: float | None = None,
    min_area: float = MIN_AREA.default,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    raster: PathLike | None = None,
    sheet: PathLike | None = None,
    sheet_count: int = SHEET_COUNT.default,
    source: PathLike | None = None,
    surface: PathLike | None = None,
    ground: PathLike | None = None,
    save_question: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> Found:
    """Write `Cloud.find` as a layer or a list, which is empty where there is no such thing.

    Example:
        >>> opencity.find(cloud, "volcanoes.gpkg", "volcano").count
        0
    """
    if save_question:
        check_question_output(save_question)
    opened = open_cloud(cloud)
    conditions = Conditions(min_height, max_height, min_slope, max_slope)
    asked = make_question(opened, positive, negative, question, vocabulary, language, threshold, conditions)
    if sheet:
        # This refuses a missing one before the work.
        reopen_source(opened.manifest.source, source, surface, ground)
    finding, mapping, drawing = reporter.split(4, bool(raster), 4 * bool(sheet))
    finds = find_things(opened, asked, yes, no, min_area, finding)
    write_frame(finds.table, Path(output), "MultiPolygon")
    if raster:
        finds.raster(mapping).write(raster)
    if sheet:
        from opencity.analysis.finds_page import finds_page

        page = finds_page(opened, finds.table, asked.title, sheet_count, source, surface, drawing, ground)
        write_text(Path(sheet), page.html())
    if save_question:
        finds.question.save(save_question)
    area = round(float(finds.table.area_m2.sum()), 1)
    return Found(
        Path(output),
        asked.title,
        len(finds.table),
        area,
        as_path(raster),
        as_path(sheet),
        as_path(save_question),
    )
