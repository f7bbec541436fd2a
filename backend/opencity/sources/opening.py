"""From a path or a URL to a `Source`."""

from dataclasses import replace
from pkgutil import resolve_name

from opencity.errors import OpenCityError
from opencity.io.addresses import Address, is_url
from opencity.io.names import RasterFile
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.delivery import Delivery, find_delivery
from opencity.sources.model import Source, SourceOptions


def read_source(
    path: PathLike, options: SourceOptions, resolution: float, reporter: Reporter | None = None
) -> Source:
    """Read a mesh, city model or orthophoto (a file, folder, zip or URL) for views of `resolution` m a pixel.

    Missing files and implausible places are found here. Textures are decoded only when a part is loaded.
    A URL is fetched if it is an `Address` that the user has named.
    """
    names = {"source": path, **options.rasters}
    addresses = {option: Address.remembered(str(name)) for option, name in names.items() if is_url(name)}
    if not addresses:
        return _read(path, replace(options, near=None), resolution, reporter or Reporter())
    from opencity.sources.remote.site import Site

    sites = tuple(Site.of(address, f"--{option}") for option, address in addresses.items())
    name = addresses.pop("source", path)
    try:
        source = _read(name, replace(options, **addresses), resolution, reporter or Reporter())  # type: ignore[arg-type]
    finally:
        for site in sites:
            site.forget_expected()
    notes = [warning for site in sites for warning in site.warnings]
    return replace(source, sites=sites, warnings=tuple(dict.fromkeys([*source.warnings, *notes])))


def _read(path: PathLike, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    if isinstance(path, Address):
        from opencity.sources.remote.delivery import remote_delivery

        delivery = remote_delivery(path)
        shown: PathLike = path.origin + path.path
    else:
        name = RasterFile.of(path)
        delivery = replace(find_delivery(name.path, options.encoding), table=name.table)
        options = replace(options, crs=options.crs or name.crs)
        shown = name.path
    _check_options(delivery, options)
    source = resolve_name(delivery.format.reader)(delivery, options, resolution, reporter)
    return replace(source, path=shown)


def _check_options(delivery: Delivery, options: SourceOptions) -> None:
    """For a city model, the surface model and the bands describe its ground."""
    if delivery.format.takes_ground:
        return
    if options.ground or options.theme:
        remedy = "Leave out --ground and --theme."
        raise OpenCityError(delivery.subject, "is not a CityGML or CityJSON model", remedy)
    if delivery.format.is_mesh and options.surface:
        remedy = "Leave out --surface, or choose an orthophoto."
        raise OpenCityError(delivery.subject, "is a mesh, which has heights of its own", remedy)
    if delivery.format.is_mesh and (options.bands or delivery.table):
        remedy = "Leave out --bands and any layer's name, or choose an orthophoto."
        raise OpenCityError(delivery.subject, "is a mesh, which has no bands or tables", remedy)
