"""A layer or table as a user names it. This module imports nothing heavy."""

import os
from dataclasses import dataclass
from pathlib import Path

from opencity.outputs import PathLike

LAYER_SUFFIX = "|layername="


@dataclass(frozen=True)
class VectorFile:
    """A file, with what the user has said about reading it. It is a `PathLike` for the file alone."""

    path: Path
    layer: str | None = None
    """The layer or sheet to read, where the file holds several."""
    encoding: str | None = None
    crs: str | None = None
    """The CRS to use in place of the one that the file states."""
    default_crs: str | None = None
    """The CRS to use only if the file states none."""

    @staticmethod
    def of(source: PathLike) -> "VectorFile":
        """Accept a path, which may end in `|layername=NAME` as QGIS spells it, unless a file is so named."""
        if isinstance(source, VectorFile):
            return source
        text = os.fspath(source)
        if os.path.lexists(text):
            return VectorFile(Path(text).absolute())
        path, _, layer = text.partition(LAYER_SUFFIX)
        return VectorFile(Path(path).absolute(), layer or None)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)
