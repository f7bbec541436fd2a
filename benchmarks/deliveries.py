"""Large generated sources for the reading benchmark: rolling ground under a noisy picture."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import trimesh
from affine import Affine
from PIL import Image

WEST = 392_000
SOUTH = 5_820_000
TILE_METRES = 250
TILE_VERTICES = 470
TILE_TEXELS = 4096
"""Seven million triangles a km², as in a drone's mesh, and texels of 6 cm."""
METADATA = f"<ModelMetadata><SRS>EPSG:25833</SRS><SRSOrigin>{WEST},{SOUTH},0</SRSOrigin></ModelMetadata>"


def obj_file(folder: Path) -> None:
    """1 km² in one OBJ of over 500 MB."""
    _obj(folder / "city.obj", list(product(range(4), range(4))))


def obj_tiles(folder: Path) -> None:
    """1.25 km² in 20 OBJs of over 500 MB together."""
    for tile in product(range(5), range(4)):
        _obj(folder / "Tile_{}_{}.obj".format(*tile), [tile])


def glb(folder: Path) -> None:
    """0.25 km²."""
    picture = _picture(TILE_TEXELS)
    meshes = []
    picture.format = "JPEG"
    for tile in product(range(2), range(2)):
        vertices, faces, uv = _tile(*tile)
        look = trimesh.visual.TextureVisuals(
            uv, trimesh.visual.material.PBRMaterial(str(tile), baseColorTexture=picture)
        )
        meshes.append(trimesh.Trimesh(vertices, faces, visual=look, process=False))
    trimesh.Scene(meshes).export(folder / "city.glb")
    (folder / "metadata.xml").write_text(METADATA)


def ply(folder: Path) -> None:
    """0.25 km² with vertex colours."""
    colours = np.asarray(_picture(TILE_VERTICES)).reshape(-1, 3)
    tiles = [_tile(*tile)[:2] for tile in product(range(2), range(2))]
    meshes = [trimesh.Trimesh(*tile, vertex_colors=colours, process=False) for tile in tiles]
    trimesh.util.concatenate(meshes).export(folder / "city.ply")
    (folder / "metadata.xml").write_text(METADATA)


def orthophoto(folder: Path) -> None:
    """20,000 px at 10 cm, as a tiled JPEG GeoTIFF with no overviews, and a surface model at 0.5 m."""
    band = np.tile(np.asarray(_picture(2048)).transpose(2, 0, 1), 10)[..., :20_000]
    profile = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}
    with rasterio.open(
        folder / "photo.tif", "w", "GTiff", 20_000, 20_000, 3, *_place(0.1), "uint8", **profile
    ) as file:
        for top in range(0, 20_000, 2048):
            rows = min(2048, 20_000 - top)
            file.write(band[:, :rows], window=((top, top + rows), (0, 20_000)))
    metres = np.arange(4000) / 2
    with rasterio.open(
        folder / "dsm.tif", "w", "GTiff", 4000, 4000, 1, *_place(0.5), "float32", tiled=True
    ) as file:
        file.write(_heights(metres[None], metres[:, None]).astype(np.float32), 1)


def made(write: Callable[[Path], None], parent: Path) -> Path:
    """The folder that `write` fills, kept for later runs."""
    folder = parent / write.__name__
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        write(unfinished)
        unfinished.rename(folder)
    return folder


def _place(metres: float) -> tuple[str, Affine]:
    return "EPSG:25833", Affine(metres, 0, WEST, 0, -metres, SOUTH + 2000)


def _heights(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 40 + 8 * np.tanh(5 * np.sin(x / 9) * np.sin(y / 13))


def _picture(side: int) -> Image.Image:
    random = np.random.default_rng(0)
    patches = Image.fromarray(random.integers(30, 200, (32, 32, 3), np.uint8)).resize((side, side))
    return Image.fromarray(np.asarray(patches) + random.integers(0, 24, (side, side, 1), np.uint8))


def _tile(column: int, row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    steps = np.linspace(0, 1, TILE_VERTICES)
    uv = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    xy = (uv + np.array([column, row])) * TILE_METRES
    corners = np.arange(len(uv)).reshape(TILE_VERTICES, -1)[:-1, :-1].reshape(-1, 1)
    faces = corners + np.array([0, 1, TILE_VERTICES + 1, 0, TILE_VERTICES + 1, TILE_VERTICES])
    return np.column_stack([xy, _heights(*xy.T)]), faces.reshape(-1, 3), uv


def _obj(path: Path, tiles: list[tuple[int, int]]) -> None:
    picture = _picture(TILE_TEXELS)
    names = ["{}_{}".format(*tile) for tile in tiles]
    with path.open("w") as file:
        file.write(f"mtllib {path.stem}.mtl\n")
        for number, (tile, name) in enumerate(zip(tiles, names, strict=True)):
            vertices, faces, uv = _tile(*tile)
            corners = (faces + 1 + number * len(vertices)).repeat(2, axis=1)
            file.write(f"usemtl {name}\n")
            for line, rows in (
                ("v %f %f %f\n", vertices),
                ("vt %f %f\n", uv),
                ("f %d/%d %d/%d %d/%d\n", corners),
            ):
                file.write(line * len(rows) % tuple(rows.ravel().tolist()))
            picture.save(path.with_name(f"{name}.jpg"), quality=85)
    path.with_suffix(".mtl").write_text("".join(f"newmtl {name}\nmap_Kd {name}.jpg\n" for name in names))
    path.with_name("metadata.xml").write_text(METADATA)
