"""The files that lie beside a raster and go with it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from opencity.sources.files import Entry

_AFTER_STEM = (".wld", ".prj", ".tab", ".aux", ".rrd", ".ige", ".hdr", ".rpb", "_rpc.txt")
_AFTER_NAME = (".aux.xml", ".aux", ".ovr", ".msk", ".msk.ovr", "-wal")


def sibling(file: Entry, name: str) -> Entry | None:
    """Return the file called `name` beside `file`. `find` alone would split a name at a backslash."""
    if file.is_remote:
        return None
    exact = replace(file, path=file.path.with_name(name))
    return exact if exact.is_file() else file.find(name)


def companions(files: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the world files, CRSs, metadata, overviews and masks that exist, in any letter case."""
    listing = cache(lambda folder: {child.path.name.lower(): child for child in folder.children()})
    for file in files:
        world = (f"{file.suffix[:2]}{file.suffix[-1:]}w", f"{file.suffix}w")
        names = [file.path.stem + ending for ending in world + _AFTER_STEM]
        names += [file.path.name + ending for ending in _AFTER_NAME]
        yield from filter(None, (listing(file.parent).get(name.lower()) for name in names))
