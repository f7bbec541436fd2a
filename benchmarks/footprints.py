"""What `build --footprints` adds to a build, in plain passes a building: `footprints.py [SCENE…]`."""

import shutil
import sys
from pathlib import Path
from typing import Any

import geopandas as gpd
from benchmarks import measure

import opencity
from opencity.reporting import Reporter


def extra_cost(name: str, source: list[Any], footprints: Path) -> list[Any]:
    """Both runs start from the stored views and link them again, so their difference is the footprints'."""
    seconds = []
    buildings = len(gpd.read_file(footprints))
    for options in ([], ["--footprints", footprints]):
        with measure.scratch() as folder:
            cloud = Path(folder, "copy.opencity")
            shutil.copytree(measure.scene_cloud(name, source), cloud, ignore=shutil.ignore_patterns("chunks"))
            seconds.append(measure.run(["build", *source, "-o", cloud, *options]).seconds)
    extra = seconds[1] - seconds[0]
    return [name, buildings, f"{extra:.1f}", f"{extra / buildings / measure.plain_pass():.2f}"]


def squares_on_buildings(scene: str, crs: int, path: Path) -> Path:
    """The meshes come with no cadastre: squares of 14 m round the points labelled building stand in."""
    places, labels = measure.labelled_points(scene)
    points = gpd.GeoSeries.from_xy(*places[labels == "building"].T, crs=4326).to_crs(crs)
    points.buffer(7, cap_style="square").to_file(path)
    return path


if __name__ == "__main__":
    town = opencity.sample(measure.WORK / "town", reporter=Reporter())
    cases = [
        ("town", [town.mesh], town.buildings),
        (
            "quito",
            measure.SCENES["quito"],
            squares_on_buildings("quito", 32717, measure.WORK / "squares.gpkg"),
        ),
        ("kampala-a", measure.SCENES["kampala-a"], measure.DATA / "orthos/kampala/buildings_a.gpkg"),
    ]
    header = "Scene", "Buildings", "Extra seconds", "Plain passes a building"
    asked = sys.argv[1:] or [case[0] for case in cases]
    measure.table([header, *(extra_cost(*case) for case in cases if case[0] in asked)])
