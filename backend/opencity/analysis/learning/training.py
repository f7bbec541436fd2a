"""From labelled shapes to a validated model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.analysis.labels.spelling import text_of
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.clouds import Encoding, Placed
from opencity.analysis.learning.findings import findings
from opencity.analysis.learning.learners import Learner
from opencity.analysis.learning.pooling import Pooling
from opencity.analysis.learning.predictor import Predictor
from opencity.analysis.learning.support import Support
from opencity.analysis.learning.trust import Familiar, Interval
from opencity.analysis.learning.validation import FOLDS, Samples, Validation, validate
from opencity.errors import OpenCityError
from opencity.reporting import Reporter

MIN_LABELS = 10
MAX_LABELS = 20_000
"""Beyond this many, a uniform sample is learnt from."""
END = 0.7
"""The share of a run's progress that training takes."""
POOLED = 0.3
"""And the share that is done once the cloud has been read."""


@dataclass(frozen=True)
class Training:
    predictor: Predictor
    validation: Validation
    placed: Placed
    rows: np.ndarray
    """The rows of `placed` that were learnt from."""

    def maps(self) -> list[tuple[str, np.ndarray]]:
        """Each cloud's name, and the labels' positions in its CRS: NaN for those that lie on another."""
        clouds = enumerate(self.placed.clouds)
        return [(cloud.path.name, self.placed.map_positions(self.rows, number)) for number, cloud in clouds]


def train(
    placed: Placed,
    field: str,
    labels: Labels,
    pooling: Pooling,
    support: Support | None,
    candidates: Sequence[Learner],
    seed: int,
    reporter: Reporter,
) -> Training:
    rows, features = _labelled_features(placed, labels, pooling, seed, reporter)
    known, positions = _present(labels.take(rows)), placed.positions(rows)
    subject = f"{placed.layer.path}, field {field}"
    check_labels(subject, known, " on the cloud")
    if (places := len(np.unique(positions.round(), axis=0))) < FOLDS:
        raise OpenCityError(
            subject, f"its labels lie at only {places} places", f"Spread them over {FOLDS} or more."
        )
    samples = Samples.clustered(features, known, positions, seed)
    validation = validate(samples, candidates, seed, reporter, POOLED, END)
    predictor = Predictor(
        validation.learner.fit(features, known),
        field,
        known.classes,
        Encoding.of(placed.clouds[0]),
        pooling,
        None if known.classes else Interval.fit(validation.held_out()[:, 0], known.values),
        Familiar.fit(features, samples.folds),
        findings(validation),
        support,
    )
    return Training(predictor, validation, placed, rows)


def _labelled_features(
    placed: Placed, labels: Labels, pooling: Pooling, seed: int, reporter: Reporter
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(labels.known & placed.near)
    if len(rows) > MAX_LABELS:
        reporter.info(f"Learning from {MAX_LABELS:,} of the {len(rows):,} labels, drawn at random.")
        rows = np.sort(np.random.default_rng(seed).choice(rows, MAX_LABELS, replace=False))
    features = np.zeros((len(rows), placed.clouds[0].manifest.model.dimensions), np.float32)
    for found in placed.pool(pooling, rows, reporter, "Reading the labelled places", 0, POOLED):
        features[np.searchsorted(rows, found.rows)] = found.features
    seen = placed.points[rows] > 0
    if lost := int((labels.known & ~placed.near).sum() + (~seen).sum()):
        reporter.info(f"{lost:,} labels lie off the cloud and are left out.")
    return rows[seen], features[seen]


def _present(labels: Labels) -> Labels:
    """Without the classes that no row has."""
    if not labels.classes:
        return labels
    present, values = np.unique(labels.values.astype(int), return_inverse=True)
    return Labels(values.astype(float), tuple(labels.classes[place] for place in present))


def check_labels(subject: str, labels: Labels, where: str = "") -> None:
    """Refuse too few labels, or labels that are all alike."""
    values = labels.values[labels.known]
    if len(values) < MIN_LABELS:
        remedy = f"At least {MIN_LABELS} are needed, and 50 or more are advisable."
        raise OpenCityError(subject, f"it has only {len(values)} labels{where}", remedy)
    if np.ptp(values) == 0:
        only = labels.classes[int(values[0])] if labels.classes else text_of(values[0])
        raise OpenCityError(subject, f"every label{where} is {only!r}", "Add labels with other values.")
