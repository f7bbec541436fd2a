"""`build` turns a source into a cloud."""

from collections.abc import Sequence
from typing import Literal, TypedDict, Unpack

from opencity.building.areas import asked_area
from opencity.building.build import BuildResult, build_cloud
from opencity.building.chunks import method_module
from opencity.cloud.reader import cloud_folder
from opencity.commands import command, source_options
from opencity.io.names import CrsLike, LayerLike, whole_name
from opencity.io.outputs import PathLike
from opencity.options.table.building import CHUNK_SIZE, DEVICE, METHOD
from opencity.reporting import PROGRESS_BAR, Reporter


class PaperOptions(TypedDict, total=False):
    """The options of the paper's method."""

    sam_model: PathLike | None
    views: int | None
    seed: int | None
    points: int | None
    sam_points: int | None
    sam_crop_layers: int | None
    crops: Literal["highlighted", "blanked"] | None
    renderer: Literal["embree", "pyrender"] | None
    sam_half: bool
    whole_views: bool
    flat_grid: bool


@command
def build(
    source: PathLike,
    output: PathLike,
    *,
    crs: "CrsLike | None" = None,
    origin: Sequence[float] | None = None,
    up: Literal["y", "z"] | None = None,
    surface: PathLike | None = None,
    ground: PathLike | None = None,
    theme: str | None = None,
    output_crs: "CrsLike | None" = None,
    skip_missing: bool = False,
    bands: Sequence[int] | None = None,
    encoding: str | None = None,
    extent: Sequence[float] | None = None,
    extent_crs: "CrsLike | None" = None,
    area: "LayerLike | None" = None,
    footprints: "LayerLike | None" = None,
    layer_crs: "CrsLike | None" = None,
    chunk_size: float = CHUNK_SIZE.default,
    model: PathLike | None = None,
    method: str = METHOD.default,
    device: str = DEVICE.default,
    scheduler: str | None = None,
    draft: bool = False,
    overwrite: bool = False,
    reporter: Reporter = PROGRESS_BAR,
    **method_options: Unpack[PaperOptions],
) -> BuildResult:
    """Turn a mesh, tileset or orthophoto into the cloud `output`, a folder.

    On an existing cloud the same call resumes, repairs damage, or adds a new area. With `draft` it stops
    at a cloud of few views, from which the same call without it goes on.

    Example:
        >>> corner = 550000, 5800000, 550030, 5800030
        >>> opencity.build("town/town.obj", "corner.opencity", extent=corner).cloud.name
        'corner.opencity'
    """
    options = source_options(
        crs=crs,
        origin=origin,
        up=up,
        surface=surface,
        ground=ground,
        theme=theme,
        output_crs=output_crs,
        skip_missing=skip_missing,
        bands=bands,
        encoding=encoding,
        extent=extent,
        extent_crs=extent_crs,
        area=area,
    )
    given = {
        name: value for name, value in method_options.items() if value is not None and value is not False
    }
    return build_cloud(
        whole_name(source),
        cloud_folder(output),
        options,
        method,
        method_module(method).recipe(model, **given),
        area=lambda opened: asked_area(opened, extent, extent_crs, area),
        footprints=footprints,
        chunk_size=chunk_size,
        device=device,
        scheduler=scheduler,
        draft=draft,
        overwrite=overwrite,
        reporter=reporter,
    )
