"""`evaluate`: how well a raster agrees with the truth, beside what a dummy achieves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from opencity.analysis import metrics
from opencity.analysis.bands import UNITS_TAG, Band, open_band
from opencity.analysis.labels.reading import LabelOptions
from opencity.analysis.metrics import Metrics
from opencity.analysis.options import check_range
from opencity.analysis.quantiles import QuantileMatch
from opencity.analysis.report.evaluation import evaluation_page
from opencity.analysis.report.files import ReportFiles
from opencity.analysis.truth import Comparison, Truth
from opencity.defaults import defaults
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter

_DEFAULTS = defaults("evaluate")


@dataclass(frozen=True)
class Evaluation:
    report: Path
    html: Path
    metrics: Metrics
    dummy: Metrics
    count: int
    """How many cells or features were compared."""


def evaluate(
    raster: PathLike,
    vector: PathLike,
    output: PathLike,
    *,
    field: str | None = None,
    layer: str | None = None,
    positive: str | None = None,
    events: bool = False,
    sigma: float = _DEFAULTS["sigma"],
    by: str | None = None,
    area: PathLike | None = None,
    band: int = _DEFAULTS["band"],
    bins: int = _DEFAULTS["bins"],
    same_units: bool = False,
    html: PathLike | None = None,
    reporter: Reporter | None = None,
    **labels: Unpack[LabelOptions],
) -> Evaluation:
    """Hold `raster` against `vector`, and write the metrics to `output` as JSON and beside it as HTML.

    With no `field` the polygons are footprints. `positive` is the category that high scores should mean.
    With `events` the points become a density, `sigma` metres wide, and `field` counts the events at each.
    `by` is cell or feature, and `area` holds polygons that limit the comparison. Scores are matched to the
    truth's units by `bins` quantiles, unless `same_units` is set or `calibrate` or `predict` made the raster.
    """
    reporter = reporter or TerminalReporter()
    files = ReportFiles.checked(output, html)
    check_range("bins", bins, 2, _DEFAULTS["max_bins"])
    truth = Truth(vector, layer, field, labels, by, area, positive, sigma if events else None)
    with open_band(raster, band) as values:
        comparison = truth.compare(values, reporter, 0.8)
    scores, known = comparison.pairs.scores, comparison.pairs.truth
    matched = not (comparison.binary or same_units or UNITS_TAG in values.tags)
    estimates = QuantileMatch.fit(scores, known, bins)(scores) if matched else scores
    if comparison.binary:
        found, dummy = metrics.separation(scores, known == 1), metrics.dummy_separation(known == 1)
    else:
        found = metrics.errors(estimates, known, bins) | {"spearman": metrics.spearman(scores, known)}
        dummy = metrics.dummy_errors(known, bins)
    report = {
        **found,
        "dummy": dummy,
        **_context(values, comparison),
        "bins": bins,
        "quantile_matched": matched,
    }
    reporter.progress("Writing the report", 0.8)
    files.write(report, evaluation_page(report, comparison, estimates))
    reporter.progress("Writing the report", 1)
    return Evaluation(files.json, files.html, found, dummy, len(scores))


def _context(band: Band, comparison: Comparison) -> dict[str, Any]:
    return {
        "raster": band.path.name,
        "title": band.tags.get("TITLE"),
        "caveat": band.tags.get("CAVEAT"),
        "truth": comparison.name,
        "by": comparison.by,
        "count": len(comparison.pairs.truth),
        "available": comparison.pairs.available,
    }
