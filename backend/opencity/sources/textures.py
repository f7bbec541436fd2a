"""Images on a mesh: checked cheaply at opening, and decoded no finer than the views need."""

import io
import struct
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from PIL import (
    BmpImagePlugin,
    DdsImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry

Wrap = Literal["repeat", "clamp", "mirror", "none"]
"""With `none` there is no data beyond the texture's edges."""

KTX2 = b"\xabKTX 20\xbb"
SHARED_BYTES = 250_000_000
LARGE_PIXELS = 4096**2
MARGIN = 8
"""These are the texels kept round a cut-out, for the renderer's filter."""

_READERS: dict[bytes, Callable[[io.BytesIO], Image.Image]] = {
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"\x89P": PngImagePlugin.PngImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
    b"II": TiffImagePlugin.TiffImageFile,
    b"MM": TiffImagePlugin.TiffImageFile,
    b"DD": DdsImagePlugin.DdsImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}


@dataclass(frozen=True)
class Texture:
    """An undecoded texture: all of `file`, or the `data` embedded in it."""

    file: Entry
    data: memoryview | None = field(default=None, repr=False)
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    opaque: bool = False

    def content(self) -> memoryview:
        return self.file.read() if self.data is None else self.data

    def size(self) -> tuple[int, int]:
        """Return width and height."""
        return self._size

    @cached_property
    def _size(self) -> tuple[int, int]:
        with limits.reading(self.file):
            content = self.content()
            if content[:8] == KTX2:
                with limits.decoding("an image", struct.error):
                    width, height = struct.unpack_from("<2I", content, 20)
            else:
                width, height = self._open(content).size
        limits.TEXTURE_PIXELS.check(width * height, self.file)
        return width, height

    def check(self) -> None:
        """Refuse an image that is too large, of an unknown kind or cut off, without decoding it."""
        self.size()
        content = bytes(self.content())
        jpeg_cut = content[:2] == b"\xff\xd8" and content.rfind(b"\xff\xd9") < content.rfind(b"\xff\xda")
        if jpeg_cut or (content[:2] == b"\x89P" and content.rfind(b"IEND") < 0):
            raise OpenCityError(self.file, "the image is cut off", "Copy or export it again.")

    def pixels(self, shrink: int) -> np.ndarray:
        """Return the pixels, averaged over `shrink` texels each way. Several parts may share the array."""
        width, height = self.size()
        size = max(width // shrink, 1), max(height // shrink, 1)
        # Large ones go one at a time, to bound memory.
        with _large_lock if width * height > LARGE_PIXELS else nullcontext():
            return self._remembered(size) if self.data is None else self._decode(size)

    def _remembered(self, size: tuple[int, int]) -> np.ndarray:
        with limits.reading(self.file):
            key = self.file.stamp, size, self.opaque
        with _shared_lock:
            if key in _shared:
                _shared.move_to_end(key)
                return _shared[key]
        pixels = self._decode(size)
        with _shared_lock:
            _shared[key] = pixels
            while (
                len(_shared) > 256
                or sum(kept.nbytes for kept in _shared.values()) > SHARED_BYTES + pixels.nbytes
            ):
                _shared.popitem(last=False)
        return pixels

    def _decode(self, size: tuple[int, int]) -> np.ndarray:
        with limits.reading(self.file):
            content = self.content()
            image = _from_ktx2(content) if content[:8] == KTX2 else self._open(content)
            drafted = image.draft("RGB", size)
            with limits.decoding("an image", Exception):
                image.load()
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            mode = "RGBA" if image.has_transparency_data and not self.opaque else "RGB"
            image = image if image.mode == mode else image.convert(mode)
            if image.size != size:
                image = image.resize(size, Image.Resampling.BOX, drafted[1] if drafted else None)
            return np.asarray(image)

    def _open(self, content: memoryview) -> Image.Image:
        """Not through `Image.open`, whose own limit on size is below the common 16,384 px atlas."""
        reader = _READERS.get(bytes(content[:2]))
        if reader is None:
            raise OpenCityError(
                self.file,
                "the texture is not JPEG, PNG, WebP, TIFF, BMP, DDS or KTX2",
                "Export the mesh with JPEG textures.",
            )
        stream = io.BytesIO(content)
        with limits.decoding("an image", Exception):  # Pillow's readers fail with any type.
            return reader(stream)


_shared: OrderedDict[tuple[str, tuple[int, int], bool], np.ndarray] = OrderedDict()
_shared_lock = threading.Lock()
_large_lock = threading.Lock()


def cut_out(pixels: np.ndarray, uv: np.ndarray, wrap: tuple[Wrap, Wrap]) -> tuple[np.ndarray, np.ndarray]:
    """Return the piece of a texture that `uv` uses, with clamping and mirroring drawn in, and `uv`
    within it.
    """
    size = np.array(pixels.shape[1::-1])
    low = np.floor(uv.min(axis=0) * size) - MARGIN
    high = np.ceil(uv.max(axis=0) * size) + MARGIN
    if wrap == ("repeat", "repeat") and np.prod(high - low) > np.prod(size) / 2:
        return pixels, uv
    uv = uv.astype(np.float64)
    for axis in (0, 1):
        count = size[axis]
        if wrap[axis] in ("clamp", "none"):
            uv[:, axis] = uv[:, axis].clip(-1, 2)
            low[axis], high[axis] = np.clip([low[axis], high[axis]], -count - MARGIN, 2 * count + MARGIN)
            high[axis] = max(high[axis], low[axis] + 1)
        elif not 0 < high[axis] - low[axis] <= 2 * count:
            low[axis] = 0
            high[axis] = 2 * count if wrap[axis] == "mirror" else count
        texels = np.arange(low[axis], high[axis]).astype(np.int64)
        pixels = pixels.take(_wrapped(texels, count, wrap[axis]), axis=1 - axis)
        if wrap[axis] == "none" and not (
            -1 <= uv[:, axis].min() * count <= uv[:, axis].max() * count <= count + 1
        ):
            pixels = with_alpha(pixels)
            pixels.swapaxes(0, 1 - axis)[(texels < 0) | (texels >= count), :, 3] = 0
    return pixels, ((uv * size - low) / (high - low)).astype(np.float32)


def with_alpha(pixels: np.ndarray) -> np.ndarray:
    """Return a copy with four channels."""
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., : pixels.shape[2]] = pixels
    return rgba


def _wrapped(texels: np.ndarray, count: int, wrap: Wrap) -> np.ndarray:
    if wrap in ("clamp", "none"):
        return texels.clip(0, count - 1)
    if wrap == "repeat":
        return texels % count
    return np.minimum(texels % (2 * count), (-1 - texels) % (2 * count))


def _from_ktx2(content: memoryview) -> Image.Image:
    import opengl_basisu

    with limits.decoding("an image", Exception):
        pixels = opengl_basisu.open(content).transcode(opengl_basisu.Target.RGBA8).data
    return Image.fromarray(pixels)
