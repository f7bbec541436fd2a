"""From the shares of a question's answers to columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.analysis.choices import read_choices
from opencity.cloud.reader import StoredCloud
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.answers import Options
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
    if choices := read_choices(cloud, examples, field, options.names):
        options.learn(choices, reporter)
    shares = options.shares(shapes, reporter)
    return AnswerShares(options.names, shares, shares.max(axis=1))
