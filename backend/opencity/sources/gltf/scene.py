"""The triangles of a glTF scene. Their number, box and material are known before any is decoded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np

from opencity.sources import limits
from opencity.sources.gltf import accessors
from opencity.sources.gltf.document import Document
from opencity.sources.gltf.materials import Material, read_material, to_srgb
from opencity.sources.limits import DamageError
from opencity.sources.primitive import Primitive, moved, plain_colours, translation
from opencity.sources.typed_json import Json

TRIANGLES = 4
FAN = 6


@dataclass(frozen=True)
class GltfPrimitive:
    document: Document
    json: Json
    matrix: np.ndarray
    material: Material

    @property
    def triangles(self) -> int:
        count = self._accessor(self.json["indices"] or self.json["attributes"]["POSITION"])["count"].integer()
        return max(count // 3 if _mode(self.json) == TRIANGLES else count - 2, 0)

    @property
    def textured(self) -> bool:
        """Return whether it has more than one plain colour, or would have with its image in place."""
        return self.material.missing or self._is_mapped or bool(self.json["attributes"]["COLOR_0"])

    @property
    def _is_mapped(self) -> bool:
        return bool(self.material.picture and self.json["attributes"][self.material.uv_name])

    def corners(self) -> np.ndarray | None:
        """Return the corners of the box that the file states for the vertices, (8, 3)."""
        accessor = self._accessor(self.json["attributes"]["POSITION"])
        if accessor.extension("WEB3D_quantized_attributes"):
            return None
        try:
            stated = np.array([accessor["min"].numbers(3), accessor["max"].numbers(3)])
        except DamageError:  # The vertices are then measured.
            return None
        box = accessors.real(stated, accessor)
        return moved(np.array(list(product(*box.T))), self.matrix)

    def decode(self) -> Primitive:
        packed = self.json.extension("KHR_draco_mesh_compression")
        faces, unpacked = accessors.draco(self.document, packed) if packed else (None, {})
        attribute = partial(self._attribute, unpacked)
        vertices = moved(attribute("POSITION", 3), self.matrix)
        faces = self._faces(len(vertices)) if faces is None else faces
        if np.linalg.det(self.matrix) < 0:
            faces = faces[:, ::-1]
        material = self.material
        if self._is_mapped:
            uv = attribute(material.uv_name, 2) @ material.uv_matrix[:, :2].T + material.uv_matrix[:, 2]
            decoded = Primitive(vertices, faces, uv.astype(np.float32), material.picture)
        elif self.json["attributes"]["COLOR_0"] and not material.missing:
            colours = (to_srgb(attribute("COLOR_0", 3)) * 255).round().astype(np.uint8)
            decoded = Primitive(vertices, faces, colours=colours)
        else:
            decoded = Primitive(vertices, faces, colours=plain_colours(material.colour, len(vertices)))
        decoded.check()
        return decoded

    def _accessor(self, reference: Json) -> Json:
        return self.document.get("accessors", reference)

    def _attribute(self, unpacked: dict[str, np.ndarray], name: str, width: int) -> np.ndarray:
        accessor = self._accessor(self.json["attributes"][name])
        values = unpacked[name] if name in unpacked else accessors.stored(self.document, accessor)
        if values.shape[1] < width:
            raise DamageError(f"its {name} has too few components")
        return accessors.real(values[:, :width], accessor, normalised=name == "COLOR_0")

    def _faces(self, vertices: int) -> np.ndarray:
        order = np.arange(vertices)
        if self.json["indices"]:
            order = accessors.stored(self.document, self._accessor(self.json["indices"]))[:, 0]
        order = order.astype(np.int32)
        mode = _mode(self.json)
        if mode == TRIANGLES:
            return order[: len(order) // 3 * 3].reshape(-1, 3)
        faces = np.column_stack([order[:-2], order[1:-1], order[2:]])
        if mode == FAN:
            faces[:, 0] = order[:1]
        else:
            faces[1::2] = faces[1::2, ::-1]
        return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def primitives(document: Document, matrix: np.ndarray) -> tuple[list[GltfPrimitive], bool]:
    """Return the scene's primitives that have triangles, under `matrix`, and whether it has instanced models.

    Those are passed over, as are points and lines.
    """
    material = cache(partial(read_material, document))
    found = []
    triangles = 0
    instanced = False
    for node, placed in _nodes(document, matrix):
        if node.extension("EXT_mesh_gpu_instancing"):
            instanced = True
            continue
        for primitive in _primitives_of(document, node):
            key = primitive["material"].key() if primitive["material"] else None
            found.append(GltfPrimitive(document, primitive, placed, material(key)))
            triangles += max(found[-1].triangles, 100)  # Even an empty one takes time and memory.
            limits.TRIANGLES.check(triangles, document.links.file)
    return [primitive for primitive in found if primitive.triangles], instanced


def rtc_centre(document: Document) -> np.ndarray:
    """Return the earth-centred position that CESIUM_RTC adds once the scene is turned Z-up; else zeros."""
    return document.json.extension("CESIUM_RTC")["center"].numbers(3, (0, 0, 0))


def rotation_matrix(quaternion: np.ndarray) -> np.ndarray:
    """Return the 3 × 3 matrix of a quaternion x, y, z, w."""
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def _mode(primitive: Json) -> int:
    return primitive["mode"].integer(TRIANGLES)


def _primitives_of(document: Document, node: Json) -> Iterator[Json]:
    for mesh in [node["mesh"]] if node["mesh"] else node["meshes"]:
        for primitive in document.get("meshes", mesh)["primitives"]:
            if _mode(primitive) >= TRIANGLES and primitive["attributes"].required()["POSITION"]:
                yield primitive


def _nodes(document: Document, matrix: np.ndarray) -> Iterator[tuple[Json, np.ndarray]]:
    scenes = document.json["scenes"]
    if not scenes:
        return
    first = next(iter(scenes.value)) if isinstance(scenes.value, dict) else 0
    scene = document.get("scenes", document.json["scene"] or Json(first))
    waiting = [(reference, matrix) for reference in scene["nodes"]][::-1]
    seen = set()
    while waiting:
        reference, above = waiting.pop()
        if reference.key() in seen:
            raise DamageError("its nodes do not form a tree")
        seen.add(reference.key())
        node = document.get("nodes", reference)
        placed = above @ _node_matrix(node)
        yield node, placed
        waiting += [(child, placed) for child in node["children"]][::-1]


def _node_matrix(node: Json) -> np.ndarray:
    if node["matrix"]:
        return node["matrix"].matrix()
    matrix = translation(node["translation"].numbers(3, (0, 0, 0)))
    if node["rotation"]:
        matrix[:3, :3] = rotation_matrix(node["rotation"].numbers(4))
    matrix[:3, :3] *= node["scale"].numbers(3, (1, 1, 1))
    return matrix
