"""Every algorithm through the toolbox, the command line and Python, on a small and a large input.

`make bench-toolbox` runs all once. `ARGS="score join --input small --repeats 3"` runs a part, with medians.
The toolbox's time runs from Run until the styled layers are in the project. Python's is that of a call in a
process that has imported the function already.
"""

import argparse
import secrets
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from benchmarks import joining
from benchmarks.measure import ROOT, SCENES, WORK, run, scene_cloud, scratch

import opencity
from opencity.reporting import Reporter
from qgis_side.session import Qgis
from support.server import Server

QUIET = Reporter()
COMMANDS = {"outline": "coverage", "exportpoints": "export_points"}
COMMANDS |= {"drawsample": "draw_sample", "estimatearea": "estimate_area"}
"""These algorithms have another name as a command."""
TOOLBOX_ONLY = "exportmap", "landcoverbyzone"
WAYS = "toolbox", "command-line", "python"


@dataclass(frozen=True)
class Case:
    """`inputs` are the command's arguments under the toolbox's names. `{new}` becomes an unheard-of word."""

    suffix: str
    inputs: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    def fresh_options(self) -> dict[str, Any]:
        return {
            name: value.format(new=secrets.token_hex(3)) if isinstance(value, str) else value
            for name, value in self.options.items()
        }


@dataclass
class Scene:
    """A mesh, with what the algorithms need besides. Each thing is made when a case first needs it."""

    name: str
    mesh: Path
    placing: dict[str, str]
    folder: Path
    endpoint: str

    @cached_property
    def cloud(self) -> Path:
        options = [word for name, value in self.placing.items() for word in (f"--{name}", value)]
        return scene_cloud(self.name, [self.mesh, *options])

    @cached_property
    def corner(self) -> tuple[float, ...]:
        """A square of 40 m in the middle."""
        x, y = np.reshape(opencity.open_cloud(self.cloud).bounds, (2, 2)).mean(axis=0).round().tolist()
        return x, y, x + 40, y + 40

    @cached_property
    def scores(self) -> Path:
        return opencity.score(self.cloud, self._path("score.tif"), "building", reporter=QUIET).raster

    @cached_property
    def classes(self) -> Path:
        return opencity.classify(
            self.cloud, self._path("cover.tif"), preset="land-cover", reporter=QUIET
        ).raster

    @cached_property
    def plots(self) -> Path:
        return plots_of(self.scores, self._path("plots.gpkg"), 100 if self.name == "town" else 1000)

    @cached_property
    def zones(self) -> Path:
        return plots_of(self.scores, self._path("zones.gpkg"), 12)

    @cached_property
    def scored_plots(self) -> Path:
        """`calibrate` refuses values that fall as scores rise."""
        return opencity.join(self.scores, self.plots, self._path("scored.gpkg"), reporter=QUIET).output

    @cached_property
    def checks(self) -> Path:
        """Points that are labelled as the map has them."""
        points = opencity.draw_sample(self.classes, reporter=QUIET)
        points["label"] = opencity.join(self.classes, points, prefix="map", reporter=QUIET)["map_class"]
        points.to_file(path := self._path("checks.gpkg"))
        return path

    @cached_property
    def dates(self) -> dict[str, Path]:
        """The town has a later flight. The other scene's plots stand in for a register of buildings."""
        if self.name != "town":
            return {"REGISTER": self.plots, "AFTER": self.cloud}
        town = opencity.sample(self.mesh.parent, reporter=QUIET)
        later = scene_cloud("later-town", [town.later_photo, "--surface", town.later_surface])
        return {"BEFORE": self.cloud, "AFTER": later}

    def _path(self, name: str) -> Path:
        return self.folder / f"{self.name}-{name}"


CASES: dict[str, Callable[[Scene], Case]] = {
    "ask": lambda it: Case(".gpkg", {"CLOUD": it.cloud, "INPUT": it.plots}, {"positive": "tree"}),
    "build": lambda it: Case(".opencity", {"INPUT": it.mesh}, {**it.placing, "extent": it.corner}),
    "calibrate": lambda it: Case(
        ".tif", {"RASTER": it.scores, "INPUT": it.scored_plots}, {"field": "score_mean"}
    ),
    "change": lambda it: Case(".gpkg", it.dates),
    "classify": lambda it: Case(".tif", {"CLOUD": it.cloud}, {"classes": ["building", "tree", "road"]}),
    "disaggregate": lambda it: Case(
        ".gpkg", {"CLOUD": it.cloud, "ZONES": it.zones, "TARGETS": it.plots}, {"field": "people"}
    ),
    "drawsample": lambda it: Case(".gpkg", {"RASTER": it.classes}),
    "embed": lambda it: Case(".parquet", {"CLOUD": it.cloud, "INPUT": it.plots}),
    "estimatearea": lambda it: Case(".json", {"RASTER": it.classes, "INPUT": it.checks}),
    "evaluate": lambda it: Case(".json", {"RASTER": it.scores, "INPUT": it.plots}, {"field": "area_m2"}),
    "explain": lambda it: Case(".html", {"CLOUD": it.cloud}, {"positive": "tree"}),
    "exportmap": lambda it: Case(".pdf", {"INPUT": it.scores, "BACKDROP": it.scores, "OVERLAY": it.plots}),
    "exportpoints": lambda it: Case(".laz", {"CLOUD": it.cloud}, {"positive": "tree"}),
    "find": lambda it: Case(".gpkg", {"CLOUD": it.cloud}, {"positive": "building"}),
    "inspect": lambda it: Case(".tif", {"INPUT": it.mesh}, it.placing),
    "join": lambda it: Case(".gpkg", {"RASTER": it.scores, "INPUT": it.plots}),
    "landcoverbyzone": lambda it: Case(".gpkg", {"CLOUD": it.cloud, "INPUT": it.zones}),
    "outline": lambda it: Case(".tif", {"CLOUD": it.cloud}),
    "predict": lambda it: Case(".gpkg", {"CLOUD": it.cloud, "INPUT": it.plots}, {"field": "area_m2"}),
    "rate": lambda it: Case(
        ".tif",
        {"CLOUD": it.cloud},
        {"question": "Is it {new}?", "endpoint": it.endpoint, "model": "instant", "extent": it.corner},
    ),
    "render": lambda it: Case(".tif", {"INPUT": it.mesh}, {**it.placing, "cell_size": 0.5}),
    "sample": lambda it: Case("", {}),
    "score": lambda it: Case(".tif", {"CLOUD": it.cloud}, {"positive": "red roof {new}"}),
    "similar": lambda it: Case(".tif", {"CLOUD": it.cloud}, {"at": it.corner[:2]}),
}
"""Every algorithm but Set up, by its name in the toolbox."""


def city_case(algorithm: str) -> Case:
    """200,000 parcels on 25 km²."""
    raster = WORK / "joining" / "score.tif"
    parcels = WORK / "joining" / "parcels.gpkg"
    if not parcels.exists():
        parcels.parent.mkdir(exist_ok=True)
        joining.write_raster(raster)
        joining.write_parcels(parcels)
    if algorithm == "join":
        return Case(".gpkg", {"RASTER": raster, "INPUT": parcels})
    return Case(".pdf", {"INPUT": raster, "OVERLAY": parcels})


def plots_of(raster: Path, path: Path, count: int) -> Path:
    """Irregular plots over a raster."""
    with rasterio.open(raster) as source:
        plots = joining.irregular_plots(source.bounds, count, source.crs)
    plots.assign(area_m2=plots.area, people=(plots.area // 100).astype(int)).to_file(path)
    return path


def time_in_qgis(algorithm: str, parameters: dict) -> float:
    """Inside QGIS, where `run` is that of the tests' host."""
    import time

    from qgis.core import QgsProject

    QgsProject.instance().clear()
    start = time.perf_counter()
    outcome = run(algorithm, parameters, describe=str)
    assert not outcome["error"], outcome["error"]
    return time.perf_counter() - start


def through_toolbox(qgis: Qgis, algorithm: str, case: Case, output: Path) -> float:
    def spelt(value: Any) -> Any:
        if isinstance(value, tuple):  # An extent is XMIN,XMAX,YMIN,YMAX there.
            return ",".join(map(str, [*value[::2], *value[1::2]]))
        return "\n".join(value) if isinstance(value, list) else value

    options = {name.upper(): spelt(value) for name, value in case.fresh_options().items()}
    return qgis.call(time_in_qgis, f"opencity:{algorithm}", {**case.inputs, **options, "OUTPUT": output})


def through_command_line(algorithm: str, case: Case, output: Path) -> float:
    words = [COMMANDS.get(algorithm, algorithm).replace("_", "-"), *case.inputs.values(), "-o", output]
    for name, value in case.fresh_options().items():
        words.append(f"--{name.replace('_', '-')}")
        if isinstance(value, tuple):
            value = ",".join(map(str, value))
        words += value if isinstance(value, list) else [value]
    return run(words).seconds


def through_python(algorithm: str, case: Case, output: Path) -> float:
    function = getattr(opencity, COMMANDS.get(algorithm, algorithm))
    destination = {"output_dir" if algorithm == "sample" else "output": output}
    start = time.perf_counter()
    function(*case.inputs.values(), **destination, **case.fresh_options(), reporter=QUIET)
    return time.perf_counter() - start


def measure(algorithm: str, case: Case, asked: argparse.Namespace, folder: Path, qgis: Qgis) -> list[str]:
    """Return the median seconds for each of `WAYS`. They take turns, so that all meet the same load."""
    ways = dict(
        zip(WAYS, (partial(through_toolbox, qgis), through_command_line, through_python), strict=True)
    )
    seconds: dict[str, list[float]] = {way: [] for way in WAYS}
    for way in asked.ways * asked.repeats:
        if way == "toolbox" or algorithm not in TOOLBOX_ONLY:
            seconds[way].append(ways[way](algorithm, case, folder / f"a{secrets.token_hex(4)}{case.suffix}"))
    return [f"{statistics.median(own):.1f}" if own else "" for own in seconds.values()]


def main() -> None:
    algorithms = {path.stem for path in (ROOT / "processing_provider" / "algorithms").glob("[a-z]*.py")}
    if lacking := algorithms - {*CASES, "setup"}:
        raise SystemExit(f"There is no case for {', '.join(sorted(lacking))}.")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=list(CASES))
    parser.add_argument(
        "--input", nargs="+", choices=["small", "large", "city"], default=["small", "large", "city"]
    )
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--repeats", type=int, default=1)
    asked = parser.parse_args()
    print("| Algorithm | Input | Toolbox, s | Command line, s | Python, s |\n|---|---|---|---|---|")
    with scratch() as name, Server() as server, Qgis(folder := Path(name)) as qgis:
        quito, _, crs, _, origin = SCENES["quito"]
        town = opencity.sample(WORK / "town", reporter=QUIET)
        scenes = {
            "small": Scene("town", town.mesh, {}, folder, server.address),
            "large": Scene("quito", quito, {"crs": crs, "origin": origin}, folder, server.address),
        }
        for algorithm, size in product(asked.algorithms, asked.input):
            if (size == "city" and algorithm not in ("join", "exportmap")) or (algorithm, size) == (
                "sample",
                "large",
            ):
                continue
            case = city_case(algorithm) if size == "city" else CASES[algorithm](scenes[size])
            times = measure(algorithm, case, asked, folder, qgis)
            print(f"| {' | '.join([algorithm, size, *times])} |", flush=True)


if __name__ == "__main__":
    main()
