import os
from pathlib import Path

import pytest
from hypothesis import settings

import opencity
from opencity.reporting import Reporter

os.environ["LANGUAGE"] = "en"  # Phrases are read in the language of the system.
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
def town(tmp_path_factory):
    """The sample town's files."""
    return opencity.sample(tmp_path_factory.mktemp("town"), reporter=Reporter())


@pytest.fixture(scope="session")
def town_cloud(town, tmp_path_factory):
    """The sample town's cloud, built with the real model unless OPENCITY_TOWN_CLOUD names one. Read only."""
    if ready := os.environ.get("OPENCITY_TOWN_CLOUD"):
        return Path(ready)
    path = tmp_path_factory.mktemp("cloud") / "town.opencity"
    return opencity.build(town.mesh, path, reporter=Reporter()).cloud
