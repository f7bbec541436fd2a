"""The parts of a mesh, whichever format they come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.sources.files import Entry
from opencity.sources.model import Mesh
from opencity.sources.place.placement import Placement
from opencity.sources.primitive import Primitive, texel_size

SAMPLED_PARTS = 12


@dataclass(frozen=True)
class MeshPart:
    key: str
    bounds: Box
    file: Entry
    primitives: Callable[[], list[Primitive]]
    placement: Placement
    resolution: float

    def load(self) -> list[Mesh]:
        meshes = self.meshes(self.placed())
        if not all(holds(self.bounds, mesh.vertices) for mesh in meshes):
            raise OpenCityError(self.file, "has vertices outside the box that it states", "Export it again.")
        return meshes

    def meshes(self, placed: list[Primitive]) -> list[Mesh]:
        return [primitive.mesh(self.resolution) for primitive in placed]

    def placed(self) -> list[Primitive]:
        return [
            replace(primitive, vertices=self.placement.to_frame(primitive.vertices))
            for primitive in self.primitives()
        ]


def usual_texel(parts: Sequence[MeshPart]) -> float:
    return texel_size(
        [primitive for part in parts[:: len(parts) // SAMPLED_PARTS + 1] for primitive in part.placed()]
    )


def holds(box: Box, xyz: np.ndarray) -> bool:
    return len(xyz) == 0 or (around := Box.around(xyz)).clipped(box) == around
