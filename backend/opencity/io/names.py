"""Layers, tables and rasters as a user names them. This module imports nothing heavy."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from opencity.errors import OpenCityError
from opencity.io.addresses import is_url
from opencity.io.outputs import PathLike

if TYPE_CHECKING:
    import geopandas
    import pyproj
    import rasterio.crs

LayerLike: TypeAlias = "PathLike | geopandas.GeoDataFrame | geopandas.GeoSeries"
CrsLike: TypeAlias = "str | int | pyproj.CRS | rasterio.crs.CRS"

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
    frame: Any = field(default=None, compare=False)
    """A GeoDataFrame may stand in for the file, which `path` then only names in messages."""

    @staticmethod
    def of(source: "LayerLike") -> "VectorFile":
        """Accept a GeoDataFrame, a GeoSeries or a path, which may end in `|layername=NAME` as in QGIS."""
        if isinstance(source, VectorFile):
            return source
        if not isinstance(source, str | os.PathLike):
            kind = type(source).__name__
            if not hasattr(source, "total_bounds"):
                raise OpenCityError(kind, "this is no layer", "Give a GeoDataFrame, or the path of a file.")
            frame = source if hasattr(source, "columns") else source.to_frame("geometry")
            return VectorFile(Path(kind), frame=frame)
        text = os.fspath(source)
        if os.path.lexists(text):
            return VectorFile(Path(text).absolute())
        path, _, layer = text.partition(LAYER_SUFFIX)
        return VectorFile(Path(path).absolute(), layer or None)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)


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
        """Return the zip that `path` lies in, or else `path` itself."""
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


def whole_name(source: PathLike) -> str:
    """Return the name of a source as a cloud records it: a URL as it is, and a path made absolute."""
    return str(source) if is_url(source) else str(RasterFile.of(source))


def on_disk(name: PathLike | RasterFile) -> Path:
    """Return the file or folder behind a name, which may also hold a layer, a CRS or a member of a zip."""
    plain = Path(str(name) if isinstance(name, RasterFile) else name)
    return plain.absolute() if os.path.lexists(plain) else RasterFile.of(name).on_disk
