"""Which arguments of each command name files, and what kind of file each one names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["cloud", "source", "model", "raster", "layer", "table", "points", "file", "folder"]


@dataclass(frozen=True)
class CommandFiles:
    inputs: Mapping[str, Kind]
    outputs: Mapping[str, Kind]
    implied: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Outputs that are written even if they are not named: beside which other one, and with which suffix."""

    @property
    def reads_layers(self) -> bool:
        """Whether the command takes `layer_crs`."""
        return "layer" in self.inputs.values()

    @property
    def reads_text(self) -> bool:
        """Whether the command takes `encoding`, for attributes or for the names of textures."""
        return self.reads_layers or "source" in self.inputs.values()


_CLOUD: dict[str, Kind] = {"cloud": "cloud"}
_SOURCE: dict[str, Kind] = {"source": "source", "surface": "source"}
_COMPARED: dict[str, Kind] = {"raster": "raster", "vector": "layer", "area": "layer", "table": "table"}
_RASTER: dict[str, Kind] = {"output": "raster"}

COMMANDS = {
    "sample": CommandFiles({}, {"output_dir": "folder"}),
    "inspect": CommandFiles(_SOURCE, _RASTER),
    "build": CommandFiles(
        _SOURCE | {"area": "layer", "footprints": "layer", "model": "model", "sam_model": "model"},
        {"output": "cloud"},
    ),
    "prepare": CommandFiles({"model": "model"}, {"export": "model"}),
    "score": CommandFiles(_CLOUD, _RASTER),
    "classify": CommandFiles(_CLOUD, _RASTER),
    "coverage": CommandFiles(_CLOUD, _RASTER),
    "rate": CommandFiles(_CLOUD | _SOURCE | {"truth": "layer", "area": "layer", "table": "table"}, _RASTER),
    "join": CommandFiles({"raster": "raster", "vector": "layer"}, {"output": "layer"}),
    "evaluate": CommandFiles(_COMPARED, {"output": "file", "html": "file"}, {"html": ("output", ".html")}),
    "calibrate": CommandFiles(_COMPARED, _RASTER),
    "predict": CommandFiles(
        _CLOUD
        | {"more_clouds": "cloud", "saved_model": "file"}
        | {"vector": "layer", "labels": "layer", "area": "layer", "table": "table"},
        {"output": "layer", "raster": "raster", "save_model": "file", "report": "file", "html": "file"},
        {"report": ("output", ".report.json"), "html": ("report", ".html")},
    ),
    "similar": CommandFiles(
        _CLOUD | {"features": "layer", "not_features": "layer", "photo": "file", "not_photo": "file"}, _RASTER
    ),
    "explain": CommandFiles(_CLOUD | _SOURCE | {"features": "layer"}, {"output": "file", "places": "layer"}),
    "export_points": CommandFiles(_CLOUD, {"output": "points"}),
}
