"""From a path to a `Source`."""

from dataclasses import replace
from pkgutil import resolve_name

from opencity.errors import OpenCityError
from opencity.io.names import RasterFile
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.delivery import find_delivery
from opencity.sources.model import Source, SourceOptions


def read_source(
    path: PathLike, options: SourceOptions, resolution: float, reporter: Reporter | None = None
) -> Source:
    """Read a mesh, tileset or orthophoto (a file, folder or zip) for views of `resolution` metres per pixel.

    Missing files and implausible places are found here. Textures are decoded only when a part is loaded.
    """
    name = RasterFile.of(path)
    delivery = replace(find_delivery(name.path, options.encoding), table=name.table)
    if delivery.format.is_mesh and options.surface:
        remedy = "Leave out --surface, or choose an orthophoto."
        raise OpenCityError(delivery.subject, "is a mesh, which has heights of its own", remedy)
    if delivery.format.is_mesh and (options.bands or name.table):
        remedy = "Leave out --bands and any layer's name, or choose an orthophoto."
        raise OpenCityError(delivery.subject, "is a mesh, which has no bands or tables", remedy)
    reader = resolve_name(delivery.format.reader)
    source = reader(
        delivery, replace(options, crs=options.crs or name.crs), resolution, reporter or Reporter()
    )
    return replace(source, path=name.path)
