"""Ask a city's 3D mesh or orthophoto anything: `build` a cloud once, `score` any phrase, `join` it to
parcels.

`open_cloud`, `Raster` and `Predictor` work in memory. Each function that writes files is also a command of
`opencity` and an algorithm of the QGIS toolbox.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opencity import reporting
from opencity.errors import OpenCityError
from opencity.io.proj_data import own_proj_data

__all__ = [
    "Cloud",
    "OpenCityError",
    "Predictor",
    "Question",
    "Raster",
    "ask",
    "build",
    "calibrate",
    "change",
    "classify",
    "coverage",
    "disaggregate",
    "draw_sample",
    "embed",
    "estimate_area",
    "evaluate",
    "explain",
    "export_points",
    "find",
    "inspect",
    "join",
    "open_cloud",
    "predict",
    "prepare",
    "rate",
    "render",
    "reporting",
    "sample",
    "score",
    "similar",
]

# Each is imported on first use, since a new phrase takes less time than importing everything would.
_HOMES = {
    "Cloud": "api.cloud",
    "open_cloud": "api.cloud",
    "Predictor": "api.predictor",
    "Question": "scoring.question",
    "Raster": "io.raster",
    **dict.fromkeys(("score", "classify", "coverage", "similar"), "commands.rasters"),
}

if TYPE_CHECKING:
    from opencity.api.cloud import Cloud, open_cloud
    from opencity.api.predictor import Predictor
    from opencity.commands.ask import ask
    from opencity.commands.build import build
    from opencity.commands.calibrate import calibrate
    from opencity.commands.change import change
    from opencity.commands.disaggregate import disaggregate
    from opencity.commands.draw_sample import draw_sample
    from opencity.commands.embed import embed
    from opencity.commands.estimate_area import estimate_area
    from opencity.commands.evaluate import evaluate
    from opencity.commands.explain import explain
    from opencity.commands.export_points import export_points
    from opencity.commands.find import find
    from opencity.commands.inspect import inspect
    from opencity.commands.join import join
    from opencity.commands.predict import predict
    from opencity.commands.prepare import prepare
    from opencity.commands.rasters import classify, coverage, score, similar
    from opencity.commands.rate import rate
    from opencity.commands.render import render
    from opencity.commands.sample import sample
    from opencity.io.raster import Raster
    from opencity.scoring.question import Question
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'opencity' has no attribute {name!r}")
        with own_proj_data():
            module = import_module(f"opencity.{_HOMES.get(name, f'commands.{name}')}")
        return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
