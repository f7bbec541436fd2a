"""The sample town's results, made the same way on any system: `python -m windows.results FOLDER`."""

import shutil
import sys
from pathlib import Path

import opencity
from support.explore import QUIET

CLOUD = "town.opencity"


def query(folder):
    """Write a score map, finds and land cover beside the cloud in `folder`."""
    cloud = folder / CLOUD
    opencity.score(cloud, folder / "trees.tif", "tree", **QUIET)
    opencity.find(cloud, folder / "panels.gpkg", "solar panels", **QUIET)
    opencity.classify(cloud, output=folder / "cover.tif", preset="land-cover", **QUIET)


if __name__ == "__main__":
    results = Path(sys.argv[1])
    shutil.rmtree(results / CLOUD, ignore_errors=True)
    opencity.build(opencity.sample(results / "town", **QUIET).mesh, results / CLOUD, **QUIET)
    query(results)
