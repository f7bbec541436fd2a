"""Which of the packaged views suit a source."""

from typing import Any

from opencity.options import packaged
from opencity.sources.model import Source


def settings_for(source: Source) -> dict[str, Any]:
    """Return the settings that a new cloud of `source` records. They hold only the lattices that it uses."""
    settings = packaged("fast")
    is_coarse = source.flat and source.texel() >= settings["coarse_from_metres"]
    kind = "flat" if source.flat else "relief"
    chosen = settings["lattices"]["coarse" if is_coarse else kind]
    del settings["coarse_from_metres"]
    return settings | {"lattices": {kind: chosen}}
