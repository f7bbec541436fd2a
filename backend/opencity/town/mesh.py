"""The town's triangles, written as a textured OBJ with z up."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opencity.town.aerial import paint_from_above
from opencity.town.draws import Draws
from opencity.town.facades import paint_walls
from opencity.town.plan import SIDE, Building, Plan, Tree


class _Patch(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray


def mesh_companions(path: Path) -> list[Path]:
    """Return the material file and the textures that `write_mesh` puts beside `path`."""
    return [path.with_suffix(".mtl"), _texture(path, "above"), _texture(path, "walls")]


def write_mesh(plan: Plan, path: Path, draws: Draws) -> None:
    """Write `path`, and its material file and two textures beside it."""
    rng = draws.rng
    atlas, places = paint_walls(plan.buildings, rng)
    pictures = {"above": paint_from_above(plan, draws), "walls": atlas}
    patches = {
        "above": [_ground(), *map(_roof, plan.buildings), *(_tree(tree, rng) for tree in plan.trees)],
        "walls": [wall for pair in zip(plan.buildings, places, strict=True) for wall in _walls(*pair)],
    }
    materials = []
    lines = [f"mtllib {path.stem}.mtl"]
    first = 1
    for name, picture in pictures.items():
        picture.save(_texture(path, name), quality=90)
        materials += [f"newmtl {name}", "Kd 1 1 1", f"map_Kd {_texture(path, name).name}"]
        lines.append(f"usemtl {name}")
        for patch in patches[name]:
            lines += _obj_lines(patch, first)
            first += len(patch.vertices)
    path.with_suffix(".mtl").write_text("\n".join(materials) + "\n", encoding="ascii")
    path.write_text("\n".join(lines) + "\n", encoding="ascii")


def _texture(mesh: Path, name: str) -> Path:
    return mesh.with_name(f"{mesh.stem}_{name}.jpg")


def _obj_lines(patch: _Patch, first: int) -> Iterator[str]:
    yield from (f"v {x:.2f} {y:.2f} {z:.2f}" for x, y, z in patch.vertices.tolist())
    yield from (f"vt {u:.5f} {v:.5f}" for u, v in patch.uv.tolist())
    yield from (f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in (patch.faces + first).tolist())


def _sheet(grid: np.ndarray) -> _Patch:
    """Return a (rows, columns, 3) lattice of positions, textured from above."""
    rows, columns, _ = grid.shape
    corner = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    faces = np.vstack([corner + np.array([0, 1, columns + 1]), corner + np.array([0, columns + 1, columns])])
    vertices = grid.reshape(-1, 3)
    return _Patch(vertices, faces, vertices[:, :2] / SIDE)


def _ground() -> _Patch:
    x, y = np.meshgrid(*[np.linspace(0, SIDE, 31)] * 2)
    return _sheet(np.dstack([x, y, np.zeros_like(x)]))


def _roof(building: Building) -> _Patch:
    box = building.footprint
    profile = (
        (box.south, building.eaves),
        ((box.south + box.north) / 2, building.ridge),
        (box.north, building.eaves),
    )
    return _sheet(np.array([[(box.west, y, z), (box.east, y, z)] for y, z in profile]))


def _tree(tree: Tree, rng: np.random.Generator) -> _Patch:
    """Return a lumpy crown that narrows to the ground, as trees do in photogrammetry."""
    spread = np.array([0.12, 0.3, 0.85, 1, 0.85, 0.5, 0.02])[:, None]
    height = np.array([0, 0.5, 0.8, 1.25, 1.75, 2.1, 2.25])[:, None]
    angle = np.linspace(0, 2 * np.pi, 11)
    lumps = rng.uniform(0.85, 1, (len(spread), len(angle)))
    lumps[:, -1] = lumps[:, 0]
    reach = tree.radius * spread * lumps
    z = tree.radius * height * (1 - (1 - lumps) * spread)
    return _sheet(np.dstack([tree.x + reach * np.cos(angle), tree.y + reach * np.sin(angle), z]))


def _walls(building: Building, places: Sequence[np.ndarray]) -> Iterator[_Patch]:
    box = building.footprint
    corners = np.array(
        [(box.west, box.south), (box.east, box.south), (box.east, box.north), (box.west, box.north)]
    )
    for side, place in enumerate(places):
        eaves = building.eaves / building.ridge
        gable = [(0.5, 1.0)] if building.pitched and side % 2 else []
        outline = np.array([(0, 0), (1, 0), (1, eaves), *gable, (0, eaves)])
        start = corners[side]
        end = corners[(side + 1) % 4]
        vertices = np.hstack([start + outline[:, :1] * (end - start), outline[:, 1:] * building.ridge])
        fan = np.array([(0, corner, corner + 1) for corner in range(1, len(outline) - 1)])
        yield _Patch(vertices, fan, place[:2] + outline * (place[2:] - place[:2]))
