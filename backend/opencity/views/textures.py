"""Filtered texture lookup, so that distant and slanted surfaces do not alias."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

_LEVELS = 8


class Textures:
    """Several textures with their mipmaps in one array, so that one gather serves any mix of them."""

    def __init__(self, images: Sequence[np.ndarray]) -> None:
        levels = [level for image in images for level in _mipmaps(image)]
        sizes = np.array([level.shape[::-1] for level in levels], np.int64).reshape(-1, 2)
        self._width, self._height = sizes.T.astype(np.float32)
        self._start = np.cumsum(sizes.prod(axis=1)) - sizes.prod(axis=1)
        self._texels = np.concatenate([level.ravel() for level in levels] or [np.empty(0, np.uint32)])
        self.sizes = sizes[::_LEVELS]
        """It holds the width and height of each texture."""
        self.nbytes = self._texels.nbytes

    def sample(self, texture: np.ndarray, uv: np.ndarray, texels_across: np.ndarray) -> np.ndarray:
        """Return bilinear RGBA (n, 4) uint8, from the mipmap that suits samples `texels_across` texels
        wide.
        """
        level = np.log2(np.maximum(texels_across, 1)) + 0.25
        image = texture * _LEVELS + np.minimum(level, _LEVELS - 1).astype(np.intp)
        width = self._width[image]
        start = self._start[image]
        left, right, across = _neighbours(uv[:, 0], width)
        top, bottom, down = _neighbours(uv[:, 1], self._height[image])
        stride = width.astype(np.intp)
        upper, lower = (
            _mix(self._texels[row + left], self._texels[row + right], across)
            for row in (start + top * stride, start + bottom * stride)
        )
        return _mix(upper, lower, down).view(np.uint8).reshape(-1, 4)


def _mipmaps(texture: np.ndarray) -> list[np.ndarray]:
    image = Image.fromarray(texture)
    levels = []
    for _ in range(_LEVELS):
        levels.append(np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0])
        half = max(image.width // 2, 1), max(image.height // 2, 1)
        image = image.resize(half, Image.Resampling.BOX, reducing_gap=1)
    return levels


def _neighbours(coordinate: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two nearest texels and the second one's share in 256ths. Textures repeat; edges do not blend."""
    repeats = np.floor(coordinate) * (np.abs(coordinate - 0.5) > 0.5001)
    position = np.clip((coordinate - repeats) * size - 0.5, 0, size - 1)
    first = np.floor(position)
    second = np.minimum(first + 1, size - 1)
    return first.astype(np.intp), second.astype(np.intp), ((position - first) * 256 + 0.5).astype(np.uint32)


def _mix(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Blend packed RGBA, two channels to a multiplication."""
    even = np.uint32(0x00FF00FF)
    half = np.uint32(0x00800080)
    rest = 256 - share
    low = ((first & even) * rest + (second & even) * share + half) >> 8
    high = ((first >> 8) & even) * rest + ((second >> 8) & even) * share + half
    return (low & even) | (high & ~even)
