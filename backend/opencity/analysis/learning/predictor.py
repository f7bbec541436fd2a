"""A trained model with all that it needs to answer on any cloud, and the file that it is saved in."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from opencity.analysis.learning.clouds import Encoding
from opencity.analysis.learning.models import Linear, Model, Neighbours, Trees
from opencity.analysis.learning.pooling import Pooling
from opencity.analysis.learning.support import Support
from opencity.analysis.learning.trust import Familiar, Interval
from opencity.cloud.arrays import load_arrays, save_arrays
from opencity.errors import OpenCityError

FORMAT = 1
_HEADER = {"kind", "field", "classes", "encoding", "pooling", "interval", "familiar_distance", "findings"}
_KINDS: dict[str, type[Model]] = {"linear": Linear, "neighbours": Neighbours, "trees": Trees}


@dataclass(frozen=True)
class Predictor:
    model: Model
    field: str
    classes: tuple[str, ...]
    """Empty where the model predicts a number."""
    encoding: Encoding
    pooling: Pooling
    interval: Interval | None
    familiar: Familiar
    findings: dict[str, Any]
    """What its validation showed."""
    support: Support | None = None
    """None for footprints, and where a saved model does not state it."""

    @property
    def title(self) -> str:
        return f"{'Probability of' if self.pooling.cell_size else 'Predicted'} {self.field}"

    def answer(self, features: np.ndarray) -> np.ndarray:
        """(n, 3) a number with its interval's ends, or (n, 2) a class's place with its probability."""
        estimates = self.model(features)
        if self.interval is None:
            return np.column_stack([estimates.argmax(axis=1), estimates.max(axis=1)])
        return np.column_stack([estimates[:, 0], *self.interval.ends(estimates[:, 0])])


def save_predictor(predictor: Predictor, path: Path) -> None:
    """A `.npz` file: the model's arrays, the training rows' directions, and a header of JSON."""
    header = {
        "opencity_model": FORMAT,
        "kind": next(name for name, kind in _KINDS.items() if isinstance(predictor.model, kind)),
        "field": predictor.field,
        "classes": predictor.classes,
        "encoding": asdict(predictor.encoding),
        "pooling": asdict(predictor.pooling),
        "interval": predictor.interval and asdict(predictor.interval),
        "familiar_distance": predictor.familiar.distance,
        "findings": predictor.findings,
        "support": predictor.support and asdict(predictor.support),
    }
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    save_arrays(path, {"header": text, "familiar": predictor.familiar.features, **vars(predictor.model)})


def load_predictor(path: Path) -> Predictor:
    header = _read_header(path)
    kind = _KINDS[header["kind"]]
    arrays = _read_arrays(path, ["familiar", *(field.name for field in fields(kind))])
    familiar = Familiar(arrays.pop("familiar"), header["familiar_distance"])
    return Predictor(
        kind(**arrays),
        header["field"],
        tuple(header["classes"]),
        Encoding(**header["encoding"]),
        Pooling(**header["pooling"]),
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
