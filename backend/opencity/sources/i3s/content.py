"""What one node shows: its geometry under its material."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.i3s.atlas import Atlas, textured
from opencity.sources.i3s.geometry import Geometry
from opencity.sources.i3s.layer import Layer
from opencity.sources.i3s.materials import Material, shared_material
from opencity.sources.i3s.resources import GEOMETRY, TEXTURE
from opencity.sources.primitive import Primitive, plain_colours

Decoder = Callable[[memoryview], Geometry]


@dataclass(frozen=True)
class NodeMesh:
    """A node's mesh as its index describes it. Nothing is read or fetched until it is asked for."""

    layer: Layer
    centre: np.ndarray
    buffers: dict[str, Decoder]
    """These are the names of the same geometry in several encodings, the best first."""
    images: list[str]
    """These are the names of the same image in several formats, the best first."""
    stated_material: Material | str | None
    """In 1.6 this is the name of the shared resource that holds the material, if there is one."""
    triangles: int = 0
    """It is 0 where the index does not say."""

    @cached_property
    def material(self) -> Material:
        if isinstance(self.stated_material, Material):
            return self.stated_material
        return shared_material(self.layer.resources, self.layer.json, self.stated_material)

    @cached_property
    def geometry_file(self) -> tuple[str, Entry] | None:
        return self._first(list(self.buffers), GEOMETRY)

    @cached_property
    def image(self) -> Entry | None:
        found = self._first(self.images, TEXTURE)
        return found[1] if found else None

    @property
    def files(self) -> list[Entry]:
        geometry = self.geometry_file[1] if self.geometry_file else None
        return [file for file in (geometry, self.image, self.material.file) if file]

    @property
    def missing(self) -> list[str]:
        names = [] if self.geometry_file else list(self.buffers)[-1:]
        names += [] if self.image else self.images[:1]
        return [str(self.layer.resources.named(name)) for name in names]

    def expect(self) -> None:
        shared = [self.stated_material] if isinstance(self.stated_material, str) else []
        for name in (*list(self.buffers)[:1], *self.images[:1], *shared):
            self.layer.resources.named(name).expect()

    def has_colours(self) -> bool:
        """Return whether it has no image, and yet more than one colour."""
        found = [] if self.images else self.primitives()
        return any(each.colours is not None and np.ptp(each.colours, axis=0).any() for each in found)

    def surface(self) -> Primitive:
        """Return the bare triangles, in the layer's coordinates. There are none if their file is missing."""
        return self._decoded()[0]

    def atlas(self) -> Atlas | None:
        return Atlas(self.image, self.material.wrap, self.material.opaque) if self.image else None

    def primitives(self) -> list[Primitive]:
        """Return the triangles in the layer's coordinates. Those whose image is missing are NoData."""
        surface, geometry = self._decoded()
        material = self.material
        if geometry is None or not len(surface.faces):
            return []
        tints = material.colour[None]
        if geometry.colours is not None and material.has_vertex_colours:
            tints = tints * geometry.colours
        if geometry.uv is not None and (atlas := self.atlas()):
            return textured(
                surface, geometry.uv, atlas, geometry.regions if material.has_regions else None, tints
            )
        if self.images and not self.image:
            return [surface]
        if np.ptp(tints, axis=0).any():
            return [replace(surface, colours=(tints * 255).round().astype(np.uint8))]
        return [replace(surface, colours=plain_colours(tints[0], len(surface.vertices)))]

    def _decoded(self) -> tuple[Primitive, Geometry | None]:
        if self.geometry_file is None:
            return Primitive(np.empty((0, 3)), np.empty((0, 3), np.int32)), None
        name, file = self.geometry_file
        with limits.reading(file):
            geometry = self.buffers[name](file.read())
            limits.TRIANGLES.check(len(geometry.faces), file)
            surface = Primitive(self.centre + geometry.offsets, geometry.faces)
            surface.check()
        return surface, geometry

    def _first(self, names: Sequence[str], endings: tuple[str, ...]) -> tuple[str, Entry] | None:
        return next(
            ((name, file) for name in names if (file := self.layer.resources.find(name, endings))), None
        )
