"""`explain` writes a page of the rendered views behind a score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import shapely

from opencity.analysis.explain.sheet import ExplainedPlaces, explain_scores
from opencity.api.cloud import CloudLike, Positions, open_cloud
from opencity.cloud.pooling import Pooling
from opencity.cloud.source import reopen_source
from opencity.commands import command
from opencity.geometry import Frame
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, as_path, write_text
from opencity.options.table.asking import AMONG, SURFACES
from opencity.options.table.exploring import COUNT, SIZE, VIEWS
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.phrases import Prompts
from opencity.scoring.places import find_places
from opencity.scoring.query import Query, Scorer
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene


@dataclass(frozen=True)
class Explanation:
    html: Path
    title: str
    places: Path | None
    count: int
    """This is the number of places on the sheet."""


@command
def explain(
    cloud: CloudLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    preset: str | None = None,
    language: str | None = None,
    among: str = AMONG.default,
    features: "LayerLike | None" = None,
    label: str | None = None,
    at: Positions = None,
    at_crs: "CrsLike | None" = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    count: int = COUNT.default,
    views: int = VIEWS.default,
    size: float = SIZE.default,
    levels: Sequence[int] | None = None,
    surfaces: str = SURFACES.default,
    source: PathLike | None = None,
    surface: PathLike | None = None,
    ground: PathLike | None = None,
    places: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> Explanation:
    """Write an HTML page with `views` images of each of the `count` best and worst places.

    The places are `features` and positions `at`, or with neither, the cloud's squares of `size` metres. The
    images are rendered from the cloud's source, which must still be there.

    Example:
        >>> opencity.explain(cloud, "trees.html", "tree", count=1, views=2).count
        2
    """
    query = Query.of(positive, negative, preset, language, among)
    opened = open_cloud(cloud)
    asked = find_places(opened, at, at_crs, features, label)
    renderer = RayCaster(Scene(reopen_source(opened.manifest.source, source, surface, ground)))
    scorer = Scorer.of(query, opened, levels, reporter)
    pooling = Pooling(scorer.levels, size / 2, surfaces)
    sheet = explain_scores(opened, scorer, asked, pooling, renderer, count, views, reporter)
    if places:
        _write_places(Path(places), sheet, opened.frame)
    write_text(Path(output), sheet.page.html())
    return Explanation(Path(output), query.title, as_path(places), len(sheet.shown))


def _write_places(path: Path, sheet: ExplainedPlaces, frame: Frame) -> None:
    import geopandas as gpd

    from opencity.io.vectors.writing import write_frame

    outlines = shapely.transform(sheet.outlines, frame.to_crs)
    write_frame(
        gpd.GeoDataFrame([asdict(place) for place in sheet.shown], geometry=outlines, crs=frame.crs), path
    )
