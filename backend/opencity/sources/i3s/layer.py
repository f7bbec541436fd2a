"""The documents of scene layers, and which of them hold a mesh."""

from collections.abc import Iterator
from dataclasses import dataclass

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry, printable
from opencity.sources.i3s.resources import LAYER, Resources
from opencity.sources.typed_json import Json, parse_json

MESHES = "integratedmesh", "3dobject"
NO_MESHES = {
    "point": "points with symbols",
    "pointcloud": "a point cloud",
    "voxel": "voxels",
    "line": "lines",
    "polygon": "polygons",
}


@dataclass(frozen=True)
class Layer:
    file: Entry
    json: Json
    has_objects: bool
    """It holds buildings and other objects one by one, rather than one surface with the ground."""

    @property
    def resources(self) -> Resources:
        return Resources(self.file)


def mesh_layers(file: Entry, missing: list[str]) -> list[Layer]:
    """Return the layer that `file` describes, the one of a service, or the visible ones of a building.

    Those of a building that are not found are added to `missing`.
    """
    with limits.reading(file):
        document = parse_json(file.read(), file)
        if document["layers"] and not document["layerType"]:
            file = _only_layer(file, document["layers"])
    with limits.reading(file):
        document = parse_json(file.read(), file)
        if _kind(document) != "building":
            return [_mesh_layer(file)]
        names = [f"sublayers/{number}" for number in _shown_sublayers(file, document)]
    resources = Resources(file)
    found = {name: resources.find(name, LAYER) for name in names}
    missing += [str(resources.named(name)) for name, sublayer in found.items() if sublayer is None]
    return [_mesh_layer(sublayer) for sublayer in found.values() if sublayer]


def _mesh_layer(file: Entry) -> Layer:
    with limits.reading(file):
        document = parse_json(file.read(), file)
        kind = _kind(document)
    if kind not in MESHES:
        content = NO_MESHES.get(kind, f"the unknown type {printable(kind)!r}")
        raise OpenCityError(
            file,
            f"is a scene layer of {content}, which has no surface to look at",
            "Use an integrated mesh, 3D objects with textures, or an orthophoto.",
        )
    return Layer(file, document, has_objects=kind == "3dobject")


def _kind(document: Json) -> str:
    return document["layerType"].text().lower()


def _only_layer(service: Entry, layers: Json) -> Entry:
    names = [f"layers/{layer['id'].integer(0)}" for layer in layers]
    if len(names) > 1:
        raise OpenCityError(
            service, f"offers {len(names):,} scene layers", f"Choose one, such as {names[0]}."
        )
    resources = Resources(service)
    file = resources.find(names[0], LAYER)
    if file is None:
        raise OpenCityError(str(resources.named(names[0])), "is missing", "Restore the layer's document.")
    return file


def _shown_sublayers(file: Entry, building: Json) -> list[int]:
    """The overview is the outer shell of the full model, so it is enough where there is one."""
    meshes = list(_meshes(file, building, visible=True, depth=0))
    overview = [each for each, _ in meshes if each["modelName"].text("").lower() == "overview"]
    shown = overview or [each for each, visible in meshes if visible] or [each for each, _ in meshes]
    if not shown:
        raise OpenCityError(file, "is a building scene layer with no 3D objects", "Export it again.")
    return list(dict.fromkeys(each["id"].integer() for each in shown))


def _meshes(file: Entry, group: Json, visible: bool, depth: int) -> Iterator[tuple[Json, bool]]:
    """Yield the sublayers that hold 3D objects, and whether each is visible."""
    limits.DEPTH.check(depth, file)
    for sublayer in group["sublayers"]:
        shown = visible and sublayer["visibility"].value is not False
        if _kind(sublayer) == "3dobject" and not sublayer["isEmpty"].value:
            yield sublayer, shown
        yield from _meshes(file, sublayer, shown, depth + 1)
