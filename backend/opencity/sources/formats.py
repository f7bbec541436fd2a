"""The formats that a source may have: those that are read, and the way from the others to one that is.

The plugin loads this module too, so it keeps to the standard library and Python 3.9.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """A family of files with one reader."""

    suffixes: tuple[str, ...]
    reader: str
    """It names a function of a `Delivery`, the options, a resolution and a reporter, which returns a
    `Source`.

    Its module is imported only when it is needed, with the libraries behind it.
    """
    is_mesh: bool = True
    takes_ground: bool = False
    """It holds buildings only, and may be given an orthophoto and a terrain model as their ground."""


TILES = Format((".b3dm", ".cmpt", ".i3dm", ".pnts"), "opencity.sources.tiles.reader:open_tiles")
MODELS = Format((".obj", ".glb", ".gltf", ".ply"), "opencity.sources.models.reader:open_models")
ORTHOPHOTO = Format(
    (".tif", ".tiff", ".jp2", ".img", ".asc"), "opencity.sources.ortho.reader:open_ortho", is_mesh=False
)
I3S = Format((".slpk",), "opencity.sources.i3s.reader:open_scene_layers")
CITYGML = Format((".gml", ".citygml"), "opencity.sources.citymodel.reader:open_citygml", takes_ground=True)
CITYJSON = Format(
    (".cityjson", ".jsonl"), "opencity.sources.citymodel.reader:open_cityjson", takes_ground=True
)
FORMATS = TILES, MODELS, ORTHOPHOTO, I3S, CITYGML, CITYJSON
ARCHIVES = ".zip", ".3tz", ".kmz", *I3S.suffixes
_BY_CONTENT = ".json", ".xml", ".gz", ".vrt", ".gpkg"
SUFFIXES = tuple(
    dict.fromkeys([*(suffix for each in FORMATS for suffix in each.suffixes), *_BY_CONTENT, *ARCHIVES])
)
"""A dialog offers the files that end in these."""

_EXPORT = "Ask its maker to export the same model as 3D Tiles or OBJ"
REMEDIES = {
    "OSGB": f"{_EXPORT}, or convert it with osgconv of OpenSceneGraph and keep its metadata.xml.",
    "LAS (a point cloud)": "Rasterise its colours and heights, for example with PDAL, and read them as an "
    "orthophoto with --surface.",
    "3D Tiles in SQLite": "Convert it to a folder or .3tz with 3d-tiles-tools.",
    "FBX, COLLADA or 3MX": f"{_EXPORT}.",
    "ECW or MrSID": "In QGIS, choose it as the orthophoto. For the command line, save it as a GeoTIFF there.",
    "RAR, 7z or tar": "Unpack it, and choose the folder.",
}
UNREAD_BY_SUFFIX = {
    suffix: name
    for name, suffixes in {
        "OSGB": ".osgb .s3c",
        "LAS (a point cloud)": ".las .laz",
        "3D Tiles in SQLite": ".3dtiles",
        "FBX, COLLADA or 3MX": ".fbx .dae .3mx .3mxb",
        "ECW or MrSID": ".ecw .sid",
        "RAR, 7z or tar": ".rar .7z .tar .tgz",
    }.items()
    for suffix in suffixes.split()
}
