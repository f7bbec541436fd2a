"""Which inputs and phrases validation may choose among: those that the user allows and the clouds have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.descriptors import BUILDING, PointDescriptors
from opencity.analysis.learning.design import Design
from opencity.analysis.learning.inputs import (
    COVER_SHARES,
    HEIGHT,
    INPUTS,
    PHRASES,
    SIZE,
    SURROUNDINGS,
    Inputs,
)
from opencity.analysis.learning.surroundings import WHOLE_VIEWS
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring.covers import land_covers, phrase_vectors
from opencity.scoring.phrases import Phrases
from opencity.scoring.query import Query

_PRESETS = "population-density", "property-value", "building-age"
"""Where the user gives no phrase, a model of a number starts from these."""
_LINEAR = "auto", "linear"
_IMAGE_ALONE = "knn", "dummy"
_LEAST_SIZE_SPREAD = 0.05
"""Sizes whose logarithms differ by less, as those of a grid's squares do, would only reveal the place."""
_BUILT_LABELS = 0.6
"""Labels are buildings if half of them have at least this share of building."""


@dataclass(frozen=True)
class TrainingConfig:
    """How to learn."""

    model: str
    phrases: Phrases
    levels: Sequence[int] | None
    radius: float
    seed: int
    without: Sequence[str]
    surroundings: float

    def __post_init__(self) -> None:
        if self.phrases.texts and self.model not in _LINEAR:
            raise OpenCityError(
                "--prompts", f"the model {self.model} does not use them", "Choose auto or linear."
            )
        if self.phrases.texts and PHRASES in self.without:
            raise OpenCityError(
                "--prompts", "phrases are also left out (--without)", "Choose one of the two."
            )


def readable_inputs(
    clouds: Sequence[StoredCloud], config: TrainingConfig, by_cell: bool, reporter: Reporter
) -> Inputs:
    """Return the inputs to read. Covers are always among them, as they tell whether labels are buildings."""
    inputs = Inputs(clouds[0].dimensions, INPUTS, config.surroundings).without(config.without)
    if config.model in _IMAGE_ALONE:
        inputs = inputs.only(())
    if by_cell:
        inputs = inputs.without([SIZE])
    if any(WHOLE_VIEWS not in cloud.manifest.levels for cloud in clouds):
        inputs = inputs.without([SURROUNDINGS])
    try:
        phrase_vectors(clouds[0], land_covers(), reporter)
    except OpenCityError as error:
        reporter.warn(
            f"Cover shares, height and phrases are left out, for want of the model. {error.message}"
        )
        return inputs.without([COVER_SHARES, HEIGHT])
    have_heights = [PointDescriptors.of(cloud, reporter).has_heights for cloud in clouds]
    return inputs.without([] if all(have_heights) else [HEIGHT]).with_also(COVER_SHARES)


def offered_inputs(rows: np.ndarray, read: Inputs, config: TrainingConfig) -> Inputs:
    """Return those inputs of the labelled `rows` that a model may use."""
    offered = read.only(()) if config.model in _IMAGE_ALONE else read.without(config.without)
    if SIZE in offered and read.part(rows, "sizes").std(axis=0).max() < _LEAST_SIZE_SPREAD:
        return offered.without([SIZE])
    return offered


def phrase_directions(
    cloud: StoredCloud,
    levels: Sequence[int],
    config: TrainingConfig,
    read: Inputs,
    labels: Labels,
    reporter: Reporter,
) -> np.ndarray | None:
    """Return (k, dimensions): the user's phrases and what sets each apart, or else the presets' contrasts."""
    if config.phrases.texts:
        vectors = config.phrases.vectors(cloud, levels, reporter)
        return np.vstack([vectors, vectors - vectors.mean(axis=0)]) if len(vectors) > 1 else vectors
    if labels.classes or config.model not in _LINEAR or PHRASES in config.without or COVER_SHARES not in read:
        return None
    contrasts = []
    for query in (Query.of(preset=name) for name in _PRESETS):
        positive, negative = np.split(query.vectors(cloud, levels, reporter), [len(query.positive)])
        contrasts.append(positive.mean(axis=0) - negative.mean(axis=0))
    return np.array(contrasts)


def offer_summary(design: Design, config: TrainingConfig) -> dict[str, Any]:
    """Return what the report says of the offer."""
    summary: dict[str, Any] = {
        "inputs_tried": [*design.inputs.names, *[PHRASES] * (design.phrases is not None)]
    }
    if SURROUNDINGS in design.inputs:
        summary["surroundings"] = design.inputs.metres
    if config.phrases.texts:
        summary |= {"prompts": list(config.phrases.texts), "language": config.phrases.language}
    return summary


def are_buildings(rows: np.ndarray, read: Inputs, labels: Labels) -> bool:
    """Return whether the labelled `rows` lie on buildings: those of every category, where there are some."""
    if COVER_SHARES not in read:
        return False
    shares = read.part(rows, "covers")[:, BUILDING]
    groups = [shares[labels.values == place] for place in range(len(labels.classes))] or [shares]
    return all(np.median(group) >= _BUILT_LABELS for group in groups)
