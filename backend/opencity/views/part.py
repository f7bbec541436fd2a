"""One loaded part of a source: its triangles, their colours, and rays cast at them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from embreex import mesh_construction, rtcore, rtcore_scene

from opencity.geometry import Box
from opencity.sources.model import Mesh
from opencity.views.textures import Textures

_EMBREE_BYTES_A_FACE = 110


class LoadedPart:
    """Coordinates are float32 round the part's own origin, so no result depends on what else is loaded."""

    def __init__(self, meshes: Sequence[Mesh]) -> None:
        vertices = np.concatenate([mesh.vertices for mesh in meshes])
        self.bounds = Box.around(vertices)
        self.origin = self.bounds.corners().mean(axis=0).round()
        self.vertices = (vertices - self.origin).astype(np.float32)
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        self.faces = np.concatenate(
            [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)], dtype=np.int32
        )
        self._gather_colours(meshes)
        self._measure_faces()
        self._embree = rtcore_scene.EmbreeScene(_device())
        mesh_construction.TriangleMesh(self._embree, self.vertices, self.faces)
        self.cast(self.origin[None], np.ones((1, 3)))  # Builds the hierarchy before threads share it.
        arrays = [value for value in vars(self).values() if hasattr(value, "nbytes")]
        self.nbytes = sum(array.nbytes for array in arrays) + _EMBREE_BYTES_A_FACE * len(self.faces)

    def cast(self, origins: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return for each ray the face that it hits or -1, the distance in steps, and barycentric weights (n,
        2).
        """
        starts = (origins - self.origin).astype(np.float32)
        hits = self._embree.run(starts, np.ascontiguousarray(steps, np.float32), output=True)
        return hits["primID"], hits["tfar"], np.column_stack([hits["u"], hits["v"]])

    def colours(self, face: np.ndarray, weights: np.ndarray, metres: np.ndarray | float) -> np.ndarray:
        """Return RGBA (n, 4) uint8 at places on faces, averaged over about `metres`.

        Low alpha means no data.
        """
        texture = self._texture[face]
        textured = texture >= 0
        if textured.all():
            uv = self._blend(self._uv, face, weights)
            return self._textures.sample(texture, uv, self._texels_a_metre[face] * metres)
        rgba = np.full((len(face), 4), 255, np.uint8)
        rgba[:, :3] = self._blend(self._rgb, face, weights).round().clip(0, 255)
        if textured.any():
            metres = np.broadcast_to(metres, face.shape)[textured]
            rgba[textured] = self.colours(face[textured], weights[textured], metres)
        return rgba

    def _blend(self, values: np.ndarray, face: np.ndarray, weights: np.ndarray) -> np.ndarray:
        first, second, third = values.take(self.faces.take(face, axis=0).T, axis=0).astype(np.float32)
        return first + (second - first) * weights[:, :1] + (third - first) * weights[:, 1:]

    def _gather_colours(self, meshes: Sequence[Mesh]) -> None:
        images = {id(mesh.texture): mesh.texture for mesh in meshes if mesh.texture is not None}
        numbers = {key: number for number, key in enumerate(images)}
        self._textures = Textures(list(images.values()))
        self._texture = np.repeat(
            np.array([numbers.get(id(mesh.texture), -1) for mesh in meshes], np.int32),
            [len(mesh.faces) for mesh in meshes],
        )
        self._uv = np.concatenate([_or_zeros(mesh, mesh.uv, 2) for mesh in meshes], dtype=np.float32)
        self._rgb = np.concatenate([_or_zeros(mesh, mesh.colours, 3) for mesh in meshes])

    def _measure_faces(self) -> None:
        first, second, third = self.vertices.take(self.faces.T, axis=0)
        normals = np.cross(second - first, third - first)
        area = np.maximum(np.sqrt(np.einsum("ij,ij->i", normals, normals)), 1e-12)
        self.normals = normals / area[:, None]
        first, second, third = self._uv.take(self.faces.T, axis=0)
        along = second - first
        across = third - first
        texels = np.append(self._textures.sizes.prod(axis=1), 0).astype(np.float32)[self._texture]
        covered = np.abs(along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]) * texels
        self._texels_a_metre = np.sqrt(covered / area)


def _or_zeros(mesh: Mesh, values: np.ndarray | None, columns: int) -> np.ndarray:
    return np.zeros((len(mesh.vertices), columns), np.uint8) if values is None else values


@cache
def _device() -> rtcore.EmbreeDevice:
    return rtcore.EmbreeDevice()
