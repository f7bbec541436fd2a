"""The names of new fields, and what is left of them in a shapefile.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count

_SHAPEFILE_BYTES = 10
_STEM_BYTES = 48
"""With its ending and a number a name then fits the 63 bytes of PostgreSQL."""
_ENDING = re.compile(r"(_m2|_pct)?(_[0-9]{1,2})?$")


def field_stems(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the start of a field's name for each of `names`, such as `low_vegetation`. No two are alike."""
    used = set(taken)
    stems = []
    for number, name in enumerate(names, 1):
        letters = unicodedata.normalize("NFKC", name).lower()
        words = "".join(it if unicodedata.category(it)[0] in "LMN" else " " for it in letters).split()
        plain = _cut("_".join(words), _STEM_BYTES).rstrip("_") or f"class_{number}"
        numbered = chain([plain], (f"{plain}_{again}" for again in count(2)))
        stems.append(next(stem for stem in numbered if stem.casefold() not in used))
        used.add(stems[-1].casefold())
    return stems


def shapefile_names(names: Sequence[str]) -> list[str]:
    """Cut names to the ten bytes of a .dbf file. A unit and a number, as in `building_m2_2`, stay at the end.

    GDAL would cut through a character, and leave nothing to tell square metres from percent.
    """
    taken = {name.casefold() for name in names if len(name.encode()) <= _SHAPEFILE_BYTES}
    short = {}
    for name in (name for name in names if len(name.encode()) > _SHAPEFILE_BYTES):
        stem, unit, own = (part or "" for part in _ENDING.split(name, maxsplit=1)[:3])
        others = (f"{number}{unit}{own}" if unit else f"_{number}" for number in count(1))
        cuts = (_cut(stem, _SHAPEFILE_BYTES - len(end)) + end for end in chain([unit + own], others))
        short[name] = next(cut for cut in cuts if cut.casefold() not in taken)
        taken.add(short[name].casefold())
    return [short.get(name, name) for name in names]


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")
