"""pyrender against Embree."""

import numpy as np
import pytest
from scipy import ndimage

import opencity
from opencity import OpenCityError
from opencity.reporting import Reporter
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source
from opencity.views.camera import Camera
from opencity.views.opengl import OpenGlRenderer
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from support import coded, yard
from support.running import command

pytestmark = pytest.mark.slow


def renderer_of(scene):
    try:
        return OpenGlRenderer(scene)
    except OpenCityError as error:
        pytest.skip(f"no OpenGL here; on Debian, install libegl1, libgl1-mesa-dri and libglu1-mesa. {error}")


@pytest.fixture(params=["vertex colours", "a texture"])
def scene(request, yard_scene, tmp_path):
    if request.param == "vertex colours":
        return yard_scene
    path, place = coded.as_obj(tmp_path)
    return Scene(open_source(path, SourceOptions(**place), 0.1, Reporter()))


@pytest.mark.parametrize("perspective", [True, False])
def test_depth_and_colour_match_embrees(scene, perspective):
    position = tuple(np.add(scene.bounds.corners().mean(axis=0), (-25, -35, 60)))
    camera = Camera(position, 30, 55, 256, 200 if perspective else 2, perspective)
    drawn, cast = renderer_of(scene).render(camera), RayCaster(scene).render(camera)
    both = drawn.shown & cast.shown
    assert 0.1 < both.mean() < 1 and (drawn.shown != cast.shown).mean() < 0.01
    # OpenGL samples depth off a pixel's centre, so it must lie between Embree's at the pixels around.
    nearest, farthest = ndimage.minimum_filter(cast.depth, 3), ndimage.maximum_filter(cast.depth, 3)
    assert ((nearest - 0.01 < drawn.depth) & (drawn.depth < farthest + 0.01))[both].mean() > 0.995
    assert np.percentile(np.abs(drawn.rgb[both].astype(int) - cast.rgb[both]), 90) <= 2
    assert not drawn.rgb[~drawn.shown].any()


def test_a_build_gives_the_same_cloud(build_yard, yard_scene):
    renderer_of(yard_scene)
    built = [build_yard(whole_views=True, chunk_size=1000, renderer=it) for it in ("embree", "pyrender")]
    (cast,), (drawn,) = (opencity.open_cloud(it.cloud).chunks() for it in built)
    assert drawn.views == cast.views
    assert len(drawn) == pytest.approx(len(cast), rel=0.01)


def test_without_pyrender_the_remedy_is_named(yard_mesh, tmp_path):
    options = "--method", "paper", "--renderer", "pyrender", "--model", "timm/ViT-B-16-SigLIP2"
    place = "--crs", yard.CRS, "--origin", "773000,9970000,2900"
    hidden = "import sys; sys.modules['pyrender'] = None"
    run = command("build", yard_mesh, *place, *options, "-o", tmp_path / "c.opencity", before=hidden)
    assert run.returncode == 1 and "Install the package pyrender" in run.stderr
    assert "Traceback" not in run.stderr
