"""`score`: prompts become a raster."""

from collections.abc import Sequence

from opencity.cloud.reader import open_cloud
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.geotiff import check_raster_output
from opencity.scoring.grid import Grid
from opencity.scoring.phrases import Prompts
from opencity.scoring.query import Query
from opencity.scoring.ranking import RasterResult, write_ranking
from opencity.scoring.scorer import Scorer


def score(
    cloud: PathLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    preset: str | None = None,
    language: str | None = None,
    among: str | None = None,
    levels: Sequence[int] | None = None,
    cell_size: float | None = None,
    surfaces: str | None = None,
    reporter: Reporter | None = None,
) -> RasterResult:
    """Write a GeoTIFF of how much each place looks like `positive` rather than `negative`, or like a preset.

    Its bands are the score, its percentile within the scene, and the number of views. Scores rank places:
    they lie in a narrow range, and are no probabilities.

    Phrases are read in `language`, by default the system's. Where they are kinds of one thing, such as flat
    and pitched roofs, only that thing is ranked. `among` names the thing, or is "all" for plain equation 2.
    """
    reporter = reporter or TerminalReporter()
    query = Query.of(positive, negative, preset, language, among)
    opened = open_cloud(cloud)
    chosen = query.levels_on(opened, levels)
    grid = Grid.over(opened, cell_size, surfaces)
    path = check_raster_output(output)
    scorer = Scorer.of(query, opened, chosen, reporter)
    return write_ranking(opened, grid, scorer, path, scorer.tags(), reporter, query.legend)
