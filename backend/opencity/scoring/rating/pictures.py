"""Which of a cloud's views are worth a rating, and their images."""

import io
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import shapely
from PIL import Image

from opencity.cloud.chunk import Chunk
from opencity.cloud.manifest import digest
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.views.camera import Camera, Renderer

_LEAST_SHOWN = 0.1
"""A model rates an all but black image as readily as any other."""


@dataclass(frozen=True)
class View:
    key: str
    camera: Camera
    picture: str
    """A name that stands for the same image in every cloud of one source."""

    def jpeg(self, renderer: Renderer) -> bytes:
        file = io.BytesIO()
        Image.fromarray(renderer.render(self.camera).rgb).save(file, "JPEG", quality=90)
        return file.getvalue()


def views_to_rate(cloud: StoredCloud, surfaces: str, area: Any) -> list[View]:
    """Return the views that see any point which counts in the raster, in the order of their building."""
    keys: dict[str, None] = {}
    for chunk in cloud.chunks():
        needed = chunk.visibility.T @ (chunk.on(surfaces) & within(chunk, area)) > 0
        photographs = set(chunk.photographs)
        keys |= {
            key: None for key, used in zip(chunk.views, needed, strict=True) if used and key in photographs
        }
    views = [
        View(key, geometry.camera, digest(asdict(geometry.camera)))
        for key in keys
        if ((geometry := cloud.geometry(key)).patches >= 0).mean() >= _LEAST_SHOWN
    ]
    if not views:
        cause = f"no view shows enough of the surfaces '{surfaces}' in this area"
        raise OpenCityError(cloud.path, cause, "Choose other surfaces, or another area.")
    return views


def within(chunk: Chunk, area: Any) -> np.ndarray:
    """Return which points lie in the shapely geometry `area`. None stands for everywhere."""
    return np.ones(len(chunk), bool) if area is None else shapely.contains_xy(area, chunk.positions[:, :2])
