"""One encoded view, as it is stored under its key."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from opencity.cloud.embeddings import Embeddings
from opencity.io.arrays import load_arrays, save_arrays
from opencity.views.camera import Camera

FOOTPRINT_KEY = "footprint"
"""It says how the keys of views that hold crops of buildings begin."""
_DEPTH_STEP = 0.125
_EMBEDDINGS = [field.name for field in fields(Embeddings)]


@dataclass(frozen=True)
class ViewGeometry:
    """What a view shows where. A patch is a set of pixels that share their region at every level."""

    camera: Camera
    patches: np.ndarray
    """It holds (size, size) integers over the image, at any resolution; -1 where nothing shows."""
    depth: np.ndarray
    """It holds (size, size) metres, for the depth test. Of no meaning where nothing shows."""


@dataclass(frozen=True)
class Regions:
    """What a view's patches look like."""

    rows: np.ndarray
    """It holds (levels, patches) integers: each patch's row of `embeddings` at each level, or -1 for none."""
    embeddings: Embeddings

    def similarities(self, vectors: np.ndarray, levels: Sequence[int]) -> np.ndarray:
        """Return the patches' dot products (patches, k) with `vectors`, as the mean over `levels`.

        They are NaN where a patch lacks one of the levels.
        """
        products = np.vstack([self.embeddings.dot(vectors), np.full(len(vectors), np.nan, np.float32)])
        first, *others = (products[self.at(level)] for level in levels)
        return sum(others, first) / np.float32(len(levels)) if others else first

    def at(self, level: int) -> np.ndarray:
        return self.rows[level] if level < len(self.rows) else np.full(self.rows.shape[1], -1)


def is_photograph(key: str) -> bool:
    """Return whether the view with this key is an image of the city, and not crops of footprints."""
    return not key.startswith(FOOTPRINT_KEY)


def save_view(path: Path, geometry: ViewGeometry, regions: Regions) -> None:
    shown = geometry.patches >= 0
    nearest = float(np.floor(geometry.depth[shown].min())) if shown.any() else 0.0
    steps = (
        np.where(shown, (geometry.depth - nearest) / _DEPTH_STEP, 0).round().clip(0, 32767).astype(np.int16)
    )
    arrays = {
        "header": np.frombuffer(
            json.dumps({"camera": asdict(geometry.camera), "nearest": nearest}).encode(), "u1"
        ),
        "patches": _differences(geometry.patches),
        "depth": _differences(steps),
        "rows": regions.rows.astype(np.int16),
        **vars(regions.embeddings),
    }
    save_arrays(path, arrays, uncompressed=["rows", *_EMBEDDINGS])


def load_geometry(path: Path) -> ViewGeometry:
    arrays = load_arrays(path, ["header", "patches", "depth"])
    header = json.loads(arrays["header"].tobytes())
    camera = Camera(**header["camera"] | {"position": tuple(header["camera"]["position"])})
    depth = arrays["depth"].cumsum(axis=1) * _DEPTH_STEP + header["nearest"]
    return ViewGeometry(camera, arrays["patches"].cumsum(axis=1), depth)


def load_regions(path: Path) -> Regions:
    arrays = load_arrays(path, ["rows", *_EMBEDDINGS])
    return Regions(arrays.pop("rows"), Embeddings(**arrays))


def _differences(image: np.ndarray) -> np.ndarray:
    """Return each pixel less its left neighbour, which compresses far better."""
    return np.diff(image, axis=1, prepend=0).astype(np.int16)
