"""Which of the packaged views suit a source."""

from typing import Any

from opencity.options import packaged
from opencity.sources.model import Source


def settings_for(source: Source) -> dict[str, Any]:
    """Return the settings that a new cloud of `source` records. They hold only the lattices that it uses."""
    settings = packaged("fast")
    kind = "flat" if source.flat else "relief"
    return settings | {"lattices": {kind: settings["lattices"][kind]}}
