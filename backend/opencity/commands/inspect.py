"""`inspect` looks at a source before the long work. It needs no model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import shapely
from pyproj import CRS

from opencity.building.areas import asked_area
from opencity.building.estimate import estimate, ground
from opencity.building.survey import open_survey
from opencity.commands import command, source_options
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.names import CrsLike, LayerLike
from opencity.io.outputs import PathLike, as_path
from opencity.options import packaged
from opencity.reporting import PROGRESS_BAR, Reporter
from opencity.sources.gaps import some_of
from opencity.sources.model import Source
from opencity.sources.place.plausible import longitude_latitude
from opencity.sources.sharpness import check_sharpness
from opencity.views.blanks import check_not_uniform, open_source


@dataclass(frozen=True)
class Inspection:
    format: str
    crs: str
    """This is the CRS of the results, and of `extent`."""
    crs_origin: str
    extent: tuple[float, ...]
    """These are west, south, east and north."""
    longitude: float
    latitude: float
    square_km: float
    """This is the area of an orthophoto's sheets, or under the boxes of a mesh's tiles, with any NoData in
    them.
    """
    triangles: int
    """They are counted at the level of detail that a build reads, as is `texel_metres`; 0 for an orthophoto.
    """
    texel_metres: float | None
    missing: tuple[str, ...]
    minutes: float
    """It is for a build with the default method, on this machine's CPU."""
    draft_minutes: float
    megabytes: int
    preview: Path | None


@command
def inspect(
    source: PathLike,
    output: PathLike | None = None,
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
    layer_crs: "CrsLike | None" = None,
    reporter: Reporter = PROGRESS_BAR,
) -> Inspection:
    """Describe `source`, and write its preview to the GeoTIFF `output`.

    Missing tiles and textures are listed and never stop it, whatever `skip_missing` says. With `extent` or
    `area`, the km², the time, the size and the preview are those of that part.

    Example:
        >>> opencity.inspect("town/town.obj").crs
        'EPSG:25832 (ETRS89 / UTM zone 32N)'
    """
    preview = as_path(output)
    options = source_options(
        crs=crs,
        origin=origin,
        up=up,
        surface=surface,
        ground=ground,
        theme=theme,
        output_crs=output_crs,
        bands=bands,
        encoding=encoding,
        skip_missing=True,
        extent=extent,
        extent_crs=extent_crs,
        area=area,
    )
    resolution = packaged("fast")["resolution"]
    opened = open_survey(source, options, resolution, reporter)
    wanted = asked_area(opened, extent, extent_crs, area)
    for warning in opened.warnings:
        reporter.warn(warning)
    if opened.missing:
        outcome = "will be NoData" if skip_missing else "stop a build, unless it is told to skip them"
        reporter.warn(f"Missing files {outcome}: {some_of(opened.missing)}")
    texel = opened.texel()
    try:
        check_sharpness(opened, texel)
        check_not_uniform(opened)
    except OpenCityError as error:
        reporter.warn(f"A build will refuse this source. {error.message}")
    if preview:
        from opencity.views.overhead import Overhead, preview_pixel

        reporter.info("Drawing the preview.")
        box = opened.bounds if wanted is None else opened.bounds.clipped(Box(*wanted.bounds))
        metres = preview_pixel(box, resolution)
        view = Overhead(open_source(source, options, metres), metres, wanted)
        view.write_photo(view.blocks(Reporter()), preview)
    return _described(opened, wanted, texel, preview)


def _described(
    source: Source, area: shapely.Geometry | None, texel: float, preview: Path | None
) -> Inspection:
    crs = CRS.from_wkt(source.frame.crs)
    west, south, east, north = extent = source.bounds.in_crs(source.frame)
    longitude, latitude = longitude_latitude(crs, (west + east) / 2, (south + north) / 2)
    cost = estimate(source, area)
    return Inspection(
        source.format,
        _named(crs),
        source.crs_origin,
        tuple(round(value, 2) for value in extent),
        round(longitude, 6),
        round(latitude, 6),
        round(ground(source, area).area / 1e6, 4),
        source.triangles,
        round(texel, 3) if math.isfinite(texel) else None,
        source.missing,
        round(cost.seconds / 60, 1),
        round(cost.draft_seconds / 60, 1),
        math.ceil(cost.megabytes),
        preview,
    )


def _named(crs: CRS) -> str:
    if authority := crs.to_authority(min_confidence=90):
        return f"{':'.join(authority)} ({crs.name})"
    return crs.to_wkt() if crs.name == "unknown" else crs.name
