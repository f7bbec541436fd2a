"""`evaluate` measures how well a raster agrees with the truth, beside what a dummy achieves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from opencity.analysis import metrics
from opencity.analysis.labels import LabelOptions
from opencity.analysis.metrics import Metrics, QuantileMatch
from opencity.analysis.report.evaluation import evaluation_page
from opencity.analysis.truth import Comparison, Truth
from opencity.analysis.zonal import open_band
from opencity.commands import command
from opencity.io.html import write_report
from opencity.io.names import LayerLike
from opencity.io.outputs import PathLike
from opencity.io.raster import UNITS_TAG, Raster
from opencity.options.table.layers import BAND
from opencity.options.table.measuring import BINS, SIGMA
from opencity.reporting import PROGRESS_BAR, Reporter


@dataclass(frozen=True)
class Evaluation:
    report: Path
    html: Path
    metrics: Metrics
    dummy: Metrics
    count: int
    """It says how many cells or features were compared."""


@command
def evaluate(
    raster: Raster | PathLike,
    vector: "LayerLike",
    output: PathLike,
    *,
    field: str | None = None,
    layer: str | None = None,
    positive: str | None = None,
    events: bool = False,
    sigma: float = SIGMA.default,
    by: str | None = None,
    area: "LayerLike | None" = None,
    band: int = BAND.default,
    bins: int = BINS.default,
    same_units: bool = False,
    html: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
    **labels: Unpack[LabelOptions],
) -> Evaluation:
    """Hold `raster` against `vector`, and write the metrics to `output` as JSON and beside it as HTML.

    With no `field` the polygons are footprints. Scores are matched to the truth's units by `bins` quantiles,
    unless `same_units` is set or `calibrate` or `predict` made the raster.

    Example:
        >>> opencity.evaluate(cloud.score("building"), buildings, "check.json").metrics["roc_auc"] > 0.5
        True
    """
    comparing, writing = reporter.split(4, 1)
    truth = Truth(vector, layer, field, labels, by, area, positive, sigma if events else None)
    with open_band(raster, band) as values:
        comparison = truth.compare(values, comparing)
    scores = comparison.pairs.scores
    known = comparison.pairs.truth
    matched = not (comparison.binary or same_units or UNITS_TAG in values.tags)
    estimates = QuantileMatch.fit(scores, known, bins)(scores) if matched else scores
    if comparison.binary:
        found = metrics.binary_metrics(scores, known == 1)
        dummy = metrics.dummy_binary_metrics(known == 1)
    else:
        found = metrics.regression_metrics(estimates, known, bins) | {
            "spearman": metrics.spearman(scores, known)
        }
        dummy = metrics.dummy_regression_metrics(known, bins)
    report = {
        **found,
        "dummy": dummy,
        **_context(values, comparison),
        "bins": bins,
        "quantile_matched": matched,
    }
    writing.progress("Writing the report", 0)
    files = write_report(output, html, report, evaluation_page(report, comparison, estimates))
    reporter.progress("Writing the report", 1)
    return Evaluation(*files, found, dummy, len(scores))


def _context(band: Raster, comparison: Comparison) -> dict[str, Any]:
    return {
        "raster": Path(band.name).name,
        "title": band.tags.get("TITLE"),
        "caveat": band.tags.get("CAVEAT"),
        "truth": comparison.name,
        "by": comparison.by,
        "count": len(comparison.pairs.truth),
        "available": comparison.pairs.available,
    }
