"""A look at a source before the long work. It needs no model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pyproj import CRS

from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.outputs import PathLike, check_output
from opencity.pipeline.estimate import estimate, ground
from opencity.raster_file import RasterFile
from opencity.reporting import Reporter, TerminalReporter
from opencity.sources.gaps import some_of
from opencity.sources.model import Source, SourceOptions
from opencity.sources.opening import open_source
from opencity.sources.place.plausible import longitude_latitude
from opencity.sources.sharpness import check_sharpness
from opencity.sources.uniform import check_not_uniform


@dataclass(frozen=True)
class Inspection:
    format: str
    crs: str
    """That of the results, and of `extent`."""
    crs_origin: str
    extent: tuple[float, ...]
    """West, south, east and north."""
    longitude: float
    latitude: float
    square_km: float
    """Of an orthophoto's sheets, or under the boxes of a mesh's tiles, with any NoData in them."""
    triangles: int
    """At the level of detail that a build reads, as is `texel_metres`; 0 for an orthophoto."""
    texel_metres: float | None
    missing: tuple[str, ...]
    minutes: float
    """For a build with the default method, on this machine's CPU."""
    megabytes: int
    preview: Path | None


def inspect(
    source: PathLike,
    output: PathLike | None = None,
    *,
    crs: str | None = None,
    origin: tuple[float, float, float] | None = None,
    up: Literal["y", "z"] | None = None,
    surface: PathLike | None = None,
    output_crs: str | None = None,
    skip_missing: bool = False,
    bands: Sequence[int] | None = None,
    encoding: str | None = None,
    reporter: Reporter | None = None,
) -> Inspection:
    """Describe `source`, and write its preview to the GeoTIFF `output`. The options are those of `build`.

    Missing tiles and textures are listed and never stop it, whatever `skip_missing` says.
    """
    reporter = reporter or TerminalReporter()
    preview = check_output(output, (".tif", ".tiff")) if output else None
    options = SourceOptions(
        crs=crs,
        origin=origin,
        up=up,
        surface=str(RasterFile.of(surface)) if surface else None,
        output_crs=output_crs,
        skip_missing=True,
        bands=tuple(bands) if bands else None,
        encoding=encoding,
    )
    resolution = defaults("fast")["resolution"]
    opened = open_source(source, options, resolution, reporter)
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
        reporter.warn(f"A build will refuse this source. {error}")
    if preview:
        from opencity.sources.preview import pixel_metres, write_preview

        reporter.info("Drawing the preview.")
        metres = pixel_metres(opened.bounds, resolution)
        write_preview(open_source(source, options, metres), metres, preview)
    return _described(opened, texel, preview)


def _described(source: Source, texel: float, preview: Path | None) -> Inspection:
    crs = CRS.from_wkt(source.frame.crs)
    west, south, east, north = extent = source.bounds.in_crs(source.frame)
    longitude, latitude = longitude_latitude(crs, (west + east) / 2, (south + north) / 2)
    cost = estimate(source)
    return Inspection(
        source.format,
        _named(crs),
        source.crs_origin,
        tuple(round(value, 2) for value in extent),
        round(longitude, 6),
        round(latitude, 6),
        round(ground(source, None).area / 1e6, 4),
        source.triangles,
        round(texel, 3) if math.isfinite(texel) else None,
        source.missing,
        round(cost.seconds / 60, 1),
        math.ceil(cost.megabytes),
        preview,
    )


def _named(crs: CRS) -> str:
    if authority := crs.to_authority(min_confidence=90):
        return f"{':'.join(authority)} ({crs.name})"
    return crs.to_wkt() if crs.name == "unknown" else crs.name
