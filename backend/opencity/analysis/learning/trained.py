"""A trained model with all that it needs to answer on any cloud, and the file that it is saved in."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from opencity.analysis.learning.descriptors import PointDescriptors
from opencity.analysis.learning.gathering import InputPooling
from opencity.analysis.learning.inputs import HEIGHT, INPUTS, SURROUNDINGS, Inputs
from opencity.analysis.learning.models import FittedModel, Linear, Neighbours, Squared
from opencity.analysis.learning.pairing import Encoding, check_applies
from opencity.analysis.learning.surroundings import WHOLE_VIEWS
from opencity.analysis.learning.trees import Trees
from opencity.analysis.learning.uncertainty import AreaOfApplicability, Interval, Sizes, Support
from opencity.analysis.learning.views import Views, check_views
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.arrays import load_arrays, save_arrays
from opencity.reporting import Reporter

FORMAT = 2
"""A model that needs nothing new is saved in format 1, which earlier releases read."""
_HEADER = {"kind", "field", "classes", "encoding", "pooling", "interval", "familiar_distance", "findings"}
_KINDS: dict[str, type[FittedModel]] = {
    "linear": Linear,
    "neighbours": Neighbours,
    "trees": Trees,
    "squared": Squared,
}


@dataclass(frozen=True)
class TrainedModel:
    model: FittedModel
    field: str
    classes: tuple[str, ...]
    """It is empty where the model predicts a number."""
    encoding: Encoding
    views: list[Views]
    """These are the views of the clouds that it learnt from."""
    pooling: InputPooling
    cell_size: float | None
    """It is given where the model learnt from raster cells."""
    interval: Interval | None
    applicability: AreaOfApplicability
    cv_summary: dict[str, Any]
    """It says what its validation showed."""
    support: Support | None = None
    """It is None for footprints, and where a saved model does not state it."""
    sizes: Sizes | None = None
    """It is given where size is among the inputs."""
    of_buildings: bool = False
    """It says whether the labelled features were buildings, or lay on them."""

    @property
    def inputs(self) -> Inputs:
        return self.pooling.inputs

    @property
    def title(self) -> str:
        return f"{'Probability of' if self.cell_size else 'Predicted'} {self.field}"

    def check(self, clouds: Sequence[StoredCloud], name: str, reporter: Reporter) -> None:
        """Refuse clouds that the model, which messages call `name`, does not apply to."""
        for cloud in clouds:
            round_it = [WHOLE_VIEWS, *cloud.levels(None)] if SURROUNDINGS in self.inputs else []
            check_applies(self.encoding, sorted({*self.pooling.levels, *round_it}), cloud, name, reporter)
            check_views(self.views, cloud, name)
            if HEIGHT in self.inputs and not PointDescriptors.of(cloud, reporter).has_heights:
                raise OpenCityError(
                    cloud.path,
                    f"it has no heights of buildings or trees, and {name} learnt from heights",
                    "Build it from a mesh or with a surface model, or learn again and leave out height "
                    "(--without).",
                )

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return (n, 3) a number with its interval's ends, or (n, 2) a class's place with its probability."""
        estimates = self.model(rows)
        if self.interval is None:
            return np.column_stack([estimates.argmax(axis=1), estimates.max(axis=1)])
        return np.column_stack([estimates[:, 0], *self.interval.ends(estimates[:, 0])])


def save_model(trained: TrainedModel, path: Path) -> None:
    """Write a `.npz` file: the model's arrays, the training rows' directions, and a header of JSON."""
    is_plain = trained.inputs.is_image_alone and not isinstance(trained.model, Squared)
    header = {
        "opencity_model": 1 if is_plain else FORMAT,
        "kind": next(name for name, kind in _KINDS.items() if type(trained.model) is kind),
        "field": trained.field,
        "classes": trained.classes,
        "encoding": asdict(trained.encoding),
        "views": list(map(asdict, trained.views)),
        "pooling": {
            "levels": trained.pooling.levels,
            "radius": trained.pooling.radius,
            "cell_size": trained.cell_size,
        },
        "interval": trained.interval and asdict(trained.interval),
        "familiar_distance": trained.applicability.distance,
        "findings": trained.cv_summary,
        "support": trained.support and asdict(trained.support),
        "inputs": {"names": trained.inputs.names, "metres": trained.inputs.metres},
        "sizes": trained.sizes and asdict(trained.sizes),
        "of_buildings": trained.of_buildings,
    }
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    save_arrays(path, {"header": text, "familiar": trained.applicability.embeddings, **vars(trained.model)})


def load_model(path: Path) -> TrainedModel:
    header = _read_header(path)
    kind = _KINDS[header["kind"]]
    arrays = _read_arrays(path, ["familiar", *(field.name for field in fields(kind))])
    familiar = AreaOfApplicability(arrays.pop("familiar"), header["familiar_distance"])
    pooling = header["pooling"]
    stated = header.get("inputs", {"names": INPUTS[:1], "metres": 0})
    inputs = Inputs(familiar.embeddings.shape[1], tuple(stated["names"]), stated["metres"])
    encoding = Encoding(**header["encoding"])
    views = [Views(**it) for it in header.get("views", [{"lattices": encoding.settings.get("lattices")}])]
    surfaces = "top" if pooling["cell_size"] else "all"
    return TrainedModel(
        kind(**arrays),
        header["field"],
        tuple(header["classes"]),
        encoding,
        views,
        InputPooling(pooling["levels"], pooling["radius"], surfaces, inputs=inputs),
        pooling["cell_size"],
        header["interval"] and Interval(**header["interval"]),
        familiar,
        header["findings"],
        Support(**header["support"]) if header.get("support") else None,
        Sizes(**header["sizes"]) if header.get("sizes") else None,
        header.get("of_buildings", False),
    )


def _read_header(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise OpenCityError(path, "there is no such file", "Check the path.")
    text = _read_arrays(path, ["header"])["header"].tobytes()
    try:
        header = json.loads(text)
    except ValueError as error:
        raise _no_model(path) from error
    if not isinstance(header, dict) or not isinstance(version := header.get("opencity_model"), int):
        raise _no_model(path)
    if version > FORMAT:
        raise OpenCityError(path, f"this model has the newer format {version}", "Update OpenCity.")
    needed = _HEADER | ({"inputs", "sizes"} if version > 1 else set())
    if needed - set(header) or header["kind"] not in list(_KINDS):
        raise _no_model(path)
    return header


def _read_arrays(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    try:
        return load_arrays(path, names)
    except OpenCityError as error:
        if isinstance(cause := error.__cause__, PermissionError):
            raise OpenCityError(
                path, f"it cannot be read ({cause.strerror})", "Check its permissions."
            ) from error
        raise _no_model(path) from error


def _no_model(path: Path) -> OpenCityError:
    return OpenCityError(path, "this is not a whole saved model", "Choose a file that predict saved.")
