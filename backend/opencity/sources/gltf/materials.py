"""The one image or colour of a glTF material that shows what the surface looks like."""

from dataclasses import dataclass, field

import numpy as np

from opencity.sources.gltf.document import Document, inline
from opencity.sources.limits import DamageError
from opencity.sources.textures import Texture, Wrap
from opencity.sources.typed_json import Json

WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}


@dataclass(frozen=True)
class Material:
    picture: Texture | None = None
    missing: bool = False
    """It has an image, whose file is not there."""
    colour: np.ndarray = field(default_factory=lambda: np.ones(3))
    """It is sRGB, from 0 to 1."""
    uv_name: str = "TEXCOORD_0"
    uv_matrix: np.ndarray = field(default_factory=lambda: np.eye(2, 3))


def read_material(document: Document, key: int | str | None) -> Material:
    material = Json() if key is None else document.get("materials", Json(key))
    metallic = material["pbrMetallicRoughness"]
    glossy = material.extension("KHR_materials_pbrSpecularGlossiness")
    values = _technique_values(material)
    uses = [metallic["baseColorTexture"], glossy["diffuseTexture"], *_technique_textures(values)]
    use = next(filter(None, [*uses, material["emissiveTexture"]]), None)
    if use is None:
        linear = (metallic["baseColorFactor"] or glossy["diffuseFactor"]).numbers(3, (1, 1, 1))
        return Material(colour=values["diffuse"].numbers(3, to_srgb(linear).tolist()))
    transform = use.extension("KHR_texture_transform")
    picture = _picture(document, use["index"], opaque=material["alphaMode"].text("OPAQUE") == "OPAQUE")
    return Material(
        picture,
        missing=picture is None,
        uv_name=f"TEXCOORD_{(transform['texCoord'] or use['texCoord']).integer(0)}",
        uv_matrix=_uv_matrix(transform),
    )


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = np.nan_to_num(linear).clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _technique_values(material: Json) -> Json:
    """Return the inputs of a material's own shader: glTF 1.0's way, which two extensions carry on."""
    owners = material, material.extension("KHR_materials_common"), material.extension("KHR_techniques_webgl")
    return next(filter(None, (owner["values"] for owner in owners)), Json())


def _technique_textures(values: Json) -> list[Json]:
    names = sorted(values.members(), key=lambda name: "diffuse" not in name.lower())
    inputs = (values[name].value for name in names)
    uses = ({"index": value} if isinstance(value, str) else value for value in inputs)
    return [Json(use) for use in uses if isinstance(use, dict)]


def _uv_matrix(transform: Json) -> np.ndarray:
    angle = transform["rotation"].number(0)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    scale = transform["scale"].numbers(2, (1, 1))
    return np.column_stack([turn * scale, transform["offset"].numbers(2, (0, 0))])


def _picture(document: Document, reference: Json, opaque: bool) -> Texture | None:
    texture = document.get("textures", reference)
    owners = texture, texture.extension("EXT_texture_webp"), texture.extension("KHR_texture_basisu")
    source = next(filter(None, (owner["source"] for owner in owners)), None)
    if source is None:
        raise DamageError("a texture has no image in JPEG, PNG, WebP or KTX2")
    image = document.get("images", source)
    has_sampler = texture["sampler"].value not in (None, -1)
    sampler = document.get("samplers", texture["sampler"]) if has_sampler else Json()
    wrap = WRAPS.get(sampler["wrapS"].integer(0), "repeat"), WRAPS.get(sampler["wrapT"].integer(0), "repeat")
    if view := (image.extension("KHR_binary_glTF") or image)["bufferView"]:
        return Texture(document.links.file, document.view(view), wrap, opaque)
    uri = image["uri"].text()
    if uri.startswith("data:"):
        return Texture(document.links.file, memoryview(inline(uri)), wrap, opaque)
    file = document.links.find_uri(uri)
    return Texture(file, None, wrap, opaque) if file else None
