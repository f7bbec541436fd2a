"""The sample town, built on Windows with a kill halfway, gives the results that it gives on Linux."""

import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

import opencity
from opencity.cloud.manifest import read_manifest
from support.explore import QUIET
from windows.results import CLOUD, query

LINUX = Path(os.environ.get("OPENCITY_LINUX_RESULTS", ""))
VIEWS = "data-*/views/*/*.npz"
TOLERANCES = {"score": 1e-6, "percentile": 0.05, "views": 0}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not LINUX.name, reason="only `make test-windows` has Linux's results at hand"),
]


@pytest.fixture(scope="module")
def windows(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    cloud = folder / CLOUD
    with subprocess.Popen([sys.executable, "-m", "opencity", "build", town.mesh, "-o", cloud]) as first:
        while len(list(cloud.glob(VIEWS))) < read_manifest(LINUX / CLOUD).views / 3:
            assert first.poll() is None
            time.sleep(0.2)
        first.kill()
    kept = {view: view.stat().st_mtime_ns for view in cloud.glob(VIEWS)}
    resumed = opencity.build(town.mesh, cloud, **QUIET)
    query(folder)
    return SimpleNamespace(folder=folder, kept=kept, resumed=resumed)


def rasters(windows, file):
    with rasterio.open(windows.folder / file) as here, rasterio.open(LINUX / file) as there:
        for name in "crs", "transform", "descriptions":
            assert getattr(here, name) == getattr(there, name)
        return here.read(), there.read()


def test_a_killed_build_resumes(windows):
    views = read_manifest(windows.folder / CLOUD).views
    assert 0 < windows.resumed.encoded <= views - len(windows.kept)
    assert {view: view.stat().st_mtime_ns for view in windows.kept} == windows.kept


def test_the_cloud_has_the_same_views_and_points(windows):
    clouds = [folder / CLOUD for folder in (windows.folder, LINUX)]
    here, there = ({view.name for view in cloud.glob(VIEWS)} for cloud in clouds)
    assert here == there
    here, there = ({chunk.name: chunk.points for chunk in read_manifest(cloud).chunks} for cloud in clouds)
    assert here == there


def test_scores_agree(windows):
    """A percentile is a rank, so a score's last digit can swap it with its neighbours."""
    here, there = rasters(windows, "trees.tif")
    for band, tolerance in enumerate(TOLERANCES.values()):
        np.testing.assert_allclose(here[band], there[band], atol=tolerance)


def test_finds_agree(windows):
    here, there = (geopandas.read_file(folder / "panels.gpkg") for folder in (windows.folder, LINUX))
    assert len(here) == len(there) > 0
    assert shapely.area(here.union_all() ^ there.union_all()) <= 0.001 * there.area.sum()


def test_land_cover_agrees(windows):
    here, there = rasters(windows, "cover.tif")
    assert len(np.unique(there[0])) > 3
    assert np.isclose(here[0], there[0], equal_nan=True).mean() == 1
