"""The files that belong to a data set besides the one that names it.

The plugin loads this module too, so it keeps to the standard library, relative imports and Python 3.9.
"""

from __future__ import annotations

import html
import os
import re
from contextlib import suppress
from pathlib import Path

STYLE = ".qml"

# An ending that starts with + follows the whole name. Any other takes the place of the suffix.
_RASTER = (
    *("+.aux.xml", "+.aux", "+.ovr", "+.ovr.aux.xml", "+.msk", "+.msk.ovr", "+.vat.dbf", "+.vat.cpg"),
    *(".aux", ".rrd", ".wld", STYLE),
)
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx", ".idm", ".ind", ".ain", ".aih")
_GROUPS = {
    (".tif", ".tiff"): (*_RASTER, ".tfw", ".tifw", ".tiffw"),
    (".jpg", ".jpeg"): (*_RASTER, ".jgw", ".jpgw", ".jpw", ".jpegw", ".prj"),
    (".png",): (*_RASTER, ".pgw", ".pngw", ".prj"),
    (".jp2", ".ecw", ".img", ".asc", ".bil", ".webp", ".vrt"): (*_RASTER, ".j2w", ".hdr", ".ige", ".prj"),
    (".shp",): (*_SHAPEFILE_PARTS, *_SHAPEFILE_INDEXES, ".qpj", STYLE),
    (".gpkg", ".sqlite"): ("+-wal", "+-shm", "+-journal", "+.aux.xml", STYLE),
    (".csv", ".tsv"): (".csvt", ".prj", STYLE),
    (".gml",): (".gfs", ".xsd", STYLE),
    (".tab", ".mif"): (".dat", ".map", ".id", ".ind", ".mid", STYLE),
    (".geojson", ".fgb", ".kml", ".kmz"): (STYLE,),
    (".las", ".laz"): (".lax", ".prj", STYLE),
    (".dxf", ".ply", ".glb", ".gltf", ".obj"): (".prj",),
}
_ENDINGS = {suffix: endings for suffixes, endings in _GROUPS.items() for suffix in suffixes}
_WRITTEN = {".shp": _SHAPEFILE_PARTS, **dict.fromkeys((".tif", ".tiff", ".las", ".laz"), (STYLE,))}
_VRT_SOURCE = re.compile(rb"<(?:SourceFilename|SourceDataset|SrcDataSource)\b[^>]*>([^<]+)<", re.IGNORECASE)


def companions(path: Path) -> list[Path]:
    """Return the files that GIS programs read with `path`, whether they exist or not."""
    endings = _ENDINGS.get(path.suffix.lower(), ())
    files = [_named(path, ending) for ending in endings if ending != STYLE or _may_own_style(path)]
    capitals = [_named(path, ending.upper()) for ending in endings if ending != STYLE]
    return files + [file for file in capitals if os.path.lexists(file)]


def written_with(path: Path) -> list[Path]:
    """Return the files that a result named `path` brings with it."""
    return [_named(path, ending) for ending in _WRITTEN.get(path.suffix.lower(), ())]


def other_owner(file: Path, path: Path) -> Path | None:
    """Return a data set that shares the stem of `path`, and that has `file` as a companion too."""
    return next((other for other in _namesakes(path) if file in companions(other)), None)


def shares_style(path: Path) -> bool:
    """Return whether QGIS would give the style of `path` to another data set too."""
    return any(STYLE in _ENDINGS[other.suffix.lower()] for other in _namesakes(path))


def stale(path: Path) -> list[Path]:
    """Return the existing files that would misdescribe a new `path`. A style that a user saved stays."""
    found = (file for file in companions(path) if file.suffix != STYLE or file in written_with(path))
    return [file for file in found if os.path.lexists(file) and not other_owner(file, path)]


def dataset_files(path: Path) -> list[Path]:
    """Return all that reading `path` depends on: itself, its companions, and the sources of a VRT."""
    found: dict[Path, None] = {}
    seen = set()
    waiting = [path]
    while waiting:
        file = waiting.pop()
        real = Path(os.path.realpath(file))
        found |= dict.fromkeys([file, *companions(file), *companions(real)])
        if real not in seen:
            seen.add(real)
            waiting += _referred_to(file)
    return list(found)


def _namesakes(path: Path) -> list[Path]:
    suffixes = [suffix for suffix in _ENDINGS if suffix != path.suffix.lower()]
    others = (path.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper()))
    return list(filter(os.path.lexists, others))


def _referred_to(path: Path) -> list[Path]:
    if path.suffix.lower() in (".dbf", ".shx") and os.path.lexists(path.with_suffix(".shp")):
        return [path.with_suffix(".shp")]
    if path.suffix.lower() == ".vrt":
        with suppress(OSError):
            names = [html.unescape(os.fsdecode(it)).strip() for it in _VRT_SOURCE.findall(path.read_bytes())]
            # Even a look at a name that starts with two slashes would contact a server.
            return [path.parent / name for name in names if not re.match(r"[\\/]{2}", name)]
    return []


def _named(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending[1:]) if ending[0] == "+" else path.with_suffix(ending)


def _may_own_style(path: Path) -> bool:
    """`a.tif` and `a.gpkg` both look for `a.qml`. A raster always claims it, others by its content."""
    is_raster = ".wld" in _ENDINGS[path.suffix.lower()]
    try:
        return is_raster or b"<rasterrenderer" not in path.with_suffix(STYLE).read_bytes()
    except OSError:
        return False
