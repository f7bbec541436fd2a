"""Every algorithm through the toolbox, the command line and Python, on a small and a large input.

`make bench-toolbox` runs all, and `ARGS="score join"` some. The toolbox's time runs from Run until the styled
layers are in the project. Python's is that of a call in a process that has imported the function already.
"""

import secrets
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio
import shapely
from benchmarks import joining
from benchmarks.measure import SCENES, WORK, plain_pass, run, scene_cloud, scratch, table

import opencity
from opencity.reporting import Reporter
from qgis_side.session import Qgis
from support.server import Server

TOOLBOX_NAMES = {"coverage": "outline", "export_points": "exportpoints"}
TARGETS = {"score": "30 plain passes", "exportmap": "10 s"}


@dataclass(frozen=True)
class Case:
    """`inputs` are the command's arguments under the toolbox's names. `{new}` becomes an unheard-of word."""

    command: str
    size: str
    suffix: str
    inputs: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    def fresh_options(self) -> dict[str, Any]:
        return {
            name: value.format(new=secrets.token_hex(3)) if isinstance(value, str) else value
            for name, value in self.options.items()
        }


def cases(folder: Path, endpoint: str) -> Iterator[Case]:
    town = opencity.sample(WORK / "town", reporter=Reporter())
    wuhan = SCENES["wuhan"][0]
    yield Case("sample", "town", "", {})
    for size, mesh, corner in (
        ("town", town.mesh, (550_200, 5_800_240, 550_240, 5_800_280)),
        ("Wuhan", wuhan, (223_700, 3_373_500, 223_780, 3_373_580)),
    ):
        part = f"{corner[2] - corner[0]} m of {size}"
        cloud = {"CLOUD": scene_cloud(size.lower(), [mesh])}
        raster = folder / f"{size}.tif"
        opencity.score(cloud["CLOUD"], raster, "building", reporter=Reporter())
        yield Case("inspect", size, ".tif", {"INPUT": mesh})
        yield Case("build", part, ".opencity", {"INPUT": mesh}, {"extent": corner})
        yield Case("score", size, ".tif", cloud, {"positive": "red roof {new}"})
        yield Case("classify", size, ".tif", cloud, {"classes": ["building", "tree", "road"]})
        yield Case("coverage", size, ".tif", cloud)
        yield Case("similar", size, ".tif", cloud, {"at": corner[:2]})
        yield Case("explain", size, ".html", cloud, {"positive": "tree"})
        yield Case("export_points", size, ".laz", cloud, {"positive": "tree"})
        asking = {"question": "Is it {new}?", "endpoint": endpoint, "model": "instant", "extent": corner}
        yield Case("rate", part, ".tif", cloud, asking)
        plots = town.parcels if size == "town" else plots_of(raster, folder / "plots.gpkg")
        yield Case("join", size, ".gpkg", {"RASTER": raster, "INPUT": plots})
        yield Case("evaluate", size, ".json", {"RASTER": raster, "INPUT": plots}, {"field": "area_m2"})
        known = folder / f"{size}.gpkg"  # calibrate refuses values that fall as scores rise.
        opencity.join(raster, plots, known, reporter=Reporter())
        yield Case("calibrate", size, ".tif", {"RASTER": raster, "INPUT": known}, {"field": "score_mean"})
        yield Case("predict", size, ".gpkg", {**cloud, "INPUT": plots}, {"field": "area_m2"})
        yield Case("exportmap", size, ".pdf", {"INPUT": raster, "BACKDROP": raster, "OVERLAY": plots})
    city = WORK / "joining" / "score.tif"
    parcels = WORK / "joining" / "parcels.gpkg"
    if not parcels.exists():
        parcels.parent.mkdir(exist_ok=True)
        joining.write_raster(city)
        joining.write_parcels(parcels)
    yield Case("join", "200,000 parcels", ".gpkg", {"RASTER": city, "INPUT": parcels})
    yield Case("exportmap", "200,000 parcels", ".pdf", {"INPUT": city, "OVERLAY": parcels})


def plots_of(raster: Path, path: Path) -> Path:
    """1,000 irregular plots over a raster."""
    with rasterio.open(raster) as source:
        square = shapely.box(*source.bounds)
        crs = source.crs
    seeds = np.random.default_rng(0).uniform(square.bounds[:2], square.bounds[2:], (1000, 2))
    shapes = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds))) & square
    geopandas.GeoDataFrame({"area_m2": shapely.area(shapes)}, geometry=shapes, crs=crs).to_file(path)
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


def through_toolbox(case: Case, output: Path, qgis: Qgis) -> float:
    def spelt(value: Any) -> Any:
        if isinstance(value, tuple):  # An extent is XMIN,XMAX,YMIN,YMAX there.
            return ",".join(map(str, [*value[::2], *value[1::2]]))
        return "\n".join(value) if isinstance(value, list) else value

    options = {name.upper(): spelt(value) for name, value in case.fresh_options().items()}
    algorithm = f"opencity:{TOOLBOX_NAMES.get(case.command, case.command)}"
    return qgis.call(time_in_qgis, algorithm, {**case.inputs, **options, "OUTPUT": output})


def through_command_line(case: Case, output: Path) -> float:
    words = [case.command.replace("_", "-"), *case.inputs.values(), "-o", output]
    for name, value in case.fresh_options().items():
        words.append(f"--{name}")
        if isinstance(value, tuple):
            value = ",".join(map(str, value))
        words += value if isinstance(value, list) else [value]
    return run(words).seconds


def through_python(case: Case, output: Path) -> float:
    function = getattr(opencity, case.command)
    destination = {"output_dir" if case.command == "sample" else "output": output}
    start = time.perf_counter()
    function(*case.inputs.values(), **destination, **case.fresh_options(), reporter=Reporter())
    return time.perf_counter() - start


def measure(case: Case, folder: Path, qgis: Qgis) -> list[str]:
    outputs = (folder / f"{secrets.token_hex(4)}{case.suffix}" for _ in range(3))
    seconds = [through_toolbox(case, next(outputs), qgis)]
    if case.command != "exportmap":
        seconds += [through_command_line(case, next(outputs)), through_python(case, next(outputs))]
    toolbox, command_line, python = [*(f"{each:.1f}" for each in seconds), "", ""][:3]
    passes = f"{seconds[0] / plain_pass():.0f}"
    return [case.command, case.size, toolbox, command_line, python, passes, TARGETS.get(case.command, "")]


def main(commands: list[str]) -> None:
    with scratch() as name, Server() as server, Qgis(Path(name)) as qgis:
        chosen = [
            case for case in cases(Path(name), server.address) if case.command in (commands or [case.command])
        ]
        rows = [measure(case, Path(name), qgis) for case in chosen]
    header = [
        "Algorithm",
        "Input",
        "Toolbox, s",
        "Command line, s",
        "Python, s",
        "Toolbox, plain passes",
        "Target",
    ]
    table([header, *sorted(rows, key=lambda row: row[0])])


if __name__ == "__main__":
    main(sys.argv[1:])
