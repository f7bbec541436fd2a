"""A node's geometry buffer, plain or compressed by Draco."""

from dataclasses import dataclass

import numpy as np

from opencity.sources import limits
from opencity.sources.gltf.accessors import draco_mesh
from opencity.sources.gltf.document import span, unpack
from opencity.sources.limits import DamageError
from opencity.sources.typed_json import Json

TYPES = {
    "Int8": "i1",
    "UInt8": "u1",
    "Int16": "<i2",
    "UInt16": "<u2",
    "Int32": "<i4",
    "UInt32": "<u4",
    "Int64": "<i8",
    "UInt64": "<u8",
    "Float32": "<f4",
    "Float64": "<f8",
}
ORDER = "position", "normal", "uv0", "uv1", "color", "uvRegion"
"""From 1.7 on, a plain buffer holds the attributes of its vertices in this order."""
DRACO_NAMES = {0: "position", 2: "color", 3: "uv0"}
DRACO_HAS_METADATA = 0x8000

Column = tuple[str, np.dtype, int]
"""It holds an attribute's name, its type and the number of its components."""


@dataclass(frozen=True)
class Geometry:
    offsets: np.ndarray
    """It holds (n, 3) float64 from the node's centre, in the layer's units, which may be degrees."""
    faces: np.ndarray
    uv: np.ndarray | None
    colours: np.ndarray | None
    """It holds (n, 3) sRGB from 0 to 1."""
    regions: np.ndarray | None
    """It holds (n, 4): the least and greatest u and v of the piece of the atlas in which `uv` repeats."""


def defined_geometry(content: memoryview, buffer: Json, count: int) -> Geometry:
    """Decode a buffer of I3S 1.7 or later, by its definition and the node's `count` of vertices."""
    if buffer["compressedAttributes"]:
        return draco_geometry(content)
    start = buffer["offset"].integer(0)
    if count == 0 and start >= 4:  # The node need not state what the buffer's header of 1.6 does.
        (count,) = unpack("<I", content, 0)
    columns = [_column(name, buffer[name], "type", "component") for name in ORDER if buffer[name]]
    return _plain(content, start, count, columns)


def schema_geometry(content: memoryview, schema: Json) -> Geometry:
    """Decode a buffer of I3S 1.6, by the layer's `defaultGeometrySchema`."""
    header = {}
    start = 0
    for field in schema["header"]:
        kind = np.dtype(field["type"].choice(TYPES))
        value = np.frombuffer(span(content, start, kind.itemsize), kind)[0]
        header[field["property"].text()] = value.item()
        start += kind.itemsize
    count = Json(header)["vertexCount"].integer()
    columns = _schema_columns(schema["ordering"], schema["vertexAttributes"])
    of_features = _schema_columns(schema["featureAttributeOrder"], schema["featureAttributes"])
    length = start + count * _width(columns) + Json(header)["featureCount"].integer(0) * _width(of_features)
    if (
        len(content) < length
    ):  # One schema serves all nodes, and those without an atlas leave the regions out.
        columns = [column for column in columns if column[0] != "region"]
    return _plain(content, start, count, columns)


def draco_geometry(content: memoryview) -> Geometry:
    mesh = draco_mesh(content)
    metadata = _DracoMetadata(content).of_attributes()
    arrays: dict[str, np.ndarray] = {}
    scale = np.ones(3)
    for attribute in mesh.attributes:
        entries = metadata.get(attribute["unique_id"], {})
        is_region = entries.get(b"i3s-attribute-type") == b"uv-region"
        name = "uvRegion" if is_region else DRACO_NAMES.get(attribute["attribute_type"])
        if name and attribute["data"] is not None:
            arrays.setdefault(name, attribute["data"])
        for axis, key in enumerate((b"i3s-scale_x", b"i3s-scale_y")):
            if key in entries:
                (scale[axis],) = unpack("<d", entries[key], 0)
    return _geometry(arrays, np.asarray(mesh.faces).reshape(-1, 3), scale)


def _schema_columns(order: Json, attributes: Json) -> list[Column]:
    names = [name.text() for name in order]
    return [
        _column(name, attributes[name], "valueType", "valuesPerElement") for name in names if attributes[name]
    ]


def _column(name: str, attribute: Json, kind: str, width: str) -> Column:
    return name, np.dtype(attribute[kind].choice(TYPES)), attribute[width].integer()


def _width(columns: list[Column]) -> int:
    return sum(kind.itemsize * width for _, kind, width in columns)


def _plain(content: memoryview, start: int, count: int, columns: list[Column]) -> Geometry:
    """Each attribute is one array, and every three vertices are a triangle."""
    if count % 3:
        raise DamageError(f"its {count:,} vertices do not make whole triangles")
    arrays = {}
    for name, kind, width in columns:
        length = count * width * kind.itemsize
        values = np.frombuffer(span(content, start, length), kind).reshape(count, width)
        arrays["uvRegion" if name == "region" else name] = values
        start += length
    stored = len(arrays["position"]) if "position" in arrays and arrays["position"].size else 0
    return _geometry(arrays, np.arange(stored).reshape(-1, 3), np.ones(3))


def _geometry(arrays: dict[str, np.ndarray], faces: np.ndarray, scale: np.ndarray) -> Geometry:
    positions = _real(arrays, "position", 3)
    if positions is None:
        raise DamageError("it has no positions")
    if any(len(values) != len(positions) for values in arrays.values()):
        raise DamageError("its vertices and their attributes differ in number")
    if "color" in arrays and arrays["color"].shape[1] == 1:
        arrays["color"] = arrays["color"].repeat(3, axis=1)
    return Geometry(
        positions * scale,
        faces.astype(np.int32),
        _real(arrays, "uv0", 2),
        _real(arrays, "color", 3, full=255),
        _real(arrays, "uvRegion", 4, full=65535),
    )


def _real(arrays: dict[str, np.ndarray], name: str, width: int, full: int | None = None) -> np.ndarray | None:
    """Return an attribute in float64. With `full`, it is a share from 0 to 1 of that whole number."""
    if name not in arrays:
        return None
    if arrays[name].shape[1] < width:
        raise DamageError(f"its {name} has too few components")
    values = arrays[name][:, :width].astype(np.float64)
    if full is None:
        return values
    return (np.nan_to_num(values) if arrays[name].dtype.kind == "f" else values / full).clip(0, 1)


class _DracoMetadata:
    """The metadata after a Draco header, of which the decoder's binding passes on only the names."""

    def __init__(self, content: memoryview) -> None:
        self._content = content
        self._at = 9

    def of_attributes(self) -> dict[int, dict[bytes, memoryview]]:
        """Return each attribute's entries, by its unique id."""
        (flags,) = unpack("<H", self._bytes(2), 0)
        count = self._number() if flags & DRACO_HAS_METADATA else 0
        return {self._number(): self._entries(depth=0) for _ in range(count)}

    def _entries(self, depth: int) -> dict[bytes, memoryview]:
        if depth > limits.DEPTH.most:
            raise DamageError("its Draco metadata is nested without end")
        entries = {self._key(): self._bytes(self._number()) for _ in range(self._number())}
        for _ in range(self._number()):
            self._key()
            self._entries(depth + 1)
        return entries

    def _key(self) -> bytes:
        return bytes(self._bytes(self._bytes(1)[0]))

    def _number(self) -> int:
        """Read a number of seven bits a byte, the lowest first."""
        number = 0
        for shift in range(0, 35, 7):
            byte = self._bytes(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return number

    def _bytes(self, length: int) -> memoryview:
        self._at += length
        return span(self._content, self._at - length, length)
