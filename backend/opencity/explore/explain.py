"""`explain`: a sheet of the rendered views behind a score."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import shapely

from opencity.analysis.learning.margins import with_margin
from opencity.analysis.learning.pooling import WALL_MARGIN
from opencity.cloud.reader import Cloud, open_cloud
from opencity.cloud.source import reopen_source
from opencity.errors import OpenCityError
from opencity.explore.closeup import closer, direction, outlined
from opencity.explore.options import checked
from opencity.explore.places import Places, Positions, all_shapes, check_seen, find_places, pooling_for
from opencity.explore.sheet import Shot, Shown, add_place, rank_words, reading_order, start_sheet
from opencity.explore.survey import Survey, survey
from opencity.explore.testimony import Testimony, telling, testimonies
from opencity.outputs import PathLike, check_output, write_text
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.grid import Grid
from opencity.scoring.kinds import THINGS
from opencity.scoring.phrases import Prompts
from opencity.scoring.query import Query
from opencity.scoring.ranking import cloud_tags
from opencity.scoring.scorer import Scorer
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

_THREADS = 2


@dataclass(frozen=True)
class Explanation:
    html: Path
    title: str
    places: Path | None
    count: int
    """The number of places on the sheet."""


@dataclass(frozen=True)
class _Choice:
    """The places for the sheet, from the highest score to the lowest."""

    shapes: np.ndarray
    names: Sequence[str]
    scores: np.ndarray
    among: str
    """A sentence that says how they were chosen."""


def explain(
    cloud: PathLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    preset: str | None = None,
    language: str | None = None,
    among: str | None = None,
    features: PathLike | None = None,
    label: str | None = None,
    at: Positions = None,
    at_crs: str | None = None,
    count: int | None = None,
    views: int | None = None,
    size: float | None = None,
    levels: Sequence[int] | None = None,
    surfaces: str | None = None,
    source: PathLike | None = None,
    surface: PathLike | None = None,
    places: PathLike | None = None,
    reporter: Reporter | None = None,
) -> Explanation:
    """Write an HTML sheet with `views` pictures of each of the `count` best and worst places.

    The places are `features`, named by their field `label`, and positions `at`; or with neither, the
    cloud's squares of `size` metres. The pictures are rendered from the cloud's source: `source` and
    `surface` say where it is, if it has moved. `places` names a vector file for the places on the sheet.
    `language` and `among` are as for `score`.
    """
    reporter = reporter or TerminalReporter()
    query = Query.of(positive, negative, preset, language, among)
    opened = open_cloud(cloud)
    count, views, size = checked("count", count), checked("views", views), checked("size", size)
    chosen, grid = query.levels_on(opened, levels), Grid.over(opened, size, surfaces)
    path, layer = check_output(output, [".html", ".htm"]), _check_layer(places)
    asked, pooling = find_places(opened, at, at_crs, features, label), pooling_for(grid, chosen, size / 2)
    renderer = RayCaster(Scene(reopen_source(opened.manifest.source, source, surface)))
    scorer = Scorer.of(query, opened, chosen, reporter)
    found = survey(opened, grid, scorer, all_shapes(asked), pooling, reporter)
    check_seen(asked, found.shapes_seen, opened, grid, reporter)
    _check_ranked(found, scorer, reporter)
    choice = _among_places(asked, found, count) if asked else _among_squares(found, count)
    said = testimonies(opened, choice.shapes, pooling, scorer)
    shown = _describe(choice, said, found)
    areas = np.array([_area(shape, size) for shape in choice.shapes])
    page = start_sheet(query, shown, choice.among, size, cloud_tags(opened, grid) | scorer.tags())

    def shots(index: int) -> list[Shot]:
        return [_shot(renderer, view, areas[index], found) for view in telling(said[index], views)]

    order = reading_order(len(shown))
    with ThreadPoolExecutor(_THREADS) as pool:
        for index, own in zip(
            reporter.track(order, "Rendering", 0.4, 1), pool.map(shots, order), strict=True
        ):
            add_place(page, shown[index], own)
    if layer:
        _write_places(layer, shown, choice.shapes, areas, opened)
    write_text(path, page.html())
    return Explanation(path, query.title, layer, len(shown))


def _area(shape: shapely.Geometry, size: float) -> shapely.Geometry:
    """Return the ground whose points count for a place."""
    if isinstance(shape, shapely.Point):
        return shape.buffer(size / 2)
    return with_margin(shape, WALL_MARGIN if shapely.get_dimensions(shape) == 2 else size / 2)


def _check_ranked(found: Survey, scorer: Scorer, reporter: Reporter) -> None:
    """A comparison of roofs has no score for a place on a road."""
    ranked = np.isfinite(found.shape_scores)
    if left_out := int((found.shapes_seen & ~ranked).sum()):
        things = THINGS[scorer.among]["title"].lower()
        cause = f"only {things} are ranked, and the model finds none at {left_out:,} of the chosen places"
        if not ranked.any():
            raise OpenCityError("--among", cause, "Choose other places, or set it to all.")
        reporter.warn(f"{cause.capitalize()}. They are left out.")


def _among_squares(found: Survey, count: int) -> _Choice:
    squares = found.extremes(count)
    shapes = np.array([found.outline(square) for square in squares])
    among = f"These are the best and the worst of the cloud's {len(found.squares):,} squares, kept apart."
    return _Choice(shapes, [""] * len(shapes), found.square_scores[squares], among)


def _among_places(asked: Sequence[Places], found: Survey, count: int) -> _Choice:
    scores, names = found.shape_scores, [name for places in asked for name in places.names]
    rows = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    among = "These are the places that you chose."
    if len(rows) > 2 * count:
        among = f"These are the best and the worst of the {len(rows):,} places that you chose."
        rows = np.concatenate([rows[:count], rows[-count:]])
    return _Choice(all_shapes(asked)[rows], [names[row] for row in rows], scores[rows], among)


def _describe(choice: _Choice, said: Sequence[Sequence[Testimony]], found: Survey) -> list[Shown]:
    xy = shapely.get_coordinates(shapely.point_on_surface(choice.shapes)) / found.grid.frame.metres_per_unit
    columns = zip(choice.names, rank_words(len(xy)), xy.tolist(), choice.scores.tolist(), said, strict=True)
    return [
        Shown(name, rank, x, y, score, found.percentile(score), len(views))
        for name, rank, (x, y), score, views in columns
    ]


def _shot(renderer: RayCaster, view: Testimony, area: shapely.Geometry, found: Survey) -> Shot:
    rgb = outlined(renderer.render(closer(view.camera, view.window)), area)
    return Shot(rgb, direction(view.camera), view.score, found.percentile(view.score))


def _check_layer(places: PathLike | None) -> Path | None:
    if places is None:
        return None
    from opencity.analysis.columns import check_layer_output

    return check_layer_output(check_output(places, [".gpkg", ".shp", ".fgb"]))


def _write_places(
    path: Path, shown: Sequence[Shown], shapes: np.ndarray, areas: np.ndarray, cloud: Cloud
) -> None:
    import geopandas as gpd

    from opencity.analysis.layer_output import write_frame

    polygons = np.where(shapely.get_dimensions(shapes) == 2, shapes, areas)
    outlines = shapely.transform(polygons, lambda xy: xy / cloud.frame.metres_per_unit)
    table = gpd.GeoDataFrame([asdict(place) for place in shown], geometry=outlines, crs=cloud.frame.crs)
    write_frame(table, path)
