"""`rate` maps a chat model's ratings of a cloud's views."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from opencity.analysis.labels import LabelOptions
from opencity.api.cloud import CloudLike, open_cloud
from opencity.building.areas import asked_area
from opencity.cloud.chunk import Chunk
from opencity.cloud.source import reopen_source
from opencity.commands import command
from opencity.commands.rasters import RasterResult, written
from opencity.errors import OpenCityError
from opencity.geometry import Grid
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike
from opencity.options.table.asking import CELL_SIZE, SURFACES
from opencity.options.table.rating import CONCURRENCY, MAX_PICTURES, TIMEOUT
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.resources import Resources
from opencity.scoring.cells import CellMeans
from opencity.scoring.rasters import ranking_raster
from opencity.scoring.rating.asking import Asking, RateLimiter
from opencity.scoring.rating.endpoint import Endpoint
from opencity.scoring.rating.pictures import views_to_rate, within
from opencity.scoring.rating.question import RatingQuestion, reference_values
from opencity.scoring.rating.ratings import announce, open_store, read_ratings
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene


@dataclass(frozen=True)
class Ratings(RasterResult):
    views: int
    sent: int
    """It counts the images that this run sent. The other views had an answer already."""
    rated: int
    unreadable: int
    """It counts refusals, and answers with no rating in them."""
    unanswered: int
    """A rerun sends these again."""
    answers: Path
    """This is the file that keeps the answers. Delete it to ask afresh."""


@command
def rate(
    cloud: CloudLike,
    output: PathLike,
    question: str | None = None,
    *,
    endpoint: str,
    model: str,
    preset: str | None = None,
    truth: "LayerLike | None" = None,
    field: str | None = None,
    unit: str | None = None,
    max_pictures: int = MAX_PICTURES.default,
    concurrency: int = CONCURRENCY.default,
    per_minute: float | None = None,
    timeout: float = TIMEOUT.default,
    temperature: float | None = None,
    extent: Sequence[float] | None = None,
    extent_crs: "CrsLike | None" = None,
    area: "LayerLike | None" = None,
    cell_size: float = CELL_SIZE.default,
    surfaces: str = SURFACES.default,
    source: PathLike | None = None,
    surface: PathLike | None = None,
    ground: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
    **labels: Unpack[LabelOptions],
) -> Ratings:
    """Send each view to `model` at the OpenAI-compatible `endpoint`, and map its ratings from 0 to 10.

    The key comes from the variable OPENCITY_API_KEY. Nothing is sent if over `max_pictures` would be, and no
    image is sent that has an answer already.

    Example:
        >>> server = {"endpoint": "http://localhost:8000/v1", "model": "my-model"}
        >>> opencity.rate(cloud, "green.tif", "How green is this area?", **server)  # doctest: +SKIP
    """
    asked = RatingQuestion.of(question, preset, _references(truth, field, unit, labels, reporter))
    opened = open_cloud(cloud)
    Grid.snapped(
        opened.frame, opened.box, cell_size
    )  # This refuses too fine a raster before anything is paid for.
    sending, mapping = reporter.split(19, 1)
    with closing(Endpoint(endpoint, model, temperature, timeout)) as server:
        city = reopen_source(opened.manifest.source, source, surface, ground)
        wanted = asked_area(city, extent, extent_crs, area)
        views = views_to_rate(opened, surfaces, wanted)
        store = open_store(opened, server, asked)
        new = [view for view in views if view.picture not in store.answers]
        announce(len(new), len(views), max_pictures, server, asked, reporter)
        renderer = RayCaster(Scene(city, Resources.of_this_machine().scene_bytes))
        asking = Asking(server, asked, store, RateLimiter(per_minute, reporter))
        tracked = sending.track(new, "Asking")
        asking.run(((view.picture, view.jpeg(renderer)) for view in tracked), concurrency)
    ratings = read_ratings(views, store, asked, asking, reporter)

    def values(chunk: Chunk) -> np.ndarray:
        return np.where(within(chunk, wanted), chunk.view_means(ratings), np.nan)

    tags = {"TITLE": f"{asked.title}, rated by {_short(model)}", "MODEL": _short(model), **asked.tags()}
    raster = ranking_raster(
        CellMeans(opened, values, 1, cell_size, surfaces), tags, mapping, asked.legend, "rating"
    )
    unanswered = len(asking.failures)
    counts = len(views), len(new), len(ratings), len(views) - len(ratings) - unanswered, unanswered
    return Ratings(*written(raster, output), *counts, store.path)


def _references(
    truth: PathLike | None, field: str | None, unit: str | None, labels: LabelOptions, reporter: Reporter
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


def _short(model: str) -> str:
    """A local server may name its model by a path, which a map that is passed on should not give away."""
    return model.strip().replace("\\", "/").rstrip("/").rpartition("/")[2]
