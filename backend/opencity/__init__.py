"""Ask a city's 3D mesh anything: `build` a cloud once, `score` any phrase, `join` the scores to parcels.

Each function here is also a command of `opencity` and an algorithm of the QGIS toolbox.
"""

from importlib import import_module
from typing import Any

from opencity.command_files import COMMANDS
from opencity.entry import as_command
from opencity.errors import OpenCityError
from opencity.proj_data import own_proj_data

# Imported on first use: a new prompt takes less time than importing everything would.
_HOMES = {
    "sample": "town.generate",
    "inspect": "sources.inspection",
    "build": "pipeline.build",
    "prepare": "pipeline.prepare",
    "score": "scoring.score",
    "classify": "scoring.classify",
    "coverage": "scoring.coverage",
    "rate": "rating.rate",
    "join": "analysis.join",
    "evaluate": "analysis.evaluate",
    "calibrate": "analysis.calibrate",
    "predict": "analysis.predict",
    "similar": "explore.similar",
    "explain": "explore.explain",
    "export_points": "explore.export_points",
    "open_cloud": "cloud.reader",
}

__all__ = ["OpenCityError"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opencity' has no attribute {name!r}")
    with own_proj_data():
        function = getattr(import_module(f"opencity.{_HOMES[name]}"), name)
    globals()[name] = as_command(function) if name in COMMANDS else function
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
