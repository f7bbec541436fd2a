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


TILES = Format((".b3dm", ".cmpt", ".i3dm", ".pnts"), "opencity.sources.tiles.reader:open_tiles")
MODELS = Format((".obj", ".glb", ".gltf", ".ply"), "opencity.sources.models.reader:open_models")
ORTHOPHOTO = Format(
    (".tif", ".tiff", ".jp2", ".img", ".asc"), "opencity.sources.ortho.reader:open_ortho", is_mesh=False
)
FORMATS = TILES, MODELS, ORTHOPHOTO
ARCHIVES = ".zip", ".3tz", ".kmz"
SUFFIXES = (".json", *(suffix for each in FORMATS for suffix in each.suffixes), ".vrt", ".gpkg", *ARCHIVES)
"""A dialog offers the files that end in these."""

_EXPORT = "Ask its maker to export the same model as 3D Tiles or OBJ"
_CITY_MODEL = "Export it with its textures to OBJ or glTF, for example with {}, or use an orthophoto."
REMEDIES = {
    "I3S (SLPK)": f"{_EXPORT}, or convert it with the tile-converter of loaders.gl.",
    "OSGB": f"{_EXPORT}, or convert it with osgconv of OpenSceneGraph and keep its metadata.xml.",
    "CityGML": _CITY_MODEL.format("the 3DCityDB Importer/Exporter or FME"),
    "CityJSON": _CITY_MODEL.format("cjio"),
    "LAS (a point cloud)": "Rasterise its colours and heights, for example with PDAL, and read them as an "
    "orthophoto with --surface.",
    "3D Tiles in SQLite": "Convert it to a folder or .3tz with 3d-tiles-tools.",
    "FBX, COLLADA or 3MX": f"{_EXPORT}.",
    "ECW or MrSID": "Open it in QGIS and save it as a GeoTIFF.",
    "RAR, 7z or tar": "Unpack it, and choose the folder.",
}
UNREAD_BY_SUFFIX = {
    suffix: name
    for name, suffixes in {
        "I3S (SLPK)": ".slpk .i3s",
        "OSGB": ".osgb .s3c",
        "CityGML": ".citygml",
        "CityJSON": ".cityjson",
        "LAS (a point cloud)": ".las .laz",
        "3D Tiles in SQLite": ".3dtiles",
        "FBX, COLLADA or 3MX": ".fbx .dae .3mx .3mxb",
        "ECW or MrSID": ".ecw .sid",
        "RAR, 7z or tar": ".rar .7z .tar .tgz",
    }.items()
    for suffix in suffixes.split()
}
UNREAD_BY_CONTENT = {
    b"opengis.net/citygml": "CityGML",
    b'"cityjson': "CityJSON",
    b'"lodselection"': "I3S (SLPK)",
}
