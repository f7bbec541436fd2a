import pytest

import opencity
from opencity.encoders.models import default_model
from opencity.reporting import Reporter
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source
from opencity.views.scene import Scene
from support import yard


@pytest.fixture(scope="session")
def yard_mesh(tmp_path_factory):
    return yard.write(tmp_path_factory.mktemp("yard") / "yard.ply")


@pytest.fixture(scope="session")
def yard_scene(yard_mesh):
    return Scene(open_source(yard_mesh, SourceOptions(**yard.PLACE), 0.1, Reporter()))


@pytest.fixture(scope="session")
def build_yard(yard_mesh, tmp_path_factory):
    """Builds it by the paper's method, with small models."""

    def build(**options):
        usual = {
            "output": tmp_path_factory.mktemp("paper") / "yard.opencity",
            "method": "paper",
            "model": default_model(),
            "sam_model": "facebook/sam-vit-base",
            "views": 2,
            "reporter": Reporter(),
        }
        return opencity.build(yard_mesh, **yard.PLACE | usual | options)

    return build
