"""A mesh file parsed once, and kept as pieces that load at the speed of the disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources import limits
from opencity.sources.files import Entry, References, blocks
from opencity.sources.fingerprint import digest
from opencity.sources.models.glb import read_gltf
from opencity.sources.models.obj import read_obj
from opencity.sources.models.ply import read_ply
from opencity.sources.models.shape import Shape
from opencity.sources.models.splitting import pieces
from opencity.sources.primitive import Primitive, area_vectors
from opencity.sources.store import Record, stored
from opencity.sources.textures import Texture

READERS: dict[str, Callable[[References], Shape]] = {
    ".obj": read_obj,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".ply": read_ply,
}
_ARRAYS = "vertices", "faces", "uv", "colours"
_FOOTING = "footing.npy"


@dataclass(frozen=True)
class Piece:
    path: Path
    box: np.ndarray
    """These are the lowest and highest coordinates, (2, 3)."""
    pictures: list[Texture | None]
    """There is one for each primitive."""

    def primitives(self) -> list[Primitive]:
        with _reading_stored(self.path), np.load(self.path) as stored_arrays:
            arrays = dict(stored_arrays)
        ends = arrays["counts"].cumsum(axis=0)
        columns = [
            [values if len(values) else None for values in np.split(arrays[name], ends[:-1, n])]
            for n, name in enumerate(_ARRAYS)
        ]
        return [
            Primitive(vertices, faces, uv, picture, colours)
            for vertices, faces, uv, colours, picture in zip(*columns, self.pictures, strict=True)
        ]


@dataclass(frozen=True)
class MeshFile:
    file: Entry
    pieces: list[Piece]
    digest: str
    missing: list[str]
    textured: bool
    triangles: int
    area: float
    facing: np.ndarray
    """This is the sum of the faces' normals, each as long as its area. On open ground it points up."""
    centre: list[float] | None
    instanced: bool
    linked: list[Entry]
    notes: Record
    folder: Path
    """This is where its pieces are kept."""

    def footing(self) -> np.ndarray:
        """Return `Shape.footing`, which is empty if it had none."""
        with _reading_stored(self.folder / _FOOTING):
            return np.load(self.folder / _FOOTING)


def open_model(
    file: Entry,
    read: Callable[[References], Shape] | None = None,
    settings: Sequence[object] = (),
    notes_hold: Callable[[Record], bool] = lambda _: True,
) -> MeshFile:
    """Open a file with `read`, or else with the reader of its suffix.

    It is parsed again for other `settings`, and when `notes_hold` finds its notes out of date.
    """
    links = References(file)
    with limits.reading(file):
        key = ["pieces", file.path, *settings]
        if file.size == 0:
            raise OpenCityError(file, "is empty", "Copy or export it again.")
        limits.FILE_BYTES.check(file.size, file)
    folder, record = stored(
        key,
        partial(_convert, read or READERS[file.suffix], file),
        lambda folder, record: _is_current(links, folder, record) and notes_hold(record["notes"]),
    )
    if links.asked.keys() != record["links"].keys():  # The file is new, or has changed.
        links = References(file)
        _follow(links, record)
    pictures = [_picture(entry, folder, links) for entry in record["pictures"]]
    found = [
        Piece(
            folder / f"{n}.npz",
            np.array(piece["box"]),
            [None if k is None else pictures[k] for k in piece["pictures"]],
        )
        for n, piece in enumerate(record["pieces"])
    ]
    facts = {
        name: record[name]
        for name in ("digest", "textured", "triangles", "area", "centre", "instanced", "notes")
    }
    return MeshFile(
        file,
        found,
        missing=links.missing + record["lacks"],
        facing=np.array(record["facing"]),
        linked=links.files,
        folder=folder,
        **facts,
    )


def _stamps(links: References) -> dict[str, str | None]:
    return {reference: file.stamp if file else None for reference, file in links.asked.items()}


@contextmanager
def _reading_stored(path: Path) -> Iterator[None]:
    with limits.reading(path, "Delete its folder, and run again."), limits.decoding("an array", ValueError):
        yield


def _follow(links: References, record: Record) -> None:
    for reference in record["links"]:
        links.find(reference)


def _is_current(links: References, folder: Path, record: Record) -> bool:
    if record["stamp"] != links.file.stamp:
        return False
    _follow(links, record)
    whole = {path.name for path in folder.iterdir()} >= set(record["files"])
    return whole and record["links"] == _stamps(links)


def _picture(entry: Record, folder: Path, links: References) -> Texture | None:
    file = Entry(folder / entry["copy"]) if "copy" in entry else links.find(entry["link"])
    return Texture(file, None, tuple(entry["wrap"]), entry["opaque"]) if file else None


def _convert(read: Callable[[References], Shape], file: Entry, folder: Path) -> Record:
    links = References(file)
    stamp = links.file.stamp
    with limits.reading(links.file):
        shape = read(links)
    np.save(folder / _FOOTING, np.empty((0, 3)) if shape.footing is None else shape.footing)
    numbers, pictures = _keep_pictures(shape, links, folder)
    records = []
    facing = np.zeros(3)
    area = 0.0
    for n, piece in enumerate(_checked_pieces(shape, links.file)):
        vertices, faces = _save(piece, folder / f"{n}.npz")
        vectors = area_vectors(vertices, faces)
        facing += vectors.sum(axis=0)
        area += float(np.linalg.norm(vectors, axis=1).sum())
        box = [vertices.min(axis=0).tolist(), vertices.max(axis=0).tolist()]
        records.append({"box": box, "pictures": [numbers.get(id(primitive.picture)) for primitive in piece]})
    return {
        "stamp": stamp,
        "links": _stamps(links),
        "digest": digest(chain.from_iterable(map(blocks, [links.file, *links.files]))),
        "files": [path.name for path in folder.iterdir()],
        "pictures": pictures,
        "pieces": records,
        "textured": shape.textured,
        "triangles": sum(len(primitive.faces) for primitive in shape.primitives),
        "area": area,
        "facing": facing.tolist(),
        "centre": shape.centre,
        "instanced": shape.instanced,
        "lacks": list(shape.lacks),
        "notes": shape.notes,
    }


def _checked_pieces(shape: Shape, file: Entry) -> Iterator[list[Primitive]]:
    with limits.reading(file):
        for piece in pieces(shape.primitives, shape.is_scattered):
            for primitive in piece:
                primitive.check()
            yield piece


def _keep_pictures(shape: Shape, links: References, folder: Path) -> tuple[dict[int, int], list[Record]]:
    """Check each image, and copy those embedded in the file. Returns their numbers by `id`, and records."""
    references = {file: reference for reference, file in links.asked.items()}
    pictures = {
        id(primitive.picture): primitive.picture for primitive in shape.primitives if primitive.picture
    }
    records = []
    for picture in pictures.values():
        picture.check()
        record: Record = {"wrap": picture.wrap, "opaque": picture.opaque}
        if picture.data is None:
            record["link"] = references[picture.file]
        else:
            record["copy"] = f"{digest([picture.data])}.picture"
            (folder / record["copy"]).write_bytes(picture.data)
        records.append(record)
    return {key: number for number, key in enumerate(pictures)}, records


def _save(piece: list[Primitive], path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Join each kind of array, as a piece may have thousands. Return its vertices and faces as one mesh."""
    arrays: dict[str, Any] = {}
    counts = np.zeros((len(piece), len(_ARRAYS)), np.int64)
    for column, name in enumerate(_ARRAYS):
        every = [getattr(primitive, name) for primitive in piece]
        counts[:, column] = [0 if values is None else len(values) for values in every]
        arrays[name] = np.concatenate([values for values in every if values is not None] or [np.empty(0)])
    np.savez(path, counts=counts, **arrays)
    starts = counts[:, 0].cumsum() - counts[:, 0]
    return arrays["vertices"], arrays["faces"] + np.repeat(starts, counts[:, 1])[:, None]
