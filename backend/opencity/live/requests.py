"""What each request holds, checked as a command's options are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import shapely

from opencity.cloud.reader import StoredCloud
from opencity.cloud.records import MismatchError, from_json
from opencity.geometry import Box, Frame
from opencity.live.server import bad_request
from opencity.options.checks import checked
from opencity.options.table.finding import THRESHOLD
from opencity.options.table.measuring import DESIGN_FIELDS
from opencity.scoring.conditions import Conditions
from opencity.scoring.question import Question, make_question

T = TypeVar("T")
MOST_PIXELS = 16_384
"""No screen is wider or higher."""


@dataclass(frozen=True)
class Verdict:
    wkt: str
    yes: bool


@dataclass(frozen=True)
class Labelled:
    wkt: str
    label: str = ""


@dataclass(frozen=True)
class Sampled(Labelled):
    """A point of a sample, with the fields that `draw-sample` gave it."""

    sample: str | None = None
    stratum: float | str | None = None
    stratum_m2: float | str | None = None


@dataclass(frozen=True)
class Asked:
    """The options of `find`, and the clicks."""

    positive: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)
    language: str | None = None
    threshold: float | None = None
    min_height: float | None = None
    max_height: float | None = None
    min_slope: float | None = None
    max_slope: float | None = None
    examples: list[Verdict] = field(default_factory=list)

    def question(self, cloud: StoredCloud) -> Question:
        """Return the question without its examples."""
        threshold = None if self.threshold is None else checked(THRESHOLD, self.threshold)
        conditions = Conditions(self.min_height, self.max_height, self.min_slope, self.max_slope)
        return make_question(
            cloud, self.positive, self.negative, None, None, self.language, threshold, conditions
        )


@dataclass(frozen=True)
class LandCover:
    """The options of `classify`, and the clicks."""

    preset: str | None = None
    classes: list[str] = field(default_factory=list)
    language: str | None = None
    examples: list[Labelled] = field(default_factory=list)


@dataclass(frozen=True)
class View:
    bounds: list[float]
    pixels: list[int] = field(default_factory=lambda: [1, 1])

    def box(self, frame: Frame) -> Box:
        """Return what is in view, in the frame's metres."""
        if len(self.bounds) != 4 or not all(map(math.isfinite, self.bounds)):
            raise bad_request("its bounds are not four numbers")
        box = Box(*(edge * frame.metres_per_unit for edge in self.bounds))
        if not box.area:
            raise bad_request("its bounds enclose nothing")
        return box

    def pixel_metres(self, frame: Frame) -> float:
        """Return the width of a pixel on the ground."""
        if len(self.pixels) != 2 or not all(0 < count <= MOST_PIXELS for count in self.pixels):
            raise bad_request(f"its pixels are not two numbers from 1 to {MOST_PIXELS:,}")
        box = self.box(frame)
        return max((box.east - box.west) / self.pixels[0], (box.north - box.south) / self.pixels[1])


@dataclass(frozen=True)
class Open:
    cloud: str


@dataclass(frozen=True)
class Find:
    cloud: str
    question: Asked
    view: View
    folder: str


@dataclass(frozen=True)
class Review:
    cloud: str
    question: Asked
    view: View | None = None


@dataclass(frozen=True)
class Save:
    cloud: str
    question: Asked
    path: str


@dataclass(frozen=True)
class Classify:
    cloud: str
    view: View
    folder: str
    land_cover: LandCover = LandCover()


@dataclass(frozen=True)
class Estimate:
    raster: str
    points: list[Sampled] = field(default_factory=list)
    crs: str | None = None

    def table(self) -> dict[str, Any]:
        """Return the points' fields, and their shapes as `geometry`."""
        columns = {
            name: [getattr(point, name) for point in self.points] for name in ("label", *DESIGN_FIELDS)
        }
        return columns | {"geometry": shapes_of(self.points)}


def read_request(kind: type[T], content: dict[str, Any]) -> T:
    """Return `content` as a request of this kind. A null stands for the default."""
    try:
        return from_json(kind, _without_nulls(content), "it")
    except (MismatchError, RecursionError) as error:
        raise bad_request(error) from error


def shapes_of(examples: Sequence[Verdict | Labelled]) -> np.ndarray:
    """Return the examples' shapes, in the CRS that they were given in."""
    shapes = shapely.from_wkt(np.array([example.wkt for example in examples], object), on_invalid="ignore")
    if shapely.is_missing(shapes).any() or not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise bad_request("an example's WKT cannot be read")
    return shapes


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
