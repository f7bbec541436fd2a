"""Seams, resuming, a cluster, and large areas.

`python -m benchmarks.scale [seams] [large] [scoring] [questions]`
"""

import json
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from benchmarks import joining
from benchmarks.cities import city_cloud, tiled_cloud, tiled_mesh
from benchmarks.measure import (
    BASELINE,
    SCENES,
    Run,
    alternating,
    megabytes,
    plain_pass,
    run,
    run_sections,
    scene_cloud,
    scratch,
    table,
)
from distributed import Client

import opencity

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


def scoring(repeats: int = 3) -> None:
    """`score` for a new phrase on 25 km², beside commit c71e3bf on the cloud that it builds."""
    old = city_cloud(baseline=True)
    new = city_cloud()
    with scratch() as folder:

        def job(cloud: Path, baseline: bool) -> Run:
            word = uuid.uuid4().hex[:6]
            return run(["score", cloud, "-p", f"shed {word}", "-o", Path(folder, f"{word}.tif")], baseline)

        jobs = {
            f"{BASELINE}, its views": partial(job, old, True),
            "Now, those views": partial(job, old, False),
            "Now, today's views": partial(job, new, False),
        }
        runs = alternating(list(jobs.values()), repeats)
    rows = [
        [name, f"{it.seconds:.1f}", f"{runs[0].seconds / it.seconds:.1f}", f"{it.peak_gb:.2f}"]
        for name, it in zip(jobs, runs, strict=True)
    ]
    table([["A new phrase on 25 km²", "Seconds", "Times as fast (target 5)", "GB"], *rows])


def questions() -> None:
    """`find` for a common and an absent thing, land cover, and `ask` for 50,000 plots, on 25 km²."""
    city = city_cloud()
    rows: list[list[Any]] = [["On 25 km²", "Seconds", "GB", "Times score's (target for find: 1.5)"]]
    seconds = []
    with scratch() as name:
        folder = Path(name)
        plots = folder / "plots.gpkg"
        cloud = opencity.open_cloud(city)
        joining.irregular_plots(cloud.bounds, 50_000, cloud.crs).to_file(plots)
        for command, *options, output in (
            ("score", "-p", "building", "a.tif"),
            ("find", "-p", "building", "a.gpkg"),
            ("find", "-p", "volcano", "b.gpkg"),
            ("classify", "--preset", "land-cover", "c.tif"),
            ("ask", plots, "-p", "building", "d.gpkg"),
        ):
            options += ["--language", "en"]
            # This embeds the words, so that the city's run is not timed doing so.
            run([command, scene_cloud("wuhan"), *options, "-o", folder / f"wuhan-{output}"])
            done = run([command, city, *options, "-o", folder / output])
            seconds.append(done.seconds)
            figures = done.seconds, done.peak_gb, done.seconds / seconds[0]
            rows.append([f"{command} {options[-3]}", *(f"{figure:.1f}" for figure in figures)])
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
    run_sections(seams, large, scoring, questions)
