"""A glTF or GLB file as primitives."""

import numpy as np

from opencity.sources.files import References
from opencity.sources.gltf.document import Document
from opencity.sources.gltf.scene import primitives, rtc_centre
from opencity.sources.models.shape import Shape


def read_gltf(links: References) -> Shape:
    document = Document(links.file.read(), links)
    found, instanced = primitives(document, np.eye(4))
    centre = rtc_centre(document)
    return Shape(
        [primitive.decode() for primitive in found],
        any(primitive.textured for primitive in found),
        tuple(centre.tolist()) if centre.any() else None,
        instanced=instanced,
    )
