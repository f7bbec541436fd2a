"""The page that `predict` writes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencity.analysis.learning.training import Training
from opencity.analysis.report import plots
from opencity.io.html import Page

_MAX_MAPS = 6


def prediction_page(report: Mapping[str, Any], training: Training | None) -> Page:
    """With no `training` the model was a saved one, and `report` holds the findings saved with it."""
    page = Page(f"Prediction of “{report['field']}”")
    for line in report["cautions"]:
        page.text(line, "warning")
    for line in report["verdict"]:
        page.text(line, "verdict")
    page.text(f"The model ({report['model']}) learnt from {report['labels']:,} labels.")
    if report["rows"]:
        page.text(
            f"{report['covered']:,} of {report['rows']:,} features lie on the cloud and have a prediction."
        )
    if report["unfamiliar"]:
        page.text(f"Flagged as unlike anything learnt from, to check by eye: {report['unfamiliar']:,}.")
    _tables(page, report)
    page.heading("Held-out districts")
    if training:
        _held_out(page, report, training)
    _confusion_and_curve(page, report)
    return page


def _tables(page: Page, report: Mapping[str, Any]) -> None:
    methods = {
        "spatial": ("New districts", "Five clusters of labels were held out in turn."),
        "random": ("Gaps between labels", "The paper's protocol: five random draws of 30% for training."),
    }
    for name, (title, method) in methods.items():
        found = report[name]
        page.heading(f"{title} ({name})")
        page.metrics({"Model": found, "Coordinates only": found["coordinates"], "Dummy": found["dummy"]})
        metres = f"{found['metres_to_training']:,.0f} m"
        page.text(f"{method} Half of the test labels lay within {metres} of a training label.", "note")
    page.text(
        "The coordinates model averages the five nearest labels. The dummy is the best that can be done "
        "without looking at the place: the median or the commonest category of the labels that it is scored "
        "on. F1 is the mean over the categories, or over five quantile bins.",
        "note",
    )


def _held_out(page: Page, report: Mapping[str, Any], training: Training) -> None:
    labels = training.validation.samples.labels
    estimates = training.validation.held_out()
    folds = [fold | {"inputs": ", ".join(fold["inputs"])} for fold in report["spatial"]["folds"]]
    names = {
        "labels": "Labels",
        "model": "Model chosen",
        "inputs": "Inputs chosen",
        "error": _error_name(report),
        "coverage": "Coverage",
    }
    shown = [name for name in names if name in folds[0]]
    page.table(
        ["District", *map(names.__getitem__, shown)],
        ([n, *map(fold.get, shown)] for n, fold in enumerate(folds, 1)),
    )
    if labels.classes:
        residuals = 1 - (estimates * labels.targets()).sum(axis=1)
        legend = "1 − probability of the true category"
        meaning = "the redder, the more wrong"
    else:
        residuals = estimates[:, 0] - labels.values
        legend = "Predicted − true"
        meaning = "too high in red, too low in blue"
        picture = plots.scatter(
            labels.values, estimates[:, 0], (f"True {report['field']}", "Predicted"), True
        )
        page.picture(picture, "Predicted against true. On the dashed line the two agree.")
    for name, xy in training.maps()[:_MAX_MAPS]:
        if (here := ~np.isnan(xy[:, 0])).any():
            page.picture(
                plots.residual_map(xy[here], residuals[here], legend), f"Residuals on {name}: {meaning}."
            )


def _confusion_and_curve(page: Page, report: Mapping[str, Any]) -> None:
    matrix = report["confusion"]
    curve = report["learning_curve"]
    names = matrix.get("classes") or plots.bin_names(np.array(matrix["edges"]))
    page.picture(plots.confusion(np.array(matrix["counts"]), names), "The confusion matrix.")
    lines = {name.title(): [point[name] for point in curve] for name in ("model", "dummy")}
    picture = plots.curves(
        [point["labels"] for point in curve], lines, ("Training labels", _error_name(report))
    )
    page.picture(picture, "The learning curve. If it still falls at the right, more labels should help.")


def _error_name(report: Mapping[str, Any]) -> str:
    return "Brier score" if report["classes"] else "Mean error"
