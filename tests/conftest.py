"""Fixtures that several folders share."""

import os
import pickle
import shutil
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from filelock import FileLock
from hypothesis import settings

import opencity
from opencity.reporting import Reporter
from support import coded
from support.explore import FEET, QUIET

os.environ["LANGUAGE"] = "en"  # Phrases are read in the language of the system.
SLOW_FIXTURES = {"data", "town_cloud", "block_cloud", "feet_cloud", "build_yard", "qgis_process"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real scenes."""
    folder = Path(os.environ.get("OPENCITY_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real scenes: set OPENCITY_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Return the function that gives the result of `make(folder)`, which only the first worker runs."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def made(name, make):
        result = shared / f"{name}.pickle"
        with FileLock(result.with_suffix(".lock")):
            if not result.exists():
                result.write_bytes(pickle.dumps(make(tmp_path_factory.mktemp(name))))
            return pickle.loads(result.read_bytes())

    return made


@pytest.fixture(scope="session")
def town(once):
    """The sample town's files."""
    return once("town", lambda folder: opencity.sample(folder, **QUIET))


@pytest.fixture(scope="session")
def town_cloud(town, once):
    """The sample town's cloud, built with the real model unless OPENCITY_TOWN_CLOUD names one. Read only."""
    if ready := os.environ.get("OPENCITY_TOWN_CLOUD"):
        return Path(ready)
    return once("cloud", lambda folder: opencity.build(town.mesh, folder / "town.opencity", **QUIET)).cloud


@pytest.fixture(scope="session")
def block(once):
    """A small mesh that needs `crs=coded.CRS`."""
    return once("block", coded.as_obj)[0]


@pytest.fixture(scope="session")
def block_cloud(block, once):
    """Its cloud, by the real model, in one chunk. Read only."""
    build = partial(opencity.build, block, crs=coded.CRS, chunk_size=1000, **QUIET)
    return once("block_cloud", lambda folder: build(folder / "block.opencity")).cloud


@pytest.fixture
def own_cloud(block_cloud, tmp_path):
    """A copy to change."""
    return shutil.copytree(block_cloud, tmp_path / "own.opencity")


CRS, WEST, SOUTH = "EPSG:25832", 550000, 5800000


class Log(Reporter):
    def __init__(self):
        self.notes, self.warnings, self.fractions = [], [], []

    def progress(self, stage, fraction):
        self.fractions.append(fraction)

    def info(self, text):
        self.notes.append(text)

    def warn(self, text):
        self.warnings.append(text)


@pytest.fixture
def log():
    """A reporter that keeps what it is told."""
    return Log()


@pytest.fixture(scope="session")
def write_raster():
    """Write rows of values, north first, with the south-west corner at the sample town's."""

    def write(path, values, cell=1, crs=CRS, corner=(WEST, SOUTH), **tags):
        values = np.asarray(values, np.float32)
        height, width = values.shape
        transform = Affine(cell, 0, corner[0], 0, -cell, corner[1] + height * cell)
        with rasterio.open(path, "w", "GTiff", width, height, 1, crs, transform, "float32", np.nan) as file:
            file.write(values, 1)
            file.update_tags(**tags)
        return path

    return write


@pytest.fixture(scope="session")
def write_layer():
    """Write shapes, or their WKT, given in metres from the sample town's corner."""

    def write(path, shapes, crs=CRS, layer=None, **columns):
        shapes = [shapely.from_wkt(shape) if isinstance(shape, str) else shape for shape in shapes]
        placed = shapely.transform(np.array(shapes, object), lambda xy: xy + np.array([WEST, SOUTH]))
        gpd.GeoDataFrame(columns, geometry=placed, crs=CRS).to_crs(crs).to_file(path, layer=layer)
        return path

    return write


@pytest.fixture(scope="session")
def feet_cloud(once):
    """Of the mesh whose colours are its coordinates, in four chunks and a CRS in feet. Read only."""

    def build(folder):
        mesh, options = coded.as_obj(folder)
        path = folder / "feet.opencity"
        return opencity.build(mesh, path, output_crs=FEET, chunk_size=50, **options, **QUIET).cloud

    return once("feet", build)


@pytest.fixture(scope="session")
def parcels(town):
    return gpd.read_file(town.parcels)


@pytest.fixture(scope="session")
def lake(parcels):
    """The middle of the sample town's lake."""
    return parcels[parcels.land_use == "water"].union_all().centroid.coords[0]


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    """Keeps the pieces of test meshes out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("OPENCITY_CACHE", str(folder))
    return folder


@pytest.fixture
def folder(tmp_path, own_cache):
    """An empty folder, deep enough that no search for sidecars reaches another test's files."""
    path = tmp_path / "a" / "b" / "c" / "Jörg Müller" / "東京"
    path.mkdir(parents=True)
    return path


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the quick tests, with no model and no QGIS")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        left_out = [
            it for it in items if it.get_closest_marker("slow") or SLOW_FIXTURES & set(it.fixturenames)
        ]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(autouse=True)
def no_model_when_quick(request, monkeypatch):
    if request.config.getoption("--quick"):
        monkeypatch.setenv("OPENCITY_MODEL", "no model: mark this test as slow")
