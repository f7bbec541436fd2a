"""A mesh's place as its sidecars and the user state it. The user goes first, and nothing is guessed."""

from dataclasses import replace

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources.files import Entry
from opencity.sources.model import SourceOptions
from opencity.sources.place.georeference import Georeference, parse_srs
from opencity.sources.place.search import SidecarSearch
from opencity.sources.primitive import translation


def stated_place(
    file: Entry, options: SourceOptions, earth_centred: bool = False, search: SidecarSearch | None = None
) -> Georeference:
    """`earth_centred` says that the file's coordinates need no CRS, so that only the user's can be meant."""
    if earth_centred and not (options.crs and parse_srs(options.crs, "--crs").crs.is_geocentric):
        raise OpenCityError(
            file,
            "already has its place, in earth-centred coordinates",
            "Leave out --crs and --origin. To get results in another CRS, use --output-crs.",
        )
    search = search or SidecarSearch()
    srs = None if options.crs else search.srs(file)
    offset = None if options.origin is not None or earth_centred else search.offset(file)
    if options.crs:
        place = parse_srs(options.crs, "--crs")
    elif srs and srs.srs:
        place = parse_srs(srs.srs, srs.file)
    else:
        raise OpenCityError(
            file,
            "does not say where it is, and no sidecar with a CRS was found",
            "Give its CRS with --crs, and with --origin X,Y,Z any offset that was taken off its coordinates."
            + (
                " For a single tile, choose its tileset.json instead."
                if file.suffix in (".b3dm", ".cmpt")
                else ""
            ),
        )
    matrix = offset.matrix if offset else None if options.origin is None else translation(options.origin)
    names = [sidecar.file.path.name if sidecar else "the options" for sidecar in (srs, offset)]
    said = " and ".join(dict.fromkeys(names if matrix is not None else names[:1]))
    place = replace(place, said=said, sidecars=tuple(sidecar.file for sidecar in (srs, offset) if sidecar))
    if matrix is None:
        return replace(place, offset_known=False)
    return replace(place, oriented=not np.allclose(matrix[:3, :3], np.eye(3))).after(matrix)
