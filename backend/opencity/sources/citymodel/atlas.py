"""Many small textures packed into one, since each mesh costs the renderer far more than its texels do."""

import math

import numpy as np

from opencity.sources.model import Mesh

LARGEST_SIDE = 256
FEWEST = 16
CELL = 8
"""Textures lie on multiples of this many texels, so that three levels of mipmaps keep them apart."""
MOST_TEXELS = 2048**2


def packed(meshes: list[Mesh]) -> list[Mesh]:
    """Return the same surfaces, with the small textures that do not repeat in shared atlases."""
    fits = [_fits(mesh) for mesh in meshes]
    if sum(fits) < FEWEST:
        return meshes
    result = [mesh for mesh, is_small in zip(meshes, fits, strict=True) if not is_small]
    small = [mesh for mesh, is_small in zip(meshes, fits, strict=True) if is_small]
    shapes = np.array([np.asarray(mesh.texture).shape[:2] for mesh in small])
    cells = -(-shapes // CELL) * CELL
    order = np.argsort(-cells[:, 0], kind="stable")
    sheets = np.cumsum(cells[order].prod(axis=1)) // MOST_TEXELS
    for rows in np.split(order, np.flatnonzero(np.diff(sheets)) + 1):
        result.append(_joined([small[row] for row in rows], shapes[rows], cells[rows]))
    return result


def _fits(mesh: Mesh) -> bool:
    if mesh.texture is None or mesh.uv is None or max(mesh.texture.shape) > LARGEST_SIDE:
        return False
    return bool(np.abs(mesh.uv - 0.5).max() <= 0.501)


def _joined(meshes: list[Mesh], shapes: np.ndarray, cells: np.ndarray) -> Mesh:
    """`shapes` and `cells` are the rows and columns of each texture and of its room, the tallest first."""
    corners = _on_shelves(cells)
    size = (corners + cells).max(axis=0)
    textures = [np.asarray(mesh.texture) for mesh in meshes]
    atlas = np.full((*size, max(texture.shape[2] for texture in textures)), 255, np.uint8)
    for texture, (top, left), (rows, columns) in zip(textures, corners.tolist(), cells.tolist(), strict=True):
        stretched = texture.take(range(rows), axis=0, mode="clip").take(range(columns), axis=1, mode="clip")
        atlas[top : top + rows, left : left + columns, : texture.shape[2]] = stretched
    counts = np.array([len(mesh.vertices) for mesh in meshes])
    own_size = np.repeat(shapes[:, ::-1], counts, axis=0)
    # Within half a texel of its edge, the filter would reach into the neighbour.
    texels = (np.concatenate([np.asarray(mesh.uv) for mesh in meshes]) * own_size).clip(0.5, own_size - 0.5)
    uv = (texels + np.repeat(corners[:, ::-1], counts, axis=0)) / size[::-1]
    starts = (counts.cumsum() - counts).tolist()
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), faces, uv.astype(np.float32), atlas)


def _on_shelves(cells: np.ndarray) -> np.ndarray:
    """Return the top row and left column of each cell, in shelves that make up about a square."""
    width = max(math.isqrt(int(cells.prod(axis=1).sum())), LARGEST_SIDE)
    corners = []
    top = 0
    left = 0
    bottom = 0
    for rows, columns in cells.tolist():
        if left + columns > width:
            top = bottom
            left = 0
        corners.append((top, left))
        left += columns
        bottom = max(bottom, top + rows)
    return np.array(corners)
