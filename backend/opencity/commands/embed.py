"""`embed` writes a layer with its embeddings as GeoParquet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from opencity.api.cloud import CloudLike, open_cloud
from opencity.commands import command
from opencity.io.columns import with_columns
from opencity.io.layers import read_layer
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, atomic_write, writing
from opencity.options.table.layers import RADIUS
from opencity.reporting import PROGRESS_BAR, Reporter


@dataclass(frozen=True)
class Embedded:
    """What `embed` wrote."""

    output: Path
    column: str
    rows: int
    covered: int
    """This many rows have an embedding. The others hold NULL."""


@command
def embed(
    cloud: CloudLike,
    vector: "LayerLike",
    output: PathLike,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    radius: float = RADIUS.default,
    levels: Sequence[int] | None = None,
    reporter: Reporter = PROGRESS_BAR,
) -> Embedded:
    """Copy `vector` to GeoParquet, with each row of `Cloud.embed` as a list in the column `embedding`.

    Example:
        >>> written = opencity.embed(cloud, "town/buildings.gpkg", "buildings.parquet")
        >>> geopandas.read_parquet(written.output)["embedding"][0].shape
        (768,)
    """
    features = read_layer(vector, layer)
    features.check_fields()
    embeddings = open_cloud(cloud).embed(vector, layer=layer, radius=radius, levels=levels, reporter=reporter)
    frame = with_columns(features, "embedding", {"": embeddings})
    with (
        writing(Path(output), pa.ArrowException),
        atomic_write(Path(output)) as scratch,
        scratch.open("wb") as file,
    ):
        frame.to_parquet(file, index=False)
    return Embedded(Path(output), frame.columns[-1], len(frame), int(np.isfinite(embeddings[:, 0]).sum()))
