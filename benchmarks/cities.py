"""Large inputs, made by laying copies of Wuhan side by side. They measure time and memory, never accuracy."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyproj
from benchmarks.measure import BASELINE, SCENES, WORK, cloud_path, run, scene_cloud

import opencity
from opencity.cloud.links import STEPS_A_METRE
from opencity.cloud.manifest import MANIFEST, write_manifest
from opencity.geometry import Box
from opencity.io.arrays import save_arrays
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source


def tiled_mesh(folder: Path, copies: int) -> Path:
    """A tileset of that many copies of Wuhan's files."""
    (original,) = SCENES["wuhan"]
    source = open_source(original, SourceOptions(), 1)
    to_earth = pyproj.Transformer.from_crs(source.frame.crs, 4978, always_xy=True).transform
    centre = source.bounds.corners().mean(axis=0)
    children = []
    for number, offset in enumerate(_offsets(source.bounds, copies)):
        shutil.copytree(original.parent, folder / str(number))
        move = np.eye(4)
        move[3, :3] = np.subtract(to_earth(*(centre + offset)), to_earth(*centre))
        tile = {
            "boundingVolume": {"sphere": [*to_earth(*centre), 1e5]},
            "geometricError": 1e5,
            "refine": "ADD",
        }
        children.append(
            tile | {"transform": move.ravel().tolist(), "content": {"uri": f"{number}/{original.name}"}}
        )
    tileset = {"asset": json.loads(original.read_bytes())["asset"], "geometricError": 1e5}
    (folder / "tileset.json").write_text(json.dumps(tileset | {"root": tile | {"children": children}}))
    return folder / "tileset.json"


def tiled_cloud(original: Path, target: Path, square_km: float) -> float:
    """Write copies of a cloud's chunks and views, each in files of its own. Returns their km²."""
    cloud = opencity.open_cloud(original)
    entries = []
    manifest = cloud.manifest
    own = sum(entry.square_metres for entry in manifest.chunks) / 1e6
    for number, offset in enumerate(_offsets(cloud.box, math.ceil(square_km / own))):
        for entry in manifest.chunks:
            with np.load(manifest.chunk_path(original, entry.name)) as file:
                arrays = dict(file)
            keys = [key.decode() for key in arrays["views"]]
            for key in keys:
                copy = manifest.view_path(target, f"{key}_{number}")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(manifest.view_path(original, key), copy)
            arrays["views"] = np.array([f"{key}_{number}" for key in keys], "S")
            arrays["start"] += offset[:, None] * STEPS_A_METRE
            entries.append(
                replace(entry, name=f"{entry.name}_{number}", box=Box.around(entry.box.corners() + offset))
            )
            path = manifest.chunk_path(target, entries[-1].name)
            path.parent.mkdir(exist_ok=True)
            save_arrays(path, arrays)
    write_manifest(target, replace(manifest, chunks=entries))
    return sum(entry.square_metres for entry in entries) / 1e6


def city_cloud(baseline: bool = False) -> Path:
    """25 km² of copies of Wuhan's cloud, kept for later runs: with today's views, or those of `BASELINE`."""
    city = WORK / f"{BASELINE}-clouds" / "city.opencity" if baseline else cloud_path("city")
    if not (city / MANIFEST).exists():
        wuhan = city.with_name("wuhan.opencity") if baseline else scene_cloud("wuhan")
        if baseline:
            run(["build", *SCENES["wuhan"], "-o", wuhan], baseline=True)
        tiled_cloud(wuhan, city, 25)
    return city


def _offsets(box: Box, copies: int) -> np.ndarray:
    rows, columns = np.divmod(np.arange(copies), math.ceil(copies**0.5))
    width = math.ceil(box.east - box.west)
    height = math.ceil(box.north - box.south)
    return np.column_stack([columns * width, rows * height, 0 * rows])
