"""Choosing the best and the worst places, and showing each by the views that its score rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.explain.cell_scores import CellScores, score_cells
from opencity.analysis.explain.page import (
    Shot,
    Shown,
    add_place,
    closer,
    direction,
    outlined,
    rank_words,
    reading_order,
    start_sheet,
)
from opencity.analysis.explain.view_scores import ViewScore, telling, view_scores
from opencity.cloud.margins import with_margin
from opencity.cloud.pooling import WALL_MARGIN, Pooling
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.geometry import Grid
from opencity.io.html import Page
from opencity.reporting import Reporter
from opencity.resources import thread_pool
from opencity.scoring.kinds import THINGS
from opencity.scoring.places import Places, all_shapes, check_seen
from opencity.scoring.query import Scorer
from opencity.views.raycast import RayCaster

_THREADS = 2


@dataclass(frozen=True)
class _Choice:
    """The places for the sheet, from the highest score to the lowest."""

    shapes: np.ndarray
    names: Sequence[str]
    scores: np.ndarray
    among: str
    """This is a sentence that says how they were chosen."""


@dataclass(frozen=True)
class ExplainedPlaces:
    """The page, and the places on it."""

    page: Page
    shown: list[Shown]
    outlines: np.ndarray
    """These are polygons in the cloud's frame."""


def explain_scores(
    cloud: StoredCloud,
    scorer: Scorer,
    asked: Sequence[Places],
    pooling: Pooling,
    renderer: RayCaster,
    count: int,
    views: int,
    reporter: Reporter,
) -> ExplainedPlaces:
    """Show the `count` best and worst of the `asked` places, or of squares that are twice the radius wide."""
    scoring, rendering = reporter.split(2, 3)
    size = 2 * pooling.radius
    found = score_cells(
        cloud, Grid.snapped(cloud.frame, cloud.box, size), scorer, all_shapes(asked), pooling, scoring
    )
    check_seen(asked, found.shapes_seen, cloud, pooling.surfaces, reporter)
    _check_ranked(found, scorer, reporter)
    choice = _among_places(asked, found, count) if asked else _among_squares(found, count)
    by_view = view_scores(cloud, choice.shapes, pooling, scorer)
    shown = _describe(choice, by_view, found)
    areas = np.array([_area(shape, size) for shape in choice.shapes])
    page = start_sheet(scorer.query, shown, choice.among, size, cloud.tags(pooling.surfaces) | scorer.tags())

    def shots(index: int) -> list[Shot]:
        return [_shot(renderer, view, areas[index], found) for view in telling(by_view[index], views)]

    order = reading_order(len(shown))
    with thread_pool(_THREADS) as pool:
        for index, own in zip(rendering.track(order, "Rendering"), pool.map(shots, order), strict=True):
            add_place(page, shown[index], own)
    return ExplainedPlaces(
        page, shown, np.where(shapely.get_dimensions(choice.shapes) == 2, choice.shapes, areas)
    )


def _area(shape: shapely.Geometry, size: float) -> shapely.Geometry:
    """Return the ground whose points count for a place."""
    if isinstance(shape, shapely.Point):
        return shape.buffer(size / 2)
    return with_margin(shape, WALL_MARGIN if shapely.get_dimensions(shape) == 2 else size / 2)


def _check_ranked(found: CellScores, scorer: Scorer, reporter: Reporter) -> None:
    """A comparison of roofs has no score for a place on a road."""
    ranked = np.isfinite(found.shape_scores)
    if left_out := int((found.shapes_seen & ~ranked).sum()):
        things = THINGS[scorer.among]["title"].lower()
        cause = f"only {things} are ranked, and the model finds none at {left_out:,} of the chosen places"
        if not ranked.any():
            raise OpenCityError("--among", cause, "Choose other places, or set it to all.")
        reporter.warn(f"{cause.capitalize()}. They are left out.")


def _among_squares(found: CellScores, count: int) -> _Choice:
    squares = found.extremes(count)
    shapes = np.array([found.outline(square) for square in squares])
    among = f"These are the best and the worst of the cloud's {len(found.squares):,} squares, kept apart."
    return _Choice(shapes, [""] * len(shapes), found.square_scores[squares], among)


def _among_places(asked: Sequence[Places], found: CellScores, count: int) -> _Choice:
    scores = found.shape_scores
    names = [name for places in asked for name in places.names]
    rows = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    among = "These are the places that you chose."
    if len(rows) > 2 * count:
        among = f"These are the best and the worst of the {len(rows):,} places that you chose."
        rows = np.concatenate([rows[:count], rows[-count:]])
    return _Choice(all_shapes(asked)[rows], [names[row] for row in rows], scores[rows], among)


def _describe(choice: _Choice, said: Sequence[Sequence[ViewScore]], found: CellScores) -> list[Shown]:
    xy = found.grid.frame.to_crs(shapely.get_coordinates(shapely.point_on_surface(choice.shapes)))
    columns = zip(choice.names, rank_words(len(xy)), xy.tolist(), choice.scores.tolist(), said, strict=True)
    return [
        Shown(name, rank, x, y, score, found.percentile(score), len(views))
        for name, rank, (x, y), score, views in columns
    ]


def _shot(renderer: RayCaster, view: ViewScore, area: shapely.Geometry, found: CellScores) -> Shot:
    rgb = outlined(renderer.render(closer(view.camera, view.window)), area)
    return Shot(rgb, direction(view.camera), view.score, found.percentile(view.score))
