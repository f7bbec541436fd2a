"""`rate`: a chat model's ratings of a cloud's views become a raster."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from opencity.analysis.options import check_range
from opencity.cloud.reader import Cloud, open_cloud
from opencity.cloud.source import reopen_source
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.pipeline.areas import asked_area
from opencity.pipeline.machine import Allowance
from opencity.rating.asking import Asking, no_ratings
from opencity.rating.endpoint import Endpoint, excerpt
from opencity.rating.pace import Pace
from opencity.rating.pictures import View, views_to_rate, within
from opencity.rating.question import Question, reference_values
from opencity.rating.store import AnswerStore
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.geotiff import check_raster_output
from opencity.scoring.grid import Grid
from opencity.scoring.ranking import RasterResult, write_ranking
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

if TYPE_CHECKING:
    from opencity.analysis.labels.reading import LabelOptions

_DEFAULTS = defaults("rate")
_ASKING = 0.95
"""Of the progress bar."""


@dataclass(frozen=True)
class Ratings(RasterResult):
    views: int
    sent: int
    """The pictures that this run sent. The other views had an answer already."""
    rated: int
    unreadable: int
    """Refusals, and answers with no rating in them."""
    unanswered: int
    """A rerun sends these again."""
    answers: Path
    """The file that keeps the answers. Delete it to ask afresh."""


def rate(
    cloud: PathLike,
    output: PathLike,
    question: str | None = None,
    *,
    endpoint: str,
    model: str,
    preset: str | None = None,
    truth: PathLike | None = None,
    field: str | None = None,
    unit: str | None = None,
    max_pictures: int = _DEFAULTS["max_pictures"],
    concurrency: int = _DEFAULTS["concurrency"],
    per_minute: float | None = None,
    timeout: float = _DEFAULTS["timeout"],
    temperature: float | None = None,
    extent: Sequence[float] | None = None,
    extent_crs: str | None = None,
    area: PathLike | None = None,
    cell_size: float | None = None,
    surfaces: str | None = None,
    source: PathLike | None = None,
    surface: PathLike | None = None,
    reporter: Reporter | None = None,
    **labels: Unpack["LabelOptions"],
) -> Ratings:
    """Send each view to `model` at the OpenAI-compatible `endpoint`, and map its ratings from 0 to 10.

    The key comes from the variable OPENCITY_API_KEY. Nothing is sent if over `max_pictures` would be, and no
    picture is sent that has an answer already. `field` of the layer `truth`, in `unit`, tells the model what
    3, 6 and 9 mean. `source` and `surface` say where the cloud's source is, if it has moved.
    """
    reporter = reporter or TerminalReporter()
    _check_limits(
        max_pictures=max_pictures,
        concurrency=concurrency,
        per_minute=per_minute,
        timeout=timeout,
        temperature=temperature,
    )
    asked = Question.of(question, preset, _references(truth, field, unit, labels, reporter))
    opened, path = open_cloud(cloud), check_raster_output(output)
    grid = Grid.over(opened, cell_size, surfaces)
    with closing(Endpoint(endpoint, model, temperature, timeout)) as server:
        city = reopen_source(opened.manifest.source, source, surface)
        wanted = asked_area(city, extent, extent_crs, area)
        views, store = views_to_rate(opened, grid, wanted), _store(opened, server, asked)
        new = [view for view in views if view.picture not in store.answers]
        _announce(len(new), len(views), max_pictures, server, asked, reporter)
        renderer = RayCaster(Scene(city, Allowance.of_this_machine().scene_bytes))
        asking = Asking(server, asked, store, Pace(per_minute, reporter))
        tracked = reporter.track(new, "Asking", 0, _ASKING)
        asking.run(((view.picture, view.jpeg(renderer)) for view in tracked), concurrency)
    ratings = _ratings(views, store, asked, asking, reporter)
    written = write_ranking(
        opened,
        grid,
        lambda chunk: np.where(within(chunk, wanted), chunk.view_means(ratings), np.nan),
        path,
        {"TITLE": f"{asked.title}, rated by {_short(model)}", "MODEL": _short(model), **asked.tags()},
        _LastStretch(reporter),
        asked.legend,
        band="rating",
    )
    unanswered = len(asking.failures)
    counts = len(views), len(new), len(ratings), len(views) - len(ratings) - unanswered, unanswered
    return Ratings(written.raster, written.style, written.title, *counts, store.path)


def _check_limits(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None:
            check_range(f"--{name.replace('_', '-')}", value, *_DEFAULTS["limits"][name])


def _references(
    truth: PathLike | None, field: str | None, unit: str | None, labels: "LabelOptions", reporter: Reporter
) -> list[str]:
    if not (truth or field or unit or labels):
        return []
    from opencity.analysis.labels.reading import check_unused, read_labels

    if not (truth or field or unit):
        check_unused(labels)
        return []
    if not (truth and field):
        raise OpenCityError("--truth", "known values need a layer and its --field", "Name both.")
    _, known = read_labels(truth, None, field, reporter, **(labels | {"kind": "number"}))
    return reference_values(f"{truth}, field {field}", known.values[known.known], unit)


def _store(cloud: Cloud, server: Endpoint, asked: Question) -> AnswerStore:
    origin = cloud.manifest.source
    recipe = cloud.manifest.recipe()
    placed = {name: recipe[name] for name in vars(origin.options) if name in recipe}
    return AnswerStore(
        [str(server.url), server.settings, asked.prompt, origin.fingerprint, origin.resolution, placed]
    )


def _announce(new: int, views: int, most: int, server: Endpoint, asked: Question, reporter: Reporter) -> None:
    if asked.caveat:
        reporter.warn(asked.caveat)
    reporter.info(f"The question: {' '.join(asked.prompt.split())}")
    reporter.info(f"Pictures to send to {server.url}: {new:,}. Answered earlier: {views - new:,}.")
    if new > most:
        cause = f"{new:,} pictures would be sent, and at most {most:,} may be, so none was"
        raise OpenCityError("--max-pictures", cause, "Raise it, or rate a part with --extent.")


def _ratings(
    views: Sequence[View], store: AnswerStore, asked: Question, asking: Asking, reporter: Reporter
) -> dict[str, float]:
    """By the view's key. Those without a rating are left out, and reported."""
    answers = {view.key: store.answers[view.picture] for view in views if view.picture in store.answers}
    ratings = {key: rating for key, it in answers.items() if math.isfinite(rating := asked.rating(it))}
    unreadable = [answer for key, answer in answers.items() if key not in ratings]
    if not ratings:
        raise no_ratings(len(unreadable), unreadable[0]) if unreadable else asking.unanswered()
    if unreadable:
        reporter.warn(
            f"{len(unreadable):,} of {len(views):,} views are left out, as their answer is a refusal or no "
            f"rating from 0 to 10. One reads: “{excerpt(max(unreadable, key=bool))}”"
        )
    if asking.failures:
        reporter.warn(
            f"{len(asking.failures):,} of {len(views):,} views are left out, as the endpoint failed: "
            f"{asking.failures[-1]}. Run it again to send only those."
        )
    if len(ratings) > 1 and len(set(ratings.values())) == 1:
        reporter.warn(f"The model gave every view {max(ratings.values()):g}, so the map tells nothing.")
    return ratings


def _short(model: str) -> str:
    """A local server may name its model by a path, which a map that is passed on should not give away."""
    return model.strip().replace("\\", "/").rstrip("/").rpartition("/")[2]


class _LastStretch(Reporter):
    """The raster's progress, from where the asking ended."""

    def __init__(self, whole: Reporter) -> None:
        self._whole = whole

    def progress(self, stage: str, fraction: float) -> None:
        self._whole.progress("Writing", 1 - (1 - _ASKING) * (1 - fraction))
