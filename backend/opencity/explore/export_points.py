"""`export-points`: a cloud's points with their colours and scores, as LAS or LAZ."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opencity.cloud.reader import open_cloud
from opencity.defaults import defaults
from opencity.explore.las import check_las_output, las_writer
from opencity.explore.places import no_values
from opencity.explore.point_style import point_style
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.grid import Grid
from opencity.scoring.phrases import Prompts
from opencity.scoring.query import Query
from opencity.scoring.ranking import cloud_tags
from opencity.scoring.scorer import Scorer

_SAMPLE = 200_000


@dataclass(frozen=True)
class PointsResult:
    output: Path
    style: Path
    title: str
    points: int


def export_points(
    cloud: PathLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    preset: str | None = None,
    language: str | None = None,
    among: str | None = None,
    levels: Sequence[int] | None = None,
    surfaces: str | None = None,
    reporter: Reporter | None = None,
) -> PointsResult:
    """Write LAS 1.4 with the CRS, colours and `views`, and with prompts or a preset also `score`.

    Points with no score are left out, as LAS has no NoData that viewers honour. `language` and `among` are
    as for `score`.
    """
    reporter, opened = reporter or TerminalReporter(), open_cloud(cloud)
    query = Query.of(positive, negative, preset, language, among) if positive or negative or preset else None
    chosen = query.levels_on(opened, levels) if query else opened.levels(levels)
    grid = Grid.over(opened, None, surfaces or defaults("explore")["export_surfaces"])
    path, tags = check_las_output(output), cloud_tags(opened, grid) | {"TITLE": opened.path.stem}
    scorer = Scorer.of(query, opened, chosen, reporter) if query else None
    if scorer:
        tags |= scorer.tags()
    stride, sample = sum(entry.points for entry in opened.manifest.chunks) // _SAMPLE + 1, []
    with las_writer(path, opened, ["views", "score"] if query else ["views"], tags) as writer:
        for chunk in reporter.track(opened.chunks(), "Writing"):
            kept, values = grid.counts(chunk), {"views": chunk.seen}
            if scorer:
                values["score"] = scorer(chunk)
                kept = kept & np.isfinite(values["score"])
                sample.append(values["score"][kept][::stride].copy())
            writer.add(chunk.xyz[kept], chunk.colours[kept], {name: it[kept] for name, it in values.items()})
        if not writer.count:
            raise no_values(opened, grid)
        writer.add_style(point_style(np.concatenate(sample), query.legend) if query else point_style())
    return PointsResult(path, path.with_suffix(".qml"), tags["TITLE"], writer.count)
