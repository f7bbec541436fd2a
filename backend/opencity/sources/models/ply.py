"""A PLY file as primitives: vertex or face colours, or textures with coordinates by vertex or by corner."""

import re
from typing import Any

import numpy as np

from opencity.sources import limits
from opencity.sources.files import References, text
from opencity.sources.limits import DamageError
from opencity.sources.models.obj_text import fans
from opencity.sources.models.shape import Shape, indexed_primitive, srgb_bytes
from opencity.sources.primitive import Primitive
from opencity.sources.textures import Texture

Columns = dict[str, np.ndarray]

UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
COLOUR_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))


def read_ply(links: References) -> Shape:
    header = _header(links)
    if not re.search(r"^element\s+face\s+[1-9]", header, re.MULTILINE):
        return Shape([], textured=False)
    if not re.search(r"^property\s+list\s.*\svertex_ind(ex|ices)\b", header, re.MULTILINE):
        raise DamageError("its faces name no vertices")
    vertex, face = _elements(links)
    xyz = _stacked(vertex, (("x", "y", "z"),))
    corner_lists = face.get("vertex_index", face.get("vertex_indices"))
    if xyz is None or corner_lists is None:
        raise DamageError("its vertices have no position, or its faces name no vertices")
    vertices = xyz.astype(np.float64)
    indices, counts = _lists(corner_lists)
    if counts.min() < 3:
        raise DamageError("a face has fewer than three corners")
    triangles, polygon = fans(counts)
    faces = indices.astype(np.int64)[triangles]
    Primitive(vertices, faces).check()
    names = re.findall(r"^comment\s+TextureFile\s+(.*\S)", header, re.MULTILINE | re.IGNORECASE)
    by_corner = "texcoord" in face
    uv = _corner_uv(face["texcoord"], counts) if by_corner else _stacked(vertex, UV_NAMES)
    if names and uv is not None:
        corners = np.stack([faces, triangles if by_corner else faces], axis=-1)
        numbers = _stacked(face, (("texnumber",),))
        numbers = np.zeros(len(faces), int) if numbers is None else numbers.astype(int)[polygon, 0]
        if numbers.max() >= len(names):
            raise DamageError("a face names a texture that does not exist")
        primitives = []
        for number in np.unique(numbers).tolist():
            file = links.find(names[number].strip('"')) if number >= 0 else None
            primitives.append(
                indexed_primitive(vertices, uv, corners[numbers == number], Texture(file) if file else None)
            )
        return Shape(primitives, textured=True)
    if (colours := _stacked(vertex, COLOUR_NAMES)) is not None:
        return Shape([Primitive(vertices, faces, colours=srgb_bytes(colours))], textured=True)
    if (colours := _stacked(face, COLOUR_NAMES)) is not None:
        apart = np.arange(faces.size).reshape(-1, 3)
        return Shape(
            [Primitive(vertices[faces.ravel()], apart, colours=srgb_bytes(colours)[polygon.repeat(3)])], True
        )
    return Shape([Primitive(vertices, faces)], textured=False)


def _header(links: References) -> str:
    with links.file.open() as stream:
        header, end, _ = stream.read(1 << 20).partition(b"end_header")
    if not end or not text(header).lower().startswith("ply"):
        raise DamageError("it has no PLY header")
    counts = [int(count) for count in re.findall(rb"^element\s+\S+\s+(\d{1,30})", header, re.MULTILINE)]
    if sum(counts) > links.file.size:
        raise DamageError("it is cut off, or states a false length")
    limits.TRIANGLES.check(max(counts, default=0), links.file)
    return text(header)


def _elements(links: References) -> tuple[Columns, Columns]:
    """Return the vertices' and faces' properties as stored, since trimesh's own mesh keeps only one
    texture.
    """
    from trimesh.exchange.ply import load_ply

    # trimesh checks nothing, and fails with any kind of error.
    with links.file.open() as stream, limits.decoding("its vertices or faces", Exception):
        loaded = load_ply(stream, fix_texture=False, skip_materials=True)
    elements = loaded["metadata"]["_ply_raw"]
    return _columns(elements.get("vertex", {})), _columns(elements.get("face", {}))


def _columns(element: dict[str, Any]) -> Columns:
    data = element.get("data")
    names = () if data is None else data if isinstance(data, dict) else data.dtype.names or ()
    if not names or set(names) != set(element["properties"]):
        raise DamageError("it lacks vertices, faces or some of their properties")
    columns = {name: element["data"][name] for name in names}
    if any(len(column) != element["length"] for column in columns.values()):
        raise DamageError("it is cut off, or states a false length")
    # A binary list comes as its length and its values.
    return {name: column["f1"] if column.dtype.names else column for name, column in columns.items()}


def _lists(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a list property's values in a row, and the length of each list."""
    if column.dtype != object:
        return column.ravel(), np.full(len(column), column.size // len(column))
    return np.concatenate(list(column)), np.array([len(values) for values in column])


def _corner_uv(column: np.ndarray, corners: np.ndarray) -> np.ndarray:
    values, counts = _lists(column)
    if (counts != 2 * corners).any():
        raise DamageError("a face's corners and texture coordinates differ in number")
    return values.reshape(-1, 2)


def _stacked(columns: Columns, spellings: tuple[tuple[str, ...], ...]) -> np.ndarray | None:
    for names in spellings:
        if all(name in columns for name in names):
            found = [columns[name] for name in names]
            if any(column.dtype == object or column.size != len(column) for column in found):
                raise DamageError(f"its {names[0]} is not one number a row")
            return np.column_stack(found)
    return None
