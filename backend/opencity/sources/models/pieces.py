"""A mesh file parsed once, and kept as pieces that load at the speed of the disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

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


@dataclass(frozen=True)
class Piece:
    path: Path
    box: np.ndarray
    """These are the lowest and highest coordinates, (2, 3)."""
    pictures: list[Texture | None]
    """There is one for each primitive."""

    def primitives(self) -> list[Primitive]:
        with (
            limits.reading(self.path, "Delete its folder, and run again."),
            limits.decoding("an array", ValueError),
            np.load(self.path) as stored_arrays,
        ):
            arrays = dict(stored_arrays)
        return [
            Primitive(
                arrays[f"vertices{n}"],
                arrays[f"faces{n}"],
                arrays.get(f"uv{n}"),
                picture,
                arrays.get(f"colours{n}"),
            )
            for n, picture in enumerate(self.pictures)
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


def open_model(file: Entry) -> MeshFile:
    links = References(file)
    with limits.reading(file):
        key = ["model", file.path]
        if file.size == 0:
            raise OpenCityError(file, "is empty", "Copy or export it again.")
        limits.FILE_BYTES.check(file.size, file)
    folder, record = stored(key, partial(_convert, links), partial(_is_current, file))
    for reference in record["links"]:
        links.find(reference)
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
        name: record[name] for name in ("digest", "textured", "triangles", "area", "centre", "instanced")
    }
    return MeshFile(
        file,
        found,
        missing=links.missing + record["lacks"],
        facing=np.array(record["facing"]),
        linked=links.files,
        **facts,
    )


def _stamps(links: References) -> dict[str, str | None]:
    return {reference: file.stamp if file else None for reference, file in links.asked.items()}


def _is_current(file: Entry, folder: Path, record: Record) -> bool:
    links = References(file)
    for reference in record["links"]:
        links.find(reference)
    whole = {path.name for path in folder.iterdir()} >= set(record["files"])
    return whole and record["stamp"] == file.stamp and record["links"] == _stamps(links)


def _picture(entry: Record, folder: Path, links: References) -> Texture | None:
    file = Entry(folder / entry["copy"]) if "copy" in entry else links.find(entry["link"])
    return Texture(file, None, tuple(entry["wrap"]), entry["opaque"]) if file else None


def _convert(links: References, folder: Path) -> Record:
    stamp = links.file.stamp
    with limits.reading(links.file):
        shape = READERS[links.file.suffix](links)
    numbers, pictures = _keep_pictures(shape, links, folder)
    records = []
    facing = np.zeros(3)
    area = 0.0
    for n, piece in enumerate(_checked_pieces(shape, links.file)):
        _save(piece, folder / f"{n}.npz")
        vectors = np.concatenate([area_vectors(primitive.vertices, primitive.faces) for primitive in piece])
        facing += vectors.sum(axis=0)
        area += float(np.linalg.norm(vectors, axis=1).sum())
        vertices = np.concatenate([primitive.vertices for primitive in piece])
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
    }


def _checked_pieces(shape: Shape, file: Entry) -> Iterator[list[Primitive]]:
    with limits.reading(file):
        for piece in pieces(shape.primitives):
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


def _save(piece: list[Primitive], path: Path) -> None:
    arrays = {
        f"{name}{n}": values
        for n, primitive in enumerate(piece)
        for name in ("vertices", "faces", "uv", "colours")
        if (values := getattr(primitive, name)) is not None
    }
    np.savez(path, **arrays)
