"""A node's material: from the layer's definitions, or in 1.6 from a shared resource."""

from dataclasses import dataclass, field

import numpy as np

from opencity.sources import limits
from opencity.sources.files import Entry
from opencity.sources.i3s.resources import SHARED, Resources, joined
from opencity.sources.textures import Wrap
from opencity.sources.typed_json import Json, parse_json

FORMATS = "jpg", "png", "ktx2", "dds"
"""Of several formats of one image, the first of these is read. Any others are tried last."""
WRAPS: dict[str, Wrap] = {"none": "clamp", "mirror": "mirror"}


@dataclass(frozen=True)
class Material:
    colour: np.ndarray = field(default_factory=lambda: np.ones(3))
    """It is sRGB, from 0 to 1."""
    opaque: bool = True
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    has_vertex_colours: bool = True
    has_regions: bool = True
    file: Entry | None = None
    """This is the shared resource that describes it."""


def defined_material(layer: Json, use: Json) -> tuple[Material, list[str]]:
    """Return the material of a node of I3S 1.7 or later, and the names of its image, the best first."""
    if not use:
        return Material(), []
    definition = layer["materialDefinitions"].at(use["definition"].integer())
    metallic = definition["pbrMetallicRoughness"]
    glows = definition["emissiveTexture"] and not metallic["baseColorTexture"]
    material = Material(
        np.ones(3) if glows else _colour(metallic["baseColorFactor"]),
        opaque=definition["alphaMode"].text("opaque").lower() == "opaque",
    )
    texture = definition["emissiveTexture"] if glows else metallic["baseColorTexture"]
    if not texture or use["resource"].value in (None, -1):
        return material, []
    formats = layer["textureSetDefinitions"].at(texture["textureSetDefinitionId"].integer())["formats"]
    folder = f"nodes/{use['resource'].integer()}/textures"
    return material, [joined(folder, each["name"].text()) for each in sorted(formats, key=_rank)]


def shared_material(resources: Resources, layer: Json, name: str | None) -> Material:
    """Return the material of a node of I3S 1.6, whose shared resource is called `name`.

    Without one, the layer's defaults count.
    """
    file = resources.find(name, SHARED) if name else None
    with limits.reading(file or resources.document):
        shared = parse_json(file.read(), file) if file else Json()
        store = layer["store"]
        parameters = _first(shared["materialDefinitions"], store["defaultMaterialDefinition"])["params"]
        texture = _first(shared["textureDefinitions"], store["defaultTextureDefinition"])
        wraps = [WRAPS.get(each.text(), "repeat") for each in texture["wrap"]] or ["repeat"]
        return Material(
            _colour(parameters["diffuse"]),
            opaque=texture["channels"].text("rgb") != "rgba",
            wrap=(wraps[0], wraps[-1]),
            has_vertex_colours=parameters["vertexColors"].value is True or not parameters,
            has_regions=parameters["vertexRegions"].value is not False,
            file=file,
        )


def _first(definitions: Json, default: Json) -> Json:
    """A node has one material and one image, whatever they are called."""
    if definitions:
        return next(iter(definitions.members().values()))
    return next(iter(default), Json()) if isinstance(default.value, list) else default


def _rank(format: Json) -> int:
    name = format["format"].text("")
    return FORMATS.index(name) if name in FORMATS else len(FORMATS)


def _colour(stated: Json) -> np.ndarray:
    """Some converters count to 255, where the specification counts to 1."""
    colour = stated.numbers(3, (1, 1, 1))
    return (colour / 255 if colour.max() >= 2 else colour).clip(0, 1)
