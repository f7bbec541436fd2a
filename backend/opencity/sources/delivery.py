"""What a file, folder or zip holds, and which of its files make up the city."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from opencity.errors import OpenCityError
from opencity.io.names import RasterFile
from opencity.sources import limits
from opencity.sources.archive import Archive
from opencity.sources.files import Entry, head_and_tail, with_encoding
from opencity.sources.formats import (
    ARCHIVES,
    FORMATS,
    MODELS,
    ORTHOPHOTO,
    REMEDIES,
    TILES,
    UNREAD_BY_CONTENT,
    UNREAD_BY_SUFFIX,
    Format,
)
from opencity.sources.place.sidecars import is_sidecar

PICTURES = (".jpg", ".jpeg", ".png", ".webp")
PLACE_FILES = (".jgw", ".jpgw", ".jpw", ".jpegw", ".pgw", ".pngw", ".wld", ".xml")


@dataclass(frozen=True)
class Delivery:
    subject: Entry
    """It says what the user named."""
    format: Format
    files: list[Entry]
    table: str | None = None
    """This is the raster that is meant, where a file holds several."""


def find_delivery(path: Path, encoding: str | None = None) -> Delivery:
    subject = find_entry(path, encoding)
    if subject.suffix == ".kmz" and (documents := _top_document(subject)):
        return Delivery(subject, ORTHOPHOTO, documents)
    if subject.is_folder():
        return _in_folder(subject)
    if _is_tileset(subject):
        return Delivery(subject, TILES, [subject])
    for each in FORMATS:
        if subject.suffix in each.suffixes:
            return Delivery(subject, each, [subject])
    if subject.path.name.lower() == "metadata.xml":
        return _in_folder(subject.parent)
    if is_sidecar(subject):
        raise OpenCityError(
            subject, "is a sidecar, not a mesh", "Choose the mesh that it places, or their folder."
        )
    if error := refusal(subject):
        raise error
    if subject.suffix == ".json":
        raise OpenCityError(
            subject,
            "is not a 3D Tiles tileset, or is cut off",
            "Choose the tileset.json at the top of the export.",
        )
    return Delivery(subject, ORTHOPHOTO, [subject])


def find_rasters(path: Path, encoding: str | None = None) -> list[Entry]:
    subject = find_entry(path, encoding)
    rasters = _rasters(list(_walk(subject))) if subject.is_folder() else [subject]
    if not rasters:
        raise OpenCityError(subject, "holds no raster", "Choose a surface model, or a folder of its tiles.")
    return rasters


def find_entry(path: Path, encoding: str | None = None) -> Entry:
    """Return the file or folder at `path`, which may lead into an archive. An archive counts as a folder."""
    outer = RasterFile(path).on_disk
    in_archive = outer != path and outer.suffix.lower() in ARCHIVES
    entry = with_encoding(Entry(path, Archive(outer) if in_archive else None), encoding)
    if entry.is_folder():
        return entry
    if not entry.is_file():
        raise OpenCityError(path, "there is no such file or folder", "Check the path. URLs are not read.")
    if entry.size == 0:
        raise OpenCityError(path, "is empty", "Copy or export it again.")
    return replace(entry, archive=Archive(path)) if entry.suffix in ARCHIVES and not in_archive else entry


def _in_folder(folder: Entry) -> Delivery:
    """A project's folder holds its city in several forms. The richest and most exact of them is taken."""
    if top := _tilesets([child for child in folder.children() if child.is_file()]):
        return _one_tileset(folder, top)
    files = list(_walk(folder))
    if meshes := _meshes(files, ".obj"):
        return Delivery(folder, MODELS, meshes)
    if tilesets := _tilesets(files):
        return _one_tileset(folder, tilesets)
    if meshes := _meshes(files, ".glb", ".gltf") or _meshes(files, ".ply"):
        return Delivery(folder, MODELS, meshes)
    unread = {file: error for file in files if (error := refusal(file))}
    # The TIFFs below a CityGML or CityJSON file are its textures.
    models = {file.path.parent for file in unread if file.suffix in (".gml", ".json")}
    if rasters := [file for file in _rasters(files) if models.isdisjoint(file.path.parents)]:
        return Delivery(folder, ORTHOPHOTO, rasters)
    archives = [file for file in files if file.suffix in (".zip", ".3tz")]
    overlays = [file for file in files if file.suffix == ".kmz" and file.archive is None]
    if overlays and not archives and not unread:
        documents = [it for file in overlays for it in _top_document(find_entry(file.path, file.encoding))]
        return Delivery(folder, ORTHOPHOTO, documents)
    if len(archives) == 1 and folder.archive is None:
        return find_delivery(archives[0].path, folder.encoding)
    if archives:
        raise OpenCityError(
            folder, "holds archives and no mesh", "Unpack them into one folder, and choose that."
        )
    raise next(iter(unread.values()), None) or OpenCityError(
        folder, "holds no tileset, OBJ, glTF, PLY or georeferenced raster", "Choose the folder that does."
    )


def _top_document(kmz: Entry) -> list[Entry]:
    """Return the KML that leads to the others, if there is one: `doc.kml`, or else the shallowest."""
    documents = [file for file in _walk(kmz) if file.suffix == ".kml"]
    return sorted(documents, key=lambda file: file.path.name.lower() != "doc.kml")[:1]


def _walk(folder: Entry) -> Iterator[Entry]:
    """Yield every file, the shallowest first."""
    level = [folder]
    seen = set()
    count = 0
    for depth in range(limits.DEPTH.most + 2):
        limits.DEPTH.check(depth if level else 0, folder)
        folders = level
        level = []
        for child in (child for each in folders for child in each.children()):
            count += 1
            limits.FILES.check(count, folder)
            if child.is_file():
                yield child
            elif child.is_folder() and (real := os.path.realpath(child.path)) not in seen:
                seen.add(real)
                level.append(child)


def _is_tileset(file: Entry) -> bool:
    return file.suffix == ".json" and file.size > 0 and b'"geometricError"' in head_and_tail(file, unzip=True)


def _tilesets(files: list[Entry]) -> list[Entry]:
    """Return the shallowest ones, from `files` in the order of `_walk`."""
    found: list[Entry] = []
    for file in files:
        if found and len(file.path.parts) > len(found[0].path.parts):
            break
        if _is_tileset(file):
            found.append(file)
    return [file for file in found if file.path.name.lower() == "tileset.json"] or found


def _one_tileset(folder: Entry, tilesets: list[Entry]) -> Delivery:
    if len(tilesets) > 1:
        names = ", ".join(file.path.relative_to(folder.path).as_posix() for file in tilesets[:4])
        raise OpenCityError(
            folder, f"holds {len(tilesets):,} tilesets, such as {names}", "Choose one of them."
        )
    return Delivery(folder, TILES, tilesets)


def _meshes(files: list[Entry], *suffixes: str) -> list[Entry]:
    """OpenDroneMap leaves drafts and a 2.5D twin beside its one georeferenced model."""
    meshes = [file for file in files if file.suffix in suffixes]
    final = [file for file in meshes if file.path.stem.lower() == "odm_textured_model_geo"]
    return [file for file in final if not re.search("25d", file.path.parent.name)] or final or meshes


def _rasters(files: list[Entry]) -> list[Entry]:
    """Return tiles rather than a VRT of the same tiles, and images only with a file that places them."""
    placed = {
        (file.path.parent, file.path.name.lower().split(".")[0])
        for file in files
        if file.suffix in PLACE_FILES
    }
    tiles = [
        file
        for file in files
        if file.suffix in ORTHOPHOTO.suffixes
        or (file.suffix in PICTURES and (file.path.parent, file.path.name.lower().split(".")[0]) in placed)
    ]
    return tiles or [file for file in files if file.suffix == ".vrt"] or list(filter(_holds_tiles, files))


def _holds_tiles(file: Entry) -> bool:
    """Return whether a file is a database of raster tiles.

    A GeoPackage beside a delivery mostly holds its index.
    """
    if file.suffix not in (".gpkg", ".mbtiles"):
        return False
    from opencity.sources.ortho.gdal import is_raster

    return is_raster(file)


def refusal(file: Entry) -> OpenCityError | None:
    name = "I3S (SLPK)" if "SceneServer" in file.path.parts else UNREAD_BY_SUFFIX.get(file.suffix)
    if name is None and file.suffix in (".gml", ".xml", ".json", ".jsonl") and file.size:
        content = head_and_tail(file).lower()
        name = next((name for sign, name in UNREAD_BY_CONTENT.items() if sign in content), None)
    return OpenCityError(file, f"is {name}, which is not read", REMEDIES[name]) if name else None
