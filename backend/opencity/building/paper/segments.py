"""A view's segments: each as the encoder sees it (figure 4), and all as stored patches and regions."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from opencity.cloud.embeddings import Embeddings
from opencity.cloud.view import Regions, ViewGeometry
from opencity.encoders.image import Encoder
from opencity.views.camera import Rendering

PADDING = 25
_OUTLINE = 3
_RED = (255, 0, 0)


def highlighted(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the segment with a red line along its edge, and `PADDING` pixels of background, two thirds
    white.
    """
    window = _window(mask, PADDING)
    rgb = rgb[window]
    mask = mask[window]
    crop = np.where(mask[..., None], rgb, rgb // 3 + 170)
    edge = mask & ~ndimage.binary_erosion(mask)
    crop[ndimage.maximum_filter(edge, _OUTLINE)] = _RED
    return crop


def blanked(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the segment alone on white, as in LangSplat (table 2)."""
    window = _window(mask, 0)
    return np.where(mask[window][..., None], rgb[window], np.uint8(255))


def embed_crop(crop: np.ndarray, encoder: Encoder, pixels: int) -> np.ndarray:
    """Return the unit embedding of an image of any shape, which is centred on a white square to keep its
    shape.
    """
    height, width = crop.shape[:2]
    side = max(height, width)
    square = Image.new("RGB", (side, side), "white")
    square.paste(Image.fromarray(crop), ((side - width) // 2, (side - height) // 2))
    embedding = encoder.encode(np.array(square.resize((pixels, pixels), Image.Resampling.BICUBIC)))[0]
    return embedding / np.linalg.norm(embedding)


def _window(mask: np.ndarray, padding: int) -> tuple[slice, ...]:
    spans = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return tuple(slice(max(span[0] - padding, 0), span[-1] + 1 + padding) for span in spans)


STYLES = {"highlighted": highlighted, "blanked": blanked}


def stored_view(
    picture: Rendering,
    whole: np.ndarray,
    levels: Sequence[np.ndarray],
    describe: Callable[[np.ndarray], np.ndarray],
) -> tuple[ViewGeometry, Regions]:
    """`whole` is the embedding of level 0.

    `levels` holds each further level's masks, which `describe` encodes.

    Where masks of one level overlap, a pixel takes the smallest. In none, it has no embedding at that level.
    """
    shown = picture.shown
    embeddings = [whole]
    rows = [np.zeros(shown.sum(), int)]
    for masks in levels:
        owners = _owners(masks)[shown]
        used = np.unique(owners[owners >= 0])
        rows.append(np.where(owners >= 0, len(embeddings) + np.searchsorted(used, owners), -1))
        embeddings += [describe(masks[number]) for number in used]
    shifted = np.array(rows) + 1
    _, first, patch = np.unique(
        np.ravel_multi_index(tuple(shifted), [len(embeddings) + 1] * len(rows)), True, True
    )
    patches = np.full(shown.shape, -1)
    patches[shown] = patch
    regions = Regions(shifted[:, first] - 1, Embeddings.of(np.array(embeddings)))
    return ViewGeometry(picture.camera, patches, np.where(shown, picture.depth, 0)), regions


def _owners(masks: np.ndarray) -> np.ndarray:
    owners = np.full(masks.shape[1:], -1)
    for number in np.argsort(-masks.sum(axis=(1, 2)), kind="stable"):
        owners[masks[number]] = number
    return owners
