"""A view's image to a grid of embeddings in the text space, at two scales."""

from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage

from opencity.encoders.image import Encoder
from opencity.views.camera import Rendering

_MIRRORINGS = 4


def encode_view(
    picture: Rendering,
    tiles: int,
    encoder: Encoder,
    overview_share: float,
    halo_tokens: float,
    least_shown: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the whole view's unit embedding (dimensions,), and tokens (size, size, dimensions) of about unit
    length.

    An image is `tiles` times as wide as the encoder's input. Its tiles give detail, and the whole of it,
    reduced, gives context. Such passes cost less than one of the full size, and are as the model was trained.
    A tile that shows the city in no more than the share `least_shown` of its pixels gets no pass of its own.
    """
    rgb = _filled(picture)
    shown = picture.shown
    whole, overview = _encode(np.asarray(Image.fromarray(rgb).reduce(tiles)), encoder, halo_tokens)
    tokens = overview.repeat(tiles, axis=0).repeat(tiles, axis=1)
    side = len(rgb) // tiles
    cells = len(overview)
    for row, column in np.ndindex(tiles, tiles):
        tile = np.s_[row * side : (row + 1) * side, column * side : (column + 1) * side]
        if shown[tile].mean() > least_shown:
            own = tokens[row * cells : (row + 1) * cells, column * cells : (column + 1) * cells]
            own += (1 - overview_share) * (_encode(rgb[tile], encoder, halo_tokens)[1] - own)
    return whole, tokens


def _encode(rgb: np.ndarray, encoder: Encoder, halo_tokens: float) -> tuple[np.ndarray, np.ndarray]:
    embeddings = encoder.encode(rgb)
    lengths = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings))
    size = round((len(embeddings) - 1) ** 0.5)
    tokens = (_sharpening(size, halo_tokens) / lengths[1:].mean()) @ embeddings[1:]
    return embeddings[0] / lengths[0], tokens.reshape(size, size, -1)


@cache
def _sharpening(size: int, halo_tokens: float) -> np.ndarray:
    """Return an unsharp mask as a matrix.

    It takes off the tint of its neighbours that attention gives a token.
    """
    same = np.eye(size * size, dtype=np.float32)
    halo = ndimage.gaussian_filter(same.reshape(size, size, -1), halo_tokens, mode="nearest", axes=(0, 1))
    return 2 * same - halo.reshape(same.shape)


def _filled(picture: Rendering) -> np.ndarray:
    """Mirror the city into the empty parts of an image: a blank area shifts every token of the view."""
    rgb = picture.rgb.copy()
    empty = ~picture.shown
    for _ in range(_MIRRORINGS):
        if not empty.any():
            return rgb
        holes = np.array(np.nonzero(empty))
        edge = ndimage.distance_transform_edt(empty, return_distances=False, return_indices=True)[:, empty]
        mirrored = tuple((2 * edge - holes).clip(0, len(rgb) - 1))
        rgb[tuple(holes)] = rgb[mirrored]
        empty[tuple(holes)] = empty[mirrored]
    rgb[empty] = rgb[~empty].mean(axis=0)
    return rgb
