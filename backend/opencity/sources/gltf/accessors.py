"""Arrays out of a glTF document: strided, sparse, quantised or compressed by Draco."""

import DracoPy
import numpy as np

from opencity.sources import limits
from opencity.sources.gltf.document import Document
from opencity.sources.limits import DamageError
from opencity.sources.typed_json import Json

TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


def stored(document: Document, accessor: Json) -> np.ndarray:
    """(count, width) values, of the type that they are stored in."""
    count = accessor["count"].integer()
    width = accessor["type"].choice(WIDTHS)
    kind = _kind(accessor)
    sparse = accessor["sparse"]
    limits.TRIANGLES.check(count / 3, document.links.file)
    if accessor["bufferView"] or not sparse:
        values = _strided(document, accessor, kind, count, width)
    else:
        limits.TRIANGLES.check(count * 10, document.links.file)  # Zeros that no bytes of the file stand for.
        values = np.zeros((count, width), kind)
    if sparse:
        changes = sparse["count"].integer()
        rows = _strided(document, sparse["indices"], _kind(sparse["indices"]), changes, 1)[:, 0]
        if rows.dtype.kind == "f" or not ((rows >= 0) & (rows < count)).all():
            raise DamageError("a sparse accessor names a row that does not exist")
        values = values.copy()
        values[rows] = _strided(document, sparse["values"], kind, changes, width)
    return values


def real(values: np.ndarray, accessor: Json, normalised: bool = False) -> np.ndarray:
    """Return what stored values stand for, in float64."""
    result = values.astype(np.float64)
    kind = _kind(accessor)
    if (normalised or accessor["normalized"].value) and kind.kind != "f":
        return np.maximum(result / np.iinfo(kind).max, -1)
    if quantised := accessor.extension("WEB3D_quantized_attributes"):
        width = values.shape[1]
        matrix = quantised["decodeMatrix"].numbers((width + 1) ** 2).reshape(width + 1, width + 1)
        return result @ matrix[:width, :width] + matrix[width, :width]
    return result


def draco(document: Document, packed: Json) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the faces, and the stored attributes by name."""
    mesh = draco_mesh(document.view(packed["bufferView"]))
    arrays = {each["unique_id"]: each["data"] for each in mesh.attributes if each["data"] is not None}
    keys = {name: key.integer() for name, key in packed["attributes"].members().items()}
    named = {name: arrays[key] for name, key in keys.items() if key in arrays}
    return np.asarray(mesh.faces).reshape(-1, 3), named


def draco_mesh(content: memoryview) -> DracoPy.DracoMesh:
    packed = bytes(content)
    with limits.decoding("its Draco geometry", Exception):  # The library's errors have no narrower base.
        mesh = DracoPy.decode(packed)
    if not isinstance(mesh, DracoPy.DracoMesh):
        raise DamageError("its Draco geometry has no faces")
    return mesh


def _kind(accessor: Json) -> np.dtype:
    return np.dtype(accessor["componentType"].choice(TYPES))


def _strided(document: Document, accessor: Json, kind: np.dtype, count: int, width: int) -> np.ndarray:
    reference = accessor["bufferView"]
    row = kind.itemsize * width
    of_view = document.get("bufferViews", reference)["byteStride"].integer(0)
    stride = accessor["byteStride"].integer(0) or of_view or row
    if stride < row:
        raise DamageError("an accessor's values overlap")
    content = document.view(reference)
    start = accessor["byteOffset"].integer(0)
    if count == 0:
        return np.empty((0, width), kind)
    if start + (count - 1) * stride + row > len(content):
        raise DamageError("an accessor states a false length")
    return np.ndarray((count, width), kind, content, start, (stride, kind.itemsize))
