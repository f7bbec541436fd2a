"""CityGML and CityJSON as a source: one file or the tiles of a delivery, and any ground under them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.sources.citymodel.atlas import packed
from opencity.sources.citymodel.cityjson import read_cityjson
from opencity.sources.citymodel.gml import read_citygml
from opencity.sources.citymodel.ground import Ground
from opencity.sources.citymodel.shape import Parser, read_city
from opencity.sources.citymodel.srs import Axes, find_axes
from opencity.sources.delivery import Delivery
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest
from opencity.sources.gaps import check_complete, some_of, untextured
from opencity.sources.model import Mesh, Source, SourceOptions
from opencity.sources.models.pieces import MeshFile, open_model
from opencity.sources.models.reader import content_digest, in_one_frame, mesh_parts
from opencity.sources.parts import SAMPLED_PARTS, MeshPart
from opencity.sources.place.placement import Placement
from opencity.sources.primitive import Primitive, texel_size
from opencity.sources.store import Record

_LEVEL = re.compile(r"(?<![a-z])lod[-_ ]?([0-4])", re.IGNORECASE)


@dataclass(frozen=True)
class CityPart(MeshPart):
    ground: Ground | None = None
    refusal: OpenCityError | None = None
    """A model with nothing to look at can still be inspected, for the area that its ground has to cover."""

    def meshes(self, placed: list[Primitive]) -> list[Mesh]:
        if self.refusal:
            raise self.refusal
        meshes = []
        for primitive in placed:
            if self.ground and primitive.uv is None:
                meshes += self.ground.draped(primitive, self.resolution)
            else:
                meshes.append(primitive.mesh(self.resolution))
        return packed(meshes)


def open_citygml(delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    return _open("CityGML", read_citygml, delivery, options, resolution, reporter)


def open_cityjson(
    delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter
) -> Source:
    return _open("CityJSON", read_cityjson, delivery, options, resolution, reporter)


def _open(
    format: str,
    parse: Parser,
    delivery: Delivery,
    options: SourceOptions,
    resolution: float,
    reporter: Reporter,
) -> Source:
    subject = delivery.subject
    _check_options(subject, options)
    reading, grounding = reporter.split(9, 1 if options.ground else 0)
    opened = _opened(parse, _finest_files(delivery.files), options, reading)
    reading.progress("Reading the city model", 1)
    # A file of terrain alone has no pieces, but says where the ground is.
    models = [model for model in opened if model.pieces or model.notes.get("relief")]
    missing = sorted({name for model in models for name in model.missing})
    _check_content(subject, format, opened, options)
    check_complete(subject, missing, options.skip_missing)
    is_bare = not any(model.textured for model in models)
    refusal = _nothing_to_see(subject, missing) if is_bare and not options.ground else None
    if refusal and not options.skip_missing:
        raise refusal
    axes = [_axes(model.file, model.notes, options) for model in models]
    placements = in_one_frame(
        (
            (model.file, its.place, its.to_work(np.array([model.notes["point"]]))[0])
            for model, its in zip(models, axes, strict=True)
        ),
        options,
    )
    parts = mesh_parts(models, placements, resolution)
    pieces = [piece for model in models for piece in model.pieces]
    textured = [part for part, piece in zip(parts, pieces, strict=True) if any(piece.pictures)]
    files = [*delivery.files, *(file for model in models for file in model.linked)]
    files += [file for its in axes for file in its.place.sidecars]
    content = digest([content_digest(models, placements), [its.is_swapped for its in axes], options.theme])
    source = placements[0].source(format, parts, content, missing, _warnings(opened, options), files)
    ground = None
    if options.ground:
        footing = _footing(models, placements)
        ground = Ground(options, source.frame, source.bounds, footing, resolution, grounding)
    source = replace(
        source,
        parts=[CityPart(**vars(part), ground=ground, refusal=refusal) for part in parts],
        triangles=sum(model.triangles for model in models),
        texel=partial(_texel, textured, ground),
    )
    return _on_ground(source, ground, is_bare) if ground else source


def _check_options(subject: Entry, options: SourceOptions) -> None:
    if options.up == "y":
        raise OpenCityError(subject, "is a city model, whose heights are always its z", "Leave out --up.")
    if (options.surface or options.bands) and not options.ground:
        raise OpenCityError(
            subject,
            "is a city model, and --surface and --bands are for the orthophoto under it",
            "Give that orthophoto with --ground, or leave them out.",
        )


def _finest_files(files: Sequence[Entry]) -> list[Entry]:
    """Of files whose paths differ only as `LoD1` and `LoD2` do, the highest has the same buildings."""
    tiles: dict[str, list[Entry]] = defaultdict(list)
    for file in files:
        tiles[_LEVEL.sub("", str(file))].append(file)
    return [max(levels, key=lambda file: _LEVEL.findall(str(file))) for levels in tiles.values()]


def _opened(parse: Parser, files: list[Entry], options: SourceOptions, reporter: Reporter) -> list[MeshFile]:
    def holds(file: Entry, notes: Record) -> bool:
        return "axes" not in notes or _axes(file, notes, options).key == notes["axes"]

    settings = options.theme, bool(options.ground)
    stages = reporter.split(*(file.size + 1 for file in files))
    return [
        open_model(file, partial(read_city, parse, options, stage), settings, partial(holds, file))
        for file, stage in zip(files, stages, strict=True)
    ]


def _axes(file: Entry, notes: Record, options: SourceOptions) -> Axes:
    return find_axes(file, notes["crs names"], np.array(notes["point"]), options)


def _check_content(subject: Entry, format: str, models: list[MeshFile], options: SourceOptions) -> None:
    themes = sorted({theme for model in models for theme in model.notes["all themes"]})
    if options.theme and options.theme.casefold() not in map(str.casefold, themes):
        remedy = f"Choose one of {_quoted(themes)}." if any(themes) else "Leave out --theme."
        raise OpenCityError(subject, f"has no theme called {options.theme!r}", remedy)
    if not any(model.pieces for model in models):
        raise OpenCityError(
            subject,
            f"holds no {format} buildings or other objects with surfaces in 3D",
            "Choose a city model of LoD1 or higher. Footprints alone go with an orthophoto, as --footprints.",
        )


def _nothing_to_see(subject: Entry, missing: list[str]) -> OpenCityError:
    if missing:
        return untextured(subject, missing)
    return OpenCityError(
        subject,
        "has no textures, so there is nothing to look at",
        "Give an orthophoto with --ground, whose picture its roofs then take, or ask for the textured model.",
    )


def _warnings(models: list[MeshFile], options: SourceOptions) -> list[str]:
    left_out: Counter[str] = Counter()
    for model in models:
        left_out.update(model.notes.get("left out", {}))
    warnings = [f"{what}: {count:,}." for what, count in left_out.items()]
    themes = list(dict.fromkeys(theme for model in models for theme in model.notes["themes"]))
    if len(themes) > 1 and not options.theme:
        warnings.append(
            f"The model has textures in the themes {_quoted(themes)}, of which the first is preferred. "
            "Choose one alone with --theme."
        )
    if not options.ground:
        warnings.append(
            "The ground between the buildings is NoData. Give an orthophoto with --ground to fill it."
        )
    return warnings


def _quoted(names: Sequence[str]) -> str:
    return some_of([repr(name[:80]) for name in names])


def _footing(models: list[MeshFile], placements: list[Placement]) -> np.ndarray:
    """Return (n, 3) in the frame: the points of the model's own relief, or else the feet of its buildings."""
    has_relief = any(model.notes["relief"] for model in models)
    return np.concatenate(
        [
            placement.to_frame(model.footing())
            for model, placement in zip(models, placements, strict=True)
            if model.notes["relief"] == has_relief
        ]
    )


def _texel(textured: list[MeshPart], ground: Ground | None) -> float:
    sampled = textured[:: len(textured) // SAMPLED_PARTS + 1]
    own = texel_size([primitive for part in sampled for primitive in part.placed() if primitive.picture])
    return min(own, ground.photo.texel() if ground else inf)


def _on_ground(source: Source, ground: Ground, is_bare: bool) -> Source:
    """With no textures the walls show nothing, so the whole is seen from above alone, as an orthophoto is."""
    photo = ground.photo
    return replace(
        source,
        parts=[*source.parts, *ground.parts],
        fingerprint=digest([source.fingerprint, photo.fingerprint]),
        flat=is_bare,
        missing=source.missing + photo.missing,
        warnings=(*source.warnings, *ground.warnings),
        files=source.files + photo.files,
        content=photo.content,
        sites=photo.sites,
    )
