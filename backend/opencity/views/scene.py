"""A source seen through cameras, with only the parts in use held in memory."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from opencity.geometry import Box
from opencity.sources.model import Source
from opencity.views.camera import Camera
from opencity.views.part import LoadedPart


class Scene:
    """Loads parts on demand, and drops the least recently used beyond `memory` bytes. Thread-safe."""

    def __init__(self, source: Source, memory: float = 1e9) -> None:
        self.source = source
        self.bounds = source.bounds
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
        left, top, right, bottom = camera.window(self._corners[near]).T
        near = near[(left < right) & (top < bottom)]
        return near[np.argsort(camera.project(self._corners[near])[1].mean(axis=1), kind="stable")].tolist()

    def surfaces(self, parts: Sequence[int]) -> Iterator[LoadedPart]:
        """Yield the parts that hold any triangle, loaded one at a time."""
        return filter(None, map(self._surface, parts))

    def _surface(self, part: int) -> LoadedPart | None:
        with self._lock:
            loading = self._loading[part]
        with loading:
            with self._lock:
                if part in self._loaded:
                    self._loaded.move_to_end(part)
                    return self._loaded[part]
            meshes = self.source.parts[part].load()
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
