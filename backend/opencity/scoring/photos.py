"""A user's photos to embeddings that can be compared with a cloud's."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from opencity.cloud.manifest import Manifest
from opencity.encoders.image import open_encoder
from opencity.errors import OpenCityError
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter

MOST_PIXELS = 150_000_000
_FORMATS = "JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF", "GIF"
_GREY = 128
_SHARE = 3 / 7
"""A photo takes this share of the encoder's image each way, so that its subject is about as large as a
region.
"""
_CONTEXT_REMOVED = 0.5


def read_photo(path: PathLike, pixels: int) -> Image.Image:
    """Return upright RGB, squeezed to `pixels` each way as in the model's training.

    What is transparent is grey.
    """
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as photo:
            if photo.width * photo.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            photo.draft("RGB", (pixels, pixels))
            small = _in_bytes(ImageOps.exif_transpose(photo)).resize((pixels, pixels), reducing_gap=3)
    except Image.DecompressionBombError as error:
        cause = f"it has over {MOST_PIXELS:,} pixels"
        raise OpenCityError(Path(path), cause, "Crop it to what you are looking for.") from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = f"cannot be read as a photo ({getattr(error, 'strerror', None) or error})"
        raise OpenCityError(Path(path), cause, "Choose a whole JPEG, PNG, WebP or TIFF file.") from error
    return Image.alpha_composite(Image.new("RGBA", small.size, (_GREY,) * 3), small).convert("RGB")


def encode_photos(
    photos: Sequence[Image.Image], manifest: Manifest, levels: Sequence[int], reporter: Reporter
) -> np.ndarray:
    """Return (photos, dimensions), made like the embeddings at `levels`: of pooled tokens, or of a whole
    image.
    """
    if not photos:
        return np.empty((0, manifest.model.dimensions), np.float32)
    pooled_levels = manifest.properties.pooled_levels
    encoder = open_encoder(manifest.model, bool(pooled_levels), "cpu", 1, reporter)
    if pooled_levels & set(levels):
        return np.stack([_under_photo(encoder.encode(_matted(photo))[1:]) for photo in photos])
    return np.stack([encoder.encode(np.asarray(photo))[0] for photo in photos])


def _in_bytes(photo: Image.Image) -> Image.Image:
    """Pillow would clip deeper grey values to white."""
    if photo.mode[0] in "IF":
        values = np.nan_to_num(np.asarray(photo, np.float32))
        photo = Image.fromarray((values * (255 / max(values.max(), 1e-9))).clip(0).astype(np.uint8))
    return photo.convert("RGBA")


def _matted(photo: Image.Image) -> np.ndarray:
    margin = round(photo.width * (1 - _SHARE) / 2)
    inner = photo.resize((photo.width - 2 * margin,) * 2)
    return np.asarray(ImageOps.expand(inner, margin, (_GREY,) * 3))


def _under_photo(tokens: np.ndarray) -> np.ndarray:
    """Every token carries the photo's style, such as its blur. Taking off some of their mean lessens that."""
    size = round(len(tokens) ** 0.5)
    margin = round(size * (1 - _SHARE) / 2)
    inner = tokens.reshape(size, size, -1)[margin : size - margin, margin : size - margin]
    return inner.mean(axis=(0, 1)) - _CONTEXT_REMOVED * tokens.mean(axis=0)
