"""The one guard on outputs: a run may not spoil what it depends on, nor one result with another.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import OpenCityError
from .companions import STYLE, companions, other_owner, stale, written_with
from .windows_paths import check_names

_ANOTHER_NAME = "Choose another name."


def guard(outputs: Collection[Path], inputs: Iterable[Path]) -> None:
    """Refuse `outputs` that are, lie inside or hold any of `inputs`, or that collide with each other.

    Both may be files or folders. An output counts with the companions that writing it replaces or removes.
    The companions of an input count only if they are listed: see `companions.dataset_files`.
    """
    if not outputs:
        return
    for output in outputs:
        check_names(output.absolute())
    needed = list(inputs)
    if any(is_linked(file) for output in outputs for file in (output.parent, *touched_by(output))):
        needed += [file for folder in needed if os.path.isdir(folder) for file in folder.rglob("*")]  # noqa: PTH112
    by_identity = {identity: file for file in reversed(needed) for identity in identities(file)}
    for output in outputs:
        _check_inputs(output, by_identity)
        _check_neighbours(output)
        if os.path.isdir(output):  # noqa: PTH112
            _check_contents(output, needed)
    _check_collisions(outputs)


def touched_by(output: Path) -> list[Path]:
    """Return every file that writing `output` creates, replaces or removes."""
    return list(dict.fromkeys([output, *written_with(output), *stale(output)]))


def identities(path: Path) -> set[object]:
    """Two paths may name the same file if they share one of these.

    Letter case and the Unicode form are ignored on every system, as they are on Windows, macOS and shares.
    """
    found: set[object] = {unicodedata.normalize("NFC", os.path.realpath(path)).casefold()}
    with suppress(OSError):
        status = path.stat()
        if status.st_ino:  # Some network drives give every file the number 0.
            found.add((status.st_dev, status.st_ino))
    return found


def is_linked(path: Path) -> bool:
    """Return whether the file goes by another name too, through a symbolic or a hard link."""
    return os.path.isfile(path) and (path.is_symlink() or path.stat().st_nlink > 1)  # noqa: PTH113


def _check_inputs(output: Path, needed: dict[object, Path]) -> None:
    for file in touched_by(output):
        for identity in identities(file) & needed.keys():
            raise OpenCityError(
                output, f"the output would replace an input, {needed[identity]}", _ANOTHER_NAME
            )
        for folder in _folders_above(file):
            for identity in identities(folder) & needed.keys():
                cause = f"the output cannot be written inside an input, {needed[identity]}"
                raise OpenCityError(output, cause, "Choose a place outside it.")


def _check_contents(folder: Path, needed: Iterable[Path]) -> None:
    own = identities(folder)
    for file in filter(os.path.lexists, needed):
        if any(own & identities(above) for above in _folders_above(file)):
            cause = f"the output would replace an input, {file}"
            raise OpenCityError(folder, cause, "Choose another folder, or move that input out of it.")


def _check_neighbours(output: Path) -> None:
    """`a.shp` would take the `a.prj` of `a.obj`, and `a.tif` the `a.qml` of `a.gpkg`."""
    own = companions(output) if os.path.lexists(output) else []
    for file in written_with(output):
        if os.path.lexists(file) and file not in own and (owner := other_owner(file, output)):
            part = "style" if file.suffix == STYLE else file.suffix
            raise OpenCityError(output, f"its {part} would replace that of {owner.name}", _ANOTHER_NAME)


def _check_collisions(outputs: Iterable[Path]) -> None:
    taken: dict[object, Path] = {}
    for output in sorted(outputs, key=lambda path: len(_folders_above(path))):
        own = {identity for file in (output, *written_with(output)) for identity in identities(file)}
        above = {identity for folder in _folders_above(output) for identity in identities(folder)}
        for identity in (own | above) & taken.keys():
            raise OpenCityError(output, f"it collides with another output, {taken[identity]}", _ANOTHER_NAME)
        taken |= dict.fromkeys(own, output)


def _folders_above(path: Path) -> list[Path]:
    """Where a link lies counts as well as where it leads."""
    folder = Path(os.path.realpath(path.parent))
    return list(dict.fromkeys([folder, *folder.parents, *Path(os.path.realpath(path)).parents]))
