"""What reading costs in each format, as a share of a build. Name sources to measure only those.

Reading is opening with an empty cache and loading the parts. Both it and the build are counted in seconds of
one core. A build of 100 m gives the cost of a view, and is extrapolated; `--whole` builds everything.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import deliveries
from benchmarks.measure import DATA, ROOT, SCENES, WORK, run, scratch, table

import opencity
from opencity.building import build as pipeline
from opencity.building.estimate import estimate, ground
from opencity.cli import make_parser
from opencity.geometry import Box
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.sources.model import Mesh, Part, Source, SourceOptions
from opencity.views.blanks import open_source

NAMES = ("wuhan", "quito", "nanjing", "obj_file", "obj_tiles", "glb", "ply", "orthophoto", "draped")


def arguments_of(name: str) -> list[Any]:
    if name in ("wuhan", "quito", "nanjing"):
        return SCENES.get(name, [DATA / "meshes" / name])
    if name in ("orthophoto", "draped"):
        folder = deliveries.made(deliveries.orthophoto, WORK / "deliveries")
        return [folder / "photo.tif", *(["--surface", folder / "dsm.tif"] if name == "draped" else [])]
    return [deliveries.made(getattr(deliveries, name), WORK / "deliveries")]


@dataclass(frozen=True)
class TimedPart:
    key: str
    bounds: Box
    part: Part
    loads: list[tuple[float, float]]
    """The process's clock at the start of each load, and the seconds that it took."""

    def load(self) -> list[Mesh]:
        started = time.process_time()
        start = time.thread_time()
        meshes = self.part.load()
        self.loads.append((started, time.thread_time() - start))
        return meshes


def core_seconds(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def measure(name: str, whole: bool, folder: Path) -> list[Any]:
    """One row. It needs a process of its own, for the peak of memory."""
    options = vars(make_parser().parse_args(["inspect", *map(str, arguments_of(name))]))
    path = options.pop("source")
    del options["json"], options["debug"], options["function"]
    with patch("opencity.sources.store.cache_folder", folder.joinpath):
        resolution = packaged("fast")["resolution"]
        source, opening = core_seconds(lambda: open_source(path, SourceOptions(**options), resolution))
    loads: list[tuple[float, float]] = []
    timed = replace(source, parts=[TimedPart(it.key, it.bounds, it, loads) for it in source.parts])
    extent = None if whole else middle(source)
    with patch.object(pipeline, "open_source", return_value=timed):
        built, building = core_seconds(
            lambda: opencity.build(path, folder / "a.opencity", extent=extent, reporter=Reporter())
        )
    views = built.views
    loading = sum(seconds for _, seconds in loads)
    if not whole:
        views = estimate(source).views
        working = time.process_time() - loads[0][0]
        all_parts = core_seconds(lambda: [len(part.load()) for part in source.parts])[1]
        building += (working - loading) * views / built.views - working + all_parts
        loading = all_parts
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    size = [ground(source, None).area / 1e6, f"{source.triangles:,}", f"{built.views} of {views}"]
    costs = [f"{seconds:.1f}" for seconds in (opening, loading, opening + building)]
    return [
        name,
        *size,
        *costs,
        f"{(opening + loading) / (opening + building):.1%}",
        int(kilobytes) * 1.024e-6,
    ]


def middle(source: Source) -> list[float]:
    west, south, east, north = source.bounds.in_crs(source.frame)
    x = (west + east) / 2
    y = (south + north) / 2
    return [x - 50, y - 50, x + 50, y + 50]


def inspect_row(name: str) -> list[Any]:
    """By the clock, with an empty cache and then again."""
    arguments = arguments_of(name)
    with scratch() as cache, patch.dict(os.environ, OPENCITY_CACHE=cache):
        first = run(["inspect", *arguments])
        again = run(["inspect", *arguments, "-o", Path(cache, "preview.tif")])
    return [name, f"{first.seconds:.1f}", f"{again.seconds:.1f}", max(first.peak_gb, again.peak_gb)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="SOURCE", help=", ".join(NAMES))
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--inspect", action="store_true", help="time inspect instead")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        with scratch() as folder:
            print(json.dumps(measure(options.names[0], options.whole, Path(folder))))
    elif options.inspect:
        header = ["Source", "inspect, s", "Then with a preview, s", "Peak, GB"]
        table([header, *map(inspect_row, options.names)])
    else:
        child = [sys.executable, "-m", "benchmarks.reading", "--child", *["--whole"] * options.whole]
        header = ["Source", "km²", "Triangles", "Views built", "Open", "Load", "Build", "Share", "Peak, GB"]
        for name in options.names:
            arguments_of(name)  # Generating a source would count in the child's peak.
        table(
            [header, *(json.loads(subprocess.check_output([*child, it], cwd=ROOT)) for it in options.names)]
        )


if __name__ == "__main__":
    main()
