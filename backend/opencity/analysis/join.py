"""`join`: a raster's values become columns of a vector layer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opencity.analysis.bands import open_band
from opencity.analysis.columns import check_layer_output, check_prefix, write_with_columns
from opencity.analysis.layers import read_layer
from opencity.analysis.zonal import zonal_majority, zonal_statistics
from opencity.defaults import defaults
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter

_DEFAULTS = defaults("join")


@dataclass(frozen=True)
class Joined:
    output: Path
    columns: list[str]
    """The new columns' names."""
    rows: int
    covered: int
    """How many rows lie on valid cells. The others hold NULL."""


def join(
    raster: PathLike,
    vector: PathLike,
    output: PathLike,
    *,
    layer: str | None = None,
    prefix: str = _DEFAULTS["prefix"],
    band: int = _DEFAULTS["band"],
    reporter: Reporter | None = None,
) -> Joined:
    """Copy `vector` to `output` with the mean, min, max, std and cover of `raster` under each feature.

    Cells are weighted by the exact area of a polygon, or length of a line, inside them. A raster of classes
    gives the name and the share of the commonest class, and the cover.
    """
    reporter = reporter or TerminalReporter()
    path = check_layer_output(output)
    check_prefix(prefix)
    with open_band(raster, band) as values:
        reporter.progress("Reading the layer", 0)
        features = read_layer(vector, layer)
        features.check_fields()
        shapes = values.shapes_of(features)
        tiles = reporter.track(values.tiles(), "Joining", 0.1, 0.85)
        statistics = (zonal_majority if values.classes else zonal_statistics)(values, shapes, tiles)
    covered = int(np.isfinite(statistics.cover).sum())
    if covered < len(features):
        reporter.warn(
            f"{len(features) - covered:,} of {len(features):,} features lie on no valid cell and get NULL."
        )
    if caveat := values.tags.get("CAVEAT"):
        reporter.warn(caveat)
    columns = {f"_{name.rstrip('_')}": column for name, column in vars(statistics).items()}
    names = write_with_columns(features, prefix, columns, path, reporter)
    reporter.progress("Writing", 1)
    return Joined(path, names, len(features), covered)
