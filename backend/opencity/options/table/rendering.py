"""The command that draws a source from above, and its options."""

from __future__ import annotations

from .. import Command, Option
from .building import NAME_ENCODING, SOURCES
from .layers import AREA, EXTENT, EXTENT_CRS, GEOTIFF, LAYER_CRS, NEW_RASTER

COMMANDS = {
    "render": Command(
        "Write a source's true orthophoto, and its height above ground and slope.",
        (
            *SOURCES,
            EXTENT,
            EXTENT_CRS,
            AREA,
            Option(
                "cell_size",
                "number",
                "Pixel size in metres",
                "By default it is the source's own. Twice the size gives a quarter of the file.",
                limits=(0.01, 100),
            ),
            NAME_ENCODING,
            LAYER_CRS,
            NEW_RASTER.but(
                label="True orthophoto",
                help="A GeoTIFF of red, green and blue, transparent where nothing is seen.",
            ),
            Option(
                "heights",
                "new raster",
                "Height above ground",
                "A GeoTIFF on the same grid. Band 1 is metres above ground, and band 2 the slope in degrees.",
                suffixes=GEOTIFF,
                in_dialog="skipped",
            ),
        ),
    ),
}
