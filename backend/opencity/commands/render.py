"""`render` draws a source from above. It needs no model."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import shapely

from opencity.building.areas import asked, asked_area
from opencity.building.survey import open_survey
from opencity.commands import command, source_options
from opencity.errors import OpenCityError
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, as_path
from opencity.options import packaged
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.sources.delivery import CITY_MODELS
from opencity.sources.model import Source, SourceOptions
from opencity.views.blanks import open_source
from opencity.views.overhead import FINEST_METRES, Overhead, own_pixel
from opencity.views.relief import Relief
from opencity.views.terrain import MARGIN_METRES


@dataclass(frozen=True)
class Rendered:
    output: Path
    heights: Path | None
    cell_size: float
    """It is in metres."""
    width: int
    height: int


@command
def render(
    source: PathLike,
    output: PathLike,
    *,
    heights: PathLike | None = None,
    cell_size: float | None = None,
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
    layer_crs: "CrsLike | None" = None,
    reporter: Reporter = PROGRESS_BAR,
) -> Rendered:
    """Write `source` as seen from straight above to the GeoTIFF `output`, so that no building leans.

    Example:
        >>> corner = 550000, 5800000, 550030, 5800030
        >>> opencity.render("town/town.obj", "corner.tif", cell_size=0.2, extent=corner).width
        150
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
    )
    reading, drawing, measuring = reporter.split(1, 8, 2 if heights else 0.01)
    margin = MARGIN_METRES if heights else 0
    if draw := asked(extent, extent_crs, area):
        options = replace(options, near=lambda frame: shapely.buffer(draw(frame), margin))
    pixel = cell_size or own_pixel(open_survey(source, options, FINEST_METRES, reading))
    # The ground is found in the geometry that a build reads, or a finer one, however large the pixels are.
    detail = min(pixel, packaged("fast")["resolution"]) if heights else pixel
    opened = open_source(source, options, detail, reading if cell_size else None)
    if heights:
        _check_heights(opened, options)
    for warning in opened.warnings:
        reporter.warn(warning)
    wanted = asked_area(opened, extent, extent_crs, area)
    view = Overhead(opened, pixel, wanted, margin)
    rows, columns = view.grid.shape
    reporter.info(f"Rendering {columns:,} × {rows:,} pixels of {pixel:g} m.")
    _check_space(view, Path(output), as_path(heights))
    if heights:
        with Relief(view, Path(heights)).opened() as relief:
            view.write_photo(relief.keep(view.blocks(drawing)), Path(output))
            relief.write(measuring)
    else:
        view.write_photo(view.blocks(drawing), Path(output))
    measuring.progress("Writing", 1)
    return Rendered(Path(output), as_path(heights), pixel, columns, rows)


def _check_heights(source: Source, options: SourceOptions) -> None:
    if source.format in CITY_MODELS and not options.ground:
        remedy = "Give an orthophoto for it to stand on with --ground, or leave out --heights."
        raise OpenCityError(source.path, "is a city model, which has no ground to measure from", remedy)
    if source.flat and not (source.triangles or options.surface):
        remedy = "Give its surface model with --surface, or leave out --heights."
        raise OpenCityError(source.path, "is an orthophoto, which has no heights", remedy)


def _check_space(view: Overhead, photo: Path, heights: Path | None) -> None:
    """Fail now, and not after an hour. The bytes a pixel are those of the uncompressed scratch files."""
    pixels = sum(window.width * window.height for window in view.windows)
    for path, needed in ((photo, 4 * pixels), (heights, 12 * pixels)):
        if path and shutil.disk_usage(path.parent).free < needed:
            cause = f"it needs over {needed / 1e9:,.1f} GB of free space while it is written"
            raise OpenCityError(path, cause, "Choose another disk, a larger --cell-size, or an --extent.")
