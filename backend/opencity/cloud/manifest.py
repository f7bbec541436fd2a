"""`cloud.json`: how a cloud was made, and which files make it whole."""

import hashlib
import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from opencity.cloud.records import MismatchError, from_json
from opencity.encoders.models import Model
from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.io.outputs import write_text
from opencity.sources.model import SourceOptions

FORMAT = 2
"""Only a draft has it. Any other cloud is written in format 1, which earlier releases read too."""
MANIFEST = "cloud.json"
OUTLINE = "outline.geojson"
_LATER_OPTIONS = ("bands", "encoding", "ground", "theme")
"""Format 1 has these, in the manifest and in the name of the data folder, only where they are given."""


@dataclass(frozen=True)
class Properties:
    """What a method's clouds are like. Code that reads a cloud asks these, and never the method's name."""

    pooled_levels: frozenset[int] = frozenset()
    """At these levels an embedding is pooled from tokens. At the others it is a whole image's."""
    point_spacing: float | None = None
    """Where the points lie on a lattice, it is this many metres wide."""
    has_own_presets: bool = False
    """Whether a preset has our phrases and levels on it, and not the paper's."""
    takes_footprints: bool = False


PROPERTIES = {
    "fast": Properties(frozenset({1, 2, 3}), 1, has_own_presets=True, takes_footprints=True),
    "paper": Properties(),
}


@dataclass(frozen=True)
class Origin:
    """Enough to open the source again as it was read, and to notice that it has changed."""

    path: str
    options: SourceOptions
    resolution: float
    fingerprint: str
    frame: Frame
    """This is the cloud's own, which is stored once, at the top of the manifest."""
    area: str | None = field(default=None, compare=False)
    """This is the cloud's own too. Of a source at a URL, that area was fetched."""
    folder: Path | None = field(default=None, compare=False)
    """This is the cloud's data folder, which lists what was fetched. It is not stored."""


@dataclass(frozen=True)
class ChunkEntry:
    name: str
    box: Box
    """It lies round the chunk's points."""
    points: int
    square_metres: float


@dataclass(frozen=True)
class Manifest:
    method: str
    model: Model
    source: Origin
    frame: Frame
    settings: dict[str, Any]
    """These are the method's own; they decide what a view holds."""
    levels: list[int]
    default_levels: list[int]
    combine: str
    """It says how a point's similarities at several levels become one: their `mean` or their `max`."""
    gap_metres: float
    """This is the widest gap between points that a raster interpolates."""
    data: str = ""
    """This is the folder of views and chunks, named after the recipe so that two recipes never mix."""
    area: str | None = None
    """This is the area that was asked for, as hexadecimal WKB in the frame's metres; None for the whole
    source.
    """
    footprints: str | None = None
    """This is the file of building outlines behind level 4, in `data`."""
    chunks: list[ChunkEntry] = field(default_factory=list)
    """It is empty until the cloud, or its draft, is finished."""
    views: int = 0
    draft: bool = False
    """It is true while any chunk lacks the views that only a full build encodes."""

    @property
    def properties(self) -> Properties:
        return PROPERTIES[self.method]

    def recipe(self) -> dict[str, Any]:
        """Return what two builds must share to share views, under names that suit a message."""
        options = _stored(self.source.options)
        for name in options.keys() & {"surface", "ground"}:
            options[name] = options[name] is not None  # Its contents are in the fingerprint.
        recipe = {"method": self.method, "model": self.model.id, "source": self.source.fingerprint}
        return json.loads(json.dumps(recipe | options | self.settings))

    def at(self, cloud: Path) -> "Manifest":
        """Return the manifest with a `source` that is enough to open it again for the folder `cloud`."""
        return replace(self, source=replace(self.source, area=self.area, folder=cloud / self.data))

    def view_path(self, cloud: Path, key: str) -> Path:
        return cloud.joinpath(self.data, "views", f"{zlib.crc32(key.encode()) % 64:02}", f"{key}.npz")

    def chunk_path(self, cloud: Path, name: str) -> Path:
        return cloud / self.data / "chunks" / f"{name}.npz"


def digest(value: object) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def write_manifest(cloud: Path, manifest: Manifest) -> None:
    content = {"opencity_cloud": FORMAT if manifest.draft else 1, **asdict(manifest)}
    if not manifest.draft:
        del content["draft"]
    content["source"]["options"] = _stored(manifest.source.options)
    for name in ("frame", "area", "folder"):
        del content["source"][name]
    write_text(cloud / MANIFEST, json.dumps(content, indent=1))


def _stored(options: SourceOptions) -> dict[str, Any]:
    given = asdict(options)
    del given["near"]
    return {name: value for name, value in given.items() if value is not None or name not in _LATER_OPTIONS}


def read_manifest(cloud: Path) -> Manifest:
    path = cloud / MANIFEST
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        cause = "this is not a cloud" if cloud.exists() else "there is no such cloud"
        raise OpenCityError(cloud, cause, "Choose the NAME.opencity folder that a build made.") from error
    except OSError as error:
        raise OpenCityError(
            path, f"cannot be read ({error.strerror})", "Check that you may open it."
        ) from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from error
    version = content.pop("opencity_cloud", None) if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise _damaged(path, "it states no format")
    if version > FORMAT:
        raise OpenCityError(path, f"this cloud has the newer format {version}", "Update OpenCity.")
    if isinstance(content.get("source"), dict):
        content["source"]["frame"] = content.get("frame")
    try:
        manifest = from_json(Manifest, content, "its content")
    except MismatchError as error:
        raise _damaged(path, error) from error
    if manifest.method not in PROPERTIES:
        raise OpenCityError(path, f"this cloud's method {manifest.method!r} is unknown", "Update OpenCity.")
    return manifest.at(cloud)


def _damaged(path: Path, detail: object) -> OpenCityError:
    remedy = "Restore it from a copy, or delete this file and run the same build again."
    return OpenCityError(path, f"this is not a readable cloud manifest ({detail})", remedy)
