"""What validation may choose among, and the order in which it tries them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.design import Design, TreeColumns
from opencity.analysis.learning.inputs import PHRASES, Inputs
from opencity.analysis.learning.models import (
    FittedModel,
    fit_dummy,
    fit_logistic,
    fit_neighbours,
    fit_ridge,
    fit_roots,
)
from opencity.analysis.learning.trees import fit_trees

_PENALTIES = 10.0, 100.0, 1000.0, 10_000.0, 100_000.0
"""They are for standardised embeddings. With the last, little but descriptors and phrases counts."""
_USUAL_PENALTY = 1000.0
_LEAST_GAIN = 0.01
"""Each input besides the image must cut the error by this share."""
_STANDARD_ERRORS = 2
"""A gain over the first learner counts only beyond so many. Among few labels, some learner wins by luck."""


class Columns(Protocol):
    """The labelled rows, in the form that a learner takes."""

    @property
    def inputs(self) -> Inputs: ...

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...

    def unfolded(self, model: Any) -> FittedModel: ...


@dataclass(frozen=True, eq=False)
class Learner:
    name: str
    fit: Callable[[np.ndarray, Labels], FittedModel]
    columns: Columns | None = None
    """With none, it learns from each feature's own embedding as it is."""
    has_phrases: bool = False

    @property
    def inputs(self) -> list[str]:
        """Return the names of what it learns from, for a report."""
        names = self.columns.inputs.names if self.columns else Inputs.names
        return [*names, *[PHRASES] * self.has_phrases]


NEAREST = Learner("5 nearest neighbours", fit_neighbours)
DUMMY = Learner("dummy", fit_dummy)

Loss = Callable[[Learner], np.ndarray]
"""It gives a learner's error at each row, with that row's district held out."""


@dataclass(frozen=True)
class Candidates:
    """A few learners. The first is used unless validation shows another to be better."""

    learners: Sequence[Learner]
    is_slow: bool = False

    @property
    def has_choice(self) -> bool:
        return len(self.learners) > 1

    def best(self, loss: Loss) -> Learner:
        return _best(self.learners, loss)


@dataclass(frozen=True)
class _Recipe:
    inputs: Inputs
    has_phrases: bool
    penalty: float
    takes_roots: bool = False


class LinearSearch(Candidates):
    """Linear models, of which there are too many to try all, and some other learners.

    The usual one has the image and any phrases. The search starts from it and from all inputs, and then
    changes one thing at a time while that helps. Categories are searched with ridge regression, since
    logistic regression takes much longer.
    """

    def __init__(self, design: Design, is_categorical: bool, others: Sequence[Learner]) -> None:
        self._design = design
        self._is_categorical = is_categorical
        self._others = others
        self._learner = cache(self._make_learner)
        self._usual = _Recipe(design.inputs.only(()), design.phrases is not None, _USUAL_PENALTY)
        super().__init__([self._learner(self._usual, True)])

    @property
    def has_choice(self) -> bool:
        return True

    def best(self, loss: Loss) -> Learner:
        def cost(recipe: _Recipe) -> float:
            return _cost(self._learner(recipe, False), self._learner(self._usual, False), loss)

        whole = replace(self._usual, inputs=self._design.inputs)
        best = min(
            (replace(it, penalty=value) for it in (self._usual, whole) for value in _PENALTIES), key=cost
        )
        while cost(better := min(self._variants(best), key=cost)) < cost(best):
            best = better
        finalists = [best]
        if self._is_categorical:
            finalists = [replace(best, penalty=value) for value in _PENALTIES[:-1]]
        return _best([*(self._learner(it, True) for it in (self._usual, *finalists)), *self._others], loss)

    def _variants(self, recipe: _Recipe) -> Iterator[_Recipe]:
        offered = self._design.inputs
        for name in offered.names[1:]:
            yield replace(recipe, inputs=offered.only(set(recipe.inputs.names) ^ {name}))
        if self._design.phrases is not None:
            yield replace(recipe, has_phrases=not recipe.has_phrases)
        if not self._is_categorical:
            yield replace(recipe, takes_roots=not recipe.takes_roots)
        place = _PENALTIES.index(recipe.penalty)
        for value in _PENALTIES[max(place - 1, 0) : place + 2]:
            yield replace(recipe, penalty=value)

    def _make_learner(self, recipe: _Recipe, is_final: bool) -> Learner:
        if is_final and not self._is_categorical:
            return self._learner(recipe, False)
        fit = fit_logistic if is_final else fit_roots if recipe.takes_roots else fit_ridge
        name = f"linear{' on square roots' * recipe.takes_roots}, penalty {recipe.penalty:g}"
        columns = self._design.linear(recipe.inputs, recipe.has_phrases, recipe.penalty)
        return Learner(name, partial(fit, penalty=recipe.penalty), columns, recipe.has_phrases)


def candidates(model: str, design: Design, is_categorical: bool) -> Candidates:
    """Return the candidates for a choice of `--model`."""
    if model in ("auto", "linear"):
        return LinearSearch(design, is_categorical, [NEAREST] if model == "auto" else [])
    if model == "lightgbm":
        choices = dict.fromkeys([design.inputs.only(()), design.inputs])
        return Candidates([Learner("LightGBM", fit_trees, TreeColumns(design, it)) for it in choices], True)
    return Candidates([{"knn": NEAREST, "dummy": DUMMY}[model]])


def _best(learners: Sequence[Learner], loss: Loss) -> Learner:
    return min(learners, key=partial(_cost, usual=learners[0], loss=loss))


def _cost(learner: Learner, usual: Learner, loss: Loss) -> float:
    """Return an upper confidence limit on how much greater the error of `learner` is than the `usual`."""
    own, other = (loss(it) * (1 + _LEAST_GAIN) ** len(it.inputs) for it in (learner, usual))
    excess = own - other
    return float(excess.mean() + _STANDARD_ERRORS * excess.std() / np.sqrt(len(excess)))
