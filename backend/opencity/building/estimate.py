"""How long a build will take on this machine, and how large its cloud will be. It needs no model."""

import time
from dataclasses import dataclass

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from opencity.building.areas import part_boxes
from opencity.building.fast.settings import settings_for
from opencity.geometry import Box
from opencity.resources import Resources
from opencity.sources.model import Source
from opencity.views.lattice import MOST_FITTED, Lattice, lattices
from opencity.views.pieces import Pieces

# A cost is in the float32 operations that one core does in the same time. A pair is for flat and for relief.
_OPERATIONS_A_PASS = 24.5e9
_OPERATIONS_A_TILE_DRAWN = 3e9, 8e9
_OPERATIONS_A_SQUARE_METRE_SEEN = 0.5e6
_OPERATIONS_A_SQUARE_METRE_OF_POINTS = 0.4e6, 1.5e6
_OPERATIONS_A_TRIANGLE = 0.3e6
_OPERATIONS_TO_START = 400e9
_BYTES_A_VIEW = 45e3
_BYTES_A_SQUARE_METRE_SEEN = 15
_BYTES_A_SQUARE_METRE_OF_POINTS = 3, 12
MAX_VERTICES = 1000


@dataclass(frozen=True)
class Estimate:
    seconds: float
    megabytes: float
    views: int
    draft_seconds: float


@dataclass(frozen=True)
class _Work:
    """What the views of one lattice come to."""

    lattice: Lattice
    views: float
    tiles: float
    """These are the views' tiles that show some of the source."""

    @property
    def square_metres(self) -> float:
        return self.tiles * (self.lattice.metres / self.lattice.tiles) ** 2

    def operations(self, is_relief: bool) -> float:
        encoding = (self.views + self.tiles) * _OPERATIONS_A_PASS
        drawing = self.tiles * _OPERATIONS_A_TILE_DRAWN[is_relief]
        return encoding + drawing + self.square_metres * _OPERATIONS_A_SQUARE_METRE_SEEN

    @property
    def nbytes(self) -> float:
        return self.views * _BYTES_A_VIEW + self.square_metres * _BYTES_A_SQUARE_METRE_SEEN


def estimate(source: Source, area: shapely.Geometry | None = None) -> Estimate:
    """Estimate the cost for the default method and model on the CPU, over `area` in the frame's metres or the
    whole source.
    """
    whole = ground(source, None)
    covered = whole if area is None else whole & area
    pieces = Pieces(source).near(source.bounds)
    works = [_work(it, whole, covered, pieces) for it in lattices(settings_for(source), source.flat, 1)]
    is_relief = not source.flat
    triangles = source.triangles * covered.area / max(whole.area, 1)
    points = (
        covered.area * _OPERATIONS_A_SQUARE_METRE_OF_POINTS[is_relief] + triangles * _OPERATIONS_A_TRIANGLE
    )
    threads = Resources.of_this_machine().threads("cpu")
    pace = operations_a_second()

    def seconds(chosen: list[_Work]) -> float:
        shared = points + sum(work.operations(is_relief) for work in chosen)
        return float(shared / threads + _OPERATIONS_TO_START) / pace

    nbytes = sum(work.nbytes for work in works) + covered.area * _BYTES_A_SQUARE_METRE_OF_POINTS[is_relief]
    return Estimate(
        seconds=seconds(works),
        megabytes=float(nbytes) / 1e6,
        views=round(sum(work.views for work in works)),
        draft_seconds=seconds([work for work in works if work.lattice.draft]),
    )


def _work(lattice: Lattice, whole: shapely.Geometry, covered: shapely.Geometry, pieces: list[Box]) -> _Work:
    """`covered` is the part of the source's ground, `whole`, that is built."""
    if lattice.fitted and pieces:
        works = [_fitted_work(lattice, shapely.clip_by_rect(covered, *it.edges), it) for it in pieces]
        return _Work(lattice, sum(work.views for work in works), sum(work.tiles for work in works))
    reached = _with_margin(covered, lattice.metres / 2)
    views = reached.area * lattice.views_a_square_metre
    shown = _with_margin(whole, lattice.metres / lattice.tiles / 2) & reached
    share = 1 if lattice.pitch == 90 else shown.area / max(reached.area, 1)
    return _Work(lattice, views, views * lattice.tiles**2 * share)


def _fitted_work(lattice: Lattice, covered: shapely.Geometry, piece: Box) -> _Work:
    """A small piece needs fewer views than a lattice that is fixed to the map would have on it."""
    if not covered.area:
        return _Work(lattice, 0, 0)
    sides = np.array([piece.east - piece.west, piece.north - piece.south]) / lattice.metres
    fixed = 1 + np.ptp(np.reshape(covered.bounds, (2, 2)), axis=0) / lattice.metres
    saving = np.minimum(np.ceil(sides) / fixed, 1).prod(where=sides <= MOST_FITTED)
    views = _with_margin(covered, lattice.metres / 2).area * lattice.views_a_square_metre * saving
    return _Work(lattice, views, views * np.minimum(np.ceil(sides * lattice.tiles), lattice.tiles).prod())


def _with_margin(shape: shapely.Geometry, metres: float) -> shapely.Geometry:
    """Views are square, hence the mitres. An exact buffer of a jagged outline would take gigabytes."""
    if shapely.get_num_coordinates(shape) <= MAX_VERTICES:
        return shape.buffer(metres, join_style="mitre")
    from opencity.cloud.margins import with_margin

    return with_margin(shape, metres)


def ground(source: Source, area: shapely.Geometry | None) -> shapely.Geometry:
    """Return what the source covers of `area`."""
    covered = source.outline() if source.outline else shapely.union_all(part_boxes(source))
    return covered if area is None else covered & area


def operations_a_second() -> float:
    """Return one core's best pace at a matrix product like the encoder's."""
    tokens = np.ones((200, 768), np.float32)
    weights = np.ones((768, 768), np.float32)
    seconds = []
    with threadpool_limits(1, "blas"):
        for _ in range(30):
            start = time.perf_counter()
            tokens @ weights
            seconds.append(time.perf_counter() - start)
    return 2 * tokens.size * len(weights) / min(seconds)
