"""The examples in the Python guide and in the docstrings, on the sample town with the real model."""

import doctest
import inspect
from pathlib import Path

import geopandas
import numpy as np
import pytest
from rasterio.windows import Window

import opencity
from support.systems import link

GUIDE = Path(__file__).parents[2] / "docs" / "python.md"
EXPORTS = {name: getattr(opencity, name) for name in opencity.__all__ if name != "reporting"}
METHODS = {
    f"{name}.{method}": function
    for name in ("Cloud", "Raster", "Predictor", "Question")
    for method, function in inspect.getmembers(EXPORTS[name], inspect.isfunction)
    if function.__qualname__ == f"{name}.{method}" and not method.startswith("_") and method != "with_band"
}


@pytest.fixture
def in_town(town, town_cloud, tmp_path, monkeypatch):
    link(tmp_path / "town", town.mesh.parent)
    link(tmp_path / "town.opencity", town_cloud)
    monkeypatch.chdir(tmp_path)


def failures(text, name, names):
    test = doctest.DocTestParser().get_doctest(text, names, name, name, 0)
    assert test.examples, f"{name} has no example"
    return doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed


def test_the_guide_runs(in_town):
    assert not failures(GUIDE.read_text(encoding="utf-8").replace("```\n", "\n"), GUIDE.name, {})


def test_everything_public_has_an_example_that_runs(in_town, town):
    cloud = opencity.open_cloud("town.opencity")
    names = {"opencity": opencity, "geopandas": geopandas, "np": np, "Window": Window, "cloud": cloud}
    names |= {"buildings": geopandas.read_file(town.buildings), "parcels": geopandas.read_file(town.parcels)}
    names |= {"trees": cloud.score("tree"), "model": opencity.Predictor().fit(cloud, town.buildings, "year")}
    assert not [
        name for name, thing in (EXPORTS | METHODS).items() if failures(thing.__doc__ or "", name, names)
    ]
