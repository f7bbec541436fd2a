"""Finding a mesh's sidecars: beside it, above it, and in the folders where makers put them."""

import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources.files import Entry
from opencity.sources.place.sidecars import Sidecar, is_sidecar, read_sidecar

LEVELS_UP = 4
SIDECAR_FOLDERS = re.compile(
    r"odm_georeferencing|1_initial|(param|metadat|georef|offset|sidecar|coord)\w*|crs|srs|prj|info",
    re.IGNORECASE,
)
"""In other sibling folders only a sidecar named like the mesh counts: they are often other deliveries."""
MOST_SIBLINGS = 50
OTHER_DATA = (".shp", ".tif", ".tiff", ".asc", ".las", ".laz", ".jpg", ".png", ".dxf", ".ecw", ".jp2", ".csv")
MESHES = (".obj", ".ply", ".glb", ".gltf", ".fbx")


class SidecarSearch:
    """The nearest sidecar counts. One search serves all tiles of a delivery, and lists each folder once."""

    def __init__(self) -> None:
        self._in_folder = cache(_sidecars_in)
        self._in_siblings = cache(self._siblings)
        self._read = cache(read_sidecar)

    def srs(self, mesh: Entry) -> Sidecar | None:
        return self._nearest(mesh, lambda sidecar: sidecar.srs)

    def offset(self, mesh: Entry) -> Sidecar | None:
        return self._nearest(mesh, lambda sidecar: sidecar.matrix)

    def _nearest(self, mesh: Entry, stated: Callable[[Sidecar], str | np.ndarray | None]) -> Sidecar | None:
        for files in self._rings(mesh):
            found = [sidecar for sidecar in map(self._read, files) if stated(sidecar) is not None]
            if not found:
                continue
            best = max(_rank(sidecar.file, mesh) for sidecar in found)
            first, *others = (sidecar for sidecar in found if _rank(sidecar.file, mesh) == best)
            for other in others:
                if not np.array_equal(np.array(stated(first)), np.array(stated(other))):
                    raise OpenCityError(
                        mesh,
                        f"has two sidecars that disagree, {first.file} and {other.file}",
                        "Move the wrong one away, or give the place with --crs and --origin.",
                    )
            return first
        return None

    def _rings(self, mesh: Entry) -> Iterator[list[Entry]]:
        folder = mesh.parent
        name = mesh.path.stem.lower()
        for level in range(LEVELS_UP + 1):
            shared, owned = self._in_folder(folder)
            yield shared + (owned.get(name, []) if level == 0 else [])
            if level == 1:
                yield [file for file in self._in_siblings(folder) if _named_like(file, mesh)]
            folder = folder.parent

    def _siblings(self, folder: Entry) -> list[Entry]:
        folders = [child for child in folder.children() if child.is_folder()]
        return (
            [file for each in folders for file in self._in_folder(each)[0]]
            if len(folders) <= MOST_SIBLINGS
            else []
        )


def _sidecars_in(folder: Entry, depth: int = 0) -> tuple[list[Entry], dict[str, list[Entry]]]:
    """Return those for any mesh here or below, and by name those that belong to one mesh."""
    children = folder.children()
    others = {child.path.stem.lower() for child in children if child.suffix in OTHER_DATA}
    meshes = {child.path.stem.lower() for child in children if child.suffix in MESHES}
    shared: list[Entry] = []
    owned: dict[str, list[Entry]] = {}
    for child in children:
        if depth < 2 and SIDECAR_FOLDERS.fullmatch(child.path.name) and child.is_folder():
            shared += _sidecars_in(child, depth + 1)[0]
        elif is_sidecar(child) and child.is_file():
            owner = _owner(child)
            if owner in meshes:
                owned.setdefault(owner, []).append(child)
            elif child.suffix not in (".rcinfo", ".rsinfo") and not (
                child.suffix == ".prj" and owner in others
            ):
                shared.append(child)
    return shared, owned


def _owner(sidecar: Entry) -> str:
    """Return what a sidecar is named after: `a` for `a.prj`, `a.obj.rcInfo` and `a_offset.xyz`."""
    return re.sub(r"(\.(obj|ply|glb|gltf|fbx)|[_.](offset|wkt|metadata))$", "", sidecar.path.stem.lower())


def _named_like(sidecar: Entry, mesh: Entry) -> bool:
    return f"{mesh.path.stem.lower()}_".startswith(f"{_owner(sidecar)}_")


def _rank(sidecar: Entry, mesh: Entry) -> tuple[bool, bool, bool]:
    """Return one named like the mesh, then a maker's own over a bare .prj, then OpenDroneMap's exact
    offset.
    """
    return (
        _named_like(sidecar, mesh),
        sidecar.suffix != ".prj",
        sidecar.path.name.lower() != "coords.txt",
    )
