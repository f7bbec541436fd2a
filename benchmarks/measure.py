"""What every benchmark shares: the unit of speed, whole-process timing, and the real scenes."""

import csv
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opencity.cloud.manifest import digest, read_manifest
from opencity.options import packaged

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("OPENCITY_DATA", ROOT.parent / "shared" / "data"))
WORK = Path(os.environ.get("OPENCITY_BENCH", ROOT / "build" / "bench"))

SCENES: dict[str, list[Any]] = {
    "wuhan": [DATA / "meshes/wuhan/tileset.json"],
    "quito": [DATA / "meshes/quito/tileset.json", "--crs", "EPSG:32717", "--origin", "773410,9970650,2900"],
    "kampala-a": [DATA / "orthos/kampala/ortho_a.tif"],
    "kampala-b": [DATA / "orthos/kampala/ortho_b.tif"],
    "austin": [DATA / "orthos/austin/ortho.tif"],
}
"""The arguments that `build` and `inspect` need for each."""
BASELINE = "c71e3bf"
"""Speed is measured beside this commit."""

# A child's peak memory starts at that of its parent, so a small process in between does the measuring.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    result: dict[str, Any]


def run(arguments: Sequence[Any], baseline: bool = False) -> Run:
    """Run `opencity` as a process of its own, on Linux: this tree's, or that of the commit `BASELINE`."""
    command = [
        sys.executable,
        "-c",
        _MEASURE,
        sys.executable,
        "-m",
        "opencity",
        "--json",
        *map(str, arguments),
    ]
    environment = os.environ | ({"PYTHONPATH": str(baseline_backend())} if baseline else {})
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    *events, usage = done.stdout.splitlines()
    if done.returncode:
        sys.exit(f"opencity {arguments[0]} failed: {events[-1:]} {done.stderr}")
    seconds, kilobytes = map(float, usage.split())
    return Run(seconds, kilobytes * 1024 / 1e9, json.loads(events[-1]))


def baseline_backend() -> Path:
    """The folder that holds the package of the commit `BASELINE`, unpacked from the repository once."""
    folder = WORK / BASELINE
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", f"{BASELINE}:backend"], cwd=ROOT)
        with scratch() as unfinished, tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(Path(unfinished, BASELINE), filter="data")
            Path(unfinished, BASELINE).rename(folder)
    return folder


def alternating(jobs: Sequence[Callable[[], Run]], repeats: int) -> list[Run]:
    """Run the jobs in turn, so that all meet the same load. Return each one's median time and peak memory."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return [
        Run(statistics.median(it.seconds for it in runs), max(it.peak_gb for it in runs), runs[-1].result)
        for runs in zip(*rounds, strict=True)
    ]


def plain_pass(fresh: bool = False) -> float:
    """Seconds for ViT-B/16 on one 224 px picture, in float32 torch: the best of five batches of 8."""
    stored = WORK / "plain-pass.txt"
    if fresh or not stored.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        stored.write_bytes(subprocess.check_output([sys.executable, "-m", __name__], cwd=ROOT))
    return float(stored.read_text())


def scene_cloud(name: str, arguments: Sequence[Any] = ()) -> Path:
    """The default cloud of a scene in `SCENES`, or of the build `arguments`, kept for later runs."""
    cloud = cloud_path(name)
    if not (cloud / "outline.geojson").exists() or (
        read_manifest(cloud).draft and "--draft" not in arguments
    ):
        run(["build", *(arguments or SCENES[name]), "-o", cloud])
    return cloud


def cloud_path(name: str) -> Path:
    return WORK / digest(packaged("fast")) / f"{name}.opencity"


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def labelled_points(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes (n, 2) and labels of a mesh's model-labelled points, less the unsure."""
    with (DATA / "meshes" / f"{name}-points.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["label"] != "unsure"]
    return np.array([(row["lon"], row["lat"]) for row in rows], float), np.array(
        [row["label"] for row in rows]
    )


def scratch() -> tempfile.TemporaryDirectory[str]:
    WORK.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=WORK)


def table(rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table. The first row is its header."""
    header, *body = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]
    for row in [header, ["---"] * len(header), *body]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def run_sections(*sections: Callable[[], None]) -> None:
    """Run those that the command line names, or all."""
    named = {section.__name__: section for section in sections}
    for name in sys.argv[1:] or named:
        named[name]()


def _time_plain_pass() -> float:
    import timm
    import torch

    network = timm.create_model("vit_base_patch16_siglip_224").eval()
    batch = torch.rand(8, 3, 224, 224)
    seconds = []
    with torch.inference_mode():
        for _ in range(5):
            start = time.perf_counter()
            network(batch)
            seconds.append((time.perf_counter() - start) / len(batch))
    return min(seconds)


if __name__ == "__main__":
    print(_time_plain_pass())
