"""`join` turns a raster's values into columns of a vector layer."""

from dataclasses import dataclass
from pathlib import Path
from typing import overload

import geopandas as gpd
import numpy as np

from opencity.analysis.shares import class_shares
from opencity.analysis.zonal import open_band, zonal_statistics
from opencity.commands import command
from opencity.io.columns import Columns, with_columns, write_with_columns
from opencity.io.layers import Layer, read_layer
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.options.table.layers import BAND, PREFIX
from opencity.reporting import PROGRESS_BAR, Reporter


@dataclass(frozen=True)
class Joined:
    output: Path
    columns: list[str]
    """The new columns' names."""
    rows: int
    covered: int
    """It says how many rows lie on valid cells. The others hold NULL."""
    classes: dict[str, list[str]] | None = None
    """For a raster of classes it names each class's column of square metres, and that of percent."""
    unseen: list[str] | None = None
    """These are the same two columns for the part that was not seen."""


@overload
def join(
    raster: Raster | PathLike,
    vector: "LayerLike",
    output: None = None,
    *,
    layer: str | None = ...,
    encoding: str | None = ...,
    layer_crs: "CrsLike | None" = ...,
    prefix: str = ...,
    band: int = ...,
    reporter: Reporter = ...,
) -> gpd.GeoDataFrame: ...
@overload
def join(
    raster: Raster | PathLike,
    vector: "LayerLike",
    output: PathLike,
    *,
    layer: str | None = ...,
    encoding: str | None = ...,
    layer_crs: "CrsLike | None" = ...,
    prefix: str = ...,
    band: int = ...,
    reporter: Reporter = ...,
) -> Joined: ...
@command
def join(
    raster: Raster | PathLike,
    vector: "LayerLike",
    output: PathLike | None = None,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    prefix: str = PREFIX.default,
    band: int = BAND.default,
    reporter: Reporter = PROGRESS_BAR,
) -> "Joined | gpd.GeoDataFrame":
    """Add the mean, min, max, std and cover of `raster` under each feature to a copy of `vector`.

    With no `output` the copy is returned as a GeoDataFrame. Cells are weighted by the exact area of a
    polygon, or length of a line, inside them. A feature on no valid cell gets NULL.

    A raster of classes gives the name and the share of the commonest class, and the cover. Then each class
    gets its square metres and its percent of what was seen, as in `tree_m2` and `tree_pct`, and `unseen_m2`
    and `unseen_pct` hold the rest of the feature.

    Example:
        >>> opencity.join(trees, parcels, prefix="tree").columns[-1]
        'tree_cover'
    """
    reading, joining, writing = reporter.split(2, 15, 3 if output else 0)
    with open_band(raster, band) as values:
        reading.progress("Reading the layer", 0)
        features = read_layer(vector, layer)
        if output:
            features.check_fields()
        statistics, shares = _measure(values, features, joining)
    start = "" if prefix == PREFIX.default else f"{prefix}_"
    columns = {f"_{name}": column for name, column in statistics.items()}
    more = {f"{start}{name}": column for name, column in shares.items()}
    if not output:
        return with_columns(features, prefix, columns, more)
    names = write_with_columns(features, prefix, columns, Path(output), reporter, more)
    writing.progress("Writing", 1)
    covered = int(np.isfinite(statistics["cover"]).sum())
    if not shares:
        return Joined(Path(output), names, len(features), covered)
    *pairs, unseen = np.reshape(names[len(columns) :], (-1, 2)).tolist()
    classes = dict(zip(values.classes, pairs, strict=True))
    return Joined(Path(output), names, len(features), covered, classes, unseen)


def _measure(band: Raster, layer: Layer, reporter: Reporter) -> tuple[Columns, Columns]:
    """Return the statistics under each feature, and for a band of classes their areas and shares too."""
    shapes = layer.shapes_on(band)
    tiles = reporter.track(band.windows(), "Joining")
    if band.classes:
        statistics, shares = class_shares(band, shapes, tiles)
    else:
        statistics = vars(zonal_statistics(band, shapes, tiles))
        shares = {}
    if missed := int(np.isnan(statistics["cover"]).sum()):
        reporter.warn(f"{missed:,} of {len(layer):,} features lie on no valid cell and get NULL.")
    if caveat := band.tags.get("CAVEAT"):
        reporter.warn(caveat)
    return statistics, shares
