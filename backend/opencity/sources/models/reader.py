"""Mesh files as a source: one file, or the tiles of a delivery."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.sources.delivery import Delivery
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest
from opencity.sources.gaps import check_complete, untextured
from opencity.sources.model import Source, SourceOptions
from opencity.sources.models.levels import one_level
from opencity.sources.models.pieces import MeshFile, Piece, open_model
from opencity.sources.parts import MeshPart, usual_texel
from opencity.sources.place.georeference import EARTH_CENTRED, Georeference, on_earth
from opencity.sources.place.placement import Placement
from opencity.sources.place.search import SidecarSearch
from opencity.sources.place.stated import stated_place
from opencity.sources.primitive import Y_UP_TO_Z_UP, moved, translation

FORMATS = {".obj": "OBJ", ".ply": "PLY", ".glb": "glTF", ".gltf": "glTF"}


def open_models(delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    """Open mesh files that are all of one format, at one level of detail."""
    subject = delivery.subject
    every_level = delivery.files
    files = one_level(subject.path, every_level, resolution) if len(every_level) > 1 else every_level
    opened = [open_model(file) for file in reporter.track(files, "Reading meshes")]
    missing = sorted({name for model in opened for name in model.missing})
    models = [model for model in opened if model.pieces]
    if not models:
        only = ", only instanced models" if any(model.instanced for model in opened) else ""
        raise OpenCityError(
            subject,
            f"holds no triangles{only}",
            "Export a textured mesh, or copy the file again if it is cut off.",
        )
    check_complete(subject, missing, options.skip_missing)
    if not any(model.textured for model in models):
        raise untextured(subject, missing)
    placements = _placements(models, options)
    parts = mesh_parts(models, placements, resolution)
    content = content_digest(models, placements)
    triangles = sum(model.triangles for model in models)
    bare = [model.file.path.name for model in models if not model.textured and not model.missing]
    warnings = [f"{len(bare):,} files have no textures, such as {bare[0]}."] if bare else []
    if instanced := [model.file.path.name for model in opened if model.instanced]:
        warnings.append(
            f"Instanced models are not read; {len(instanced):,} files hold some, such as {instanced[0]}."
        )
    linked = [file for model in opened for file in model.linked]
    sidecars = [file for placement in placements for file in placement.place.sidecars]
    source = placements[0].source(
        FORMATS[files[0].suffix], parts, content, missing, warnings, [*every_level, *linked, *sidecars]
    )
    return replace(source, triangles=triangles, texel=partial(usual_texel, parts))


def mesh_parts(models: list[MeshFile], placements: list[Placement], resolution: float) -> list[MeshPart]:
    return [
        MeshPart(
            f"{tile}:{number}", _bounds(piece, placement), model.file, piece.primitives, placement, resolution
        )
        for tile, (model, placement) in enumerate(zip(models, placements, strict=True))
        for number, piece in enumerate(model.pieces)
    ]


def content_digest(models: list[MeshFile], placements: list[Placement]) -> str:
    return digest(
        [model.digest, each.place.matrix.round(6).tolist()]
        for model, each in zip(models, placements, strict=True)
    )


def in_one_frame(
    places: Iterable[tuple[Entry, Georeference, np.ndarray]], options: SourceOptions
) -> list[Placement]:
    """Return a placement for each file, its georeference and a point in it, all in the first one's frame."""
    placements: list[Placement] = []
    known: dict[str, Placement] = {}
    for file, place, point in places:
        key = digest([place.crs.srs, place.matrix.tolist(), [str(sidecar) for sidecar in place.sidecars]])
        if key not in known:
            known[key] = Placement(file, place, point, options, placements[0].frame if placements else None)
        placements.append(known[key])
    return placements


def _placements(models: list[MeshFile], options: SourceOptions) -> list[Placement]:
    """Return one a model. Blocks of one delivery may each have their own sidecar."""
    search = SidecarSearch()
    guess = _up_axis(models)
    points = ((model, model.pieces[0].box.mean(axis=0)) for model in models)
    return in_one_frame(
        ((model.file, _georeference(model, point, options, guess, search), point) for model, point in points),
        options,
    )


def _georeference(
    model: MeshFile, point: np.ndarray, options: SourceOptions, guess: str | None, search: SidecarSearch
) -> Georeference:
    by_format = "y" if FORMATS[model.file.suffix] == "glTF" else "z"
    own = translation(model.centre or [0, 0, 0]) @ _turn(options.up or by_format)
    if model.centre and on_earth(moved(point[None], own)[0], own[:3, :3] @ model.facing):
        if options.crs is None and options.origin is None:
            return Georeference(EARTH_CENTRED, own, "the file's earth-centred coordinates")
        return stated_place(model.file, options, earth_centred=True).after(own)
    if model.centre and options.origin is None:
        # OpenDroneMap writes its sidecar's offset into CESIUM_RTC as well, and it must count only once.
        stated = stated_place(model.file, options, search=search)
        place = stated if stated.offset_known else stated.after(translation(model.centre))
    else:
        place = stated_place(model.file, options, search=search)
    if options.up:
        return place.after(_turn(options.up))
    if place.oriented:
        return _upright(place, guess)
    if place.crs.is_geocentric and np.array_equal(place.matrix[:3, :3], np.eye(3)):
        return place.after(_turn(by_format))
    return place.after(_turn("z" if place.crs.is_geographic else guess or by_format))


def _upright(place: Georeference, guess: str | None) -> Georeference:
    """RealityCapture's matrix may permute the map's axes, not the mesh's. The ground tells which."""
    turn = place.matrix[:3, :3]
    permutes = np.isin(turn.round(9), (0, 1)).all() and not place.crs.is_geocentric
    if permutes and guess == "z" and turn[2, 2] < 0.5:
        return replace(place, matrix=translation(turn.T @ place.matrix[:3, 3]))
    return place


def _turn(up: str) -> np.ndarray:
    return Y_UP_TO_Z_UP if up == "y" else np.eye(4)


def _up_axis(models: list[MeshFile]) -> str | None:
    """Return the way that the ground faces; for a closed or unevenly wound mesh, its thin side; else
    unknown.
    """
    _, along_y, along_z = np.abs(sum(model.facing for model in models)) / max(
        sum(m.area for m in models), 1e-12
    )
    if max(along_y, along_z) > 0.1 and max(along_y, along_z) > 3 * min(along_y, along_z):
        return "y" if along_y > along_z else "z"
    _, deep, tall = np.ptp(np.concatenate([piece.box for model in models for piece in model.pieces]), axis=0)
    return "z" if deep > 2 * tall else "y" if tall > 2 * deep else None


def _bounds(piece: Piece, placement: Placement) -> Box:
    corners = np.array(list(product(*piece.box.T)))
    if placement.is_upright(corners):
        return placement.bounds(corners)
    return placement.bounds(np.concatenate([primitive.vertices for primitive in piece.primitives()]))
