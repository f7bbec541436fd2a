"""What a way of making embeddings must supply. Everything else in a build is shared."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from opencity.building.estimate import Estimate
from opencity.cloud.links import Links, Points
from opencity.cloud.manifest import Manifest
from opencity.cloud.view import Regions, ViewGeometry
from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.sources.model import Source
from opencity.views.scene import Scene


@dataclass(frozen=True)
class Recipe:
    """What a method decides before any work, from the user's options. It goes into the `Manifest`."""

    model: str
    resolution: float
    settings: dict[str, Any]
    levels: list[int]
    default_levels: list[int]
    combine: str
    gap_metres: float
    estimate: Callable[[Source, Any], Estimate] | None = None
    """It tells the cost of an area beforehand. A method without one does so itself, once it has its plan."""
    settle: Callable[[Source], dict[str, Any]] | None = None
    """It gives the settings for one source, which a new cloud records in place of `settings`."""


@dataclass(frozen=True)
class BuildContext:
    """What a method works with, in the process that builds chunks."""

    manifest: Manifest
    scene: Scene
    area: Any
    """This is the cloud's area as a shapely geometry, or None for the whole source."""
    folder: Path
    """It is for files of the method's own."""
    device: str
    threads: int
    map: Callable[..., Iterable[Any]]
    """It is like the built-in one, but on the process's threads."""
    reporter: Reporter


class PlannedView(Protocol):
    @property
    def key(self) -> str:
        """A file name. It stands for the same view whatever the chunk."""

    @property
    def draft(self) -> bool:
        """It says whether a draft has this view too."""

    def encode(self) -> tuple[ViewGeometry, Regions]:
        """Render and encode the view. Threads call this for several views at once."""

    def link(self, geometry: ViewGeometry, xyz: np.ndarray) -> Links:
        """Link the points that the view was planned for."""


class Stage(Protocol):
    """A maker of views, at some of a cloud's levels."""

    def views(self, points: Points) -> Sequence[PlannedView]:
        """Return the views that may see the points, in an order that keeps neighbours together."""


class Method(Stage, Protocol):
    def points(self, box: Box) -> Points:
        """Return the points that `box` holds."""
