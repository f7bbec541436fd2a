"""The views that a model has learnt from, and the refusal of a cloud that has others.

Other views move all of a cloud's embeddings, and a model's predictions with them, while its intervals stay
as narrow as before. `benchmarks/pairings.py` measures that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.options import packaged

_ENOUGH_LABELS = 50
_ENOUGH_SHARE = 0.25
"""Among clouds of several views, a model learns those that have so many labels, or this share of all."""


@dataclass(frozen=True)
class Views:
    """From which directions and at which scales a cloud saw each place."""

    lattices: dict[str, Any] | None
    """A cloud of 0.1.0 lists those of every kind of source, and a later one its own. The paper's has none."""
    draft: bool = False

    @staticmethod
    def of(cloud: StoredCloud) -> "Views":
        return Views(cloud.manifest.settings.get("lattices"), cloud.manifest.draft)

    def in_words(self) -> str:
        recorded = list((self.lattices or {}).values())
        if len(recorded) > 1:
            return "the views of OpenCity 0.1.0"
        kind = next((kind for kind, own in packaged("fast")["lattices"].items() if [own] == recorded), None)
        if kind is None:
            return "the views of another release"
        source = "a source with heights" if kind == "relief" else f"an orthophoto of {kind} resolution"
        return f"the {'draft' if self.draft else 'full'} views of {source}"


def learnt_views(clouds: Sequence[StoredCloud], homes: np.ndarray) -> list[Views]:
    """Return the views of `clouds`, and refuse any with few labels. `homes` has each label's cloud."""
    views = list(map(Views.of, clouds))
    firsts = np.array([views.index(own) for own in views])
    counts = np.bincount(firsts[homes], minlength=len(views))
    needed = min(_ENOUGH_LABELS, int(np.ceil(_ENOUGH_SHARE * len(homes))))
    for first in np.unique(firsts):
        if counts[first] < needed:
            usual = views[counts.argmax()]
            raise OpenCityError(
                clouds[first].path,
                f"it has {views[first].in_words()}, on which only {counts[first]} labels lie. A model that "
                f"learns mostly from {usual.in_words()} gives shifted predictions there",
                _finishing(views[first], [usual]) or f"Leave it out, or label {needed} features on it.",
            )
    return [views[first] for first in np.unique(firsts)]


def check_views(learnt: Sequence[Views], cloud: StoredCloud, name: str) -> None:
    """Refuse a `cloud` whose views the model called `name` has not learnt from."""
    if (own := Views.of(cloud)) not in learnt:
        raise OpenCityError(
            cloud.path,
            f"it has {own.in_words()}, and {name} learnt from {' and '.join(map(Views.in_words, learnt))}. "
            "Its predictions would shift",
            _finishing(own, learnt)
            or "Learn again from labels on this cloud, or on one of a like source, built with this release.",
        )


def _finishing(own: Views, others: Sequence[Views]) -> str | None:
    """Return the remedy for a draft that would have the views of `others` once it is finished."""
    return "Finish it: run its build again without --draft." if Views(own.lattices) in others else None
