from contextlib import ExitStack
from functools import cache

import pytest

from qgis_side.session import Qgis, Window, oldest_qgis_prefix, qgis_prefix


def clear_project():
    from qgis.core import QgsProject

    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def qgis_process(tmp_path_factory):
    with Qgis(tmp_path_factory.mktemp("profile")) as session:
        yield session


@pytest.fixture
def qgis(qgis_process):
    """Real QGIS with the plugin loaded and an empty project. One process serves all tests."""
    qgis_process.call(clear_project)
    return qgis_process


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    """It returns the QGIS application of a prefix, which is started once."""
    with ExitStack() as stack:
        yield cache(lambda prefix: stack.enter_context(Window(tmp_path_factory.mktemp("window"), prefix)))


@pytest.fixture
def window(request, windows):
    """The QGIS application with an empty project. With the parameter `oldest` it is that release."""
    is_oldest = getattr(request, "param", None) == "oldest"
    window = windows(oldest_qgis_prefix() if is_oldest else qgis_prefix())
    window.new_project()
    return window
