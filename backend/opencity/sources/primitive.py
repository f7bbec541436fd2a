"""Triangles as a file gives them, and their way to a `Mesh`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from opencity.sources import limits
from opencity.sources.model import Mesh
from opencity.sources.textures import Texture, cut_out

Y_UP_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
SAMPLED_FACES = 2000


@dataclass(frozen=True)
class Primitive:
    """A `Mesh` still undecoded, in the file's coordinates. With no image or colours it is NoData."""

    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray | None = None
    picture: Texture | None = None
    colours: np.ndarray | None = None

    def check(self) -> None:
        if len(self.faces) and not 0 <= self.faces.min() <= self.faces.max() < len(self.vertices):
            raise limits.DamageError("a face names a vertex that does not exist")
        if not np.abs(self.vertices).max(initial=0) < 1e9:
            raise limits.DamageError("a vertex is not a number, or lies beyond the Moon")
        if any(
            values is not None and len(values) != len(self.vertices) for values in (self.uv, self.colours)
        ):
            raise limits.DamageError("its vertices and their attributes differ in number")

    def only(self, faces: np.ndarray) -> "Primitive":
        """Return these rows of `faces`, and the vertices that they use."""
        used, inverse = np.unique(self.faces[faces], return_inverse=True)
        return replace(
            self,
            vertices=self.vertices[used],
            faces=inverse.reshape(-1, 3).astype(np.int32),
            uv=None if self.uv is None else self.uv[used],
            colours=None if self.colours is None else self.colours[used],
        )

    def mesh(self, resolution: float) -> Mesh:
        """Return the mesh of a primitive in the frame.

        Its texture is halved for as long as it stays finer than `resolution`.
        """
        faces = self.faces.astype(np.int32)
        if self.picture is None or self.uv is None:
            if self.colours is not None:
                return Mesh(self.vertices, faces, colours=self.colours)
            nowhere = np.zeros((len(self.vertices), 2), np.float32)
            return Mesh(self.vertices, faces, nowhere, np.zeros((1, 1, 4), np.uint8))
        spare = resolution / max(texel_size([self], share=0.8), 1e-6)
        pixels = self.picture.pixels(1 << int(np.log2(max(spare, 1))))
        uv = np.nan_to_num(self.uv.astype(np.float32), nan=0, posinf=0, neginf=0).clip(-1e6, 1e6)
        pixels, uv = cut_out(pixels, uv, self.picture.wrap)
        return Mesh(self.vertices, faces, uv, pixels)


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return (n, 3) points under a 4 × 4 matrix, in float64."""
    return points.astype(np.float64, copy=False) @ matrix[:3, :3].T + matrix[:3, 3]


def translation(offset: Sequence[float] | np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = np.asarray(offset, np.float64).reshape(3)
    return matrix


def area_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return each face's normal, as long as its area."""
    a, b, c = vertices[faces.T]
    return np.cross(b - a, c - a) / 2


def plain_colours(colour: Sequence[float] | np.ndarray, count: int) -> np.ndarray | None:
    """An sRGB colour from 0 to 1 for `count` vertices. None for grey, which makers put where no photo saw."""
    rgb = (np.asarray(colour, np.float64)[:3].reshape(3).clip(0, 1) * 255).round().astype(np.uint8)
    return np.broadcast_to(rgb, (count, 3)) if np.ptp(rgb) > 8 else None


def texel_size(primitives: Sequence[Primitive], share: float = 0.5) -> float:
    """Return the size of a texel, or the step between coloured vertices, that `share` of the surface is
    within.
    """
    measured = [
        _texels(primitive) for primitive in primitives if primitive.picture or primitive.colours is not None
    ]
    if not measured:
        return np.inf
    sizes, areas = np.concatenate(measured, axis=1)
    order = np.argsort(sizes)
    below = np.cumsum(areas[order])
    return float(sizes[order][np.searchsorted(below, share * below[-1])])


def _texels(primitive: Primitive) -> np.ndarray:
    step = len(primitive.faces) // SAMPLED_FACES | 1
    faces = primitive.faces[::step]
    areas = np.linalg.norm(area_vectors(primitive.vertices, faces), axis=1)
    texels = np.full(len(faces), 0.5)
    with np.errstate(all="ignore"):
        if primitive.picture and primitive.uv is not None:
            a, b, c = primitive.uv[faces.T] * primitive.picture.size()
            texels = np.abs((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]) / 2
        return np.array([np.nan_to_num(np.sqrt(areas / texels), nan=np.inf, posinf=np.inf), areas * step])
