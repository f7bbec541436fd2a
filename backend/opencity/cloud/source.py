"""The way back from a cloud to the city that it was made of, to render its views again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import shapely

from opencity.cloud.manifest import Origin
from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.io.addresses import Address, is_url
from opencity.io.names import RasterFile
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.fingerprint import digest
from opencity.sources.model import Source, SourceOptions
from opencity.sources.remote.ledger import Ledger
from opencity.sources.store import checksum
from opencity.views.blanks import open_source

_WHOLE = "source"
"""Under this name a ledger holds the fingerprint of the source's place, and of its files on disk."""


def reopen_source(
    origin: Origin,
    moved_to: PathLike | None = None,
    surface: PathLike | None = None,
    ground: PathLike | None = None,
) -> Source:
    """Open the source as the build did. `moved_to`, `surface` and `ground` say where its files are now."""
    return _reopened(origin, *_whereabouts(origin, moved_to, surface, ground))


def reopen_photo(
    origin: Origin,
    moved_to: PathLike | None,
    surface: PathLike | None,
    reporter: Reporter,
    ground: PathLike | None = None,
) -> Callable[[float], Source]:
    """Check the source as `reopen_source` does, and return what opens it for any number of metres per pixel.

    The check comes first because a tileset's fingerprint names only the tiles of one level of detail. Where
    another level is incomplete, the build's stands in. The result is for views from straight above, so an
    orthophoto need not be draped on its surface model.
    """
    path, options = _whereabouts(origin, moved_to, surface, ground)
    built = _reopened(origin, path, options)
    if built.flat:
        options = replace(options, surface=None)
    elif is_url(path):
        # Only one spot of another level is fetched at once, and the rest as the images need it.
        spot = shapely.box(*built.parts[len(built.parts) // 2].bounds.edges).centroid
        options = replace(options, near=lambda _: spot)

    def opened(resolution: float) -> Source:
        if resolution == origin.resolution:
            return built
        with suppress(OpenCityError):
            source = open_source(path, options, resolution)
            if source.sites:
                source.parts[len(source.parts) // 2].load()  # Opening a raster fetches no pixel.
            if set(source.missing) <= set(built.missing):
                return source
        lack = "needs its URL and token, as --source" if built.sites else "is incomplete or damaged"
        reporter.warn(
            f"The source's level of detail for {resolution:.2g} m per pixel {lack}, "
            f"so the images show the build's, for {origin.resolution:.2g} m."
        )
        return built

    return opened


def cloud_fingerprint(source: Source, frame: Frame, reporter: Reporter) -> str:
    """Name every byte of the source together with the frame, since a view's key is its place in that."""
    return digest([source.fingerprint, checksum(source.content, reporter), frame.crs, frame.metres_per_unit])


def is_built_from(origin: Origin, source: Source, reporter: Reporter) -> bool:
    """A cloud of format 1 may hold the source's own fingerprint, which only samples large files.

    A file that has changed at the cloud's own URL is an error, which names it.
    """
    if source.sites:
        return _is_fetched_from(origin, source, reporter)
    if origin.fingerprint == source.fingerprint:
        return True
    return origin.fingerprint == cloud_fingerprint(source, origin.frame, reporter)


def hold_to_cloud(source: Source, origin: Origin, grows: bool = False) -> None:
    """From now on refuse any file at a URL that is not as the cloud has it. If it `grows`, list new ones."""
    if not source.sites or origin.folder is None:
        return
    ledger = Ledger(origin.folder, grows)
    if grows:
        ledger.hold({_WHOLE: (cloud_fingerprint(source, origin.frame, Reporter()), str(source.path))})
    for site in source.sites:
        site.hold_to(ledger)


def _is_fetched_from(origin: Origin, source: Source, reporter: Reporter) -> bool:
    whole = Ledger(origin.folder, grows=False).versions.get(_WHOLE) if origin.folder else None
    is_same = whole == cloud_fingerprint(source, origin.frame, reporter)
    if is_same or (whole and is_url(source.path) and origin.path == source.path):
        hold_to_cloud(source, origin)
    return is_same


def _reopened(origin: Origin, path: str, options: SourceOptions) -> Source:
    source = open_source(path, options, origin.resolution)
    if not is_built_from(origin, source, Reporter()):
        cause = "these are not the files that the cloud was built from"
        raise OpenCityError(source.path, cause, "Name the original source, or build the cloud again.")
    return source


def _whereabouts(
    origin: Origin, moved_to: PathLike | None, surface: PathLike | None, ground: PathLike | None
) -> tuple[str, SourceOptions]:
    """Return the source's present name, and the options that open it for the cloud's frame and area."""
    given = {"surface": surface, "ground": ground}
    rasters = {
        name: _located(former, given[name], f"--{name}") for name, former in origin.options.rasters.items()
    }
    area = shapely.from_wkb(origin.area)
    options = replace(origin.options, output_crs=origin.frame, near=None if area is None else lambda _: area)
    return _located(origin.path, moved_to, "--source"), replace(options, **rasters)  # type: ignore[arg-type]


def _located(former: str, given: PathLike | None, option: str) -> str:
    """A moved file keeps the table and CRS that it was read with."""
    if is_url(given or former):
        return Address.remembered(str(given or former))
    stored = RasterFile.of(former)
    if given:
        moved = RasterFile.of(given)
        return str(RasterFile(moved.path, moved.table or stored.table, moved.crs or stored.crs))
    if not stored.on_disk.exists():
        cause = "the cloud was built from this and its images need it, but it is no longer there"
        raise OpenCityError(stored.path, cause, f"Say where it is now, with {option}.")
    return former
