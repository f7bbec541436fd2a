"""`disaggregate` spreads each zone's count over buildings, parcels or a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd

from opencity.analysis.disaggregation.measured import Measured
from opencity.analysis.disaggregation.spreading import Method, spread
from opencity.analysis.disaggregation.targets import found_buildings, read_targets
from opencity.analysis.disaggregation.uses import Uses
from opencity.analysis.disaggregation.zones import read_zones
from opencity.analysis.labels import LabelOptions
from opencity.api.cloud import CloudLike, open_cloud
from opencity.commands import command
from opencity.errors import OpenCityError
from opencity.io.columns import with_columns, write_with_columns
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike
from opencity.options.table.disaggregation import COUNTED, SHARE, TARGETS_ARE, WEIGHTS
from opencity.reporting import PROGRESS_BAR, Reporter


@dataclass(frozen=True)
class Disaggregated:
    """What `disaggregate` wrote."""

    output: Path
    column: str
    weights: str
    """It says in words what the counts were spread by."""
    total: float
    """This is the sum of the zones' counts, and of the next two."""
    placed: float
    unplaced: float
    balance: Path | None
    balance_columns: list[str]


@command
def disaggregate(
    cloud: CloudLike,
    zones: "LayerLike",
    targets: "LayerLike | None" = None,
    output: PathLike | None = None,
    *,
    field: str,
    floors: str | None = None,
    height: str | None = None,
    weights: str = WEIGHTS.default,
    whole_numbers: bool = False,
    share: str = SHARE.default,
    targets_are: str = TARGETS_ARE.default,
    quantity: str = COUNTED.default,
    table: PathLike | None = None,
    key: str | None = None,
    table_key: str | None = None,
    unknown: Sequence[str] = (),
    genuine: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    balance: PathLike | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> "Disaggregated | gpd.GeoDataFrame":
    """Add `estimate`, its share of the counts in `zones`, to each row of a copy of `targets`.

    With no `output` the copy is returned as a GeoDataFrame, whose `attrs` hold `total`, `placed` and
    `unplaced`. With no `targets` the rows are the buildings that `find` sees. A target that was not seen, or
    lies in no zone with a count, gets NULL. Where `targets` has the column, the new one is `estimate_2`.

    Example:
        >>> counts = {"table": "town/population.csv", "key": "area_id", "field": "population"}
        >>> people = opencity.disaggregate(cloud, "town/census.gpkg", buildings, **counts)
        >>> bool(np.isclose(people.estimate.sum(), people.attrs["total"]))
        True
    """
    if floors and height:
        raise OpenCityError("--height", "a field of floors was given too", "Give one of the two.")
    if not targets and (floors or height):
        raise OpenCityError("--floors" if floors else "--height", "there are no targets", "Name their layer.")
    opened = open_cloud(cloud)
    if not opened.manifest.properties.pooled_levels:
        cause = "it was built by the paper's method, whose roofs cannot be measured"
        raise OpenCityError(opened.path, cause, "Build it with the default method.")
    reading, finding, measuring, writing = reporter.split(1, 0 if targets else 10, 10, 2)
    reading.progress("Reading the layers", 0)
    options = LabelOptions(table=table, key=key, table_key=table_key, decimal=decimal)
    options |= LabelOptions(unknown=unknown, genuine=genuine)
    counted = read_zones(zones, field, quantity, options, opened.frame, reporter)
    if balance:
        counted.layer.check_fields()
    if targets:
        receiving = read_targets(targets, floors, height, options, opened, reporter)
    else:
        receiving = found_buildings(opened, finding)
    if output:
        receiving.layer.check_fields()
    measured = Measured.of(opened, counted, receiving, Uses.of(), measuring)
    result = spread(measured, Method(weights, targets_are, share, whole_numbers), reporter)
    kept = Path(balance) if balance else None
    names = write_with_columns(counted.layer, "", result.zone_columns(), kept, reporter) if kept else []
    if not output:
        frame = with_columns(receiving.layer, "", result.target_columns())
        frame.attrs |= result.totals()
        writing.progress("Writing", 1)
        return frame
    (column,) = write_with_columns(receiving.layer, "", result.target_columns(), Path(output), reporter)
    writing.progress("Writing", 1)
    return Disaggregated(
        Path(output), column, result.how, **result.totals(), balance=kept, balance_columns=names
    )
