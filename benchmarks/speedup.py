"""Builds beside those of commit c71e3bf: `python -m benchmarks.speedup [orthophoto] [coarse] [mesh]`.

Each is a whole process with the model cached. The builds of a scene take turns, and their medians are given.
The older commit takes most of the time: on two cores about 6, 30 and 4 minutes a round. `--repeats` and
`--squares` run a part.
"""

import argparse
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.measure import BASELINE, DATA, SCENES, Run, alternating, megabytes, run, scratch, table

import opencity
from opencity.cloud.overview import Overview

_BUILDS = {
    BASELINE: {"baseline": True},
    "Full": {},
    "Draft": {"options": ["--draft"]},
}


def orthophoto(asked: argparse.Namespace) -> None:
    """An orthophoto of 0.3 m. It has no labelled buildings, so `headline.drafts` uses others."""
    _compare("solar_roofs.tif", [DATA / "things/solar_roofs.tif"], {"Full": 3, "Draft": 8}, asked.repeats)


def coarse(asked: argparse.Namespace) -> None:
    """Scattered squares of 154 m, at 0.6 m."""
    squares = sorted((DATA / "census/chico").glob("*.tif"))[: asked.squares]
    with scratch() as folder:
        for square in squares:
            shutil.copy(square, folder)
        _compare(f"Chico, {len(squares)} squares", [folder], {"Full": 6}, asked.repeats)


def mesh(asked: argparse.Namespace) -> None:
    _compare("Wuhan", SCENES["wuhan"], {"Full": 2, "Draft": 5}, asked.repeats)


def _compare(name: str, source: Sequence[Any], targets: dict[str, int], repeats: int) -> None:
    kinds = [BASELINE, *targets]
    with scratch() as folder:
        clouds = [Path(folder, f"{kind}.opencity") for kind in kinds]
        jobs = [
            partial(_build, source, cloud, **_BUILDS[kind]) for kind, cloud in zip(kinds, clouds, strict=True)
        ]
        runs = alternating(jobs, repeats)
        sizes = [megabytes(cloud) + _overview_megabytes(cloud) for cloud in clouds]
    ahead = run(["inspect", *source]).result
    expected = {"Full": ahead["minutes"] * 60, "Draft": ahead["draft_minutes"] * 60}
    times = "Seconds", "Minutes a km²", "Times as fast", "Target"
    rows: list[list[Any]] = [[name, "Views", *times, "MB a km² (100)", "GB (2.5)", "Estimate (±30%)"]]
    for kind, done, size in zip(kinds, runs, sizes, strict=True):
        area = done.result["square_km"]
        figures = done.seconds, done.seconds / 60 / area, runs[0].seconds / done.seconds
        error = f"{expected[kind] / done.seconds - 1:+.0%}" if kind in expected else ""
        pace = [*(f"{figure:.1f}" for figure in figures), targets.get(kind, "")]
        rows.append([kind, done.result["views"], *pace, f"{size / area:.0f}", f"{done.peak_gb:.1f}", error])
    table(rows)


def _build(source: Sequence[Any], cloud: Path, options: Sequence[str] = (), baseline: bool = False) -> Run:
    shutil.rmtree(cloud, ignore_errors=True)
    return run(["build", *source, *options, "-o", cloud], baseline)


def _overview_megabytes(cloud: Path) -> float:
    """The panel keeps a coarse copy of each cloud in the user's cache."""
    with scratch() as cache, mock.patch.dict(os.environ, OPENCITY_CACHE=cache):
        overview = Overview.of(opencity.open_cloud(cloud))
        for entry in overview.manifest.chunks:
            overview.chunk(entry)
        return megabytes(Path(cache))


def main() -> None:
    sections = {section.__name__: section for section in (orthophoto, coarse, mesh)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), metavar="SECTION")
    parser.add_argument("--repeats", type=int, default=3, help="how often each build is run")
    parser.add_argument("--squares", type=int, help="build only the first so many of Chico's 60 squares")
    asked = parser.parse_args()
    if unknown := set(asked.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    with scratch() as folder:  # This converts each commit's model, which is not to be timed.
        for baseline in (False, True):
            _build(SCENES["kampala-b"], Path(folder, "first.opencity"), baseline=baseline)
    for name in asked.sections:
        sections[name](asked)


if __name__ == "__main__":
    main()
