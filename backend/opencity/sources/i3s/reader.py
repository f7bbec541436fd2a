"""Scene layers as a source: one part a node."""

from dataclasses import replace
from functools import partial

from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.sources.delivery import Delivery
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest, files_digest
from opencity.sources.gaps import check_complete, some_of, untextured
from opencity.sources.i3s.content import NodeMesh
from opencity.sources.i3s.layer import mesh_layers
from opencity.sources.i3s.level import Level
from opencity.sources.i3s.nodes import root_node
from opencity.sources.model import Source, SourceOptions
from opencity.sources.parts import MeshPart, usual_texel
from opencity.sources.remote.area import misses

SAMPLED_NODES = 64
"""Where no node has an image, this many are decoded in search of vertex colours."""


def open_scene_layers(
    delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter
) -> Source:
    """Open the documents of scene layers, or of services that offer one. Together they make up one city."""
    subject = delivery.subject
    lost: list[str] = []
    levels = _levels(delivery.files, lost, options, resolution)
    meshes = [mesh for level in levels for mesh, _ in level.meshes.values()]
    finding, surveying = reporter.split(8 if subject.is_remote else 1, 4)
    gaps = (name for mesh in finding.track(meshes, "Finding nodes") for name in mesh.missing)
    missing = sorted({*lost, *gaps})
    prefixes = [f"{number}:" if number else "" for number in range(len(levels))]
    beyond = [
        branch for level, prefix in zip(levels, prefixes, strict=True) for branch in level.beyond(prefix)
    ]
    if beyond and not meshes and not missing:
        raise misses("--extent", subject, [branch.bounds for branch in beyond], levels[0].placement.frame)
    _check_readable(subject, meshes, missing, options.skip_missing)
    parts: list[MeshPart] = []
    triangles = 0
    for level, prefix, stage in zip(levels, prefixes, surveying.split(*[1] * len(levels)), strict=True):
        found, count = level.parts(prefix, stage)
        parts += found
        triangles += count
    if not parts:
        raise _empty(subject)
    read = [level.layer.file for level in levels]
    if not subject.is_remote:  # A service's fingerprint must not depend on the area.
        read += [file for mesh in meshes for file in mesh.files]
    centres = [] if subject.is_remote else [mesh.centre.tolist() for mesh in meshes]
    every_file = [*delivery.files, *(file for level in levels for file in level.layer.resources.on_disk())]
    content = digest([files_digest(read), centres])
    source = levels[0].placement.source("I3S", parts, content, missing, _warnings(levels), every_file)
    return replace(
        source,
        triangles=triangles,
        texel=partial(usual_texel, parts),
        content=() if subject.is_remote else tuple(read),
        beyond=beyond,
    )


def _levels(files: list[Entry], missing: list[str], options: SourceOptions, resolution: float) -> list[Level]:
    levels: list[Level] = []
    for layer in (layer for file in files for layer in mesh_layers(file, missing)):
        if root := root_node(layer, missing):
            frame = levels[0].placement.frame if levels else None
            levels.append(Level(layer, root, missing, options, resolution, frame))
    return levels


def _check_readable(subject: Entry, meshes: list[NodeMesh], missing: list[str], skip_missing: bool) -> None:
    present = [mesh for mesh in meshes if mesh.geometry_file]
    if missing and not present:
        raise OpenCityError(
            subject,
            f"needs files that are missing: {some_of(missing)}",
            "Restore them, as no node is left to read.",
        )
    check_complete(subject, missing, skip_missing)
    if not present:
        raise _empty(subject)
    sample = present[:: len(present) // SAMPLED_NODES + 1]
    if not (any(mesh.image for mesh in present) or any(mesh.has_colours() for mesh in sample)):
        raise untextured(subject, [name for mesh in present for name in mesh.missing])


def _empty(subject: Entry) -> OpenCityError:
    return OpenCityError(subject, "holds no triangles", "Export the city as a textured mesh.")


def _warnings(levels: list[Level]) -> list[str]:
    warnings = []
    if all(level.layer.has_objects for level in levels):
        warnings.append("The layer holds 3D objects and no terrain, so the ground between them is NoData.")
    if any(level.position.follows_ground for level in levels):
        warnings.append(
            "The layer is meant to be set on a viewer's ground. Its heights are read as they stand."
        )
    return warnings
