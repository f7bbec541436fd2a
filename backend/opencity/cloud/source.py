"""The way back from a cloud to the city that it was made of, to render its views again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from opencity.cloud.manifest import Origin
from opencity.errors import OpenCityError
from opencity.geometry import Frame
from opencity.io.names import RasterFile
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.fingerprint import digest
from opencity.sources.model import Source
from opencity.sources.store import checksum
from opencity.views.blanks import open_source


def reopen_source(
    origin: Origin, moved_to: PathLike | None = None, surface: PathLike | None = None
) -> Source:
    """Open the source as the build did. `moved_to` and `surface` say where its files are now."""
    options = replace(origin.options, output_crs=origin.frame)
    if options.surface:
        options = replace(options, surface=_located(options.surface, surface, "--surface"))
    source = open_source(_located(origin.path, moved_to, "--source"), options, origin.resolution)
    if not is_built_from(origin, source, Reporter()):
        cause = "these are not the files that the cloud was built from"
        raise OpenCityError(source.path, cause, "Name the original source, or build the cloud again.")
    return source


def reopen_photo(
    origin: Origin, moved_to: PathLike | None, surface: PathLike | None, reporter: Reporter
) -> Callable[[float], Source]:
    """Check the source as `reopen_source` does, and return what opens it for any number of metres per pixel.

    The check comes first because a tileset's fingerprint names only the tiles of one level of detail. Where
    another level is incomplete, the build's stands in. The result is for views from straight above, so an
    orthophoto need not be draped on its surface model.
    """
    built = reopen_source(origin, moved_to, surface)
    path = _located(origin.path, moved_to, "--source")
    options = replace(origin.options, output_crs=origin.frame, surface=None)

    def opened(resolution: float) -> Source:
        if resolution == origin.resolution:
            return built
        with suppress(OpenCityError):
            source = open_source(path, options, resolution)
            if set(source.missing) <= set(built.missing):
                return source
        reporter.warn(
            f"The source's level of detail for {resolution:.2g} m per pixel is incomplete or damaged, "
            f"so the images show the build's, for {origin.resolution:.2g} m."
        )
        return built

    return opened


def cloud_fingerprint(source: Source, frame: Frame, reporter: Reporter) -> str:
    """Name every byte of the source together with the frame, since a view's key is its place in that."""
    return digest([source.fingerprint, checksum(source.content, reporter), frame.crs, frame.metres_per_unit])


def is_built_from(origin: Origin, source: Source, reporter: Reporter) -> bool:
    """A cloud of format 1 may hold the source's own fingerprint, which only samples large files."""
    if origin.fingerprint == source.fingerprint:
        return True
    return origin.fingerprint == cloud_fingerprint(source, origin.frame, reporter)


def _located(former: str, given: PathLike | None, option: str) -> str:
    """A moved file keeps the table and CRS that it was read with."""
    stored = RasterFile.of(former)
    if given:
        moved = RasterFile.of(given)
        return str(RasterFile(moved.path, moved.table or stored.table, moved.crs or stored.crs))
    if not stored.on_disk.exists():
        cause = "the cloud was built from this and its images need it, but it is no longer there"
        raise OpenCityError(stored.path, cause, f"Say where it is now, with {option}.")
    return former
