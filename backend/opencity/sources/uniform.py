"""Refusing a source that shows nothing."""

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources.mesh_blanks import Samples
from opencity.sources.model import Mesh, Source

_LEAST_CONTRAST = 8
_STRIDE = 16


def check_not_uniform(source: Source) -> None:
    """Fail if all of `source` is blank or of one colour. A real picture passes with its first part."""
    darkest = np.full(3, 255)
    brightest = np.zeros(3, int)
    # In strides, so that a wide collar is soon crossed.
    parts = (part for start in range(_STRIDE) for part in source.parts[start::_STRIDE])
    for colours in (_colours(mesh) for part in parts for mesh in part.load()):
        darkest = np.minimum(darkest, colours.min(axis=0, initial=255))
        brightest = np.maximum(brightest, colours.max(axis=0, initial=0))
        if (brightest - darkest).max() >= _LEAST_CONTRAST:
            return
    raise OpenCityError(
        source.path,
        "is blank or all of one colour, so there is no picture to make a map of",
        "Export the photo again, or choose other bands with --bands."
        if source.flat
        else "Export the mesh with its photo textures.",
    )


def _colours(mesh: Mesh) -> np.ndarray:
    """Red, green and blue (n, 3) from all over the surface that has data."""
    if mesh.texture is None or mesh.uv is None:
        return np.asarray(mesh.colours)
    samples = Samples.of(mesh, mesh.uv, mesh.texture.shape)
    texels = mesh.texture[samples.rows, samples.columns]
    return texels[(texels[:, 3:] >= 128).all(axis=1), :3]
