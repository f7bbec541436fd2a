"""The page that `evaluate` writes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opencity.analysis.metrics import bin_edges, bin_of, confusion
from opencity.analysis.report import plots
from opencity.analysis.truth import Comparison
from opencity.io.html import Page, readable

_FEW = 30


def evaluation_page(report: Mapping[str, Any], comparison: Comparison, estimates: np.ndarray) -> Page:
    page = Page(f"{report['title'] or report['raster']} against “{report['truth']}”")
    if report["caveat"]:
        page.text(report["caveat"], "warning")
    sampled = (
        f", drawn at random from {report['available']:,}" if report["available"] > report["count"] else ""
    )
    page.text(f"{report['raster']} was compared at {report['count']:,} {report['by']}s{sampled}.")
    if report["count"] < _FEW:
        page.text("With so few, chance alone can give good or bad figures.", "warning")
    if comparison.binary:
        _separation(page, report, comparison)
    else:
        _errors(page, report, comparison, estimates)
    return page


def _separation(page: Page, report: Mapping[str, Any], comparison: Comparison) -> None:
    scores = comparison.pairs.scores
    truth = comparison.pairs.truth == 1
    threshold = report["threshold"]
    page.text(
        f"A true case scores higher than another {report['by']} in {report['roc_auc']:.1%} of all pairs "
        f"(ROC-AUC). Chance gives 50%. True cases are {truth.mean():.1%} of the {report['by']}s.",
        "verdict",
    )
    page.metrics({"This raster": report, "Dummy": report["dummy"]})
    at = "" if threshold is None else f" Accuracy is best when scores from {threshold:.5g} up count as true."
    page.text(
        "Accuracy and F1 are each at the threshold that suits this truth best, so expect a little less "
        f"elsewhere.{at} The dummy gives every place the same score.",
        "note",
    )
    page.picture(plots.roc(scores, truth), "The ROC curve. The dashed line is chance.")
    page.picture(plots.histograms(scores, truth, threshold), "The less the two overlap, the better.")
    misses = (scores >= (np.inf if threshold is None else threshold)).astype(float) - truth
    caption = "Mistakes at the best threshold: false alarms in red, missed cases in blue."
    page.picture(plots.residual_map(comparison.pairs.xy, misses, "Estimated − true"), caption)


def _errors(page: Page, report: Mapping[str, Any], comparison: Comparison, estimates: np.ndarray) -> None:
    scores = comparison.pairs.scores
    truth = comparison.pairs.truth
    matched = report["quantile_matched"]
    better = "less" if report["mae"] < report["dummy"]["mae"] else "no less"
    page.text(
        f"The rank correlation (Spearman) is {readable(report['spearman'])}, where 1 is the same order, "
        f"0 is none and −1 the reverse. The mean error is {readable(report['mae'])}, which is {better} than "
        f"the {readable(report['dummy']['mae'])} of guessing the median everywhere.",
        "verdict",
    )
    page.metrics({"This raster": report, "Dummy": report["dummy"]})
    units = (
        f"For all but Spearman, scores were matched to this same truth by {report['bins']} quantiles."
        if matched
        else "The values were taken as they are. If they were fitted to this truth, the figures flatter them."
    )
    page.text(
        f"{units} F1 is the mean over the truth's quantile bins. MAPE leaves out true zeros. The dummy "
        "picks bins at random, and guesses the median for MAE and MAPE and the mean for RMSE.",
        "note",
    )
    labels = report["truth"], "Score" if matched else "Estimate"
    page.picture(plots.scatter(truth, scores, labels, not matched), f"Each dot is a {report['by']}.")
    edges = bin_edges(truth, report["bins"])
    counts = confusion(bin_of(estimates, edges), bin_of(truth, edges), len(edges) + 1)
    page.picture(plots.confusion(counts, plots.bin_names(edges)), "The confusion matrix over quantile bins.")
    caption = "Residuals: too high in red, too low in blue."
    page.picture(plots.residual_map(comparison.pairs.xy, estimates - truth, "Estimated − true"), caption)
