"""From the shares of a question's answers to columns, with the examples of options read from a layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.analysis.labels.spelling import folded
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.io.layers import read_layer
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.answers import Options
from opencity.scoring.places import Places
from opencity.scoring.question import Question


@dataclass(frozen=True)
class AnswerShares:
    """How likely each answer is for each feature."""

    names: Sequence[str]
    shares: np.ndarray
    """It holds (features, answers), with NaN for a feature that has none."""
    confidence: np.ndarray

    def columns(self, certainty: float) -> dict[str, np.ndarray]:
        """Return the likeliest answer where it reaches `certainty`, and the confidence."""
        answers = np.array(self.names, object)[np.nan_to_num(self.shares).argmax(axis=1)]
        answers[~(self.shares.max(axis=1).round(3) >= certainty)] = None
        return {"answer": answers, "confidence": self.confidence.round(3)}


def yes_or_no(yes: np.ndarray) -> AnswerShares:
    """Return the two answers for the shares of yes."""
    return AnswerShares(("yes", "no"), np.column_stack([yes, 1 - yes]), yes)


def choose_options(
    cloud: StoredCloud,
    question: Question,
    shapes: np.ndarray,
    examples: PathLike | None,
    field: str | None,
    radius: float,
    reporter: Reporter,
) -> AnswerShares:
    """Choose among the question's phrases. `field` of `examples` names one of them, or is empty."""
    options = Options(cloud, question, radius, reporter)
    if examples and field:
        layer = read_layer(examples, fields=[field])
        numbers = {folded(name): number for number, name in enumerate(options.names)}
        given = [folded(cell) for cell in layer.table[field]]
        for row, name in zip(layer.row_numbers, given, strict=True):
            if name and name not in numbers:
                cause = f"{name!r} in row {row} is none of the options"
                raise OpenCityError(
                    f"{layer.path}, field {field}", cause, f"Write one of: {', '.join(options.names)}."
                )
        if given and not any(given):
            remedy = f"Choose the field that holds one of: {', '.join(options.names)}."
            raise OpenCityError(f"{layer.path}, field {field}", "it is empty in every row", remedy)
        if rows := [row for row, name in enumerate(given) if name]:
            places = Places(str(layer.path), layer.title, layer.shapes_in(cloud.frame)[rows], ())
            options.learn(places, np.array([numbers[given[row]] for row in rows]), reporter)
    shares = options.shares(shapes, reporter)
    return AnswerShares(options.names, shares, shares.max(axis=1))
