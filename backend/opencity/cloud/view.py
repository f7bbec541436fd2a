"""One encoded view, as it is stored under its key."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import numpy as np

from opencity.cloud.embeddings import Embeddings
from opencity.io.arrays import load_arrays, save_arrays
from opencity.views.camera import Camera

FOOTPRINT_KEY = "footprint"
"""It says how the keys of views that hold crops of buildings begin."""
_DEPTH_STEP = 0.125
_EMBEDDINGS = [it.name for it in fields(Embeddings)]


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
    name: str = field(default="", compare=False)
    """It tells this view from the cloud's others, once it is stored."""

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.embeddings.nbytes

    def similarities(self, vectors: np.ndarray, levels: Sequence[int]) -> np.ndarray:
        """Return the patches' dot products (patches, k) with `vectors`, as the mean over `levels`.

        They are NaN where a patch lacks one of the levels.
        """
        rows = np.array([self.at(level) for level in levels])
        return _taken(self.embeddings.dot(vectors), rows).sum(axis=0) / np.float32(len(levels))

    def mapped(
        self, function: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray, level: int
    ) -> np.ndarray:
        """Return for each patch (patches, m) what `function` gives for its region at `level`, or NaN.

        The function gets each region's dot products (regions, k) with `vectors` once, and may change them.
        """
        rows = self.at(level)
        stop = int(rows.max(initial=-1)) + 1
        start = int(rows.min(initial=stop, where=rows >= 0))
        return _taken(function(self.embeddings.dot(vectors, start, stop)), rows - start)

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
    save_arrays(path, arrays, uncompressed=_EMBEDDINGS)


def load_geometry(path: Path) -> ViewGeometry:
    arrays = load_arrays(path, ["header", "patches", "depth"])
    header = json.loads(arrays["header"].tobytes())
    camera = Camera(**header["camera"] | {"position": tuple(header["camera"]["position"])})
    depth = arrays["depth"].cumsum(axis=1) * _DEPTH_STEP + header["nearest"]
    return ViewGeometry(camera, arrays["patches"].cumsum(axis=1), depth)


def load_regions(path: Path) -> Regions:
    arrays = load_arrays(path, ["rows", *_EMBEDDINGS])
    return Regions(arrays.pop("rows"), Embeddings(**arrays), path.stem)


def _taken(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return those `rows` of `values` (n, k), and NaN for a negative one."""
    padded = np.empty((len(values) + 1, values.shape[1]), np.float32)
    padded[0] = np.nan
    padded[1:] = values
    return padded.take(rows.astype(np.intp) + 1, axis=0, mode="clip")


def _differences(image: np.ndarray) -> np.ndarray:
    """Return each pixel less its left neighbour, which compresses far better."""
    return np.diff(image, axis=1, prepend=0).astype(np.int16)
