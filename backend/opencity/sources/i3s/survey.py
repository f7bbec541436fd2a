"""The boxes and sizes of a level's meshes, found once and kept, and a check of their images."""

from dataclasses import astuple, dataclass

import numpy as np

from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.sources.fingerprint import digest
from opencity.sources.i3s.content import NodeMesh
from opencity.sources.i3s.position import Position, Volume
from opencity.sources.parts import holds
from opencity.sources.store import Record, stored

SAMPLED_NODES = 8
LOOSEST_AREA = 3
LOOSEST_METRES = 20
"""A stated box that is taller than its content by more than this would put the cameras needlessly far."""
ROOM = 0.02
"""A stated box is widened by this share of its size, for makers who measure before they compress."""


@dataclass(frozen=True)
class Extent:
    box: Box
    triangles: int


def surveyed(
    meshes: dict[str, tuple[NodeMesh, Volume]], position: Position, reporter: Reporter
) -> dict[str, Extent]:
    """Return the extents of the meshes that have triangles, by key.

    The nodes' own volumes serve where a sample proves them true and tight. Otherwise all are decoded.
    """

    def survey(_folder: object) -> Record:
        trusted = len(meshes) > SAMPLED_NODES and _states_well(list(meshes.values()), position)
        record = {}
        for key in reporter.track(meshes, "Reading nodes"):
            mesh, volume = meshes[key]
            extent: Extent | None
            if trusted and mesh.triangles and mesh.geometry_file:
                extent = Extent(_stated_box(volume, position), mesh.triangles)
            else:
                extent = measured(mesh, position)
            if extent:
                record[key] = astuple(extent)
            if atlas := mesh.atlas():
                atlas.texture.check()
        return record

    place = position.placement.place
    nodes = digest(
        item
        for key, (mesh, volume) in meshes.items()
        for item in (key, mesh.triangles, mesh.centre.tobytes(), volume.axes.tobytes(), *_stamps(mesh))
    )
    layer = [mesh.layer.file.stamp for mesh, _ in list(meshes.values())[:1]]
    _, record = stored(
        ["i3s", layer, nodes, place.crs.srs, place.matrix.tolist(), position.placement.frame], survey
    )
    return {key: Extent(Box(*box), triangles) for key, (box, triangles) in record.items()}


def measured(mesh: NodeMesh, position: Position) -> Extent | None:
    surface = mesh.surface()
    return (
        Extent(position.placement.bounds(surface.vertices), len(surface.faces))
        if len(surface.faces)
        else None
    )


def _stamps(mesh: NodeMesh) -> list[str]:
    return [file.stamp for file in mesh.files]


def _stated_box(volume: Volume, position: Position) -> Box:
    corners = position.placement.bounds(position.corners(volume)).corners()
    room = ROOM * volume.diameter * position.metres_per_unit
    return Box.around(np.concatenate([corners - room, corners + room]))


def _states_well(meshes: list[tuple[NodeMesh, Volume]], position: Position) -> bool:
    areas = []
    heights = []
    for mesh, volume in meshes[:: len(meshes) // SAMPLED_NODES + 1]:
        vertices = position.placement.to_frame(mesh.surface().vertices)
        stated = position.placement.bounds(position.corners(volume))
        if not (mesh.triangles and len(vertices) and holds(stated, vertices)):
            return False
        true = Box.around(vertices)
        areas.append(stated.area / max(true.area, 1))
        heights.append(stated.top - stated.bottom - (true.top - true.bottom))
    return bool(np.median(areas) < LOOSEST_AREA and np.median(heights) < LOOSEST_METRES)
