"""`calibrate` turns scores into real units by the paper's quantile matching."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from opencity.analysis.labels import LabelOptions
from opencity.analysis.metrics import QuantileMatch, spearman
from opencity.analysis.truth import Comparison, Truth
from opencity.analysis.zonal import open_band
from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.html import readable
from opencity.io.names import LayerLike
from opencity.io.outputs import PathLike
from opencity.io.qml import ramp_style
from opencity.io.raster import UNITS_TAG, Raster
from opencity.options.table.layers import BAND
from opencity.options.table.measuring import BINS
from opencity.reporting import PROGRESS_BAR, Reporter

_WEAK = 0.3


@dataclass(frozen=True)
class Calibration:
    raster: Path
    style: Path
    title: str
    edges: list[float]
    """This holds the scores that part the quantiles."""
    values: list[float]
    """It says what each quantile becomes."""
    spearman: float
    """It is the correlation between the scores and the reference values. Matching cannot improve it."""


@command
def calibrate(
    raster: Raster | PathLike,
    vector: "LayerLike",
    output: PathLike,
    *,
    field: str,
    layer: str | None = None,
    by: str | None = None,
    area: "LayerLike | None" = None,
    band: int = BAND.default,
    bins: int = BINS.default,
    reporter: Reporter = PROGRESS_BAR,
    **labels: Unpack[LabelOptions],
) -> Calibration:
    """Give each quantile of the scores the mean of the same quantile of `field` (the paper's appendix B.5).

    The quantiles are those at the reference features, and are then applied to every cell of `raster`.

    Example:
        >>> years = opencity.calibrate(model.predict_raster(), buildings, "years.tif", field="year", bins=3)
        >>> len(years.values)
        3
    """
    comparing, writing = reporter.split(1, 1)
    with open_band(raster, band) as scores:
        found = Truth(vector, layer, field, {**labels, "kind": "number"}, by, area).compare(scores, comparing)
        match = QuantileMatch.fit(found.pairs.scores, found.pairs.truth, bins)
        agreement = _agreement(scores, found, bins)
        title = f"{found.name}, from {scores.tags.get('TITLE', Path(scores.name).stem)}"
        cautions = _cautions(scores, agreement)
        ends = float(match.values[0]), float(match.values[-1])
        path = replace(
            scores.with_band(lambda window: match(scores.read(1, window))),
            bands=(found.name,),
            tags={**scores.tags, "TITLE": title, UNITS_TAG: found.name}
            | ({"CAVEAT": cautions} if cautions else {}),
            style=lambda: ramp_style(*ends, [readable(end) for end in ends]),
            reporter=writing,
            resampling="nearest",
        ).write(output)
    if cautions:
        reporter.warn(cautions)
    return Calibration(
        path, path.with_suffix(".qml"), title, match.edges.tolist(), match.values.tolist(), agreement
    )


def _agreement(scores: Raster, found: Comparison, bins: int) -> float:
    if (count := len(found.pairs.truth)) < bins:
        cause = f"only {count} reference values lie on it, for {bins} quantiles"
        raise OpenCityError(scores.name, cause, "Give more values, or ask for fewer quantiles.")
    if (agreement := spearman(found.pairs.scores, found.pairs.truth)) is None:
        raise OpenCityError(
            scores.name, "it has one score at all the reference values", "Choose another raster."
        )
    if agreement < 0:
        trend = f"its scores fall as {found.name} rises (Spearman {agreement:.2f})"
        cause = f"{trend}, so the result would be reversed"
        raise OpenCityError(scores.name, cause, "Score again with the positive and negative phrases swapped.")
    return agreement


def _cautions(scores: Raster, agreement: float) -> str:
    weak = (
        f"The scores hardly follow the reference values (Spearman {agreement:.2f})."
        if agreement < _WEAK
        else ""
    )
    return f"{scores.tags.get('CAVEAT', '')} {weak}".strip()
