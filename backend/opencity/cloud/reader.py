"""Opening a finished cloud."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, Self

import numpy as np

from opencity.cloud.chunk import Chunk
from opencity.cloud.manifest import MANIFEST, ChunkEntry, Manifest, read_manifest
from opencity.cloud.memory import Memory
from opencity.cloud.view import ViewGeometry, load_geometry
from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.io.addresses import is_url
from opencity.io.companions import dataset_files
from opencity.io.drafts import DRAFT_NOTE, DRAFT_TAG, note_draft
from opencity.io.names import on_disk
from opencity.io.outputs import PathLike, is_free


@dataclass(frozen=True)
class Chunks:
    """Chunks that are opened in turn, so that each is freed once the loop has moved on."""

    cloud: "StoredCloud"
    entries: Sequence[ChunkEntry]

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Chunk]:
        return map(self.cloud.chunk, self.entries)

    def __contains__(self, entry: object) -> bool:
        return entry in self.entries


@dataclass(frozen=True)
class StoredCloud:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Open a finished cloud. Its files are checked against their checksums as they are read."""
        folder = cloud_folder(path)
        manifest = read_manifest(folder)
        if not manifest.chunks:
            remedy = "Run the same build again: it carries on where it stopped."
            raise OpenCityError(folder, "this cloud is unfinished", remedy)
        cloud = cls(folder, manifest)
        cloud.note_draft()
        return cloud

    @property
    def is_draft(self) -> bool:
        """Return whether some of the cloud has only a draft's views."""
        return self.manifest.draft

    def note_draft(self) -> None:
        """If this is a draft, let the results of the present run say so."""
        if self.is_draft:
            note_draft(self.path.name)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def dimensions(self) -> int:
        """Return the length of an embedding."""
        return self.manifest.model.dimensions

    @property
    def frame(self) -> Frame:
        return self.manifest.frame

    @cached_property
    def box(self) -> Box:
        return Box.union(entry.box for entry in self.manifest.chunks)

    @cached_property
    def memory(self) -> Memory:
        """Return what this cloud keeps from one question for the next."""
        return Memory()

    def chunk(self, entry: ChunkEntry) -> Chunk:
        """Open one chunk."""
        path = self.manifest.chunk_path(self.path, entry.name)
        if self.is_draft and not path.exists() and is_replaced(path):
            raise OpenCityError(path, "a build has replaced this draft", "Open the cloud again.")
        return Chunk(self.path, self.manifest, entry)

    def chunks(self, area: Box | None = None) -> Chunks:
        """Return all chunks, or those that reach into `area`."""
        entries = self.manifest.chunks
        return Chunks(self, entries if area is None else [entries[it] for it in meeting(self._edges, area)])

    def runs(self, entries: Sequence[ChunkEntry]) -> list[Sequence[ChunkEntry]]:
        """Return `entries` in their order, in the groups that one thread should read."""
        return [[entry] for entry in entries]

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.array([entry.box.edges for entry in self.manifest.chunks])

    def shuffled_chunks(self) -> Chunks:
        """Return the chunks in a fixed random order, to sample a large cloud by its first few."""
        entries = self.manifest.chunks
        return Chunks(self, [entries[i] for i in np.random.default_rng(0).permutation(len(entries))])

    def tags(self, surfaces: str) -> dict[str, str]:
        """Return what a result says about where it came from.

        It names no folder, as results are passed on.
        """
        model = self.manifest.model
        name = model.name if model.revision else Path(model.name).name
        tags = {"MODEL": name, "METHOD": self.manifest.method, "CLOUD": self.path.name, "SURFACES": surfaces}
        return tags | ({DRAFT_TAG: DRAFT_NOTE} if self.is_draft else {})

    def no_values(self, surfaces: str) -> OpenCityError:
        """Return the error for a question that no point answers."""
        cause = f"no point on the surfaces '{surfaces}' has a value"
        return OpenCityError(self.path, cause, "Choose other surfaces or levels.")

    def geometry(self, view: str) -> ViewGeometry:
        """Return the camera and depth of the view with this key."""
        return load_geometry(self.manifest.view_path(self.path, view))

    def levels(self, asked: Sequence[int] | None) -> list[int]:
        """Return the levels that a user asked for, checked, or the default ones."""
        if absent := sorted(set(asked or ()) - set(self.manifest.levels)):
            offered = ", ".join(map(str, self.manifest.levels))
            waits = ", or finish the draft" if self.is_draft and self.manifest.footprints else ""
            remedy = f"Choose among {offered}{waits}."
            raise OpenCityError(self.path, f"this cloud has no level {absent[0]}", remedy)
        return sorted(set(asked or self.manifest.default_levels))


def meeting(bounds: np.ndarray, box: Box) -> np.ndarray:
    """Return the rows of `bounds` (n, 4) that reach into `box`."""
    west, south, east, north = bounds.T
    return np.flatnonzero(
        (west <= box.east) & (east >= box.west) & (south <= box.north) & (north >= box.south)
    )


def cloud_folder(path: PathLike) -> Path:
    """A cloud is named by its folder, or by the manifest in it."""
    path = Path(path).absolute()
    return path.parent if path.name.lower() == MANIFEST else path


def is_replaced(file: PathLike) -> bool:
    """Return whether `file` is a chunk that its cloud no longer lists, because a build has replaced it.

    A chunk's name stands for its contents. So a reader that began before then may miss a file, but it never
    reads a mixture.
    """
    path = Path(file)
    with suppress(OpenCityError, IndexError):
        if path.parent.name == "chunks":
            cloud = path.parents[2]
            manifest = read_manifest(cloud)
            return all(manifest.chunk_path(cloud, entry.name) != path for entry in manifest.chunks)
    return False


def cloud_dependencies(
    path: PathLike, outputs: Sequence[Path], moved: Mapping[str, PathLike] | None = None
) -> Iterator[Path]:
    """Yield the files and folders that a cloud needs, as far as `outputs` could spoil them.

    A source's tiles, textures and sidecars are known only once it is opened. That takes time, so it is done
    only if an output would replace something other than an earlier result. `moved` says where the source and
    its rasters are now, by their options.
    """
    folder = cloud_folder(path)
    manifest = read_manifest(folder)
    yield folder
    if manifest.model.revision is None:
        yield Path(manifest.model.name)
    origin = manifest.source
    for name in filterfalse(is_url, (origin.path, *origin.options.rasters.values())):
        yield from dataset_files(on_disk(name))
    at_risk = [output for output in outputs if not is_free(output)]
    rasters = {option: os.fspath(name) for option, name in (moved or {}).items()}
    source = rasters.pop("source", origin.path)
    if at_risk and not is_url(source):
        from opencity.sources.opening import read_source

        named = origin.options.rasters | rasters
        local: dict[str, Any] = {option: None if is_url(name) else name for option, name in named.items()}
        options = replace(origin.options, **local, skip_missing=True)
        try:
            yield from read_source(source, options, origin.resolution).files
        except OpenCityError:
            if os.path.lexists(file := on_disk(source)):
                # It cannot be opened at present, so any file near it may be its own.
                yield from (output for output in at_risk if file.resolve().parent in output.resolve().parents)
