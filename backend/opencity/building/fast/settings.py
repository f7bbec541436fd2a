"""Which of the packaged views suit a source."""

from typing import Any

from opencity.options import packaged
from opencity.sources.model import Source


def settings_for(source: Source) -> dict[str, Any]:
    """Return the settings that a new cloud of `source` records. They hold only the lattices that it uses."""
    settings = packaged("fast")
    least_pixels = settings.pop("least_pixel_metres")
    if not source.flat:
        return settings | {"lattices": {"relief": settings["lattices"]["relief"]}}
    pixel = source.texel()
    kind = next(kind for kind, least in least_pixels.items() if pixel >= least)
    return settings | {"lattices": {"flat": settings["lattices"][kind]}}
