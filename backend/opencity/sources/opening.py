"""From a path to a `Source`."""

import math
from dataclasses import replace

from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.raster_file import RasterFile
from opencity.reporting import Reporter
from opencity.sources.delivery import Delivery, find_delivery
from opencity.sources.model import Source, SourceOptions


def open_source(
    path: PathLike, options: SourceOptions, resolution: float, reporter: Reporter | None = None
) -> Source:
    """Open a mesh, tileset or orthophoto (a file, folder or zip) for views of `resolution` metres a pixel.

    Missing files and implausible places are found here. Textures are decoded only when a part is loaded.
    """
    _check(options)
    name = RasterFile.of(path)
    delivery = find_delivery(name.path, options.encoding)
    options = replace(options, crs=options.crs or name.crs)
    return replace(_read(delivery, name.table, options, resolution, reporter or Reporter()), path=name.path)


def _read(
    delivery: Delivery, table: str | None, options: SourceOptions, resolution: float, reporter: Reporter
) -> Source:
    """Each reader is imported only when needed, with the libraries behind it."""
    if delivery.kind == "ortho":
        from opencity.sources.ortho.reader import open_ortho

        return open_ortho(delivery, table, options, resolution, reporter)
    if options.surface:
        raise OpenCityError(
            delivery.subject,
            "is a mesh, which has heights of its own",
            "Leave out --surface, or choose an orthophoto.",
        )
    if options.bands or table:
        raise OpenCityError(
            delivery.subject,
            "is a mesh, which has no bands or tables",
            "Leave out --bands and any layer's name, or choose an orthophoto.",
        )
    from opencity.sources.mesh_blanks import without_blanks

    return without_blanks(_read_mesh(delivery, options, resolution, reporter), resolution)


def _read_mesh(delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    if delivery.kind == "tiles":
        from opencity.sources.tiles.reader import open_tiles

        return open_tiles(delivery.files[0], options, resolution, reporter)
    from opencity.sources.models.reader import open_models

    return open_models(delivery.subject, delivery.files, options, resolution, reporter)


def _check(options: SourceOptions) -> None:
    if options.up not in (None, "y", "z"):
        raise OpenCityError("--up", f"{options.up!r} is not an up axis", "Choose y or z.")
    if options.origin is not None and (
        len(options.origin) != 3 or not all(map(math.isfinite, options.origin))
    ):
        raise OpenCityError("--origin", "this is not three numbers", "Give east, north and height.")
    if options.bands is not None and (len(options.bands) not in (1, 3) or min(options.bands) < 1):
        remedy = "Give the numbers of red, green and blue, such as 3,2,1, or that of one grey band."
        raise OpenCityError("--bands", "this is not one or three bands, counted from 1", remedy)
