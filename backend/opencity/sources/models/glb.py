"""A glTF or GLB file as patches."""

import numpy as np

from opencity.sources.files import Links
from opencity.sources.gltf.document import Document
from opencity.sources.gltf.scene import primitives, rtc_centre
from opencity.sources.models.shape import Shape


def read_gltf(links: Links) -> Shape:
    document = Document(links.file.read(), links)
    found, instanced = primitives(document, np.eye(4))
    centre = rtc_centre(document)
    return Shape(
        [primitive.patch() for primitive in found],
        any(primitive.textured for primitive in found),
        tuple(centre.tolist()) if centre.any() else None,
        instanced=instanced,
    )
