"""Building one chunk: the same function on a laptop and on every worker of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import shapely
from filelock import FileLock

from opencity.building.areas import Tile
from opencity.building.method import BuildContext, Method, PlannedView, Stage
from opencity.building.outline import covered
from opencity.cloud.chunk import Chunk
from opencity.cloud.links import Links, Points, save_chunk
from opencity.cloud.manifest import ChunkEntry, Manifest
from opencity.cloud.view import is_photograph, load_geometry, save_view
from opencity.encoders.image import choose_device
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.arrays import is_whole, load_arrays
from opencity.io.outputs import check_folder, writing
from opencity.reporting import Reporter
from opencity.resources import Resources, thread_pool
from opencity.sources.model import Source
from opencity.views.scene import Scene

_MOST_KEPT_POINTS = 2_500_000
"""A draft keeps so many points, which are 100 MB, so that the full build need not spread them again."""


@dataclass(frozen=True)
class Job:
    """All that a process needs to build any chunk of a cloud."""

    cloud: Path
    manifest: Manifest
    device: str


@dataclass(frozen=True)
class Built:
    entry: ChunkEntry | None
    """It is None for a square with no point in sight."""
    views: list[str]
    encoded: int
    """It counts the views that were not stored yet."""
    outline: shapely.Geometry
    draft: bool
    """It says whether some of the chunk's views were left out."""


BuildChunks = Callable[[list[Tile], bool, Reporter], list[Built]]
"""It builds these chunks, as drafts or in full, and returns them in their order."""


def stage_name(draft: bool) -> str:
    return "Building the draft" if draft else "Building"


def method_module(name: str) -> ModuleType:
    """A method's module has `recipe(model, **options)`, and the class `METHOD` that takes a
    `BuildContext`.
    """
    return import_module(f"opencity.building.{name}.method")


class Builder:
    """Holds a process's threads, loaded parts and encoder from one chunk to the next."""

    def __init__(self, job: Job, source: Source, resources: Resources, reporter: Reporter) -> None:
        self._job = job
        device, reason = choose_device(job.device)
        threads = resources.threads(device)
        reporter.info(f"Encoding on the device {device} ({reason}), with {threads} threads.")
        self._area = shapely.from_wkb(job.manifest.area)
        shapely.prepare(self._area)
        scene = Scene(source, resources.scene_bytes)
        folder = job.cloud / job.manifest.data
        method = method_module(job.manifest.method).METHOD
        with ExitStack() as opened:
            self._pool = opened.enter_context(thread_pool(threads))
            context = BuildContext(
                job.manifest, scene, self._area, folder, device, threads, self._pool.map, reporter
            )
            self._method: Method = method(context)
            self._stages: list[Stage] = [self._method]
            if job.manifest.footprints:
                self._stages.append(method_module("footprints").STAGE(context))
            self._opened = opened.pop_all()
        self._kept: dict[str, Points] = {}

    def close(self) -> None:
        """Views that are under way are still stored."""
        self._opened.close()

    def build(self, tile: Tile, draft: bool, reporter: Reporter) -> Built:
        """Encode the views that the chunk needs and that are not stored yet, then link its points to them.

        A `draft` encodes only a draft's views. It links all that are stored, so that no place loses any.
        """
        draft = draft and not self._chunk_path(tile, draft=False).exists()
        if finished := self._finished(tile, draft):
            return finished
        points = self._kept.pop(tile.name, None) or self._points(tile)
        planned = [view for stage in self._stages for view in stage.views(points)] if len(points) else []
        views = [view for view in planned if not draft or view.draft or self._view_path(view).exists()]
        links = []
        towards = np.zeros((len(points), 3), np.float32)
        encoded = 0
        seen = self._pool.map(self._see, views, [points] * len(views))
        steps = reporter.track(views, stage_name(draft))
        for _, (found, direction, new) in zip(steps, seen, strict=True):
            links.append(found)
            if is_photograph(found.view):
                towards[found.points] -= direction
            encoded += new
        draft = len(views) < len(planned)
        if draft and sum(map(len, [points, *self._kept.copy().values()])) <= _MOST_KEPT_POINTS:
            self._kept[tile.name] = points
        points, links = _seen_only(_facing(points, towards), links)
        path = self._chunk_path(tile, draft)
        check_folder(path.parent, path)
        save_chunk(path, points, links)
        return _summary(tile, draft, points.xyz, [found.view for found in links], encoded)

    def _chunk_path(self, tile: Tile, draft: bool) -> Path:
        return self._job.manifest.chunk_path(self._job.cloud, tile.chunk_name(draft))

    def _view_path(self, view: PlannedView) -> Path:
        return self._job.manifest.view_path(self._job.cloud, view.key)

    def _points(self, tile: Tile) -> Points:
        points = self._method.points(self._wanted(tile))
        if self._area is None:
            return points
        return points[shapely.intersects_xy(self._area, *points.xyz[:, :2].T)]

    def _wanted(self, tile: Tile) -> Box:
        """Return the part of the chunk's square round the area, so that no more of the source is read."""
        if self._area is None:
            return tile.box
        return tile.box.clipped(Box(*(self._area & shapely.box(*tile.box.edges)).bounds).grown(1))

    def _see(self, view: PlannedView, points: Points) -> tuple[Links, np.ndarray, bool]:
        path = self._view_path(view)
        new = not is_whole(path) and _encode_once(view, path)
        geometry = load_geometry(path)  # As stored, so that links do not depend on which run encoded it.
        return view.link(geometry, points.xyz), geometry.camera.axes[2], new

    def _finished(self, tile: Tile, draft: bool) -> Built | None:
        cloud = self._job.cloud
        manifest = self._job.manifest
        path = self._chunk_path(tile, draft)
        try:
            points = len(load_arrays(path, ["top"])["top"])
            chunk = Chunk(cloud, manifest, ChunkEntry(path.stem, tile.box, points, 0))
            files = [path, *(manifest.view_path(cloud, it) for it in chunk.views)]
        except OpenCityError:
            return None
        if not all(self._pool.map(is_whole, files)):
            return None
        return _summary(tile, draft, chunk.positions, chunk.views, 0)


@contextmanager
def on_this_machine(job: Job, source: Source, reporter: Reporter) -> Iterator[BuildChunks]:
    """Yield what builds chunks here, one after another."""
    builder = Builder(job, source, Resources.of_this_machine(), reporter)

    def build(tiles: list[Tile], draft: bool, whole: Reporter) -> list[Built]:
        stages = whole.split(*(tile.work for tile in tiles))
        return [builder.build(tile, draft, stage) for tile, stage in zip(tiles, stages, strict=True)]

    with closing(builder):
        yield build


def _encode_once(view: PlannedView, path: Path) -> bool:
    """Return whether this call encoded the view: a worker on a neighbouring chunk may be at it already."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(path.with_suffix(".lock")).acquire()
    with held:
        if is_whole(path):
            return False
        save_view(path, *view.encode())
        return True


def _facing(points: Points, towards: np.ndarray) -> Points:
    """Meshes wind their triangles either way, so turn each normal to the cameras that see the point."""
    away = np.einsum("ij,ij->i", points.normals, towards) < 0
    return replace(points, normals=np.where(away[:, None], -points.normals, points.normals))


def _seen_only(points: Points, links: Iterable[Links]) -> tuple[Points, list[Links]]:
    links = sorted(links, key=lambda found: found.view)
    seen = np.zeros(len(points), bool)
    for found in links:
        seen[found.points] |= is_photograph(found.view)
    numbers = np.cumsum(seen) - 1
    return points[seen], [
        Links(found.view, numbers[found.points[kept]], found.patches[kept], found.weights[kept])
        for found in links
        if (kept := seen[found.points]).any()
    ]


def _summary(tile: Tile, draft: bool, xyz: np.ndarray, views: list[str], encoded: int) -> Built:
    if not len(xyz):
        return Built(None, [], encoded, shapely.Polygon(), draft)
    outline, square_metres = covered(xyz)
    entry = ChunkEntry(tile.chunk_name(draft), Box.around(xyz.round(2)), len(xyz), square_metres)
    return Built(entry, views, encoded, outline, draft)
