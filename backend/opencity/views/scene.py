"""A source seen through cameras, with only the parts in use held in memory."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from opencity.geometry import Box
from opencity.resources import thread_pool
from opencity.sources.model import Branch, Source
from opencity.views.camera import Camera
from opencity.views.part import LoadedPart

_FETCHING_THREADS = 6
_FARTHEST_METRES = 1000
"""A camera that looks to the horizon does not have the whole city fetched."""


class Scene:
    """Loads parts on demand, and drops the least recently used beyond `memory` bytes. Thread-safe."""

    def __init__(self, source: Source, memory: float = 1e9) -> None:
        self.source = source
        self.parts = list(source.parts)
        """Those that views have needed from `source.beyond` follow the source's own."""
        # A branch's box is loose, but the source surely reaches to its middle.
        middles = [Box.around(branch.bounds.corners().mean(axis=0)[None]) for branch in source.beyond]
        self.bounds = Box.union([source.bounds, *middles])
        self._branches = list(source.beyond)
        self._unfolding = threading.Lock()
        self._corners = np.array([part.bounds.corners() for part in source.parts])
        self._index = shapely.STRtree(shapely.box(*self._corners[:, 0, :2].T, *self._corners[:, -1, :2].T))
        self._spare = memory
        self._loaded: OrderedDict[int, LoadedPart | None] = OrderedDict()
        self._lock = threading.Lock()
        self._loading: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def parts_in(self, box: Box) -> list[int]:
        """Return the numbers of the parts that may reach into `box`, in order."""
        return sorted(self._index.query(shapely.box(*box.edges)).tolist())

    def parts_before(self, camera: Camera) -> list[int]:
        """Return the numbers of the parts that `camera` may see, nearest first."""
        near = np.array(self.parts_in(self._ground_under(camera)), int)
        if self.source.beyond:
            near = np.append(near, self._unfolded(camera))
        near = near[_may_show(camera, self._corners[near])]
        return near[np.argsort(camera.project(self._corners[near])[1].mean(axis=1), kind="stable")].tolist()

    def surfaces(self, parts: Sequence[int]) -> Iterator[LoadedPart]:
        """Yield the parts that hold any triangle, loaded one at a time."""
        return filter(None, map(self._surface, parts))

    def _unfolded(self, camera: Camera) -> np.ndarray:
        """Fetch the branches that `camera` may see, and return the numbers of all branches' parts."""
        with self._unfolding, thread_pool(_FETCHING_THREADS) as pool:
            while seen := [branch for branch in self._branches if _may_show_branch(camera, branch)]:
                pieces = [
                    piece for found in pool.map(lambda branch: branch.unfold(), seen) for piece in found
                ]
                self._branches = [branch for branch in self._branches if branch not in seen]
                self._branches += [piece for piece in pieces if isinstance(piece, Branch)]
                parts = [piece for piece in pieces if not isinstance(piece, Branch)]
                self.parts += parts
                self._corners = np.concatenate(
                    [self._corners, *(part.bounds.corners()[None] for part in parts)]
                )
            # By key, since the order in which they came depends on the threads.
            numbers = range(len(self.source.parts), len(self.parts))
            return np.array(sorted(numbers, key=lambda number: self.parts[number].key), int)

    def _surface(self, part: int) -> LoadedPart | None:
        with self._lock:
            loading = self._loading[part]
        with loading:
            with self._lock:
                if part in self._loaded:
                    self._loaded.move_to_end(part)
                    return self._loaded[part]
            meshes = self.parts[part].load()
            surface = LoadedPart(meshes) if meshes else None
            with self._lock:
                self._keep(part, surface)
            return surface

    def _keep(self, part: int, surface: LoadedPart | None) -> None:
        self._loaded[part] = surface
        self._spare -= surface.nbytes if surface else 0
        while self._spare < 0 and len(self._loaded) > 1:
            _, dropped = self._loaded.popitem(last=False)
            self._spare += dropped.nbytes if dropped else 0

    def _ground_under(self, camera: Camera) -> Box:
        """Return the area that the camera's rays cross between the scene's lowest and highest point."""
        origins, steps = camera.rays(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * camera.pixels)
        if (steps[:, 2] > -1e-6).any():
            return self.bounds
        heights = np.array([self.bounds.bottom, self.bounds.top])[:, None, None]
        return Box.around((origins + steps * (heights - origins[:, 2:]) / steps[:, 2:]).reshape(-1, 3))


def _may_show(camera: Camera, corners: np.ndarray) -> np.ndarray:
    """Return which of the boxes with `corners` (..., 8, 3) reach into the camera's image."""
    left, top, right, bottom = camera.window(corners).T
    return (left < right) & (top < bottom)


def _may_show_branch(camera: Camera, branch: Branch) -> bool:
    x, y, _ = camera.position
    if camera.perspective and not branch.bounds.overlaps(Box(x, y, x, y).grown(_FARTHEST_METRES)):
        return False
    if branch.corners is None or camera.perspective:
        return bool(_may_show(camera, branch.bounds.corners()))
    outline = shapely.convex_hull(shapely.multipoints(camera.project(branch.corners)[0]))
    return outline.intersects(shapely.box(0, 0, camera.pixels, camera.pixels))
