"""A look at a whole source, which for a mesh at a URL must not cost the download of the city."""

from dataclasses import replace

import shapely

from opencity.building.estimate import ground
from opencity.io.addresses import is_url
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.model import Source, SourceOptions
from opencity.views.blanks import open_source

COARSE_METRES = 2
"""A level with texels of this size has a hundredth of the pixels, and still follows the city's edge."""
PATCH_METRES = 50


def open_survey(name: PathLike, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    """Open a source to describe it. Only what is on disk, or is an orthophoto, is opened at `resolution`.

    A mesh at a URL has the parts of a coarse level. Its texel size, triangles and missing files are judged
    by one patch of the level for `resolution`.
    """
    if not is_url(name):
        return open_source(name, options, resolution, reporter)
    coarse = open_source(name, options, COARSE_METRES, reporter)
    if coarse.flat:
        return open_source(name, options, resolution)
    area = options.near(coarse.frame) if options.near else None
    covered = ground(coarse, area)
    if covered.is_empty:
        return coarse
    patch = shapely.point_on_surface(covered).buffer(PATCH_METRES / 2, cap_style="square")
    fine = open_source(name, replace(options, output_crs=coarse.frame, near=lambda _: patch), resolution)
    triangles = round(fine.triangles * covered.area / ground(fine, None).area)
    note = "Only a coarse level and one patch were fetched, so the area and the triangles are estimates."
    return replace(
        coarse,
        texel=fine.texel,
        triangles=triangles,
        missing=tuple(sorted({*coarse.missing, *fine.missing})),
        warnings=(*coarse.warnings, note),
    )
