"""Seams, resuming, a cluster, and large areas. `python -m benchmarks.scale [seams] [large] [finding]`."""

import json
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from benchmarks.cities import tiled_cloud, tiled_mesh
from benchmarks.measure import SCENES, megabytes, plain_pass, run, run_sections, scene_cloud, scratch, table
from distributed import Client

_VIEWS_BEFORE_THE_KILL = 60


def seams() -> None:
    """Wuhan in 200 m chunks, with a process killed midway, against one build in 1,000 m chunks."""
    with scratch() as folder:
        whole, resumed, clustered = (Path(folder, f"{name}.opencity") for name in "abc")
        run(["build", *SCENES["wuhan"], "--chunk-size", 1000, "-o", whole])
        expected = _scores(whole)
        rows: list[list[Any]] = [["Build", "Cells within 0.02 SD (target 99.9%)", "Most, SD", "Same NoData"]]
        for name, make, cloud in (
            ("Killed and resumed", _killed_and_resumed, resumed),
            ("Two Dask workers, one killed", _on_a_cluster, clustered),
        ):
            make(["build", *SCENES["wuhan"], "--chunk-size", 200, "-o", cloud], cloud)
            found = _scores(cloud)
            errors = np.abs(found - expected)[np.isfinite(expected)] / np.nanstd(expected)
            same = bool((np.isnan(found) == np.isnan(expected)).all())
            rows.append([name, f"{(errors <= 0.02).mean():.3%}", f"{errors.max():.5f}", same])
    table(rows)


def large() -> None:
    """Build eleven copies of Wuhan, then query copies of that cloud."""
    unit = plain_pass()
    rows: list[list[Any]] = [["Job", "km²", "Seconds", "Passes a km²", "GB", "MB on disk"]]
    with scratch() as folder:
        cloud = Path(folder, "tiled.opencity")
        city = Path(folder, "city.opencity")
        built = run(["build", tiled_mesh(Path(folder, "mesh"), 11), "-o", cloud])
        area = tiled_cloud(cloud, city, 25)
        asked = run(["score", city, "-p", f"shed {uuid.uuid4().hex[:6]}", "-o", Path(folder, "a.tif")])
        for name, done, km, path in (
            ("Build", built, built.result["square_km"], cloud),
            ("New prompt", asked, area, city),
        ):
            figures = f"{done.seconds:.0f}", f"{done.seconds / unit / km:,.1f}", f"{done.peak_gb:.1f}"
            rows.append([name, f"{km:.1f}", *figures, f"{megabytes(path):,.0f}"])
    table(rows)


def finding(square_km: float = 25) -> None:
    """`find` beside `score` on copies of Wuhan's cloud, for a common, a rare and an absent thing."""
    wuhan = scene_cloud("wuhan")
    rows: list[list[Any]] = [["Phrase", "Finds", "score, s", "GB", "find, s", "GB", "Ratio (target 1.5)"]]
    with scratch() as folder:
        city = Path(folder, "city.opencity")
        start = time.perf_counter()
        area = tiled_cloud(wuhan, city, square_km)
        print(f"Copying {area:.1f} km² took {time.perf_counter() - start:.0f} s.\n", flush=True)
        for phrase in "building", "sports ground", "volcano":
            jobs = [
                [command, "-p", phrase, "--language", "en", "-o", Path(folder, name)]
                for command, name in (("score", "a.tif"), ("find", "b.gpkg"))
            ]
            for command, *options in jobs:
                run([command, wuhan, *options])  # This embeds the words, so that neither is timed doing so.
            scored, found = (run([command, city, *options]) for command, *options in jobs)
            figures = [f"{value:.1f}" for it in (scored, found) for value in (it.seconds, it.peak_gb)]
            rows.append([phrase, found.result["count"], *figures, f"{found.seconds / scored.seconds:.2f}"])
    table(rows)


def _killed_and_resumed(arguments: list[Any], cloud: Path) -> None:
    with _start("opencity", *arguments) as first:
        _kill_midway(first, cloud)
    run(arguments)


def _on_a_cluster(arguments: list[Any], cloud: Path) -> None:
    file = cloud.with_suffix(".json")
    shared = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    processes = [_start("dask", "scheduler", "--port", 0, *shared)]
    processes += [_start("dask", "worker", "--nthreads", 1, "--no-nanny", *shared) for _ in range(2)]
    try:
        with Client(scheduler_file=str(file), timeout=300) as client:
            client.wait_for_workers(2, timeout=300)
        with ThreadPoolExecutor(1) as beside:
            beside.submit(_kill_midway, processes[-1], cloud)
            run([*arguments, "--scheduler", json.loads(file.read_bytes())["address"]])
    finally:
        for process in processes:
            process.kill()


def _start(module: str, *arguments: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], stderr=subprocess.DEVNULL)


def _kill_midway(process: subprocess.Popen[bytes], cloud: Path) -> None:
    while len(list(cloud.glob("*/views/*/*.npz"))) < _VIEWS_BEFORE_THE_KILL:
        if process.poll() is not None:
            sys.exit("The process ended before it could be killed.")
        time.sleep(0.5)
    process.kill()


def _scores(cloud: Path) -> np.ndarray:
    raster = run(["score", cloud, "--preset", "building", "-o", cloud.with_suffix(".tif")]).result["raster"]
    with rasterio.open(raster) as scores:
        return scores.read(1)


if __name__ == "__main__":
    run_sections(seams, large, finding)
