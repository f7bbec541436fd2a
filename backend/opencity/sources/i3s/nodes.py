"""The tree of a scene layer, unfolded only as far as it is asked for.

From 1.7 on, the nodes lie in numbered pages. In 1.6 each has a document of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.i3s.content import Decoder, NodeMesh
from opencity.sources.i3s.geometry import defined_geometry, schema_geometry
from opencity.sources.i3s.layer import Layer
from opencity.sources.i3s.materials import defined_material
from opencity.sources.i3s.position import Volume
from opencity.sources.i3s.resources import NODE, PAGE, joined
from opencity.sources.limits import DamageError
from opencity.sources.typed_json import Json, parse_json


@dataclass(frozen=True)
class Node:
    key: str
    volume: Volume
    pixels: float
    """Viewers change to its children when it is more than this many pixels across. It is 0 if unknown."""
    mesh: NodeMesh | None
    children: Callable[[], list["Node"]] | None


def root_node(layer: Layer, missing: list[str]) -> Node | None:
    """Return the root, unless it is missing. `missing` gathers the pages and documents that are not found."""
    with limits.reading(layer.file):
        tree = _Pages(layer, missing) if layer.json["nodePages"] else _Documents(layer, missing)
        return tree.root()


class _Tree:
    def __init__(self, layer: Layer, missing: list[str]) -> None:
        self._layer = layer
        self._resources = layer.resources
        self._missing = missing
        self._seen: set[object] = set()

    def _visit(self, node: object, depth: int) -> None:
        if node in self._seen:
            raise DamageError("its nodes do not form a tree")
        self._seen.add(node)
        limits.FILES.check(len(self._seen), self._layer.file)
        limits.DEPTH.check(depth, self._layer.file)

    def _document(self, name: str, endings: tuple[str, ...]) -> tuple[Entry, Json] | None:
        file = self._resources.find(name, endings)
        if file is None:
            self._missing.append(str(self._resources.named(name)))
            return None
        with limits.reading(file):
            return file, parse_json(file.read(), file)


class _Pages(_Tree):
    def __init__(self, layer: Layer, missing: list[str]) -> None:
        super().__init__(layer, missing)
        self._per_page = layer.json["nodePages"]["nodesPerPage"].integer()
        if self._per_page == 0:
            raise DamageError("its 'nodesPerPage' is 0")
        self._page = cache(lambda number: self._document(f"nodepages/{number}", PAGE))

    def root(self) -> Node | None:
        return self._node(self._layer.json["nodePages"]["rootIndex"].integer(0), depth=0)

    def _node(self, index: int, depth: int) -> Node | None:
        number, row = divmod(index, self._per_page)
        if (found := self._page(number)) is None:
            return None
        file, page = found
        with limits.reading(file):
            self._visit(index, depth)
            node = page["nodes"].at(row)
            volume = Volume.of(node)
            below = [child.integer() for child in node["children"]]
            return Node(
                str(index),
                volume,
                _pixels(self._layer.json["nodePages"]["lodSelectionMetricType"], node["lodThreshold"]),
                self._mesh(node["mesh"], volume.centre) if node["mesh"]["geometry"] else None,
                cache(partial(self._children, below, depth + 1)) if below else None,
            )

    def _children(self, indices: list[int], depth: int) -> list[Node]:
        for number in {index // self._per_page for index in indices}:
            self._resources.named(f"nodepages/{number}").expect()
        return [node for index in indices if (node := self._node(index, depth))]

    def _mesh(self, mesh: Json, centre: np.ndarray) -> NodeMesh:
        """Draco goes first, since it is the smaller by far, and its triangles share their vertices."""
        geometry = mesh["geometry"]
        count = geometry["vertexCount"].integer(0)
        definition = self._layer.json["geometryDefinitions"].at(geometry["definition"].integer())
        numbered = list(enumerate(definition["geometryBuffers"].required()))
        if not numbered:
            raise DamageError("its geometry's definition has no buffers")
        folder = f"nodes/{geometry['resource'].integer()}/geometries"
        buffers: dict[str, Decoder] = {
            f"{folder}/{number}": partial(defined_geometry, buffer=buffer, count=count)
            for number, buffer in sorted(numbered, key=lambda each: not each[1]["compressedAttributes"])
        }
        material, images = defined_material(self._layer.json, mesh["material"])
        return NodeMesh(self._layer, centre, buffers, images, material, count // 3)


class _Documents(_Tree):
    def root(self) -> Node | None:
        store = self._layer.json["store"]
        if store["defaultGeometrySchema"].required()["topology"].text("").lower() == "indexed":
            raise self._unread("geometries of the topology 'Indexed'")
        return self._node(joined("", store["rootNode"].text("nodes/root")), depth=0)

    def _node(self, name: str, depth: int) -> Node | None:
        if (found := self._document(name, NODE)) is None:
            return None
        file, node = found
        with limits.reading(file):
            self._visit(name, depth)
            volume = Volume.of(node)
            below = [
                joined(name, child["href"].text(f"../{child['id'].value}")) for child in node["children"]
            ]
            thresholds = (_pixels(each["metricType"], each["maxError"]) for each in node["lodSelection"])
            return Node(
                name.removeprefix("nodes/"),
                volume,
                next(filter(None, thresholds), 0),
                self._mesh(name, node, volume) if node["geometryData"] else None,
                cache(partial(self._children, below, depth + 1)) if below else None,
            )

    def _children(self, names: list[str], depth: int) -> list[Node]:
        for name in names:
            self._resources.named(name).expect()
        return [node for name in names if (node := self._node(name, depth))]

    def _mesh(self, name: str, node: Json, volume: Volume) -> NodeMesh:
        """Here positions count from the centre of the sphere, which need not be that of the box."""
        geometries = [joined(name, each["href"].text()) for each in node["geometryData"]]
        if len(geometries) > 1:
            raise self._unread("nodes with several geometries")
        if not np.allclose(node["transform"].matrix(), np.eye(4)):
            raise self._unread("nodes with a transform")
        images = [joined(name, each["href"].text()) for each in node["textureData"]]
        shared = joined(name, node["sharedResource"]["href"].text()) if node["sharedResource"] else None
        schema = self._layer.json["store"]["defaultGeometrySchema"]
        return NodeMesh(
            self._layer,
            node["mbs"].numbers(3, volume.centre.tolist()),
            {geometries[0]: partial(schema_geometry, schema=schema)},
            images,
            shared,
        )

    def _unread(self, what: str) -> OpenCityError:
        return OpenCityError(
            self._layer.file, f"has {what}, which are not read", "Ask for the layer as I3S 1.7 or later."
        )


def _pixels(metric: Json, threshold: Json) -> float:
    """Return the diameter on a screen that a threshold stands for, or 0 for another kind of metric."""
    value = max(threshold.number(0), 0)
    diameters = {"maxScreenThreshold": value, "maxScreenThresholdSQ": 2 * math.sqrt(value / math.pi)}
    return diameters.get(metric.text("maxScreenThresholdSQ"), 0)
