"""How coarse a source may be. docs/orthophotos.md has the measurements behind the limit."""

import math

from opencity.errors import OpenCityError
from opencity.sources.model import Source

COARSEST_METRES = 2.5


def is_too_coarse(texel: float) -> bool:
    """An infinite texel is one that could not be measured."""
    return COARSEST_METRES < round(texel, 2) < math.inf


def check_sharpness(source: Source, texel: float) -> None:
    """Refuse a source whose texels, `texel` metres wide, are too large to show a house or a tree."""
    if is_too_coarse(texel):
        cells = "pixels" if source.flat else "texels"
        raise OpenCityError(
            source.path,
            f"its {cells} are {texel:,.1f} m wide, which is too coarse to tell buildings and roads apart",
            f"Use imagery of 1 m or finer (the limit is {COARSEST_METRES:g} m), or check its CRS and units.",
        )
