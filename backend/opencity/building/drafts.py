"""Whether a build makes a draft, and whether it then goes on to the full cloud."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from opencity.building import folder
from opencity.building.areas import Tile
from opencity.cloud.manifest import Manifest
from opencity.errors import OpenCityError
from opencity.sources.model import Source
from opencity.views.lattice import lattices

LEAST_SQUARE_METRES = 100_000
"""A smaller cloud is finished before anyone could have searched its draft."""


@dataclass(frozen=True)
class Course:
    """The stages of one build."""

    share: float
    """This is roughly the draft's part of the full build's work. It is 0 where no draft is made."""
    ends_as_draft: bool = False

    def goes_draft_first(self, tiles: list[Tile]) -> bool:
        """Return whether a full build of these chunks offers their draft on its way."""
        is_large = sum(tile.share for tile in tiles) >= LEAST_SQUARE_METRES
        return self.share > 0 and not self.ends_as_draft and is_large


def choose_course(
    cloud: Path, stored: Manifest | None, wanted: Manifest, source: Source, draft: bool, overwrite: bool
) -> Course:
    """A draft never takes the place of what is better. `stored` is what the folder holds."""
    usable = stored if stored and stored.chunks else None
    is_covered = usable is not None and folder.covers(usable, wanted)
    share = _draft_share(wanted, source)
    if not draft:
        return Course(0 if is_covered or (usable and overwrite) else share)
    if usable and is_covered and not usable.draft:
        return Course(0)
    if wanted.method == "paper":
        raise OpenCityError(
            "--draft", "the paper's method has no draft", "Leave it out, or give fewer --views."
        )
    if not share:
        cause = "this cloud keeps the views of an earlier release, which have no draft"
        raise OpenCityError(cloud, cause, "Leave out --draft, or choose a new name.")
    return Course(share, ends_as_draft=True)


def _draft_share(manifest: Manifest, source: Source) -> float:
    """Return the draft's share of the encoder's passes. A view takes one a tile, and one for its overview."""
    if "lattices" not in manifest.settings:
        return 0
    used = lattices(manifest.settings, source.flat, 1)
    passes = [lattice.views_a_square_metre * (lattice.tiles**2 + 1) for lattice in used]
    return sum(compress(passes, (lattice.draft for lattice in used))) / sum(passes)
