"""A source whose blanks are transparent, and the refusal of one that shows nothing else."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.blanks import CONTEXT_CELL, CONTEXT_METRES, BlankSearch, FlatArea, find_blanks
from opencity.sources.model import Branch, Mesh, Part, Source, SourceOptions
from opencity.sources.opening import read_source
from opencity.sources.primitive import area_vectors
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

_SQUARE_CELLS = 768
_SQUARES_KEPT = 32
_SAMPLES_A_SQUARE_METRE = 4
_MOST_SAMPLES = 50_000
_LEAST_COLLAR = 20
"""It is in square metres. A smaller piece of a collar in one texture is not worth a look from above."""


def open_source(
    path: PathLike, options: SourceOptions, resolution: float, reporter: Reporter | None = None
) -> Source:
    """Read a source for rendering.

    An orthophoto finds its own blanks; a mesh has to be looked at for them.
    """
    source = read_source(path, options, resolution, reporter)
    return source if source.flat else without_blanks(source, resolution)


def without_blanks(source: Source, resolution: float) -> Source:
    """Return `source`, with parts that look for blanks as they load."""
    plan = _PlanView(source, max(resolution, CONTEXT_CELL))

    def clean(piece: Part | Branch) -> Any:
        if isinstance(piece, Branch):
            return replace(piece, unfold=lambda: list(map(clean, piece.unfold())))
        return _CleanPart(piece.key, piece.bounds, piece, plan)

    return replace(source, parts=list(map(clean, source.parts)), beyond=list(map(clean, source.beyond)))


@dataclass(frozen=True)
class Samples:
    """Places spread evenly over a textured mesh, the same in every run."""

    xyz: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    square_metres: float
    """This is the surface that each stands for."""
    texel_metres: float

    @staticmethod
    def of(mesh: Mesh, uv: np.ndarray, shape: tuple[int, ...]) -> "Samples":
        areas = np.linalg.norm(area_vectors(mesh.vertices, mesh.faces), axis=1)
        ends = np.cumsum(areas)
        count = int(np.clip(ends[-1] * _SAMPLES_A_SQUARE_METRE, 64, _MOST_SAMPLES))
        chosen = np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])
        faces = mesh.faces[chosen]
        weights = np.random.default_rng(0).dirichlet((1, 1, 1), count)
        size = np.array(shape[1::-1])
        corners = uv[faces] * size
        columns, rows = (np.floor(np.einsum("ij,ijk->ik", weights, corners)).astype(np.int64) % size).T
        along, across = (corners[:, 1:] - corners[:, :1]).transpose(1, 2, 0)
        texels = np.abs(along[0] * across[1] - along[1] * across[0]) / 2
        texel_metres = np.sqrt(np.median(areas[chosen] / texels.clip(1e-6)))
        xyz = np.einsum("ij,ijk->ik", weights, mesh.vertices[faces])
        return Samples(xyz, rows, columns, ends[-1] / count, max(float(texel_metres), 1e-3))

    def within(self, area: FlatArea) -> np.ndarray:
        """Return the positions (n, 3) of those whose texels belong to `area`."""
        rows = self.rows - area.window[0].start
        columns = self.columns - area.window[1].start
        height, width = area.mask.shape
        inside = np.flatnonzero((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))
        return self.xyz[inside[area.mask[rows[inside], columns[inside]]]]


class _PlanView:
    """The blanks of the mesh as seen from above, found in fixed squares when they are first asked for."""

    def __init__(self, source: Source, cell: float) -> None:
        self._source = source
        self._cell = cell
        self._renderer: RayCaster | None = None
        self._lock = threading.Lock()
        self._square = lru_cache(_SQUARES_KEPT)(self._survey)

    def blank_share(self, xyz: np.ndarray) -> float:
        squares, cells = np.divmod(np.floor(xyz[:, :2] / self._cell).astype(np.int64), _SQUARE_CELLS)
        blank = 0
        for square in np.unique(squares, axis=0):
            east, north = cells[(squares == square).all(axis=1)].T
            with self._lock:
                blank += self._square(*square.tolist())[-1 - north, east].sum()
        return blank / len(xyz)

    def _survey(self, column: int, row: int) -> np.ndarray:
        self._renderer = self._renderer or RayCaster(Scene(self._source, memory=0))
        margin = int(CONTEXT_METRES / self._cell) + 2
        x, y = (np.array([column, row]) + 0.5) * _SQUARE_CELLS * self._cell
        camera = Camera((x, y, self._source.bounds.top), 0, 90, _SQUARE_CELLS + 2 * margin, 1 / self._cell)
        picture = self._renderer.render(camera)
        blank = find_blanks(picture.rgb.transpose(2, 0, 1), picture.shown, ~picture.shown, self._cell)
        return blank[margin:-margin, margin:-margin]


@dataclass(frozen=True)
class _CleanPart:
    key: str
    bounds: Box
    part: Part
    plan: _PlanView

    def load(self) -> list[Mesh]:
        return [self._cleaned(mesh) for mesh in self.part.load()]

    def has_blanks(self) -> bool:
        return any(next(self._blanks(mesh), None) for mesh in self.part.load())

    def _cleaned(self, mesh: Mesh) -> Mesh:
        blanks = list(self._blanks(mesh))
        if mesh.texture is None or not blanks:
            return mesh
        rgba = np.full((*mesh.texture.shape[:2], 4), 255, np.uint8)
        rgba[..., : mesh.texture.shape[2]] = mesh.texture
        for area in blanks:
            rgba[area.window][area.mask, 3] = 0
        return replace(mesh, texture=rgba)

    def _blanks(self, mesh: Mesh) -> Iterator[FlatArea]:
        if mesh.texture is None or mesh.uv is None:
            return
        samples = Samples.of(mesh, mesh.uv, mesh.texture.shape)
        opaque = mesh.texture[..., 3:].min(axis=2, initial=255) >= 128
        search = BlankSearch(mesh.texture.transpose(2, 0, 1)[:3], opaque, samples.texel_metres)
        for area in search.flat_areas((samples.rows, samples.columns)):
            xyz = samples.within(area)
            large = len(xyz) * samples.square_metres >= _LEAST_COLLAR
            if len(xyz) and (search.is_paint(area) or (large and self.plan.blank_share(xyz) > 0.5)):
                yield area


_LEAST_CONTRAST = 8


_STRIDE = 16


def check_not_uniform(source: Source) -> None:
    """Fail if all of `source` is blank or of one colour. A real image passes with its first part."""
    darkest = np.full(3, 255)
    brightest = np.zeros(3, int)
    # In strides, so that a wide collar is soon crossed.
    parts = (part for start in range(_STRIDE) for part in source.parts[start::_STRIDE])
    for colours in (_colours(mesh) for part in parts for mesh in part.load()):
        darkest = np.minimum(darkest, colours.min(axis=0, initial=255))
        brightest = np.maximum(brightest, colours.max(axis=0, initial=0))
        if (brightest - darkest).max() >= _LEAST_CONTRAST:
            return
    raise OpenCityError(
        source.path,
        "is blank or all of one colour, so there is no image to make a map of",
        "Export the photo again, or choose other bands with --bands."
        if source.flat
        else "Export the mesh with its photo textures.",
    )


def _colours(mesh: Mesh) -> np.ndarray:
    """Return red, green and blue (n, 3) from all over the surface that has data."""
    if mesh.texture is None or mesh.uv is None:
        return np.asarray(mesh.colours)
    samples = Samples.of(mesh, mesh.uv, mesh.texture.shape)
    texels = mesh.texture[samples.rows, samples.columns]
    return texels[(texels[:, 3:] >= 128).all(axis=1), :3]
