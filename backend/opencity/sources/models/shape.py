"""One mesh file in memory, as each format's reader hands it over."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opencity.sources.primitive import Primitive
from opencity.sources.textures import Texture


@dataclass(frozen=True)
class Shape:
    primitives: list[Primitive]
    textured: bool
    """Some of it has an image or vertex colours."""
    centre: tuple[float, ...] | None = None
    """This is an offset that the file itself states, to add once it is Z-up."""
    lacks: tuple[str, ...] = ()
    """It says what it names and its files do not hold."""
    instanced: bool = False
    """It holds instanced models, which were passed over."""
    is_scattered: bool = False
    """It is buildings with nothing between them, so even a few triangles may lie far apart."""
    footing: np.ndarray | None = None
    """It holds (n, 3) points on the terrain under such buildings."""
    notes: dict[str, Any] = field(default_factory=dict)
    """This is what else its reader needs each time that the file is opened, as JSON can hold it."""


def indexed_primitive(
    vertices: np.ndarray, uv: np.ndarray, corners: np.ndarray, picture: Texture | None
) -> Primitive:
    """Make a primitive from (triangles, 3, 2) indices into `vertices` and `uv`, whose zero is the bottom
    left.
    """
    pairs, faces = np.unique(corners[..., 0].astype(np.int64) << 32 | corners[..., 1], return_inverse=True)
    flipped = uv[pairs & 0xFFFFFFFF].astype(np.float32)
    flipped[:, 1] = 1 - flipped[:, 1]
    return Primitive(vertices[pairs >> 32], faces.reshape(-1, 3).astype(np.int32), flipped, picture)


def srgb_bytes(colours: np.ndarray) -> np.ndarray:
    """Makers write colours from 0 to 1, to 255 or to 65,535."""
    colours = np.nan_to_num(colours)
    top = colours.max(initial=0)
    white = 1 if colours.dtype.kind == "f" and top <= 1.01 else 255 if top <= 255 else 65535
    return (colours * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
