"""`score`, `classify`, `similar` and `coverage` write what the methods of `Cloud` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opencity.api.cloud import CloudLike, Photos, Positions, open_cloud
from opencity.cloud.manifest import OUTLINE
from opencity.commands import command
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike
from opencity.io.raster import Raster
from opencity.options.table.asking import AMONG, CELL_SIZE, EXAMPLE_RADIUS, SURFACES
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.scoring.phrases import Prompts


@dataclass(frozen=True)
class RasterResult:
    """A GeoTIFF that was written."""

    raster: Path
    style: Path
    title: str


@dataclass(frozen=True)
class Coverage(RasterResult):
    """What `coverage` wrote, with the cloud's own outline."""

    outline: Path


def written(raster: Raster, output: PathLike) -> tuple[Path, Path, str]:
    """Write `raster`, and return the fields of a `RasterResult`."""
    path = raster.write(output)
    return path, path.with_suffix(".qml"), raster.tags["TITLE"]


@command
def score(
    cloud: CloudLike,
    output: PathLike,
    positive: Prompts = None,
    negative: Prompts = None,
    *,
    preset: str | None = None,
    language: str | None = None,
    among: str = AMONG.default,
    levels: Sequence[int] | None = None,
    cell_size: float = CELL_SIZE.default,
    surfaces: str = SURFACES.default,
    reporter: Reporter = PROGRESS_BAR,
) -> RasterResult:
    """Write `Cloud.score`, a GeoTIFF of how much each place looks like `positive` rather than `negative`.

    Example:
        >>> opencity.score("town.opencity", "red.tif", "red tiled roof").title
        'red tiled roof'
    """
    raster = open_cloud(cloud).score(
        positive,
        negative,
        preset=preset,
        language=language,
        among=among,
        levels=levels,
        cell_size=cell_size,
        surfaces=surfaces,
        reporter=reporter,
    )
    return RasterResult(*written(raster, output))


@command
def classify(
    cloud: CloudLike,
    output: PathLike,
    classes: Prompts = None,
    *,
    preset: str | None = None,
    examples: "LayerLike | None" = None,
    field: str | None = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    language: str | None = None,
    levels: Sequence[int] | None = None,
    cell_size: float = CELL_SIZE.default,
    surfaces: str = SURFACES.default,
    reporter: Reporter = PROGRESS_BAR,
) -> RasterResult:
    """Write `Cloud.classify`, a GeoTIFF of land cover or of your own classes.

    Example:
        >>> opencity.classify(cloud, "classes.tif", ["building", "tree", "road"]).style.name
        'classes.qml'
    """
    raster = open_cloud(cloud).classify(
        classes,
        preset=preset,
        examples=examples,
        field=field,
        language=language,
        levels=levels,
        cell_size=cell_size,
        surfaces=surfaces,
        reporter=reporter,
    )
    return RasterResult(*written(raster, output))


@command
def similar(
    cloud: CloudLike,
    output: PathLike,
    *,
    at: Positions = None,
    features: "LayerLike | None" = None,
    photo: Photos = None,
    not_at: Positions = None,
    not_features: "LayerLike | None" = None,
    not_photo: Photos = None,
    at_crs: "CrsLike | None" = None,
    encoding: str | None = None,
    layer_crs: "CrsLike | None" = None,
    radius: float = EXAMPLE_RADIUS.default,
    levels: Sequence[int] | None = None,
    cell_size: float = CELL_SIZE.default,
    surfaces: str = SURFACES.default,
    reporter: Reporter = PROGRESS_BAR,
) -> RasterResult:
    """Write `Cloud.similar`, a GeoTIFF of how much each place looks like any example.

    Example:
        >>> result = opencity.similar(cloud, "alike.tif", at=buildings.centroid[0])
    """
    raster = open_cloud(cloud).similar(
        at=at,
        features=features,
        photo=photo,
        not_at=not_at,
        not_features=not_features,
        not_photo=not_photo,
        at_crs=at_crs,
        radius=radius,
        levels=levels,
        cell_size=cell_size,
        surfaces=surfaces,
        reporter=reporter,
    )
    return RasterResult(*written(raster, output))


@command
def coverage(
    cloud: CloudLike,
    output: PathLike,
    *,
    cell_size: float = CELL_SIZE.default,
    surfaces: str = SURFACES.default,
    reporter: Reporter = PROGRESS_BAR,
) -> Coverage:
    """Write `Cloud.coverage`, a GeoTIFF of the number of views of each cell.

    Example:
        >>> opencity.coverage(cloud, "views.tif").outline.name
        'outline.geojson'
    """
    opened = open_cloud(cloud)
    raster = opened.coverage(cell_size=cell_size, surfaces=surfaces, reporter=reporter)
    return Coverage(*written(raster, output), opened.path / OUTLINE)
