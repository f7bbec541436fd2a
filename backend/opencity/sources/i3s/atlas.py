"""A node's one image, cut up for a renderer that knows neither regions nor tints.

Texture coordinates may repeat within a region of the image, and vertex and material colours multiply it.
Faces that need either get a piece of the image to themselves. All others share the whole.
"""

import zlib
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.primitive import Primitive
from opencity.sources.textures import MARGIN, Texture, Wrap

MOST_TINTS = 64
"""A node with more has similar ones merged."""
LEAST_WHITE = 250
WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
OVERHANG = 1e-3
"""Texture coordinates this little outside a tile are rounding errors, and do not repeat."""


class Atlas:
    """Each size of the image is decoded once."""

    def __init__(self, file: Entry, wrap: tuple[Wrap, Wrap], opaque: bool) -> None:
        content, alpha = _split_alpha(file.read())
        self.texture = Texture(file, content, wrap, opaque)
        self.size = self.texture.size()
        self._alpha = None if opaque else alpha
        self._decoded: dict[int, np.ndarray] = {}

    def pixels(self, shrink: int) -> np.ndarray:
        if shrink not in self._decoded:
            pixels = self.texture.pixels(shrink)
            self._decoded[shrink] = pixels if self._alpha is None else self._with_alpha(pixels, self._alpha)
        return self._decoded[shrink]

    def _with_alpha(self, pixels: np.ndarray, packed: memoryview) -> np.ndarray:
        width, height = self.size
        with limits.reading(self.texture.file):
            plane = zlib.decompressobj().decompress(packed, width * height + 1)
            if len(plane) != width * height:
                raise limits.DamageError("its alpha channel is not of the image's size")
        alpha = Image.frombytes("L", self.size, plane).resize(pixels.shape[1::-1], Image.Resampling.BOX)
        return np.dstack([pixels[..., :3], np.asarray(alpha)])


@dataclass(frozen=True, kw_only=True)
class _Piece(Texture):
    atlas: Atlas = field(repr=False)
    window: tuple[int, int, int, int]
    """These are its left, top, right and bottom in the atlas, in texels."""
    tint: tuple[int, ...]

    def size(self) -> tuple[int, int]:
        left, top, right, bottom = self.window
        return right - left, bottom - top

    def pixels(self, shrink: int) -> np.ndarray:
        pixels = self.atlas.pixels(shrink) if self.size() == self.atlas.size else self._cut(shrink)
        if min(self.tint) == 255:
            return pixels
        factors = np.array([*self.tint, 255], np.uint16)[: pixels.shape[2]]
        return ((pixels * factors + 127) // 255).astype(np.uint8)

    def _cut(self, shrink: int) -> np.ndarray:
        """It is cut before it is shrunk, so that its neighbours do not bleed into it."""
        left, top, right, bottom = self.window
        width, height = self.size()
        image = Image.fromarray(self.atlas.pixels(1)[top:bottom, left:right])
        size = max(width // shrink, 1), max(height // shrink, 1)
        return np.asarray(image.resize(size, Image.Resampling.BOX))


def textured(
    surface: Primitive, uv: np.ndarray, atlas: Atlas, regions: np.ndarray | None, tints: np.ndarray
) -> list[Primitive]:
    """Return `surface` under `atlas`. `regions` (n, 4) and `tints` (n or 1, 3) are from 0 to 1."""
    uv = np.nan_to_num(uv, nan=0, posinf=0, neginf=0).clip(-1e6, 1e6)
    white = tints.min() * 255 >= LEAST_WHITE
    if white and (regions is None or (regions == WHOLE).all()):
        return [replace(surface, uv=uv, picture=_piece(atlas, WHOLE, np.full(3, 255), atlas.texture.wrap))]
    corners = uv[surface.faces]
    face_regions = np.tile(WHOLE, (len(corners), 1)) if regions is None else regions[surface.faces[:, 0]]
    tile = np.floor(corners.mean(axis=1, keepdims=True))
    repeats = (np.abs(corners - tile - 0.5) > 0.5 + OVERHANG).any(axis=(1, 2))
    low = face_regions[:, None, :2]
    in_atlas = low + (corners - tile).clip(0, 1) * (face_regions[:, None, 2:] - low)
    face_tints = _few_tints(np.broadcast_to(tints, surface.vertices.shape)[surface.faces].mean(axis=1) * 255)
    keys = np.column_stack([repeats, face_regions * repeats[:, None], face_tints])
    found = []
    for rows in _groups(keys):
        first = rows[0]
        if repeats[first]:
            piece = _piece(atlas, face_regions[first], face_tints[first], ("repeat", "repeat"))
            own = corners[rows].reshape(-1, 2)
        else:
            piece, own = _piece_round(atlas, in_atlas[rows].reshape(-1, 2), face_tints[first])
        vertices = surface.vertices[surface.faces[rows].ravel()]
        found.append(Primitive(vertices, np.arange(len(vertices)).reshape(-1, 3), own, piece))
    return found


def _piece(atlas: Atlas, region: np.ndarray, tint: np.ndarray, wrap: tuple[Wrap, Wrap]) -> _Piece:
    size = np.array(atlas.size)
    low = np.minimum((region[:2] * size).round(), size - 1).astype(int)
    high = np.clip((region[2:] * size).round(), low + 1, size).astype(int)
    window = int(low[0]), int(low[1]), int(high[0]), int(high[1])
    return _Piece(atlas.texture.file, wrap=wrap, atlas=atlas, window=window, tint=tuple(tint.tolist()))


def _piece_round(atlas: Atlas, uv: np.ndarray, tint: np.ndarray) -> tuple[_Piece, np.ndarray]:
    """Return the piece that holds `uv`, and `uv` within it. Only a tinted one is worth cutting out."""
    size = np.array(atlas.size)
    used = np.concatenate([uv.min(axis=0) - MARGIN / size, uv.max(axis=0) + MARGIN / size]).clip(0, 1)
    piece = _piece(atlas, WHOLE if tint.min() == 255 else used, tint, ("clamp", "clamp"))
    return piece, (uv * size - piece.window[:2]) / piece.size()


def _few_tints(tints: np.ndarray) -> np.ndarray:
    """Return (m, 3) whole numbers up to 255, of at most `MOST_TINTS` kinds beside white."""
    merged = np.full(tints.shape, 255)
    tinted = np.flatnonzero(tints.min(axis=1) < LEAST_WHITE)
    step = 1
    while len(groups := _groups(tints[tinted] // step)) > MOST_TINTS:
        step *= 2
    for rows in groups:
        merged[tinted[rows]] = tints[tinted[rows]].mean(axis=0).round()
    return merged


def _groups(keys: np.ndarray) -> list[np.ndarray]:
    """Return the numbers of the rows that are equal, for each kind of row."""
    order = np.lexsort(keys.T)
    starts = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    return np.split(order, starts) if len(keys) else []


def _split_alpha(content: memoryview) -> tuple[memoryview, memoryview | None]:
    """A JPEG may be followed by a deflated alpha channel, and four bytes that say where it starts."""
    start = int.from_bytes(content[-4:], "little")
    if (
        content[:2] == b"\xff\xd8"
        and 2 < start < len(content) - 4
        and content[start - 2 : start] == b"\xff\xd9"
    ):
        return content[:start], content[start:-4]
    return content, None
