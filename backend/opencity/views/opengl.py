"""The paper's renderer, pyrender, for machines with OpenGL."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import Any

import numpy as np

from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.sources.model import Mesh
from opencity.views.camera import Camera, Rendering
from opencity.views.scene import Scene

_PARTS_KEPT = 256
_NEAREST_METRES = 0.5
_TO_OPENGL = np.array([1, -1, -1])
"""Its cameras have y up, and look along -z."""


class OpenGlRenderer:
    """Threads may share one: an OpenGL context belongs to one thread, which draws for all."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._thread, self._gl, self._target = _context()
        self._part = lru_cache(_PARTS_KEPT)(self._load)

    def render(self, camera: Camera) -> Rendering:
        return self._thread.submit(self._render, camera).result()

    def _render(self, camera: Camera) -> Rendering:
        rgb = np.zeros((camera.pixels, camera.pixels, 3), np.uint8)
        depth = np.full(rgb.shape[:2], np.inf, np.float32)
        if parts := self._scene.parts_before(camera):
            corners = Box.union(self._scene.parts[part].bounds for part in parts).corners()
            depths = camera.project(corners)[1]
            near = max(depths.min() - 1, _NEAREST_METRES) if camera.perspective else depths.min() - 1
            rgba, drawn = self._draw(camera, parts, near, max(depths.max(), near) + 1)
            shown = np.isfinite(drawn) & (rgba[..., 3] >= 128)
            rgb[shown] = rgba[shown, :3]
            depth[shown] = drawn[shown]
        return Rendering(camera, rgb, depth)

    def _draw(
        self, camera: Camera, parts: list[int], near: float, far: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Everything is placed relative to the camera, since OpenGL computes in float32."""
        gl = self._gl
        half = camera.pixels / 2 / camera.scale
        scene = self._gl.Scene(bg_color=[0, 0, 0, 0])
        span = far - near
        pose = np.eye(4)
        pose[:3, :3] = camera.axes.T * _TO_OPENGL
        if camera.perspective:
            scene.add(gl.PerspectiveCamera(2 * np.arctan(half), near, far, 1), pose=pose)
        else:
            pose[:3, 3] = camera.axes[2] * (near - span)
            scene.add(gl.OrthographicCamera(half, half, span, 2 * span), pose=pose)
        for origin, mesh in filter(None, map(self._part, parts)):
            scene.add_node(gl.Node(mesh=mesh, translation=origin - camera.position))
        self._target.viewport_width = self._target.viewport_height = camera.pixels
        flags = gl.RenderFlags.FLAT | gl.RenderFlags.RGBA | gl.RenderFlags.SKIP_CULL_FACES
        rgba, depth = self._target.render(scene, flags)
        depth = np.where(depth > 0, depth, np.nan).astype(float)
        # pyrender reads every depth buffer as if the camera were a perspective one.
        return rgba, depth if camera.perspective else near + 2 * span * (1 - span / depth)

    def _load(self, number: int) -> tuple[np.ndarray, Any] | None:
        part = self._scene.parts[number]
        origin = part.bounds.corners().mean(axis=0)
        primitives = [self._primitive(mesh, origin) for mesh in part.load()]
        return (origin, self._gl.Mesh(primitives)) if primitives else None

    def _primitive(self, mesh: Mesh, origin: np.ndarray) -> Any:
        gl = self._gl
        shape = {"positions": mesh.vertices - origin, "indices": mesh.faces}
        if mesh.texture is None or mesh.uv is None:
            return gl.Primitive(**shape, color_0=mesh.colours, material=gl.MetallicRoughnessMaterial())
        wrap = gl.GLTF.REPEAT if (np.abs(mesh.uv - 0.5) > 0.5001).any() else gl.GLTF.CLAMP_TO_EDGE
        texture = gl.Texture(
            source=mesh.texture, source_channels="RGBA", sampler=gl.Sampler(wrapS=wrap, wrapT=wrap)
        )
        material = gl.MetallicRoughnessMaterial(baseColorTexture=texture)
        return gl.Primitive(**shape, texcoord_0=mesh.uv * (1, -1) + (0, 1), material=material)


@cache
def _context() -> tuple[ThreadPoolExecutor, Any, Any]:
    """All renderers share it, since a target that is collected ends the display under the others."""
    thread = ThreadPoolExecutor(1)
    return thread, *thread.submit(_start).result()


def _start() -> tuple[Any, Any]:
    """Return the module pyrender, and its target to draw on."""
    if sys.platform == "linux":
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")  # It needs no display.
    try:
        import pyrender

        return pyrender, pyrender.OffscreenRenderer(1, 1)
    except Exception as error:  # pyglet, PyOpenGL and ctypes each have their own.
        raise OpenCityError(
            "--renderer",
            f"pyrender cannot start ({type(error).__name__}: {str(error).strip()[:200]})",
            "Install the package pyrender and an OpenGL driver, or choose the renderer embree.",
        ) from error
