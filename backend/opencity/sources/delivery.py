"""What a file, folder or zip holds, and which of its files make up the city."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from opencity.errors import OpenCityError
from opencity.io.names import RasterFile
from opencity.sources import limits
from opencity.sources.archive import Archive
from opencity.sources.citymodel.kinds import city_format
from opencity.sources.files import Entry, head_and_tail, with_encoding
from opencity.sources.formats import (
    ARCHIVES,
    CITYGML,
    CITYJSON,
    FORMATS,
    I3S,
    MODELS,
    ORTHOPHOTO,
    REMEDIES,
    TILES,
    UNREAD_BY_SUFFIX,
    Format,
)
from opencity.sources.i3s.resources import is_scene_document, is_scene_piece
from opencity.sources.place.sidecars import is_sidecar

PICTURES = (".jpg", ".jpeg", ".png", ".webp")
PLACE_FILES = (".jgw", ".jpgw", ".jpw", ".jpegw", ".pgw", ".pngw", ".wld", ".xml")
CITY_MODELS = {"CityGML": CITYGML, "CityJSON": CITYJSON}
_WHOLE_LAYER = "Choose the SLPK, or a folder that holds the layer's 3dSceneLayer.json."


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
    if subject.archive and subject.path == subject.archive.path and subject.suffix in I3S.suffixes:
        return Delivery(subject, I3S, _in_package(subject))
    if subject.is_folder():
        return _in_folder(subject)
    if kind := city_format(subject):
        return Delivery(subject, CITY_MODELS[kind], [subject])
    if is_scene_document(subject):
        return Delivery(subject, I3S, [subject])
    if _is_tileset(subject):
        return Delivery(subject, TILES, [subject])
    if subject.suffix in I3S.suffixes:
        raise _packed_twice(subject)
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
    if is_scene_piece(subject):
        raise OpenCityError(subject, "is only a piece of an I3S scene layer", _WHOLE_LAYER)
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
        raise OpenCityError(path, "there is no such file or folder", "Check the path.")
    if entry.size == 0:
        raise OpenCityError(path, "is empty", "Copy or export it again.")
    return replace(entry, archive=Archive(path)) if entry.suffix in ARCHIVES and not in_archive else entry


def _in_folder(folder: Entry) -> Delivery:
    """A project's folder holds its city in several forms. The richest and most exact of them is taken."""
    top = [child for child in folder.children() if child.is_file()]
    if tilesets := _tilesets(top):
        return _one_tileset(folder, tilesets)
    if layers := _scene_documents(top):
        return Delivery(folder, I3S, layers)
    files = list(_walk(folder))
    if meshes := _meshes(files, ".obj"):
        return Delivery(folder, MODELS, meshes)
    if tilesets := _tilesets(files):
        return _one_tileset(folder, tilesets)
    if meshes := _meshes(files, ".glb", ".gltf") or _meshes(files, ".ply"):
        return Delivery(folder, MODELS, meshes)
    models = {file: kind for file in files if (kind := city_format(file))}
    if rasters := _without_textures(folder, _rasters(files), list(models)):
        return Delivery(folder, ORTHOPHOTO, rasters)
    if layers := _scene_packages(files) or _scene_documents(files):
        return Delivery(folder, I3S, layers)
    for kind, format in CITY_MODELS.items():
        if kind in models.values():
            return Delivery(folder, format, [file for file in models if models[file] == kind])
    return _in_archives(folder, files)


def _in_archives(folder: Entry, files: list[Entry]) -> Delivery:
    """Look into the archives of a folder that holds nothing else to read, or say what it holds instead."""
    unread = next(filter(None, map(refusal, files)), None)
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
    if any(map(is_scene_piece, files)):
        raise OpenCityError(
            folder, "lacks the I3S layer's own document, which says how to read the rest", _WHOLE_LAYER
        )
    raise unread or OpenCityError(
        folder,
        "holds no tileset, scene layer, OBJ, glTF, PLY, CityGML, CityJSON or georeferenced raster",
        "Choose the folder that does.",
    )


def _without_textures(folder: Entry, rasters: list[Entry], models: list[Entry]) -> list[Entry]:
    """The TIFFs below a CityGML or CityJSON file, or in a folder of its appearances, are its textures."""
    if not models:
        return rasters
    homes = {file.path.parent for file in models}
    return [
        file
        for file in rasters
        if homes.isdisjoint(file.path.parents)
        and not re.search("appearance|textur", str(file.path.parent.relative_to(folder.path)), re.IGNORECASE)
    ]


def _scene_packages(files: list[Entry]) -> list[Entry]:
    """Return the documents of the layers in all SLPKs, which together make up one city."""
    packages = [file for file in files if file.suffix in I3S.suffixes]
    if packages and packages[0].archive:
        raise _packed_twice(packages[0])
    return [document for file in packages for document in _in_package(find_entry(file.path, file.encoding))]


def _in_package(package: Entry) -> list[Entry]:
    documents = _scene_documents(_walk(package))
    if not documents:
        raise OpenCityError(package, "lacks 3dSceneLayer.json.gz", "Export it again.")
    return documents


def _packed_twice(package: Entry) -> OpenCityError:
    return OpenCityError(
        package, "is an archive within an archive", "Unpack the outer one, and choose the SLPK."
    )


def _scene_documents(files: Iterable[Entry]) -> list[Entry]:
    """Return the shallowest ones. A layer that was unpacked in place has its document twice."""
    return list({file.path.parent: file for file in _shallowest(files, is_scene_document)}.values())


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
    found = _shallowest(files, _is_tileset)
    return [file for file in found if file.path.name.lower() == "tileset.json"] or found


def _shallowest(files: Iterable[Entry], is_wanted: Callable[[Entry], bool]) -> list[Entry]:
    """Return the shallowest of the wanted ones, from `files` in the order of `_walk`."""
    found: list[Entry] = []
    for file in files:
        if found and len(file.path.parts) > len(found[0].path.parts):
            break
        if is_wanted(file):
            found.append(file)
    return found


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
    name = UNREAD_BY_SUFFIX.get(file.suffix)
    return OpenCityError(file, f"is {name}, which is not read", REMEDIES[name]) if name else None
