"""A trained model with all that it needs to answer on any cloud, and the file that it is saved in."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from opencity.analysis.learning.models import FittedModel, Linear, Neighbours, Trees
from opencity.analysis.learning.pairing import Encoding, check_applies
from opencity.analysis.learning.uncertainty import AreaOfApplicability, Interval, Support
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.arrays import load_arrays, save_arrays
from opencity.reporting import Reporter

FORMAT = 1
_HEADER = {"kind", "field", "classes", "encoding", "pooling", "interval", "familiar_distance", "findings"}
_KINDS: dict[str, type[FittedModel]] = {"linear": Linear, "neighbours": Neighbours, "trees": Trees}


@dataclass(frozen=True)
class TrainedModel:
    model: FittedModel
    field: str
    classes: tuple[str, ...]
    """It is empty where the model predicts a number."""
    encoding: Encoding
    pooling: Pooling
    cell_size: float | None
    """It is given where the model learnt from raster cells."""
    interval: Interval | None
    applicability: AreaOfApplicability
    cv_summary: dict[str, Any]
    """It says what its validation showed."""
    support: Support | None = None
    """It is None for footprints, and where a saved model does not state it."""

    @property
    def title(self) -> str:
        return f"{'Probability of' if self.cell_size else 'Predicted'} {self.field}"

    def check(self, clouds: Sequence[StoredCloud], name: str, reporter: Reporter) -> None:
        """Refuse clouds that the model, which messages call `name`, does not apply to."""
        for cloud in clouds:
            check_applies(self.encoding, self.pooling.levels, cloud, name, reporter)

    def predict(self, embeddings: np.ndarray) -> np.ndarray:
        """Return (n, 3) a number with its interval's ends, or (n, 2) a class's place with its probability."""
        estimates = self.model(embeddings)
        if self.interval is None:
            return np.column_stack([estimates.argmax(axis=1), estimates.max(axis=1)])
        return np.column_stack([estimates[:, 0], *self.interval.ends(estimates[:, 0])])


def save_model(trained: TrainedModel, path: Path) -> None:
    """Write a `.npz` file: the model's arrays, the training rows' directions, and a header of JSON."""
    header = {
        "opencity_model": FORMAT,
        "kind": next(name for name, kind in _KINDS.items() if isinstance(trained.model, kind)),
        "field": trained.field,
        "classes": trained.classes,
        "encoding": asdict(trained.encoding),
        "pooling": {
            "levels": trained.pooling.levels,
            "radius": trained.pooling.radius,
            "cell_size": trained.cell_size,
        },
        "interval": trained.interval and asdict(trained.interval),
        "familiar_distance": trained.applicability.distance,
        "findings": trained.cv_summary,
        "support": trained.support and asdict(trained.support),
    }
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    save_arrays(path, {"header": text, "familiar": trained.applicability.embeddings, **vars(trained.model)})


def load_model(path: Path) -> TrainedModel:
    header = _read_header(path)
    kind = _KINDS[header["kind"]]
    arrays = _read_arrays(path, ["familiar", *(field.name for field in fields(kind))])
    familiar = AreaOfApplicability(arrays.pop("familiar"), header["familiar_distance"])
    pooling = header["pooling"]
    return TrainedModel(
        kind(**arrays),
        header["field"],
        tuple(header["classes"]),
        Encoding(**header["encoding"]),
        Pooling(pooling["levels"], pooling["radius"], "top" if pooling["cell_size"] else "all"),
        pooling["cell_size"],
        header["interval"] and Interval(**header["interval"]),
        familiar,
        header["findings"],
        Support(**header["support"]) if header.get("support") else None,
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
    if _HEADER - set(header) or header["kind"] not in list(_KINDS):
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
