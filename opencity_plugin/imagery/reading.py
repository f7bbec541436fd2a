"""Reading an area of a layer into a folder of pictures, block by block, so that a run can resume."""

from __future__ import annotations

import math
import shutil
import time
from dataclasses import dataclass

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsProcessingFeedback,
)

from ..backend import time_left
from ..shared.errors import OpenCityError
from ..shared.options import packaged
from ..translation import tr
from .area import Area
from .drawing import Drawn, Painter
from .grid import BLOCK, Grid, Window
from .pictures import Pictures
from .replies import Kind, TileFailure
from .service import Service
from .sharpness import choose_grid

MOST_BLOCKS = 100_000
FAILURES_IN_A_ROW = 3
"""After this many blocks that failed, the service is taken to be down."""
_BYTES_A_PIXEL = 2.2
_NAMED = 5


def view_margin() -> float:
    """Return how many metres a build's views reach beyond its area, with room for a turn between two CRSs."""
    kinds = packaged("fast")["lattices"].values()
    return 1.1 * max(lattice["metres"] for lattices in kinds for lattice in lattices)


@dataclass(frozen=True)
class Plan:
    """The blocks that are to be read, and their cost."""

    grid: Grid
    blocks: list[Window]
    requests: int

    @property
    def megabytes(self) -> int:
        return math.ceil(sum(block.width * block.height for block in self.blocks) * _BYTES_A_PIXEL / 1e6)

    def describe(self, name: str) -> str:
        sizes = tr("{:.2f} m a pixel, and up to {:,} MB of pictures").format(self.grid.metres, self.megabytes)
        if not self.requests:
            return tr("QGIS reads {} at {}.").format(name, sizes)
        return tr("Requests to read {}: about {:,}, at {}.").format(name, self.requests, sizes)


class Reading:
    """`metres` is the pixel size needed, or None for the finest. `margin` metres are read round `area`."""

    def __init__(
        self,
        service: Service,
        area: Area,
        metres: float | None,
        margin: float,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.service = service
        self.area = area
        self.painter = Painter(service, feedback)
        self._metres = metres
        self._margin = margin
        self._feedback = feedback

    def choose_grid(self) -> Grid:
        """Return the grid to read on, which takes a few requests."""
        self._feedback.setProgressText(tr("Looking at {}").format(self.service.name))
        samples = choose_grid(self.service, self.area, self.painter, self._metres)
        if self.service.is_remote and not samples.pictures:
            text = tr("{} shows no imagery at the places that were tried. Check that it covers the area.")
            self._feedback.pushWarning(text.format(self.service.name))
        return samples.grid

    def blocks(self, grid: Grid) -> list[Window]:
        """Return all the blocks of the area and its margin."""
        shape = self.area.with_margin(self._margin)
        if shape.area() / (grid.across * grid.down * BLOCK**2) > MOST_BLOCKS:
            cause = tr("the area takes more than {:,} pictures").format(MOST_BLOCKS)
            raise OpenCityError(self.service.name, cause, tr("Choose a smaller area, or larger pixels."))
        return grid.blocks(shape, self.service.layer.dataProvider().extent())

    def plan(self, grid: Grid, blocks: list[Window]) -> Plan:
        return Plan(grid, blocks, sum(self.painter.requests(grid, block) for block in blocks))

    def fill(self, pictures: Pictures, skip_missing: bool) -> int:
        """Read the blocks that `pictures` lacks, and return how many requests that was to take."""
        with pictures.locked():
            grid = pictures.grid or self.choose_grid()
            blocks = self.blocks(grid)
            plan = self.plan(grid, [block for block in blocks if not pictures.has(block, skip_missing)])
            if kept := len(blocks) - len(plan.blocks):
                self._feedback.pushInfo(
                    tr("{:,} of {:,} pictures are kept already.").format(kept, len(blocks))
                )
            if plan.blocks:
                self._feedback.pushInfo(plan.describe(self.service.name))
                _check_space(pictures, plan)
                pictures.begin(grid)
                self._read(plan, pictures, skip_missing)
            if not any(map(pictures.shows, blocks)):
                pictures.forget(blocks)
                remedy = tr("Check that the layer draws there on the map, when you zoom right in.")
                raise OpenCityError(self.service.name, tr("the layer shows nothing in this area"), remedy)
            pictures.finish()
        if holes := [hole for block in blocks for hole in pictures.holes(block)]:
            text = tr("{}: these tiles failed, and are NoData: {}")
            self._feedback.pushWarning(text.format(self.service.name, _some_of(holes)))
        return plan.requests

    def _read(self, plan: Plan, pictures: Pictures, skip_missing: bool) -> None:
        failed: list[str] = []
        in_a_row = 0
        absent: set[str] = set()
        progress = _Progress(self._feedback, self.service.name, len(plan.blocks))
        for done, block in enumerate(plan.blocks):
            progress.show(done)
            drawn = self.painter.draw(plan.grid, block)
            holes = [self._named(plan.grid, *failure) for failure in drawn.failures.items()]
            absent |= drawn.absent
            if not holes or (skip_missing and not _is_silent(drawn)):
                pictures.keep(drawn.picture, plan.grid, self.service.crs, holes)
                in_a_row = 0
                continue
            failed += holes
            in_a_row += 1
            if in_a_row == FAILURES_IN_A_ROW:
                break
        if failed:
            remedy = tr("Run this again: what was read is kept.")
            if not skip_missing:
                remedy += tr(" To leave them out as NoData, tick “Skip missing tiles and textures”.")
            cause = tr("these tiles failed each time they were tried: {}").format(_some_of(failed))
            raise OpenCityError(self.service.name, cause, remedy)
        if absent:
            text = tr("{}: the service lacks {:,} tiles in and round the area, so those places are NoData.")
            self._feedback.pushWarning(text.format(self.service.name, len(absent)))

    def _named(self, grid: Grid, window: Window, failure: TileFailure) -> str:
        """Name a tile by its place, since its address may hold a key."""
        degrees = QgsCoordinateReferenceSystem("EPSG:4326")
        transform = QgsCoordinateTransform(self.service.crs, degrees, QgsCoordinateTransformContext())
        middle = transform.transform(grid.extent(window).center())
        return tr("{:.0f} m round longitude {:.5f}, latitude {:.5f} ({})").format(
            max(window.width, window.height) * grid.metres / 2, middle.x(), middle.y(), failure.reason
        )


class _Progress:
    """QGIS copies each status to the log, so there is one for each tenth."""

    def __init__(self, feedback: QgsProcessingFeedback, name: str, count: int) -> None:
        self._feedback = feedback
        self._name = name
        self._count = count
        self._start = time.monotonic()
        self._tenth = -1

    def show(self, done: int) -> None:
        self._feedback.setProgress(100 * done / self._count)
        if 10 * done // self._count == self._tenth:
            return
        self._tenth = 10 * done // self._count
        status = tr("Reading {}: picture {:,} of {:,}").format(self._name, done + 1, self._count)
        seconds = (time.monotonic() - self._start) / max(done, 1) * (self._count - done)
        self._feedback.setProgressText(f"{status} ({time_left(seconds)})" if done else status)


def _is_silent(drawn: Drawn) -> bool:
    """A connection that is lost says nothing about a tile, so it never makes a hole."""
    return any(failure.kind is Kind.SILENT for failure in drawn.failures.values())


def _check_space(pictures: Pictures, plan: Plan) -> None:
    free = shutil.disk_usage(pictures.folder).free / 1e6
    if free < plan.megabytes:
        cause = tr("the pictures need up to {:,} MB, and {:,.0f} MB are free").format(plan.megabytes, free)
        remedy = tr("Free some space, or choose another disk or a smaller area.")
        raise OpenCityError(pictures.folder, cause, remedy)


def _some_of(names: list[str]) -> str:
    more = tr(" and {:,} more").format(len(names) - _NAMED) if len(names) > _NAMED else ""
    return "; ".join(names[:_NAMED]) + more
