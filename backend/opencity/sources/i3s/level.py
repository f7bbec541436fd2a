"""One scene layer at the level of detail that the views need, within the area that they need."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from opencity.geometry import Box, Frame
from opencity.reporting import Reporter
from opencity.sources.files import Entry
from opencity.sources.gaps import check_complete
from opencity.sources.i3s.content import NodeMesh
from opencity.sources.i3s.layer import Layer
from opencity.sources.i3s.nodes import Node
from opencity.sources.i3s.position import Position, Volume
from opencity.sources.i3s.survey import measured, surveyed
from opencity.sources.model import Branch, SourceOptions
from opencity.sources.parts import MeshPart
from opencity.sources.place.placement import Placement
from opencity.sources.primitive import Primitive
from opencity.sources.remote.area import TreeInArea
from opencity.sources.tiles.detail import Detail


class _Head(NamedTuple):
    textured: bool


@dataclass(frozen=True)
class _Content:
    mesh: NodeMesh
    placement: Placement

    def expect(self) -> None:
        self.mesh.expect()

    def is_there(self) -> bool:
        return not self.mesh.missing

    def head(self) -> _Head:
        return _Head(bool(self.mesh.images) or self.mesh.has_colours())

    def primitives(self) -> list[Primitive]:
        found = self.mesh.primitives()
        return [replace(each, vertices=self.placement.to_frame(each.vertices)) for each in found]


@dataclass(frozen=True)
class _Tile:
    """A node as the choice of a level sees it."""

    key: str
    volume: Volume
    error: float
    contents: list[_Content]
    children: Callable[[], list["_Tile"]] | None
    adds: bool = False
    linked: tuple[Entry, ...] = ()
    missing: tuple[str, ...] = ()


class Level:
    """`meshes` holds the chosen nodes by key. The tree adds to `missing` what it does not find."""

    def __init__(
        self,
        layer: Layer,
        root: Node,
        missing: list[str],
        options: SourceOptions,
        resolution: float,
        frame: Frame | None,
    ) -> None:
        self.layer = layer
        self.position = Position(layer, root.volume.centre, options, frame)
        self.placement = self.position.placement
        self._missing = missing
        self._resolution = resolution
        self._skip_missing = options.skip_missing
        self._is_open = False
        area = options.near(self.placement.frame) if options.near and layer.file.is_remote else None
        self._area = (
            None if area is None else TreeInArea[_Tile](area, self.placement, self._corners, resolution)
        )
        detail = self._area.detail if self._area else Detail[_Tile](resolution)
        self.meshes = {
            tile.key: (content.mesh, tile.volume)
            for tile in detail.chosen(self._tile(root))
            for content in tile.contents
        }
        self._is_open = True

    def parts(self, prefix: str, reporter: Reporter) -> tuple[list[MeshPart], int]:
        """Return the chosen nodes that have triangles, and the number of those."""
        extents = surveyed(dict(sorted(self.meshes.items())), self.position, reporter)
        parts = [self._part(prefix + key, self.meshes[key][0], extent.box) for key, extent in extents.items()]
        return parts, sum(extent.triangles for extent in extents.values())

    def beyond(self, prefix: str) -> list[Branch]:
        """Return the nodes of a service that lie outside the area."""
        return self._area.branches(partial(self._fetched, prefix)) if self._area else []

    def _tile(self, node: Node) -> _Tile:
        """The error is the size of a pixel at which viewers change to the node's children.

        A coarse node of 3D objects leaves the small ones out, however fine its image is. So it counts only
        where viewers would show it too.
        """
        metres = node.volume.diameter * self.position.metres_per_unit
        error = metres / node.pixels if node.pixels else math.inf
        is_thinned = self.layer.has_objects and node.children is not None and error > self._resolution
        contents = [_Content(node.mesh, self.placement)] if node.mesh and not is_thinned else []
        children = partial(self._children, node.children) if node.children else None
        return _Tile(node.key, node.volume, error, contents, children)

    def _children(self, nodes: Callable[[], list[Node]]) -> list[_Tile]:
        tiles = [self._tile(node) for node in nodes()]
        if self._is_open:
            check_complete(self.layer.file, self._missing, self._skip_missing)
        return tiles

    def _corners(self, tile: _Tile) -> np.ndarray:
        return self.position.corners(tile.volume)

    def _fetched(self, prefix: str, tile: _Tile) -> list[MeshPart]:
        parts = []
        for mesh in (content.mesh for content in tile.contents):
            mesh.expect()
            check_complete(self.layer.file, mesh.missing, self._skip_missing)
            if extent := measured(mesh, self.position):
                parts.append(self._part(prefix + tile.key, mesh, extent.box))
        return parts

    def _part(self, key: str, mesh: NodeMesh, box: Box) -> MeshPart:
        return MeshPart(key, box, mesh.files[0], mesh.primitives, self.placement, self._resolution)
