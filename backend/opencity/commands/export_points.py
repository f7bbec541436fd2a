"""`export-points` writes a cloud's points with their colours and scores, as LAS or LAZ."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opencity.api.cloud import CloudLike, open_cloud
from opencity.commands import command
from opencity.io.las import check_las_output, las_writer
from opencity.io.outputs import PathLike
from opencity.io.qml import point_style
from opencity.options.table.asking import ALL_SURFACES, AMONG
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.anchor import score_anchor
from opencity.scoring.phrases import Prompts
from opencity.scoring.query import Query, Scorer

_SAMPLE = 200_000


@dataclass(frozen=True)
class PointsResult:
    output: Path
    style: Path
    title: str
    points: int


@command
def export_points(
    cloud: CloudLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    preset: str | None = None,
    language: str | None = None,
    among: str = AMONG.default,
    levels: Sequence[int] | None = None,
    surfaces: str = ALL_SURFACES.default,
    reporter: Reporter = PROGRESS_BAR,
) -> PointsResult:
    """Write LAS 1.4 with the CRS, colours and `views`, and with phrases or a preset also `score`.

    Points with no score are left out, as LAS has no NoData that viewers honour.

    Example:
        >>> opencity.export_points(cloud, "points.laz", "tree").title
        'tree'
    """
    path = Path(output)
    check_las_output(path)
    opened = open_cloud(cloud)
    opened.levels(levels)
    query = Query.of(positive, negative, preset, language, among) if positive or negative or preset else None
    scorer = Scorer.of(query, opened, levels, reporter) if query else None
    tags = opened.tags(surfaces) | (scorer.tags() if scorer else {"TITLE": opened.path.stem})
    stride = sum(entry.points for entry in opened.manifest.chunks) // _SAMPLE + 1
    sample = []
    with las_writer(
        path, opened.frame, opened.box, ["views", "score"] if query else ["views"], tags
    ) as writer:
        for chunk in reporter.track(opened.chunks(), "Writing"):
            kept = chunk.on(surfaces)
            values = {"views": chunk.view_count}
            if scorer:
                values["score"] = scorer(chunk)
                kept = kept & np.isfinite(values["score"])
                sample.append(values["score"][kept][::stride].copy())
            writer.add(
                chunk.positions[kept], chunk.colours[kept], {name: it[kept] for name, it in values.items()}
            )
        if not writer.count:
            raise opened.no_values(surfaces)
        if scorer:
            anchor = score_anchor(scorer, opened)
            writer.add_style(point_style(np.concatenate(sample), scorer.query.legend, anchor))
        else:
            writer.add_style(point_style())
    return PointsResult(path, path.with_suffix(".qml"), tags["TITLE"], writer.count)
