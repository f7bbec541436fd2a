"""`draw-sample` gives the random points with which a map's figures are checked."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack, overload

import geopandas as gpd

from opencity.analysis.checking.drawing import draw_points
from opencity.analysis.checking.opening import open_map
from opencity.analysis.checking.points import LABEL
from opencity.analysis.labels.spelling import text_of
from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.companions import STYLE, shares_style
from opencity.io.label_form import label_form, labels_would_be_lost
from opencity.io.layers import read_layer
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, write_text
from opencity.io.raster import Raster
from opencity.io.vectors.writing import write_frame
from opencity.options.table.layers import SEED
from opencity.options.table.measuring import COUNT
from opencity.reporting import PROGRESS_BAR, Reporter


@dataclass(frozen=True)
class Drawn:
    """What `draw_sample` wrote."""

    output: Path
    title: str
    count: int
    """It counts the points of an extended sample too."""
    labels: list[str]
    """These are the values that the field `label` takes."""


class _Options(TypedDict, total=False):
    count: int
    seed: int
    area: "LayerLike | None"
    extend: "LayerLike | None"
    encoding: str | None
    layer_crs: "CrsLike | None"
    reporter: Reporter


@overload
def draw_sample(
    raster: Raster | PathLike, output: None = None, **options: Unpack[_Options]
) -> gpd.GeoDataFrame: ...
@overload
def draw_sample(raster: Raster | PathLike, output: PathLike, **options: Unpack[_Options]) -> Drawn: ...
@command
def draw_sample(
    raster: Raster | PathLike,
    output: PathLike | None = None,
    *,
    count: int = COUNT.default,
    seed: int = SEED.default,
    area: "LayerLike | None" = None,
    extend: "LayerLike | None" = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    reporter: Reporter = PROGRESS_BAR,
) -> "Drawn | gpd.GeoDataFrame":
    """Draw random points on a map of classes or of finds, with an empty field `label`, for `estimate_area`.

    With no `output` they are returned as a GeoDataFrame. Small classes get more than their share of the
    points. Label them in the order of `id`: wherever you stop, they are a sound sample.

    Example:
        >>> points = opencity.draw_sample(cloud.classify(["roof", "tree", "road"]), count=30)
        >>> len(points), int(points.label.count())
        (30, 0)
    """
    if output:
        _check_no_labels(Path(output))
    with open_map(raster, area, reporter) as class_map:
        points = draw_points(class_map, count, seed, area, extend, reporter)
    if not output:
        return points
    path = Path(output)
    write_frame(points, path)
    choices = class_map.spellings().choices
    if shares_style(path):
        reporter.warn(f"{path.name} gets no drop-down of labels: another file would share its {STYLE} file.")
    elif path.suffix.lower() not in (".csv", ".xlsx"):
        write_text(path.with_suffix(STYLE), label_form(choices))
    return Drawn(path, class_map.title, len(points), choices)


def _check_no_labels(output: Path) -> None:
    labels = []
    with suppress(OpenCityError):  # There is no such file, or it is no sample.
        labels = read_layer(output, fields=[LABEL]).table[LABEL]
    if any(map(text_of, labels)):
        raise labels_would_be_lost(output)
