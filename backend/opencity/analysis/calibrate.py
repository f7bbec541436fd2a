"""`calibrate`: the paper's quantile matching, from scores to real units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from affine import Affine

from opencity.analysis.bands import UNITS_TAG, Band, open_band
from opencity.analysis.labels.reading import LabelOptions
from opencity.analysis.metrics import spearman
from opencity.analysis.options import check_range
from opencity.analysis.quantiles import QuantileMatch
from opencity.analysis.report.page import readable
from opencity.analysis.truth import Comparison, Truth
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.outputs import PathLike, check_output
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.geotiff import write_raster
from opencity.scoring.grid import Grid
from opencity.scoring.qml import ramp_style
from opencity.space import Frame

_DEFAULTS = defaults("evaluate")
_WEAK = 0.3


@dataclass(frozen=True)
class Calibration:
    raster: Path
    style: Path
    title: str
    edges: list[float]
    """The scores that part the quantiles."""
    values: list[float]
    """What each quantile becomes."""
    spearman: float
    """Between the scores and the reference values. Matching cannot improve it."""


def calibrate(
    raster: PathLike,
    vector: PathLike,
    output: PathLike,
    *,
    field: str,
    layer: str | None = None,
    by: str | None = None,
    area: PathLike | None = None,
    band: int = _DEFAULTS["band"],
    bins: int = _DEFAULTS["bins"],
    reporter: Reporter | None = None,
    **labels: Unpack[LabelOptions],
) -> Calibration:
    """Give each quantile of the scores the mean of the same quantile of `field` (the paper's appendix B.5).

    The quantiles are those at the reference features, and are then applied to every cell of `raster`.
    """
    reporter = reporter or TerminalReporter()
    path = check_output(output, [".tif", ".tiff"])
    check_range("bins", bins, 2, _DEFAULTS["max_bins"])
    with open_band(raster, band) as scores:
        found = Truth(vector, layer, field, {**labels, "kind": "number"}, by, area).compare(
            scores, reporter, 0.5
        )
        match, agreement = (
            QuantileMatch.fit(found.pairs.scores, found.pairs.truth, bins),
            _agreement(scores, found, bins),
        )
        title, cautions = (
            f"{found.name}, from {scores.tags.get('TITLE', scores.path.stem)}",
            _cautions(scores, agreement),
        )
        tags = (
            scores.tags | {"TITLE": title, UNITS_TAG: found.name} | ({"CAVEAT": cautions} if cautions else {})
        )
        tiles = reporter.track(scores.tiles(), "Writing", 0.5, 0.9)
        blocks = ((window, match(scores.read(window))[None]) for window in tiles)
        ends = float(match.values[0]), float(match.values[-1])
        legend = ramp_style(*ends, [readable(end) for end in ends])
        style = write_raster(path, _GridOf.band(scores), blocks, [found.name], tags, legend, "nearest")
    reporter.progress("Writing", 1)
    if cautions:
        reporter.warn(cautions)
    return Calibration(path, style, title, match.edges.tolist(), match.values.tolist(), agreement)


def _agreement(scores: Band, found: Comparison, bins: int) -> float:
    if (count := len(found.pairs.truth)) < bins:
        cause = f"only {count} reference values lie on it, for {bins} quantiles"
        raise OpenCityError(scores.path, cause, "Give more values, or ask for fewer quantiles.")
    if (agreement := spearman(found.pairs.scores, found.pairs.truth)) is None:
        raise OpenCityError(
            scores.path, "it has one score at all the reference values", "Choose another raster."
        )
    if agreement < 0:
        trend = f"its scores fall as {found.name} rises (Spearman {agreement:.2f})"
        cause = f"{trend}, so the result would be reversed"
        raise OpenCityError(scores.path, cause, "Score again with the positive and negative phrases swapped.")
    return agreement


def _cautions(scores: Band, agreement: float) -> str:
    weak = (
        f"The scores hardly follow the reference values (Spearman {agreement:.2f})."
        if agreement < _WEAK
        else ""
    )
    return f"{scores.tags.get('CAVEAT', '')} {weak}".strip()


@dataclass(frozen=True)
class _GridOf(Grid):
    """The cells of any raster, which need be neither snapped nor north up."""

    stored: Affine

    @staticmethod
    def band(band: Band) -> "_GridOf":
        return _GridOf(
            Frame(band.crs), abs(band.transform.a), "", 0, 0, band.width, band.height, band.transform
        )

    @property
    def transform(self) -> Affine:
        return self.stored
