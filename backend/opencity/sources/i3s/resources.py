"""The files behind the names by which a scene layer calls its resources, such as `nodes/4/geometries/0`.

A service answers to those names as they are. A package adds suffixes, and a saved service may have made
folders of them.
"""

import posixpath
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from opencity.sources.files import Entry, head_and_tail, printable
from opencity.sources.limits import DamageError

if TYPE_CHECKING:
    from opencity.sources.remote.entry import RemoteEntry

_JSON = ".json.gz", ".json", "", "/index.json", "/index.json.gz"
_IMAGES = ".jpg", ".png", ".bin", ".jpeg", ".ktx2", ".bin.dds", ".dds"

LAYER = "/3dSceneLayer.json.gz", "/3dSceneLayer.json", *_JSON
PAGE = _JSON
NODE = "/3dNodeIndexDocument.json.gz", "/3dNodeIndexDocument.json", *_JSON
SHARED = "/sharedResource.json.gz", "/sharedResource.json", *_JSON
GEOMETRY = ".bin.gz", ".bin", "", "/index.bin", "/index.bin.gz"
TEXTURE = (*_IMAGES, *(f"{end}.gz" for end in _IMAGES), "", *(f"/index{end}" for end in _IMAGES))

_DOCUMENT_NAME = re.compile(r"(3dscenelayer|index)\.json(\.gz)?", re.IGNORECASE)
_NUMBERED_NAME = re.compile(r"(\d+|sceneserver)(\.json(\.gz)?)?", re.IGNORECASE)
_PIECE = re.compile(
    r"/(nodepages/|nodes/[^/]+/(geometries/|textures/|shared/|3dNodeIndexDocument|index\.json))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Resources:
    """What lies below the `document` of a layer or a service."""

    document: Entry

    def find(self, name: str, endings: tuple[str, ...]) -> Entry | None:
        """Return the resource, or None if it is missing. One of a service is fetched for that."""
        if self.document.is_remote:
            file = self.named(name)
            return file if file.is_file() else None
        return next(filter(None, (self.document.find(self._folder + name + end) for end in endings)), None)

    def named(self, name: str) -> Entry:
        """Return the resource by its bare name, for a message or to be expected. Nothing is looked up."""
        if self.document.is_remote:
            return cast("RemoteEntry", self.document).below(name)
        return Entry(self.document.path.parent / printable(self._folder + name))

    def on_disk(self) -> list[Entry]:
        """Return the files of every level of detail, or the package that holds them."""
        if self.document.is_remote or self.document.archive:
            return [self.document]
        folders = (self.document.path.parent / self._folder).glob("[nN]ode*")
        return [
            self.document,
            *(Entry(path) for folder in folders for path in folder.rglob("*") if path.is_file()),
        ]

    @property
    def _folder(self) -> str:
        name = self.document.path.name
        return "" if _DOCUMENT_NAME.fullmatch(name) else f"{name.split('.')[0]}/"


def joined(base: str, href: str) -> str:
    """Return the name of what the resource `base` refers to, which must lie within the layer."""
    name = posixpath.normpath(posixpath.join(base, href.replace("\\", "/")))
    if re.match(r"\.\.?(/|$)|/", name) or ":" in href:
        raise DamageError(f"it refers to {printable(href)}, which is outside the layer")
    return name


def is_scene_document(file: Entry) -> bool:
    """Return whether a file describes a scene layer, or a service of them."""
    name = file.path.name
    if name.lower().startswith("3dscenelayer.json"):
        return True
    if not (_DOCUMENT_NAME.fullmatch(name) or _NUMBERED_NAME.fullmatch(name)) or file.size == 0:
        return False
    return b'"layerType"' in head_and_tail(file, unzip=True)


def is_scene_piece(file: Entry) -> bool:
    """Return whether a file lies where a scene layer keeps its nodes."""
    return bool(_PIECE.search(file.path.as_posix()))
