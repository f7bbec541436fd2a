"""`join` turns a raster's values into columns of a vector layer."""

from dataclasses import dataclass
from pathlib import Path
from typing import overload

import geopandas as gpd
import numpy as np

from opencity.analysis.zonal import open_band, zonal_columns
from opencity.commands import command
from opencity.io.columns import with_columns, write_with_columns
from opencity.io.layers import read_layer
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
    polygon, or length of a line, inside them. A raster of classes gives the name and the share of the
    commonest class, and the cover. A feature on no valid cell gets NULL.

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
        columns = zonal_columns(values, features, joining)
    if not output:
        return with_columns(features, prefix, columns)
    names = write_with_columns(features, prefix, columns, Path(output), reporter)
    writing.progress("Writing", 1)
    return Joined(Path(output), names, len(features), int(np.isfinite(columns["_cover"]).sum()))
