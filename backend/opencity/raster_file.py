"""A raster or other source as a user names it. This module imports nothing heavy."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from opencity.outputs import PathLike
from opencity.vector_file import LAYER_SUFFIX

CRS_SUFFIX = "|crs="
_GDAL_SPELLINGS = (
    r'GPKG:"?(?P<path>.+?)"?:(?P<table>[^:/\\]+)',
    r"/vsizip/\{(?P<path>.+)\}(?P<member>/.+)",
    r"/vsizip/(?P<path>.+)",
)


@dataclass(frozen=True)
class RasterFile:
    """A file or folder, with what the user has said about reading it. `str` gives the whole name back."""

    path: Path
    """A member of a zip is spelt as if the zip were a folder: `delivery.zip/sheet.tif`."""
    table: str | None = None
    """The table or page to read, where the file holds several rasters."""
    crs: str | None = None
    """The CRS to use in place of the one that the file states."""

    @staticmethod
    def of(source: "PathLike | RasterFile") -> "RasterFile":
        """Accept `PATH[|layername=NAME][|crs=CRS]`, `GPKG:PATH:NAME` or `/vsizip/ZIP/MEMBER`.

        A file that has the very name is that file. `..` is worked out, and links are left as they are.
        """
        if isinstance(source, RasterFile):
            return source
        text, crs = _without(os.fspath(source), CRS_SUFFIX)
        text, table = _without(text, LAYER_SUFFIX)
        for spelling in _GDAL_SPELLINGS:
            if not os.path.lexists(text) and (match := re.fullmatch(spelling, text, re.DOTALL)):
                text = match["path"] + match.groupdict().get("member", "")
                table = match.groupdict().get("table", table)
        return RasterFile(Path(os.path.abspath(text)), table, crs)  # noqa: PTH100

    @property
    def on_disk(self) -> Path:
        """The zip that `path` lies in, or else `path` itself."""
        return next(filter(os.path.isfile, self.path.parents), self.path)

    def __str__(self) -> str:
        table = LAYER_SUFFIX + self.table if self.table else ""
        crs = CRS_SUFFIX + self.crs if self.crs else ""
        return f"{self.path}{table}{crs}"


def _without(text: str, suffix: str) -> tuple[str, str | None]:
    """Split off a suffix and its value, unless they are part of the name of a file or of its folder."""
    before, found, value = text.rpartition(suffix)
    first_name = re.split(r"[/\\|]", value)[0]
    if not found or os.path.lexists(text) or os.path.lexists(before + found + first_name):
        return text, None
    return before, value or None
