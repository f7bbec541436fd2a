"""An OBJ and its materials as primitives."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from opencity.sources import limits
from opencity.sources.files import References, plain_text, printable
from opencity.sources.models.obj_text import parse_obj
from opencity.sources.models.shape import Shape, indexed_primitive, srgb_bytes
from opencity.sources.primitive import Primitive, plain_colours
from opencity.sources.textures import Texture

NO_MATERIAL = ("", "none", "(null)", "default")
_OPTION = re.compile(
    r"-(?:([ost])((?:\s+[-+]?[\d.,]+(?:[eE][-+]?\d+)?(?=\s)){1,3})|mm\s+\S+\s+\S+|(\w+)\s+(\S+))\s+"
)


@dataclass
class _Material:
    texture: str | None = None
    colour: list[float] = field(default_factory=lambda: [1.0, 1.0, 1.0])
    options: dict[str, str] = field(default_factory=dict)


def read_obj(links: References) -> Shape:
    obj = parse_obj(links.file)
    vertices = np.concatenate([np.empty((0, 3)), *obj.vertices])
    uv = np.concatenate([np.empty((0, 2), np.float32), *obj.uv])
    coloured = [block for block in obj.colours if block is not None]
    colours = srgb_bytes(np.concatenate(coloured)) if coloured and len(coloured) == len(obj.colours) else None
    materials = {name: material for line in obj.libraries for name, material in _libraries(links, line)}
    any_case = {name.casefold(): material for name, material in materials.items()}
    only = next(iter(materials.values())) if len(materials) == 1 else _Material()
    runs = obj.corners
    primitives: list[Primitive] = []
    undefined = [
        name for name in runs if name.casefold() not in any_case and name.casefold() not in NO_MATERIAL
    ]
    lacks = undefined if obj.libraries and len(uv) and not links.missing else []
    del obj, coloured
    for name in list(runs):
        corners = np.concatenate(runs.pop(name))
        if corners[..., 0].max() >= len(vertices) or corners[..., 1].max() >= len(uv):
            raise limits.DamageError("a face names a vertex that does not exist")
        material = materials.get(name) or any_case.get(name.casefold()) or (_Material() if name else only)
        primitives += _primitives(links, material, corners, vertices, uv, colours)
    textured = colours is not None or any(primitive.picture for primitive in primitives)
    return Shape(
        primitives, textured, lacks=tuple(f"material {printable(name)} of {links.file}" for name in lacks)
    )


def _primitives(
    links: References,
    material: _Material,
    corners: np.ndarray,
    vertices: np.ndarray,
    uv: np.ndarray,
    colours: np.ndarray | None,
) -> Iterator[Primitive]:
    mapped = (corners[..., 1] >= 0).all(axis=1) & (material.texture is not None)
    if material.texture and mapped.any():
        file = links.find(material.texture)
        clamp = material.options.get("clamp") == "on"
        picture = Texture(file, wrap=("clamp", "clamp") if clamp else ("repeat", "repeat")) if file else None
        if "s" in material.options or "o" in material.options:
            uv = uv * _pair(material.options.get("s", ""), 1) + _pair(material.options.get("o", ""), 0)
        yield indexed_primitive(vertices, uv, corners if mapped.all() else corners[mapped], picture)
    if not mapped.all():
        colours = plain_colours(material.colour, len(vertices)) if colours is None else colours
        yield Primitive(vertices, corners[~mapped, :, 0], colours=colours)


def _pair(words: str, default: float) -> np.ndarray:
    return np.array([*_floats(words), default, default][:2], np.float32)


def _floats(words: str) -> list[float]:
    parts = words.replace(",", ".").partition("#")[0].split()
    with limits.decoding("a number in a material", ValueError):
        return [float(part) for part in parts]


def _libraries(links: References, line: str) -> Iterator[tuple[str, _Material]]:
    """A space may part two libraries or belong to one's name."""
    for name in re.split(r"(?<=\.mtl)\s+", line.replace('"', ""), flags=re.IGNORECASE):
        if (file := links.find(name)) and file.size:
            limits.SIDECAR_BYTES.check(file.size / 10, file)
            with limits.reading(file):
                folder = posixpath.dirname(name.replace("\\", "/"))
                yield from _materials(plain_text(file.read()), folder).items()


def _materials(content: str, folder: str) -> dict[str, _Material]:
    materials: dict[str, _Material] = {}
    material = _Material()
    for keyword, value in re.findall(r"^[ \t]*(\w+)[ \t]+(.*)", content.replace("\r", "\n"), re.MULTILINE):
        keyword = keyword.lower()
        value = value.strip()
        if keyword == "newmtl":
            material = materials[value.replace("\t", " ")] = _Material()
        elif keyword == "kd" and re.match(r"[\d.]", value):
            material.colour = (_floats(value) * 3)[:3]
        elif value and (keyword == "map_kd" or (keyword in ("map_ka", "map_ke") and not material.texture)):
            while option := _OPTION.match(value):
                material.options[option[1] or option[3]] = option[2] or option[4]
                value = value[option.end() :]
            material.texture = posixpath.join(folder, value.strip('"'))
    return materials
