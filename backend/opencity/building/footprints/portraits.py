"""One building as the paper's method would crop it, from the sides that show most of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from opencity.building.paper.cameras import positions
from opencity.building.paper.segments import PADDING, highlighted
from opencity.views.camera import Camera, Renderer, Rendering

Inside = Callable[[np.ndarray], np.ndarray]
"""It says which of some positions (n, 3) belong to the building."""

_GLANCE_PIXELS = 16
_SURROUNDINGS_METRES = 3
_GROUND_PERCENTILE = 5


@dataclass(frozen=True)
class Portraits:
    renderer: Renderer
    flat: bool
    """An image with no heights has only the view from above."""
    views: int
    headings: int
    pitch: float
    pixels_a_metre: float
    most_pixels: int

    def of(self, outline: np.ndarray, inside: Inside) -> list[np.ndarray]:
        """Return highlighted crops of the building within the corners `outline` (n, 2); none if it does not
        show.
        """
        above = _framing(_at_heights(outline, [0]), 0, 90)
        cameras = [above] if self.flat else self._best_sides(outline, above, inside)
        pictures = (self.renderer.render(self._padded(camera)) for camera in cameras)
        return [highlighted(it.rgb, mask) for it in pictures if (mask := _mask(it, inside)).any()]

    def _best_sides(self, outline: np.ndarray, above: Camera, inside: Inside) -> list[Camera]:
        metres = above.pixels / above.scale + 2 * _SURROUNDINGS_METRES
        around = positions(self.renderer.render(replace(above, scale=above.pixels / metres)))
        if not len(around):
            return []
        roof = around[inside(around), 2]
        ground = np.percentile(around[:, 2], _GROUND_PERCENTILE)
        top = (roof if len(roof) else around[:, 2]).max()
        corners = _at_heights(outline, [ground, top])
        cameras = [_framing(corners, 360 * n / self.headings, self.pitch) for n in range(self.headings)]
        shown = [_mask(self.renderer.render(it), inside).sum() / it.scale**2 for it in cameras]
        best = [cameras[n] for n in np.argsort(np.negative(shown), kind="stable")[: self.views] if shown[n]]
        return best + [above] * (
            len(best) < self.views
        )  # A yard hidden from the sides still shows from above.

    def _padded(self, camera: Camera) -> Camera:
        metres = camera.pixels / camera.scale
        scale = min(self.pixels_a_metre, (self.most_pixels - 2 * PADDING) / metres)
        return replace(camera, pixels=round(metres * scale) + 2 * PADDING, scale=scale)


def _at_heights(outline: np.ndarray, heights: list[float]) -> np.ndarray:
    return np.vstack([np.column_stack([outline, np.full(len(outline), height)]) for height in heights])


def _framing(corners: np.ndarray, heading: float, pitch: float) -> Camera:
    """Return a parallel camera of a few pixels that just holds the positions `corners`."""
    axes = Camera((0, 0, 0), heading, pitch, 0, 1).axes
    local = corners @ axes.T
    x, y, z = ((local.min(axis=0) + local.max(axis=0)) / 2 @ axes).tolist()
    return Camera(
        (x, y, z), heading, pitch, _GLANCE_PIXELS, _GLANCE_PIXELS / np.ptp(local[:, :2], axis=0).max()
    )


def _mask(picture: Rendering, inside: Inside) -> np.ndarray:
    mask = picture.shown
    mask[mask] = inside(positions(picture))
    return mask
