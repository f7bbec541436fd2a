"""Square cameras, parallel or perspective, in a frame's metres, and what a renderer makes of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Camera:
    """Pixel coordinates are (column, row), from the image's top left corner; a pixel's centre ends in .5.

    Depth is measured from `position` along the line of sight. A parallel camera also sees what lies behind
    `position`, at negative depths.
    """

    position: tuple[float, float, float]
    heading: float
    """It is in degrees clockwise from grid north. Looking straight down, this is the image's top."""
    pitch: float
    """It is in degrees below the horizon."""
    pixels: int
    scale: float
    """It is in pixels a metre if parallel, else the focal length in pixels."""
    perspective: bool = False

    @cached_property
    def axes(self) -> np.ndarray:
        """Return rows: the image's right, the image's down, and the line of sight."""
        heading, pitch = np.radians([self.heading, self.pitch])
        right = np.array([np.cos(heading), -np.sin(heading), 0])
        ahead = np.array([np.sin(heading) * np.cos(pitch), np.cos(heading) * np.cos(pitch), -np.sin(pitch)])
        return np.array([right, np.cross(ahead, right), ahead]).round(15)

    def project(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return pixel coordinates (..., 2) and depths (...) of positions; NaN behind a perspective
        camera.
        """
        local = (xyz - self.position) @ self.axes.T
        across = local[..., :2] * self.scale
        depth = local[..., 2]
        if self.perspective:
            across = across / np.where(depth > 0, depth, np.nan)[..., None]
        return across + self.pixels / 2, depth

    def rays(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return origins and steps (n, 3) such that `origin + depth * step` is what shows at `pixels`
        (n, 2).
        """
        across = ((pixels - self.pixels / 2) / self.scale) @ self.axes[:2]
        if self.perspective:
            return np.broadcast_to(self.position, across.shape), self.axes[2] + across
        return self.position + across, np.broadcast_to(self.axes[2], across.shape)

    def pixel_metres(self, depth: np.ndarray) -> np.ndarray:
        """Return how wide a pixel is at each depth."""
        return (depth if self.perspective else np.ones_like(depth)) / self.scale

    def window(self, corners: np.ndarray) -> np.ndarray:
        """Return left, top, right and bottom (..., 4) of what boxes with `corners` (..., 8, 3) may cover."""
        pixels, _ = self.project(corners)
        behind = np.isnan(pixels[..., 0])
        window = np.concatenate([np.floor(pixels.min(axis=-2)), np.ceil(pixels.max(axis=-2))], axis=-1)
        window[behind.any(axis=-1)] = 0, 0, self.pixels, self.pixels
        window[behind.all(axis=-1)] = 0
        return window.clip(0, self.pixels).astype(int)


@dataclass(frozen=True)
class Rendering:
    camera: Camera
    rgb: np.ndarray
    """It holds (pixels, pixels, 3) uint8 sRGB, black where nothing shows."""
    depth: np.ndarray
    """It holds (pixels, pixels) float32 metres along the line of sight, infinite where nothing shows."""

    @property
    def shown(self) -> np.ndarray:
        return np.isfinite(self.depth)


class Renderer(Protocol):
    def render(self, camera: Camera) -> Rendering: ...
