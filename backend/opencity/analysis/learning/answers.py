"""A model's answers for every row of a layer, as columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from opencity.analysis.learning.clouds import Placed
from opencity.analysis.learning.predictor import Predictor
from opencity.analysis.learning.training import Training
from opencity.reporting import Reporter


@dataclass(frozen=True)
class Answers:
    placed: Placed
    columns: dict[str, np.ndarray]
    """By the end of their names. Rows with no points are masked, or None."""
    covered: np.ndarray
    trained_on: np.ndarray
    unfamiliar: np.ndarray


def answer_rows(
    predictor: Predictor,
    placed: Placed,
    training: Training | None,
    reporter: Reporter,
    start: float,
    end: float,
) -> Answers:
    count, names = len(placed.layer), ("", "_probability") if predictor.classes else ("", "_low", "_high")
    answers, unfamiliar = np.zeros((count, len(names))), np.zeros(count, bool)
    for found in placed.pool(
        predictor.pooling, np.flatnonzero(placed.near), reporter, "Predicting", start, end
    ):
        answers[found.rows] = predictor.answer(found.features)
        unfamiliar[found.rows] = predictor.familiar.excludes(found.features)
    covered = placed.points > 0
    if not covered.any():
        raise placed.apart()
    trained_on = _trained_on(placed, training) & covered
    if training and training.placed is placed:
        unfamiliar &= ~trained_on
    if predictor.support and predictor.support.is_points:
        # A whole building, walls and all, is unlike any spot on a roof, so compare a spot with the spots.
        rows = np.flatnonzero(unfamiliar & (shapely.get_dimensions(placed.shapes[0]) == 2))
        if len(rows):
            for found in placed.centres().pool(predictor.pooling, rows, reporter, "Predicting", end, end):
                unfamiliar[found.rows] = predictor.familiar.excludes(found.features)
    columns = dict(zip(names, answers.T, strict=True))
    columns |= {"_training": trained_on, "_unfamiliar": unfamiliar, "_points": placed.points}
    if predictor.classes:
        columns[""] = _typed(predictor.classes)[columns[""].astype(int)]
    return Answers(
        placed,
        {name: np.ma.array(values, mask=~covered) for name, values in columns.items()},
        covered,
        trained_on,
        unfamiliar,
    )


def _trained_on(placed: Placed, training: Training | None) -> np.ndarray:
    """Where another layer held the labels, the rows that one of them lies in."""
    flags = np.zeros(len(placed.layer), bool)
    if training and training.placed is placed:
        flags[training.rows] = True
    elif training:
        for shapes, labelled in zip(placed.shapes, training.placed.shapes, strict=True):
            inner = shapely.point_on_surface(labelled[training.rows])
            flags[shapely.STRtree(inner).query(shapes, "dwithin", 0.01)[0]] = True
    return flags


def _typed(classes: Sequence[str]) -> np.ndarray:
    """Categories that are whole numbers, or true and false, go out as such."""
    if tuple(classes) == ("false", "true"):
        return np.array([False, True])
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.ASCII) for name in classes):
        return np.array([int(name) for name in classes])
    return np.array(classes, object)
