"""The default renderer: Embree casts one ray per pixel, with no graphics driver."""

import numpy as np

from opencity.views.camera import Camera, Rendering
from opencity.views.part import LoadedPart
from opencity.views.scene import Scene

_GRAZING = 0.1
"""This is the cosine of incidence below which textures are blurred no further."""


class RayCaster:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def render(self, camera: Camera) -> Rendering:
        rgba = np.zeros((camera.pixels, camera.pixels), np.uint32)
        depth = np.full(rgba.shape, np.inf, np.float32)
        for surface in self._scene.surfaces(self._scene.parts_before(camera)):
            _draw(surface, camera, rgba, depth)
        no_data = rgba < 128 << 24  # Such a surface still hides what is behind it.
        rgba[no_data] = 0
        depth[no_data] = np.inf
        return Rendering(camera, np.ascontiguousarray(rgba[..., None].view(np.uint8)[..., :3]), depth)


def _draw(surface: LoadedPart, camera: Camera, rgba: np.ndarray, depth: np.ndarray) -> None:
    """Paint the pixels at which `surface` is nearer than what shows so far."""
    corners = surface.bounds.corners()
    left, top, right, bottom = camera.window(corners)
    nearest = camera.project(corners)[1].min() - 1
    nearest = max(nearest, 0) if camera.perspective else nearest
    rows, columns = np.nonzero(depth[top:bottom, left:right] > nearest)
    if not len(rows):
        return
    rows = rows + top
    columns = columns + left
    origins, steps = camera.rays(np.column_stack([columns, rows]) + 0.5)
    face, distance, weights = surface.cast(origins + nearest * steps, steps)
    pixel = rows * camera.pixels + columns
    distance = distance + np.float32(nearest)
    hit = np.flatnonzero((face >= 0) & (distance < depth.take(pixel)))
    pixel = pixel[hit]
    face = face[hit]
    distance = distance[hit]
    slant = np.maximum(
        np.abs(surface.normals.take(face, axis=0) @ camera.axes[2].astype(np.float32)), _GRAZING
    )
    colours = surface.colours(face, weights.take(hit, axis=0), camera.pixel_metres(distance) / np.sqrt(slant))
    rgba.put(pixel, colours.view(np.uint32))
    depth.put(pixel, distance)
