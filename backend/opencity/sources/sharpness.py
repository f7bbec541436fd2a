"""How coarse a source may be. docs/orthophotos.md has the measurements behind the limit."""

import math

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources.model import Source

COARSEST_METRES = 2.5
SAMPLED_PARTS = 4


def is_too_coarse(texel: float) -> bool:
    """An infinite texel is one that could not be measured."""
    return COARSEST_METRES < round(texel, 2) < math.inf


def check_sharpness(source: Source, texel: float) -> None:
    """Refuse a source whose texels, `texel` metres wide, are too large to show a house or a tree."""
    if is_too_coarse(texel) and (source.flat or not _is_drawn(source)):
        cells = "pixels" if source.flat else "texels"
        raise OpenCityError(
            source.path,
            f"its {cells} are {texel:,.1f} m wide, which is too coarse to tell buildings and roads apart",
            f"Use imagery of 1 m or finer (the limit is {COARSEST_METRES:g} m), or check its CRS and units.",
        )


def _is_drawn(source: Source) -> bool:
    """Return whether most faces have one plain colour each. Their edges are sharp, however large they are."""
    parts = source.parts[:: len(source.parts) // SAMPLED_PARTS + 1]
    plain = 0
    faces = 0
    for mesh in (mesh for part in parts for mesh in part.load()):
        faces += len(mesh.faces)
        if mesh.colours is not None:
            plain += int(np.count_nonzero(~np.ptp(mesh.colours[mesh.faces], axis=1).any(axis=1)))
    return 2 * plain > faces
