"""Real scenes from a server on loopback. `python -m benchmarks.urls [whole] [corners] [cog] [looks]`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.shutil
from benchmarks.measure import DATA, ROOT, SCENES, run, run_sections, scene_cloud, scratch, table

import opencity
from opencity.reporting import Reporter
from opencity.sources.model import SourceOptions
from opencity.sources.opening import read_source
from opencity.views.scene import Scene

AREAS = {
    "west": "223424,3373380,223524,3373480",
    "north-east": "224000,3373720,224100,3373820",
    "north": "223800,3373740,223900,3373840",
    "south-west": "223500,3373320,223600,3373420",
    "middle": "223740,3373500,223840,3373600",
}
"""Each is a hectare of Wuhan."""
PHRASE = "building"


def whole() -> None:
    """All of Wuhan, against its cloud from disk."""
    with _served(DATA / "meshes/wuhan") as (server, folder):
        cloud = folder / "url.opencity"
        done = run(["build", f"{server.url}/tileset.json", "-o", cloud])
        row = [*_traffic(server), done.seconds, *_agreement(cloud, scene_cloud("wuhan"))]
    table([[*_TRAFFIC, "Seconds", *_AGREEMENT], row])


def corners() -> None:
    """Small areas of Wuhan, against the same builds from disk."""
    rows: list[list[Any]] = [["Area", *_TRAFFIC, "Tiles of the level", "Of those, in a view", *_AGREEMENT]]
    for name, extent in AREAS.items():
        with _served(DATA / "meshes/wuhan") as (server, folder):
            by_url = folder / "url.opencity"
            run(["build", f"{server.url}/tileset.json", "--extent", extent, "-o", by_url])
            from_disk = scene_cloud(f"wuhan-{name}", [*SCENES["wuhan"], "--extent", extent])
            level, shown = _tiles_in_views(by_url)
            fetched = {Path(path).name for path in server.counts(".b3dm")}
            counts = f"{len(fetched & level)} of {len(level)}", f"{len(fetched & shown)} of {len(shown)}"
            rows.append([name, *_traffic(server), *counts, *_agreement(by_url, from_disk)])
    table(rows)


def cog() -> None:
    """Austin whole, and a hectare of Wuhan's true orthophoto, each as a Cloud Optimized GeoTIFF."""
    rows: list[list[Any]] = [["Photo", "MB in the file", *_TRAFFIC, *_AGREEMENT]]
    with scratch() as data:
        wuhan = Path(data, "rendered.tif")
        run(["render", *SCENES["wuhan"], "--cell-size", 0.2, "-o", wuhan])
        cases = {"austin": (SCENES["austin"][0], []), "wuhan": (wuhan, ["--extent", AREAS["west"]])}
        for name, (photo, extent) in cases.items():
            file = Path(data, f"{name}.tif")
            rasterio.shutil.copy(photo, file, driver="COG", compress="DEFLATE")
            with _served(Path(data)) as (server, folder):
                clouds = folder / "url.opencity", folder / "disk.opencity"
                for source, cloud in zip((f"{server.url}/{file.name}", file), clouds, strict=True):
                    run(["build", source, *extent, "-o", cloud])
                rows.append([name, file.stat().st_size / 1e6, *_traffic(server), *_agreement(*clouds)])
    table(rows)


def looks() -> None:
    """What `inspect` fetches, and its estimate against that from disk."""
    rows: list[list[Any]] = [["Scene", *_TRAFFIC, "km²", "Texel, m", "Triangles"]]
    for scene in ("wuhan", "quito"):
        path, *options = SCENES[scene]
        with _served(path.parent) as (server, _):
            by_url = run(["inspect", f"{server.url}/{path.name}", *options]).result
            from_disk = run(["inspect", path, *options]).result
            pairs = (
                f"{by_url[key]} ({from_disk[key]})" for key in ("square_km", "texel_metres", "triangles")
            )
            rows.append([scene, *_traffic(server), *pairs])
    table(rows)


_TRAFFIC = "Requests", "Asked for again", "MB fetched"
_AGREEMENT = "Cells in one alone", "Largest difference", "Correlation"


@contextmanager
def _served(data: Path) -> Iterator[tuple[Any, Path]]:
    """Yield a server and a scratch folder. Each has a new port, so the cache holds nothing of it."""
    sys.path.append(os.fspath(ROOT / "tests"))
    with import_module("sources.web").Server(data) as server, scratch() as folder:
        yield server, Path(folder)


def _traffic(server: Any) -> list[Any]:
    different = {(request.path, request.headers["Range"]) for request in server.requests}
    return [len(server.requests), len(server.requests) - len(different), server.bytes_sent / 1e6]


def _agreement(cloud: Path, reference: Path) -> list[Any]:
    """Compare the scores of `PHRASE`."""
    found, expected = (
        opencity.open_cloud(each).score(PHRASE, reporter=Reporter()).read()[0] for each in (cloud, reference)
    )
    both = np.isfinite(found) & np.isfinite(expected)
    alone = int((np.isfinite(found) != np.isfinite(expected)).sum())
    difference = float(np.abs(found - expected)[both].max())
    return [alone, f"{difference:.2g}", float(np.corrcoef(found[both], expected[both])[0, 1])]


def _tiles_in_views(path: Path) -> tuple[set[str], set[str]]:
    """Return the files of the level that a build from disk reads, and those whose true box is in a view."""
    cloud = opencity.open_cloud(path)
    source = read_source(SCENES["wuhan"][0], SourceOptions(), cloud.manifest.source.resolution)
    scene = Scene(source)
    cameras = [cloud.geometry(view).camera for chunk in cloud.chunks() for view in chunk.views]
    names = [part.file.path.name for part in source.parts]  # type: ignore[attr-defined]
    return set(names), {names[part] for camera in cameras for part in scene.parts_before(camera)}


if __name__ == "__main__":
    run_sections(whole, corners, cog, looks)
